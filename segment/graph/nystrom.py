"""The landmark graph of the Nyström approximation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from scipy import sparse

from segment._runtime.arrays import Array
from segment._runtime.blas import serial_blas
from segment._runtime.memory import check_fits
from segment.graph.graph import Graph
from segment.graph.neighbours import Neighbours
from segment.graph.point_input import as_points, distinct
from segment.graph.points import BYTES_PER_WEIGHT, Similarity, own_scales, tie_strays

CANDIDATES = 30  # per landmark; the farthest-point search runs on a sample of this size
SHORTLIST = 256
ROUNDING = 1e-14  # of a squared distance, as a share of the points' squared reach


@dataclass(frozen=True)
class Nystrom(Similarity):
    """The Nyström approximation of the full Gaussian graph, on farthest-point landmarks.

    Each landmark is a node, weighted by the number of points nearest to it, since farthest points
    over-sample the empty fringes.

    Parameters
    ----------
    n_landmarks : int
        The most landmarks to use.
    sigma : float, optional
        The Gaussian's width. By default σ² is the product of the two points' local scales, so
        that clusters may differ in density.
    metric : {"euclidean", "cosine"}
        The distance between points.

    References
    ----------
    Zhang and Kwok, "Density-weighted Nyström method for computing large kernel eigensystems",
    Neural Computation, 2009.
    """

    n_landmarks: int = 500
    sigma: float | None = None

    def build(self, points: Any) -> Graph:
        """Build the graph of the landmarks.

        Parameters
        ----------
        points : (n, d) array or data frame

        Returns
        -------
        Graph
            Its `nodes` holds each point's nearest landmark.
        """
        return self.over_distinct(as_points(points, self.metric))[0]

    def over_distinct(self, points: Array) -> tuple[Graph, Array]:
        """Choose landmarks among checked points, and build their graph.

        Parameters
        ----------
        points : (n, d) float array

        Returns
        -------
        graph : Graph
        landmarks : (n_nodes, d) array
        """
        count = min(self.n_landmarks, len(points))
        check_fits(BYTES_PER_WEIGHT * count**2, f"a graph of {count:,} landmarks", "use fewer")
        landmarks = farthest_points(points, count)
        landmarks = landmarks[distinct(landmarks, self.has_local_scales)[0]]
        search = Neighbours(landmarks)
        nodes = search.query(points, 1)[1][:, 0]
        if len(landmarks) == 1:
            return Graph(sparse.csr_array((1, 1)), nodes), landmarks
        scales = np.full(len(landmarks), self.sigma) if self.sigma else own_scales(search)
        squares = scipy.spatial.distance.cdist(landmarks, landmarks, "sqeuclidean")
        kernel = np.exp(-0.5 * squares / np.outer(scales, scales))
        kernel[kernel < 1e-16] = 0
        np.fill_diagonal(kernel, 0)
        weights = sparse.csr_array(kernel)
        weights = weights if self.sigma else tie_strays(weights, search)
        sizes = np.bincount(nodes).astype(float)
        weights = weights.toarray() * np.outer(sizes, sizes) + np.diag(sizes * (sizes - 1))
        return Graph(sparse.csr_array(weights), nodes), landmarks


def farthest_points(points: Array, count: int) -> Array:
    """Sample up to `count` distinct points, each the farthest from those before it."""
    if len(points) > CANDIDATES * count:
        picks = np.random.default_rng(0).choice(len(points), CANDIDATES * count, replace=False)
        points = points[picks]
    centred = points - points.mean(axis=0, dtype=float)
    squares = np.einsum("ij,ij->i", centred, centred)

    def squared_distances(rows: Array | slice, columns: Any) -> Array:
        products = centred[rows] @ centred[columns].T
        return squares[rows, None] + squares[columns] - 2 * products

    chosen, batch, gaps = [0], [0], np.full(len(points), np.inf)
    least = ROUNDING * squares.max()
    with serial_blas():
        while batch:
            gaps = np.minimum(gaps, squared_distances(slice(None), batch).min(axis=1))
            # Gaps only shrink. So while one on a shortlist exceeds all others as they stand, it is
            # the next, and the others can wait for one matrix product.
            order = np.argsort(-gaps, kind="stable")
            shortlist, bar = order[:SHORTLIST], gaps[order[SHORTLIST:]].max(initial=0)
            own, between, batch = gaps[shortlist], squared_distances(shortlist, shortlist), []
            while len(chosen) < count and (most := own.max()) >= bar and most > least:
                best = int(own.argmax())
                batch.append(int(shortlist[best]))
                chosen.append(batch[-1])
                own = np.minimum(own, between[best])
    return points[chosen]
