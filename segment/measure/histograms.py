"""Each region's values in one channel, in a form that gives medians and adds up over tiles."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from segment._runtime.arrays import Array

STATISTICS = ("mean", "std", "sum", "median", "max")
MOST_BINS = 1 << 16  # for a region in several tiles, so that values of up to 16 bits stay exact


@dataclass(frozen=True, eq=False)
class Histograms:
    """The distinct `values` of each region in ascending order, and their `counts`.

    Those of region i lie from `bounds[i]` up to `bounds[i + 1]`.
    """

    bounds: Array
    values: Array
    counts: Array

    @classmethod
    def of(cls, values: Array, bounds: Array) -> "Histograms":
        """Count values that lie region by region between `bounds`. They are sorted in place."""
        kind = "stable" if values.itemsize <= 2 else None  # which is a radix sort
        for first, last in pairwise(bounds.tolist()):
            values[first:last].sort(kind=kind)  # type: ignore[arg-type]
        is_new = np.append(True, values[1:] != values[:-1])
        is_new[bounds[:-1]] = True
        starts = np.flatnonzero(is_new)
        distinct, counts = values[starts].astype(float), np.diff(starts, append=len(values))
        is_finite = np.isfinite(distinct)  # a channel that was not cut may have gaps of its own
        return cls(
            np.searchsorted(starts, bounds), np.where(is_finite, distinct, 0), counts * is_finite
        )

    def of_region(self, index: int) -> "Histograms":
        """The histogram of one region."""
        own = slice(*self.bounds[index : index + 2])
        values, counts = self.values[own].copy(), self.counts[own].copy()
        return Histograms(np.array([0, len(values)]), values, counts)

    def joined(self, other: "Histograms") -> "Histograms":
        """The histogram of two parts of one region. Over `MOST_BINS`, near values share a bin."""
        values, index = np.unique(np.r_[self.values, other.values], return_inverse=True)
        counts = np.bincount(index, np.r_[self.counts, other.counts]).astype(np.int64)
        if len(values) > MOST_BINS:
            values, counts = values[counts > 0], counts[counts > 0]
            bins = (counts.cumsum() - counts) * (MOST_BINS - 1) // counts.sum()
            bins[-1] = MOST_BINS  # the maximum keeps its own
            starts = np.flatnonzero(np.diff(bins, prepend=-1))
            sums, counts = np.add.reduceat(values * counts, starts), np.add.reduceat(counts, starts)
            values = sums / counts
        return Histograms(np.array([0, len(values)]), values, counts)

    def statistics(self) -> Array:
        """Each region's `STATISTICS`, as a row. One with no finite value has only a sum."""
        firsts, ranks = self.bounds[:-1], self.counts.cumsum()
        sizes = np.add.reduceat(self.counts, firsts)
        divisors = np.where(sizes > 0, sizes, np.nan)
        sums = np.add.reduceat(self.values * self.counts, firsts)
        offsets = self.values - (sums / divisors).repeat(np.diff(self.bounds))
        squares = np.add.reduceat(offsets * offsets * self.counts, firsts)

        def ranked(rank: Array) -> Array:
            places = np.searchsorted(ranks, sizes.cumsum() - sizes + rank, "right")
            return np.where(sizes > 0, self.values.take(places, mode="clip"), np.nan)

        median = (ranked((sizes - 1) // 2) + ranked(sizes // 2)) / 2
        spread = np.sqrt(squares / divisors)
        return np.column_stack([sums / divisors, spread, sums, median, ranked(sizes - 1)])
