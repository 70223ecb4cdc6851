"""Convolutions, and the U-Net that the contour and object models share."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from segment.compute import map_rows
from segment.cues.network import Weights
from segment.kernels import has_wide_registers, kernel
from segment.kernels.lanes import (
    MANY_REGISTERS,
    WIDE,
    WIDTH,
    add_product,
    aligned,
    larger,
    load,
    store,
)

Array = np.ndarray

DEPTH = 4
CHUNK_PRODUCTS = 20_000_000
SPARE = 24  # pixels that the last tile may read past the end
LINE = 16  # floats in a cache line


@dataclass(frozen=True, eq=False)
class Framed:
    """(planes, rows, columns, channels) values within a frame of one pixel.

    One layer writes into the frame that the next one reads, so nothing is copied between them.
    """

    flat: Array
    padded: Array

    @staticmethod
    def size(planes: int, rows: int, columns: int, channels: int) -> int:
        floats = (planes * (rows + 2) * (columns + 2) + SPARE) * channels
        return floats + -floats % LINE

    @classmethod
    def empty(cls, shape: tuple[int, ...], memory: Array | None = None) -> "Framed":
        planes, rows, columns, channels = shape
        flat = (
            aligned(cls.size(*shape), dtype=np.float32)
            if memory is None
            else memory[: cls.size(*shape)]
        )
        used = planes * (rows + 2) * (columns + 2) * channels
        flat[used:] = 0
        return cls(flat, flat[:used].reshape(planes, rows + 2, columns + 2, channels))

    @classmethod
    def of(cls, values: Array) -> "Framed":
        framed = cls.empty(values.shape)
        framed.values[:] = values
        return framed

    @property
    def values(self) -> Array:
        return self.padded[:, 1:-1, 1:-1]

    def fill_frame(self, edge: bool) -> None:
        padded = self.padded
        padded[:, :, 0], padded[:, :, -1] = (padded[:, :, 1], padded[:, :, -2]) if edge else (0, 0)
        padded[:, 0], padded[:, -1] = (padded[:, 1], padded[:, -2]) if edge else (0, 0)


@kernel
def _convolve(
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
    """Twelve or six pixels of WIDTH channels at a time, which stay in registers."""
    depth, inset = padded.shape[3], int(size == 1)
    rows, columns = (padded.shape[1] - 2) // stride, (padded.shape[2] - 2) // stride
    tile = 12 if MANY_REGISTERS else 6
    step, span = np.uint64(stride * depth), size * depth
    for line in range(start, stop):
        top = line // rows * padded.shape[1] + line % rows * stride + inset
        target = (line + 2 * (line // rows) + 1) * (columns + 2) + 1
        for block in range(out.shape[1] // WIDTH):
            floor = load(ends, 1, block * WIDTH)
            for column in range(0, columns, tile):
                a = b = c = d = e = f = g = h = i = j = k = m = load(ends, 0, block * WIDTH)
                for down in range(size):
                    first = ((top + down) * padded.shape[2] + column * stride + inset) * depth
                    for tap in range(span):
                        weight = load(taps, down * span + tap, block * WIDTH)
                        at = np.uint64(first + tap)
                        a = add_product(a, flat[at], weight)
                        b = add_product(b, flat[at + step], weight)
                        c = add_product(c, flat[at + np.uint64(2) * step], weight)
                        d = add_product(d, flat[at + np.uint64(3) * step], weight)
                        e = add_product(e, flat[at + np.uint64(4) * step], weight)
                        f = add_product(f, flat[at + np.uint64(5) * step], weight)
                        if MANY_REGISTERS:
                            g = add_product(g, flat[at + np.uint64(6) * step], weight)
                            h = add_product(h, flat[at + np.uint64(7) * step], weight)
                            i = add_product(i, flat[at + np.uint64(8) * step], weight)
                            j = add_product(j, flat[at + np.uint64(9) * step], weight)
                            k = add_product(k, flat[at + np.uint64(10) * step], weight)
                            m = add_product(m, flat[at + np.uint64(11) * step], weight)
                sums = (a, b, c, d, e, f, g, h, i, j, k, m)
                for pixel in range(tile):
                    if column + pixel < columns:
                        kept = larger(sums[pixel], floor)
                        store(out, target + column + pixel, block * WIDTH, kept)


def layer(
    source: Framed,
    weights: Weights,
    name: str,
    stride: int = 1,
    rectify: bool = True,
    edge: bool = True,
    memory: Array | None = None,
) -> Framed:
    """A convolution, padded by the source's `edge` or by zeros, perhaps into given `memory`.

    Blank channels round their number up to a multiple of `WIDE`.
    """
    taps, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
    size, taps, width = len(taps), taps.reshape(-1, len(bias)), -(-len(bias) // WIDE) * WIDE
    if width > len(bias):
        taps = np.hstack([taps, np.zeros((len(taps), width - len(bias)), np.float32)])
    ends = np.zeros((2, width), np.float32)
    ends[0, : len(bias)], ends[1] = bias, 0 if rectify else -np.inf
    source.fill_frame(edge)
    planes, rows, columns, _ = source.values.shape
    out = Framed.empty((planes, rows // stride, columns // stride, width), memory)
    lanes = 2 * WIDE if width % (2 * WIDE) == 0 and has_wide_registers() else WIDE
    arrays = source.padded, source.flat, taps, ends, out.padded.reshape(-1, width)
    map_rows(
        partial(_convolve, *arrays, size, stride, width=lanes),
        planes * (rows // stride),
        CHUNK_PRODUCTS // (columns // stride * taps.size),
    )
    return out


def convolve(values: Array, weights: Weights, name: str, rectify: bool = True) -> Array:
    """One `layer` on a (rows, columns, channels) array."""
    found = layer(Framed.of(values[None]), weights, name, rectify=rectify)
    return found.values[0, ..., : len(weights[f"{name}.bias"])]


def u_net(values: Array, weights: Weights, edge: bool = True, finest: int = 0) -> list[Framed]:
    """Features of (planes, rows, columns, channels) at a half, a quarter, and so on to a sixteenth.

    The input is padded to a multiple of the coarsest. Levels under `finest` are not decoded.
    """
    planes, rows, columns, channels = values.shape
    high, wide = (side + -side % 2**DEPTH for side in (rows, columns))
    source = Framed.empty((planes, high, wide, channels))
    source.values[:, :rows, :columns] = values
    source.values[:, :rows, columns:] = values[:, :, -1:]
    source.values[:, rows:] = source.values[:, rows - 1 : rows]
    sizes = [
        Framed.size(planes, high >> depth, wide >> depth, len(weights[f"encode.{depth - 1}.bias"]))
        for depth in range(1, DEPTH + 1)
    ]
    # Two buffers for each level, in one piece, which the allocator will keep for the next picture.
    memory = np.split(aligned(2 * sum(sizes), dtype=np.float32), np.repeat(sizes, 2).cumsum()[:-1])
    run, levels = partial(layer, weights=weights, edge=edge), []
    for level in range(DEPTH):
        shrunk = run(source, name=f"shrink.{level}", stride=2, memory=memory[2 * level])
        levels.append(source := run(shrunk, name=f"encode.{level}", memory=memory[2 * level + 1]))
    source.values[:] += run(source, name="context", memory=memory[-2]).values
    for level in reversed(range(finest, DEPTH - 1)):
        spare, fine = memory[2 * level], levels[level].values
        coarse = run(levels[level + 1], name=f"lift.{level}", rectify=False, memory=spare).values
        for down, right in np.ndindex(2, 2):
            fine[:, down::2, right::2] += coarse
        levels[level] = run(levels[level], name=f"decode.{level}", memory=spare)
    return levels
