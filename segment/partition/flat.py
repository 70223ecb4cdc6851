"""The partition of a recipe that cuts straight to one count."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from segment._runtime.arrays import Array
from segment.graph.image_graph import ImageGraph
from segment.partition.patch import Patch, coarse_patch
from segment.partition.recursive import Recursive

MOST_IN_ONE_NODE = 0.75
LEAST_HALF = 0.05  # the share of a region that each side of a split should have


@dataclass(frozen=True, eq=False)
class FlatPartition:
    """The cluster of each node of an image's graph."""

    image_graph: ImageGraph
    labels: Array

    def clusters(self, count: int, seed: int) -> Array:
        return self.labels

    def stroke_weights(self) -> sparse.csr_array:
        return self.image_graph.graph.weights

    def patch(self, members: Array) -> Patch:
        return coarse_patch(self.image_graph.graph, members)

    def can_halve(self, members: Array) -> bool:
        """Whether no one node is nearly all of the region, as an object's main basin may be."""
        sizes = self.image_graph.graph.sizes[members]
        return bool(sizes.max(initial=0) < MOST_IN_ONE_NODE * sizes.sum())

    def halve(self, members: Array, seed: int) -> Array:
        """Which of `members` lie on one side of their best two-way cut."""
        cells = self.patch(members).graph
        mass = np.bincount(cells.nodes, self.image_graph.graph.weights.sum(axis=1)[members])
        loops = sparse.diags_array(np.maximum(mass - cells.weights.sum(axis=1), 0))
        whole = replace(cells, weights=(cells.weights + loops).tocsr())
        least = LEAST_HALF * cells.sizes.sum()
        split = Recursive().bisect(whole, np.arange(cells.n_nodes), "random_walk", seed, least)
        return split.side[cells.nodes]
