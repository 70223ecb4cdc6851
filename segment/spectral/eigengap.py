"""The number of clusters that a spectrum suggests."""

import numpy as np

from segment.graph.graph import Graph, components
from segment.spectral.spectrum import Spectrum

REACH = 19
NEAR_ZERO = 0.001  # as a share of the highest eigenvalue in hand
# Featureless shapes have jumps too: 4 at k = 2 for a strip and k = 3 for a ring, 3 at k = 4 for a
# sphere, and about 2 at k = d + 1 for a cloud in d dimensions.
EARLY_JUMP, LATE_JUMP = 4.5, 2.3


def eigengap_reach(graph: Graph) -> int:
    """How many eigenvalues to search: `REACH` past the zeros, or fewer in a small graph."""
    zeros = int(components(graph.weights).max()) + 1
    return min(zeros + min(REACH, max(2, graph.n_nodes // 3)), graph.n_nodes)


def jumps(values: np.ndarray) -> np.ndarray:
    """λₖ₊₁ / λₖ for k = 1, 2, …, softened so that ratios among near-zero values do not count."""
    return values[1:] / (values[:-1] + NEAR_ZERO * values[-1] + 1e-300)


def eigengap(spectrum: Spectrum) -> int:
    """The k after which the eigenvalues make their largest relative jump, or 1 if none stands out.

    The jump is a ratio because eigenvalues of long, thin clusters grow like k², so that plain
    differences are always largest at the end. The answer is never below the number of components
    that the spectrum covers.
    """
    least = len(spectrum.parts)
    ratios = jumps(spectrum.values)
    counts = np.arange(1, len(ratios) + 1)
    bar = LATE_JUMP + (EARLY_JUMP - LATE_JUMP) * 2 / np.maximum(counts - 1, 2)
    ratios[(counts < max(least, 2)) | (ratios <= bar)] = 0
    return int(ratios.argmax()) + 1 if ratios.any() else least
