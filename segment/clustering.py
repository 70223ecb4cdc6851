"""The result of spectral clustering, which `cluster` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from segment.errors import InputError
from segment.graph.graph import Graph
from segment.graph.point_input import in_order
from segment.partition.objectives import cut_values
from segment.spectral.extension import Extension
from segment.spectral.spectrum import Spectrum


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """A spectral clustering of points or of a graph's nodes, as `cluster` returns it.

    Attributes
    ----------
    labels : (n,) int array
        Each point's cluster, from 0 to n_clusters − 1 as in scikit-learn.
    spectrum : Spectrum
        The eigenpairs that were discretised.

    Examples
    --------
    >>> import segment
    >>> line = np.r_[0:20, 100:120][:, None]
    >>> found = segment.cluster(line, 2)
    >>> found.predict([[3.5], [110.5]]) == found.labels[0]
    array([ True, False])
    """

    labels: np.ndarray
    spectrum: Spectrum
    _node_labels: np.ndarray
    _extension: Extension | None
    _columns: tuple[Any, ...] = ()
    _names: Sequence[Any] = ()

    def by_node(self) -> dict[Any, int]:
        """Pair each node of a networkx graph with its cluster. `labels` is in the nodes' order.

        Returns
        -------
        dict
            From each node, or else each point's index, to its cluster.
        """
        return dict(zip(self._names, self.labels.tolist(), strict=True))

    @property
    def n_clusters(self) -> int:
        """The number of clusters."""
        return int(self._node_labels.max()) + 1

    @property
    def graph(self) -> Graph:
        """The graph of the distinct points or landmarks. Its `nodes` maps each point to one."""
        return self.spectrum.graph

    @cached_property
    def ncut_value(self) -> float:
        """The normalized cut objective of the labels on `graph`. Lower is better."""
        return cut_values(self.graph, self._node_labels).ncut

    def predict(self, points: Any) -> np.ndarray:
        """Assign new points to the clusters, by the Nyström extension.

        Parameters
        ----------
        points : (m, d) array or data frame
            A data frame's columns are matched by name.

        Returns
        -------
        (m,) int array
            Each point's cluster.
        """
        return self._extending().labels(in_order(points, self._columns), self._node_labels)

    def transform(self, points: Any) -> np.ndarray:
        """Embed new points in the eigenvectors' space, by the Nyström extension.

        Parameters
        ----------
        points : (m, d) array or data frame
            A data frame's columns are matched by name.

        Returns
        -------
        (m, len(spectrum.values)) array
            Each point's spectral coordinates.
        """
        return self._extending().values(in_order(points, self._columns), self.spectrum.vectors)

    def _extending(self) -> Extension:
        if self._extension is None:
            raise InputError("a clustering of an affinity matrix has no points to compare with")
        return self._extension

    def __repr__(self) -> str:
        return f"Clustering({self.n_clusters} clusters of {len(self.labels):,} points)"
