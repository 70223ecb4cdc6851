"""Makes lessons of images and their label images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage
from skimage.morphology import convex_hull_image

from segment import pipeline
from segment._runtime.arrays import Array
from segment.errors import InputError, warn
from segment.image.source import Image
from segment.learning.class_lists import ListedClass
from segment.learning.examples import UNMARKED, Example
from segment.learning.fitting import Lesson, within_mask
from segment.learning.inputs import Channels
from segment.learning.label_images import ClassNumbering, LabelImage, read_objects
from segment.recipes import RECIPES
from segment.selection import Count

MOSTLY = 0.75  # the share of an image that labels must span to be taken as complete at once
LEFT_OUT = 0.25  # the share of a count that, if it lies beyond the labels, shows them to be partial
LEAST_LEFT_OUT = 5


@dataclass(frozen=True, eq=False)
class Pair:
    """An image, the file or array of its labels, and what messages call it."""

    image: Image
    labels: Any
    name: str


def lessons_from(
    pairs: Sequence[Pair], task: str, listed: Sequence[ListedClass] = (), background: bool = False
) -> list[Lesson]:
    """Return a lesson for each pair. The other arguments are as for `ClassNumbering.of`."""
    read = read_objects if task == "objects" else LabelImage.read
    found: list[Any] = []
    for pair in pairs:
        try:
            found.append(read(pair.labels, pair.image))
        except InputError as error:
            raise InputError(f"{pair.name}: {error}") from error
    wishes: dict[str, int] = {}
    if task == "objects":
        found = [_labelled_part(*each) for each in zip(pairs, found, strict=True)]
    else:
        numbering = ClassNumbering.of(found, listed, background)
        wishes = {name: number for number, name in numbering.names.items()}
        found = list(map(numbering.places, found))
    return [
        Lesson(
            Example(pair.image, within_mask(labels, pair.image, task), pair.name),
            Channels.of(pair.image),
            wishes,
        )
        for pair, labels in zip(pairs, found, strict=True)
    ]


def _labelled_part(pair: Pair, labels: Array) -> Array:
    """Unmark all that lies beyond the labelled objects, if there are plainly more objects there.

    An image that says which part is labelled, by a mask or by unmarked pixels, is believed.
    """
    if pair.image.mask is not None or labels.min() == UNMARKED or not labels.any():
        return labels
    planes = (labels > 0).reshape(-1, *labels.shape[-2:])
    hulls = [convex_hull_image(plane) if plane.any() else plane for plane in planes]
    spanned = np.reshape(hulls, labels.shape)
    if spanned.mean() > MOSTLY:
        return labels
    counted = pipeline.select(pipeline.solve(pair.image, RECIPES["objects"], 0, Count()), Count())
    shares = ndimage.mean(spanned, counted.read(), counted.ids)
    beyond = np.count_nonzero(np.equal(shares, 0))
    if beyond < max(LEAST_LEFT_OUT, LEFT_OUT * len(counted.ids)):
        return labels
    warn(
        f"{pair.name} seems to be labelled in part, so only the {spanned.mean():.0%} of it that "
        "its objects span is used"
    )
    return np.where(spanned, labels, UNMARKED)
