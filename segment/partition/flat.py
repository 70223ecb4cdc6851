"""The partition of a recipe that cuts straight to one count."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from segment.graph.graph import contract
from segment.graph.image_graph import ImageGraph, SpatialGraph
from segment.partition.connect import connect, join_greedily
from segment.partition.count import region_count
from segment.partition.discretize import Method, as_method, discretize
from segment.partition.patch import Patch, coarse_patch
from segment.partition.recursive import Recursive
from segment.spectral.eigengap import eigengap
from segment.spectral.spectrum import Spectrum

Array = np.ndarray

MOST_IN_ONE_NODE = 0.75
LEAST_HALF = 0.05  # the share of a region that each side of a split should have


@dataclass(frozen=True, eq=False)
class FlatPartition:
    """The cluster of each of a scene's nodes."""

    image_graph: ImageGraph
    labels: Array

    @classmethod
    def of(
        cls,
        image_graph: ImageGraph,
        spectrum: Spectrum,
        count: int,
        pieces: int,
        method: Method,
        seed: int,
    ) -> "FlatPartition":
        """Cut to `count`, or choose one if that is 0.

        With more `pieces` than that, cut into those and join them greedily, as Shi and Malik do.
        """
        if not count and not isinstance(as_method(method), Recursive):
            count = eigengap(spectrum)
            if isinstance(image_graph, SpatialGraph):
                count = max(region_count(image_graph, spectrum), spectrum.report.components)
        count = min(count, image_graph.graph.n_nodes)
        first = count and min(max(count, pieces), image_graph.graph.n_nodes)
        labels = discretize(spectrum, first or None, method=method, rng=seed)
        if isinstance(image_graph, SpatialGraph):
            count = count or max(int(labels.max()) + 1, spectrum.report.components)
            labels = connect(image_graph, labels, count, seed)
        elif first > count:
            labels, pairs = image_graph.fragments(labels)
            groups = join_greedily(
                contract(image_graph.graph.weights, labels).tocsr(), pairs, count
            )
            labels = groups[labels]
        return cls(image_graph.bare(), labels)

    def clusters(self, count: int, seed: int) -> Array:
        return self.labels

    def stroke_weights(self) -> sparse.csr_array:
        return self.image_graph.graph.weights

    def patch(self, members: Array) -> Patch:
        return coarse_patch(self.image_graph.graph, members)

    def can_halve(self, members: Array) -> bool:
        """Whether no one node is nearly all of the region, as an object's main hill may be."""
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
