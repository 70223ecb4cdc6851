"""Turns polygons, lines and masks into spans of pixels, and paints those as labels.

Spans are an (n, 2) array of the flat indices at which runs of pixels start and stop. So a shape
costs as much as its outline, and an image may be larger than memory. Points are x and y, with 0
at the first pixel's corner, and a `size` is rows and columns.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from segment._runtime.arrays import Array
from segment.image.runs import Runs, ranges

Size = Sequence[int]


def joined(spans: Iterable[Array]) -> Array:
    """The spans of several shapes as those of one. They may overlap."""
    return np.concatenate([np.empty((0, 2), np.int64), *spans])


def area_of(spans: Array) -> int:
    return int(np.sum(spans[:, 1] - spans[:, 0]))


def polygon_spans(rings: Sequence[Array], size: Size) -> Array:
    """The pixels whose centres lie within an odd number of the rings, as GDAL fills them."""
    starts = np.concatenate(rings)
    ends = np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])
    # Neighbours that share an edge must round it alike, whichever way they run along it.
    is_down = (starts[:, 1] < ends[:, 1])[:, None]
    upper, lower = np.where(is_down, starts, ends), np.where(is_down, ends, starts)
    first, last = (
        np.ceil(each[:, 1] - 0.5).clip(0, size[0]).astype(np.int64) for each in (upper, lower)
    )
    rows, edges = ranges(first, last - first), np.arange(len(first)).repeat(last - first)
    (x, y), (across, down) = upper[edges].T, (lower - upper)[edges].T
    crossings = x + (rows + 0.5 - y) * across / down
    columns = np.floor(crossings + 0.5).clip(0, size[1]).astype(np.int64)
    return np.sort(rows * size[1] + columns).reshape(-1, 2)


def box_spans(corner: Sequence[float], opposite: Sequence[float], size: Size) -> Array:
    """The pixels whose centres lie in an upright rectangle."""
    ring = [corner, (opposite[0], corner[1]), opposite, (corner[0], opposite[1])]
    return polygon_spans([np.array(ring, float)], size)


def line_spans(starts: Array, ends: Array, size: Size) -> Array:
    """Lines of one pixel's width from each of some points to another, which may be itself."""
    starts, ends = np.floor(starts), np.floor(ends)
    is_steep = np.abs(ends - starts)[:, 1] > np.abs(ends - starts)[:, 0]
    # From left to right, with ties towards the start, as OpenCV draws them.
    is_back = (ends[:, 0] < starts[:, 0])[:, None]
    starts, ends = np.where(is_back, ends, starts), np.where(is_back, starts, ends)
    lines, axis = np.arange(len(starts)), is_steep.astype(int)
    low, high = np.sort([starts[lines, axis], ends[lines, axis]], axis=0)
    sides = np.where(is_steep, *size)
    first, last = low.clip(0, sides).astype(np.int64), (high + 1).clip(0, sides).astype(np.int64)
    owners = lines.repeat(last - first)
    steps = np.abs(ranges(first, last - first) - starts[lines, axis][owners])
    moves = (ends - starts)[owners] * steps[:, None] / np.maximum(high - low, 1)[owners, None]
    points = starts[owners] + np.sign(moves) * np.ceil(np.abs(moves) - 0.5)
    x, y = points[((points >= 0) & (points < size[::-1])).all(axis=1)].astype(np.int64).T
    return (y * size[1] + x)[:, None] + np.array([0, 1])


def mask_spans(mask: Array, corner: Sequence[int], size: Size) -> Array:
    """The true pixels of a mask whose first pixel is at the x and y of `corner`."""
    rows, columns = np.nonzero(np.diff(np.pad(mask.astype(bool), ((0, 0), (1, 1))), axis=1))
    rows, columns = rows + corner[1], (columns + corner[0]).clip(0, size[1])
    return (rows * size[1] + columns)[(rows >= 0) & (rows < size[0])].reshape(-1, 2)


def spans_by_rows(changes: Array, size: Size) -> Array:
    """The spans of a shape that starts or stops at these indices, counted down the columns."""
    rows, columns = size
    # A span along a row starts or stops wherever a pixel differs from the one to its left.
    places, counts = np.unique(np.append(changes, changes + rows), return_counts=True)
    starts, stops = places[counts % 2 == 1].reshape(-1, 2).T
    column, row = np.divmod(ranges(starts, stops - starts), rows)
    return np.sort(row * columns + column).reshape(-1, 2)


def painted(shape: tuple[int, ...], shapes: Sequence[Array], labels: Sequence[int]) -> Runs:
    """A map in which each shape's spans have its label, and later ones cover earlier ones."""
    edges = np.unique(np.append(joined(shapes), [0, math.prod(shape)]))
    values = np.zeros(len(edges) - 1, np.int32)
    for spans, label in zip(shapes, labels, strict=True):
        first, last = np.searchsorted(edges, spans).T
        values[ranges(first, last - first)] = label
    return Runs.of_spans(shape, edges[:-1], edges[1:], values)
