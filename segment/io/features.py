"""A user's feature map, with its channels moved last."""

import os
from typing import Any

import numpy as np

from segment._runtime.arrays import as_numbers, read_only, size_text
from segment.errors import InputError
from segment.image.source import Image
from segment.io.opening import reading


def read_features(source: Any, image: Image) -> np.ndarray:
    """A (*grid, channels) array from an array, a tensor or a `.npy` file.

    The channels are first or last: whichever leaves a grid nearer to the image's proportions.
    """
    if isinstance(source, str | os.PathLike):
        with reading(source):
            source = np.load(source, allow_pickle=False)
    values, axes = as_numbers(source, "the features"), len(image.shape)
    values = values[0] if values.ndim == axes + 2 and len(values) == 1 else values
    values = values[..., None] if values.ndim == axes else values
    if values.ndim != axes + 1 or not values.size:
        raise InputError(
            f"the features have shape {values.shape}; an image of "
            f"{size_text(image.shape)} needs {axes} grid axes and one of channels"
        )
    if not np.isfinite(values).all():
        raise InputError("the features hold NaN or infinite values")

    def distortion(grid: tuple[int, ...]) -> float:
        stretch = float(np.ptp(np.log(np.divide(grid, image.shape))))
        return min(stretch, 0.1) if len(set(grid)) == 1 else stretch  # networks often squash

    first = distortion(values.shape[1:]) < distortion(values.shape[:-1])
    return read_only((np.moveaxis(values, 0, -1) if first else values).copy())
