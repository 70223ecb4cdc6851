"""Takes a networkx graph, such as scikit-image's region adjacency graph (RAG), as affinities."""

import sys
from typing import Any

import numpy as np
from scipy import sparse

from segment.errors import InputError, warn

WIDTH, FLOOR = 2.0, 1e-4  # the Gaussian's σ in median differences, and the least affinity


def is_networkx(value: Any) -> bool:
    """Tell whether a value is a networkx graph, without importing that library."""
    return "networkx" in sys.modules and isinstance(value, sys.modules["networkx"].Graph)


def affinities_of(network: Any) -> sparse.csr_array:
    """Return the matrix of a graph's "weight"s, 1 where absent, in the order of its nodes."""
    if not len(network):
        raise InputError("the graph has no nodes")
    try:
        weights = sys.modules["networkx"].to_scipy_sparse_array(network, dtype=float, format="coo")
    except (TypeError, ValueError) as error:
        raise InputError("the graph's weights must be numbers") from error
    if _holds_differences(network):
        warn("this RAG's weights are differences, so a Gaussian turned them into affinities")
        usual = np.median(weights.data[weights.data > 0]) if weights.data.any() else 1
        weights.data = np.exp(-np.square(weights.data / (WIDTH * usual))) + FLOOR
    return weights.tocsr()


def _holds_differences(network: Any) -> bool:
    """Tell whether it is from `rag_boundary`, or from `rag_mean_color` in its default mode."""
    if not hasattr(network, "merge_nodes") or not network.number_of_edges():
        return False
    colours = dict(network.nodes(data="mean color"))
    for first, second, edge in network.edges(data=True):
        if colours[first] is None or colours[second] is None:
            return "count" in edge
        if not np.isclose(edge.get("weight", 1), np.linalg.norm(colours[first] - colours[second])):
            return False
    return True
