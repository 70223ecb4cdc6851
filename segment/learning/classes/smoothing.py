"""Smooths the classes' chances on an image's graph, without losing thin things."""

import numpy as np
from scipy import sparse

from segment._runtime.arrays import Array
from segment.graph.graph import Graph
from segment.image.windows import Window

REACH = 16.0  # how much more a node's edges pull than its own pixels
ROUNDS = 12
LEAST_USUAL = 0.2  # so that specks of an absent class do not pass for a thin one
# A node's share in a pixel's vote, where filters decide and where DINOv2's blurred patches do.
SHARES = (0.25, 0.7)


class Smoother:
    """Gathers chances window by window, and then blends each pixel's with its node's.

    Thin things, such as membranes, are what leave DINOv2 a small `patch_share` of the classifier.
    Pixels then keep most of their own say, and outvote the superpixel around them. Only a pixel's
    two likeliest classes are kept, to bound memory.
    """

    def __init__(self, graph: Graph, classes: int, patch_share: float) -> None:
        self._graph = graph
        self._fairness = 1 - patch_share
        self._share = float(np.interp(patch_share, (0, 1), SHARES))
        self._sums = np.zeros((graph.n_nodes, classes), np.float32)
        self._classes = np.zeros((2, *graph.nodes.shape), np.uint8)
        self._chances = np.zeros((2, *graph.nodes.shape), np.float16)

    def add(self, window: Window, chances: Array) -> None:
        """Note the (classes, *shape) chances in a window. This overwrites them."""
        nodes = self._graph.nodes[window].ravel()
        inside = np.flatnonzero(nodes >= 0)
        present, index = np.unique(nodes[inside], return_inverse=True)
        members = sparse.csr_array(
            (np.ones(len(inside), np.float32), (index, inside)), (len(present), len(nodes))
        )
        self._sums[present] += members @ chances.reshape(len(chances), -1).T
        for rank in range(2):
            best = chances.argmax(axis=0)[None]
            self._classes[rank][window] = best[0]
            self._chances[rank][window] = np.take_along_axis(chances, best, 0)[0]
            np.put_along_axis(chances, best, -1, 0)

    def classes(self, windows: list[Window]) -> Array:
        """Return each pixel's class, from 0, once all of `windows` have been added."""
        smooth = self._fair_to_thin(self._on_nodes())
        smooth = np.vstack([smooth, np.zeros_like(smooth[:1])])  # for pixels without a node
        favourite = smooth.argmax(axis=1).astype(np.uint8)
        found = np.zeros(self._graph.nodes.shape, np.uint8)
        for window in windows:
            nodes = self._graph.nodes[window]
            rivals = np.concatenate([self._classes[:, *window], favourite[nodes][None]])
            votes = self._share * smooth[nodes, rivals]
            votes[:2] += (1 - self._share) * self._chances[:, *window].astype(np.float32)
            found[window] = np.take_along_axis(rivals, votes.argmax(axis=0)[None], 0)[0]
        return found

    def _fair_to_thin(self, smooth: Array) -> Array:
        """Weigh each class's chance in a node against its usual chance around its own pixels.

        A thin class is the minority in every node, and would else be worn away everywhere.
        """
        usual = (self._sums * smooth).sum(axis=0) / (self._sums.sum(axis=0) + 1e-9)
        fair = smooth / np.maximum(usual, LEAST_USUAL) ** self._fairness
        return fair / (fair.sum(axis=1, keepdims=True) + 1e-9)

    def _on_nodes(self) -> Array:
        """Relax the nodes' mean chances towards their neighbours', by Jacobi's method."""
        weights = self._graph.weights
        loops = weights.diagonal()
        edges = REACH * (weights - sparse.diags_array(loops))
        degrees = edges.sum(axis=1)
        # A superpixel's loop weighs its area. A graph without loops gets one typical edge's weight.
        own = (loops if loops.all() else np.full(len(loops), degrees.mean() / REACH + 1e-9))[
            :, None
        ]
        means = smooth = self._sums / np.maximum(self._graph.sizes, 1)[:, None]
        for _ in range(ROUNDS):
            smooth = (own * means + edges @ smooth) / (own + degrees[:, None])
        return smooth.astype(np.float32)
