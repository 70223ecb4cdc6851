"""How one frame became the next, on a coarse grid."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage
from skimage.registration import optical_flow_ilk

from segment._runtime.arrays import Array
from segment.image.source import Image
from segment.image.values import TOP_LEVEL, stretch
from segment.image.zoom import zoomed

GRID_PIXELS = 45_000
MISFIT = 0.08  # of the range of values, at which a place is no longer surely the same
NEW_SCENE = 0.45  # the mean sureness under which nothing is


@dataclass(frozen=True, eq=False)
class CoarseFrame:
    """A frame's values from 0 to 1 on the grid, and the index of its pixels under the grid."""

    values: Array
    under: tuple[Array, ...]

    @classmethod
    def of(cls, image: Image) -> "CoarseFrame":
        zoom = min((GRID_PIXELS / np.prod(image.shape * image.steps)) ** (1 / len(image.shape)), 1)
        grid = np.clip(np.rint(image.steps * zoom * image.shape), 1, image.shape).astype(int)
        zooms = grid / image.shape
        values = zoomed(stretch(image), zooms.tolist(), grid.tolist()) / TOP_LEVEL
        return cls(values, grid_under(image.shape, tuple(grid)))


def grid_under(shape: tuple[int, ...], grid: tuple[int, ...]) -> tuple[Array, ...]:
    """The index of the pixels at the centres of a grid's cells."""
    sides = zip(shape, grid, strict=True)
    return np.ix_(*((2 * np.arange(cells) + 1) * side // (2 * cells) for side, cells in sides))


@dataclass(frozen=True, eq=False)
class Motion:
    """For each cell of the new frame: where it was, and how `known` that is, from 0 to 1.

    `origins` are whole cells. `flow` is the exact step to there, as an (axes, *grid) array.
    """

    origins: tuple[Array, ...]
    known: Array
    flow: Array

    @classmethod
    def between(cls, old: CoarseFrame, new: CoarseFrame) -> "Motion":
        grid, before = new.values.shape[:-1], old.values
        places = np.indices(grid, np.float32)
        still = _sureness(before, new.values)
        gain = np.clip((new.values.std() + 1e-3) / (before.std() + 1e-3), 2 / 3, 1.5)
        relit = (before - before.mean()) * gain + new.values.mean()  # as by a camera's exposure
        before = relit if _sureness(relit, new.values).mean() > still.mean() else before
        if min(grid) >= 8:
            places += optical_flow_ilk(
                new.values.mean(-1), before.mean(-1), radius=6, num_warp=3, prefilter=True
            )
        warp = partial(ndimage.map_coordinates, coordinates=places, order=1, mode="nearest")
        moved = np.stack([warp(channel) for channel in np.moveaxis(before, -1, 0)], -1)
        origins = tuple(
            np.rint(at).clip(0, side - 1).astype(np.intp)
            for at, side in zip(places, grid, strict=True)
        )
        was_inside = (np.abs(places - origins) < 1).all(axis=0)
        known = _sureness(moved, new.values)
        known *= was_inside * (known.mean() > NEW_SCENE)
        return cls(origins, known, places - np.indices(grid, np.float32))


def _sureness(before: Array, after: Array) -> Array:
    misfit = ndimage.uniform_filter(np.square(before - after).mean(axis=-1), 3)
    return np.exp(-misfit / MISFIT**2)
