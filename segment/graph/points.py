"""Similarity graphs over points.

Settings left as None come from the data, and then stray points are tied to their nearest
neighbours so that an outlier cannot use up a cluster. With its settings given, each graph is
exactly the textbook one.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy
from scipy import sparse

from segment._runtime.arrays import Array, best_of_each
from segment._runtime.memory import check_fits
from segment.choices import METRICS
from segment.errors import InputError, check_choice, check_count, check_positive
from segment.graph.from_networkx import is_networkx
from segment.graph.graph import Graph, components, symmetric
from segment.graph.neighbours import Neighbours
from segment.graph.point_input import as_points, distinct

NEIGHBOURS, MUTUAL_NEIGHBOURS = 10, 15
SCALE_NEIGHBOUR, SCALE_SHARE = 7, 0.45  # a point's own σ: this share of the way to this neighbour
BYTES_PER_WEIGHT = 48  # graph and solver together
FIRM, TIE = 0.01, 0.05  # the least weight that holds a point, and the weight that ties a stray
TOO_LARGE = 'use graph="nystrom", whose memory is linear in the number of points, or "knn"'


@dataclass(frozen=True, kw_only=True)
class Similarity:
    """The base class of graphs over points. `metric` is "euclidean" or "cosine"."""

    metric: str = "euclidean"

    def __post_init__(self) -> None:
        check_choice(self.metric, METRICS, "metric")
        for name in ("sigma", "radius"):
            check_positive(getattr(self, name, None), name)
        for name in ("n_neighbors", "n_landmarks"):
            if getattr(self, name, None) is not None:
                check_count(getattr(self, name), name)

    @property
    def has_local_scales(self) -> bool:
        """Whether σ comes from each point's neighbours, so that near copies would shrink it."""
        return getattr(self, "sigma", 1) is None

    def weights(self, points: Array) -> sparse.csr_array:
        """Compute the affinities between points.

        Parameters
        ----------
        points : (n, d) float array
            Two or more distinct, checked points.

        Returns
        -------
        (n, n) CSR array
            The symmetric weights.
        """
        raise NotImplementedError

    def over_distinct(self, points: Array) -> tuple[Graph, Array]:
        """Build the graph in which equal points share a node.

        Parameters
        ----------
        points : (n, d) float array
            Already checked.

        Returns
        -------
        graph : Graph
        points : (n_nodes, d) array
            Each node's point.
        """
        first, which = distinct(points, self.has_local_scales)
        points = points[first]
        weights = self.weights(points) if len(first) > 1 else sparse.csr_array((1, 1))
        weights.eliminate_zeros()
        weights.sort_indices()
        weights.indices, weights.indptr = sparse.safely_cast_index_arrays(weights, np.int32)
        return Graph(weights, which), points

    def build(self, points: Any) -> Graph:
        """Build the graph with a node for every point.

        Parameters
        ----------
        points : (n, d) array or data frame

        Returns
        -------
        Graph
            A repeated point is joined only to its first copy.
        """
        graph = self.over_distinct(as_points(points, self.metric))[0]
        n, which = len(graph.nodes), graph.nodes
        if graph.n_nodes == n:
            return graph
        first, edges = np.unique(which, return_index=True)[1], graph.weights.tocoo()
        copies = np.flatnonzero(first[which] != np.arange(n))
        ends = (first[edges.row].astype(np.int32), first[edges.col].astype(np.int32))
        ties = symmetric(np.stack([copies, first[which[copies]]]), np.ones(len(copies)), n)
        return Graph(sparse.csr_array((edges.data, ends), (n, n)) + ties, np.arange(n))


@dataclass(frozen=True)
class Knn(Similarity):
    """The k-nearest-neighbour graph, which joins two points if either is among the other's k.

    The weight is exp(−d² / 2σ²).

    Parameters
    ----------
    n_neighbors : int, optional
        k. By default 10, or fewer in a small set, and then the search is approximate for over
        5,000 points in over 12 dimensions.
    sigma : float, optional
        The Gaussian's width. By default σ² is the product of the two points' local scales, so
        that clusters may differ in density.
    metric : {"euclidean", "cosine"}
        The distance between points.

    References
    ----------
    Zelnik-Manor and Perona, "Self-tuning spectral clustering", NIPS, 2004.

    Examples
    --------
    >>> Knn(n_neighbors=1).build([[0], [1], [10], [11]])
    Graph(4 nodes, 4 weights)
    """

    n_neighbors: int | None = None
    sigma: float | None = None

    def weights(self, points: Array) -> sparse.csr_array:
        """Compute the affinities between points.

        Parameters
        ----------
        points : (n, d) float array
            Two or more distinct, checked points.

        Returns
        -------
        (n, n) CSR array
            The symmetric weights.
        """
        return self._weights(points, NEIGHBOURS, mutual=False)

    def _weights(self, points: Array, usual: int, mutual: bool) -> sparse.csr_array:
        n = len(points)
        count = min(self.n_neighbors or few_neighbours(n, usual), n - 1)
        check_fits(2 * n * count * BYTES_PER_WEIGHT, f"a graph of {count:,} neighbours", TOO_LARGE)
        search = Neighbours(points)
        distances, indices = search.own(count, approximate=not self.n_neighbors)
        scales = np.full(n, self.sigma) if self.sigma else local_scales(distances)
        values = np.exp(-0.5 * (distances / scales[:, None]) * (distances / scales[indices]))
        values = values if self.sigma else np.maximum(values, 1e-6)
        indptr = np.arange(0, n * count + 1, count, dtype=np.int32)
        columns = indices.ravel().astype(np.int32)
        directed = sparse.csr_array((values.ravel(), columns, indptr), (n, n))
        directed.sort_indices()
        weights = (directed.minimum if mutual else directed.maximum)(directed.T.tocsr())
        return weights if self.n_neighbors or self.sigma else tie_strays(weights, search)


@dataclass(frozen=True)
class MutualKnn(Knn):
    """The mutual k-nearest-neighbour graph, which joins two points if each is among the other's k.

    The weight is exp(−d² / 2σ²).

    Parameters
    ----------
    n_neighbors : int, optional
        k. By default 15, or fewer in a small set.
    sigma : float, optional
        The Gaussian's width. By default σ² is the product of the two points' local scales, so
        that clusters may differ in density.
    metric : {"euclidean", "cosine"}
        The distance between points.
    """

    def weights(self, points: Array) -> sparse.csr_array:
        """Compute the affinities between points.

        Parameters
        ----------
        points : (n, d) float array
            Two or more distinct, checked points.

        Returns
        -------
        (n, n) CSR array
            The symmetric weights.
        """
        return self._weights(points, MUTUAL_NEIGHBOURS, mutual=True)


@dataclass(frozen=True)
class Epsilon(Similarity):
    """The ε-neighbourhood graph, which joins points within a radius with weight 1.

    Parameters
    ----------
    radius : float, optional
        ε. By default nine points in ten get ten neighbours. For cosine, it is the distance
        between unit vectors.
    metric : {"euclidean", "cosine"}
        The distance between points.
    """

    radius: float | None = None

    def weights(self, points: Array) -> sparse.csr_array:
        """Compute the affinities between points.

        Parameters
        ----------
        points : (n, d) float array
            Two or more distinct, checked points.

        Returns
        -------
        (n, n) CSR array
            The symmetric weights.
        """
        n = len(points)
        search = Neighbours(points)
        tree = scipy.spatial.KDTree(points)
        sample = points[:: 1 + n // 2000]
        reach = search.query(sample, few_neighbours(n, NEIGHBOURS) + 1)[0][:, -1]
        radius = self.radius or np.quantile(reach, 0.9, method="lower") * (1 + 1e-9)
        degree = tree.query_ball_point(sample[::8], radius, return_length=True).mean()
        check_fits(n * degree * BYTES_PER_WEIGHT, f"the ε-graph of {n:,} points", TOO_LARGE)
        pairs = tree.query_pairs(radius, output_type="ndarray").T
        weights = symmetric(pairs, np.ones(pairs.shape[1]), n)
        return weights if self.radius else tie_strays(weights, search, 1.0)


@dataclass(frozen=True)
class Full(Similarity):
    """The fully connected graph, which joins all pairs of points by exp(−d² / 2σ²).

    Its memory grows with the square of the number of points.

    Parameters
    ----------
    sigma : float, optional
        The Gaussian's width. By default σ² is the product of the two points' local scales, so
        that clusters may differ in density.
    metric : {"euclidean", "cosine"}
        The distance between points.
    """

    sigma: float | None = None

    def weights(self, points: Array) -> sparse.csr_array:
        """Compute the affinities between points.

        Parameters
        ----------
        points : (n, d) float array
            Two or more distinct, checked points.

        Returns
        -------
        (n, n) CSR array
            The symmetric weights.
        """
        n = len(points)
        check_fits(n * n * BYTES_PER_WEIGHT, f"the full graph of {n:,} points", TOO_LARGE)
        if n * n >= 2**31:
            raise InputError(f"the full graph of {n:,} points has over 2^31 weights; {TOO_LARGE}")
        search = Neighbours(points)
        scales = np.full(n, self.sigma) if self.sigma else own_scales(search)
        matrix = scipy.spatial.distance.cdist(points, points, "sqeuclidean")
        matrix /= np.outer(scales, -2 * scales)
        np.fill_diagonal(np.exp(matrix, out=matrix), 0)
        if self.sigma:
            return sparse.csr_array(matrix)
        matrix[matrix < 1e-16] = 0  # lost in any sum, so better seen as no edge
        return tie_strays(sparse.csr_array(matrix), search)

    def build(self, points: Any) -> Graph:
        """Build the graph with a node for every point.

        Parameters
        ----------
        points : (n, d) array or data frame

        Returns
        -------
        Graph
            Its diagonal is zero, and copies of a point are joined with weight 1.
        """
        graph = self.over_distinct(as_points(points, self.metric))[0]
        n, which = len(graph.nodes), graph.nodes
        if graph.n_nodes == n:
            return graph
        check_fits(n * n * BYTES_PER_WEIGHT, f"the full graph of {n:,} points", TOO_LARGE)
        matrix = (graph.weights.toarray() + np.eye(graph.n_nodes))[np.ix_(which, which)]
        np.fill_diagonal(matrix, 0)
        return Graph(sparse.csr_array(matrix), np.arange(n))


def few_neighbours(n: int, usual: int) -> int:
    """Return the usual neighbour count, or fewer where that would span a small set's clusters."""
    return max(1, min(usual, n // 5, n - 1))


def local_scales(distances: Array) -> Array:
    """Return each point's local σ, from the sorted distances to its neighbours."""
    reach = distances[:, min(SCALE_NEIGHBOUR, distances.shape[1]) - 1]
    return np.maximum(SCALE_SHARE * reach, 1e-150)


def own_scales(search: Neighbours) -> Array:
    """Return the local σ of each of two or more points."""
    return local_scales(search.own(few_neighbours(len(search.points), SCALE_NEIGHBOUR))[0])


def tie_strays(weights: sparse.csr_array, search: Neighbours, tie: float = TIE) -> sparse.csr_array:
    """Tie each point of a tiny, barely attached group to its nearest points in the large ones."""
    n = weights.shape[0]
    firm = sparse.csr_array(
        (weights.data >= FIRM, weights.indices, weights.indptr), (n, n), copy=True
    )
    firm.eliminate_zeros()
    component = components(firm)
    is_stray = np.bincount(component)[component] < min(max(2, n / 30), 10)
    if not is_stray.any() or is_stray.all():
        return weights
    strays, rest = np.flatnonzero(is_stray), np.flatnonzero(~is_stray)
    nearest = rest[Neighbours(search.points[rest]).query(search.points[strays], 1)[1][:, 0]]
    return weights.maximum(symmetric(np.stack([strays, nearest]), np.full(len(strays), tie), n))


def join_nearest(graph: Graph, points: Array, count: int) -> Graph:
    """Bridge the smallest components to their nearest neighbours until `count` are left.

    The spectrum cannot say which of too many components belong together; distance can, so a
    longer bridge is a weaker one.
    """
    near_enough = 0.01 * np.ptp(points, axis=0).max()
    weights = graph.weights
    while (extra := (component := components(weights)).max() + 1 - count) > 0:
        by_size = np.argsort(np.bincount(component, graph.sizes), kind="stable")
        smallest = by_size[: (extra + 1) // 2]
        is_moving = np.isin(component, smallest)
        moving, rest = np.flatnonzero(is_moving), np.flatnonzero(~is_moving)
        gaps, near = (found[:, 0] for found in Neighbours(points[rest]).query(points[moving], 1))
        best = best_of_each(component[moving], -gaps)
        bridges = np.stack([moving[best], rest[near[best]]])
        weights = weights + symmetric(
            bridges, TIE / (1 + (gaps[best] / near_enough) ** 2), graph.n_nodes
        )
    return replace(graph, weights=weights)


def is_affinity(values: Any, graph: Similarity | str) -> bool:
    """Tell whether `values` are the user's own affinities, and not points."""
    if isinstance(values, Graph) or is_networkx(values) or graph == "precomputed":
        return True
    if sparse.issparse(values) and values.shape[0] != values.shape[-1]:
        raise InputError(
            "a sparse matrix is read as affinities, which must be square; "
            "pass points as a dense array"
        )
    return bool(sparse.issparse(values))
