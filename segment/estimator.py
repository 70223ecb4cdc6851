"""Spectral clustering as a scikit-learn estimator. No other module imports scikit-learn."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from segment.errors import InputError, needs
from segment.graph.point_input import column_names
from segment.recipes import as_similarity

needs("sklearn", "sklearn", "NormalizedCut needs")

from sklearn.base import BaseEstimator, ClusterMixin  # noqa: E402
from sklearn.metrics import silhouette_score  # noqa: E402
from sklearn.utils import check_random_state  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

from segment.api import cluster  # noqa: E402

SCORE_SAMPLE = 5000


class NormalizedCut(ClusterMixin, BaseEstimator):
    """Spectral clustering by `segment.cluster`, as a scikit-learn estimator that can predict.

    Parameters
    ----------
    n_clusters : int, optional
        By default the eigengap's estimate.
    graph : str or Knn, MutualKnn, Epsilon, Full or Nystrom
        As for `cluster`. With "precomputed", X holds affinities to the fitted points.
    n_neighbors, sigma : optional
        Settings of a graph that has them, for a grid search to vary.
    laplacian, method : str
        As for `cluster`.
    random_state : int, RandomState or None
        The seed of the eigensolver and the discretisation.

    Attributes
    ----------
    labels_ : (n,) array
        Each fitted point's cluster.
    n_clusters_ : int
        The number of clusters found.
    clustering_ : Clustering
        The full result, with its spectrum.

    Examples
    --------
    >>> line = np.r_[0:20, 100:120][:, None]
    >>> NormalizedCut(2).fit(line).n_clusters_
    2
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        graph: Any = "knn",
        n_neighbors: int | None = None,
        sigma: float | None = None,
        laplacian: str = "random_walk",
        method: Any = "axis_align",
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.graph = graph
        self.n_neighbors = n_neighbors
        self.sigma = sigma
        self.laplacian = laplacian
        self.method = method
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_affinity = self.graph == "precomputed"
        tags.input_tags.pairwise = tags.input_tags.sparse = is_affinity
        tags.input_tags.positive_only = is_affinity
        return tags

    def _graph(self) -> Any:
        settings = {"n_neighbors": self.n_neighbors, "sigma": self.sigma}
        given = {name: value for name, value in settings.items() if value is not None}
        graph = self.graph if self.graph == "precomputed" else as_similarity(self.graph)
        if unused := [name for name in given if not hasattr(graph, name)]:
            raise InputError(f"the graph {self.graph!r} has no {unused[0]}")
        return replace(graph, **given) if given else graph

    def _checked(self, points: Any, reset: bool) -> Any:
        sparse_forms = ["csr"] if self.graph == "precomputed" else False
        checked = validate_data(
            self, points, reset=reset, accept_sparse=sparse_forms, dtype=np.float64
        )
        if reset:
            self._columns = column_names(points)
        elif self._columns and column_names(points) not in ((), self._columns):
            raise InputError("the columns must be those that were fitted, in the same order")
        return checked

    def fit(self, X: Any, y: Any = None) -> "NormalizedCut":
        """Cluster the points.

        Parameters
        ----------
        X : (n, d) array or data frame
            The points, or their (n, n) affinities if `graph` is "precomputed".
        y : ignored

        Returns
        -------
        NormalizedCut
            This estimator, fitted.
        """
        points = self._checked(X, reset=True)
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        self.clustering_ = cluster(
            points,
            self.n_clusters,
            graph=self._graph(),
            laplacian=self.laplacian,
            method=self.method,
            rng=int(seed),
        )
        self.labels_, self.n_clusters_ = self.clustering_.labels, self.clustering_.n_clusters
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Assign new points to the fitted clusters.

        Parameters
        ----------
        X : (m, d) array or data frame
            The points, or their (m, n) affinities to the fitted ones if `graph` is "precomputed".

        Returns
        -------
        (m,) int array
            Each point's cluster.
        """
        check_is_fitted(self)
        points = self._checked(X, reset=False)
        if self.graph == "precomputed":
            return np.asarray(points @ np.eye(self.n_clusters_)[self.labels_]).argmax(axis=1)
        return self.clustering_.predict(points)

    def score(self, X: Any, y: Any = None) -> float:
        """Compute the silhouette of the predicted labels, which favours round clusters.

        Where the true labels are known, give a search `scoring="adjusted_rand_score"` instead.

        Parameters
        ----------
        X : (m, d) array or data frame
            As for `predict`.
        y : ignored

        Returns
        -------
        float
            From −1 to 1, or 0 if there is one cluster.
        """
        step = 1 + len(labels := self.predict(X)) // SCORE_SAMPLE
        points, labels = self._checked(X, reset=False)[::step], labels[::step]
        return (
            float(silhouette_score(points, labels)) if 1 < len(set(labels)) < len(labels) else 0.0
        )
