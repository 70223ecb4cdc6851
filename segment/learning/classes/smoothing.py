"""Smooths the classes' chances on an image's graph, without losing thin things."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from segment._runtime.arrays import Array
from segment._runtime.kernels import kernel
from segment.graph.graph import Graph
from segment.image.windows import Window

REACH = 16.0  # how much more a node's edges pull than its own pixels
ROUNDS = 12
LEAST_USUAL = 0.2  # so that specks of an absent class do not pass for a thin one
# A node's share in a pixel's vote, where filters decide and where DINOv2's blurred patches do.
SHARES = (0.25, 0.7)
CERTAIN = 2**16 - 1  # a chance of 1, as it is kept


@dataclass(frozen=True, eq=False)
class Likeliest:
    """The two likeliest `classes` of some pixels, as (2, *shape) arrays, and their `chances`."""

    classes: Array
    chances: Array

    @classmethod
    def of(cls, chances: Array) -> "Likeliest":
        """Find them along the first axis."""
        shape = 2, *chances.shape[1:]
        found = cls(np.zeros(shape, np.uint8), np.zeros(shape, np.float32))
        _best_two(
            *(each.reshape(len(each), -1) for each in (chances, found.classes, found.chances))
        )
        return found


@kernel
def _best_two(chances: Array, classes: Array, best: Array) -> None:
    for index in range(len(chances)):
        for pixel in range(chances.shape[1]):
            chance = chances[index, pixel]
            if chance > best[0, pixel]:
                classes[1, pixel], best[1, pixel] = classes[0, pixel], best[0, pixel]
                classes[0, pixel], best[0, pixel] = index, chance
            elif chance > best[1, pixel]:
                classes[1, pixel], best[1, pixel] = index, chance


@kernel
def _add_to_nodes(chances: Array, nodes: Array, sums: Array) -> None:
    for pixel in range(len(nodes)):
        if nodes[pixel] >= 0:
            for index in range(len(chances)):
                sums[nodes[pixel], index] += chances[index, pixel]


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
        self._chances = np.zeros((2, *graph.nodes.shape), np.uint16)

    def add(self, window: Window, chances: Array, likeliest: Likeliest) -> None:
        """Note the (classes, *shape) chances in a window."""
        nodes = self._graph.nodes[window].ravel()
        _add_to_nodes(chances.reshape(len(chances), -1), nodes, self._sums)
        self._classes[:, *window] = likeliest.classes
        self._chances[:, *window] = CERTAIN * likeliest.chances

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
            votes[:2] += np.float32((1 - self._share) / CERTAIN) * self._chances[:, *window]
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
