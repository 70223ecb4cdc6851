"""Spectral saliency: a first guess at a photo's subject.

Regions are joined by their borders and their appearance, and the picture's frame is grounded.
The lowest eigenvectors of that Laplacian are high on what is least like the frame, and best
enclosed. Where a network has given each region its chance of being the subject, that sets the ties
to ground and the masses, so that the eigenvectors cover a whole thing, and no opening in it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from segment._runtime.arrays import Array
from segment.cutout.coarse_graph import CoarseGraph

VECTORS = 12
FAR = 0.33  # all the links by likeness, against a border across the picture
POWER = 5.0  # an eigenvector counts by this power of 1 / λ

LEARNED_VECTORS = 64  # more, as a subject may be in several parts
PULL = 30.0  # of the learned chances on the whole picture, against a border across it
FLOOR = 0.02  # the mass of a node that has no chance
LEVEL = 0.45  # the height of the subject's outline
LEAST_CHANCE = 0.1  # if no node has this, the network has found no subject
LEAST_FILL = 0.2  # the share of a box that its subject is expected to cover


@dataclass(frozen=True)
class Tuning:
    """The constants of the saliency graph, for one kind of descriptor."""

    steepness: float  # of the fall in a border's weight with its altitude
    ground: float  # the frame's ties
    bottom: float  # the bottom edge's share of those, as subjects often run off it
    centre: float  # how much more the middle weighs


PLAIN, RICH = Tuning(7, 1, 0.06, 2.5), Tuning(9, 0.3, 0.03, 7)


@dataclass(frozen=True, eq=False)
class Guesses:
    """Scores of each node from about −1, background, to 1, given its share `boxed` in a box."""

    graph: CoarseGraph
    boxed: Array

    @cached_property
    def enclosure(self) -> Array:
        """The guess from the frame and the box alone."""
        return enclosure(self.graph, self.boxed)

    @cached_property
    def is_learned(self) -> bool:
        """Whether a network has found a subject, and any box is around that one."""
        if self._chance.max() < LEAST_CHANCE:
            return False
        mass = self.graph.mass
        return bool(self.boxed.min() == 1 or mass @ self._chance > LEAST_FILL * (mass @ self.boxed))

    @cached_property
    def best(self) -> Array:
        if not self.is_learned:
            return self.enclosure
        return _wholeness(self.graph, self._chance / self._chance.max())

    @property
    def _chance(self) -> Array:
        return self.graph.chance * (self.boxed > 0.5)


def enclosure(graph: CoarseGraph, boxed: Array, tuning: Tuning | None = None) -> Array:
    """Guess from the frame and the box alone, with no learned sense of what a subject is."""
    tuning = tuning or (RICH if graph.is_rich else PLAIN)
    mass = graph.mass * (boxed + 1e-6)
    offsets = graph.position - mass @ graph.position / mass.sum()
    offsets /= np.sqrt(12 * mass @ np.square(offsets) / mass.sum()) + 1e-12
    ties = _frame_ties(graph, tuning) + graph.mass * 300 * np.maximum(0.8 - boxed, 0)
    central = mass * np.exp(-tuning.centre * np.minimum(np.square(offsets).sum(axis=1), 2))
    gains, modes = _lowest_modes(graph, tuning, ties, central, VECTORS)
    return _centred_on_threshold(graph, modes @ (gains / gains[-1]) ** POWER, mass)


def _wholeness(graph: CoarseGraph, chance: Array) -> Array:
    """Guess with each node grounded as far as it is unlikely, and weighed as far as it is likely.

    With all eigenvectors, the height would be the chance that a random walk ends on the subject.
    """
    ties = (_frame_ties(graph, RICH) + PULL * graph.mass) * (1 - chance)
    mass = PULL * graph.mass * (chance + FLOOR)
    gains, modes = _lowest_modes(graph, RICH, ties, mass, LEARNED_VECTORS)
    return 2 * (modes @ (gains / (1 + gains)) - LEVEL)


def _frame_ties(graph: CoarseGraph, tuning: Tuning) -> Array:
    return tuning.ground * np.array([1, 1, 1, tuning.bottom]) @ graph.frame


def _lowest_modes(
    graph: CoarseGraph, tuning: Tuning, ties: Array, mass: Array, count: int
) -> tuple[Array, Array]:
    """Solve (L + ties) u = λ mass u. Return each 1 / λ, ascending, and the (nodes, count) u.

    Each u is scaled to its part in a constant, so all of them would sum to 1 at each node.
    """
    root = np.sqrt(mass)
    matrix = graph.laplacian(tuning.steepness, FAR) + np.diag(ties + 1e-3 * graph.mass)
    # Inverted, as the masses span many powers of ten.
    inverse = linalg.solve(matrix, np.diag(root), assume_a="pos") * root[:, None]
    gains, vectors = linalg.eigh(
        inverse, subset_by_index=(max(len(root) - count, 0), len(root) - 1)
    )
    return gains.clip(0), vectors * (root @ vectors) / root[:, None]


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
