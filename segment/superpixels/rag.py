"""The region adjacency graph (RAG), with mean cue features on its nodes and edges."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

Means = Mapping[str, np.ndarray]


def unique_pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct unordered pairs as a (2, pairs) array, and each input's index in it."""
    keys = np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)
    distinct, which = np.unique(keys, return_inverse=True)
    return np.stack([distinct >> 32, distinct & 0xFFFFFFFF]), which


def summed_pairs(ends: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sum `values` over equal pairs of (2, n) `ends`, leaving out loops and negative ends."""
    kept = (ends[0] != ends[1]) & (ends.min(axis=0) >= 0)
    pairs, which = unique_pairs(*ends[:, kept])
    return pairs, np.bincount(which, values[kept], pairs.shape[1]).astype(float)


def averaging(
    groups: np.ndarray, weights: np.ndarray, items: np.ndarray | None = None, of: int = 0
) -> tuple[np.ndarray, sparse.csc_array]:
    """Return each group's total weight, and the sparse matrix that takes weighted group means.

    The matrix averages all the rows of an array, or only the ascending rows `items` of `of`.
    """
    totals = np.bincount(groups, weights)
    shares = (weights / totals[groups]).astype(np.float32)
    indptr = np.zeros((of or len(groups)) + 1, np.int32)
    indptr[1:][slice(None) if items is None else items] = 1
    arrays = shares, groups.astype(np.int32), indptr.cumsum(dtype=np.int32)
    return totals, sparse.csc_array(arrays, (len(totals), len(indptr) - 1))


def averaged(matrix: sparse.csc_array, means: Means) -> Means:
    """Apply an `averaging` matrix to each named array."""
    return {name: matrix @ values for name, values in means.items()}


@dataclass(frozen=True, eq=False)
class RAG:
    """A region adjacency graph, which holds enough to merge regions without their pixels.

    Attributes
    ----------
    area : (regions,) array
        In pixels of the working image.
    pairs : (2, edges) array
        The two regions of each edge.
    length : (edges,) array
        The length of each edge's border.
    position : (regions, axes) array
        The centroids, in the same pixels.
    node_features, edge_features : mapping of str to (regions or edges, channels) array
        Each cue's mean over each region, and along each border.
    """

    area: np.ndarray
    pairs: np.ndarray
    length: np.ndarray
    position: np.ndarray
    node_features: Means = field(default_factory=dict)
    edge_features: Means = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.area)

    def merged(self, groups: np.ndarray) -> tuple["RAG", sparse.csc_array, sparse.csc_array]:
        """Merge the regions that share a number in `groups`, from 0.

        It returns the new RAG, and the matrices that average node and edge values into it.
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
        """Drop the features, which nothing needs once the regions have merged."""
        return replace(self, node_features={}, edge_features={})

    def adding(self, nodes: Means, edges: Means) -> "RAG":
        """Return a copy with more node and edge features."""
        return replace(
            self,
            node_features={**self.node_features, **nodes},
            edge_features={**self.edge_features, **edges},
        )

    def difference(self, means: np.ndarray) -> np.ndarray:
        """Return the difference across each edge of the regions' rows of `means`."""
        return means.take(self.pairs[0], axis=0) - means.take(self.pairs[1], axis=0)

    def distance(self, means: np.ndarray) -> np.ndarray:
        """Return the Euclidean distance across each edge of the regions' rows of `means`."""
        difference = self.difference(means)
        return np.sqrt(np.einsum("ij,ij->i", difference, difference))

    def around(self, values: np.ndarray) -> np.ndarray:
        """Sum the edges' `values` around each region."""
        first, second = self.pairs
        return np.bincount(first, values, len(self)) + np.bincount(second, values, len(self))

    @cached_property
    def perimeter(self) -> np.ndarray:
        """Each region's total border length, kept above zero."""
        return self.around(self.length) + 1e-9

    @cached_property
    def sides(self) -> np.ndarray:
        """The (2, edges) regions of each edge, the smaller first."""
        swap = self.area[self.pairs[0]] > self.area[self.pairs[1]]
        return np.where(swap, self.pairs[::-1], self.pairs)


@dataclass(frozen=True, eq=False)
class KWay:
    """The k-way normalized cut, as features of a RAG's nodes and edges.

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

    def merged(self, within: sparse.csc_array, across: sparse.csc_array) -> "KWay":
        return KWay(within @ self.embedding, across @ self.taken, across @ self.contrast)
