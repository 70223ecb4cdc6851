"""Graphs over images, whose nodes also have descriptors, positions and spatial neighbours."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse
from skimage.measure import label

from segment._runtime.arrays import Array, linked
from segment.graph.graph import Graph, contract
from segment.superpixels.borders import touching
from segment.superpixels.rag import RAG


@dataclass(frozen=True, eq=False)
class ImageGraph:
    """An affinity graph whose nodes may lie anywhere in an image, with a descriptor for each."""

    graph: Graph
    descriptors: Array

    def fragments(self, labels: Array) -> tuple[Array, Array]:
        """Split clusters into connected fragments: return each node's, and the pairs that touch."""
        fragments = np.unique(labels, return_inverse=True)[1]
        return fragments, np.stack(sparse.triu(contract(self.graph.weights, fragments), 1).coords)

    def bare(self) -> Self:
        """Drop the features that only the solve needs."""
        return self


@dataclass(frozen=True, eq=False)
class PixelGraph(ImageGraph):
    """An image graph with a node for each pixel."""

    def fragments(self, labels: Array) -> tuple[Array, Array]:
        painted = label(self.graph.paint(labels + 1), connectivity=1) - 1
        return painted[self.graph.nodes >= 0], touching(painted)

    def places(self) -> Array:
        """Return each node's coordinates."""
        return np.argwhere(self.graph.nodes >= 0)


@dataclass(frozen=True, eq=False)
class SuperpixelGraph(ImageGraph):
    """An image graph with a node for each region of `rag`.

    `subject` is each node's chance of being part of the photo's subject, if the cues tell that.
    """

    rag: RAG
    subject: Array | None = field(default=None, kw_only=True)

    def fragments(self, labels: Array) -> tuple[Array, Array]:
        pairs = self.rag.pairs
        inner = labels[pairs[0]] == labels[pairs[1]]
        fragments = linked(pairs[:, inner], self.graph.n_nodes)
        return fragments, fragments[pairs[:, ~inner]]

    def places(self) -> Array:
        """Return each node's centroid."""
        return self.rag.position.astype(float)

    def bare(self) -> Self:
        return replace(self, rag=self.rag.bare())


@dataclass(frozen=True, eq=False)
class ObjectGraph(SuperpixelGraph):
    """A graph of the foreground's basins, in which each eigenvalue under `ceiling` is an object.

    Areas are shares of the usual object's. A node's one descriptor is its foreground probability.

    Attributes
    ----------
    ceiling : float
    confidence : float
        From 0 to 1, the accuracy to expect of the count.
    channel : int, tuple of int or None
        The channel that was counted in, or those combined. None for a grey or colour image.
    """

    ceiling: float
    confidence: float = 1.0
    channel: int | tuple[int, ...] | None = None


SpatialGraph = PixelGraph | SuperpixelGraph  # in which a segment is one connected region
