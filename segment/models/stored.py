"""Loads the networks' weights, and provides their simple layers."""

import zipfile
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from segment._runtime.arrays import Array
from segment._runtime.kernels.simd import aligned
from segment.errors import InputError

Weights = Mapping[str, Array]

WEIGHTS_FOLDER = Path(__file__).with_name("weights")


def load_weights(model: str, folder: Path | None = None) -> Weights:
    """Load a model's weights as float32, from the package or from `folder`."""
    if folder is None:
        return _shipped(model)
    path = Path(folder, f"{model}.npz")
    try:
        return _arrays_in(path, path.stat().st_mtime_ns)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} holds no weights from `python -m training`") from error


@cache
def _shipped(model: str) -> Weights:
    return load_weights(model, WEIGHTS_FOLDER)


@lru_cache(maxsize=12)
def _arrays_in(path: Path, version: int) -> Weights:
    with np.load(path, allow_pickle=False) as stored:
        return {name: _as_float32(stored[name]) for name in stored.files}


def _as_float32(values: Array) -> Array:
    (copy := aligned(*values.shape, dtype=np.float32))[...] = values
    return copy


def dense(values: Array, weights: Weights, name: str) -> Array:
    """Apply the fully connected layer `name` to the last axis."""
    matrix = weights[f"{name}.weight"]
    flat = values.reshape(-1, values.shape[-1]) @ matrix.reshape(-1, matrix.shape[-1])
    flat += weights[f"{name}.bias"]
    return flat.reshape(*values.shape[:-1], matrix.shape[-1])


def unfold(values: Array, factor: int) -> Array:
    """Turn each factor² channels into one, on a grid `factor` times as fine (pixel shuffle)."""
    rows, columns = values.shape[:2]
    blocks = values.reshape(rows, columns, -1, factor, factor).transpose(0, 3, 1, 4, 2)
    return blocks.reshape(rows * factor, columns * factor, -1)


def sigmoid(values: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * values)


def fingerprint(weights: Weights) -> Array:
    """Return a few weights that identify a trained U-Net."""
    return weights["shrink.0.bias"]
