"""Resamples images and label maps, so that a tile lands on the same grid as the whole image."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from segment._runtime.arrays import Array, axis_slices
from segment._runtime.kernels import kernel
from segment._runtime.threads import map_rows

NO_SHIFTS = (0, 0, 0, 0)
STEPS = (1, 1.25, 1.5, 1.75, 2)


def rounded_zoom(wanted: float) -> float:
    """Round a zoom to one of four steps an octave, so that small changes seldom alter it."""
    octave = 2.0 ** math.floor(math.log2(wanted))
    return octave * min(STEPS, key=lambda step: abs(math.log(step * octave / wanted)))


@lru_cache(maxsize=32)
def _taps(side: int, zoom: float, count: int, shift: float) -> tuple[Array, Array]:
    """Return the old pixels under each new pixel's tent filter, and their weights."""
    width = max(1 / zoom, 1)
    centres = (np.arange(count) + 0.5) / zoom - 0.5 + shift
    taps = np.floor(centres - width)[:, None] + 1 + np.arange(math.ceil(2 * width))
    weights = np.maximum(1 - np.abs(taps - centres[:, None]) / width, 0)
    weights /= weights.sum(axis=1, keepdims=True)
    return taps.clip(0, side - 1).astype(np.int32), weights.astype(np.float32)


@kernel
def _resample(
    values: Array, taps: Array, weights: Array, out: Array, start: int, stop: int
) -> None:
    """Resample a three-axis array along its middle axis."""
    for line in range(start, stop):
        for new in range(len(taps)):
            for inner in range(values.shape[2]):
                out[line, new, inner] = 0
            for tap in range(taps.shape[1]):
                old, weight = np.uint32(taps[new, tap]), weights[new, tap]
                for inner in range(values.shape[2]):
                    out[line, new, inner] += weight * values[line, old, inner]


def zoomed(
    values: Array,
    zooms: Sequence[float],
    shape: Sequence[int] = (),
    shifts: Sequence[float] = NO_SHIFTS,
) -> Array:
    """Resample the leading axes linearly, as float32, to `shape` or to what covers them.

    The new grid starts `shifts` old pixels in.
    """
    values = np.ascontiguousarray(values, np.float32)
    shape = shape or [
        math.ceil(side * zoom - 1e-9) for side, zoom in zip(values.shape, zooms, strict=False)
    ]
    # The last axis is the slowest to resample, so that is done while the others are short.
    for axis in sorted(
        range(len(zooms)), key=lambda axis: (zooms[axis] > 1, -axis if zooms[axis] > 1 else axis)
    ):
        if zooms[axis] != 1 or shifts[axis] or shape[axis] != values.shape[axis]:
            lines = values.reshape(math.prod(values.shape[:axis]), values.shape[axis], -1)
            out = np.empty((len(lines), shape[axis], lines.shape[2]), np.float32)
            taps = _taps(values.shape[axis], zooms[axis], shape[axis], shifts[axis])
            map_rows(partial(_resample, lines, *taps, out), len(lines), 200_000 // out[0].size)
            values = out.reshape(*values.shape[:axis], shape[axis], *values.shape[axis + 1 :])
    return values


def _nearest(
    labels: Array, zooms: Sequence[float], shape: Sequence[int], shifts: Sequence[float]
) -> Array:
    """Resample labels by nearest neighbour."""
    for axis in reversed(range(len(zooms))):
        under = ((np.arange(shape[axis]) + 0.5) / zooms[axis] + shifts[axis] + 1e-9).astype(np.intp)
        labels = labels.take(under, axis, mode="clip")
    return labels


@kernel
def _vote(
    labels: Array,
    rows: Array,
    downs: Array,
    columns: Array,
    acrosses: Array,
    out: Array,
    start: int,
    stop: int,
) -> None:
    for y in range(start, stop):
        for x in range(out.shape[1]):
            if out[y, x] < 0:
                continue
            best, most = -1, 0.0
            for tap in range(9):
                label = labels[rows[y, tap // 3], columns[x, tap % 3]]
                if label >= 0 and label != best:
                    votes = 0.0
                    for other in range(9):
                        if labels[rows[y, other // 3], columns[x, other % 3]] == label:
                            votes += downs[y, other // 3] * acrosses[x, other % 3]
                    if votes > most:
                        best, most = label, votes
            out[y, x] = best


def _spline(side: int, zoom: float, count: int, shift: float) -> tuple[Array, Array]:
    centres = (np.arange(count) + 0.5) / zoom - 0.5 + shift
    taps = np.floor(centres + 0.5 + 1e-9)[:, None] + [-1, 0, 1]
    apart = np.abs(taps - centres[:, None])
    weights = np.where(apart < 0.5, 0.75 - apart**2, (1.5 - apart) ** 2 / 2 + 1e-9)
    return taps.clip(0, side - 1).astype(np.int32), weights


def zoomed_labels(
    labels: Array, zooms: Sequence[float], wanted: Array, shifts: Sequence[float] = NO_SHIFTS
) -> Array:
    """Resample labels from 0 to the grid of `wanted`, with −1 where it is false or none is near."""
    if labels.ndim != 2:
        grown = labels.copy()
        for here, there in map(axis_slices, range(labels.ndim)):
            for empty, other in ((here, there), (there, here)):
                np.copyto(grown[empty], labels[other], where=grown[empty] < 0)
        return np.where(wanted, _nearest(grown, zooms, wanted.shape, shifts), -1)
    out = wanted.astype(np.int32) - 1
    rows, columns = map(_spline, labels.shape, zooms, out.shape, shifts)
    map_rows(partial(_vote, labels, *rows, *columns, out), len(out), 100_000 // out.shape[1])
    return out
