"""Threaded products of sparse matrices with tall blocks of vectors.

A block is a C-ordered (nodes, width) array whose width is a multiple of `simd.WIDTH`.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from segment._runtime.arrays import Array
from segment._runtime.kernels import kernel
from segment._runtime.kernels.simd import WIDE, WIDTH, add_product, load, store, subtract, zeros
from segment._runtime.threads import map_rows

CHUNK_ENTRIES = 100_000


def chunk_rows(matrix: sparse.csr_array) -> int:
    """Return the fewest rows of a matrix that are worth a thread."""
    return CHUNK_ENTRIES * matrix.shape[0] // (matrix.nnz + 4 * matrix.shape[0])


def lanes_for(block: Array) -> int:
    """Return the SIMD width for a block. Two narrow registers still share each entry's loads."""
    return WIDE if block.itemsize == 4 and block.shape[-1] % WIDE == 0 else WIDTH


def _by_rows(
    function: Callable[..., None], matrix: sparse.csr_array, block: Array, *rest: object
) -> None:
    """Run a kernel that takes a matrix, a block, the `rest`, and a span of the matrix's rows."""
    arrays = matrix.indptr, matrix.indices, matrix.data, block
    run = partial(function, *arrays, *rest, width=lanes_for(block))
    map_rows(run, matrix.shape[0], chunk_rows(matrix))


@kernel
def _laplace(
    indptr: Array,
    indices: Array,
    weights: Array,
    x: Array,
    mass: Array,
    values: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        for lane in range(0, x.shape[1], WIDTH):
            centre, total = load(x, row, lane), zeros(x)
            for entry in range(np.uint32(indptr[row]), np.uint32(indptr[row + 1])):
                step = subtract(centre, load(x, indices[np.uint32(entry)], lane))
                total = add_product(total, weights[np.uint32(entry)], step)
            if len(mass):
                weighed = add_product(zeros(x), -mass[row], centre)
                total = add_product(total, load(values, 0, lane), weighed)
            store(out, row, lane, total)


def laplace(weights: sparse.csr_array, x: Array, out: Array) -> None:
    """Set out = L x. Summing w (xᵢ − xⱼ) keeps float32 accurate."""
    _by_rows(_laplace, weights, x, x[0, :0], x[:0], out)


def residual(weights: sparse.csr_array, mass: Array, x: Array, values: Array, out: Array) -> None:
    """Set out = L x − M x diag(values)."""
    _by_rows(_laplace, weights, x, mass, values.astype(x.dtype)[None], out)


@kernel
def _sweep_forward(
    indptr: Array,
    indices: Array,
    weights: Array,
    rhs: Array,
    steps: Array,
    x: Array,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        for lane in range(0, rhs.shape[1], WIDTH):
            total = load(rhs, row, lane)
            for entry in range(np.uint32(indptr[row]), np.uint32(indptr[row + 1])):
                other = indices[np.uint32(entry)]
                if other >= row:
                    break
                if other >= start:
                    total = add_product(total, weights[np.uint32(entry)], load(x, other, lane))
            store(x, row, lane, add_product(zeros(rhs), steps[row], total))


@kernel
def _defect(
    indptr: Array,
    indices: Array,
    weights: Array,
    x: Array,
    excess: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """Compute the residual of a forward sweep, from only the entries that the sweep skipped."""
    for row in range(start, stop):
        first, last = np.int64(indptr[row]), np.int64(indptr[row + 1])
        for lane in range(0, x.shape[1], WIDTH):
            total = add_product(zeros(x), excess[row], load(x, row, lane))
            for entry in range(last - 1, first - 1, -1):
                other = indices[np.uint32(entry)]
                if other < row:
                    break
                total = add_product(total, weights[np.uint32(entry)], load(x, other, lane))
            for entry in range(first, last):
                other = indices[np.uint32(entry)]
                if other >= start:
                    break
                total = add_product(total, weights[np.uint32(entry)], load(x, other, lane))
            store(out, row, lane, total)


def sweep_forward(
    weights: sparse.csr_array, steps: Array, excess: Array, rhs: Array, x: Array, defect: Array
) -> None:
    """Relax L x = rhs from zero: Gauss–Seidel within each chunk, and Jacobi between chunks.

    `excess` is 1 / `steps` less the degrees, and `defect` gets rhs − L x. Indices must be sorted.
    """
    _by_rows(_sweep_forward, weights, rhs, steps, x)
    _by_rows(_defect, weights, x, excess, defect)


@kernel
def _sweep_backward(
    indptr: Array,
    indices: Array,
    weights: Array,
    rhs: Array,
    steps: Array,
    mass: Array,
    values: Array,
    pair: Array,
    start: int,
    stop: int,
) -> None:
    n = len(rhs)
    for row in range(stop - 1, start - 1, -1):
        for lane in range(0, rhs.shape[1], WIDTH):
            total, centre = load(rhs, row, lane), load(pair, n + row, lane)
            if len(mass):
                weighed = add_product(zeros(rhs), mass[row], total)
                total = add_product(zeros(rhs), load(values, 0, lane), weighed)
            for entry in range(np.uint32(indptr[row]), np.uint32(indptr[row + 1])):
                other = np.int64(indices[np.uint32(entry)])
                fresh = np.uint64(other - row - 1) < np.uint64(stop - row - 1)
                step = subtract(load(pair, other if fresh else n + other, lane), centre)
                total = add_product(total, weights[np.uint32(entry)], step)
            store(pair, row, lane, add_product(centre, steps[row], total))


def sweep_backward(weights: sparse.csr_array, steps: Array, rhs: Array, pair: Array) -> None:
    """Relax L x = rhs in reverse order, from the second block of `pair` into the first."""
    _by_rows(_sweep_backward, weights, rhs, steps, rhs[0, :0], rhs[:0], _joined(pair))


def relax(weights: sparse.csr_array, steps: Array, mass: Array, values: Array, pair: Array) -> None:
    """Relax L x = M x diag(values) in reverse order, from the second block into the first."""
    row = values.astype(pair.dtype)[None]
    _by_rows(_sweep_backward, weights, pair[1], steps, mass, row, _joined(pair))


def _joined(pair: Array) -> Array:
    return pair.reshape(-1, pair.shape[-1])


@kernel
def _transfer(
    indptr: Array,
    indices: Array,
    weights: Array,
    x: Array,
    add: bool,
    out: Array,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        for lane in range(0, x.shape[1], WIDTH):
            total = load(out, row, lane) if add else zeros(x)
            for entry in range(indptr[row], indptr[row + 1]):
                total = add_product(
                    total, weights[np.uint32(entry)], load(x, indices[np.uint32(entry)], lane)
                )
            store(out, row, lane, total)


def transfer(matrix: sparse.csr_array, x: Array, out: Array, add: bool = False) -> None:
    """Set out = matrix @ x, or add that product to `out`."""
    _by_rows(_transfer, matrix, x, add, out)
