"""Finds points' nearest neighbours: by k-d tree, or in many dimensions by matrix products."""

import math
from functools import cached_property

import numpy as np
import scipy
from scipy import sparse

from segment._runtime.arrays import Array
from segment._runtime.blas import serial_blas
from segment._runtime.kernels import kernel
from segment._runtime.kernels.simd import WIDTH, add_product, like, load, store, subtract, zeros
from segment._runtime.threads import map_rows, thread_count

TREE_DIMENSIONS = 12  # above this, comparing all pairs beats a k-d tree
BLOCK = 512  # queries, and points, in one matrix product
SPARE = 3  # candidates beyond those asked for, whose scores show that rounding hid none
ROUNDING = 32 * np.finfo(np.float32).eps  # of a score, as a share of the query's squared length
EXACT_POINTS = 5000  # up to here, an approximate search would save little
PROBES, CELL_ROUNDS = 8, 2


class Neighbours:
    """A nearest-neighbour search in (n, d) points. Distances are Euclidean, and in float64."""

    def __init__(self, points: Array) -> None:
        self.points = points
        self._tree = None
        if points.shape[1] <= TREE_DIMENSIONS:
            self._tree = scipy.spatial.KDTree(points, balanced_tree=False, compact_nodes=False)

    def query(self, queries: Array, count: int) -> tuple[Array, Array]:
        """Return the (queries, count) distances and indices of the nearest points, in order."""
        count = min(count, len(self.points))
        if self._tree is not None:
            return self._tree.query(queries, range(1, count + 1), workers=thread_count())
        return self._search(queries, count, None)

    def own(self, count: int, approximate: bool = False) -> tuple[Array, Array]:
        """Query each point's nearest other points. The points must be distinct.

        With `approximate`, a large set in many dimensions is divided into cells, and each point
        is compared only with the `PROBES` cells nearest to it (Sivic and Zisserman, 2003).
        """
        if self._tree is not None:
            order = self._tree.indices  # the tree's order stays in cache
            distances, indices = self.query(self.points[order], count + 1)
            back = np.argsort(order)
            return distances[back, 1:], indices[back, 1:]
        is_large = approximate and len(self.points) > EXACT_POINTS
        distances, indices = self._search(
            self.points, count + 1, self._cells() if is_large else None
        )
        return distances[:, 1:], indices[:, 1:]

    @cached_property
    def _frame(self) -> tuple[Array, float]:
        """An origin and a unit under which float32 holds the points well."""
        sample = self.points[:: 1 + len(self.points) // 1000].astype(float)
        origin = sample.mean(axis=0)
        return origin.astype(self.points.dtype), float(np.abs(sample - origin).max()) or 1.0

    def _moved(self, points: Array, dtype: type) -> Array:
        origin, unit = self._frame
        moved = np.subtract(points, origin, dtype=np.result_type(points, origin, dtype))
        moved /= unit
        return moved.astype(dtype, copy=False)

    @cached_property
    def _single(self) -> Array:
        return self._moved(self.points, np.float32)

    def _cells(self) -> Array:
        """Return each point's (n, PROBES) nearest cells, from a few rounds of k-means."""
        points = self._single
        count = math.isqrt(len(points))
        sample = points[np.random.default_rng(0).choice(len(points), 30 * count, replace=False)]
        centres = sample[:count]
        for _ in range(CELL_ROUNDS):
            cell = _candidates(sample, centres, 1)[1][:, 0]
            members = sparse.csr_array((np.ones(len(cell), "f4"), (cell, np.arange(len(cell)))))
            sizes = members.sum(axis=1)
            centres = (members @ sample)[sizes > 0] / sizes[sizes > 0, None]
        return _candidates(points, centres, min(PROBES, len(centres)))[1]

    def _search(self, queries: Array, count: int, cells: Array | None) -> tuple[Array, Array]:
        """Rank candidates in float32, and again in float64 where rounding may have hidden one."""
        wanted = min(count + SPARE, len(self.points))
        distances = np.empty((len(queries), wanted))
        indices = np.empty((len(queries), wanted), np.intp)
        is_sure = np.ones(len(queries), bool)

        def keep(rows: Array, moved: Array, scores: Array, found: Array) -> None:
            margin = ROUNDING * np.einsum("ij,ij->i", moved, moved)
            is_sure[rows] = np.isfinite(scores[:, -1]) & (
                scores[:, -1] - scores[:, count - 1] > margin
            )
            indices[rows] = found

        def compare_all(start: int, stop: int) -> None:
            for first in range(start, stop, 8 * BLOCK):
                rows = np.arange(first, min(first + 8 * BLOCK, stop))
                moved = self._moved(queries[first : first + len(rows)], np.float32)
                keep(rows, moved, *_candidates(moved, points, wanted))

        with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
            points = self._single
            if cells is None:
                map_rows(compare_all, len(queries), BLOCK // 2)
            else:
                keep(np.arange(len(points)), points, *_candidates_in_cells(points, cells, wanted))
            if len(again := np.flatnonzero(~is_sure)):
                moved = self._moved(queries[again], np.float64)
                indices[again] = _candidates(moved, self._moved(self.points, np.float64), wanted)[1]
        _measure(queries, self.points, indices, distances)
        order = distances.argsort(axis=1, kind="stable")[:, :count]
        return np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)


def _candidates(queries: Array, points: Array, count: int) -> tuple[Array, Array]:
    """Return each query's `count` lowest scores ‖p‖²/2 − q·p, in order, and their points."""
    scores = np.full((len(queries), count), np.inf, points.dtype)
    found = np.zeros((len(queries), count), np.intp)
    halves, numbers = np.einsum("ij,ij->i", points, points) / 2, np.arange(len(points))

    def fill(start: int, stop: int) -> None:
        for first in range(start, stop, BLOCK):
            rows = np.arange(first, min(first + BLOCK, stop))
            for at in range(0, len(points), BLOCK):
                span = slice(at, at + BLOCK)
                products = queries[first : first + len(rows)] @ points[span].T
                _keep_lowest(products, halves[span], rows, numbers[span], scores, found)

    with serial_blas():
        map_rows(fill, len(queries), BLOCK)
    return scores, found


def _candidates_in_cells(points: Array, cells: Array, count: int) -> tuple[Array, Array]:
    """As `_candidates` of the points themselves, among the members of each one's `cells`."""
    scores = np.full((len(points), count), np.inf, points.dtype)
    found = np.zeros((len(points), count), np.intp)
    order = np.argsort(cells[:, 0], kind="stable")
    bounds = np.searchsorted(cells[order, 0], np.arange(cells.max() + 2))
    ordered = points[order]
    halves = np.einsum("ij,ij->i", ordered, ordered) / 2

    def fill(start: int, stop: int) -> None:
        probes = cells[order[start:stop]].ravel()
        by_cell = np.argsort(probes, kind="stable")
        askers = np.split(start + by_cell // cells.shape[1], np.bincount(probes).cumsum()[:-1])
        for cell, rows in enumerate(askers):
            span = slice(bounds[cell], bounds[cell + 1])
            for first in range(0, len(rows), BLOCK):
                some = rows[first : first + BLOCK]
                products = ordered[some] @ ordered[span].T
                _keep_lowest(products, halves[span], order[some], order[span], scores, found)

    map_rows(fill, len(points), EXACT_POINTS // 2)
    return scores, found


@kernel
def _keep_lowest(
    products: Array, halves: Array, rows: Array, numbers: Array, scores: Array, found: Array
) -> None:
    """Insert a block's scores into the sorted lists of its `rows`."""
    last = scores.shape[1] - 1
    for index in range(len(rows)):
        row = rows[index]
        worst = scores[row, last]
        for column in range(len(numbers)):
            score = halves[np.uint64(column)] - products[np.uint64(index), np.uint64(column)]
            if score < worst:
                at = last
                while at and scores[row, at - 1] > score:
                    scores[row, at], found[row, at] = scores[row, at - 1], found[row, at - 1]
                    at -= 1
                scores[row, at], found[row, at] = score, numbers[column]
                worst = scores[row, last]


def _measure(queries: Array, points: Array, indices: Array, distances: Array) -> None:
    def fill(start: int, stop: int) -> None:
        arrays = queries[start:stop], points, indices[start:stop], distances[start:stop]
        _squared_distances(*arrays, np.empty((1, WIDTH)))

    points = np.ascontiguousarray(points)
    map_rows(fill, len(queries), BLOCK)
    np.sqrt(distances, out=distances)


@kernel
def _squared_distances(
    queries: Array, points: Array, indices: Array, out: Array, lanes: Array
) -> None:
    width = points.shape[1]
    whole = width - width % WIDTH
    for row in range(len(queries)):
        for slot in range(indices.shape[1]):
            other, sums, total = indices[row, slot], zeros(lanes), 0.0
            for at in range(0, whole, WIDTH):
                ours, theirs = load(queries, row, at), load(points, other, at)
                step = subtract(like(lanes, ours), like(lanes, theirs))
                sums = add_product(sums, step, step)
            store(lanes, 0, 0, sums)
            for at in range(WIDTH):
                total += lanes[0, at]
            for at in range(whole, width):
                total += (np.float64(queries[row, at]) - points[other, at]) ** 2
            out[row, slot] = total
