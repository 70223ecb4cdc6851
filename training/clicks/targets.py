"""What a user might want to cut out of a labelled picture."""

import numpy as np
from scipy import ndimage

from segment.cutout.coarse_graph import CoarseGraph
from segment.cutout.saliency import Tuning, guess
from segment.partition.nested import NestedPartition
from training.examples import Example

Array = np.ndarray
Rng = np.random.Generator

STRIDE = 4  # targets are drawn on every fourth pixel
SIZES = (0.02, 0.92)
SUBJECTS, THINGS = 9, 4
HOLED = 0.15


def _snapped(shape: Array, truth: Array, rng: Rng) -> Array:
    """The labelled regions that lie mostly within `shape`, maybe with one more or less."""
    areas = np.bincount(truth.ravel())
    is_in = np.bincount(truth.ravel(), shape.ravel()) > rng.uniform(0.3, 0.7) * areas
    if rng.random() < 0.45:
        snapped = is_in[truth]
        beside = ndimage.binary_dilation(snapped, iterations=2) & ~snapped
        touch = np.bincount(truth[beside if rng.random() < 0.6 else snapped], None, len(areas))
        odds = touch * (areas < 0.8 * snapped.sum()) + 1e-9
        is_in[rng.choice(len(areas), p=odds / odds.sum())] ^= True
    return is_in[truth]


def _one_piece(shape: Array, rng: Rng) -> Array:
    components = ndimage.label(shape, np.ones((3, 3)))[0]
    odds = np.square(np.bincount(components[shape], minlength=1), dtype=float) + 1e-9
    return (components == rng.choice(len(odds), p=odds / odds.sum())) & shape


def _holed(shape: Array, rng: Rng) -> Array:
    """With gaps that the cut does not show. A click on one must not cost the whole subject."""
    is_hole = rng.random(shape.shape) < rng.uniform(0.001, 0.012)
    is_hole &= ndimage.binary_erosion(shape, iterations=2)
    return shape & ~ndimage.binary_dilation(is_hole, iterations=int(rng.integers(1, 3)))


def targets(example: Example, seen: NestedPartition, rng: Rng) -> list[tuple[Array, bool]]:
    """Masks, and whether each is a main subject. `seen` is the picture's best cut.

    Labels give the outlines, but do not say which regions make up a thing. For that there are
    guesses at the subject under random tunings, and the long-lived regions of the hierarchy.
    """
    coarse, tree = CoarseGraph(seen), seen.hierarchy
    nodes = seen.image_graph.graph.nodes[::STRIDE, ::STRIDE]
    truths = example.truths[:, ::STRIDE, ::STRIDE]
    heights = np.r_[np.zeros(tree.n_leaves), tree.altitudes]
    areas = tree.totals(coarse.area)
    lives = (heights[tree.parents] - heights + 1e-6) * np.sqrt(areas) * (areas < SIZES[1]) + 1e-12
    found = []
    for turn in range(SUBJECTS + THINGS):
        truth = truths[rng.integers(len(truths))]
        if turn < SUBJECTS:
            ground, bottom = np.array([0.3, 0.04]) * 3 ** rng.normal(size=2)
            tuning = Tuning(rng.uniform(6, 12), ground, bottom, rng.uniform(2, 10))
            field = guess(coarse, np.ones(len(coarse)), tuning)
            shape = _snapped(field[coarse.of][nodes] > rng.normal(0, 0.3), truth, rng)
            shape = _one_piece(shape, rng) if rng.random() < 0.6 else shape
        elif rng.random() < 0.5:
            item = rng.choice(len(lives), p=lives / lives.sum())
            shape = _snapped(tree.under(item)[nodes], truth, rng)
        else:
            position = rng.triangular(0, 0.5, 1, 2) * truth.shape
            shape = truth == truth[tuple(position.astype(int))]
        is_framed = np.r_[shape[0], shape[:, 0], shape[:, -1]].mean() > 0.25
        if SIZES[0] < shape.mean() < SIZES[1] and not (is_framed and turn >= SUBJECTS):
            found.append((_holed(shape, rng) if rng.random() < HOLED else shape, turn < SUBJECTS))
    return found
