"""The cut objectives of any labelling."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from segment.errors import InputError
from segment.graph.graph import Graph, as_graph, contract


@dataclass(frozen=True)
class CutValues:
    """Sums over clusters A of cut(A, rest) divided by vol(A), by |A|, and by assoc(A, A)."""

    ncut: float
    ratio_cut: float
    min_max_cut: float


def cut_values(graph: Any, labels: Any) -> CutValues:
    """Ncut, RatioCut and MinMaxCut of `labels` on a Graph or an affinity matrix.

    There is one label for each node, or for each pixel or point; a node then takes the most
    common label among its pixels.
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
