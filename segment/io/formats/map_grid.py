"""What a GeoTIFF's tags mean, as rasterio reads them: its grid, its unit, and its ground."""

import json
import math
import warnings
from dataclasses import dataclass
from functools import cached_property, lru_cache
from io import BytesIO
from typing import Any

import numpy as np
import tifffile
from scipy import ndimage

from segment._runtime.arrays import Array
from segment.errors import InputError, needs
from segment.image.ground import Ground
from segment.image.source import Geometry, Source
from segment.image.units import Sizes, calibration, metres_in
from segment.io.formats.geotiff import grid_steps, tags_of

UNITS = {"metre": "m", "foot": "ft", "US survey foot": "ftUS", "degree": "deg"}
RADIUS, FLATTENING = 6_378_137, 1 / 298.257223563  # of WGS 84
LATTICE = 65  # points along each side, at which the ground is measured
TRUE_TO_SCALE = 0.005  # a grid whose lengths are off by less, as UTM's are, is taken at its word


def library() -> Any:
    return needs("rasterio", "geo", "a map's coordinate system needs")


@dataclass(frozen=True, eq=False)
class MapGrid:
    """A coordinate system, if one is named, and the 2 × 3 `matrix` from a pixel's x, y and 1 to it.

    The matrix `is_fitted` if the file has only control points.
    """

    crs: Any
    matrix: Array
    is_fitted: bool

    @staticmethod
    def of(geometry: Geometry) -> "MapGrid":
        library()
        return _read_grid(json.dumps(dict(geometry.place)))

    @property
    def is_on_earth(self) -> bool:
        return bool(self.crs and (self.crs.is_geographic or self.crs.is_projected))

    def agrees_with(self, other: "MapGrid", points: Array) -> bool:
        """Whether (n, 2) pixels' coordinates mean the same in both systems, to within a pixel.

        Equal systems are often written in different ways, or with and without heights.
        """
        if not (self.is_on_earth and other.is_on_earth) or self.crs == other.crs:
            return True
        places = self.places(points)
        moved = _transformed(self.crs, other.crs, places) - places
        return bool(np.abs(moved @ np.linalg.inv(self.matrix[:, :2]).T).max() < 1)

    def places(self, points: Array) -> Array:
        """The coordinates of (n, 2) x and y in pixels."""
        return points @ self.matrix[:, :2].T + self.matrix[:, 2]

    def pixels(self, places: Array, system: tuple[str, str] | None) -> Array:
        """The x and y in pixels of (n, 2) coordinates; NaN where the grid has none.

        `system` is their authority and code, or None for the grid's own.
        """
        if system:
            rasterio = library()
            try:
                with rasterio.Env():  # which keeps GDAL's own message off the terminal
                    crs = rasterio.CRS.from_authority(*system)
            except ValueError as error:
                raise InputError(f"the system {':'.join(system)} is not known") from error
            places = places if crs == self.crs else _transformed(crs, self.crs, places)
        return (places - self.matrix[:, 2]) @ np.linalg.inv(self.matrix[:, :2]).T

    def degrees(self, points: Array) -> Array:
        """The WGS 84 longitude and latitude of (n, 2) x and y in pixels; NaN off the earth."""
        if not self.is_on_earth:
            raise InputError("the map names no coordinate system, so it has no place in WGS 84")
        return _transformed(self.crs, self._wgs84, self.places(points))

    @property
    def turn(self) -> Array | None:
        """The move in pixels that leads once around the earth, if the grid is in degrees."""
        if not (self.crs and self.crs.is_geographic):
            return None
        return np.linalg.solve(self.matrix[:, :2], [2 * math.pi / self.crs.units_factor[1], 0])

    @cached_property
    def _wgs84(self) -> Any:
        return library().CRS.from_epsg(4326)

    @cached_property
    def sizes(self) -> Sizes:
        """A pixel's sides in the grid's own unit."""
        name, factor = self.crs.units_factor if self.crs else ("unknown", 1)
        unit, scale = UNITS.get(name, ""), 1.0
        if not unit and self.is_on_earth:
            unit, scale = ("deg", math.degrees(factor)) if self.crs.is_geographic else ("m", factor)
        sides = np.hypot(*self.matrix[:, :2]) * scale
        return {} if self.is_fitted else {"X": (sides[0], unit), "Y": (sides[1], unit)}

    @lru_cache(maxsize=4)  # noqa: B019 (the grids are cached too)
    def ground(self, shape: tuple[int, ...]) -> Ground | None:
        """The ground in metres, unless the grid is true to it or has no place on it."""
        if not self.is_on_earth or self.is_fitted:
            return None
        points = lattice(shape)
        steps = np.where(points < np.array(shape[::-1]) / 2, 1, -1) * max(shape) / 1000  # inwards
        here = _in_space(self.degrees(points))
        slopes = [
            (_in_space(self.degrees(points + steps * along)) - here) / (steps @ along)[:, None]
            for along in np.array([[0, 1], [1, 0]])
        ]
        metrics = np.einsum("ink,jnk->nij", slopes, slopes).reshape(LATTICE, LATTICE, 2, 2)
        is_off = np.isnan(metrics).any(axis=(2, 3))
        if is_off.all():
            return None
        metrics = metrics[tuple(ndimage.distance_transform_edt(is_off, None, False, True))]
        if metre := metres_in(self.sizes["X"][1]):
            sides = np.array([self.sizes[axis][0] for axis in "YX"]) * metre
            stretches = np.sqrt(np.linalg.eigvalsh(metrics / np.outer(sides, sides)).clip(0))
            if np.abs(stretches - 1).max() < TRUE_TO_SCALE:
                return None
        return Ground(metrics, shape)

    def ground_sizes(self, shape: tuple[int, ...]) -> Sizes:
        """A pixel's sides, scaled so that the middle one has its area on the ground."""
        metre = metres_in(self.sizes["X"][1]) if self.sizes else None
        if not metre or not (ground := self.ground(shape)):
            return self.sizes
        area = ground.areas_at(np.array([shape]) / 2 - 0.5)[0] / metre**2
        scale = math.sqrt(area / math.prod(size for size, _ in self.sizes.values()))
        return {axis: (size * scale, unit) for axis, (size, unit) in self.sizes.items()}


def lattice(shape: tuple[int, ...]) -> Array:
    """Points over an image from corner to corner, as x and y, row by row."""
    sides = (np.linspace(0, side, LATTICE) for side in shape[::-1])
    return np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 2)


def pixel_sizes(geometry: Geometry, shape: tuple[int, ...]) -> Sizes:
    """A map's pixel sizes. Without rasterio they have no unit, but it can still be cut."""
    try:
        grid = MapGrid.of(geometry)
    except InputError:
        return {axis: (step, "") for axis, step in grid_steps(geometry).items()}
    return grid.ground_sizes(shape)


def ground_under(source: Source) -> Ground | None:
    """The ground in a map's unit of length, or else in metres. A user's spacing overrides it."""
    grid = MapGrid.of(source.geometry)
    if not (ground := grid.ground(source.space)):
        return None
    spacing, unit = calibration(grid.ground_sizes(source.space), "YX")
    own, wanted = metres_in(unit) or 1, metres_in(source.unit) or 1
    if not np.allclose(np.multiply(spacing, own), np.multiply(source.spacing, wanted), 1e-6, 0):
        return None
    return Ground(ground.metrics / wanted**2, ground.shape)


@lru_cache(maxsize=8)
def _read_grid(place: str) -> MapGrid:
    rasterio, stub = library(), BytesIO()
    tags = tags_of(Geometry("geotiff", json.loads(place)))
    tifffile.imwrite(stub, np.zeros((1, 1), np.uint8), extratags=tags)
    with (
        warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning),
        rasterio.MemoryFile(stub.getvalue()) as memory,
        memory.open() as opened,
    ):
        (points, points_crs), crs, affine = opened.gcps, opened.crs, opened.transform
    if points:
        crs, affine = points_crs, rasterio.transform.from_gcps(points)
    return MapGrid(crs, np.reshape(tuple(affine)[:6], (2, 3)), bool(points))


def _transformed(source: Any, target: Any, places: Array) -> Array:
    """rasterio refuses all the points if one is off the earth, so those are found by halving."""
    from rasterio._err import CPLE_AppDefinedError, CPLE_NotSupportedError
    from rasterio.warp import transform

    try:
        moved = np.transpose(transform(source, target, *places.T))
    except CPLE_NotSupportedError:  # as on another planet
        return np.full(places.shape, np.nan)
    except CPLE_AppDefinedError:
        if len(places) == 1:
            return np.full(places.shape, np.nan)
        return np.vstack([_transformed(source, target, half) for half in np.array_split(places, 2)])
    return np.where(np.isfinite(moved), moved, np.nan)


def _in_space(degrees: Array) -> Array:
    """Points of the ellipsoid in metres from its centre, where no pole or date line is special."""
    longitude, latitude = np.radians(degrees).T
    squashed = (1 - FLATTENING) ** 2
    normal = RADIUS / np.sqrt(np.cos(latitude) ** 2 + squashed * np.sin(latitude) ** 2)
    across = normal * np.cos(latitude)
    height = normal * squashed * np.sin(latitude)
    return np.column_stack([across * np.cos(longitude), across * np.sin(longitude), height])
