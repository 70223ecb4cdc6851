"""Checks arrays and data frames of points, and finds the points that are repeated."""

from contextlib import suppress
from typing import Any

import numpy as np

from segment._runtime.arrays import Array, as_numbers
from segment.errors import InputError

ROUNDING = 1e-6  # as a share of the points' spread


def column_names(values: Any) -> tuple[Any, ...]:
    """Return a data frame's column names, or none for anything else."""
    return tuple(getattr(values, "columns", ()))


def _column(frame: Any, name: Any) -> Array:
    column = frame[name]
    if np.ndim(column) != 1:
        raise InputError(f"the points have two columns named {name!r}")
    values = np.asarray(column)
    if values.dtype == object and not any(isinstance(value, str) for value in values):
        with suppress(TypeError, ValueError):
            values = values.astype(float)
    if values.dtype == object and getattr(column, "hasnans", False):
        raise InputError(f"the points' column {name!r} has missing values")
    return as_numbers(values, f"the points' column {name!r}")


def in_order(values: Any, names: tuple[Any, ...]) -> Any:
    """Reorder a data frame's columns to match `names`. Anything else passes through."""
    if not names or not (found := column_names(values)):
        return values
    if odd := [name for name in (*names, *found) if (name in names) != (name in found)]:
        raise InputError(
            f"the new points' columns differ from the clustered ones', as in {odd[0]!r}"
        )
    return values[list(names)]


def as_points(
    values: Any, metric: str = "euclidean", name: str = "the points", keep_float32: bool = False
) -> Array:
    """Check points and return an (n, d) float array, with unit rows for cosine distance."""
    if column_names(values):  # a data frame, whose columns may differ in type or lack values
        values = np.column_stack([_column(values, each) for each in column_names(values)])
    points = as_numbers(values, name)
    if points.dtype != np.float32 or metric != "euclidean" or not keep_float32:
        points = np.asarray(points, float)
    if points.ndim != 2 or not points.size:
        raise InputError(f"{name} must be a non-empty (n, d) array, not shape {points.shape}")
    if not np.isfinite([points.min(), points.max()]).all():
        row = np.argmin(np.isfinite(points).all(axis=1))
        raise InputError(f"{name} hold NaN or infinite values, first in row {row}")
    if metric == "euclidean":
        return points
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    if not lengths.all():
        raise InputError(
            f"cosine distance is undefined for row {lengths.argmin()}, which is all zero"
        )
    return np.round(points / lengths, 12)  # so that multiples of one vector coincide


def distinct(points: Array, nearly: bool = False) -> tuple[Array, Array]:
    """Return the index of each distinct row's first copy, and each row's number among those.

    With `nearly`, rows that differ only by rounding count as copies too.
    """
    low, step = np.zeros(points.shape[1]), 0.0
    if nearly:
        low, high = np.percentile(points[:: 1 + len(points) // 2000], [10, 90], axis=0)
        step = ROUNDING * (high - low).max()

    def keys(columns: slice) -> Array:
        chosen = points[:, columns].astype(float)
        # The offset keeps round numbers off the seams.
        return np.floor((chosen - low[columns]) / step + 0.382) if step else chosen

    few = keys(slice(None, None, 1 + points.shape[1] // 8))
    mixed = (few * np.sqrt([1, 2, 3, 5, 7, 11, 13, 17])[: few.shape[1]]).sum(axis=1)
    if np.diff(np.sort(mixed)).all():  # far quicker than sorting the rows
        return np.arange(len(points)), np.arange(len(points))
    # Only rows that agree in those few columns can be copies.
    _, groups, sizes = np.unique(mixed, return_inverse=True, return_counts=True)
    suspects, original = np.flatnonzero(sizes[groups] > 1), np.arange(len(points))
    points = points[suspects]
    _, first, which = np.unique(keys(slice(None)), axis=0, return_index=True, return_inverse=True)
    original[suspects] = suspects[first[which]]
    return np.unique(original, return_inverse=True)
