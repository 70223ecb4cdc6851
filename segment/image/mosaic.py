"""A sample mosaic of a large image's busy cells, on which its parameters are fitted.

The same cells are chosen whether the image is in memory or is read by window.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from segment._runtime.arrays import Array, axis_slices
from segment.image.source import Image
from segment.image.windows import BLOCKS, Window, between, shape_of, shrunk, tiling, whole

SMALL = 1 << 24  # pixels; such an image is its own sample
CELL, CELLS_ACROSS = 512, 4
BUSY = 0.3  # of the way from the calmest cell to the busiest
ACTIVITY, PEAK, NOISE = range(3)


def cell_shape(axes: int) -> tuple[int, ...]:
    """Return the shape of one cell, which lies in a single plane."""
    return (*[1] * (axes - 2), CELL, CELL)


def halved(values: Array, axes: Sequence[int]) -> Array:
    """Downsample by two along each of `axes`, to float32 means. An odd last entry is kept."""
    for axis in axes:
        lead = (slice(None),) * axis
        means = values[(*lead, slice(0, None, 2))].astype(np.float32)
        odd = values[(*lead, slice(1, None, 2))]
        paired = means[(*lead, slice(0, odd.shape[axis]))]
        paired += odd
        paired *= 0.5
        values = means
    return values


def cell_measures(image: Image) -> Array:
    """Return each cell's activity, peak deviation and noise, as (*cells, 3, channels)."""
    cell = cell_shape(len(image.shape))
    grid = [-(-side // step) for side, step in zip(image.shape, cell, strict=True)]
    found = np.zeros((math.prod(grid), 3, image.pixels.shape[-1]), np.float32)
    for row, window in zip(found, tiling(image.shape, cell), strict=True):
        pixels = image.pixels[window].reshape(*image.pixels[window].shape[-3:])
        if image.mask is not None:
            if not (mask := image.mask[window].reshape(pixels.shape[:2])).any():
                continue
            pixels = np.where(mask[..., None], pixels, np.median(pixels[mask][::7], axis=0))
        if pixels.min() < pixels.max():
            means = np.moveaxis(halved(pixels, (0, 0, 1, 1)), -1, 0).copy()
            steps = (
                np.abs(means[here] - means[there]).sum(axis=(1, 2))
                for here, there in map(axis_slices, (1, 2))
            )
            row[ACTIVITY] = sum(steps) / means[0].size
            median = np.median(means[:, ::4, ::4], (1, 2), keepdims=True)
            row[PEAK] = np.abs(means - median).max((1, 2))
            sample = pixels[::32].astype(np.float32)
            row[NOISE] = np.median(np.abs(sample - np.roll(sample, 1, axis=1)), axis=(0, 1))
    return found.reshape(*grid, *found.shape[1:])


def gathered(
    shape: Sequence[int], cell: Sequence[int], of_block: Callable[[int, Window], Array]
) -> Array:
    """Assemble an array with an entry for each cell of an image, from those of its blocks."""
    blocks = tiling(shape, BLOCKS[len(shape)])
    first = of_block(0, blocks[0])
    found = np.empty(shape_of(shrunk(whole(shape), cell)) + first.shape[len(shape) :], first.dtype)
    for index, block in enumerate(blocks):
        found[shrunk(block, cell)] = of_block(index, block) if index else first
    return found


def mosaic(shape: tuple[int, ...], cells: Array, read: Callable[[Window], Image]) -> Image:
    """Join busy cells from all over an image: side by side, or stacked for a volume."""
    activity = cells[..., ACTIVITY, :].reshape(-1, cells.shape[-1])
    activity = (activity / (activity.max(axis=0) + 1e-30)).sum(axis=1)
    busy = np.flatnonzero(activity >= activity.min() + BUSY * np.ptp(activity))
    across = min(math.isqrt(len(busy)), CELLS_ACROSS)
    ranked = busy[np.argsort(-activity[busy], kind="stable")]
    chosen = ranked[:: len(busy) // across**2][: across**2]
    size = np.minimum(cell_shape(len(shape)), shape)
    starts = np.minimum(np.c_[np.unravel_index(chosen, cells.shape[:-2])] * size, shape - size)
    parts = [read(between(start, start + size)) for start in starts]

    def joined(arrays: list[Array]) -> Array:
        if len(shape) > 2:
            return np.concatenate(arrays)
        return np.vstack(
            [np.hstack(arrays[row * across : (row + 1) * across]) for row in range(across)]
        )

    mask = joined([np.ones(size, bool) if part.mask is None else part.mask for part in parts])
    pixels = joined([part.pixels for part in parts])
    return replace(parts[0], pixels=pixels, mask=None if mask.all() else mask)


def sample_mosaic(image: Image) -> Image:
    """Return a large image's sample mosaic, or a small image itself."""
    if math.prod(image.shape) <= SMALL:
        return image
    cell = cell_shape(len(image.shape))
    cells = gathered(image.shape, cell, lambda _, block: cell_measures(image.read(block)))
    found = mosaic(image.shape, cells, image.read)
    return found if found.n_pixels else image
