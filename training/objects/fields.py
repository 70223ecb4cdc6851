"""Labelled pictures, made ready for cropping."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from segment.objects.maps import centre_and_reach

Array = np.ndarray

SLICES = 8  # along each axis of a volume
LARGEST = 64  # objects are stored no wider than this, and enlarged from there
LEAST_SIDE = 24


@dataclass(frozen=True)
class Field:
    """A picture at sizes that halve, with what the network should say of it.

    Each of `levels` is (8, rows, columns): three channels, then foreground, depth, the two
    offsets to the object's middle in radii, and its log diameter at the first level. With no
    objects it has the channels alone. `labels` is at the first level's size, and `centres` has each
    object's row, column and diameter there. `is_field` is false for a photo, whose objects are
    not known.
    """

    levels: list[Tensor]
    labels: Tensor
    diameter: float
    centres: Array
    is_field: bool = True

    @classmethod
    def of(cls, values: Array, labels: Array, is_field: bool = True) -> "Field":
        """From (rows, columns, 3) normalised values."""
        labels = np.unique(np.append(labels, 0), return_inverse=True)[1][:-1].reshape(labels.shape)
        if (excess := median_diameter(labels) / LARGEST) > 1.2:
            size = [max(1, round(side / excess)) for side in labels.shape]
            return cls.of(*resampled(values, labels, size), is_field)
        maps, centres = _targets(labels)
        parts = [values, maps] if labels.any() else [values]
        stack = torch.from_numpy(np.concatenate(parts, -1, dtype=np.float32)).permute(2, 0, 1)
        levels = [stack]
        while min(levels[-1].shape[1:]) >= 2 * LEAST_SIDE and len(levels) < 4:
            size = [side // 2 for side in levels[-1].shape[1:]]
            levels.append(functional.adaptive_avg_pool2d(levels[-1], size))
        levels = [level.half().contiguous() for level in levels]
        return cls(
            levels,
            torch.from_numpy(labels.astype(np.uint16)),
            median_diameter(labels),
            centres,
            is_field,
        )


def median_diameter(labels: Array) -> float:
    areas = np.bincount(labels.ravel())[1:]
    return float(2 * np.sqrt(np.median(areas[areas > 0]) / np.pi)) if areas.any() else 24.0


def resampled(values: Array, labels: Array, size: list[int]) -> tuple[Array, Array]:
    picture = torch.from_numpy(values.astype(np.float32)).permute(2, 0, 1)[None]
    picture = functional.interpolate(picture, size, mode="bilinear", antialias=True)
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for new, old in zip(size, labels.shape, strict=True)
    )
    return picture[0].permute(1, 2, 0).numpy(), labels[np.ix_(rows, columns)]


def level(pixels: Array) -> Array:
    """(..., channels) values of any kind as the three that the network takes."""
    values = pixels.astype(np.float32)
    values = values if values.shape[-1] == 3 else values.mean(axis=-1, keepdims=True)
    smooth = ndimage.uniform_filter(values, (*[1] * (values.ndim - 3), 2, 2, 1))
    middle, reach = centre_and_reach(
        smooth.reshape(-1, values.shape[-1])[:: 1 + smooth.size // 300_000]
    )
    return np.broadcast_to((values - middle) / reach, (*values.shape[:-1], 3))


def _targets(labels: Array) -> tuple[Array, Array]:
    maps, centres = np.zeros((*labels.shape, 5), np.float32), []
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


def slices(values: Array, labels: Array, rng: np.random.Generator) -> Iterator[Field]:
    """Sections of a volume along each axis. Most of those through its depth are made isotropic."""
    extents = [
        [span.stop - span.start for span in box] for box in ndimage.find_objects(labels) if box
    ]
    depth, *across = np.median(extents, axis=0) if extents else (1, 1, 1)
    for axis in range(3):
        filled = np.count_nonzero(np.moveaxis(labels, axis, 0), axis=(1, 2))
        odds = np.sqrt(filled) + 0.1 * np.sqrt(filled.max()) + 1e-9
        for index in rng.choice(len(odds), SLICES * (1 + (axis == 0)), p=odds / odds.sum()):
            pair = values.take(index, axis), labels.take(index, axis)
            if axis and rng.random() < 0.8:
                rows, columns = pair[1].shape
                pair = resampled(*pair, [max(1, round(rows * np.mean(across) / depth)), columns])
            yield Field.of(*pair)
