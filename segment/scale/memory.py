"""Labels a frame's graph by links to the most alike superpixels of remembered frames.

Each node is linked to its best match of each label in each remembered frame, and to the place
that it came from in the last frame. The labels are the harmonic function of those links and the
frame's own borders.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from segment._runtime.arrays import Array, linked, paint
from segment._runtime.blas import serial_blas
from segment.image.values import even_sample
from segment.scale.frame_graph import FrameGraph, FrameGraphs
from segment.scale.motion import Motion
from segment.spectral.harmonic import Harmonic

SHARPNESS = 6.0  # a link's weight falls by this power of its cost
MARKED_WEIGHT = 2.0  # of a marked frame's links, beside those of a followed one
MOTION_WEIGHT = 0.3
REACH = 0.4  # of the frame's side: a longer jump costs no more, so an object may return anywhere
LEAST_COST = 1e-4
FAR_SHARE = 0.25  # of the background's nodes that are remembered, beyond those around an object
MOST_PER_LABEL = 800
ROWS_AT_ONCE = 2048
EXACT_NODES = 8000
RENEWAL = 2  # frames between two sightings that are remembered
SIGHTINGS = 2
# An object's remembered nodes must match back into a piece of it: this share of as many as its
# area would hold, and at least one of these two shares in all.
MUTUAL, STAYING, RETURNING = 0.5, 0.45, 0.6
HIDDEN = 0.5  # the share of its last remembered area under which an object is partly hidden


@dataclass(frozen=True)
class Costs:
    """The constants of a link's cost, which is a squared distance between descriptors.

    `distance` weighs the squared distance in the frame. What matches nothing at a cost under
    `novelty` is new to the scene, and so background. Descriptors of colour alone have many false
    matches, so they are `checked` from the other side too.
    """

    distance: float
    novelty: float
    checked: bool


def costs_for(graphs: FrameGraphs) -> Costs:
    return Costs(0.6, 1.3, False) if graphs.is_semantic else Costs(0.3, 0.15, True)


@dataclass(frozen=True, eq=False)
class Sighting:
    """A sample of one frame's labelled nodes, in the order of their labels.

    Attributes
    ----------
    labels, starts, areas, centres : arrays over the labels that occur
        `starts` has the index of each one's first node.
    descriptors, position : arrays over the nodes
    weight : float
    """

    labels: Array
    starts: Array
    areas: Array
    centres: Array
    descriptors: Array
    position: Array
    weight: float = 1.0

    @classmethod
    def of(cls, graph: FrameGraph, of_nodes: Array, background: int) -> "Sighting":
        is_near = of_nodes != background
        for _ in range(2):
            is_near[graph.pairs[:, is_near[graph.pairs].any(axis=0)]] = True
        is_near[even_sample((len(graph),), None, int(FAR_SHARE * len(graph)) + 1)] = True
        labels = np.unique(of_nodes[is_near])
        members = [is_near & (of_nodes == label) for label in labels]
        samples = [even_sample(each.shape, each, MOST_PER_LABEL) for each in members]
        shares = (of_nodes == labels[:, None]) * graph.area
        areas, kept = shares.sum(axis=1), np.concatenate(samples)
        return cls(
            labels,
            np.cumsum([0, *map(len, samples[:-1])]),
            areas,
            shares @ graph.position / areas[:, None],
            graph.descriptors[kept].astype(np.float32),
            graph.position[kept],
        )

    @property
    def counts(self) -> Array:
        return np.diff(self.starts, append=len(self.position))

    @property
    def of_nodes(self) -> Array:
        return self.labels.repeat(self.counts)

    def area_of(self, label: int) -> float:
        return float(self.areas[self.labels == label].sum())

    def as_marked(self) -> "Sighting":
        return replace(self, weight=MARKED_WEIGHT)


@dataclass(frozen=True, eq=False)
class Links:
    """The best matches between a frame and one that was `seen` before.

    Attributes
    ----------
    costs : (nodes, labels) array
        Of each node's best match among each label's remembered nodes.
    matches : int array
        For each remembered node, its best match in the frame.
    """

    seen: Sighting
    costs: Array
    matches: Array


class Memory:
    """What is known of the labels as they are followed one way from a marked frame.

    It holds the last frame and the last few in which no object was hidden, so its size is fixed.
    """

    def __init__(self, graph: FrameGraph, of_nodes: Array, background: int, costs: Costs) -> None:
        self._background, self._costs = background, costs
        self._last: tuple[FrameGraph, Array] = graph, of_nodes
        self._latest = self._whole = Sighting.of(graph, of_nodes, background)
        self._earlier: list[Sighting] = []
        self._age = 0
        self._centres = dict(zip(self._latest.labels.tolist(), self._latest.centres, strict=True))

    def add(self, graph: FrameGraph, of_nodes: Array) -> None:
        """Remember the next frame."""
        self._last = graph, of_nodes
        self._latest = seen = Sighting.of(graph, of_nodes, self._background)
        self._centres.update(zip(seen.labels.tolist(), seen.centres, strict=True))
        self._age += 1
        before = zip(self._whole.labels.tolist(), self._whole.areas, strict=True)
        kept = [
            seen.area_of(label) > HIDDEN * area
            for label, area in before
            if label != self._background
        ]
        if self._age >= RENEWAL and 2 * sum(kept) > len(kept):
            self._earlier = [*self._earlier, seen][-SIGHTINGS:]
            self._whole, self._age = seen, 0

    def labels(
        self, graph: FrameGraph, marked: Sequence[Sighting] = (), is_next: bool = True
    ) -> Array:
        """Label a frame's nodes. If it `is_next` to the last frame, their motion counts too."""
        sightings = list(dict.fromkeys([*marked, *self._earlier, self._latest]))
        names = np.unique(np.concatenate([[self._background], *(s.labels for s in sightings)]))
        with serial_blas():
            links = [self._links(graph, each) for each in sightings]
            pulls = self._by_appearance(links, names)
            if is_next:
                pulls += MOTION_WEIGHT * self._by_motion(graph, names)
            solver = Harmonic(graph.weights, EXACT_NODES)
            marks = sparse.csr_array(pulls * (graph.area / solver.degrees)[:, None])
            found = names[solver.spread(marks)].astype(np.int32)
        return self._confirmed(graph, found, links) if self._costs.checked else found

    def _confirmed(self, graph: FrameGraph, found: Array, links: list[Links]) -> Array:
        """The labels, less the pieces that the remembered objects do not match in return."""
        is_inner = found[graph.pairs[0]] == found[graph.pairs[1]]
        pieces = linked(graph.pairs[:, is_inner], len(graph))
        areas = np.bincount(pieces, graph.area)
        for label in np.setdiff1d(found, self._background).tolist():
            is_own, is_kept, most = found == label, np.zeros(len(areas), bool), 0.0
            for each in links:
                if area := each.seen.area_of(label):
                    matches = each.matches[each.seen.of_nodes == label]
                    shares = np.bincount(pieces[matches], minlength=len(areas)) / len(matches)
                    is_kept |= shares > MUTUAL * np.minimum(areas / area, 1)
                    # A sliver in the last frame would match anything of its colour.
                    if each.seen is not self._latest or area > HIDDEN * self._whole.area_of(label):
                        most = max(most, is_own[matches].mean())
            is_kept &= most > (STAYING if self._latest.area_of(label) else RETURNING)
            found = np.where(is_own & ~is_kept[pieces], self._background, found)
        return found

    def _by_appearance(self, links: list[Links], names: Array) -> Array:
        """Each node's (nodes, labels) shares of its links' weight."""
        least = np.min([each.costs.min(axis=1) for each in links], axis=0)[:, None]
        votes = np.zeros((len(least), len(names)))
        for each in links:
            columns = np.searchsorted(names, each.seen.labels)
            votes[:, columns] += each.seen.weight * (least / each.costs) ** SHARPNESS
        novel = sum(each.seen.weight for each in links) * (least / self._costs.novelty) ** SHARPNESS
        is_background = names == self._background
        votes[:, is_background] = np.maximum(votes[:, is_background], novel)
        return votes / votes.sum(axis=1, keepdims=True)

    def _links(self, graph: FrameGraph, seen: Sighting) -> Links:
        # An object is expected where it was last seen, and the background where it was then.
        moves = [
            (self._centres.get(label, centre) - centre) * (label != self._background)
            for label, centre in zip(seen.labels.tolist(), seen.centres, strict=True)
        ]
        expected = seen.position + np.repeat(moves, seen.counts, axis=0).astype(np.float32)
        found = []
        matches, least = np.zeros(len(expected), int), np.full(len(expected), np.inf)
        for first in range(0, len(graph), ROWS_AT_ONCE):
            rows = slice(first, first + ROWS_AT_ONCE)
            costs = _squared_distances(graph.position[rows], expected).clip(max=REACH**2)
            costs *= self._costs.distance
            costs += _squared_distances(
                graph.descriptors[rows].astype(np.float32), seen.descriptors
            )
            found.append(np.minimum.reduceat(costs, seen.starts, axis=1))
            if self._costs.checked:
                matches = np.where(costs.min(axis=0) < least, first + costs.argmin(axis=0), matches)
                least = np.minimum(least, costs.min(axis=0))
        return Links(seen, np.concatenate(found).clip(LEAST_COST).astype(float), matches)

    def _by_motion(self, graph: FrameGraph, names: Array) -> Array:
        """The (nodes, labels) share of each node that surely had each label in the last frame."""
        last, of_nodes = self._last
        motion = Motion.between(last.coarse_frame, graph.coarse_frame)
        origins, nodes = last.coarse_nodes[motion.origins], graph.coarse_nodes
        is_linked = (origins >= 0) & (nodes >= 0)
        earlier = paint(origins[is_linked], np.searchsorted(names, of_nodes))
        links = motion.known[is_linked], (nodes[is_linked], earlier)
        totals = sparse.coo_array(links, (len(graph), len(names))).toarray()
        return totals / np.bincount(nodes[nodes >= 0], minlength=len(graph)).clip(1)[:, None]


def _squared_distances(first: Array, second: Array) -> Array:
    found = first @ (-2 * second.T)
    found += np.square(first).sum(axis=1)[:, None]
    found += np.square(second).sum(axis=1)
    return found
