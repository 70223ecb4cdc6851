"""Any pixels as 8-bit RGB."""

import math
from typing import Any

import numpy as np

from segment._runtime.arrays import Array
from segment.image.source import Source
from segment.image.values import value_range

SLICES = 12
SMALLEST_TILE = 256
TINTS = np.array([[0, 1, 0], [1, 0, 1], [0, 0.5, 1], [1, 0.6, 0], [1, 0, 0], [0, 1, 1]], np.float32)


def to_bytes(pixels: Array, mask: Array | None = None, span: Array | None = None) -> Array:
    """0..255, on the type's own scale if the values make use of it, and stretched if not."""
    full = (
        1.0
        if pixels.dtype.kind == "f"
        else float(np.iinfo(np.uint8 if pixels.dtype == bool else pixels.dtype).max)
    )
    low, high = value_range(pixels, mask) if span is None else span
    if pixels.dtype == np.uint8 and high > 15:
        return pixels
    if low >= 0 and full / 4 < high <= full:
        low, high = 0, full
    elif pixels.shape[-1] == 3:
        low = min(low, 0)
    scaled = pixels.astype(np.result_type(pixels, np.float32))
    scaled -= low
    scaled *= 255 / (high - low or 1)
    return np.rint(np.nan_to_num(scaled, copy=False).clip(0, 255, out=scaled)).astype(np.uint8)


def as_rgb(values: Array, colour: bool = True) -> Array:
    """Grey repeated, colour as it is, and other channels each in a tint."""
    count = values.shape[-1]
    if count == 1:
        return values.repeat(3, axis=-1)
    if colour and count == 3:
        return values
    tints = np.resize(TINTS, (count, 3))
    return (values @ (tints / np.maximum(tints.sum(axis=0), 1))).astype(np.uint8)


def _groups(pixels: Array, colour: bool) -> list[Array]:
    return [pixels] if colour else np.split(pixels, pixels.shape[-1], axis=-1)


def channel_ranges(pixels: Array, colour: bool, mask: Array | None) -> Array:
    """One for colour, and else one for each channel."""
    return np.array([value_range(each, mask) for each in _groups(pixels, colour)])


def to_rgb(pixels: Array, colour: bool, mask: Array | None, ranges: Array | None = None) -> Array:
    groups = _groups(pixels, colour)
    parts = [
        to_bytes(each, mask, None if ranges is None else ranges[index])
        for index, each in enumerate(groups)
    ]
    return as_rgb(parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1), colour)


def some_slices(volume: Array, spatial_axes: int) -> Array:
    """Up to `SLICES` evenly spread planes of a volume."""
    planes = volume.reshape(-1, *volume.shape[spatial_axes - 2 :])
    count = min(SLICES, len(planes))
    return planes[((np.arange(count) + 0.5) * len(planes) / count).astype(int)]


def enlarged(planes: Array) -> Array:
    """Small planes with each pixel repeated, so that outlines stay thin beside them."""
    factor = max(1, SMALLEST_TILE // max(planes.shape[1:3]))
    return planes.repeat(factor, axis=1).repeat(factor, axis=2)


def montage(planes: Array, gap: float = 255) -> Array:
    """Planes in a grid, row by row."""
    columns = math.ceil(math.sqrt(len(planes)))
    margins = [(0, -len(planes) % columns), (0, 2), (0, 2), *[(0, 0)] * (planes.ndim - 3)]
    tiles = np.pad(planes, margins, constant_values=gap)
    rows = [np.hstack(list(row)) for row in np.split(tiles, len(tiles) // columns)]
    return np.vstack(rows)[:-2, :-2]


def thumbnail(source: Source, side: int) -> Array:
    """The picture, or a volume's middle slice, thinned to no less than `side` pixels."""
    image = source.read_or_blank((), 0)
    step = max(max(image.shape[-2:]) // side, 1)
    middle: Any = (*(length // 2 for length in image.shape[:-2]), *np.s_[::step, ::step])
    mask = None if image.mask is None else image.mask[middle]
    return to_rgb(
        image.pixels[middle], image.colour, mask if mask is not None and mask.any() else None
    )
