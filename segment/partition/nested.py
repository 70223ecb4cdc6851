"""The partition of a merging recipe: nested regions, to be read at any count or level."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from segment._runtime.arrays import Array
from segment.graph.graph import Graph, symmetric
from segment.graph.image_graph import SuperpixelGraph
from segment.graph.neighbours import Neighbours
from segment.partition.connect import share_labels
from segment.partition.hierarchy import Hierarchy
from segment.partition.patch import Patch, subgraph

STEEPNESS = 6.0  # of the fall in a border's weight with its altitude
SOFTENING = 0.5  # the power on the graph's own affinities
LINKS, LINK_WEIGHT = 8, 7e-4
PLACE_WEIGHT = 0.3  # of position beside appearance, in choosing the links
SLIVER = 0.05  # the share of a region under which a stray part of it counts for less


@dataclass(frozen=True, eq=False)
class NestedPartition:
    """The `hierarchy` of an image's superpixels. Its main regions lie at `level`."""

    image_graph: SuperpixelGraph
    hierarchy: Hierarchy
    level: float

    def clusters(self, count: int, seed: int) -> Array:
        """Each node's region. A count of 0 gives the main ones."""
        count = count or self.hierarchy.count_at(self.level)
        return share_labels(self.image_graph, self.hierarchy.cut(count), count, seed)

    @cached_property
    def border_weights(self) -> sparse.csr_array:
        """The graph's weights, weakened across the hierarchy's strong borders."""
        rag, graph = self.image_graph.rag, self.image_graph.graph
        if not len(rag.length):
            return graph.weights
        affinity = graph.weights[rag.pairs[0], rag.pairs[1]] / rag.length
        altitude = self.hierarchy.joining_altitude(rag.pairs)
        weights = rag.length * affinity**SOFTENING * np.exp(-STEEPNESS * altitude)
        return symmetric(rag.pairs, weights, graph.n_nodes)

    def stroke_weights(self) -> sparse.csr_array:
        """The weights on which scribbles spread: the borders', and weak links between look-alikes.

        Those carry a label to parts that its stroke does not touch.
        """
        rag, descriptors = self.image_graph.rag, self.image_graph.descriptors
        if not len(rag.length):
            return self.border_weights
        place = rag.position / rag.area.sum() ** (1 / rag.position.shape[1])
        look = descriptors / (np.sqrt(descriptors.var(axis=0).sum()) or 1)
        points = np.hstack([look, PLACE_WEIGHT * place]).astype(np.float32)
        near = Neighbours(points).query(points, LINKS + 1)[1][:, 1:]
        links = np.stack([np.arange(len(near)).repeat(near.shape[1]), near.ravel()])
        faint = np.full(links.shape[1], LINK_WEIGHT * np.median(rag.length))
        return self.border_weights + symmetric(links, faint, len(near))

    def patch(self, members: Array) -> Patch:
        rag = self.image_graph.rag
        lengths = symmetric(rag.pairs, rag.length, len(rag))
        weights = subgraph(self.border_weights, members)
        graph = Graph(weights, np.arange(len(members)), self.image_graph.graph.sizes[members])
        return Patch(graph, subgraph(lengths, members))

    def can_halve(self, members: Array) -> bool:
        return int(members.sum()) > 1

    def halve(self, members: Array, seed: int) -> Array:
        """Which of the connected `members` lie beyond the highest merge among them.

        After edits, a region may hold a sliver of some other branch; that is no inner border.
        """
        tree, sizes = self.hierarchy, self.image_graph.graph.sizes
        own = np.zeros(len(sizes))
        own[members] = sizes[members]
        held, whole = tree.totals(own)[tree.children], tree.totals(sizes)[tree.children]
        presence = np.minimum(held / np.minimum(whole, SLIVER * own.sum()), 1).min(axis=0)
        scores = (tree.altitudes + 1e-9) * presence
        last = len(scores) - 1 - scores[::-1].argmax()
        return tree.under(tree.children[held[:, last].argmin(), last])[members]
