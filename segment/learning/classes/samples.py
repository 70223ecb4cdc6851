"""Draws pixels from the examples, and computes their features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segment._runtime.arrays import Array
from segment.image.windows import Window, corners, shape_of, whole
from segment.learning.classes.features import Extractor, FeatureCache, divided
from segment.learning.examples import Example, Progress

MOST_MARKED, ANYWHERE = 48_000, 6000
CELL = 4  # marks within a cell of this many pixels across say much the same
PART = 32  # the side of the squares that are held out whole


@dataclass(frozen=True, eq=False)
class Samples:
    """Features of marked pixels, in which rare classes are over-represented, and of any pixels.

    Attributes
    ----------
    rows : (count, features) array
    targets, examples, parts : int arrays
        Each row's class from 0, its example, and the square of that in which it lies.
    weights : array
        How many marked pixels each row stands for.
    anywhere : (count, features) array
        Of pixels that were drawn evenly, marked or not.
    filters : array
        The kind and the σ of each filter. Their responses come first, and DINOv2's features follow.
    cells : int
        How many small cells hold a mark.
    """

    rows: Array
    targets: Array
    examples: Array
    parts: Array
    weights: Array
    anywhere: Array
    filters: Array
    cells: int


def marks_in(example: Example, window: Window = ()) -> Array:
    """Return an example's class numbers, with 0 where it is unmarked or masked out."""
    labels, mask = example.labels[window], example.image.mask
    return np.where(labels > 0 if mask is None else (labels > 0) & mask[window], labels, 0)


def draw_samples(
    examples: Sequence[Example],
    classes: Array,
    counts: Array,
    extractor: Extractor,
    cache: FeatureCache,
    seed: int,
    progress: Progress,
) -> Samples:
    """Sample the marks of `classes`, which have `counts` pixels. Unmarked blocks are not read."""
    rng = np.random.default_rng(seed)
    rates = np.minimum(MOST_MARKED / np.sqrt(counts).sum() / np.sqrt(counts), 1)
    blocks = [
        (number, window)
        for number, example in enumerate(examples)
        for window in divided(whole(example.image.shape))
        if marks_in(example, window).any()
    ]
    columns, anywhere, cells = [], [], 0
    for done, (number, window) in enumerate(blocks):
        progress("features", done, len(blocks))
        image = examples[number].image
        block = extractor.block(image, window, None, extractor.scaling.gain_for(image), cache)
        marks, corner = marks_in(examples[number], window), corners(window)[0]
        marked = np.flatnonzero(marks)
        cells += _count_cells(marks > 0)
        targets = np.searchsorted(classes, marks.ravel()[marked])
        kept = rng.random(len(marked)) < rates[targets]
        points = np.column_stack(np.unravel_index(marked[kept], marks.shape)) + corner
        squares = -(-np.array(image.shape) // PART)
        parts = np.ravel_multi_index(tuple(points.T // PART), squares) + (number << 40)
        columns.append((block.at(points), targets[kept], np.full(len(points), number), parts))

        inside = np.flatnonzero(np.ones(marks.shape, bool) if block.mask is None else block.mask)
        drawn = np.sort(rng.choice(inside, -(-ANYWHERE // len(blocks))))
        anywhere.append(
            block.at(np.column_stack(np.unravel_index(drawn, shape_of(window))) + corner)
        )
        filters = block.filters
    progress("features", len(blocks), len(blocks))
    rows, targets, numbers, parts = map(np.concatenate, zip(*columns, strict=True))
    weights = 1 / rates[targets]
    return Samples(rows, targets, numbers, parts, weights, np.vstack(anywhere), filters, cells)


def _count_cells(is_marked: Array) -> int:
    for axis, side in enumerate(is_marked.shape):
        is_marked = np.logical_or.reduceat(is_marked, np.arange(0, side, CELL), axis)
    return int(is_marked.sum())
