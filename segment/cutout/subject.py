"""Selects the superpixels of a photo's subject by a minimum cut, from saliency and hints."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from segment._runtime.arrays import Array
from segment.cutout.clicks import ClickModel
from segment.cutout.coarse_graph import CoarseGraph
from segment.cutout.saliency import guess
from segment.models.stored import load_weights
from segment.partition.nested import NestedPartition

UNAIDED_TRUST = 0.25  # in the guess alone, beside that in the model
OUTLINE = 0.06  # the cost of an outline across the picture, where there is no border
SHARPNESS = 8.0  # of the fall in that cost with a border's altitude
CLEAR_SIDES = 0.7  # how much more of one stroke than of the other must lie on the subject
CAPACITY = 2**29


@dataclass(frozen=True, eq=False)
class NodeHints:
    """Each superpixel's hints: `sides` is 1 inside or −1 outside, `boxed` its share in the box."""

    sides: Array
    boxed: Array


class SubjectSegmenter:
    """Finds one photo's subject, caching what does not depend on the hints."""

    def __init__(self, nested: NestedPartition) -> None:
        self.coarse_graph = CoarseGraph(nested)

    @cached_property
    def click_model(self) -> ClickModel:
        return ClickModel(self.coarse_graph)

    @cached_property
    def unaided(self) -> Array:
        """The saliency of each coarse node, with no hints."""
        return guess(self.coarse_graph, np.ones(len(self.coarse_graph)))

    def inside(self, marks: NodeHints) -> Array:
        """Tell which superpixels belong to the subject."""
        graph, has_box = self.coarse_graph, marks.boxed.min() < 1
        boxed = graph.means(marks.boxed[:, None])[:, 0] if has_box else np.ones(len(graph))
        first = guess(graph, boxed) if has_box else self.unaided
        field = UNAIDED_TRUST * first.clip(-1, 1)
        if marks.sides.any() or has_box:
            field = self._hinted(first, boxed, marks.sides > 0, marks.sides < 0)
        sides = np.where(marks.sides == 0, -1 * (marks.boxed < 0.5), marks.sides)
        chosen = self._cut(field[graph.of], sides)
        if not chosen.any() and not (marks.sides < 0).any():
            return (first[graph.of] > 0) & (sides >= 0)
        return chosen

    def leaning(self, first: Array, second: Array) -> Array | float:
        """Return a prior for two labels' strokes, from −1 for the second label to 1 for the first.

        It is 0 unless one label lies on the subject and the other off it. Then it applies only to
        the background, as the strokes may mean one of several things that the subject holds.
        """
        is_subject = self.unaided[self.coarse_graph.of] > 0
        gap = is_subject[first].mean() - is_subject[second].mean()
        if abs(gap) <= CLEAR_SIDES:
            return 0
        sides = (first, second) if gap > 0 else (second, first)
        field = self._hinted(self.unaided, np.ones(len(self.coarse_graph)), *sides)
        field = np.sign(gap) * np.minimum(field, 0)[self.coarse_graph.of]
        field[first] = field[second] = 0
        return field

    def _hinted(self, first: Array, boxed: Array, inside: Array, outside: Array) -> Array:
        """Score each coarse node from −1 to 1 by the click model, given the marked superpixels."""
        marked = (np.unique(self.coarse_graph.of[each]) for each in (inside, outside))
        features = self.click_model.node_features(first, boxed, *marked)
        return self.click_model.belief(features, load_weights("clicks"))

    def _cut(self, field: Array, sides: Array) -> Array:
        """Find by minimum cut the superpixels that gain most of `field` less outline cost."""
        n, pairs = len(field), self.coarse_graph.pairs
        gains = field * self.coarse_graph.area
        costs = OUTLINE * self.coarse_graph.length * np.exp(-SHARPNESS * self.coarse_graph.altitude)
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
