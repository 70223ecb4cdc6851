"""Moments of each region, which can be summed over an image's tiles and turned into measures."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage
from skimage import measure

from segment._runtime.arrays import Array
from segment.image.ground import Ground
from segment.image.runs import Runs
from segment.image.source import Image
from segment.image.windows import Window, between, corners, whole, widened
from segment.labels.base import Segments

MARGIN = 6  # how far beyond a part its outlines must be seen
CHUNK = 1 << 20
# The length that a border pixel adds, by 2 × its side and 10 × its corner neighbours on the
# border (Benkrid and Crookes, 2000), as scikit-image's `perimeter` has it.
STEP_LENGTHS = np.zeros(50)
STEP_LENGTHS[[4, 6, 14, 16, 24, 26]] = 1
STEP_LENGTHS[[20, 32]] = math.sqrt(2)
STEP_LENGTHS[[12, 22]] = (1 + math.sqrt(2)) / 2


@dataclass(frozen=True, eq=False)
class Moments:
    """The area, bounding box, moments and outline of each region, with a row for each of `ids`.

    Attributes
    ----------
    low, high : (regions, axes) arrays
        The box, inclusive.
    means : (regions, axes + channels) array
        Of the places and then the values.
    squares : (regions, axes² + channels) array
        The sums of products of their distances from those means.
    outlines : (regions, 2) array
        The perimeter or surface, in pixels and in the image's unit.
    ground_area : (regions,) array
        The area on a map's `Ground`, or else in pixels.
    """

    ids: Array
    area: Array
    low: Array
    high: Array
    means: Array
    squares: Array
    outlines: Array
    ground_area: Array

    @classmethod
    def of(
        cls,
        labels: Array,
        image: Image,
        core: Window = (),
        start: Array | int = 0,
        ground: Ground | None = None,
    ) -> "Moments":
        """Measure the window `core` of the labels, with pixels `image`, at the offset `start`."""
        core = core or whole(labels.shape)
        segments = Segments.of(Runs.of(labels[core]))
        axes = labels.ndim
        index, pixels = segments.index.reshape(-1), image.pixels.reshape(-1, image.pixels.shape[-1])
        count = len(segments.ids)

        def sums(terms: Callable[[Array, Array], Iterable[Array | None]]) -> Array:
            total: Any = 0
            for first in range(0, len(index), CHUNK):
                inside = first + np.flatnonzero(index[first : first + CHUNK])
                own = index[inside].astype(np.intp) - 1
                colours = np.nan_to_num(pixels[inside].T.astype(float), posinf=0, neginf=0)
                values = np.vstack([*np.unravel_index(inside, image.shape), colours])
                partial = [np.bincount(own, term, count) for term in terms(own, values)]
                total += np.array(partial, float)
            return np.transpose(total)

        area, *totals = sums(lambda _, values: [None, *values]).T
        means = np.transpose(totals) / area[:, None]
        squares = sums(lambda own, values: _products(values - means.T[:, own], axes))
        boxes = np.array([corners(box) for box in segments.boxes], int)
        boxes = boxes.reshape(count, 2, axes) + start
        means[:, :axes] += start
        if ground:
            outlines = _ground_outlines(labels, core, segments, ground, start)
            covered = sums(lambda _, values: [ground.areas_at(values[:axes].T + start)])[:, 0]
        else:
            outlines, covered = _outlines(labels, core, segments, np.array(image.spacing)), area
        box = boxes[:, 0], boxes[:, 1] - 1
        return cls(segments.ids, area, *box, means, squares, outlines, covered)

    def among(self, low: int, high: int) -> "Moments":
        """Keep the regions whose labels lie from `low` up to, but not including, `high`."""
        kept = (self.ids >= low) & (self.ids < high)
        return Moments(*(each[kept] for each in vars(self).values()))

    @classmethod
    def together(cls, parts: Sequence["Moments"]) -> "Moments":
        """Combine the moments of an image's parts."""
        all_ = cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
        order, axes = np.argsort(all_.ids, kind="stable"), all_.low.shape[1]
        ids, firsts = np.unique(all_.ids[order], return_index=True)
        if len(ids) == 0:
            return all_

        def reduced(values: Array, how: np.ufunc = np.add) -> Array:
            return how.reduceat(values[order], firsts)

        area, weights = reduced(all_.area), all_.area[:, None]
        means = reduced(all_.means * weights) / area[:, None]
        offsets = all_.means - means[np.searchsorted(ids, all_.ids)]
        squares = reduced(all_.squares + weights * np.transpose(list(_products(offsets.T, axes))))
        box = reduced(all_.low, np.minimum), reduced(all_.high, np.maximum)
        return cls(
            ids, area, *box, means, squares, reduced(all_.outlines), reduced(all_.ground_area)
        )


def _products(offsets: Array, axes: int) -> Iterator[Array]:
    yield from (offsets[i] * offsets[j] for i, j in np.ndindex(axes, axes))
    yield from (each * each for each in offsets[axes:])


def _outlines(labels: Array, core: Window, segments: Segments, spacing: Array) -> Array:
    is_even = bool(np.ptp(spacing) == 0)
    if labels.ndim == 2:
        plain = _perimeters(labels, core, segments.ids)
        if is_even:
            return np.outer(plain, [1, spacing[0]])
    found = np.zeros((len(segments.ids), 2))
    for row, (facets, _) in zip(found, _facets(labels, core, segments), strict=True):
        for column, steps in enumerate((1, spacing)):
            edges = (facets[:, 1:] - facets[:, :1]) * steps
            spans = edges[:, 0] if labels.ndim == 2 else np.cross(edges[:, 0], edges[:, 1]) / 2
            row[column] = np.linalg.norm(spans, axis=1).sum()
    if labels.ndim == 2:
        found[:, 0] = plain
    return found


def _ground_outlines(
    labels: Array, core: Window, segments: Segments, ground: Ground, start: Array | int
) -> Array:
    """Each perimeter in pixels, and that times its outline's mean stretch on the ground."""
    plain = _perimeters(labels, core, segments.ids)
    stretches = np.zeros(len(plain))
    for row, (facets, owners) in enumerate(_facets(labels, core, segments)):
        if len(facets):
            edges = facets[:, 1] - facets[:, 0]
            lengths = ground.lengths_of(edges, owners + start)
            stretches[row] = lengths.sum() / np.linalg.norm(edges, axis=1).sum()
    return np.column_stack([plain, plain * stretches])


def _facets(labels: Array, core: Window, segments: Segments) -> Iterator[tuple[Array, Array]]:
    """For each region, the facets of its outline that lie in `core`, and their pixels in it."""
    start, stop = corners(core)
    for name, box in zip(segments.ids, segments.boxes, strict=True):
        window = widened(between(*(corners(box) + start)), MARGIN, labels.shape)
        facets, owners = _smoothed_outline(labels[window] == name)
        owners += corners(window)[0]
        inside = ((owners >= start) & (owners < stop)).all(axis=1)
        yield facets[inside], owners[inside] - start


def _perimeters(labels: Array, core: Window, ids: Array) -> Array:
    padded = np.pad(labels, 1)
    inner = padded[1:-1, 1:-1]
    differs = (inner != padded[:-2, 1:-1]) | (inner != padded[2:, 1:-1])
    differs |= (inner != padded[1:-1, :-2]) | (inner != padded[1:-1, 2:])
    inner *= differs
    y, x = np.array(np.nonzero(inner[core])) + corners(core)[0][:, None] + 1
    own, codes = padded[y, x], np.zeros(len(y), int)
    for down, right in itertools.product((-1, 0, 1), repeat=2):
        codes += (0, 2, 10)[abs(down) + abs(right)] * (padded[y + down, x + right] == own)
    return np.bincount(np.searchsorted(ids, own), STEP_LENGTHS[codes], len(ids))


def _smoothed_outline(inside: Array) -> tuple[Array, Array]:
    """Return the vertices of a mask's outline segments or triangles, and the pixel of each."""
    padded = np.pad(inside, 2)
    # Smoothed, as the steps of a slanted outline would add a tenth to it; but kept to its side.
    blurred = ndimage.gaussian_filter(padded.astype(np.float32), 0.8, mode="constant")
    field = np.where(padded, np.maximum(blurred, 0.55), np.minimum(blurred, 0.45))
    if inside.ndim == 2:
        lines = measure.find_contours(field, 0.5)
        facets = np.concatenate([np.stack([line[:-1], line[1:]], axis=1) for line in lines])
    else:
        points, faces, *_ = measure.marching_cubes(field, 0.5)
        facets = points[faces].astype(float)
    around = facets.mean(axis=1).astype(int)[:, None] + list(np.ndindex((2,) * inside.ndim))
    owners = around[np.arange(len(around)), padded[tuple(around.T)].argmax(axis=0)]
    return facets, owners - 2
