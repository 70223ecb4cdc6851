"""Images with known regions, and checks on label maps."""

from pathlib import Path

import numpy as np
import PIL.Image
from scipy import ndimage
from skimage.draw import disk
from skimage.measure import label

from segment.measure.moments import Moments
from segment.measure.table import columns_from

ROOT = Path(__file__).parents[1]
RECIPES = ["photo", "intensity", "shi-malik"]


def sample(name, shrink=1):
    return np.asarray(PIL.Image.open(ROOT / "images" / f"{name}.png").reduce(shrink))


def discs(side=96, radius=14):
    """0 for the background, and 1 and 2 for two separate discs."""
    y, x = np.indices((side, side))
    return sum(
        number * (np.hypot(y - side / 2, x - side * share) <= radius)
        for number, share in ((1, 0.27), (2, 0.73))
    )


def quadrants(side=64):
    return np.kron([[0, 1], [2, 3]], np.ones((side // 2, side // 2), int))


def bands(rows=60, columns=90):
    return np.broadcast_to(np.arange(columns) * 3 // columns, (rows, columns))


def same_regions(first, second):
    """Equal up to renaming."""
    pairs = np.unique(np.stack([np.ravel(first), np.ravel(second)]), axis=1).shape[1]
    return pairs == len(np.unique(first)) == len(np.unique(second))


def agreement(labels, truth):
    """The least intersection over union of a true region with its best match."""
    return min(
        max(
            (ours & theirs).sum() / (ours | theirs).sum()
            for ours in (labels == name for name in np.unique(labels[theirs]))
        )
        for theirs in (truth == name for name in np.unique(truth))
    )


def assert_connected_regions(labels, count):
    assert np.unique(labels[labels > 0]).tolist() == list(range(1, count + 1))
    assert label(labels, connectivity=1).max() == count


def border_of(labels):
    return np.diff(labels, axis=0, append=labels[-1:]).astype(bool) | np.diff(
        labels, axis=1, append=labels[:, -1:]
    ).astype(bool)


def iou(first, second):
    return np.count_nonzero(first & second) / np.count_nonzero(first | second)


DISC = np.hypot(*(np.indices((96, 128)).T - [48, 60]).T) < 30
RED_ON_BLUE = np.uint8(
    np.where(DISC[..., None], [180, 90, 60], [70, 110, 150])
    + np.random.default_rng(0).normal(0, 6, (*DISC.shape, 3))
)


def sky_with_discs(rng, shape=(3000, 4000), noise=3):
    """A shaded sky with 20 yellow discs from 20 to 140 pixels wide, and their labels."""
    fade = np.linspace(0, 1, shape[0], dtype=np.float32)[:, None, None]
    pixels = np.float32([70, 130, 220]) + fade * np.float32([70, 55, 20])
    pixels = pixels + noise * rng.standard_normal((*shape, 1), np.float32)
    truth = np.zeros(shape, np.uint8)
    for index, radius in enumerate(rng.permutation(np.linspace(10, 70, 20))):
        centre = (np.divmod(index, 5) + rng.uniform(0.2, 0.8, 2)) * shape / [4, 5]
        truth[disk(centre, radius, shape=shape)] = index + 1
    pixels[truth > 0] = 250, 220, 40
    return pixels.clip(0, 255).astype(np.uint8), truth


def field(shape, diameter, seed=0):
    """The labels of separate discs or balls of about one size, on a shaken grid."""
    rng, labels = np.random.default_rng(seed), np.zeros(shape, np.int32)
    cell = round(1.7 * diameter) + 2
    offsets = np.moveaxis(np.indices((cell,) * len(shape)), 0, -1) - (cell - 1) / 2
    for index, corner in enumerate(np.ndindex(*np.floor_divide(shape, cell))):
        centre = rng.uniform(-0.2, 0.2, len(shape)) * diameter
        inside = np.linalg.norm(offsets - centre, axis=-1) < diameter / 2 * rng.uniform(0.9, 1.1)
        labels[tuple(slice(cell * at, cell * (at + 1)) for at in corner)][inside] = index + 1
    return labels


def photographed(labels, blur=1.0, seed=0):
    """Light objects of unequal brightness on a dark ground, blurred and noisy."""
    rng = np.random.default_rng(seed)
    light = np.append(20, rng.uniform(130, 210, labels.max()))[labels]
    noisy = ndimage.gaussian_filter(light, blur) + rng.normal(0, 4, labels.shape)
    return noisy.clip(0, 255).astype(np.uint8)


def measure_regions(labels, image):
    """The table of regions, in one pass over all of an image."""
    return columns_from(Moments.of(labels, image), image)
