"""Run-length encoding of label maps, masks and strokes."""

import hashlib
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from segment._runtime.arrays import Array


@dataclass(frozen=True, eq=False)
class Runs:
    """A run-length encoded map: in raster order, pixels take `values[i]` from `starts[i]` on."""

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
        """Encode an array, with a new run at the start of each row."""
        is_start = np.ones(array.shape, bool)
        np.not_equal(array[..., 1:], array[..., :-1], out=is_start[..., 1:])
        starts = np.flatnonzero(is_start)
        return cls(array.shape, starts, array.take(starts).astype(np.int32))

    @classmethod
    def of_lengths(cls, shape: tuple[int, ...], lengths: Array, values: Array) -> "Runs":
        lengths = lengths.astype(np.int64)
        if lengths.sum() != math.prod(shape):
            raise ValueError("the runs do not fill the image")
        return cls(shape, lengths.cumsum() - lengths, values.astype(np.int32))

    @classmethod
    def of_spans(
        cls, shape: tuple[int, ...], starts: Array, stops: Array, values: Array, blank: int = 0
    ) -> "Runs":
        """Encode a map that is `blank` except on some ascending spans of flat indices."""
        edges = np.append(0, np.c_[starts, stops])
        values = np.append(blank, np.c_[values, np.full(len(values), blank)])
        is_run = np.diff(edges, append=math.prod(shape)) > 0
        return cls(shape, edges[is_run], values[is_run].astype(np.int32))._joined()

    @classmethod
    def of_pixels(
        cls, shape: tuple[int, ...], pixels: Array, values: Array, blank: int = 0
    ) -> "Runs":
        """Encode a map that is `blank` except at some ascending flat indices."""
        return cls.of_spans(shape, pixels, pixels + 1, values, blank)

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts, append=math.prod(self.shape))

    def array(self, dtype: Any = np.int32) -> Array:
        return self.values.astype(dtype).repeat(self.lengths).reshape(self.shape)

    def crop(self, window: tuple[slice, ...]) -> "Runs":
        """The runs within a window, in time that depends on the window and not on the map."""
        shape = tuple(span.stop - span.start for span in window)
        if shape == self.shape:
            return self
        grid = np.ix_(*(range(span.start, span.stop) for span in window[:-1]), [window[-1].start])
        rows = np.ravel_multi_index(grid, self.shape).ravel()
        firsts = np.searchsorted(self.starts, rows, "right") - 1
        counts = np.searchsorted(self.starts, rows + shape[-1]) - firsts
        runs = ranges(firsts, counts)
        columns = np.maximum(self.starts[runs] - rows.repeat(counts), 0)
        starts = columns + shape[-1] * np.arange(len(rows)).repeat(counts)
        return Runs(shape, starts, self.values[runs])

    def patched(self, patch: "Runs") -> "Runs":
        """This map with the values of `patch` in place of its own, wherever those are not −1."""
        starts = np.union1d(self.starts, patch.starts)
        under, over = (
            each.values[np.searchsorted(each.starts, starts, "right") - 1] for each in (self, patch)
        )
        return Runs(self.shape, starts, np.where(over < 0, under, over))._joined()

    def marked(self, blank: int = 0) -> tuple[Array, Array]:
        """The flat indices of the pixels that are not `blank`, and their values."""
        kept = self.values != blank
        lengths = self.lengths[kept]
        return ranges(self.starts[kept], lengths), self.values[kept].repeat(lengths)

    def ids(self) -> Array:
        """The values above zero that occur, in order."""
        return np.unique(self.values[self.values > 0])

    def digest(self) -> str:
        return hashlib.sha256(np.r_[self.starts, self.values].astype("<i8")).hexdigest()[:16]

    def _joined(self) -> "Runs":
        differs = np.append(True, self.values[1:] != self.values[:-1])
        return Runs(self.shape, self.starts[differs], self.values[differs])


def ranges(firsts: Array, counts: Array) -> Array:
    """The concatenation of `range(first, first + count)` for each first and count."""
    return (firsts - (counts.cumsum() - counts)).repeat(counts) + np.arange(counts.sum())
