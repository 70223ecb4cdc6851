"""SIMD vector operations for kernels, defined here in NumPy and compiled by `intrinsics`.

Numba vectorises a loop over a long axis, but keeps a short running sum in memory. Kernels hold
such sums in registers through these functions.
"""

import math
from typing import Any

import numpy as np

WIDTH, WIDE = 8, 16


def aligned(*shape: int, dtype: Any) -> np.ndarray:
    """Allocate an empty array that starts on a cache line, so that no load straddles two."""
    size = math.prod(shape)
    buffer = np.empty(size + 16, dtype)
    offset = -buffer.ctypes.data % 64 // buffer.itemsize
    return buffer[offset : offset + size].reshape(shape)


def load(array: np.ndarray, row: Any, column: Any) -> Any:
    return array[row, column : column + WIDTH].copy()


def store(array: np.ndarray, row: Any, column: Any, lanes: Any) -> None:
    array[row, column : column + len(lanes)] = lanes


def zeros(array: np.ndarray) -> Any:
    return np.zeros(WIDTH, array.dtype)


def like(array: np.ndarray, lanes: Any) -> Any:
    """Widen a vector to the array's type."""
    return lanes.astype(array.dtype)


def subtract(left: Any, right: Any) -> Any:
    return left - right


def add_product(total: Any, factor: Any, lanes: Any) -> Any:
    """Return total + factor × lanes, where the factor is a number or a vector."""
    return total + factor * lanes
