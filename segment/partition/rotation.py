"""Four ways to turn k eigenvectors into k clusters."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from segment._runtime.arrays import Array, as_numbers
from segment._runtime.seeds import Seed, as_seed
from segment.errors import InputError, check_count
from segment.graph.point_input import as_points

SAMPLE = 20_000  # the rows that competing starts are tried on
MAX_ROUNDS = 100
ALIGN_STARTS, KMEANS_STARTS = 3, 5


@dataclass(frozen=True, eq=False)
class Alignment:
    """A discretisation of eigenvectors, as `axis_align` and `quick_kway` return it.

    Attributes
    ----------
    labels : (nodes,) int array
        The argmax of (normalised rows) @ `rotation`, with empty clusters repaired.
    rotation : (k, k) array
    history : array
        The objective 2 (N − Σ cosines) after each round.
    """

    labels: Array
    rotation: Array
    history: Array


def unit_rows(vectors: Array) -> Array:
    """Scale each non-zero row to unit length."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors / np.where(lengths > 0, lengths, 1)


def cluster_sums(rows: Array, labels: Array, sizes: Array, count: int) -> Array:
    """Return the size-weighted sum of each cluster's rows."""
    members = sparse.csc_array((sizes, labels, np.arange(len(rows) + 1)), (count, len(rows)))
    return members @ rows


def _assign(scores: Array) -> Array:
    """Pick each row's best column. A column left empty takes the row that loses least by moving."""
    labels = scores.argmax(axis=1)
    counts = np.bincount(labels, minlength=scores.shape[1])
    for empty in np.flatnonzero(counts == 0):
        loss = scores[np.arange(len(labels)), labels] - scores[:, empty]
        moved = np.argmin(np.where(counts[labels] > 1, loss, np.inf))
        counts[labels[moved]] -= 1
        labels[moved], counts[empty] = empty, 1
    return labels


def _farthest_rows(rows: Array, first: int) -> Array:
    """Pick a unit row for each column, each the most nearly orthogonal to those before."""
    chosen, overlap = [first], np.zeros(len(rows))
    for _ in range(rows.shape[1] - 1):
        overlap += np.abs(rows @ rows[chosen[-1]])
        overlap[chosen[-1]] = np.inf
        chosen.append(int(overlap.argmin()))
    return rows[chosen]


def _prepare(
    vectors: Array, sizes: Array | None, rng: Seed
) -> tuple[Array, Array, Array, np.random.Generator]:
    """Return the checked rows, their sizes scaled to a mean of one, a sample, and a generator."""
    generator = np.random.default_rng(as_seed(rng))
    vectors = as_points(vectors, name="the vectors")
    n = len(vectors)
    if sizes is not None:
        sizes = as_numbers(sizes, "the sizes")
        if sizes.shape != (n,) or not np.all((sizes > 0) & np.isfinite(sizes)):
            raise InputError(f"the sizes must be {n:,} positive numbers, one for each row")
    sample = np.arange(n) if n <= SAMPLE else np.sort(generator.choice(n, SAMPLE, replace=False))
    weights = np.ones(n) if sizes is None else sizes / np.mean(sizes)
    return vectors, weights, sample, generator


def _alternate(rows: Array, sizes: Array, rotation: Array) -> Alignment:
    history: list[float] = []
    for _ in range(MAX_ROUNDS):
        labels = _assign(rows @ rotation)
        sums = cluster_sums(rows, labels, sizes, rows.shape[1])
        u, omega, vt = linalg.svd(sums, lapack_driver="gesvd", check_finite=False)
        history.append(2 * (sizes.sum() - omega.sum()))
        if len(history) > 1 and history[-2] - history[-1] <= 1e-5 * len(rows):
            break
        rotation = vt.T @ u.T
    return Alignment(labels, rotation, np.array(history))


def axis_align(
    vectors: Array, sizes: Array | None = None, *, starts: int = ALIGN_STARTS, rng: Seed = 0
) -> Alignment:
    """Discretise k eigenvectors by Yu and Shi's rotation onto the k axes.

    It alternates X = one-hot argmax(X̃R) and R = VUᵀ from the SVD UΩVᵀ of XᵀX̃, until 2 (N − tr Ω)
    stops falling.

    Parameters
    ----------
    vectors : (nodes, k) array
        The lowest k eigenvectors, as columns.
    sizes : (nodes,) array, optional
        Each node's weight, such as its number of pixels. By default all weigh the same.
    starts : int
        The number of runs, of which the best is kept.
    rng : int, Generator or None
        The seed of the random starts.

    Returns
    -------
    Alignment
        The `labels` from 0 to k − 1, the `rotation` R, and the objective's `history`.

    References
    ----------
    Yu and Shi, "Multiclass spectral clustering", ICCV, 2003.

    Examples
    --------
    >>> labels = axis_align(np.array([[1, 1], [1, 0.9], [1, -1], [1, -0.9]])).labels
    >>> labels == labels[0]
    array([ True,  True, False, False])
    """
    rows, sizes, sample, generator = _prepare(vectors, sizes, rng)
    check_count(rows.shape[1], "the number of vectors", len(rows), "rows")
    rows = unit_rows(rows)
    few = rows[sample]
    firsts = generator.integers(len(few), size=starts)
    runs = (_alternate(few, sizes[sample], _farthest_rows(few, first).T) for first in firsts)
    best = min(runs, key=lambda run: run.history[-1])
    return best if len(few) == len(rows) else _alternate(rows, sizes, best.rotation)


def quick_kway(
    vectors: Array, sizes: Array | None = None, *, rounds: int = 10, rng: Seed = 0
) -> Alignment:
    """Discretise k eigenvectors by spherical k-means on their normalised rows.

    The centres start at farthest-point rows.

    Parameters
    ----------
    vectors : (nodes, k) array
        The lowest k eigenvectors, as columns.
    sizes : (nodes,) array, optional
        Each node's weight, such as its number of pixels. By default all weigh the same.
    rounds : int
        The number of k-means iterations.
    rng : int, Generator or None
        The seed of the random starts.

    Returns
    -------
    Alignment
        The `labels` from 0 to k − 1, the centres as the columns of `rotation`, and the
        objective's `history`.

    Examples
    --------
    >>> labels = quick_kway(np.array([[1, 1], [1, 0.9], [1, -1], [1, -0.9]])).labels
    >>> labels == labels[0]
    array([ True,  True, False, False])
    """
    rows, sizes, sample, generator = _prepare(vectors, sizes, rng)
    check_count(rows.shape[1], "the number of vectors", len(rows), "rows")
    rows = unit_rows(rows)
    few, weights = rows[sample], sizes[sample]
    centres = _farthest_rows(few, int(generator.integers(len(few))))
    history = []
    for _ in range(rounds):
        sums = cluster_sums(few, _assign(few @ centres.T), weights, len(centres))
        centres = unit_rows(sums)
        history.append(2 * (weights.sum() - np.vdot(sums, centres)))
    return Alignment(_assign(rows @ centres.T), centres.T, np.array(history))


def pivoted_qr(vectors: Array) -> Array:
    """Discretise by rotating onto the rows that pivoted QR picks (Damle, Minden and Ying, 2019)."""
    pivots = linalg.qr(vectors.T, mode="r", pivoting=True)[1][: vectors.shape[1]]
    u, _, vt = np.linalg.svd(vectors[pivots].T)
    return _assign(vectors @ (u @ vt))


def kmeans(
    points: Array,
    count: int,
    sizes: Array | None = None,
    *,
    starts: int = KMEANS_STARTS,
    rng: Seed = 0,
) -> Array:
    """Find exactly `count` clusters by Lloyd's algorithm from k-means++, weighted by `sizes`."""
    points, sizes, sample, generator = _prepare(points, sizes, rng)
    points = points - points.mean(axis=0)
    few, weights = points[sample], sizes[sample]

    def nearest(rows: Array, centres: Array) -> Array:
        return _assign(rows @ centres.T - np.square(centres).sum(axis=1) / 2)

    def run() -> tuple[float, Array]:
        centres, gaps = np.empty((count, few.shape[1])), np.full(len(few), np.inf)
        for index in range(count):
            odds = weights * gaps + 1e-300 if index else weights
            centres[index] = few[generator.choice(len(few), p=odds / odds.sum())]
            gaps = np.minimum(gaps, np.square(few - centres[index]).sum(axis=1))
        for _ in range(MAX_ROUNDS):
            labels, previous = nearest(few, centres), centres
            sums = cluster_sums(few, labels, weights, count)
            centres = sums / np.bincount(labels, weights)[:, None]
            if np.array_equal(centres, previous):
                break
        return weights @ np.square(few - centres[labels]).sum(axis=1), centres

    return nearest(points, min((run() for _ in range(starts)), key=lambda found: found[0])[1])
