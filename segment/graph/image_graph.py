"""A graph over an image, with what only images have: looks, places and neighbours."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from skimage.measure import label

from segment._runtime.arrays import linked
from segment.graph.graph import Graph, contract
from segment.superpixels.borders import touching
from segment.superpixels.rag import RAG

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class ImageGraph:
    """Nodes that may lie anywhere in the image. `descriptors` has a vector for each."""

    graph: Graph
    descriptors: Array

    def fragments(self, labels: Array) -> tuple[Array, Array]:
        """Each node's fragment of its cluster, from 0, and the (2, n) pairs of fragments that touch."""
        fragments = np.unique(labels, return_inverse=True)[1]
        return fragments, np.stack(sparse.triu(contract(self.graph.weights, fragments), 1).coords)

    def bare(self) -> Self:
        """Without what only the solve needs."""
        return self


@dataclass(frozen=True, eq=False)
class PixelGraph(ImageGraph):
    """A node for each pixel."""

    def fragments(self, labels: Array) -> tuple[Array, Array]:
        painted = label(self.graph.paint(labels + 1), connectivity=1) - 1
        return painted[self.graph.nodes >= 0], touching(painted)

    def places(self) -> Array:
        return np.argwhere(self.graph.nodes >= 0)


@dataclass(frozen=True, eq=False)
class SuperpixelGraph(ImageGraph):
    """A node for each of `rag`."""

    rag: RAG

    def fragments(self, labels: Array) -> tuple[Array, Array]:
        pairs = self.rag.pairs
        inner = labels[pairs[0]] == labels[pairs[1]]
        fragments = linked(pairs[:, inner], self.graph.n_nodes)
        return fragments, fragments[pairs[:, ~inner]]

    def places(self) -> Array:
        return self.rag.position.astype(float)

    def bare(self) -> Self:
        return replace(self, rag=self.rag.bare())


@dataclass(frozen=True, eq=False)
class ObjectGraph(SuperpixelGraph):
    """A node for each part of the foreground. Each eigenvalue under `ceiling` is an object.

    Areas are shares of the usual object's, and a node's one look is its chance of foreground.
    """

    ceiling: float


SpatialGraph = PixelGraph | SuperpixelGraph  # in which a segment is one connected region
