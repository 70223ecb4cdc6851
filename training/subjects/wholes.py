"""Joins a photo's things into wholes, such as a rider, her hat and her horse, and ranks them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image
from scipy import ndimage
from skimage.morphology import convex_hull_image

from segment.errors import InputError
from segment.io.read import read_image
from training.examples import as_photo
from training.folders import image_files
from training.subjects.things import UNNAMED, Thing, bounds, framed_share, read_things

Array = np.ndarray

ANIMALS = {"bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe"}
FITTINGS = {"dining table", "bed", "sink", "oven"}  # they hold a subject, and are seldom one
SEATS = {"chair", "couch", "bench", "refrigerator", "toilet"}
VEHICLES = {"car", "truck", "bus", "train", "boat", "airplane"}
CARRIED = {
    *("backpack", "handbag", "tie", "suitcase", "cell phone", "frisbee", "sports ball"),
    *("baseball bat", "baseball glove", "tennis racket", "skis", "snowboard", "skateboard"),
    *("surfboard", "bicycle", "motorcycle", "horse"),
}
UNSURE = 255  # in a map of wholes
ENCLOSED = 0.85  # the share of a part that lies within its whole's convex hull
STRIDE = 3  # parts are compared on every third pixel


@dataclass(frozen=True, eq=False)
class Whole:
    """`appeal` is how much a pixel of it counts towards being the subject, from 0 to 1."""

    kind: str
    appeal: float
    is_trusted: bool
    box: Array
    area: int


@dataclass(frozen=True, eq=False)
class Photo:
    """A picture, and a map that numbers its `wholes` from 1."""

    picture: PIL.Image.Image
    numbers: PIL.Image.Image
    wholes: list[Whole]


def _is_living(thing: Thing) -> bool:
    return thing.kind == "person" or thing.kind in ANIMALS


def _appeal(thing: Thing) -> float:
    if thing.kind in FITTINGS:
        return 0.03
    if thing.kind == UNNAMED:
        return 0.25
    return (1 if _is_living(thing) else 0.15 if thing.kind in SEATS else 0.4) * thing.score


def _is_backdrop(thing: Thing) -> bool:
    """Whether SAM filled the box with the ground, or DETR took a texture for a thing."""
    return framed_share(thing.mask) > (0.75 if _is_living(thing) and thing.score > 0.9 else 0.4)


def _is_trusted(thing: Thing) -> bool:
    if not _is_living(thing) and framed_share(thing.mask) > (0.15 if thing.score > 0.97 else 0):
        return False
    if thing.kind == UNNAMED:
        is_clear = thing.quality > 0.93 and thing.stability > 0.93
        return bool(is_clear and not thing.mask[-1].any())
    if thing.kind in FITTINGS or thing.fit < 0.8 or thing.quality < 0.8:
        return False
    return bool(thing.stability > (0.68 if thing.score > 0.9 else 0.9))


def _belongs(part: Thing, whole: Thing, hull: Array) -> bool:
    """Whether a thing is worn, held or contained by a larger one, or rides it."""
    kinds = {part.kind, whole.kind}
    if kinds & FITTINGS or part.kind in SEATS | VEHICLES or _appeal(whole) < 0.3 * _appeal(part):
        return False
    own, other = part.mask[::STRIDE, ::STRIDE], whole.mask[::STRIDE, ::STRIDE]
    if not (ndimage.binary_dilation(own, iterations=2) & other).any():
        return False
    is_carried = "person" in kinds and kinds & CARRIED and min(part.score, whole.score) > 0.8
    return bool(is_carried or hull[own].mean() > ENCLOSED)


def photo_of(pixels: Array, things: Sequence[Thing]) -> Photo:
    visible = [each for each in things if each.mask[::STRIDE, ::STRIDE].sum() > 8]
    visible = [each for each in visible if not _is_backdrop(each)]
    groups: list[tuple[list[Thing], Array]] = []
    for thing in sorted(visible, key=lambda each: -np.count_nonzero(each.mask)):
        owner = next((parts for parts, hull in groups if _belongs(thing, parts[0], hull)), None)
        if owner:
            owner.append(thing)
        else:
            groups.append(([thing], convex_hull_image(thing.mask[::STRIDE, ::STRIDE])))
    numbers, wholes = np.zeros(pixels.shape[:2], np.uint8), []
    for thing in visible:
        numbers[thing.unsure] = UNSURE
    for parts in sorted((parts for parts, _ in groups), key=lambda parts: max(map(_appeal, parts))):
        mask = np.any([part.mask for part in parts], axis=0)
        mask |= ndimage.grey_closing(mask, 3)  # the seams between parts
        appeal, is_trusted = max(map(_appeal, parts)), _is_trusted(parts[0])
        wholes.append(Whole(parts[0].kind, appeal, is_trusted, bounds(mask), int(mask.sum())))
        numbers[mask] = len(wholes)
    return Photo(PIL.Image.fromarray(pixels), PIL.Image.fromarray(numbers), wholes)


def paired_with_things(folder: Path, labels: Path | None) -> dict[Path, list[Path]]:
    """Each photo in a folder, with the file that `training.subjects.label` wrote of it."""
    labels = labels or folder / "labels"
    found = {path: [labels / f"{name}.npz"] for name, path in image_files(folder).items()}
    for (file,) in found.values():
        if not file.exists():
            raise InputError(f"{file} is missing; run python -m training.subjects.label")
    return found


def read_photo(path: Path, things: Path) -> Photo:
    return photo_of(as_photo(read_image(path).read()), read_things(things))
