"""Upsamples superpixels from working size to full size, snapping their borders to edges."""

import math
from dataclasses import replace

import numpy as np

from segment._runtime.arrays import Array, best_of_each, linked, paint
from segment._runtime.kernels import kernel
from segment._runtime.threads import map_rows
from segment.image.runs import Runs
from segment.image.values import TOP_LEVEL, neighbour_differences
from segment.superpixels.borders import absorb
from segment.superpixels.rag import summed_pairs

TAPS = 4  # each pixel hears from TAPS × TAPS working pixels
SPREAD = 0.9


def _taps(full: int, small: int) -> tuple[Array, Array]:
    """Return the working rows or columns around each full-size one, and their weights."""
    centre = (np.arange(full) + 0.5) * small / full - 0.5
    taps = np.floor(centre).astype(np.int64)[:, None] + np.arange(TAPS) - (TAPS // 2 - 1)
    weights = np.exp(-0.5 * np.square((taps - centre[:, None]) / SPREAD)) - np.exp(-2 / SPREAD**2)
    return taps.clip(0, small - 1), (weights + 1e-4).astype(np.float32)


@kernel
def _vote(
    full: Array,
    small: Array,
    labels: Array,
    rows: Array,
    row_weights: Array,
    columns: Array,
    column_weights: Array,
    grain: float,
    voters: Array,
    votes: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    """Upsample rows of labels by a joint bilateral vote (Kopf et al., 2007)."""
    for y in range(start, stop):
        window, alone = -1, False
        for x in range(full.shape[1]):
            if columns[x, 0] + columns[x, TAPS - 1] != window:
                window, alone = columns[x, 0] + columns[x, TAPS - 1], True
                for tap in range(TAPS * TAPS):
                    voters[tap] = labels[rows[y, tap // TAPS], columns[x, tap % TAPS]] + 1
                    alone = alone and voters[tap] == voters[0]
            best, most = voters[0], 0.0
            if not alone:
                for tap in range(TAPS * TAPS):
                    i, j = np.uint32(rows[y, tap // TAPS]), np.uint32(columns[x, tap % TAPS])
                    contrast = grain
                    for channel in range(full.shape[2]):
                        change = float(full[y, x, channel]) - float(small[i, j, channel])
                        contrast += change * change
                    voter = np.uint32(voters[tap])
                    nearness = row_weights[y, tap // TAPS] * column_weights[x, tap % TAPS]
                    votes[voter] += nearness / (contrast * contrast)
                    if voter and votes[voter] > most:
                        best, most = voters[tap], votes[voter]
                for tap in range(TAPS * TAPS):
                    votes[np.uint32(voters[tap])] = 0
            out[y, x] = best


def _voted(labels: Array, small: Array, full: Array, mask: Array | None) -> Runs:
    """Upsample labels to full size, from 1, with 0 outside the mask."""
    grain = 4 * np.percentile(neighbour_differences(full, mask), 80) + TOP_LEVEL / 100
    taps = (*_taps(full.shape[0], small.shape[0]), *_taps(full.shape[1], small.shape[1]))
    voted = np.empty(full.shape[:2], np.int32)

    def fill(start: int, stop: int) -> None:
        scratch = np.empty(TAPS * TAPS, np.int32), np.zeros(labels.max() + 2)
        _vote(full, small, labels, *taps, float(grain) ** 2, *scratch, voted, start, stop)

    map_rows(fill, len(full), 16)
    if mask is not None:
        voted *= mask

    return Runs.of_rows(voted)


def upsample(labels: Array, small: Array, full: Array, mask: Array | None) -> tuple[Array, Array]:
    """Return connected full-size superpixels, and the working superpixel that each came from.

    `small` and `full` are the contrast-stretched image at the two sizes.
    """
    runs = _voted(labels, small, full, mask)
    ends, shared = _touching(runs)
    components = linked(ends[:, np.equal(*runs.values[ends])], len(runs.values))
    origin = np.empty(components.max() + 1, np.int32)
    origin[components] = runs.values - 1
    components = np.where(origin >= 0, np.cumsum(origin >= 0) - 1, -1)[components]
    origin, sizes = origin[origin >= 0], np.bincount(components + 1, runs.lengths)[1:]
    minor = np.ones(len(origin), bool)
    minor[best_of_each(origin, sizes)] = False
    groups = absorb(*summed_pairs(components[ends], shared), sizes, minor)
    leaders = best_of_each(groups, ~minor, sizes)
    return replace(runs, values=paint(components, groups, -1)).array(), origin[leaders]


def _touching(runs: Runs) -> tuple[Array, Array]:
    """Return the (2, n) pairs of a 2-D map's runs that touch, and how many faces they share."""
    starts, width, size = runs.starts, runs.shape[1], math.prod(runs.shape)
    breaks = np.sort(
        np.r_[starts[starts >= width], starts[starts < size - width] + width], kind="stable"
    )
    lengths = np.diff(breaks, append=size)
    breaks, lengths = breaks[lengths > 0], lengths[lengths > 0]
    stacked = np.searchsorted(starts, [breaks - width, breaks], "right") - 1
    right = np.flatnonzero(starts % width)
    return np.hstack([stacked, [right - 1, right]]), np.r_[lengths, np.ones(len(right))]
