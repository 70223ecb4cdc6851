"""The weighted graph that every kind of input becomes, and basic operations on it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from segment._runtime.arrays import Array, as_numbers, count_labels, paint
from segment._runtime.kernels import kernel
from segment._runtime.threads import map_rows
from segment.errors import InputError
from segment.graph.from_networkx import affinities_of, is_networkx

COPIED = 1 << 18  # values in one task of `later_copy`
LEAST_ROWS = 10_000  # that are worth a thread


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An affinity graph, with the node of each pixel, voxel or point.

    Attributes
    ----------
    weights : (n_nodes, n_nodes) CSR array
        The symmetric, non-negative affinities.
    nodes : int array in the input's shape
        The node of each pixel or point, and −1 where it is masked out.
    sizes : (n_nodes,) array
        How many pixels or points each node stands for. By default they are counted in `nodes`.
    """

    weights: sparse.csr_array
    nodes: np.ndarray
    sizes: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        if (given := self.weights).indices.dtype != np.int32:  # which multigrid takes
            arrays = given.data, *sparse.safely_cast_index_arrays(given, np.int32)
            object.__setattr__(self, "weights", sparse.csr_array(arrays, given.shape))
        if not len(self.sizes):
            object.__setattr__(self, "sizes", count_labels(self.nodes, self.n_nodes))

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return int(self.weights.shape[0])

    def paint(self, values: np.ndarray, outside: float = 0) -> np.ndarray:
        """Lay out values of the nodes in the input's shape.

        Parameters
        ----------
        values : (n_nodes, ...) array
            A value or a row for each node.
        outside : float
            The value of masked-out pixels.

        Returns
        -------
        (*nodes.shape, ...) array
            The value of each pixel's or point's node.
        """
        return paint(self.nodes, values, outside)

    def __repr__(self) -> str:
        return f"Graph({self.n_nodes:,} nodes, {self.weights.nnz:,} weights)"


def symmetric(
    pairs: np.ndarray, weights: np.ndarray, n: int, loops: np.ndarray | None = None
) -> sparse.csr_array:
    """Build a sparse matrix with each of the (2, edges) `pairs` both ways, and `loops` once."""
    ends, values = [pairs, pairs[::-1]], [weights, weights]
    if loops is not None:
        ends, values = [*ends, np.tile(np.arange(n), (2, 1))], [*values, loops]
    places = tuple(np.concatenate(ends, axis=1).astype(np.int32))
    return sparse.csr_array((np.concatenate(values).astype(float), places), shape=(n, n))


def components(weights: sparse.csr_array) -> np.ndarray:
    """Label each node's connected component. `weights` is symmetric and stores no zeros."""
    n, firsts = weights.shape[0], weights.indptr[1:-1]
    if np.diff(weights.indptr).all() and np.all(weights.indices[firsts] < np.arange(1, n)):
        return np.zeros(n, np.int32)  # as on a grid, each node is joined to an earlier one
    return connected_components(weights, connection="strong")[1]  # "strong" spares a transpose


@kernel
def _survey(
    indptr: Array,
    indices: Array,
    weights: Array,
    probe: Array,
    rows: Array,
    columns: Array,
    least: Array,
    start: int,
    stop: int,
) -> int:
    """Find W probe, Wᵀ probe and the least weight in one pass, and count unsorted entries."""
    unsorted, lowest = 0, least[0]
    for row in range(start, stop):
        total, previous = 0.0, -1
        for entry in range(indptr[row], indptr[row + 1]):
            other, weight = indices[np.uint64(entry)], weights[np.uint64(entry)]
            total += weight * probe[np.uint64(other)]
            columns[np.uint64(other)] += weight * probe[row]
            lowest = weight if weight < lowest else lowest
            unsorted += other <= previous
            previous = other
        rows[row] = total
    least[0] = lowest
    return unsorted


@kernel
def _sum_rows(
    indptr: Array, indices: Array, weights: Array, sums: Array, start: int, stop: int
) -> None:
    for row in range(start, stop):
        total = loop = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            total += weights[np.uint32(entry)]
            if indices[np.uint32(entry)] == row:
                loop += weights[np.uint32(entry)]
        sums[0, row], sums[1, row] = total, loop


def degrees_and_loops(weights: sparse.csr_array) -> Array:
    """Return each node's total weight, and the weight of its edge to itself."""
    sums = np.empty((2, weights.shape[0]))
    arrays = weights.indptr, weights.indices, weights.data, sums
    map_rows(partial(_sum_rows, *arrays), weights.shape[0], LEAST_ROWS)
    return sums


def as_graph(affinity: Any, borrow: bool = False) -> Graph:
    """Check and copy an affinity matrix or a networkx graph into a Graph. A Graph passes through.

    `borrow` skips the copy, for a caller that keeps only a `later_copy`.
    """
    if isinstance(affinity, Graph):
        return affinity
    if is_networkx(affinity):
        affinity = affinities_of(affinity)
    matrix = affinity if sparse.issparse(affinity) else as_numbers(affinity, "the affinity")
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise InputError(f"the affinity must be a square matrix, not shape {matrix.shape}")
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"the affinity must hold real numbers, not {matrix.dtype}")
    weights = sparse.csr_array(matrix, dtype=float, copy=not borrow)
    # Rows and columns must agree on a random vector, which is far cheaper than a transpose.
    n = weights.shape[0]
    probe, rows = np.random.default_rng(0).uniform(1, 2, n), np.empty(n)

    def survey(start: int, stop: int) -> tuple[Array, Array, int]:
        columns, least = np.zeros(n), np.ones(1)
        arrays = weights.indptr, weights.indices, weights.data, probe, rows, columns, least
        return columns, least, _survey(*arrays, start, stop)

    parts, leasts, untidy = zip(*map_rows(survey, n, max(n // 2, LEAST_ROWS)), strict=True)
    columns, least = sum(parts[1:], parts[0]), np.min(leasts)
    if not np.isfinite(rows).all():
        raise InputError("the affinity holds NaN or infinite values")
    if least < 0:
        raise InputError(f"the affinity holds negative values (down to {least:.3g})")
    skew = (np.abs(rows - columns) / np.maximum(rows + columns, 1e-300)).max()
    if skew > 1e-6:
        raise InputError(
            "the affinity is not symmetric; use (W + W.T) / 2 if that is what you mean"
        )
    if least == 0 or any(untidy) or skew > 1e-13:
        weights = (weights + weights.T) / 2
        weights.sum_duplicates()
        weights.eliminate_zeros()
    return Graph(weights, np.arange(weights.shape[0]))


def later_copy(graph: Graph) -> tuple[Graph, list[Callable[[], None]]]:
    """Allocate a copy of a graph, and return it with the tasks that fill in its weights."""
    given = graph.weights
    weights = sparse.csr_array(
        (np.empty_like(given.data), np.empty_like(given.indices), given.indptr.copy()), given.shape
    )
    tasks: list[Callable[[], None]] = [
        partial(np.copyto, ours[start : start + COPIED], theirs[start : start + COPIED])
        for ours, theirs in ((weights.data, given.data), (weights.indices, given.indices))
        for start in range(0, given.nnz, COPIED)
    ]
    return replace(graph, weights=weights), tasks


def contract(weights: sparse.csr_array, labels: np.ndarray) -> sparse.coo_array:
    """Contract each cluster, numbered from 0, to one node, and return the summed weights."""
    n = len(labels)
    members = sparse.csr_array(
        (np.ones(n), labels.astype(np.int32), np.arange(n + 1, dtype=np.int32))
    )
    return (members.T.tocsr() @ (weights @ members)).tocoo()
