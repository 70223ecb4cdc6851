"""Spectral saliency: a first guess at a photo's subject.

Regions are joined by their borders and their appearance, and the picture's frame is grounded.
The lowest eigenvectors of that Laplacian are high on what is least like the frame, and best
enclosed.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from segment._runtime.arrays import Array
from segment.cutout.coarse_graph import CoarseGraph

VECTORS = 12
FAR = 0.33  # all the links by likeness, against a border across the picture
POWER = 5.0  # an eigenvector counts by this power of 1 / λ


@dataclass(frozen=True)
class Tuning:
    """The constants of the saliency graph, for one kind of descriptor."""

    steepness: float  # of the fall in a border's weight with its altitude
    ground: float  # the frame's ties
    bottom: float  # the bottom edge's share of those, as subjects often run off it
    centre: float  # how much more the middle weighs


PLAIN, RICH = Tuning(7, 1, 0.06, 2.5), Tuning(9, 0.3, 0.03, 7)


def guess(graph: CoarseGraph, boxed: Array, tuning: Tuning | None = None) -> Array:
    """Score each node from about −1, background, to 1. `boxed` is its share within a box."""
    tuning = tuning or (RICH if graph.is_rich else PLAIN)
    mass = graph.mass * (boxed + 1e-6)
    offsets = graph.position - mass @ graph.position / mass.sum()
    offsets /= np.sqrt(12 * mass @ np.square(offsets) / mass.sum()) + 1e-12
    ties = tuning.ground * np.array([1, 1, 1, tuning.bottom]) @ graph.frame
    ties += graph.mass * (1e-3 + 300 * np.maximum(0.8 - boxed, 0))
    central = mass * np.exp(-tuning.centre * np.minimum(np.square(offsets).sum(axis=1), 2))
    root = np.sqrt(central)
    matrix = graph.laplacian(tuning.steepness, FAR) + np.diag(ties)
    # Inverted, as the masses span many powers of ten.
    inverse = linalg.solve(matrix, np.diag(root), assume_a="pos") * root[:, None]
    gains, vectors = linalg.eigh(
        inverse, subset_by_index=(max(len(root) - VECTORS, 0), len(root) - 1)
    )
    height = vectors @ ((gains.clip(0) / gains[-1]) ** POWER * (root @ vectors)) / root
    return _centred_on_threshold(graph, height, mass)


def _centred_on_threshold(graph: CoarseGraph, height: Array, mass: Array) -> Array:
    """Shift and scale `height` so that its threshold is 0, and its two sides' means are 2 apart.

    The threshold is Otsu's, biased towards outlines that lie on strong borders.
    """
    if len(height) < 2 or np.ptp(height) < 1e-9 * np.abs(height).max():
        return np.ones(len(height))
    order = np.argsort(height)
    below, sums = mass[order].cumsum(), (mass * height)[order].cumsum()
    above = (mass[order][::-1].cumsum()[::-1])[1:]
    gaps = (sums[-1] - sums[:-1]) / above - sums[:-1] / below[:-1]
    low, high = np.sort(np.argsort(order)[graph.of[graph.pairs]], axis=0)
    strength, length = (
        (np.bincount(low, each, len(order)) - np.bincount(high, each, len(order))).cumsum()[:-1]
        for each in (graph.length * graph.altitude, graph.length)
    )
    best = np.argmax(gaps**2 * above * below[:-1] * (strength + 1e-9) / (length + 1e-9))
    return 2 * (height - height[order[best : best + 2]].mean()) / gaps[best]
