"""Training pictures with their true regions: labelled photos, and generated drawings."""

import math
from dataclasses import dataclass

import numpy as np
import PIL.Image
import PIL.ImageDraw
from scipy import ndimage
from skimage.measure import label

from segment._runtime.arrays import size_text
from segment.errors import InputError
from segment.image.display import to_rgb
from segment.image.source import Image

LARGEST, LEAST_SIDE = 200_000, 32  # in pixels


@dataclass(frozen=True)
class Example:
    """An 8-bit RGB picture and its (maps, rows, columns) label maps."""

    pixels: np.ndarray
    truths: np.ndarray

    def mirrored(self) -> "Example":
        return Example(self.pixels[:, ::-1].copy(), self.truths[:, :, ::-1].copy())

    def grey(self) -> "Example":
        picture = PIL.Image.fromarray(self.pixels).convert("L").convert("RGB")
        return Example(np.asarray(picture), self.truths)

    def scaled(self, factor: float) -> "Example":
        rows, columns = (max(round(side * factor), 16) for side in self.pixels.shape[:2])
        size = columns, rows
        pixels = PIL.Image.fromarray(self.pixels).resize(size, PIL.Image.Resampling.LANCZOS)
        truths = [
            PIL.Image.fromarray(truth).resize(size, PIL.Image.Resampling.NEAREST)
            for truth in self.truths
        ]
        return Example(np.asarray(pixels), np.stack([np.asarray(truth) for truth in truths]))

    def borders(self) -> np.ndarray:
        """The share of the maps that put each pixel beside a border."""
        highest = ndimage.maximum_filter(self.truths, footprint=_CROSS)
        lowest = ndimage.minimum_filter(self.truths, footprint=_CROSS)
        return (highest != lowest).mean(axis=0, dtype=np.float32)


_CROSS = ndimage.generate_binary_structure(2, 1)[None]


def as_photo(image: Image) -> np.ndarray:
    """8-bit RGB, no larger than about the size at which the product sees it."""
    if not image.is_picture:
        raise InputError(f"{image.origin.path} is no 2-D grey or colour image")
    picture = PIL.Image.fromarray(to_rgb(image.pixels, image.colour, image.mask))
    factor = math.sqrt(LARGEST / math.prod(image.shape))
    if factor < 0.9 or min(image.shape) < LEAST_SIDE:
        size = [max(round(side * min(factor, 1)), LEAST_SIDE) for side in picture.size]
        picture = picture.resize((size[0], size[1]), PIL.Image.Resampling.LANCZOS)
    return np.asarray(picture)


def example_of(image: Image, maps: list[np.ndarray]) -> Example:
    pixels = as_photo(image)
    truths = []
    for labels in maps:
        stretch = np.divide(labels.shape, image.shape) if labels.ndim == 2 else np.arange(2)
        if np.ptp(stretch) > 0.02 * stretch.max():
            raise InputError(
                f"{image.origin.path} is {size_text(image.shape)}, "
                f"but its labels are {size_text(labels.shape)}"
            )
        picture = PIL.Image.fromarray(labels.astype(np.int32))
        truths.append(np.asarray(picture.resize(pixels.shape[1::-1], PIL.Image.Resampling.NEAREST)))
    return Example(pixels, np.array(truths, np.uint16))


def drawing(rng: np.random.Generator, rows: int, columns: int) -> Example:
    """Flat or shaded shapes, maybe outlined, blurred or noisy: what photos have none of."""
    canvas = PIL.Image.new("L", (columns, rows))
    pen = PIL.ImageDraw.Draw(canvas)
    extent = np.array([columns, rows])
    for shape in range(1, rng.integers(1, 10)):
        centre = rng.random(2) * extent
        reach = rng.uniform(0.06, 0.35) * rng.uniform(0.7, 1.3, 2) * extent.min()
        kind = rng.integers(4)
        if kind == 0:
            pen.polygon(
                [tuple(centre + 2 * reach * rng.uniform(-1, 1, 2)) for _ in range(3)], shape
            )
        elif kind == 1:
            reach = reach * rng.choice([1, 1, 20], 2)
            pen.rectangle([*(centre - reach), *(centre + reach)], shape)
        else:
            pen.ellipse([*(centre - reach), *(centre + reach)], shape)
    shapes = np.asarray(canvas)
    truth = label(shapes + 1, connectivity=1).astype(np.uint16)
    palette = rng.permuted(np.linspace(0, 255, 10)[:, None].repeat(3, axis=1), axis=0)
    if rng.random() < 0.5:
        palette = palette[:, :1].repeat(3, axis=1)
    pixels = palette[shapes]
    if rng.random() < 0.25:
        pixels = 255 - (255 - pixels) * rng.choice([0, 0.6])
        outline = Example(pixels, truth[None]).borders() > 0
        pixels[ndimage.maximum_filter(outline, rng.integers(1, 4))] = 0
    if rng.random() < 0.25:
        ramp = np.tensordot(rng.normal(0, 40, 2) / extent.max(), np.indices((rows, columns)), 1)
        pixels = pixels * 0.7 + 38 + (ramp - ramp.mean())[..., None]
    if rng.random() < 0.3:
        pixels = ndimage.gaussian_filter(pixels, (*[rng.uniform(0.5, 1.5)] * 2, 0))
    if rng.random() < 0.5:
        pixels = pixels + rng.normal(0, rng.uniform(0, 4) ** 2, (rows, columns, rng.choice([1, 3])))
    if rng.random() < 0.2:
        pixels[rng.random((rows, columns)) < rng.uniform(0, 0.08)] = rng.choice([0, 255, 255])
    return Example(pixels.clip(0, 255).astype(np.uint8), truth[None])
