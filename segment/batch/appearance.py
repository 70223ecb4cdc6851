"""How alike two images are, for telling the kinds of image in a batch apart."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from segment._runtime.arrays import Array
from segment.batch.jobs import Survey
from segment.image.source import Image

SIDE, BLOCKS = 128, 4
# What a difference counts for, where a distance of 1 parts two kinds. Values are shares of white.
TONE, HUE, CONTRAST, UNEVENNESS = 1.8, 3.0, 4.0, 7.0
OTHER_SHAPE, OTHER_FOLDER = 0.3, 0.1
SAME_EVIDENCE, EVIDENCE = 5.0, 0.1  # the gap that like images may have, and each step beyond it
ELSEWHERE = 0.6  # for images in several unnamed channels: another shape, and another folder


def appearance_of(image: Image) -> tuple[float, ...]:
    """Return a picture's tone, hue, contrast and unevenness, each with its weight.

    They tell little of the objects in it, so that a full well looks like an empty one. An image
    in several channels has none, as a treatment may change any of those.
    """
    if not image.colour and image.pixels.shape[-1] > 1:
        return ()
    middle = tuple(side // 2 for side in image.shape[:-2])
    grid = np.ix_(*(np.linspace(0, side - 1, SIDE).astype(int) for side in image.shape[-2:]))
    values = image.pixels[middle][grid].astype(float)
    shown = np.ones((SIDE, SIDE), bool) if image.mask is None else image.mask[middle][grid]
    values[~shown] = np.median(values[shown], axis=0) if shown.any() else 0
    is_unit = image.pixels.dtype.kind == "f" and np.abs(values).max() <= 2
    values /= 255 if image.pixels.itemsize == 1 else 1 if is_unit else 65535
    red, green, blue = np.broadcast_to(values, (SIDE, SIDE, 3)).T
    tones = (red + green + blue) / 3
    low, tone, high = np.percentile(tones, [25, 50, 75])
    blocks = tones.reshape(BLOCKS, SIDE // BLOCKS, BLOCKS, -1).mean(axis=(1, 3))
    hues = np.median(red - green), np.median(blue - green)
    found = (
        TONE * tone,
        *np.multiply(HUE, hues),
        CONTRAST * (high - low) / 2,
        UNEVENNESS * blocks.std(),
    )
    return tuple(np.round(found, 3).tolist())


def distances(first: Sequence[Survey], second: Sequence[Survey]) -> Array:
    """Return how unlike each of some images is to each of others, all of one form."""

    def differs(name: str) -> Array:
        texts = [str(getattr(each, name)) for each in (*first, *second)]
        numbers = np.unique(texts, return_inverse=True)[1]
        return numbers[: len(first), None] != numbers[len(first) :]

    if not first[0].appearance:
        return (
            ELSEWHERE * (differs("shape").astype(float) + differs("folder")) * (not first[0].names)
        )
    apart = cdist([each.appearance for each in first], [each.appearance for each in second])
    ours, theirs = (np.array([each.evidence for each in side]) for side in (first, second))
    gaps = (np.abs(ours[:, None] - theirs) - SAME_EVIDENCE).clip(0)
    return (
        apart + EVIDENCE * gaps + OTHER_SHAPE * differs("shape") + OTHER_FOLDER * differs("folder")
    )
