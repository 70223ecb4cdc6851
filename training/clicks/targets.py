"""What a user might want to cut out of a labelled picture."""

import numpy as np
from scipy import ndimage

from segment.cutout.coarse_graph import CoarseGraph
from segment.cutout.saliency import Tuning, enclosure
from segment.partition.nested import NestedPartition
from training.matting.hair import between
from training.subjects.things import framed_share

Array = np.ndarray
Rng = np.random.Generator

STRIDE = 4  # targets are drawn on every fourth pixel
SIZES = (0.012, 0.92)
KINDS = ("subject", "subject", "changed", "changed", "guess", "whole", "region")
HOLED = 0.1


def _snapped(shape: Array, truth: Array, rng: Rng) -> Array:
    """The labelled regions that lie mostly within `shape`."""
    areas = np.bincount(truth.ravel())
    return (np.bincount(truth.ravel(), shape.ravel()) > rng.uniform(0.3, 0.7) * areas)[truth]


def _changed(shape: Array, truth: Array, rng: Rng) -> Array:
    """With a region or two more, or less."""
    areas = np.bincount(truth.ravel())
    for _ in range(rng.integers(1, 3)):
        beside = ndimage.binary_dilation(shape, iterations=2) & ~shape
        touch = np.bincount(truth[beside if rng.random() < 0.5 else shape], None, len(areas))
        odds = touch * (areas < 0.8 * shape.sum()) + 1e-9
        shape = shape ^ (truth == rng.choice(len(areas), p=odds / odds.sum()))
    return shape


def _one_piece(shape: Array, rng: Rng) -> Array:
    components = ndimage.label(shape, np.ones((3, 3)))[0]
    odds = np.square(np.bincount(components[shape], minlength=1), dtype=float) + 1e-9
    return (components == rng.choice(len(odds), p=odds / odds.sum())) & shape


def _holed(shape: Array, rng: Rng) -> Array:
    """With gaps that the cut does not show. A click on one must not cost the whole subject."""
    is_hole = rng.random(shape.shape) < rng.uniform(0.001, 0.012)
    is_hole &= ndimage.binary_erosion(shape, iterations=2)
    return shape & ~ndimage.binary_dilation(is_hole, iterations=int(rng.integers(1, 3)))


def _regions(seen: NestedPartition, wholes: Array, rng: Rng) -> Array:
    """A level of the hierarchy, divided along the labelled outlines."""
    count = min(round(between(rng, 6, 50)), seen.hierarchy.n_leaves)
    regions = seen.hierarchy.cut(count)[seen.image_graph.graph.nodes[::STRIDE, ::STRIDE]]
    return np.unique(regions * (int(wholes.max()) + 1) + wholes, return_inverse=True)[1]


def targets(
    subject: Array, wholes: Array, seen: NestedPartition, rng: Rng
) -> list[tuple[Array, bool]]:
    """Masks, and whether each is a main subject.

    They come from a picture's `subject`, which may be empty, its map of `wholes`, and `seen`, its
    best cut. The subject network knows these photos better than it will know a user's. So there
    are also subjects with a part more or less, guesses under random tunings, and the long-lived
    regions of the hierarchy.
    """
    coarse, tree = CoarseGraph(seen), seen.hierarchy
    nodes = seen.image_graph.graph.nodes[::STRIDE, ::STRIDE]
    subject, wholes = subject[::STRIDE, ::STRIDE], wholes[::STRIDE, ::STRIDE]
    heights = np.r_[np.zeros(tree.n_leaves), tree.altitudes]
    areas = tree.totals(coarse.area)
    lives = (heights[tree.parents] - heights + 1e-6) * np.sqrt(areas) * (areas < SIZES[1]) + 1e-12
    found = []
    for kind in KINDS:
        truth = _regions(seen, wholes, rng) if subject.any() else wholes
        if kind == "subject":
            shape = subject
        elif kind == "changed":
            shape = _changed(subject, truth, rng)
        elif kind == "guess":
            ground, bottom = np.array([0.3, 0.04]) * 3 ** rng.normal(size=2)
            tuning = Tuning(rng.uniform(6, 12), ground, bottom, rng.uniform(2, 10))
            field = enclosure(coarse, np.ones(len(coarse)), tuning)
            shape = _snapped(field[coarse.of][nodes] > rng.normal(0, 0.3), truth, rng)
            shape = _one_piece(shape, rng) if rng.random() < 0.6 else shape
        elif kind == "region":
            shape = _snapped(
                tree.under(rng.choice(len(lives), p=lives / lives.sum()))[nodes], truth, rng
            )
        else:
            shape = wholes == rng.choice(np.unique(wholes[wholes > 0]) if wholes.any() else [1])
        is_main = kind in ("subject", "changed", "guess")
        if SIZES[0] < shape.mean() < SIZES[1] and (is_main or framed_share(shape) < 0.25):
            found.append((_holed(shape, rng) if rng.random() < HOLED else shape, is_main))
    return found
