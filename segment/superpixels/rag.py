"""Regions and their shared borders, with the mean of each cue inside and along them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

Means = Mapping[str, np.ndarray]


def unique_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct unordered pairs as a (2, pairs) array, and which of them each input is."""
    keys = np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)
    distinct, which = np.unique(keys, return_inverse=True)
    return np.stack([distinct >> 32, distinct & 0xFFFFFFFF]), which


def summed_pairs(ends: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pairs of (2, n) `ends` that join two groups from 0, and their summed values."""
    kept = (ends[0] != ends[1]) & (ends.min(axis=0) >= 0)
    pairs, which = unique_pairs(*ends[:, kept])
    return pairs, np.bincount(which, values[kept], pairs.shape[1]).astype(float)


def averaging(
    groups: np.ndarray, weights: np.ndarray, items: np.ndarray | None = None, of: int = 0
) -> tuple[np.ndarray, sparse.csr_array]:
    """Each group's total weight, and the matrix that takes its weighted mean of some rows.

    Those are all the rows, or else `items` out `of` so many.
    """
    totals = np.bincount(groups, weights)
    order = np.argsort(groups, kind="stable")
    indptr = np.append(0, np.bincount(groups).cumsum())
    shares = (weights / totals[groups]).astype(np.float32)[order]
    columns = order if items is None else items[order]
    return totals, sparse.csr_array((shares, columns, indptr), (len(totals), of or len(groups)))


def averaged(matrix: sparse.csr_array, means: Means) -> Means:
    return {name: matrix @ values for name, values in means.items()}


@dataclass(frozen=True, eq=False)
class RAG:
    """A partition of an image, summarised so that regions can merge without the pixels.

    Attributes
    ----------
    area : (regions,) array
        In pixels of the working image.
    pairs : (2, borders) array
        The two regions on each border.
    length : (borders,) array
    position : (regions, axes) array
        Their centres, in the same pixels.
    inside, along : mappings from a cue's name to its (regions or borders, channels) means
    """

    area: np.ndarray
    pairs: np.ndarray
    length: np.ndarray
    position: np.ndarray
    node_features: Means = field(default_factory=dict)
    edge_features: Means = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.area)

    def merged(self, groups: np.ndarray) -> tuple["RAG", sparse.csr_array, sparse.csr_array]:
        """The regions that result when each joins its group, numbered from 0.

        Also the matrices that carry means over, from the old regions and from the old borders.
        """
        area, within = averaging(groups, self.area)
        ends = groups[self.pairs]
        kept = np.flatnonzero(ends[0] != ends[1])
        pairs, which = unique_pairs(*ends[:, kept])
        length, across = averaging(which, self.length[kept], kept, len(self.length))
        nodes = averaged(within, self.node_features)
        edges = averaged(across, self.edge_features)
        return RAG(area, pairs, length, within @ self.position, nodes, edges), within, across

    def bare(self) -> "RAG":
        """Without the cues, which nothing needs once the regions have merged."""
        return replace(self, node_features={}, edge_features={})

    def adding(self, nodes: Means, edges: Means) -> "RAG":
        return replace(
            self,
            node_features={**self.node_features, **nodes},
            edge_features={**self.edge_features, **edges},
        )

    def difference(self, means: np.ndarray) -> np.ndarray:
        """The difference between the two sides' rows of `means`."""
        return means.take(self.pairs[0], axis=0) - means.take(self.pairs[1], axis=0)

    def distance(self, means: np.ndarray) -> np.ndarray:
        difference = self.difference(means)
        return np.sqrt(np.einsum("ij,ij->i", difference, difference))

    def around(self, values: np.ndarray) -> np.ndarray:
        """For each region, the sum of `values` over its borders."""
        first, second = self.pairs
        return np.bincount(first, values, len(self)) + np.bincount(second, values, len(self))

    @cached_property
    def perimeter(self) -> np.ndarray:
        """Each region's total border length, kept above zero."""
        return self.around(self.length) + 1e-9

    @cached_property
    def sides(self) -> np.ndarray:
        """`pairs`, with the smaller region of each first."""
        swap = self.area[self.pairs[0]] > self.area[self.pairs[1]]
        return np.where(swap, self.pairs[::-1], self.pairs)


@dataclass(frozen=True, eq=False)
class KWay:
    """What the k-way cut says of some regions and their borders.

    Attributes
    ----------
    embedding : (regions, vectors) array
    taken : (borders,) array
        The share of each border that lies on the cut.
    contrast : (borders,) array
        How far apart the superpixels along it lie in the embedding.
    """

    embedding: np.ndarray
    taken: np.ndarray
    contrast: np.ndarray

    def merged(self, within: sparse.csr_array, across: sparse.csr_array) -> "KWay":
        return KWay(within @ self.embedding, across @ self.taken, across @ self.contrast)
