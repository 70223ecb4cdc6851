"""One step of smoothed aggregation (Vaněk, Mandel and Brezina, 1996) on a graph Laplacian.

PyAMG chooses the aggregates. The steps around that are most of the cost of its own set-up, so
they run here as threaded kernels that keep every level in the form of edge weights.
"""

from functools import partial

import numpy as np
from pyamg import amg_core
from scipy import sparse

from segment._runtime.kernels import kernel
from segment._runtime.threads import in_background, map_rows
from segment.spectral.blocks import Array, chunk_rows

# A sparse matrix with gaps between its rows: their starts and stops, the columns, and the values.
Rows = tuple[Array, Array, Array, Array]

STRENGTH = 0.25  # an edge is strong if it has this share of its node's heaviest
MUTUAL_STRENGTH = 0.2
SMOOTHING = 0.85
PARENTS = 4  # the most aggregates that one node interpolates from
LEAST_SHARE = 0.05


@kernel
def _find_heaviest(
    indptr: Array,
    indices: Array,
    weights: Array,
    heaviest: Array,
    partner: Array,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        most, best = weights.dtype.type(0), row
        for entry in range(indptr[row], indptr[row + 1]):
            weight, other = weights[np.uint32(entry)], indices[np.uint32(entry)]
            best = other if weight > most else best
            most = weight if weight > most else most
        heaviest[row], partner[row] = most, best


@kernel
def _mark_strong(
    indptr: Array,
    indices: Array,
    weights: Array,
    heaviest: Array,
    strong: Array,
    start: int,
    stop: int,
) -> None:
    """Point each weak edge back at its own node, which aggregation ignores.

    An edge must be strong for both its ends. Otherwise a loosely held node would draw two
    groups into one aggregate, and hide the low eigenvector that divides them.
    """
    for row in range(start, stop):
        own = heaviest[row]
        for entry in range(indptr[row], indptr[row + 1]):
            other = indices[np.uint32(entry)]
            theirs = heaviest[np.uint32(other)]
            bar = MUTUAL_STRENGTH * (own if own > theirs else theirs)
            strong[np.uint32(entry)] = other if weights[np.uint32(entry)] > bar else row


@kernel
def _interpolate(
    indptr: Array,
    indices: Array,
    weights: Array,
    heaviest: Array,
    aggregate: Array,
    sums: Array,
    marks: Array,
    seen: Array,
    parents: Array,
    shares: Array,
    start: int,
    stop: int,
) -> None:
    """Smooth each aggregate's indicator by a Jacobi step, keeping only the largest shares."""
    for row in range(start, stop):
        own, count, total = aggregate[row], 0, 1e-300
        least = STRENGTH * heaviest[row]
        for entry in range(indptr[row], indptr[row + 1]):  # with no branch to mispredict
            other, weight = indices[np.uint32(entry)], weights[np.uint32(entry)]
            weight *= weight > least
            group = np.uint32(aggregate[np.uint32(other)])
            total += weight
            seen[np.uint32(count)] = group
            count += marks[group] != row + 1
            marks[group] = row + 1
            sums[group] += weight
        sums[own] = 0
        given = 0.0
        for slot in range(PARENTS):
            parents[row, slot], shares[row, slot] = own, 0
        for slot in range(1, PARENTS):
            best, most = own, 0.0
            for candidate in range(count):
                group = seen[np.uint32(candidate)]
                weight = sums[np.uint32(group)]
                best = group if weight > most else best
                most = weight if weight > most else most
            share = SMOOTHING * most / total
            if share < LEAST_SHARE:
                break
            parents[row, slot], shares[row, slot] = best, share
            given += share
            sums[best] = 0
        shares[row, 0] = 1 - given
        for candidate in range(count):
            sums[seen[candidate]] = 0


@kernel
def _multiply(
    indptr: Array,
    indices: Array,
    weights: Array,
    b_starts: Array,
    b_stops: Array,
    b_indices: Array,
    b_weights: Array,
    as_laplacian: bool,
    sums: Array,
    marks: Array,
    spans: Array,
    columns: Array,
    values: Array,
    filled: int,
    room: int,
    start: int,
    stop: int,
) -> int:
    """Write rows of −H B, or of A B less its diagonal, and tell whether they fit in `room`.

    H is half of the Laplacian L = H + Hᵀ: its lower triangle, and half of its diagonal.
    """
    for row in range(start, stop):
        if filled + len(sums) >= room:
            return False
        first, degree, middle = filled, 0.0, np.int64(indptr[row + 1])
        if as_laplacian:
            for entry in range(indptr[row], indptr[row + 1]):
                degree += weights[np.uint32(entry)]
                middle -= indices[np.uint32(entry)] > row
        for entry in range(indptr[row], middle + as_laplacian):
            if entry < middle:
                other = np.int64(indices[np.uint32(entry)])
                weight = float(weights[np.uint32(entry)])
            else:
                other, weight = np.int64(row), -degree / 2
            for inner in range(b_starts[np.uint32(other)], b_stops[np.uint32(other)]):
                column = np.uint32(b_indices[np.uint32(inner)])
                columns[np.uint64(filled)] = column
                filled += marks[column] != row + 1
                marks[column] = row + 1
                sums[column] += weight * b_weights[np.uint32(inner)]
        found, filled = filled, first
        for entry in range(first, found):
            column = np.uint32(columns[np.uint64(entry)])
            columns[np.uint64(filled)], values[np.uint64(filled)] = column, sums[column]
            filled += as_laplacian or column != row
            sums[column] = 0
        spans[0, row], spans[1, row] = first, filled
    return True


@kernel
def _transpose(
    starts: Array,
    stops: Array,
    columns: Array,
    values: Array,
    data: Array,
    indices: Array,
    indptr: Array,
) -> None:
    """Transpose `Rows` into CSR form. `indptr` is all zero, and has a spare last place."""
    for row in range(len(starts)):
        for entry in range(starts[row], stops[row]):
            indptr[np.uint32(columns[entry] + 2)] += 1
    for row in range(2, len(indptr)):
        indptr[row] += indptr[row - 1]
    for row in range(len(starts)):
        for entry in range(starts[row], stops[row]):
            column = np.uint32(columns[entry] + 1)
            at = np.uint32(indptr[column])
            indices[at], data[at] = row, values[entry]
            indptr[column] += 1


def _transposed(rows: Rows, width: int) -> sparse.csr_array:
    """Transpose a matrix of `width` columns, which also sorts it and closes its gaps."""
    starts, stops, _, values = rows
    size = int((stops - starts).sum())
    arrays = np.empty(size, values.dtype), np.empty(size, np.int32), np.zeros(width + 2, np.int32)
    _transpose(*rows, *arrays)
    return sparse.csr_array((*arrays[:2], arrays[2][:-1]), (width, len(starts)))


def _product(a: sparse.csr_array, b: Rows, width: int, as_laplacian: bool, length: int) -> Rows:
    """Multiply sparse matrices in parallel. `length` is a guess at the entries in each row."""
    rows, least = a.shape[0], chunk_rows(a) // 4
    chunks = {start: index for index, start in enumerate(map_rows(min, rows, least))}
    spans = np.empty((2, rows), np.uint32)
    room = length * rows // len(chunks) + 2 * width

    def fill(start: int, stop: int) -> int:
        scratch, first = (np.zeros(width), np.zeros(width, np.int32)), chunks[start] * room
        arrays = a.indptr, a.indices, a.data, *b, as_laplacian, *scratch, spans, columns, values
        return _multiply(*arrays, first, first + room, start, stop)

    while True:
        columns, values = (np.empty(room * len(chunks), kind) for kind in (np.int32, a.dtype))
        if all(map_rows(fill, rows, least)):
            return spans[0], spans[1], columns, values
        room *= 3


def _aggregates(weights: sparse.csr_array, heaviest: Array) -> Array:
    """Return each node's aggregate, and fill in `heaviest` with its largest edge weight."""
    n, least = weights.shape[0], chunk_rows(weights)
    arrays = (weights.indptr, weights.indices, weights.data, heaviest)
    partner, aggregate = np.empty((2, n), np.int32)
    strong = np.empty_like(weights.indices)
    map_rows(partial(_find_heaviest, *arrays, partner), n, least)
    map_rows(partial(_mark_strong, *arrays, strong), n, least)
    count = amg_core.standard_aggregation(
        n, weights.indptr, strong, aggregate, np.empty(n, np.int32)
    )
    # A node with no strong edge follows its heaviest one; those with no edge at all share one.
    loose = np.flatnonzero(aggregate < 0)
    while (joining := aggregate[partner[loose]] >= 0).any():
        aggregate[loose[joining]] = aggregate[partner[loose[joining]]]
        loose = loose[~joining]
    aggregate[loose] = count
    return aggregate


def aggregates(weights: sparse.csr_array) -> Array:
    """Group strongly joined nodes into small aggregates, from 0. Loops would count as edges."""
    return _aggregates(weights, np.empty(weights.shape[0], weights.dtype))


def prolongation(weights: sparse.csr_array) -> sparse.csr_array:
    """Build the prolongation P, which interpolates from the aggregates. Its rows sum to one.

    Each row stores `PARENTS` entries, zeros last: loops of one length are the quickest.
    """
    n = weights.shape[0]
    heaviest = np.empty(n, weights.dtype)
    aggregate = _aggregates(weights, heaviest)
    count = int(aggregate.max()) + 1
    parents, shares = np.empty((n, PARENTS), np.int32), np.empty((n, PARENTS), weights.dtype)

    def fill(start: int, stop: int) -> None:
        sums, (marks, seen) = np.zeros(count), np.zeros((2, count + 1), np.int32)
        arrays = weights.indptr, weights.indices, weights.data, heaviest, aggregate
        _interpolate(*arrays, sums, marks, seen, parents, shares, start, stop)

    map_rows(fill, n, chunk_rows(weights))
    indptr = np.arange(0, PARENTS * n + 1, PARENTS, dtype=np.int32)
    return sparse.csr_array((shares.ravel(), parents.ravel(), indptr), (n, count))


def galerkin_product(
    weights: sparse.csr_array, prolong: sparse.csr_array
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return the edge weights of the coarse Laplacian PᵀLP, and the restriction Pᵀ.

    Some of those weights are negative. The indices of `weights` must be sorted.
    """
    count, usual = prolong.shape[1], weights.nnz // weights.shape[0]
    bounds = prolong.indptr.view(np.uint32)
    stops = bounds[:-1] + np.bitwise_count((prolong.data != 0).view(np.uint32))  # four flags each
    rows = bounds[:-1], stops, prolong.indices, prolong.data
    restrictions = []
    with in_background([lambda: restrictions.append(_transposed(rows, count))]):
        applied = _product(weights, rows, count, True, 7 + usual // 8)
    (restrict,) = restrictions
    half = _transposed(_product(restrict, applied, count, False, 30 + usual), count)
    return half + half.T.tocsr(), restrict
