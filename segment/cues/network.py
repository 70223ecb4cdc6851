"""Stored weights, and the few layers that run them in NumPy."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from segment.compute import map_rows

Weights = Mapping[str, np.ndarray]

WEIGHTS_FOLDER = Path(__file__).with_name("weights")


@cache
def load_weights(model: str, folder: Path | None = None) -> Weights:
    """The arrays of a model, as float32: the shipped one, or that in `folder`."""
    with np.load(Path(folder or WEIGHTS_FOLDER, f"{model}.npz"), allow_pickle=False) as stored:
        return {name: stored[name].astype(np.float32) for name in stored.files}


def dense(values: np.ndarray, weights: Weights, name: str) -> np.ndarray:
    """An affine map of the last axis."""
    matrix = weights[f"{name}.weight"]
    flat = values.reshape(-1, values.shape[-1]) @ matrix.reshape(-1, matrix.shape[-1])
    flat += weights[f"{name}.bias"]
    return flat.reshape(*values.shape[:-1], matrix.shape[-1])


def convolve(
    values: np.ndarray, weights: Weights, name: str, stride: int = 1, rectify: bool = True
) -> np.ndarray:
    """A convolution of (rows, columns, channels), with the edge pixels repeated once."""
    size = len(weights[f"{name}.weight"])
    padded = np.pad(values, ((1, 1), (1, 1), (0, 0)), mode="edge")
    windows = sliding_window_view(padded, (size, size, values.shape[2]))[::stride, ::stride, 0]
    rows, columns = windows.shape[:2]
    result = np.empty((rows, columns, len(weights[f"{name}.bias"])), np.float32)
    band = max(1, 100_000 // windows[0].size)  # rows whose windows fit in the cache

    def fill(start: int, stop: int) -> None:
        for first in range(start, stop, band):
            span = slice(first, min(first + band, stop))
            response = dense(windows[span].reshape(span.stop - first, columns, -1), weights, name)
            np.maximum(response, 0 if rectify else -np.inf, out=result[span])

    map_rows(fill, rows, 2 * band)
    return result


def unfold(values: np.ndarray, factor: int) -> np.ndarray:
    """Spread factor² channels over a grid `factor` times as fine."""
    rows, columns = values.shape[:2]
    blocks = values.reshape(rows, columns, factor, factor).swapaxes(1, 2)
    return blocks.reshape(rows * factor, columns * factor)
