"""Small operations on arrays that every stage uses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from segment.errors import InputError

Array = np.ndarray


def size_text(shape: Sequence[int]) -> str:
    """Format a shape for a message, as in "480×640"."""
    return "×".join(str(side) for side in shape) or "a single number"


def as_numbers(value: Any, name: str) -> Array:
    """Convert an array, a nested list or a tensor on any device to an array of real numbers."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() and value.itemsize < 4 else value
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} is not an array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def axis_slices(axis: int) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """Return the indices of every pixel, and of its next neighbour along `axis`."""
    lead = (slice(None),) * axis
    return (*lead, slice(None, -1)), (*lead, slice(1, None))


def paint(nodes: Array, values: Array, outside: float = 0) -> Array:
    """Look up each pixel's node in `values`, giving `outside` where the node is −1."""
    return np.concatenate([values, np.full((1, *values.shape[1:]), outside, values.dtype)])[nodes]


def count_labels(labels: Array, count: int) -> Array:
    """Count the labels 0..count−1, without a 64-bit copy of a large map."""
    flat, step = labels.reshape(-1), max(1 << 20, count)
    counts = np.zeros(count + 1, np.intp)
    for start in range(0, flat.size, step):
        counts += np.bincount(np.add(flat[start : start + step], 1, dtype=np.intp), None, count + 1)
    return counts[1:]


def linked(pairs: Array, n: int) -> Array:
    """Label the connected components of n nodes joined by (2, edges) `pairs`, from 0."""
    links = sparse.csr_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(n, n))
    return connected_components(links, directed=False)[1]


def best_of_each(groups: Array, *scores: Array) -> Array:
    """Return the index of each group's highest-scoring item. Later scores only break ties."""
    order = np.lexsort((*scores[::-1], groups))
    return order[np.append(np.diff(groups[order]) != 0, True)]


def read_only(array: Array) -> Array:
    """Return a view of an array that cannot be written through."""
    view = array.view()
    view.flags.writeable = False
    return view


def label_sums(labels: Array, values: Array, count: int) -> Array:
    """For each label from 0, its number of pixels and then the sum of each channel. −1 is none."""
    flat, rows = labels.reshape(-1), values.reshape(-1, values.shape[-1])
    sums = np.zeros((rows.shape[1] + 1, count + 1))
    for start in range(0, len(rows), 1 << 20):
        span = slice(start, start + (1 << 20))
        own = flat[span].astype(np.intp) + 1
        for total, weights in zip(sums, [None, *rows[span].T], strict=True):
            total += np.bincount(own, weights, count + 1)
    return sums[:, 1:].T


def sigmoid(values: Array) -> Array:
    """The logistic function, in a form that cannot overflow and is quicker than SciPy's."""
    return 0.5 + 0.5 * np.tanh(0.5 * values)
