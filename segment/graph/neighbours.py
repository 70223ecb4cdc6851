"""Checks arrays of points, and finds their nearest neighbours."""

from contextlib import suppress
from typing import Any

import numpy as np
import scipy

from segment._runtime.arrays import Array, as_numbers
from segment._runtime.blas import serial_blas
from segment._runtime.threads import map_rows, thread_count
from segment.errors import InputError

ROUNDING = 1e-6  # as a share of the points' spread
TREE_DIMENSIONS = 12  # above this, comparing all pairs beats a k-d tree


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


def as_points(values: Any, metric: str = "euclidean", name: str = "the points") -> Array:
    """Check points and return an (n, d) float array, with unit rows for cosine distance."""
    if column_names(values):  # a data frame, whose columns may differ in type or lack values
        values = np.column_stack([_column(values, each) for each in column_names(values)])
    points = np.asarray(as_numbers(values, name), float)
    if points.ndim != 2 or not points.size:
        raise InputError(f"{name} must be a non-empty (n, d) array, not shape {points.shape}")
    if not np.isfinite(points).all():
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
    keys = points
    if nearly:
        low, high = np.percentile(points[:: 1 + len(points) // 2000], [10, 90], axis=0)
        if step := ROUNDING * (high - low).max():  # the offset keeps round numbers off the seams
            keys = np.floor((points - low) / step + 0.382)
    mixed = (keys[:, :4] * np.sqrt([1, 2, 3, 5])[: keys.shape[1]]).sum(axis=1)
    if np.diff(np.sort(mixed)).all():  # far quicker than sorting the rows
        return np.arange(len(points)), np.arange(len(points))
    _, first, which = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[which]


class Neighbours:
    """An exact nearest-neighbour search, by k-d tree or, in many dimensions, by brute force."""

    def __init__(self, points: Array) -> None:
        self.points = points
        self._tree = None
        if points.shape[1] <= TREE_DIMENSIONS:
            self._tree = scipy.spatial.KDTree(points, balanced_tree=False, compact_nodes=False)

    def query(self, queries: Array, count: int) -> tuple[Array, Array]:
        """Return the (queries, count) distances and indices of the nearest points, in order."""
        count = min(count, len(self.points))
        if self._tree is not None:
            return self._tree.query(queries, range(1, count + 1), workers=thread_count())
        centre = self.points.mean(axis=0)
        points = self.points - centre
        squares, step = np.square(points).sum(axis=1), max(1, 2_000_000 // len(points))
        distances, indices = np.empty((len(queries), count)), np.empty((len(queries), count), int)

        def fill(start: int, stop: int) -> None:
            for first in range(start, stop, step):
                span = slice(first, min(first + step, stop))
                block = queries[span] - centre
                scores = squares - 2 * block @ points.T
                near = np.argpartition(scores, count - 1, axis=1)[:, :count]
                exact = np.column_stack(
                    [np.linalg.norm(points[column] - block, axis=1) for column in near.T]
                )
                order = exact.argsort(axis=1, kind="stable")
                distances[span] = np.take_along_axis(exact, order, 1)
                indices[span] = np.take_along_axis(near, order, 1)

        with serial_blas():
            map_rows(fill, len(queries), 256)
        return distances, indices

    def own(self, count: int) -> tuple[Array, Array]:
        """Query each point's nearest other points. The points must be distinct."""
        order = np.arange(len(self.points)) if self._tree is None else self._tree.indices
        distances, indices = self.query(self.points[order], count + 1)  # tree order stays in cache
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        return distances[back, 1:], indices[back, 1:]
