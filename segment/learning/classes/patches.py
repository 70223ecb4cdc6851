"""DINOv2's features of an image of any size, from overlapping views that depend on it alone."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import PIL.Image

from segment._runtime.arrays import Array
from segment.image.view import resize
from segment.image.windows import Window, between, corners, shape_of, within
from segment.image.zoom import rounded_zoom
from segment.learning.classes.grids import Grid, cells_under
from segment.models.dino import DEVIATION, MEAN, PATCHES, load_transformer
from segment.models.hub import DEFAULT_MODEL

CHANNELS, NATIVE_PATCH = 384, 14  # of `DEFAULT_MODEL`
LEAST_PATCH, MOST_PATCH = 10, 48  # in the image's pixels
WELL_LIT = 0.45  # a mean brightness


@dataclass(frozen=True)
class Viewing:
    """How many of DINOv2's `layers` are run, on views of at most a `side`, in patches."""

    layers: int
    side: int
    overlap: int


# The last layer knows kinds of thing, and needs their surroundings. A middle one tells textures
# better, most of all in small views, and takes about half the time for each patch.
FOR_THINGS, FOR_TEXTURES = Viewing(12, 50, 6), Viewing(6, 16, 1)


def patch_size_for(shapes: Sequence[Sequence[int]]) -> float:
    """Return the pixels across a patch: a small picture is one view, and a large one is more."""
    size = math.sqrt(np.median([math.prod(shape) for shape in shapes]) / PATCHES)
    size = min(size, math.sqrt(NATIVE_PATCH * size))
    return rounded_zoom(min(max(size, LEAST_PATCH), MOST_PATCH))


def describe(values: Array, patches: tuple[int, ...], layers: int) -> Array:
    """Return the features of channels from 0 to 1 after some `layers`, on a grid of `patches`."""
    transformer = load_transformer(DEFAULT_MODEL)
    transformer = replace(transformer, layers=transformer.layers[:layers])
    channels = values.shape[-1]
    groups = np.array_split(np.arange(max(channels, 3)) % channels, 3)
    means = [np.isin(np.arange(channels), group) / len(group) for group in groups]
    picture = (values @ np.transpose(means).astype(np.float32)).clip(0, 1)
    # The model knows well-lit pictures, so a dark one is brightened.
    picture **= max(math.log(WELL_LIT) / math.log(np.clip(picture.mean(), 1e-6, WELL_LIT)), 0.5)
    shape = tuple(count * transformer.patch_size for count in patches)
    picture = resize(picture, shape, PIL.Image.Resampling.BICUBIC)
    return transformer.forward((picture - MEAN) / DEVIATION, is_sparse=True)[:, :, -1].copy()


def patches_under(
    window: Window,
    shape: Sequence[int],
    patch_size: float,
    viewing: Viewing,
    described: Callable[[Window, tuple[int, ...]], Array],
) -> Grid:
    """Return the features under a window of an image, blended where views overlap.

    `described` gives those of a window of pixels, on a grid of so many patches.
    """
    counts = np.maximum(np.rint(np.divide(shape, patch_size)), 2).astype(int)
    cell = np.divide(shape, counts)
    first, stops = corners(cells_under(window, cell))
    wanted = between(first, np.minimum(stops, counts))
    total = np.zeros((*shape_of(wanted), CHANNELS), np.float32)
    weights = np.zeros((*shape_of(wanted), 1), np.float32)
    for view in itertools.product(*map(partial(_views, viewing), counts.tolist(), wanted)):
        pixels = between(*(np.rint(corner * cell) for corner in corners(view)))
        features = described(pixels, shape_of(view))
        tapers = (_taper(length, viewing.overlap) for length in shape_of(view))
        weight = np.outer(*tapers)[within(wanted, view)][..., None]
        total[within(view, wanted)] += weight * features[within(wanted, view)]
        weights[within(view, wanted)] += weight
    return Grid(total / weights, first, cell)


def _views(viewing: Viewing, count: int, wanted: slice) -> list[slice]:
    """Cover an axis of `count` patches with equal views, and return those that meet `wanted`."""
    views = max(math.ceil((count - viewing.overlap) / (viewing.side - viewing.overlap)), 1)
    length = math.ceil((count + (views - 1) * viewing.overlap) / views)
    starts = np.rint(np.linspace(0, count - length, views)).astype(int)
    starts = starts[(starts < wanted.stop) & (starts + length > wanted.start)]
    return [slice(start, start + length) for start in starts.tolist()]


def _taper(length: int, overlap: int) -> Array:
    inwards = np.minimum(np.arange(length), np.arange(length)[::-1]) + 1
    return np.minimum(inwards, overlap + 1).astype(np.float32)
