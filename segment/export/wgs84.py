"""Takes a map's polygons to longitude and latitude, as RFC 7946 wants them.

Edges are straight in those, outer rings run counter-clockwise, and no ring crosses the date line.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from segment._runtime.arrays import Array
from segment.errors import needs
from segment.export.outlines import Polygon, signed_area
from segment.image.source import Source
from segment.io.formats.map_grid import RADIUS, MapGrid, lattice

DECIMALS = 9  # a tenth of a millimetre
SAG = 0.05  # of a pixel: how far a straight edge may stray from the curve that it stands for


@dataclass(frozen=True, eq=False)
class ToEarth:
    """Converts the polygons of one map. Edges get a point at least every `step` pixels."""

    grid: MapGrid
    step: float

    @classmethod
    def of(cls, source: Source) -> "ToEarth":
        grid = MapGrid.of(source.geometry)
        latitudes = grid.degrees(lattice(source.space))[:, 1]
        side = np.hypot(*grid.matrix[:, :2]).max() * grid.crs.units_factor[1]  # metres or radians
        if grid.crs.is_geographic:  # edges are straight already, but must not seem to wrap
            return cls(grid, math.pi / 2 / side)
        # A grid line bends about as much as the parallel that is nearest to a pole.
        bend = RADIUS * math.radians(90 - np.nanmax(np.abs(latitudes), initial=0))
        return cls(grid, max(math.sqrt(8 * SAG * bend / side), 1))

    def __call__(self, polygon: Polygon) -> list[Polygon]:
        """One polygon, or its parts on each side of the date line."""
        dense = [_subdivided(ring, self.step) for ring in polygon]
        points = self.grid.degrees(np.vstack(dense))
        parts = np.split(points, np.cumsum([len(ring) for ring in dense[:-1]], dtype=int))
        rings = [_continuous(part[~np.isnan(part[:, 0])]) for part in parts]
        if len(rings[0]) < 3:  # it lies off the earth
            return []
        rings = [ring for ring in rings if len(ring) > 2]
        is_plain = np.abs(np.vstack(rings)[:, 0]).max() <= 180 and not np.isnan(points).any()
        if is_plain and np.ptp(np.vstack(rings)[:, 0]) < 180:
            return [_oriented(rings)]
        return list(map(_oriented, _cut_at_date_line(rings)))


def _subdivided(ring: Array, step: float) -> Array:
    """With more points along its longer edges, on whole pixels so that neighbours share them."""
    edges = np.roll(ring, -1, axis=0) - ring
    lengths, stride = np.abs(edges).max(axis=1), max(int(step), 1)
    counts = -(-lengths // stride)
    owners = np.repeat(np.arange(len(ring)), counts)
    along = (np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)) * stride
    return ring[owners] + np.sign(edges[owners]) * along[:, None].astype(float)


def _continuous(ring: Array) -> Array:
    """With no jump in longitude. A ring around a pole is closed through that pole."""
    if len(ring) < 3:
        return ring
    closed = np.vstack([ring, ring[:1]])
    closed[:, 0] = np.unwrap(closed[:, 0], period=360)
    closed = closed.round(DECIMALS)
    if abs(closed[-1, 0] - closed[0, 0]) < 180:
        return closed[:-1]
    pole = math.copysign(90, ring[:, 1].mean())
    return np.vstack([closed, [closed[-1, 0], pole], [closed[0, 0], pole]])


def _oriented(rings: Polygon) -> Polygon:
    outer, *holes = (ring if signed_area(ring) > 0 else ring[::-1] for ring in rings)
    return [outer, *(hole[::-1] for hole in holes)]


def _cut_at_date_line(rings: Polygon) -> list[Polygon]:
    shapely = needs("shapely", "geo", "GeoJSON across the date line needs")

    def wrapped(ring: Array) -> Any:
        turns = np.floor((ring[:, 0] + 180) / 360).astype(int)
        shifted = (ring - [360 * turn, 0] for turn in range(turns.min(), turns.max() + 1))
        shapes = [shapely.Polygon(each.round(DECIMALS)).buffer(0) for each in shifted]
        return shapely.union_all(shapely.intersection(shapes, shapely.box(-180, -90, 180, 90)))

    outer, *holes = map(wrapped, rings)
    return [
        [np.array(ring.coords[:-1]) for ring in (part.exterior, *part.interiors)]
        for part in shapely.get_parts(outer.difference(shapely.union_all(holes)))
        if part.area > 0
    ]
