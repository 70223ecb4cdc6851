"""Harmonic functions on a graph: the smoothest values that agree with some marked nodes."""

import numpy as np
from scipy import sparse

from segment._runtime.arrays import Array
from segment.spectral.coarsening import galerkin_product, prolongation
from segment.spectral.direct import factorize

PENALTY = 1e3  # how much more a mark pulls than a node's edges
LABELS_AT_ONCE = 16


class Harmonic:
    """A solver for harmonic functions, within the span of a multigrid level of `most` nodes.

    That is exact for a graph so small. For a larger one the level's basis follows the graph's
    edges, and each new set of marks costs a small factorisation.
    """

    def __init__(self, weights: sparse.csr_array, most: int) -> None:
        self.degrees = weights.sum(axis=1)
        self.degrees[self.degrees == 0] = 1
        self._prolongs = []
        while weights.shape[0] > most and weights.nnz > weights.shape[0]:
            self._prolongs.append(prolong := prolongation(weights))
            weights = galerkin_product(weights, prolong)[0]
        self._laplacian = sparse.diags_array(weights.sum(axis=1)) - weights

    def spread(self, marks: sparse.csr_array, head_start: Array | float = 0) -> Array:
        """Return the label whose harmonic function is greatest at each node.

        `marks` is (nodes, labels): how hard each node is pulled to each label, relative to its
        degree. Every component needs some pull. `head_start` is added to the first label.
        """
        nodes = np.flatnonzero(np.diff(marks.indptr))
        pulls = sparse.diags_array(self.degrees[nodes]) @ marks[nodes]
        basis = sparse.eye_array(len(self.degrees), format="csr")[nodes]
        for prolong in self._prolongs:
            basis = basis @ prolong
        matrix = self._laplacian + basis.T @ sparse.diags_array(pulls.sum(axis=1)) @ basis
        factors = factorize(matrix)
        sources = (basis.T @ pulls).tocsc()
        best, labels = np.full(len(self.degrees), -np.inf), np.zeros(len(self.degrees), np.intp)
        for first in range(0, marks.shape[1], LABELS_AT_ONCE):
            values = factors.solve(sources[:, first : first + LABELS_AT_ONCE].toarray())
            for prolong in reversed(self._prolongs):
                values = prolong @ values
            for label, column in enumerate(values.T, first):
                column = column if label else column + head_start
                labels[column > best] = label
                np.maximum(best, column, out=best)
        return labels
