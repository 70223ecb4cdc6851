"""The size and box of each object, read from the run lengths of its labels."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from segment._runtime.arrays import Array
from segment.image.ground import Ground
from segment.image.runs import Runs
from segment.image.source import Source
from segment.image.windows import Window, corners


@dataclass(frozen=True, eq=False)
class Census:
    """For each of `ids`, its number of `pixels` and its inclusive box from `low` to `high`."""

    ids: Array
    pixels: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, chunks: Iterable[tuple[Window, Runs]]) -> "Census":
        """Count labels that are given chunk by chunk."""
        parts = [vars(cls._of_chunk(*each)).values() for each in chunks]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))._by_label()

    @classmethod
    def _of_chunk(cls, window: Window, chunk: Runs) -> "Census":
        runs = Runs.of_rows(chunk.array()) if chunk.values.any() else chunk
        kept = runs.values > 0
        starts, lengths = runs.starts[kept], runs.lengths[kept]
        low, high = (
            np.transpose(np.unravel_index(each, runs.shape)) + corners(window)[0]
            for each in (starts, starts + lengths - 1)
        )
        return cls(runs.values[kept], lengths, low, high)._by_label()

    def _by_label(self) -> "Census":
        order = np.argsort(self.ids, kind="stable")
        ids, firsts = np.unique(self.ids[order], return_index=True)
        return Census(
            ids,
            np.add.reduceat(self.pixels[order], firsts),
            np.minimum.reduceat(self.low[order], firsts),
            np.maximum.reduceat(self.high[order], firsts),
        )

    def sizes(self, source: Source, ground: Ground | None) -> Array:
        """Each area or volume as the table has it: in the source's unit, or else in pixels."""
        if ground:
            return self.pixels * ground.areas_at((self.low + self.high) / 2)
        return self.pixels * (np.prod(source.spacing) if source.is_calibrated else 1.0)
