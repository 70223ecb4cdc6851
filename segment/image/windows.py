"""Windows, the rectangular parts in which a large image is read: a slice along each axis."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

Window = tuple[slice, ...]

BLOCKS = {2: (2048, 2048), 3: (64, 512, 512)}  # in which a whole image is passed over


def between(starts: Iterable[int], stops: Iterable[int]) -> Window:
    return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))


def whole(shape: Sequence[int]) -> Window:
    return between([0] * len(shape), shape)


def corners(window: Window) -> tuple[np.ndarray, np.ndarray]:
    return np.array([span.start for span in window]), np.array([span.stop for span in window])


def shape_of(window: Window) -> tuple[int, ...]:
    return tuple(span.stop - span.start for span in window)


def tiling(shape: Sequence[int], tile: Sequence[int]) -> list[Window]:
    """The windows of size `tile` that cover `shape`, in raster order."""
    spans = (
        [slice(start, min(start + step, side)) for start in range(0, side, step)]
        for side, step in zip(shape, tile, strict=True)
    )
    return list(itertools.product(*spans))


def widened(window: Window, margin: int | np.ndarray, shape: Sequence[int] | np.ndarray) -> Window:
    starts, stops = corners(window)
    return between(np.maximum(starts - margin, 0), np.minimum(stops + margin, shape))


def within(window: Window, outer: Window) -> Window:
    """The part of `window` that lies in `outer`, counted from its corner."""
    (starts, stops), (first, last) = corners(window), corners(outer)
    return between(starts.clip(first, last) - first, stops.clip(first, last) - first)


def shrunk(window: Window, factors: Sequence[int] | np.ndarray) -> Window:
    """The cells that a window touches, on a grid that is `factors` times as coarse."""
    starts, stops = corners(window)
    return between(starts // factors, -(-stops // factors))
