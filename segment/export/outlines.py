"""The outlines of regions, as rings of points."""

from collections.abc import Iterator
from itertools import pairwise

import contourpy
import numpy as np
from scipy.spatial import KDTree

from segment._runtime.arrays import Array
from segment.errors import needs
from segment.export.labelled import Block, Labelled
from segment.image.windows import corners
from segment.labels.base import Segments

Polygon = list[Array]  # its outer ring, and then its holes


def _traced(inside: Array) -> list[list[Array]]:
    """For each piece, its outer ring and its holes, as the middles of their pixels' outer edges.

    Points are x and y, doubled so that they are whole, from the corner of the first pixel.
    """
    tracer = contourpy.contour_generator(z=np.pad(inside, 1).astype(float), fill_type="OuterOffset")
    pieces = []
    for points, offsets in zip(*tracer.filled(0.51, 2), strict=True):  # corners do not connect
        middles = np.rint(2 * np.asarray(points)).astype(int) - 1
        pieces.append([middles[start : stop - 1] for start, stop in pairwise(np.asarray(offsets))])
    return pieces


def _turning_points(ring: Array) -> Array:
    ring = (
        ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)]
        if np.ptp(ring, axis=0).any()
        else ring[:1]
    )
    steps = np.roll(ring, -1, axis=0) - ring
    turns = (steps != np.roll(steps, 1, axis=0)).any(axis=1)
    return ring[turns] if turns.any() else ring


def signed_area(ring: Array) -> float:
    x, y = (ring - ring[0]).T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def _simple(ring: Array) -> list[Array]:
    """A ring that touches itself at a corner, as rings that do not. Geometry libraries want so."""
    keys = ring @ [1 << 32, 1]
    if len(np.unique(keys)) == len(keys):
        return [ring]
    loops, path, seen = [], list[int](), dict[int, int]()
    for index, key in enumerate(keys.tolist()):
        if key in seen:
            loops.append(ring[path[seen[key] :]])
            for dropped in path[seen[key] + 1 :]:
                del seen[int(keys[dropped])]
            del path[seen[key] + 1 :]
        else:
            seen[key] = len(path)
            path.append(index)
    return [*loops, ring[path]]


def polygons(inside: Array) -> list[list[Array]]:
    """For each piece, its outer ring and then its holes, along the pixels' edges.

    Points are x and y, with 0 at the first pixel's corner. Outer rings have a positive area.
    """
    found = []
    for piece in _traced(inside):
        rings = []
        for middles in piece:
            following = np.roll(middles, -1, axis=0)
            corners = np.where(middles % 2 == 0, middles, following)
            corners = np.where(corners % 2 == 0, corners, (middles + following) // 2)
            rings += _simple(_turning_points(corners // 2))
        rings.sort(key=lambda ring: -abs(signed_area(ring)))
        outer, *holes = (ring if signed_area(ring) > 0 else ring[::-1] for ring in rings)
        found.append([outer, *(hole[::-1] for hole in holes)])
    return found


def through_pixels(inside: Array) -> list[Array]:
    """For each piece, one ring through its outermost pixels, with a slit to each hole.

    Points are those pixels' column and row. Filled with its own line, as OpenCV and Pillow do, a
    ring gives the piece back.
    """
    padded, found = np.pad(inside, 1), []
    for piece in _traced(inside):
        chains = []
        for middles in piece:
            before, after = (middles - 1) // 2, middles // 2
            chains.append(np.where(padded[after[:, 1:] + 1, after[:, :1] + 1], after, before))
        found.append(_turning_points(_slit(chains[0], chains[1:])))
    return found


def _slit(outer: Array, holes: list[Array]) -> Array:
    """Join each hole's top straight up to the ring, the highest hole first."""
    if not holes:
        return outer
    points = [tuple(point) for point in outer.tolist()]
    after = [*range(1, len(points)), 0]
    where = {point: index for index, point in enumerate(points)}
    for hole in sorted(holes, key=lambda ring: ring[:, 1].min()):
        hole = np.roll(hole, -hole[:, 1].argmin(), axis=0)
        x, y = hole[0].tolist()
        anchor = next(where[x, row] for row in range(y, -1, -1) if (x, row) in where)
        detour = [*map(tuple, hole.tolist()), (x, y), points[anchor]]
        first = len(points)
        where |= {point: first + index for index, point in enumerate(detour)}
        points += detour
        after += [*range(first + 1, len(points)), after[anchor]]
        after[anchor] = first
    order = [0]
    while after[order[-1]]:
        order.append(after[order[-1]])
    return np.array(points)[order]


def as_one_ring(rings: list[Array], mark: float = 0) -> Array:
    """Separate pieces joined by lines between their nearest points, for formats that want one.

    With a `mark`, each such line ends at an extra point that is moved by so much.
    """
    rings = sorted(rings, key=len, reverse=True)
    whole = rings[0]
    for ring in rings[1:]:
        gaps, nearest = KDTree(whole).query(ring)
        own = int(gaps.argmin())
        anchor, turned = nearest[own], np.roll(ring, -own, axis=0)
        end = [turned[:1] + mark] if mark else []
        whole = np.vstack([whole[: anchor + 1], *end, turned, turned[:1], *end, whole[anchor:]])
    return whole


def each_region(segments: Segments) -> Iterator[tuple[int, Array, Array]]:
    """Each label, its pixels within its box, and where that box starts, as x, y (and z)."""
    for number, (name, box) in enumerate(
        zip(segments.ids.tolist(), segments.boxes, strict=True), 1
    ):
        yield name, segments.index[box] == number, np.array([span.start for span in box[::-1]])


def outlines(labelled: Labelled) -> Iterator[tuple[int, int, int, list[Polygon]]]:
    """Each region's frame and label, and its polygons in each slice (0 for a 2-D image)."""
    for frame, label, parts in labelled.by_region(_outlines_in):
        for depth in sorted({depth for part in parts for depth in part}):
            shares = [part[depth] for part in parts if depth in part]
            yield frame, label, depth, shares[0] if len(shares) == 1 else _united(shares)


def _outlines_in(block: Block) -> dict[int, dict[int, list[Polygon]]]:
    """The polygons of each region in a block, by label and slice."""
    found: dict[int, dict[int, list[Polygon]]] = {}
    for label, inside, corner in each_region(Segments.of(block.labels)):
        corner = corner + corners(block.window)[0][::-1]
        planes = enumerate(inside, int(corner[2])) if inside.ndim == 3 else [(0, inside)]
        found[label] = {
            depth: [[ring + corner[:2] for ring in rings] for rings in polygons(plane)]
            for depth, plane in planes
            if plane.any()
        }
    return found


def _united(shares: list[list[Polygon]]) -> list[Polygon]:
    """Join polygons that meet along the seams between blocks."""
    shapely = needs("shapely", "tiles", "outlines across tiles need")
    pieces = [shapely.Polygon(rings[0], rings[1:]) for share in shares for rings in share]
    return [
        [np.array(ring.coords[:-1], int) for ring in (each.exterior, *each.interiors)]
        for each in map(
            shapely.geometry.polygon.orient, shapely.get_parts(shapely.union_all(pieces))
        )
    ]
