"""Selects the superpixels of a photo's subject by a minimum cut, from saliency and hints."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from segment._runtime.arrays import Array
from segment.cutout.clicks import ClickModel
from segment.cutout.coarse_graph import CoarseGraph
from segment.cutout.confidence import confidence_of
from segment.cutout.saliency import LEVEL, Guesses
from segment.models.stored import load_weights
from segment.partition.nested import NestedPartition

UNAIDED_TRUST = 0.25  # in a guess from the frame alone, beside that in the model
DETAIL = 5.0  # the weight of a superpixel's own learned chance, beside its coarse node's score
OUTLINE = 0.06  # the cost of an outline across the picture, where there is no border
SHARPNESS = 8.0  # of the fall in that cost with a border's altitude, or its change in chance
CLEAR_SIDES = 0.7  # how much more of one stroke than of the other must lie on the subject
CAPACITY = 2**29


@dataclass(frozen=True, eq=False)
class NodeHints:
    """Each superpixel's hints: `sides` is 1 inside or −1 outside, `boxed` its share in the box.

    `around` has a row for each click: its own superpixel, and then those a few pixels away.
    """

    sides: Array
    boxed: Array
    around: Array


class SubjectSegmenter:
    """Finds one photo's subject, caching what does not depend on the hints."""

    def __init__(self, nested: NestedPartition) -> None:
        self.coarse_graph = CoarseGraph(nested)

    @cached_property
    def click_model(self) -> ClickModel:
        return ClickModel(self.coarse_graph)

    @cached_property
    def unaided(self) -> Guesses:
        """The saliency of each coarse node, with no hints."""
        return Guesses(self.coarse_graph, np.ones(len(self.coarse_graph)))

    def choose(self, marks: NodeHints) -> tuple[Array, float]:
        """Tell which superpixels belong to the subject, and the confidence in that."""
        graph, guesses = self.coarse_graph, self.unaided
        if has_box := marks.boxed.min() < 1:
            guesses = Guesses(graph, graph.means(marks.boxed[:, None])[:, 0])
        guess = guesses.best.clip(-1, 1)[graph.of]
        telling = _beyond_touching_up(marks, guess > 0)
        if telling.any() or has_box:
            field = self._hinted(guesses, telling > 0, telling < 0)[graph.of]
            chance, other = (field + 1) / 2, None
        elif guesses.is_learned:
            field, chance, other = guess, graph.fine_chance, guesses.enclosure[graph.of] > 0
        else:
            field, chance, other = UNAIDED_TRUST * guess, (guess + 1) / 2, None
        if guesses.is_learned:
            field = self._sharpened(field, guess)
        sides = np.where(marks.sides == 0, -1 * (marks.boxed < 0.5), marks.sides)
        chosen = self._cut(field, sides)
        if not chosen.any() and not (marks.sides < 0).any():
            chosen = (guess > 0) & (sides >= 0)
        return chosen, confidence_of(graph, chosen, np.where(sides, sides > 0, chance), other)

    def leaning(self, first: Array, second: Array) -> Array | float:
        """Return a prior for two labels' strokes, from −1 for the second label to 1 for the first.

        It is 0 unless one label lies on the subject and the other off it. Then it applies only to
        the background, as the strokes may mean one of several things that the subject holds.
        """
        is_subject = self.unaided.best[self.coarse_graph.of] > 0
        gap = is_subject[first].mean() - is_subject[second].mean()
        if abs(gap) <= CLEAR_SIDES:
            return 0
        sides = (first, second) if gap > 0 else (second, first)
        field = self._hinted(self.unaided, *sides)
        field = np.sign(gap) * np.minimum(field, 0)[self.coarse_graph.of]
        field[first] = field[second] = 0
        return field

    def _hinted(self, guesses: Guesses, inside: Array, outside: Array) -> Array:
        """Score each coarse node from −1 to 1 by the click model, given the marked superpixels."""
        on, off = (np.unique(self.coarse_graph.of[each]) for each in (inside, outside))
        return self.click_model.belief(guesses, on, off, load_weights("clicks"))

    def _sharpened(self, field: Array, guess: Array) -> Array:
        """Add each superpixel's own chance where `field` follows the guess: it shows thin parts."""
        graph = self.coarse_graph
        overruled = (field > 0) != (guess > 0)
        is_beside = np.isin(graph.of, graph.of[graph.pairs[:, overruled[graph.pairs].any(axis=0)]])
        own = 2 * (graph.fine_chance - LEVEL)
        return field + DETAIL * own * np.abs(own) * ~(overruled | is_beside)

    def _cut(self, field: Array, sides: Array) -> Array:
        """Find by minimum cut the superpixels that gain most of `field` less outline cost."""
        n, pairs = len(field), self.coarse_graph.pairs
        gains = field * self.coarse_graph.area
        change = np.abs(np.subtract(*self.coarse_graph.fine_chance[pairs]))
        strength = np.maximum(self.coarse_graph.altitude, change)
        costs = OUTLINE * self.coarse_graph.length * np.exp(-SHARPNESS * strength)
        around = np.bincount(pairs.ravel(), np.tile(costs, 2), n)
        gains = np.where(sides == 0, gains, sides * (1.01 * around + 1e-4))
        ends = np.where(gains > 0, [np.full(n, n), np.arange(n)], [np.arange(n), np.full(n, n + 1)])
        values = np.r_[costs, costs, np.abs(gains)]
        places = np.hstack([pairs, pairs[::-1], ends]).astype(np.int32)
        capacities = (values * CAPACITY / (values.sum() or 1)).astype(np.int32)
        network = sparse.csr_array((capacities, tuple(places)), (n + 2, n + 2))
        spare = network - maximum_flow(network, n, n + 1).flow
        reached = breadth_first_order(spare > 0, n, return_predecessors=False)
        return np.where(sides == 0, np.isin(np.arange(n), reached), sides > 0)


def _beyond_touching_up(marks: NodeHints, is_subject: Array) -> Array:
    """Drop from `sides` the clicks right on the guess's outline, which mend only that place."""
    around, sides = is_subject[marks.around], marks.sides.copy()
    sides[marks.around[around.any(axis=1) & ~around.all(axis=1), 0]] = 0
    return sides
