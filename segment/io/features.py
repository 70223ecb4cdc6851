"""A user's feature map, with its channels moved last."""

import os
from typing import Any

import numpy as np

from segment._runtime.arrays import as_numbers, read_only, size_text
from segment.errors import InputError
from segment.image.source import Image
from segment.io.opening import reading

LEADING_TOKENS = 0, 1, 2, 5, 9  # before the patches: for the class, distillation and registers
MOST_DISTORTION = 0.15  # the log of the ratio of a grid's proportions to the image's
ROW_DISTORTION = 2.0  # beyond which even a smooth array is no map of the image
UNRELATED = 0.6  # the share of its variance by which a channel differs from the next


def read_features(source: Any, image: Image) -> np.ndarray:
    """A (*grid, channels) array from an array, a tensor or a `.npy` file.

    The channels are first or last: whichever leaves a grid nearer to the image's proportions.
    """
    if isinstance(source, str | os.PathLike):
        with reading(source):
            source = np.load(source, allow_pickle=False)
    values, axes = as_numbers(source, "the features"), len(image.shape)
    if not np.isfinite(values).all():
        raise InputError("the features hold NaN or infinite values")
    if values.ndim > axes and len(values) == 1 and (values.ndim > axes + 1 or image.shape[0] > 1):
        values = values[0]  # a batch of one
    if axes == values.ndim == 2 and _are_tokens(values, image.shape):
        return read_only(_on_grid(values, image.shape).copy())
    values = values[..., None] if values.ndim == axes else values
    if values.ndim != axes + 1 or not values.size:
        raise InputError(
            f"the features have shape {values.shape}; an image of "
            f"{size_text(image.shape)} needs {axes} grid axes and one of channels"
        )
    first = _distortion(values.shape[1:], image.shape) < _distortion(values.shape[:-1], image.shape)
    return read_only((np.moveaxis(values, 0, -1) if first else values).copy())


def _distortion(grid: tuple[int, ...], shape: tuple[int, ...]) -> float:
    stretch = float(np.ptp(np.log(np.divide(grid, shape))))
    return min(stretch, 0.1) if len(set(grid)) == 1 else stretch  # networks often squash


def _are_tokens(values: np.ndarray, shape: tuple[int, ...]) -> bool:
    """Tell (patches, channels) from a map of one channel, in which a column resembles the next."""
    if values.shape == shape or not values.size or len(values) < 4:
        return False
    if _distortion(values.shape, shape) > ROW_DISTORTION:
        return True
    sample = values[:: 1 + len(values) // 256].astype(float)
    is_wide = values.shape[1] >= 16  # a coarser map need not be smooth
    return is_wide and np.square(np.diff(sample)).mean() > 2 * UNRELATED * sample.var(axis=1).mean()


def _on_grid(tokens: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Put a transformer's tokens on the grid that fits the image, or the smoothest of several."""
    grids = [
        tokens[leading:].reshape(rows, count // rows, -1)
        for leading in LEADING_TOKENS
        for count in [len(tokens) - leading]
        for rows in range(2, count // 2 + 1)
        if not count % rows and _distortion((rows, count // rows), shape) <= MOST_DISTORTION
    ]
    if not grids:
        raise InputError(
            f"the features look like {len(tokens):,} tokens, but no grid of so many fits an image "
            f"of {size_text(shape)}; reshape the patches' tokens to (rows, columns, channels)"
        )
    return min(grids, key=lambda grid: np.abs(np.diff(grid.astype(float), axis=0)).mean())
