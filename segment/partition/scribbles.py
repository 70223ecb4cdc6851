"""Spreads the labels of a user's strokes over a graph."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage, sparse

from segment._runtime.arrays import Array
from segment.graph.graph import components
from segment.graph.image_graph import ImageGraph
from segment.graph.neighbours import Neighbours
from segment.image.runs import Runs
from segment.labels.nodes import NodeLabels
from segment.spectral.harmonic import PENALTY, Harmonic

# Of the nodes that two labels mark, how far each node leans to the first: from −1 to 1.
Leaning = Callable[[Array, Array], Array | float]

COARSE_NODES = 4000
NODES_PER_LABEL = 60


class RandomWalker:
    """Random-walker segmentation of one graph, which caches its solvers between strokes."""

    def __init__(
        self, image_graph: ImageGraph, weights: sparse.csr_array, leaning: Leaning | None = None
    ) -> None:
        self._image_graph, self._weights, self._leaning = image_graph, weights, leaning
        self._component = components(weights)
        self._solvers: dict[int, Harmonic] = {}

    def spread(self, strokes: Runs) -> NodeLabels:
        """Give every pixel a stroke's label. Marked pixels keep their own."""
        graph = self._image_graph.graph
        marked, labels = strokes.marked()
        names, index = np.unique(labels, return_inverse=True)
        counts = sparse.csr_array(
            (np.ones(len(index)), (graph.nodes.take(marked), index)), (graph.n_nodes, len(names))
        )
        marks = sparse.diags_array(PENALTY / np.maximum(counts.sum(axis=1), 1)) @ counts
        most = COARSE_NODES * (1 + NODES_PER_LABEL * len(names) // COARSE_NODES)
        if most not in self._solvers:
            self._solvers[most] = Harmonic(self._weights, most)
        lean: Array | float = 0
        if self._leaning and len(names) == 2:
            lean = self._leaning(*map(np.flatnonzero, counts.T.toarray()))
        chosen = self._solvers[most].spread((marks + self._unreached_marks(counts)).tocsr(), lean)
        labelling = NodeLabels(graph, names[chosen])
        if len(disputed := np.flatnonzero(np.diff(counts.indptr) > 1)):
            labelling = labelling.with_pixels(*_divide(strokes.array(), graph.nodes, disputed))
        return labelling.with_pixels(marked, labels)

    def _unreached_marks(self, counts: sparse.csr_array) -> sparse.csr_array:
        """Mark each node of a component with no stroke by the most similar marked node's label."""
        marked = np.flatnonzero(np.diff(counts.indptr))
        lost = np.flatnonzero(~np.isin(self._component, self._component[marked]))
        label = np.zeros(len(lost), int)
        if len(lost):
            descriptors = self._image_graph.descriptors
            nearest = marked[Neighbours(descriptors[marked]).query(descriptors[lost], 1)[1][:, 0]]
            label = counts.indices[counts.indptr[nearest]]
        return sparse.csr_array((np.full(len(lost), 1e-6), (lost, label)), counts.shape)


def _divide(strokes: Array, nodes: Array, disputed: Array) -> tuple[Array, Array]:
    """Return the pixels of superpixels that two labels cross, and the nearer stroke to each."""
    numbers = np.zeros(nodes.max() + 2, np.int32)
    numbers[disputed] = np.arange(1, len(disputed) + 1)
    pixels, labels = [], []
    for node, window in zip(disputed, ndimage.find_objects(numbers[nodes]), strict=True):
        inside = nodes[window] == node
        nearest = ndimage.distance_transform_edt(
            ~inside | (strokes[window] == 0), return_distances=False, return_indices=True
        )
        places = np.argwhere(inside) + [span.start for span in window]
        pixels.append(np.ravel_multi_index(tuple(places.T), nodes.shape))
        labels.append(strokes[window][tuple(nearest)][inside])
    return np.concatenate(pixels), np.concatenate(labels)
