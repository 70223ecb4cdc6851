"""A photo's whole things: DETR's boxes, outlined by SAM 2.1, and their files."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from training.sam import Prompter, stability_of
from training.subjects.detector import Detection

Array = np.ndarray

LEAST_SIDE = 24  # of a box, in pixels
MOST_BOXES = 24
SAME = 0.75  # the IoU of two masks of one thing
SPECK = 0.004  # an island or a hole of this share of a mask is SAM's noise
NEARLY = -2.0  # in SAM's logits
BOX_CORNERS = (2, 3)  # SAM 2 takes a box as two points of these kinds
UNNAMED = "unnamed"


@dataclass(frozen=True, eq=False)
class Thing:
    """A mask, with the detector's `kind` and `score`.

    `quality` is SAM's estimate of its IoU, `stability` how sharp its edge is, and `fit` the IoU of
    its bounds with the detector's box. `unsure` holds the wide parts that SAM nearly took as well.
    """

    mask: Array
    unsure: Array
    kind: str
    score: float
    quality: float
    stability: float
    fit: float


def bounds(mask: Array) -> Array:
    """[[top, left], [bottom, right]] of a mask that is not empty."""
    spans = ndimage.find_objects(mask.view(np.uint8))[0]
    return np.array([[span.start for span in spans], [span.stop for span in spans]])


def framed_share(mask: Array) -> float:
    """How much of the picture's top and sides a mask covers. Subjects often run off the bottom."""
    return float(np.r_[mask[0], mask[:, 0], mask[:, -1]].mean())


def _box_iou(first: Array, second: Array) -> float:
    shared = (np.minimum(first[1], second[1]) - np.maximum(first[0], second[0])).clip(0).prod()
    return float(shared / (np.ptp(first, axis=0).prod() + np.ptp(second, axis=0).prod() - shared))


def _iou(first: Array, second: Array) -> float:
    return np.count_nonzero(first & second) / np.count_nonzero(first | second)


def _despeckled(mask: Array) -> Array:
    least = SPECK * np.count_nonzero(mask)
    for _ in ("holes", "islands"):
        pieces = ndimage.label(~mask)[0]
        mask = (np.bincount(pieces.ravel()) >= least)[pieces] & ~mask
    return mask


def _masks(logits: Array) -> tuple[Array, Array]:
    mask = _despeckled(logits > 0)
    return mask, ndimage.grey_opening((logits > NEARLY) & ~mask, 7)


def _outlined(prompter: Prompter, found: Detection) -> Thing | None:
    """Of SAM's masks for a box, the one that is surest and fills it best."""
    prompt = found.box[None], np.array([BOX_CORNERS])
    answers = [zip(*prompter.ask(*prompt, several), strict=True) for several in (False, True)]
    options = [
        (logits, quality, _box_iou(bounds(mask), found.box), np.count_nonzero(mask))
        for logits, quality in itertools.chain(*answers)
        if (mask := logits > 0).any()
    ]
    if not options:
        return None
    largest = max(area for *_, area in options)
    logits, quality, fit, _ = max(options, key=lambda each: sum(each[1:3]) + each[3] / largest / 2)
    return Thing(*_masks(logits), found.kind, found.score, quality, stability_of(logits), fit)


def _unnamed(prompter: Prompter) -> Iterator[Thing]:
    """Clear shapes near the middle, the largest first: DETR knows only eighty kinds of thing."""
    points = (0.3 + 0.1 * np.argwhere(np.indices((5, 5)).sum(axis=0) % 2 == 0)) * prompter.shape
    answers = zip(*prompter.ask(points[:, None], np.ones((len(points), 1))), strict=True)
    for logits, quality in sorted(answers, key=lambda each: -np.count_nonzero(each[0] > 0)):
        mask, stability = logits > 0, stability_of(logits)
        framed = framed_share(mask)
        if quality > 0.8 and stability > 0.85 and 0.015 < mask.mean() < 0.75 and framed < 0.05:
            yield Thing(*_masks(logits), UNNAMED, 0, quality, stability, 1)


def things_in(pixels: Array, detections: Sequence[Detection]) -> list[Thing]:
    """Outline each detection in an 8-bit RGB picture, and the largest clear shape besides."""
    prompter = Prompter(pixels)
    large = [each for each in detections if np.ptp(each.box, axis=0).prod() > LEAST_SIDE**2]
    outlined = (_outlined(prompter, each) for each in large[:MOST_BOXES])
    things: list[Thing] = []
    for thing in (*filter(None, outlined), *itertools.islice(_unnamed(prompter), 1)):
        if thing.mask.any() and all(_iou(thing.mask, other.mask) < SAME for other in things):
            things.append(thing)
    return things


def write_things(path: Path, things: Sequence[Thing]) -> None:
    columns = {name: [getattr(each, name) for each in things] for name in Thing.__annotations__}
    np.savez_compressed(path, allow_pickle=False, **columns)


def read_things(path: Path) -> list[Thing]:
    with np.load(path) as stored:
        columns = [stored[name] for name in Thing.__annotations__]
    return [Thing(*row) for row in zip(*columns, strict=True)]
