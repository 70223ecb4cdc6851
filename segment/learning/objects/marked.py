"""The labelled part of an example of objects, and the score of a count within it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from skimage.segmentation import relabel_sequential

from segment._runtime.arrays import Array
from segment.image.source import Image
from segment.image.windows import Window, between, widened
from segment.learning.examples import UNMARKED, Example
from segment.metrics.objects import object_accuracy

CONTEXT = 96  # pixels that are kept around what was marked
TRIAL_WIDTHS = 24  # the side of a part that is enough to compare channels, in objects' widths


@dataclass(frozen=True, eq=False)
class Marked:
    """An image, and its objects from 1, with 0 for background and `UNMARKED` for the unknown."""

    image: Image
    labels: Array

    @cached_property
    def count(self) -> int:
        """The number of objects."""
        return len(np.unique(self.labels[self.labels > 0]))

    @cached_property
    def diameter(self) -> float:
        """The objects' median width at their widest plane, in pixels of the finest axis."""
        widest = np.zeros(self.labels.max() + 1, int)
        for plane in self.labels.reshape(-1, *self.labels.shape[-2:]):
            widest = np.maximum(widest, np.bincount(plane[plane > 0], minlength=len(widest)))
        area = np.median(widest[widest > 0]) * self.image.steps[-2:].prod()
        return float(2 * np.sqrt(area / np.pi))

    def within(self, window: Window) -> "Marked":
        return Marked(self.image.read(window), self.labels[window])

    def middle(self) -> "Marked":
        """A part of bounded size, about one of the objects."""
        places = np.nonzero(self.labels > 0)
        centre = np.array([each[len(each) // 2] for each in places])
        reach = np.ceil(TRIAL_WIDTHS / 2 * self.diameter / self.image.steps).astype(int)
        return self.within(widened(between(centre, centre + 1), reach, self.labels.shape))


def marked(example: Example) -> Marked | None:
    """Crop an example to what was marked in it, with some context. None if nothing was."""
    is_known = example.labels != UNMARKED
    if example.image.mask is not None:
        is_known &= example.image.mask
    if not is_known.any():
        return None
    objects = relabel_sequential(np.where(is_known, example.labels, 0).astype(np.int64))[0]
    whole = Marked(example.image, np.where(is_known, objects, UNMARKED).astype(np.int32))
    (box,) = ndimage.find_objects(is_known.astype(np.uint8))
    return whole.within(widened(box, CONTEXT, is_known.shape))


def without_last_quarter(part: Marked) -> tuple[Marked, Marked]:
    """Divide an example along its longer side, past three quarters of its objects, kept whole."""
    labels = part.labels
    axis = labels.ndim - 2 + int(np.argmax(labels.shape[-2:]))
    boxes = ndimage.find_objects(labels.clip(0))
    middles = np.array([(box[axis].start + box[axis].stop) / 2 for box in boxes])
    line = np.quantile(middles, 0.75) if len(middles) else 0.75 * labels.shape[axis]
    is_beyond = np.indices(labels.shape, sparse=True)[axis] > line
    is_held = np.where(labels > 0, np.r_[False, middles > line][labels.clip(0)], is_beyond)
    first, held = (np.where(each, labels, UNMARKED) for each in (~is_held, is_held))
    return Marked(part.image, first), Marked(part.image, held)


def accuracy(pairs: Sequence[tuple[Array, Array]]) -> float:
    """Score (found, true) label maps together, but for objects found mostly on unmarked pixels."""
    ours: list[Array] = []
    theirs: list[Array] = []
    offset = 0
    for found, truth in pairs:
        is_known = truth != UNMARKED
        areas = np.bincount(found.ravel())
        is_judged = np.bincount(found[is_known], minlength=len(areas)) > areas / 2
        for labels, maps in ((found * is_judged[found], ours), (truth, theirs)):
            known = labels[is_known].astype(np.int64)
            maps.append(np.where(known > 0, known + offset, 0))
        offset += max(len(areas), int(truth.max()))
    return object_accuracy(np.concatenate(ours)[None], np.concatenate(theirs)[None])
