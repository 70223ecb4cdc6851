"""Which of a frame's regions or objects are those of the frames before."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from segment._runtime.arrays import Array
from segment.image.runs import Runs

LEAST_OVERLAP = 0.1
REACH = 1.5  # how far an object may move between frames, in its own diameters
MOST_GAP = 2  # frames in which an object may be missed
NEAREST = 6


def _matches(pairs: Array, costs: Array, count: int) -> Array:
    """For each of `count` new things its old one or −1, by the cheapest one-to-one choice.

    `pairs` are new and old. Staying alone costs 1.
    """
    pairs, costs, olds = pairs[:, costs < 1], costs[costs < 1], int(pairs[1].max(initial=0)) + 1
    alone = np.arange(count)
    places = np.hstack([pairs, [alone, olds + alone]]).astype(np.int32)
    matrix = sparse.csr_array(
        (1 + np.r_[costs, np.ones(count)], tuple(places)), (count, olds + count)
    )
    chosen = min_weight_full_bipartite_matching(matrix)[1]
    return np.where(chosen < olds, chosen, -1)


def by_overlap(labels: Array, count: int, earlier: Array, known: Array) -> Array:
    """For labels 1 to `count`, the `earlier` label that each is, or 0. The maps share a grid."""
    table = sparse.csr_array(
        (known.ravel().astype(float), (labels.ravel(), earlier.ravel()))
    ).tocoo()
    ours, theirs = np.bincount(labels.ravel()), np.bincount(earlier.ravel())
    overlaps = table.data / (ours[table.row] + theirs[table.col] - table.data)
    is_pair = (table.row > 0) & (table.col > 0) & (overlaps > LEAST_OVERLAP)
    pairs = np.stack([table.row - 1, table.col])[:, is_pair]
    return _matches(pairs, 1 - overlaps[is_pair], count).clip(0)


@dataclass(frozen=True, eq=False)
class Tracks:
    """Objects as they were last seen, `ages` frames ago, and their last move."""

    ids: Array
    places: Array
    diameters: Array
    moves: Array
    ages: Array

    @classmethod
    def of(cls, labels: Array, steps: Array) -> "Tracks":
        runs, axes = Runs.of_rows(labels), labels.ndim
        count, lengths = int(labels.max()), runs.lengths
        middles = np.array(np.unravel_index(runs.starts, runs.shape), float)
        middles[-1] += (lengths - 1) / 2
        areas, *sums = (
            np.bincount(runs.values, each * lengths, count + 1)[1:] for each in (1, *middles)
        )
        places = np.transpose(sums) / np.maximum(areas, 1)[:, None] * steps
        diameters = (areas * steps.prod() * (2 * axes) / np.pi) ** (1 / axes)
        return cls(np.arange(1, count + 1), places, diameters, 0 * places, np.zeros(count, int))

    def followed(self, new: "Tracks", first_free: int) -> tuple[Array, "Tracks"]:
        """The number of each new object, and all that are still looked for."""
        old = np.full(len(new.ids), -1)
        drift = np.zeros(new.places.shape[1])
        if len(self.ids) and len(new.ids):
            # The stage may have moved: the commonest step to a near object says how.
            steps = new.places[:, None] - self.places[self._near(new.places)]
            steps = steps.reshape(-1, len(drift))[:: 1 + len(new.ids) // 500]
            votes = KDTree(steps).query_ball_point(
                steps, 0.15 * np.median(self.diameters), return_length=True
            )
            tries = [
                (shift, *self._matched(new, shift)) for shift in (drift, steps[votes.argmax()])
            ]
            drift, old, _ = tries[tries[1][2] < 0.6 * tries[0][2]]
        is_old = old >= 0
        ids = np.where(is_old, np.append(self.ids, 0)[old], first_free + np.cumsum(~is_old) - 1)
        moves = np.zeros_like(new.places)
        moves[is_old] = (new.places[is_old] - self.places[old[is_old]] - drift) / (
            1 + self.ages[old[is_old], None]
        )
        missed = np.setdiff1d(np.flatnonzero(self.ages < MOST_GAP), old)
        return ids, Tracks(
            np.r_[ids, self.ids[missed]],
            np.vstack([new.places, self.places[missed] + drift]),
            np.r_[new.diameters, self.diameters[missed]],
            np.vstack([moves, self.moves[missed]]),
            np.r_[new.ages, self.ages[missed] + 1],
        )

    def _near(self, places: Array) -> Array:
        ranks = list(range(1, min(NEAREST, len(self.ids)) + 1))
        return KDTree(self.places).query(places, ranks)[1]

    def _matched(self, new: "Tracks", drift: Array) -> tuple[Array, float]:
        """Each new object's old one or −1, and the whole cost."""
        near = self._near(new.places - drift)
        ours, theirs = np.arange(len(near)).repeat(near.shape[1]), near.ravel()
        steps, ages = new.places[ours] - drift - self.places[theirs], self.ages[theirs]
        expected = (1 + ages[:, None]) * self.moves[theirs]
        apart = np.linalg.norm([steps - expected / 2, steps - expected], axis=2).min(axis=0)
        sizes = new.diameters[ours] + 1e-9, self.diameters[theirs] + 1e-9
        costs = (
            0.7 * apart / (REACH * np.maximum(*sizes))
            + 0.5 * np.abs(np.log(sizes[0] / sizes[1]))
            + 0.1 * ages
        )
        costs[apart > REACH * np.maximum(*sizes)] = 1
        old = _matches(np.stack([ours, theirs]), costs, len(near))
        return old, float(costs[old[ours] == theirs].sum() + np.count_nonzero(old < 0))
