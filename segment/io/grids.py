"""Whether two files of one shape lie in the same place, on the earth or in a scanner."""

import itertools
from collections.abc import Sequence

import numpy as np

from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.image.source import Geometry
from segment.image.units import metres_in

TOLERANCE = 0.1  # of a pixel, at any corner


def check_grids(one: Geometry, other: Geometry, shape: Sequence[int], both: str) -> None:
    """Refuse two images that each state a place, unless it is the same. `both` names them."""
    if one == other:
        return
    if one.kind == other.kind == "geotiff":
        from segment.io.formats.map_grid import MapGrid

        first, second = MapGrid.of(one), MapGrid.of(other)
        size = shape[:-3:-1]
        is_same = _is_near(first.matrix, second.matrix, size)
        is_same = is_same and first.agrees_with(second, np.array([size]) / 2)
    elif all(each.place.get("is_placed", "origin" in each.place) for each in (one, other)):
        is_same = _is_near(_in_millimetres(one), _in_millimetres(other), one.place["size"])
    else:
        return
    if not is_same:
        raise InputError(f"{both} lie on different grids; resample one first")


def scanner_matrix(geometry: Geometry) -> Array:
    """The 3 × 4 matrix that takes a voxel's x, y, z and 1 to left, posterior and superior."""
    place, matrix = geometry.place, np.eye(3, 4)
    axes = len(place["origin"])
    matrix[:axes, :axes] = np.reshape(place["direction"], (axes, axes)) * place["spacing"]
    matrix[:axes, 3] = place["origin"]
    return matrix


def _in_millimetres(geometry: Geometry) -> Array:
    """A scan that names no unit may be in any, and most likely in millimetres."""
    return scanner_matrix(geometry) * 1000 * (metres_in(geometry.place.get("unit")) or 1e-3)


def _is_near(first: Array, second: Array, size: Sequence[int]) -> bool:
    """Whether two affine matrices agree over an image of this size, which has x first."""
    sides = [*size, *[1] * (len(first) - len(size))]
    corners = np.array([*itertools.product(*((0, side - 1) for side in sides), [1])]).T
    apart = np.linalg.pinv(first[:, :-1]) @ (first - second) @ corners
    return bool(np.abs(apart).max() <= TOLERANCE)
