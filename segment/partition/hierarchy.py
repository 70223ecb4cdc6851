"""Nested regions, as a parent array and an altitude array."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A binary forest over a graph's nodes, with one tree for each separate piece of the image.

    Merge i makes item n_leaves + i, at `altitudes[i]`, which ascend within 0..1. A root is its
    own parent.
    """

    parents: np.ndarray
    altitudes: np.ndarray

    @classmethod
    def from_merges(cls, pairs: np.ndarray, altitudes: np.ndarray, n_leaves: int) -> "Hierarchy":
        """From (2, merges) leaves, one on each side of each merge. Ties keep their order."""
        order = np.argsort(altitudes, kind="stable")
        parents = list(range(n_leaves + len(order)))
        above = parents.copy()  # some ancestor of each item, shortened as it is climbed
        for item, ends in enumerate(pairs[:, order].T.tolist(), n_leaves):
            for end in ends:
                while above[end] != end:
                    above[end], end = item, above[end]
                parents[end] = above[end] = item
        return cls(np.array(parents), altitudes[order])

    @property
    def n_leaves(self) -> int:
        return len(self.parents) - len(self.altitudes)

    def count_at(self, level: float) -> int:
        """How many regions are left once all borders up to `level` are gone."""
        return self.n_leaves - int(np.searchsorted(self.altitudes, level, side="right"))

    def cut(self, count: int) -> np.ndarray:
        """Each leaf's region, from 0, at `count` regions or as near as separate pieces allow."""
        items = np.arange(len(self.parents))
        top = np.where(self.parents < 2 * self.n_leaves - count, self.parents, items)
        while not np.array_equal(higher := top[top], top):
            top = higher
        return np.unique(top[: self.n_leaves], return_inverse=True)[1]

    def joining_altitude(self, pairs: np.ndarray) -> np.ndarray:
        """Where each of (2, n) pairs of different leaves of one tree first share a region."""
        low, high = np.sort(pairs, axis=0)
        apart = np.arange(len(low))
        while len(apart):
            raised, other = self.parents[low[apart]], high[apart]
            low[apart], high[apart] = np.minimum(raised, other), np.maximum(raised, other)
            apart = apart[raised != other]
        return self.altitudes[low - self.n_leaves]
