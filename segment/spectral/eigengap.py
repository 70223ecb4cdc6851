"""The eigengap heuristic for the number of clusters."""

import numpy as np

from segment.graph.graph import Graph, components
from segment.spectral.spectrum import Spectrum

REACH = 19
NEAR_ZERO = 0.001  # as a share of the highest eigenvalue in hand
# Featureless shapes have jumps too: 4 at k = 2 for a strip and k = 3 for a ring, 3 at k = 4 for a
# sphere, and about 2 at k = d + 1 for a cloud in d dimensions.
EARLY_JUMP, LATE_JUMP = 4.5, 2.3


def eigengap_reach(graph: Graph) -> int:
    """Return how many eigenvalues to search: `REACH` past the zeros, or fewer in a small graph."""
    zeros = int(components(graph.weights).max()) + 1
    return min(zeros + min(REACH, max(2, graph.n_nodes // 3)), graph.n_nodes)


def jumps(values: np.ndarray) -> np.ndarray:
    """Return the ratios λₖ₊₁ / λₖ, softened so that those among near-zero values do not count."""
    return values[1:] / (values[:-1] + NEAR_ZERO * values[-1] + 1e-300)


def eigengap(spectrum: Spectrum) -> int:
    """Estimate the number of clusters from the largest relative jump in the eigenvalues.

    The jump is a ratio because eigenvalues of long, thin clusters grow like k², so that plain
    differences are always largest at the end.

    Parameters
    ----------
    spectrum : Spectrum
        From `embed`, with more eigenvalues than the clusters expected.

    Returns
    -------
    int
        The k after which the eigenvalues jump. If no jump stands out, the number of components
        that the spectrum covers, which is also the least answer.

    References
    ----------
    von Luxburg, "A tutorial on spectral clustering", Statistics and Computing, 2007.

    Examples
    --------
    >>> import segment
    >>> cliques = np.kron(np.eye(3), np.ones((5, 5))) + 0.01
    >>> segment.eigengap(segment.embed(cliques, 8))
    3
    """
    least = len(spectrum.parts)
    ratios = jumps(spectrum.values)
    counts = np.arange(1, len(ratios) + 1)
    bar = LATE_JUMP + (EARLY_JUMP - LATE_JUMP) * 2 / np.maximum(counts - 1, 2)
    ratios[(counts < max(least, 2)) | (ratios <= bar)] = 0
    return int(ratios.argmax()) + 1 if ratios.any() else least
