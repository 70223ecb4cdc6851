"""Shi and Malik's recursive two-way cut."""

import heapq
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from segment._runtime.arrays import Array
from segment.errors import check_positive
from segment.graph.graph import Graph, components
from segment.spectral.embed import LARGE_TOLERANCE, embed

HISTOGRAM_BINS = 10


@dataclass(frozen=True, order=True)
class Bisection:
    """A two-way cut of `nodes`. Stable ones sort first, then those of least Ncut."""

    unstable: bool
    ncut: float
    nodes: Array = field(compare=False)
    side: Array = field(compare=False)


@dataclass(frozen=True)
class Recursive:
    """The recursive two-way normalized cut, which makes the best bisection first.

    Each bisection thresholds the second eigenvector. Given a count, the recursion stops there.
    Otherwise it stops when every bisection left is too costly or is unstable.

    Parameters
    ----------
    threshold : float
        The largest Ncut of a bisection that is made.
    stability : float
        A bisection is unstable if its eigenvector varies smoothly, so that the emptiest bin of
        its histogram holds more than this share of the fullest.

    References
    ----------
    Shi and Malik, "Normalized cuts and image segmentation", IEEE TPAMI, 2000.
    """

    threshold: float = 0.01
    stability: float = 0.06

    def __post_init__(self) -> None:
        check_positive(self.threshold, "the Ncut threshold")
        check_positive(self.stability, "stability")

    def cut(self, graph: Graph, count: int | None, laplacian: str, seed: int) -> Array:
        """Partition a graph by repeated bisection.

        Parameters
        ----------
        graph : Graph
        count : int or None
            The number of clusters, or None to stop by `threshold` and `stability`.
        laplacian : str
            As for `embed`.
        seed : int

        Returns
        -------
        (n_nodes,) int array
            Labels from 0.
        """
        labels = np.zeros(graph.n_nodes, np.intp)
        queue: list[Bisection] = []
        fresh = [np.arange(graph.n_nodes)]
        for label in range(1, count or graph.n_nodes):
            for nodes in fresh:
                if len(nodes) > 1:
                    heapq.heappush(queue, self.bisect(graph, nodes, laplacian, seed))
            best = heapq.heappop(queue)
            if count is None and (best.unstable or best.ncut > self.threshold):
                break
            fresh = [best.nodes[best.side], best.nodes[~best.side]]
            labels[fresh[0]] = label
        return labels

    def bisect(
        self, graph: Graph, nodes: Array, laplacian: str, seed: int, least: float = 0
    ) -> Bisection:
        """Find the two-way cut of some nodes with the least Ncut along their second eigenvector.

        Parameters
        ----------
        graph : Graph
        nodes : int array
            Two or more nodes to divide.
        laplacian : str
            As for `embed`.
        seed : int
        least : float
            The fewest pixels on each side, if that can be had.

        Returns
        -------
        Bisection
            Each node's side, the Ncut, and whether the cut is unstable.
        """
        weights = graph.weights if len(nodes) == graph.n_nodes else graph.weights[nodes][:, nodes]
        component = components(weights)
        if component.any():
            return Bisection(False, 0.0, nodes, component == np.bincount(component).argmax())
        # The symmetric Laplacian's vector is the random walk's times √degree, which orders worse.
        kind = "random_walk" if laplacian == "symmetric" else laplacian
        part = Graph(weights, np.arange(len(nodes)))
        vector = embed(part, 2, laplacian=kind, tolerance=LARGE_TOLERANCE, rng=seed).vectors[:, 1]
        order = np.argsort(vector, kind="stable")
        ncuts = _sweep(weights, order)
        sizes = graph.sizes[nodes][order].cumsum()
        best = int(np.argmin(ncuts + 2 * (np.minimum(sizes, sizes[-1] - sizes)[:-1] < least)))
        histogram = np.histogram(vector, HISTOGRAM_BINS)[0]
        unstable = bool(histogram.min() > self.stability * histogram.max())
        return Bisection(unstable, float(ncuts[best]), nodes, np.argsort(order) <= best)


def swept_cuts(weights: sparse.csr_array, order: Array) -> Array:
    """Return the cut weight of every split of `order` into a head and a tail."""
    rank, edges = np.argsort(order), weights.tocoo()
    first, second = rank[edges.row], rank[edges.col]
    return np.bincount(first, edges.data * np.sign(second - first), len(order)).cumsum()[:-1]


def _sweep(weights: sparse.csr_array, order: Array) -> Array:
    """Return the Ncut of every split of `order` into a head and a tail."""
    cut, degrees = swept_cuts(weights, order), weights.sum(axis=1)[order]
    head, tail = degrees.cumsum()[:-1], degrees[::-1].cumsum()[-2::-1]
    return np.maximum(cut, 1e-14 * degrees.sum()) * (1 / head + 1 / tail)
