"""Convolutional layers for inference on the CPU, as SIMD kernels."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from segment._runtime.arrays import Array
from segment._runtime.kernels import has_wide_registers, kernel
from segment._runtime.kernels.simd import (
    MANY_REGISTERS,
    WIDE,
    WIDTH,
    add_product,
    aligned,
    larger,
    load,
    store,
    subtract,
)
from segment._runtime.threads import map_rows
from segment.models.network import Weights

CHUNK_PRODUCTS = 20_000_000
SPARE = 24  # pixels that the last tile may read past the end
LINE = 16  # floats in a cache line
BAND_TAPS = np.float32(1 / 24) * np.array(
    [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], np.float32
)


@dataclass(frozen=True, eq=False)
class PaddedTensor:
    """A (planes, rows, columns, channels) tensor with one pixel of padding.

    One layer writes into the buffer that the next one reads, so nothing is copied between them.
    """

    flat: Array
    padded: Array

    @staticmethod
    def size(planes: int, rows: int, columns: int, channels: int) -> int:
        """Return the floats that a tensor of this shape occupies."""
        floats = (planes * (rows + 2) * (columns + 2) + SPARE) * channels
        return floats + -floats % LINE

    @classmethod
    def empty(cls, shape: tuple[int, ...], memory: Array | None = None) -> "PaddedTensor":
        planes, rows, columns, channels = shape
        size = cls.size(*shape)
        flat = aligned(size, dtype=np.float32) if memory is None else memory[:size]
        used = planes * (rows + 2) * (columns + 2) * channels
        flat[used:] = 0
        return cls(flat, flat[:used].reshape(planes, rows + 2, columns + 2, channels))

    @classmethod
    def of(cls, values: Array) -> "PaddedTensor":
        tensor = cls.empty(values.shape)
        tensor.values[:] = values
        return tensor

    @property
    def values(self) -> Array:
        return self.padded[:, 1:-1, 1:-1]

    def fill_padding(self, edge: bool) -> None:
        """Fill the padding with the edge pixels, or with zeros."""
        padded = self.padded
        padded[:, :, 0], padded[:, :, -1] = (padded[:, :, 1], padded[:, :, -2]) if edge else (0, 0)
        padded[:, 0], padded[:, -1] = (padded[:, 1], padded[:, -2]) if edge else (0, 0)


@kernel
def _output_row(
    flat: Array,
    first: int,
    down_step: int,
    step: int,
    taps: Array,
    ends: Array,
    out: Array,
    target: int,
    columns: int,
    span: int,
) -> None:
    """Convolve one output row, holding 12 or 6 pixels of WIDTH channels in registers.

    Each reads runs of `span` values, `down_step` apart. `ends` holds the bias and the floor.
    """
    tile, apart = 12 if MANY_REGISTERS else 6, np.uint64(step)
    for lane in range(0, out.shape[1], WIDTH):
        floor = load(ends, 1, lane)
        for column in range(0, columns, tile):
            a = b = c = d = e = f = g = h = i = j = k = m = load(ends, 0, lane)
            for down in range(len(taps) // span):
                for tap in range(span):
                    weight = load(taps, down * span + tap, lane)
                    at = np.uint64(first + down * down_step + column * step + tap)
                    a = add_product(a, flat[at], weight)
                    b = add_product(b, flat[at + apart], weight)
                    c = add_product(c, flat[at + np.uint64(2) * apart], weight)
                    d = add_product(d, flat[at + np.uint64(3) * apart], weight)
                    e = add_product(e, flat[at + np.uint64(4) * apart], weight)
                    f = add_product(f, flat[at + np.uint64(5) * apart], weight)
                    if MANY_REGISTERS:
                        g = add_product(g, flat[at + np.uint64(6) * apart], weight)
                        h = add_product(h, flat[at + np.uint64(7) * apart], weight)
                        i = add_product(i, flat[at + np.uint64(8) * apart], weight)
                        j = add_product(j, flat[at + np.uint64(9) * apart], weight)
                        k = add_product(k, flat[at + np.uint64(10) * apart], weight)
                        m = add_product(m, flat[at + np.uint64(11) * apart], weight)
            sums = (a, b, c, d, e, f, g, h, i, j, k, m)
            for pixel in range(tile):
                if column + pixel < columns:
                    store(out, target + column + pixel, lane, larger(sums[pixel], floor))


@kernel
def _direct(
    padded: Array,
    flat: Array,
    taps: Array,
    ends: Array,
    out: Array,
    size: int,
    stride: int,
    start: int,
    stop: int,
) -> None:
    """Convolve the output rows from `start` to `stop` directly."""
    _, high, wide, depth = padded.shape
    rows, columns, inset = (high - 2) // stride, (wide - 2) // stride, int(size == 1)
    for line in range(start, stop):
        first = ((line // rows * high + line % rows * stride + inset) * wide + inset) * depth
        target = (line + 2 * (line // rows) + 1) * (columns + 2) + 1
        down, step = wide * depth, stride * depth
        _output_row(flat, first, down, step, taps, ends, out, target, columns, size * depth)


@kernel
def _winograd_f43(
    padded: Array,
    pixels: Array,
    taps: Array,
    ends: Array,
    out: Array,
    spread: Array,
    flat: Array,
    products: Array,
    start: int,
    stop: int,
) -> None:
    """Convolve four rows at once by Winograd's F(4, 3) (Lavin and Gray, 2016), halving products.

    `pixels` and `flat` are other views of `padded` and of the scratch `spread`.
    """
    _, high, wide, depth = padded.shape
    bands, columns = (high + 1) // 4, wide - 2
    for band in range(start, stop):
        top, last = band // bands * high + band % bands * 4, (band // bands + 1) * high - 1
        fourth, fifth = (top + 3 if top + 3 < last else last), (top + 4 if top + 4 < last else last)
        sixth = top + 5 if top + 5 < last else last
        for x in range(wide):
            for lane in range(0, depth, WIDTH):
                a, b = load(pixels, top * wide + x, lane), load(pixels, (top + 1) * wide + x, lane)
                c = load(pixels, (top + 2) * wide + x, lane)
                d = load(pixels, fourth * wide + x, lane)
                e, f = load(pixels, fifth * wide + x, lane), load(pixels, sixth * wide + x, lane)
                even, odd = add_product(e, -4, c), add_product(d, -4, b)
                near, far = subtract(e, c), subtract(d, b)
                store(spread, x, lane, add_product(near, 4, subtract(a, c)))
                store(spread, wide + x, lane, add_product(even, 1, odd))
                store(spread, 2 * wide + x, lane, subtract(even, odd))
                store(spread, 3 * wide + x, lane, add_product(near, 2, far))
                store(spread, 4 * wide + x, lane, add_product(near, -2, far))
                store(spread, 5 * wide + x, lane, add_product(subtract(f, d), -4, far))
        for part in range(6):
            first, target = part * wide * depth, part * columns
            _output_row(
                flat, first, 0, depth, taps[part], ends[2:], products, target, columns, 3 * depth
            )
        for x in range(columns):
            for lane in range(0, out.shape[1], WIDTH):
                b, c = load(products, columns + x, lane), load(products, 2 * columns + x, lane)
                d, e = load(products, 3 * columns + x, lane), load(products, 4 * columns + x, lane)
                b = add_product(b, 1, load(ends, 0, lane))  # which every row takes once
                inner, outer = add_product(b, 1, c), add_product(d, 1, e)
                near, far = subtract(b, c), subtract(d, e)
                sums = (
                    add_product(add_product(inner, 1, outer), 1, load(products, x, lane)),
                    add_product(near, 2, far),
                    add_product(inner, 4, outer),
                    add_product(
                        add_product(near, 8, far), 1, load(products, 5 * columns + x, lane)
                    ),
                )
                for row in range(4):
                    if top + 1 + row < last:
                        kept = larger(sums[row], load(ends, 1, lane))
                        store(out, (top + 1 + row) * wide + 1 + x, lane, kept)


def _lanes(*channels: int) -> int:
    is_wide = has_wide_registers() and not any(count % (2 * WIDE) for count in channels)
    return 2 * WIDE if is_wide else WIDE


def _winograd(source: PaddedTensor, taps: Array, ends: Array, out: Array) -> None:
    planes, high, wide, depth = source.padded.shape
    banded = aligned(6, 3 * depth, out.shape[1], dtype=np.float32)
    np.matmul(BAND_TAPS, taps.reshape(3, -1), out=banded.reshape(6, -1))
    arrays = source.padded, source.padded.reshape(-1, depth), banded, ends, out

    def fill(start: int, stop: int) -> None:
        spread = aligned(6 * wide + SPARE, depth, dtype=np.float32)
        spread[6 * wide :] = 0
        scratch = spread, spread.reshape(-1), aligned(6 * wide, out.shape[1], dtype=np.float32)
        _winograd_f43(*arrays, *scratch, start, stop, width=_lanes(depth, out.shape[1]))

    map_rows(fill, planes * ((high + 1) // 4), CHUNK_PRODUCTS // (wide * banded.size))


def layer(
    source: PaddedTensor,
    weights: Weights,
    name: str,
    stride: int = 1,
    rectify: bool = True,
    edge: bool = True,
    memory: Array | None = None,
) -> PaddedTensor:
    """Apply the convolution `name`, and a ReLU if `rectify`, writing into `memory` if given.

    The input is padded by its `edge` pixels or by zeros. Blank output channels round their number
    up to a multiple of `WIDE`.
    """
    taps, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
    size = len(taps)
    taps = taps.reshape(-1, len(bias))
    width = -(-len(bias) // WIDE) * WIDE
    if width > len(bias):
        taps = np.hstack([taps, np.zeros((len(taps), width - len(bias)), np.float32)])
    ends = np.zeros((4, width), np.float32)  # the layer's bias and floor, and then none of either
    ends[0, : len(bias)], ends[1], ends[3] = bias, 0 if rectify else -np.inf, -np.inf
    source.fill_padding(edge)
    planes, rows, columns, depth = source.values.shape
    found = PaddedTensor.empty((planes, rows // stride, columns // stride, width), memory)
    out = found.padded.reshape(-1, width)
    if size == 3 and depth % WIDE == 0:
        _winograd(source, taps, ends, out)
    else:
        arrays = source.padded, source.flat, taps, ends, out
        map_rows(
            partial(_direct, *arrays, size, stride, width=_lanes(width)),
            planes * (rows // stride),
            CHUNK_PRODUCTS // (columns // stride * taps.size),
        )
    return found


def convolve(values: Array, weights: Weights, name: str, rectify: bool = True) -> Array:
    """Apply one convolutional layer to a (rows, columns, channels) array."""
    found = layer(PaddedTensor.of(values[None]), weights, name, rectify=rectify)
    return found.values[0, ..., : len(weights[f"{name}.bias"])]
