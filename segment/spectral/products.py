"""Threaded products of tall blocks with one another, and with small matrices."""

import numpy as np

from segment._runtime.kernels import has_wide_registers, kernel
from segment._runtime.kernels.simd import (
    WIDTH,
    add_product,
    aligned,
    like,
    load,
    store,
    subtract,
    zeros,
)
from segment._runtime.threads import map_rows
from segment.spectral.blocks import Array, lanes_for

DENSE_CHUNK = 2_000_000
TILE_ROWS = 128


def _lanes(block: Array) -> int:
    """Return the SIMD width at which eight running sums fit this processor's registers."""
    return lanes_for(block) if has_wide_registers() else WIDTH


@kernel
def _add_products(
    block: Array, new: Array, image: Array, mass: Array, total: Array, start: int, stop: int
) -> None:
    width = total.shape[1]
    for first in range(start, stop, TILE_ROWS):
        for i in range(0, width, 4):
            for j in range(0, width, WIDTH):
                a = b = c = d = e = f = g = h = zeros(total)
                for row in range(first, first + TILE_ROWS if first + TILE_ROWS < stop else stop):
                    at, stiff = np.uint64(row), like(total, load(image, row, j))
                    heavy = add_product(zeros(total), mass[at], like(total, load(new, row, j)))
                    w, x = block[at, np.uint64(i)], block[at, np.uint64(i + 1)]
                    y, z = block[at, np.uint64(i + 2)], block[at, np.uint64(i + 3)]
                    a, e = add_product(a, w, stiff), add_product(e, w, heavy)
                    b, f = add_product(b, x, stiff), add_product(f, x, heavy)
                    c, g = add_product(c, y, stiff), add_product(g, y, heavy)
                    d, h = add_product(d, z, stiff), add_product(h, z, heavy)
                sums = (a, b, c, d, e, f, g, h)
                for index in range(8):
                    line = i + (index & 3) + width * (index >> 2)
                    store(total, line, j, add_product(load(total, line, j), 1, sums[index]))


def inner_products(basis: Array, new: Array, image: Array, mass: Array) -> Array:
    """Return [Sᵀ image, Sᵀ M new] in float64, where S is the blocks of `basis` side by side."""
    width = new.shape[1]

    def part(start: int, stop: int) -> Array:
        totals = np.zeros((len(basis), 2 * width, width), new.dtype)
        for block, total in zip(basis, totals, strict=True):
            _add_products(block, new, image, mass, total, start, stop, width=_lanes(new))
        return totals

    totals = np.sum(map_rows(part, len(new), DENSE_CHUNK // width**2), axis=0, dtype=float)
    return totals.reshape(-1, 2, width, width).swapaxes(0, 1).reshape(2, -1, width)


def precise_products(x: Array, image: Array, mass: Array, count: int) -> Array:
    """Return [Xᵀ image, Xᵀ M X] for the first `count` columns, with every product in float64."""
    width = -(-count // WIDTH) * WIDTH

    def part(start: int, stop: int) -> Array:
        total = np.zeros((2 * width, width))
        _add_products(x, x, image, mass, total, start, stop)
        return total.reshape(2, width, width)[:, :count, :count]

    return np.sum(map_rows(part, len(x), DENSE_CHUNK // (2 * width**2)), axis=0)


@kernel
def _recombine(
    rows: Array,
    flat: Array,
    n: int,
    factors: Array,
    targets: Array,
    mixed: Array,
    start: int,
    stop: int,
) -> None:
    """Recombine eight rows at a time in registers. The last eight overlap those before."""
    width, step = rows.shape[1], np.uint64(rows.shape[1])
    for first in range(start, stop, 8):
        top = first if first + 8 <= n else n - 8
        for lane in range(0, factors.shape[1], WIDTH):
            a = b = c = d = e = f = g = h = zeros(rows)
            for source in range(len(factors) // width):
                for column in range(width):
                    factor = load(factors, source * width + column, lane)
                    at = np.uint64((source * n + top) * width + column)
                    a = add_product(a, flat[at], factor)
                    b = add_product(b, flat[at + step], factor)
                    c = add_product(c, flat[at + np.uint64(2) * step], factor)
                    d = add_product(d, flat[at + np.uint64(3) * step], factor)
                    e = add_product(e, flat[at + np.uint64(4) * step], factor)
                    f = add_product(f, flat[at + np.uint64(5) * step], factor)
                    g = add_product(g, flat[at + np.uint64(6) * step], factor)
                    h = add_product(h, flat[at + np.uint64(7) * step], factor)
            sums = (a, b, c, d, e, f, g, h)
            for index in range(8):
                store(mixed, index, lane, sums[index])
        narrow = targets.shape[1]
        for target in range(factors.shape[1] // narrow):
            for row in range(first, first + 8 if first + 8 < stop else stop):
                for lane in range(0, narrow, WIDTH):
                    own = load(mixed, row - top, target * narrow + lane)
                    store(targets, target * n + row, lane, own)


def recombine(basis: Array, coefficients: Array, targets: Array) -> None:
    """Write S @ coefficients into the first blocks of `targets`, which may be S's own."""
    _, n, width = basis.shape
    factors = aligned(*coefficients.shape, dtype=basis.dtype)
    factors[:] = coefficients
    rows, out = basis.reshape(-1, width), targets.reshape(-1, targets.shape[-1])

    def fill(start: int, stop: int) -> None:
        mixed = aligned(8, factors.shape[1], dtype=basis.dtype)
        _recombine(rows, rows.reshape(-1), n, factors, out, mixed, start, stop, width=_lanes(out))

    map_rows(fill, n, DENSE_CHUNK // width**2)


def column_products(left: Array, right: Array) -> Array:
    """Return the inner product of each column of `left` with the same column of `right`."""

    def part(start: int, stop: int) -> Array:
        return np.einsum("ij,ij->j", left[start:stop], right[start:stop])

    return np.sum(map_rows(part, len(left), 200_000 // left.shape[1]), axis=0, dtype=float)


@kernel
def _mix_precisely(
    x: Array,
    image: Array,
    mass: Array,
    mix: Array,
    values: Array,
    out: Array,
    squares: Array,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        for lane in range(0, out.shape[1], WIDTH):
            vector = stiff = zeros(out)
            for column in range(len(mix)):
                factor = load(mix, column, lane)
                vector = add_product(vector, x[np.uint64(row), np.uint64(column)], factor)
                stiff = add_product(stiff, image[np.uint64(row), np.uint64(column)], factor)
            store(out, row, lane, vector)
            misfit = subtract(
                add_product(zeros(out), 1 / mass[row], stiff),
                add_product(zeros(out), load(values, 0, lane), vector),
            )
            weighed = add_product(zeros(out), mass[row], misfit)
            store(squares, 0, lane, add_product(load(squares, 0, lane), misfit, weighed))


def mix_precisely(
    x: Array, image: Array, mass: Array, mix: Array, values: Array
) -> tuple[Array, Array]:
    """Return u = x @ mix in float64, and each squared M⁻¹-norm of L u − λ M u. `image` is L x."""
    count = len(values)
    spare = (0, 0), (0, -count % WIDTH)
    mix, values = np.pad(np.ascontiguousarray(mix), spare), np.pad(values[None], spare)
    out = np.empty((len(x), values.size))

    def part(start: int, stop: int) -> Array:
        squares = np.zeros_like(values)
        _mix_precisely(x, image, mass, mix, values, out, squares, start, stop)
        return squares[0, :count]

    squares = np.sum(map_rows(part, len(x), DENSE_CHUNK // (4 * mix.size)), axis=0)
    return np.ascontiguousarray(out[:, :count]), squares
