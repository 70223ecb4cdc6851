"""Finds and loads the networks' files: the package's own, or those in a user's folder.

`MODEL.npz` holds trained weights, which fit the graphs in `GRAPHS_FOLDER`. Beside it, training
writes the larger networks in 8 bits, as graphs that hold their own weights.
"""

import hashlib
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np

from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.models.runtime import Model, Weights

WEIGHTS_FOLDER = Path(__file__).with_name("weights")
GRAPHS_FOLDER = Path(__file__).with_name("graphs")
# Each network that training also writes in 8 bits, and the file of its trained weights.
QUANTIZED: Mapping[str, str] = {
    "contour": "contour",
    "object_maps": "objects",
    "object_scale": "survey",
    "matting": "matting",
}


def with_weights(network: str, weights: Weights, prefix: str = "") -> Model:
    """Pair a network's graph with those of `weights` whose names start with `prefix`."""
    return Model(GRAPHS_FOLDER / f"{network}.onnx", weights, prefix)


def load_model(network: str, folder: Path | None = None) -> Model:
    """Load one of the `QUANTIZED` networks: in 8 bits if the folder has it so, else in float32."""
    if (quantized := quantized_path(network, folder)).exists():
        return Model(quantized)
    return load_float_model(network, folder)


def load_float_model(network: str, folder: Path | None = None) -> Model:
    """Load one of the `QUANTIZED` networks in float32, which takes about twice the time to run."""
    return with_weights(network, load_weights(QUANTIZED[network], folder))


def quantized_path(network: str, folder: Path | None) -> Path:
    """Name a network's 8-bit file after its weights, so that no other weights can be given it."""
    path = Path(folder or WEIGHTS_FOLDER, f"{QUANTIZED[network]}.npz")
    with _reading(path):
        return path.with_name(f"{network}.{_digest(path, path.stat().st_mtime_ns)}.onnx")


def load_weights(name: str, folder: Path | None = None) -> Weights:
    """Load a file of trained weights as float32, from the package or from `folder`."""
    path = Path(folder or WEIGHTS_FOLDER, f"{name}.npz")
    with _reading(path):
        return _arrays_in(path, path.stat().st_mtime_ns)


def save_weights(path: Path, weights: Weights) -> None:
    """Write a file of weights. Large arrays go to half precision, which changes no score."""
    arrays = {
        name: value.astype(np.float16 if value.size > 4096 else np.float32)
        for name, value in weights.items()
    }
    np.savez_compressed(path, allow_pickle=False, **arrays)


def fingerprint(weights: Weights) -> Array:
    """Return a few weights that identify a trained U-Net."""
    return weights["shrink.0.bias"]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} holds no weights from `python -m training`") from error


@lru_cache(maxsize=12)
def _digest(path: Path, version: int) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:8]


@lru_cache(maxsize=12)
def _arrays_in(path: Path, version: int) -> Weights:
    with np.load(path, allow_pickle=False) as stored:
        return {name: stored[name].astype(np.float32) for name in stored.files}
