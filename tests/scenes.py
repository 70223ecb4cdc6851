"""Small pictures whose classes are known, to learn from."""

from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import PIL.Image

from segment import InputError

SHAPE = (56, 72)
CLASSES = {2: "field", 5: "pond", 9: "roof"}
COLOURS = {2: (90, 160, 70), 5: (40, 70, 190), 9: (210, 80, 60)}


def scene(seed):
    """A field with a pond and a roof, and each pixel's class."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices(SHAPE)
    labels = np.full(SHAPE, 2, np.uint8)
    labels[np.hypot(rows - rng.integers(18, 36), columns - rng.integers(17, 21)) < 13] = 5
    top = rng.integers(6, 24)
    labels[top : top + 24, 42:66] = 9
    image = sum(np.multiply.outer(labels == number, COLOURS[number]) for number in CLASSES)
    return (image + rng.normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8), labels


def nuclei(seed):
    """Blue and brown nuclei on a pale ground, and a mask that is a little wider than the brown."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((120, 150))
    image, is_brown = np.full((120, 150, 3), 235.0), np.zeros((120, 150), bool)
    for index, place in enumerate(rng.permutation(20)):
        centre = 30 * np.array(divmod(place, 5)) + rng.integers(13, 18, 2)
        distance = np.hypot(rows - centre[0], columns - centre[1])
        image[distance < 8] = (120, 70, 40) if index % 2 else (70, 80, 160)
        is_brown |= (distance < 11) & bool(index % 2)
    return (image + rng.normal(0, 3, image.shape)).clip(0, 255).astype(np.uint8), is_brown


def write_examples(folder, count):
    for seed in range(count):
        for name, values in zip(("images", "labels"), scene(seed), strict=True):
            Path(folder, name).mkdir(parents=True, exist_ok=True)
            PIL.Image.fromarray(values).save(Path(folder, name, f"{seed}.png"))


def agreement(found, expected):
    return np.mean(found == expected)


@contextmanager
def without_dinov2():
    """Learning uses filters alone, which is quick and needs no download."""
    with (
        mock.patch("segment.learning.classes.fitting.load_transformer", side_effect=InputError("")),
        mock.patch("segment.learning.classes.fitting.warn"),
    ):
        yield
