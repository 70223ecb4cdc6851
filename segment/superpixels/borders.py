"""The adjacency of a label map's regions, and cue means over the regions and their borders."""

import math

import numpy as np
from scipy import sparse

from segment._runtime.arrays import Array, axis_slices, best_of_each, linked
from segment.superpixels.rag import Means, averaged, averaging, unique_pairs


def faces(labels: Array) -> tuple[Array, Array]:
    """Find adjacent pixels with different labels ≥ 0: their (2, faces) flat indices, and axes."""
    found, axes = [], []
    for axis in range(labels.ndim):
        here, there = axis_slices(axis)
        differs = np.zeros(labels.shape, bool)
        np.not_equal(labels[here], labels[there], out=differs[here])
        first = np.flatnonzero(differs)
        both = np.stack([first, first + math.prod(labels.shape[axis + 1 :])])
        found.append(both[:, labels.take(both).min(axis=0) >= 0])
        axes.append(np.full(found[-1].shape[1], axis, np.int8))
    return np.concatenate(found, axis=1), np.concatenate(axes)


def cells_under(pixels: Array, shape: tuple[int, ...], grid: tuple[int, ...]) -> Array:
    """Return the cell of `grid` under each flat pixel index, where both span one picture."""
    if grid == shape:
        return pixels
    flat = np.zeros_like(pixels)
    for index, side, cells in zip(
        np.unravel_index(pixels.ravel(), shape), shape, grid, strict=True
    ):
        flat = flat * cells + (2 * index.reshape(pixels.shape) + 1) * cells // (2 * side)
    return flat


def border_means(labels: Array, face_areas: Array, maps: Means) -> tuple[Array, Array, Means]:
    """Return the adjacent pairs of labels, their borders' lengths, and each map's mean on them."""
    pixels, axes = faces(labels)
    pairs, which = unique_pairs(*labels.take(pixels))
    grids = {values.shape[:-1] for values in maps.values()}
    cells = {grid: cells_under(pixels, labels.shape, grid) for grid in grids}
    samples = {}
    for name, values in maps.items():
        flat = values.reshape(-1, values.shape[-1])
        samples[name] = flat.take(cells[values.shape[:-1]], axis=0).max(axis=0)
    if not maps:
        return pairs, np.bincount(which, face_areas[axes]), {}
    length, across = averaging(which, face_areas[axes])
    return pairs, length, averaged(across, samples)


def touching(labels: Array) -> Array:
    """Return the (2, n) pairs of labels ≥ 0 that share a face."""
    return unique_pairs(*labels.take(faces(labels)[0]))[0]


def region_means(labels: Array, maps: Means) -> tuple[Array, Means]:
    """Return each label's centroid, and each map's mean over each label."""
    flat, count = labels.reshape(-1), labels.max() + 1
    means: dict[str, Array] = {}
    for grid in {labels.shape} | {values.shape[:-1] for values in maps.values()}:
        if grid == labels.shape:  # one column per pixel needs no sorting
            indptr = np.arange(flat.size + 1, dtype=np.int32)
            arrays = (flat >= 0).astype(np.float32), np.maximum(flat, 0), indptr
            members = sparse.csc_array(arrays, (count, flat.size))
        else:
            steps = [
                (2 * np.arange(side) + 1) * cells // (2 * side) * math.prod(grid[axis + 1 :])
                for axis, (side, cells) in enumerate(zip(labels.shape, grid, strict=True))
            ]
            cell = np.asarray(sum(np.ix_(*steps))).reshape(-1)
            runs = np.flatnonzero(np.r_[True, (flat[1:] != flat[:-1]) | (cell[1:] != cell[:-1])])
            lengths = np.diff(runs, append=flat.size).astype(np.float32) * (flat[runs] >= 0)
            members = sparse.csr_array(
                (lengths, (np.maximum(flat[runs], 0), cell[runs])), (count, math.prod(grid))
            )
        area = (members @ np.ones(members.shape[1], np.float32))[:, None]
        means |= {
            name: members @ values.reshape(-1, values.shape[-1]) / area
            for name, values in maps.items()
            if values.shape[:-1] == grid
        }
        if grid == labels.shape:
            places: tuple[Array, ...] = np.indices(grid, np.float32, sparse=True)
            sums = [members @ np.broadcast_to(axis, grid).reshape(-1) for axis in places]
            position = np.column_stack(sums) / area
    return position, dict(sorted(means.items()))


def absorb(pairs: Array, pull: Array, sizes: Array, minor: Array) -> Array:
    """Merge each `minor` region into a neighbour, and return the new labels from 0.

    A region joins the already settled neighbour with the greatest `pull`. Where a whole component
    is minor, its largest region takes the rest.
    """
    n = len(sizes)
    settled = ~minor
    settled[best_of_each(linked(pairs, n), ~minor, sizes)] = True
    owner = np.arange(n)
    ends, pull = np.concatenate([pairs, pairs[::-1]], axis=1), np.tile(pull, 2)
    while not settled.all():
        waiting = ~settled[ends[0]]
        ends, pull = ends[:, waiting], pull[waiting]
        ready = settled[ends[1]]
        votes = sparse.csr_array(
            (pull[ready], (ends[0, ready], owner[ends[1, ready]])), (n, n)
        ).tocoo()
        best = best_of_each(votes.row, votes.data)
        owner[votes.row[best]] = votes.col[best]
        settled[votes.row[best]] = True
    return np.unique(owner, return_inverse=True)[1]
