"""The learned model that corrects a saliency guess by clicks. `training/clicks` fits it."""

import numpy as np
import scipy
from scipy import linalg, sparse
from scipy.sparse.csgraph import dijkstra

from segment._runtime.arrays import Array
from segment.cutout.coarse_graph import CoarseGraph
from segment.cutout.saliency import Guesses
from segment.models.runtime import Weights, run
from segment.models.stored import with_weights

REACH, SPREAD = 8.0, 0.3  # the steepness and the far links of the graph that a click acts through
LEAKS = (2.0, 40.0)  # one reaches far; the other lets opposite clicks in one thing settle there
POOLS = 3
GUESS, CONSTRAINED = 0, 1  # the columns of the node features: the guess, and it bent to the clicks
CONSTRAINED_WEIGHT, LEARNED_WEIGHT = 2.5, 1.8  # of those beside the network, in log odds
SAME_REGION = 2  # the kind of nearness that is 1 less the altitude at which two nodes join


class ClickModel:
    """A small graph network that predicts the subject from a saliency guess and clicks.

    It precomputes the similarities of all pairs of coarse nodes, so that a click costs little.
    `pools` holds (POOLS, nodes, nodes) averaging matrices: over nodes that are near, that lie in
    one region, and that look alike.
    """

    def __init__(self, graph: CoarseGraph) -> None:
        self._graph = graph
        mass = graph.mass
        laplacian = graph.laplacian(REACH, SPREAD)
        far, near = (_green(laplacian + np.diag(leak * mass)) for leak in LEAKS)
        altitudes, areas = graph.merge_levels()
        apart = np.linalg.norm(graph.position[:, None] - graph.position, axis=-1)
        alike = np.exp(-graph.dissimilarity / 0.15)
        self._influence = 0.7 * far + 0.3 * near
        nearness = [
            far,
            near,
            1 - altitudes,
            -np.log(areas + 1e-3) / 4,
            alike,
            np.exp(-np.sqrt(graph.dissimilarity)),
            np.exp(-apart / 0.25),
        ]
        self._nearness = np.array(nearness, np.float32)
        pools = np.array([near, np.exp(-10 * altitudes), alike], np.float32) * np.float32(mass)
        self.pools = pools / pools.sum(axis=2, keepdims=True)

        lengths = graph.borders(graph.length)
        pairs = np.nonzero(lengths)
        costs = (
            altitudes[pairs] ** 2 + 0.15 * apart[pairs],
            0.3 * np.sqrt(graph.dissimilarity[pairs]) + 0.3 * apart[pairs],
        )
        self._paths = [sparse.csr_array((cost + 1e-6, pairs), lengths.shape) for cost in costs]
        sides, bottom = graph.frame[:3].sum(axis=0), graph.frame[3]
        self._context = [
            *self._walks(np.flatnonzero(sides)),
            *(np.sqrt(pool @ (edge / mass)) / 2 for pool in self.pools for edge in (sides, bottom)),
            np.log(mass * len(mass)) / 2,
            3 * np.linalg.norm(graph.position - mass @ graph.position, axis=1),
            np.log(alike @ mass) / 2 + 1,
            2 * (graph.position[:, 0] - mass @ graph.position[:, 0]),
            graph.has_chance * (2 * graph.chance - 1),
        ]

    def node_features(self, guesses: Guesses, inside: Array, outside: Array) -> Array:
        """Return the network's (nodes, features) input, given the clicked nodes."""
        guess, boxed = guesses.best, guesses.boxed
        constrained = self._constrained(guess, inside, outside)
        mass = self._graph.mass
        chosen = constrained > 0
        found = [guess.clip(-2, 2), constrained.clip(-2, 2), chosen, *(self.pools @ chosen), boxed]
        found += [guesses.enclosure.clip(-2, 2), *(self.pools @ (guess > 0))]
        overall = [boxed.min() < 1, np.sqrt(mass @ chosen), np.sqrt(mass @ (guess > 0))]
        for marked in (inside, outside):
            nearness = self._nearness[:, marked]
            # A mark that goes against the guess says more than one that confirms it.
            pulls = nearness[0] ** 4 + 1e-9
            met = guess[marked].clip(-1, 1) @ pulls / (pulls.sum(axis=0) + 1e-12)
            found += [*nearness.max(axis=1, initial=0), *np.log1p(nearness[:2].sum(axis=1)), met]
            found += self._walks(marked)
            found.append(np.bincount(marked, minlength=len(mass)))
            overall += [len(marked) > 0, np.log1p(min(len(marked), 20)) / 2]
        return np.column_stack(
            [*found, *self._context, np.broadcast_to(overall, (len(mass), len(overall)))]
        ).astype(np.float32)

    def belief(self, guesses: Guesses, inside: Array, outside: Array, weights: Weights) -> Array:
        """Score each node from −1 to 1, by the network and the guess, given the clicked nodes."""
        features = self.node_features(guesses, inside, outside)
        guess, constrained = features[:, [GUESS, CONSTRAINED]].clip(-1, 1).T
        lean = CONSTRAINED_WEIGHT * constrained
        if guesses.is_learned:
            # It deserves more trust, except on the very surface where a click goes against it.
            near_in, near_out = (
                self._nearness[SAME_REGION, each].max(axis=0, initial=0)
                for each in (inside, outside)
            )
            doubt = np.where(guess > 0, near_out, near_in) ** 32
            lean = LEARNED_WEIGHT * (guess + constrained) * (1 - doubt)
        return np.tanh((self.odds(features, weights) + lean) / 2)

    def odds(self, features: Array, weights: Weights) -> Array:
        """Return each node's log odds of being the subject, by rounds of message passing."""
        network = with_weights("clicks", weights, "rich." if self._graph.is_rich else "plain.")
        return run(network, features[None], self.pools[None], self._graph.mass[None])[0][0]

    def _walks(self, sources: Array) -> list[Array]:
        """Return geodesic nearness to `sources`, by boundary strength and by appearance."""
        if not len(sources):
            return [np.zeros(len(self._graph))] * 2 * len(self._paths)
        lengths = (dijkstra(path, indices=sources, min_only=True) for path in self._paths)
        return [np.exp(-length / scale) for length in lengths for scale in (0.1, 0.6)]

    def _constrained(self, guess: Array, inside: Array, outside: Array) -> Array:
        """Return the field nearest to `guess` that puts each clicked node clearly on its side."""
        guess = 0.8 * guess.clip(-1, 1)
        signs = np.zeros(len(guess))
        signs[inside] += 1
        signs[outside] -= 1
        if not len(marked := np.flatnonzero(signs)):
            return guess
        pulls = self._influence[:, marked] * signs[marked]
        factor = linalg.cholesky(pulls[marked] * signs[marked, None] + 0.01 * np.eye(len(marked)))
        target = linalg.solve_triangular(factor, 1 - signs[marked] * guess[marked], trans="T")
        return guess + pulls @ scipy.optimize.nnls(factor, target)[0]


def _green(matrix: Array) -> Array:
    """Return a matrix's Green's function, scaled to 1 at each source."""
    found = linalg.inv(matrix)
    return found / np.sqrt(np.outer(found.diagonal(), found.diagonal()))
