"""The subgraph of one region, coarsened so that an edit can solve it directly."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from segment._runtime.arrays import Array
from segment.graph.graph import Graph, contract
from segment.spectral.coarsening import aggregates

MOST_CELLS = 3000


@dataclass(frozen=True, eq=False)
class Patch:
    """One region as a graph of cells, whose `nodes` maps each of the region's nodes to its cell.

    `lengths` holds the length of the border between each two cells.
    """

    graph: Graph
    lengths: sparse.csr_array


def subgraph(weights: sparse.csr_array, members: Array) -> sparse.csr_array:
    """Return the weights among the nodes `members`, without loops."""
    number = np.full(weights.shape[0], -1, np.int32)
    number[members] = np.arange(len(members))
    rows = weights[members]
    columns = number[rows.indices]
    own = np.arange(len(members), dtype=np.int32).repeat(np.diff(rows.indptr))
    data = rows.data * ((columns >= 0) & (columns != own))
    matrix = sparse.csr_array((data, np.maximum(columns, 0), rows.indptr), (len(members),) * 2)
    matrix.eliminate_zeros()
    return matrix


def coarse_patch(graph: Graph, members: Array) -> Patch:
    """Aggregate the nodes `members` along their strong edges into at most `MOST_CELLS` cells."""
    weights, cells = subgraph(graph.weights, members), np.arange(len(members))
    while weights.shape[0] > MOST_CELLS and weights.nnz:
        groups = aggregates(weights)
        weights = subgraph(contract(weights, groups).tocsr(), np.arange(groups.max() + 1))
        cells = groups[cells]
    sizes, edges = np.bincount(cells, graph.sizes[members]), weights.tocoo()
    lengths = np.minimum(sizes[edges.row], sizes[edges.col]) ** (1 - 1 / graph.nodes.ndim)
    return Patch(
        Graph(weights, cells, sizes), sparse.csr_array((lengths, edges.coords), weights.shape)
    )
