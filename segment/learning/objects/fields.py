"""Labelled pictures, made ready for cropping."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage
from skimage.segmentation import relabel_sequential
from torch import Tensor
from torch.nn import functional

from segment._runtime.arrays import Array
from segment.objects.maps import DIAMETER

SLICES = 8  # along each axis of a volume
LARGEST = 64  # objects are stored no wider than this, and enlarged from there
MOST_LEVELS = 4
UNMARKED, LABELS = 8, 9  # their planes
LABEL_PERIOD = 2039  # half precision holds whole numbers up to 2048


@dataclass(frozen=True)
class Field:
    """A picture at sizes that halve, with what the network should say of it.

    Attributes
    ----------
    pixels : Tensor
        The (pixels, 10) planes of each size in turn: three channels; foreground; depth; the two
        offsets to the object's middle, in radii; its log diameter at the first size; whether the
        pixel is unmarked; and at the first size, a number that differs between nearby objects.
    shape : tuple of int
    diameter : float
        The objects' median.
    centres : array
        Each object's row, column and diameter, the largest first.
    is_field : bool
        False for a photo, whose objects are not known.
    is_grey : bool
    zoom : float
        The first size against the picture's own, which is less if its objects are very large.
    """

    pixels: Tensor
    shape: tuple[int, ...]
    diameter: float
    centres: Array
    is_field: bool
    is_grey: bool
    zoom: float = 1

    @classmethod
    def of(cls, values: Array, labels: Array, is_field: bool = True) -> "Field":
        """From (rows, columns, 3) normalised values, and labels that are negative if unmarked."""
        if (excess := median_diameter(labels) / LARGEST) > 1.2:
            size = [max(1, round(side / excess)) for side in labels.shape]
            return replace(cls.of(*resampled(values, labels, size), is_field), zoom=1 / excess)
        is_unmarked = labels < 0
        labels = relabel_sequential(labels.clip(0).astype(int))[0]
        maps, centres = _targets(labels)
        numbers = np.where(labels > 0, labels % LABEL_PERIOD + 1, 0)
        planes = np.dstack([values, maps, is_unmarked, numbers]).astype(np.float32)
        levels = [torch.from_numpy(planes).permute(2, 0, 1)]
        for level in range(1, MOST_LEVELS):
            size = [max(side >> level, 1) for side in labels.shape]
            levels.append(functional.adaptive_avg_pool2d(levels[-1], size))
        pixels = torch.cat([level.flatten(1).T for level in levels]).half()
        centres = centres[np.argsort(-centres[:, 2], kind="stable")]
        is_grey = np.array_equal(values[..., 0], values[..., 1])
        return cls(pixels, labels.shape, median_diameter(labels), centres, is_field, is_grey)

    def to(self, device: torch.device) -> "Field":
        return replace(self, pixels=self.pixels.to(device))


def median_diameter(labels: Array) -> float:
    """Return the width of a disc of the objects' median area."""
    areas = np.unique_counts(labels[labels > 0]).counts
    return float(2 * np.sqrt(np.median(areas) / np.pi)) if len(areas) else DIAMETER


def resampled(values: Array, labels: Array, size: list[int]) -> tuple[Array, Array]:
    """Resize a picture and its labels to (rows, columns)."""
    picture = torch.from_numpy(values.astype(np.float32)).permute(2, 0, 1)[None]
    picture = functional.interpolate(picture, size, mode="bilinear", antialias=True)
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for new, old in zip(size, labels.shape, strict=True)
    )
    return picture[0].permute(1, 2, 0).numpy(), labels[np.ix_(rows, columns)]


def _targets(labels: Array) -> tuple[Array, Array]:
    maps = np.zeros((*labels.shape, 5), np.float32)
    centres = []
    maps[..., 0] = labels > 0
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        window = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in box)
        inside = labels[window] == number
        depth = ndimage.distance_transform_edt(inside if not inside.all() else np.pad(inside, 1))
        depth = (depth if depth.shape == inside.shape else depth[1:-1, 1:-1])[inside]
        places = np.argwhere(inside)
        radius, middle = np.sqrt(len(places) / np.pi), places.mean(axis=0)
        offsets = ((middle - places) / radius).clip(-2, 2)
        sizes = np.full(len(places), np.log(2 * radius))
        maps[window][inside, 1:5] = np.column_stack([depth / depth.max(), offsets, sizes])
        centres.append([*(middle + np.array([span.start for span in window])), 2 * radius])
    return maps, np.reshape(centres, (-1, 3))


def slices(
    values: Array, labels: Array, rng: np.random.Generator, depth_step: float | None = None
) -> Iterator[Field]:
    """Sections of a volume along each axis, of which those through its depth are made isotropic.

    With no `depth_step`, the objects are taken to be round, and a few sections stay as they are.
    """
    boxes = filter(None, ndimage.find_objects(labels.clip(0)))
    extents = [[span.stop - span.start for span in box] for box in boxes]
    depth, *across = np.median(extents, axis=0) if extents else (1, 1, 1)
    stretch = depth_step or np.mean(across) / depth
    for axis in range(3):
        filled = np.count_nonzero(np.moveaxis(labels, axis, 0) > 0, axis=(1, 2))
        odds = np.sqrt(filled) + 0.1 * np.sqrt(filled.max()) + 1e-9
        for index in rng.choice(len(odds), SLICES * (1 + (axis == 0)), p=odds / odds.sum()):
            pair = values.take(index, axis), labels.take(index, axis)
            if axis and (depth_step or rng.random() < 0.8):
                rows, columns = pair[1].shape
                pair = resampled(*pair, [max(1, round(rows * stretch)), columns])
            yield Field.of(*pair)
