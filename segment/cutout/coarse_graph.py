"""A fine level of the region hierarchy, as a graph small enough for dense algebra."""

from functools import cached_property

import numpy as np
from scipy import sparse

from segment._runtime.arrays import Array
from segment.graph.graph import contract, symmetric
from segment.partition.nested import NestedPartition

POOLED_LEVEL = 0.1  # of the hierarchy's regions that are kept or dropped whole, if in doubt
POOLED_DOUBTS = (0.1, 0.43)  # a region's mean doubt at which that begins, and is complete
COARSE_NODES = 350
RICH_CHANNELS = 16  # channels; such descriptors tell kinds of things apart, and not just colours
SIMILARITY_WIDTH = 0.3  # as a share of the descriptors' variance


class CoarseGraph:
    """A graph of at most `COARSE_NODES` regions, with lengths and areas relative to the image's.

    Attributes
    ----------
    of, area : (superpixels,) arrays
        Each superpixel's coarse node, and its area.
    pairs, length, altitude : arrays over the superpixels' borders
    mass, position, descriptors : arrays over the coarse nodes
    fine_chance, chance : arrays over the superpixels and the coarse nodes
        Of being part of the subject, or 0 if the cues have not learned that.
    frame : (4, nodes) array
        Each node's length along the top, left, right and bottom of the picture.
    """

    def __init__(self, nested: NestedPartition) -> None:
        rag, graph = nested.image_graph.rag, nested.image_graph.graph
        self._tree = nested.hierarchy
        side = np.sqrt(rag.area.sum())
        self.of = self._tree.cut(min(COARSE_NODES, len(rag)))
        self.area = rag.area / side**2
        self.pairs, self.length = rag.pairs, rag.length / side
        self.altitude = self._tree.joining_altitude(rag.pairs)
        self.mass = np.bincount(self.of, self.area)
        self.position = self.means(rag.position / side)
        descriptors = self.means(nested.image_graph.descriptors)
        descriptors -= self.mass @ descriptors
        spread = np.sqrt(self.mass @ np.square(descriptors).sum(axis=1))
        self.descriptors = descriptors / (spread or 1)
        self.is_rich = descriptors.shape[1] > RICH_CHANNELS
        learned = nested.image_graph.subject
        self.has_chance = learned is not None
        self.fine_chance = np.zeros(len(rag)) if learned is None else self._pooled(learned[:, 0])
        self.chance = self.means(self.fine_chance[:, None])[:, 0]
        nodes, shown = graph.nodes, graph.nodes >= 0
        rows, columns = (np.flatnonzero(shown.any(axis=axis))[[0, -1]] for axis in (1, 0))
        edges = (nodes[rows[0]], nodes[:, columns[0]], nodes[:, columns[1]], nodes[rows[1]])
        lengths = [np.bincount(self.of[edge[edge >= 0]], None, len(self)) for edge in edges]
        self.frame = np.array(lengths) / np.sqrt(graph.sizes.sum())

    def __len__(self) -> int:
        return len(self.mass)

    def _pooled(self, chance: Array) -> Array:
        """Even out the chances in each region where they are undecided, so that none is torn."""
        regions = self._tree.cut(self._tree.count_at(POOLED_LEVEL))
        chance, areas = chance.clip(0, 1), np.bincount(regions, self.area)
        mean, doubt = (
            (np.bincount(regions, self.area * each) / areas)[regions]
            for each in (chance, 4 * chance * (1 - chance))
        )
        return chance + np.interp(doubt, POOLED_DOUBTS, (0, 1)) * (mean - chance)

    def means(self, values: Array) -> Array:
        """Average (superpixels, channels) values over each coarse node."""
        members = sparse.csr_array((self.area, (self.of, np.arange(len(self.of)))))
        return members @ values / self.mass[:, None]

    def borders(self, weights: Array) -> Array:
        """Sum the `weights` of superpixel borders into a dense matrix over the coarse nodes."""
        summed = contract(symmetric(self.pairs, weights, len(self.of)), self.of).toarray()
        np.fill_diagonal(summed, 0)
        return summed

    def laplacian(self, steepness: float, far: float) -> Array:
        """Build a Laplacian of borders, weighted exp(−steepness × altitude), and similarity links.

        The links, which join all pairs of nodes, sum to `far`.
        """
        weights = self.borders(self.length * np.exp(-steepness * self.altitude))
        weights += far * self._links
        return np.diag(weights.sum(axis=1)) - weights

    @cached_property
    def dissimilarity(self) -> Array:
        """The squared distance between each two nodes' descriptors."""
        descriptors = self.descriptors
        if self.is_rich:
            descriptors = descriptors / (
                np.sqrt(2) * np.linalg.norm(descriptors, axis=1, keepdims=True) + 1e-12
            )
        squares = np.square(descriptors).sum(axis=1)
        return (squares + squares[:, None] - 2 * descriptors @ descriptors.T).clip(0)

    @cached_property
    def _links(self) -> Array:
        kernel = np.exp(-self.dissimilarity / SIMILARITY_WIDTH)
        scale = self.mass / np.sqrt(kernel @ self.mass)
        kernel *= np.outer(scale, scale)
        return kernel / kernel.sum()

    def merge_levels(self) -> tuple[Array, Array]:
        """Return the altitude and the area of the smallest region that holds each two nodes."""
        tree, count = self._tree, len(self)
        starts = np.full(count, tree.n_leaves)
        np.minimum.at(starts, self.of, tree.spans[0, : tree.n_leaves])
        # In the leaves' order, two nodes join at the last merge of any neighbours between them.
        order = np.argsort(starts)
        gaps = np.full(tree.n_leaves + 1, len(tree.altitudes))
        gaps[tree.spans[0, tree.children].max(axis=0)] = np.arange(len(tree.altitudes))
        merges = np.maximum.accumulate(np.triu(np.tile(gaps[starts[order]], (count, 1)), 1), axis=1)
        rank = np.argsort(order)
        merges = np.maximum(merges, merges.T)[np.ix_(rank, rank)]
        altitudes = np.append(tree.altitudes, 1)[merges]
        areas = np.append(tree.totals(self.area)[tree.n_leaves :], 1)[merges]
        np.fill_diagonal(altitudes, 0)
        np.fill_diagonal(areas, self.mass)
        return altitudes, areas
