"""Runs a U-Net on planes of any size, in overlapping tiles that share the cores."""

import itertools
import math

import numpy as np

from segment._runtime.arrays import Array
from segment._runtime.threads import map_threads
from segment.models.runtime import Model, run

STRIDE = 16  # of the coarsest level
TILE, HALO = 1280, 96  # the longest side of a tile, and how far the network sees around it
BATCH_PIXELS = 100_000  # small planes go through together, up to this many pixels
HALVED_PIXELS = 200_000  # a plane larger than this is worth two tiles, despite their overlap


def padded(planes: Array) -> Array:
    """Extend (planes, rows, columns, channels) by their edges to a multiple of `STRIDE`."""
    spare = [(0, -side % STRIDE) for side in planes.shape[1:3]]
    return np.pad(planes, [(0, 0), *spare, (0, 0)], "edge") if np.any(spare) else planes


def predict_maps(model: Model, planes: Array, n_maps: int) -> Array:
    """Predict (maps, planes, rows, columns) from (planes, rows, columns, channels)."""
    count, rows, columns, _ = planes.shape
    found = np.empty((n_maps, count, rows, columns), np.float32)
    step = max(1, BATCH_PIXELS // (rows * columns))
    high, wide = _tile_shape(rows, columns, is_alone=count == 1)

    def predict(place: tuple[int, int, int]) -> None:
        first, top, left = place
        y, x = max(top - HALO, 0), max(left - HALO, 0)
        window = planes[first : first + step, y : top + high + HALO, x : left + wide + HALO]
        maps = _maps(model, padded(window)).swapaxes(0, 1)[:n_maps]
        own = found[:, first : first + step, top : top + high, left : left + wide]
        own[:] = maps[:, :, top - y :, left - x :][:, :, : own.shape[2], : own.shape[3]]

    map_threads(
        predict,
        itertools.product(range(0, count, step), range(0, rows, high), range(0, columns, wide)),
    )
    return found


def _maps(model: Model, planes: Array) -> Array:
    maps = run(model, planes)[0]
    if model.is_run_twice:
        maps = (maps + run(model, planes[:, ::-1, ::-1])[0][..., ::-1, ::-1]) / 2
    return maps


def _tile_shape(rows: int, columns: int, is_alone: bool) -> list[int]:
    sides = np.array([rows, columns])
    counts = -(-sides // TILE)
    if is_alone and counts.prod() % 2 and rows * columns > HALVED_PIXELS:
        counts[np.argmax(sides / counts)] += 1  # an even number keeps two cores busy to the end
    return [STRIDE * math.ceil(side / STRIDE) for side in sides / counts]
