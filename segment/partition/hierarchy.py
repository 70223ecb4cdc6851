"""A hierarchy of nested regions, as a parent array and an altitude array."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A binary forest over a graph's nodes, with one tree for each separate component of the image.

    Merge i makes item n_leaves + i, at `altitudes[i]`, which ascend within 0..1. A root is its
    own parent.
    """

    parents: np.ndarray
    altitudes: np.ndarray

    @classmethod
    def from_merges(cls, pairs: np.ndarray, altitudes: np.ndarray, n_leaves: int) -> "Hierarchy":
        """Build from (2, merges) leaves, one on each side of each merge. Ties keep their order."""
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

    @cached_property
    def children(self) -> np.ndarray:
        """The (2, merges) items that each merge joined."""
        items = np.flatnonzero(self.parents != np.arange(len(self.parents)))
        return items[np.argsort(self.parents[items], kind="stable")].reshape(-1, 2).T

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Sum the leaves' `values` under each item."""
        sums = values.tolist()
        for first, second in self.children.T.tolist():
            sums.append(sums[first] + sums[second])
        return np.array(sums)

    @cached_property
    def spans(self) -> np.ndarray:
        """Each item's (2, items) start and stop, in a depth-first order of the leaves."""
        counts = self.totals(np.ones(self.n_leaves, int))
        is_root = self.parents == np.arange(len(counts))
        starts = (np.cumsum(counts * is_root) - counts).tolist()
        for merge, (first, second) in reversed(list(enumerate(self.children.T.tolist()))):
            starts[first] = starts[self.n_leaves + merge]
            starts[second] = starts[first] + int(counts[first])
        return np.array([starts, starts + counts])

    def under(self, item: int) -> np.ndarray:
        """Tell which leaves lie under an item."""
        places = self.spans[0, : self.n_leaves]
        return (self.spans[0, item] <= places) & (places < self.spans[1, item])

    def count_at(self, level: float) -> int:
        """Count the regions left after all the merges up to the altitude `level`."""
        return self.n_leaves - int(np.searchsorted(self.altitudes, level, side="right"))

    def cut(self, count: int) -> np.ndarray:
        """Label each leaf from 0, with `count` regions or as near as the components allow."""
        items = np.arange(len(self.parents))
        top = np.where(self.parents < 2 * self.n_leaves - count, self.parents, items)
        while not np.array_equal(higher := top[top], top):
            top = higher
        return np.unique(top[: self.n_leaves], return_inverse=True)[1]

    def joining_altitude(self, pairs: np.ndarray) -> np.ndarray:
        """Return the altitude at which each of (2, n) pairs of one tree's leaves first merge."""
        return self.altitudes[self.joining_merge(pairs)]

    def joining_merge(self, pairs: np.ndarray) -> np.ndarray:
        """Return the number of the merge that joins each of (2, n) pairs of one tree's leaves."""
        low, high = np.sort(pairs, axis=0)
        apart = np.arange(len(low))
        while len(apart):
            raised, other = self.parents[low[apart]], high[apart]
            low[apart], high[apart] = np.minimum(raised, other), np.maximum(raised, other)
            apart = apart[raised != other]
        return low - self.n_leaves
