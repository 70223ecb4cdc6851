"""One pass over a large image, for all that is fitted once: a small copy, and its busy parts."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from segment._runtime.array_cache import ArrayCache
from segment._runtime.arrays import Array
from segment._runtime.executor import Executor
from segment.image.mosaic import SMALL, cell_measures, cell_shape, gathered, halved, mosaic
from segment.image.source import Image, Source
from segment.image.windows import BLOCKS, Window, shape_of, shrunk, tiling, whole

MOST_PIXELS = 1 << 22


def halvings(
    shape: tuple[int, ...], spacing: tuple[float, ...], most: int = MOST_PIXELS
) -> list[tuple[int, ...]]:
    """The axes that each step halves, down to `most` pixels. The finest go first."""
    factors, steps = np.ones(len(shape), int), []
    while math.prod((sides := -(-np.array(shape) // factors)).tolist()) > most:
        sizes = np.where((sides > 1) & (factors < BLOCKS[len(shape)]), factors * spacing, np.inf)
        if not np.isfinite(sizes.min()):
            break
        steps.append(tuple(np.flatnonzero(sizes < 1.5 * sizes.min()).tolist()))
        factors[list(steps[-1])] *= 2
    return steps


def factors_of(steps: list[tuple[int, ...]], axes: int) -> Array:
    return np.array([2 ** sum(axis in step for step in steps) for axis in range(axes)])


def pyramid(image: Image, steps: list[tuple[int, ...]]) -> list[tuple[Array, Array | None]]:
    """The image at each of its halvings: the means of the unmasked pixels, and their share."""
    cover = None if image.mask is None else image.mask[..., None]
    sums = image.pixels if cover is None else np.where(cover, image.pixels, 0)
    levels: list[tuple[Array, Array | None]] = [(sums, cover)]
    for axes in steps:
        sums, cover = halved(sums, axes), None if cover is None else halved(cover, axes)
        levels.append((sums if cover is None else sums / np.maximum(cover, 1e-9), cover))
    return levels


@dataclass(frozen=True)
class Overview:
    """A reduced copy of a large image and the statistics of its cells, kept block by block."""

    source: Source
    cache: ArrayCache

    @property
    def blocks(self) -> list[Window]:
        return tiling(self.source.shape, BLOCKS[len(self.source.shape)])

    @property
    def steps(self) -> list[tuple[int, ...]]:
        return halvings(self.source.shape, self.source.spacing, MOST_PIXELS)

    @property
    def factors(self) -> Array:
        return factors_of(self.steps, len(self.source.shape))

    def scan(self, executor: Executor) -> None:
        waiting = [each for each in enumerate(self.blocks) if not self.cache.has(f"scan-{each[0]}")]
        executor.map_all(self._scan_block, waiting, "reading")

    def _scan_block(self, numbered: tuple[int, Window]) -> None:
        index, window = numbered
        image = self.source.read_or_blank(window)
        if (
            image.mask is None
            and (image.pixels[:1] == image.pixels[(0,) * len(window)]).all()
            and (image.pixels == image.pixels[:1]).all()
        ):
            small, cover = image.pixels[whole(shape_of(shrunk(window, self.factors)))], None
        else:
            small, cover = pyramid(image, self.steps)[-1]
        small = np.rint(small) if small.dtype.kind == "f" != image.pixels.dtype.kind else small
        cover = np.ones(small.shape[:-1], bool) if cover is None else cover[..., 0]
        self.cache.put(
            f"scan-{index}",
            pixels=small.astype(image.pixels.dtype),
            shown=cover > 0,
            is_whole=cover == 1,
            cells=cell_measures(image),
        )

    def _assembled(self, name: str, cell: Any = None) -> Array:
        """One of the blocks' arrays, for the whole image. It has an entry for each `cell`."""
        cell = self.factors if cell is None else cell
        return gathered(self.source.shape, cell, lambda at, _: self.cache.get(f"scan-{at}")[name])

    def image(self) -> Image:
        pixels, shown = self._assembled("pixels"), self._assembled("shown")
        mask = None if shown.all() else shown
        spacing = tuple((self.factors * self.source.spacing).tolist())
        return replace(self.source.corner(), pixels=pixels, mask=mask, spacing=spacing)

    def is_whole(self) -> Array:
        """Which pixels of the overview cover no masked-out pixel of the image."""
        return self._assembled("is_whole")

    def cells(self) -> Array:
        return self._assembled("cells", cell_shape(len(self.source.shape)))

    def sample_mosaic(self) -> Image:
        if math.prod(self.source.shape) <= SMALL:
            return self.source.read()
        return mosaic(self.source.shape, self.cells(), self.source.read)
