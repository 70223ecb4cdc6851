"""The Ncut, RatioCut and MinMaxCut objectives of any labelling."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from segment.errors import InputError
from segment.graph.graph import Graph, as_graph, contract


@dataclass(frozen=True)
class CutValues:
    """The cut objectives of a labelling, each a sum over its clusters A.

    Attributes
    ----------
    ncut : float
        Σ cut(A, rest) / vol(A).
    ratio_cut : float
        Σ cut(A, rest) / |A|.
    min_max_cut : float
        Σ cut(A, rest) / assoc(A, A).
    """

    ncut: float
    ratio_cut: float
    min_max_cut: float


def cut_values(graph: Any, labels: Any) -> CutValues:
    """Evaluate the Ncut, RatioCut and MinMaxCut objectives of a labelling.

    Parameters
    ----------
    graph : Graph or (n, n) sparse or dense matrix
        Symmetric, non-negative affinities.
    labels : array
        A label for each node, or for each pixel or point; a node then takes the most common label
        among its pixels.

    Returns
    -------
    CutValues
        With the attributes `ncut`, `ratio_cut` and `min_max_cut`. Lower is better.

    References
    ----------
    Shi and Malik, "Normalized cuts and image segmentation", IEEE TPAMI, 2000.

    Examples
    --------
    >>> path = np.eye(4, k=1) + np.eye(4, k=-1)
    >>> cut_values(path, [0, 0, 1, 1]).ratio_cut
    1.0
    """
    graph = as_graph(graph)
    if not graph.n_nodes:
        return CutValues(0.0, 0.0, 0.0)
    clusters = np.unique(_of_nodes(graph, np.asarray(labels)), return_inverse=True)[1]
    totals = contract(graph.weights, clusters)
    cut = np.bincount(totals.row, totals.data * (totals.row != totals.col), totals.shape[0])
    within = totals.diagonal()

    def total(sizes: np.ndarray) -> float:
        with np.errstate(divide="ignore"):
            return float((cut[cut > 0] / sizes[cut > 0]).sum())

    return CutValues(total(cut + within), total(np.bincount(clusters)), total(within))


def _of_nodes(graph: Graph, labels: np.ndarray) -> np.ndarray:
    if labels.shape == (graph.n_nodes,):
        return labels
    if labels.shape != graph.nodes.shape:
        raise InputError(
            f"the labels have shape {labels.shape}; the graph has {graph.n_nodes:,} "
            f"nodes over shape {graph.nodes.shape}"
        )
    inside = graph.nodes >= 0
    names, index = np.unique(labels[inside], return_inverse=True)
    votes = sparse.csr_array(
        (np.ones(len(index)), (graph.nodes[inside], index)), shape=(graph.n_nodes, len(names))
    )
    return names[votes.argmax(axis=1)]
