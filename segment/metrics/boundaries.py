"""Boundary precision and recall, by maximum one-to-one matching of border pixels.

The Berkeley benchmark thins its borders and solves a minimum-cost assignment. This does neither,
so its figures are not to be set beside published F values.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow
from scipy.spatial import KDTree

from segment._runtime.arrays import axis_slices
from segment.metrics.regions import as_maps

MOST_CANDIDATES = 64  # per pixel; all that are in reach on a BSDS photo, and a bound on large ones


@dataclass(frozen=True)
class BoundaryScore:
    """Counts of border pixels, ours and the true ones, and how many of each found a partner."""

    ours: int
    ours_matched: int
    true: int
    true_matched: int

    @property
    def precision(self) -> float:
        return self.ours_matched / self.ours if self.ours else 1.0

    @property
    def recall(self) -> float:
        return self.true_matched / self.true if self.true else 1.0

    @property
    def f(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)


def _border_pixels(labels: np.ndarray) -> np.ndarray:
    border = np.zeros(labels.shape, bool)
    for here, there in map(axis_slices, range(labels.ndim)):
        border[here] |= labels[here] != labels[there]
    return np.argwhere(border)


def _matched(ours: np.ndarray, theirs: np.ndarray, reach: float) -> np.ndarray:
    """Which of our pixels have a partner in a largest matching."""
    n, m = len(ours), len(theirs)
    if not n or not m:
        return np.zeros(n, bool)
    near = KDTree(theirs).query(ours, MOST_CANDIDATES, distance_upper_bound=reach + 1e-9)[1]
    rows, slots = np.nonzero(near < m)
    source, sink = n + m, n + m + 1
    tails = np.r_[np.full(n, source), rows, n + np.arange(m)].astype(np.int32)
    heads = np.r_[np.arange(n), n + near[rows, slots], np.full(m, sink)].astype(np.int32)
    network = sparse.csr_array(
        (np.ones(len(tails), np.int32), (tails, heads)), (sink + 1, sink + 1)
    )
    return maximum_flow(network, source, sink).flow[[source]].toarray()[0, :n] > 0


def boundary_score(labels: Any, truths: Any, tolerance: float = 0.0075) -> BoundaryScore:
    """Match our border with each true map's, within `tolerance` times the image's diagonal.

    One of our pixels counts as right if it has a partner in any of the maps.
    """
    labels, maps = as_maps(labels, truths)
    ours, theirs = _border_pixels(labels), [_border_pixels(truth) for truth in maps]
    reach = tolerance * float(np.linalg.norm(labels.shape))
    matched = np.array([_matched(ours, border, reach) for border in theirs])
    return BoundaryScore(
        len(ours), int(matched.any(axis=0).sum()), sum(map(len, theirs)), int(matched.sum())
    )
