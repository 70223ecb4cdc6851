"""Maps of whole numbers, held as runs."""

import hashlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class Runs:
    """A map whose pixels, in raster order, take `values[i]` from `starts[i]` on."""

    shape: tuple[int, ...]
    starts: Array
    values: Array

    @classmethod
    def of(cls, array: Array) -> "Runs":
        flat = array.reshape(-1)
        starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
        return cls(array.shape, starts, flat[starts].astype(np.int32))

    @classmethod
    def of_rows(cls, array: Array) -> "Runs":
        """With a new run at the start of each row."""
        is_start = np.ones(array.shape, bool)
        np.not_equal(array[..., 1:], array[..., :-1], out=is_start[..., 1:])
        starts = np.flatnonzero(is_start)
        return cls(array.shape, starts, array.take(starts).astype(np.int32))

    @classmethod
    def of_pixels(
        cls, shape: tuple[int, ...], pixels: Array, values: Array, blank: int = 0
    ) -> "Runs":
        """From flat indices in order, with no pass over the rest of the map."""
        if not len(pixels):
            return cls(shape, np.zeros(1, np.intp), np.full(1, blank, np.int32))
        breaks = np.flatnonzero((np.diff(pixels) > 1) | (np.diff(values) != 0))
        firsts, lasts = np.append(0, breaks + 1), np.append(breaks, len(pixels) - 1)
        starts = np.append(0, np.c_[pixels[firsts], pixels[lasts] + 1])
        levels = np.append(blank, np.c_[values[firsts], np.full(len(firsts), blank)])
        is_run = np.diff(starts, append=math.prod(shape)) > 0
        return cls(shape, starts[is_run], levels[is_run].astype(np.int32))

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts, append=math.prod(self.shape))

    def array(self, dtype: Any = np.int32) -> Array:
        return self.values.astype(dtype).repeat(self.lengths).reshape(self.shape)

    def part(self, window: tuple[slice, ...]) -> Array:
        """A window of the map, made from only the runs in its rows or planes."""
        size, span = math.prod(self.shape[1:]), window[0]
        ends = np.array([span.start, span.stop]) * size
        first, last = (
            np.searchsorted(self.starts, ends[0], "right") - 1,
            np.searchsorted(self.starts, ends[1]),
        )
        starts = np.maximum(self.starts[first:last] - ends[0], 0)
        rows = Runs((span.stop - span.start, *self.shape[1:]), starts, self.values[first:last])
        return rows.array()[(slice(None), *window[1:])]

    def marked(self, blank: int = 0) -> tuple[Array, Array]:
        """The flat indices of the pixels that are not `blank`, and their values."""
        kept = self.values != blank
        lengths = self.lengths[kept]
        firsts = self.starts[kept] - (lengths.cumsum() - lengths)
        return firsts.repeat(lengths) + np.arange(lengths.sum()), self.values[kept].repeat(lengths)

    def names(self) -> Array:
        """The values above zero that occur, in order."""
        return np.unique(self.values[self.values > 0])

    def digest(self) -> str:
        return hashlib.sha256(np.r_[self.starts, self.values].astype("<i8")).hexdigest()[:16]
