"""What a brush stroke covers, and how far it spreads."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageDraw
from scipy import ndimage

from segment import editing
from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.image.runs import Runs
from segment.image.windows import Window, between, corners, shape_of, widened
from segment.labels.base import patch_between
from segment.selection import Repaint
from segment.state import ResultState

Action = Mapping[str, Any]

MOST_SAMPLES = 5000  # of the colours under a stroke
TOLERANCE = 2.5  # how unlike a stroke a pixel may be, in the stroke's own deviations


def brushed(result: ResultState, action: Action, label: int) -> ResultState:
    """A stroke takes a `label`, where 0 erases, and goes on to borders within its `spread`."""
    shape, pixels = result.source.shape, marked_pixels(result, action)
    values = np.full(len(pixels), label)
    if not label or not action["spread"]:
        return editing.edited(result, Repaint(Runs.of_pixels(shape, pixels, values, blank=-1)))
    corrected = editing.correct(result, Runs.of_pixels(shape, pixels, values))
    window, is_marked, is_near = _surroundings(result, action, pixels)
    before, after = result.labels.read(window), corrected.labels.read(window)
    is_taken = before != after
    if (is_taken & ~is_near).any():
        is_taken &= _like_the_marks(result, window, is_marked, is_taken & is_near)
    patch = patch_between(result.labels, [(window, np.where(is_taken, after, before))])
    return editing.edited(result, Repaint(patch))


def marked_pixels(result: ResultState, action: Action) -> Array:
    """The flat indices, in order, of the pixels under a stroke that can have a label."""
    source = result.source
    shape, plane = source.shape, range(math.prod(source.shape[:-2]))[action["plane"]]
    pixels = stroke_pixels(np.array(action["points"], float), float(action["radius"]), shape[-2:])
    pixels += plane * math.prod(shape[-2:])
    if source.is_timed:
        mask = source.read_or_blank((), plane // math.prod(source.space[:-2])).mask
    else:
        mask = source.mask
    pixels = pixels if mask is None else pixels[mask.take(pixels % mask.size)]
    if not len(pixels):
        raise InputError("the stroke lies outside the picture, or its mask")
    return pixels


def stroke_pixels(points: Array, radius: float, shape: tuple[int, ...]) -> Array:
    """The flat indices, in order, within `radius` of a path of (row, column) points."""
    radius = min(max(radius, 0.5), max(shape))
    points = np.floor(points.clip(-radius - 1, np.add(shape, radius)))
    low = np.clip(points.min(axis=0) - radius - 1, 0, shape).astype(int)
    high = np.clip(points.max(axis=0) + radius + 2, 0, shape).astype(int)
    rows, columns = np.nonzero(_drawn(points, radius, between(low, high)))
    return (rows + low[0]) * shape[1] + columns + low[1]


def _drawn(points: Array, radius: float, window: Window) -> Array:
    """The mask, in a window of a plane, of what lies within `radius` of a path."""
    rows, columns = shape_of(window)
    canvas = PIL.Image.new("L", (max(columns, 1), max(rows, 1)))
    pen, reach = PIL.ImageDraw.Draw(canvas), radius - 0.5
    path = (np.floor(points) - corners(window)[0])[:, ::-1]
    pen.line(path.ravel().tolist() + path[-1].tolist(), 1, max(round(2 * radius), 1))
    for x, y in path:
        pen.ellipse((x - reach, y - reach, x + reach, y + reach), 1)
    return np.asarray(canvas).view(bool)[:rows, :columns]


def _surroundings(
    result: ResultState, action: Action, pixels: Array
) -> tuple[Window, Array, Array]:
    """A window a little wider than a stroke's spread, and in it the marks and all within reach."""
    source = result.source
    spread = min(float(action["spread"]), max(source.shape))
    points = np.array(np.unravel_index(pixels, source.shape))
    depths = [int(spread * source.spacing[-1] / step) for step in source.spacing[:-2]]
    margin = [*[0] * source.is_timed, *depths, *[math.ceil(spread) + 2] * 2]
    window = widened(between(points.min(1), points.max(1) + 1), np.array(margin), source.shape)
    is_marked = np.zeros(shape_of(window), bool)
    is_marked[tuple(points - corners(window)[0][:, None])] = True
    reach = max(float(action["radius"]), 0.5) + spread
    is_near = _drawn(np.array(action["points"], float), reach, window[-2:]) | is_marked
    return window, is_marked, is_near


def _like_the_marks(result: ResultState, window: Window, is_marked: Array, allowed: Array) -> Array:
    """The marks, and the `allowed` pixels of their colour that are joined to them.

    This stops a spread that meets no border of the graph, as within a large superpixel.
    """
    image = result.source.read_or_blank(*result.source.in_space(window))
    values = image.pixels.reshape(*is_marked.shape, -1)
    own = values[is_marked].astype(np.float32)
    own = own[:: 1 + len(own) // MOST_SAMPLES]
    middle = np.median(own, axis=0)
    deviation = np.square(own - middle).sum(axis=1).mean()
    is_like = np.zeros_like(is_marked)
    is_like[allowed] = np.square(values[allowed] - middle).sum(axis=1) <= TOLERANCE**2 * deviation
    # A vote of each pixel's neighbours closes the pinholes that noise leaves.
    is_like = ndimage.uniform_filter(is_like * np.uint8(255), 3, axes=(-2, -1)) > 127
    kept = _joined_to((is_like & allowed) | is_marked, is_marked)
    return ~_joined_to(~kept, ~kept & ~allowed)  # which fills its holes


def _joined_to(mask: Array, seeds: Array) -> Array:
    """The connected parts of a mask that hold a seed."""
    pieces, count = ndimage.label(mask)
    return np.asarray((np.bincount(pieces[seeds], minlength=count + 1) > 0)[pieces])
