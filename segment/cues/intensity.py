"""Brightness and colour, on one scale whatever the pixels' type and range."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import ndimage

from segment.compute import map_rows
from segment.image import Image

TOP_LEVEL = 4095
# Just off one half, so that no 8-bit value sits on a rounding tie that its float copy could tip.
ROUNDING = 0.501
# A channel is stretched only as far as keeps its noise under this share of the range.
MOST_NOISE = 1 / 16
SRGB_TO_XYZ = np.array(
    [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
)


def axis_slices(axis: int) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """Indices of every pixel, and of its next neighbour along `axis`."""
    lead = (slice(None),) * axis
    return (*lead, slice(None, -1)), (*lead, slice(1, None))


def _over_patches(values: np.ndarray, axes: int, combine: Callable[..., np.ndarray]) -> np.ndarray:
    for axis in range(axes):
        if values.shape[axis] > 8:
            here, there = axis_slices(axis)
            values = combine(values[here], values[there])
    return values


def value_range(values: np.ndarray, mask: np.ndarray | None) -> tuple[float, float]:
    """The darkest and brightest values held by a whole 2×2 patch, so hot pixels do not count."""
    axes = values.ndim - 1
    whole = ... if mask is None else _over_patches(mask, axes, np.logical_and)
    if whole is ... or whole.any():
        low = float(_over_patches(values, axes, np.maximum)[whole].min())
        high = float(_over_patches(values, axes, np.minimum)[whole].max())
        if high > low:
            return low, high
    inside = values if mask is None else values[mask]
    return float(inside.min()), float(inside.max())


def on_one_scale(images: Sequence[Image]) -> list[Image]:
    """The images, with those of one pixel type sharing a range, so that their levels compare."""
    ranges: dict[np.dtype, list[float]] = defaultdict(list)
    for image in images:
        ranges[image.pixels.dtype] += value_range(image.pixels, image.mask)
    shared = {dtype: (min(ends), max(ends)) for dtype, ends in ranges.items()}
    return [replace(image, value_range=shared[image.pixels.dtype]) for image in images]


def _quantise(values: np.ndarray, mask: np.ndarray | None, low: float, high: float) -> np.ndarray:
    gain = TOP_LEVEL / (high - low) if high > low else 0.0
    flat = values.reshape(-1)
    result = np.empty(flat.shape, np.uint16)

    def fill(start: int, stop: int) -> None:
        for first in range(start, stop, 1 << 16):
            span = slice(first, min(first + (1 << 16), stop))
            scaled = (flat[span].astype(np.float64) - low) * gain + ROUNDING
            result[span] = np.fmin(np.fmax(scaled, 0), TOP_LEVEL)

    with np.errstate(invalid="ignore"):
        map_rows(fill, flat.size, 1 << 17)
    if mask is not None:
        result.reshape(values.shape)[~mask] = 0
    return result.reshape(values.shape)


def neighbour_differences(values: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """Distances between the channel vectors of adjacent pixels, for an even sample of pairs."""
    shape = values.shape[:-1]
    flat = values.reshape(-1, values.shape[-1])
    inside = None if mask is None else np.flatnonzero(mask)
    count = len(flat) if inside is None else len(inside)
    # A golden-ratio sequence cannot fall in step with rows or stripes.
    picks = (
        np.arange(count)
        if count <= 8192
        else (np.arange(8192) * 0.6180339887498949 % 1 * count).astype(np.intp)
    )
    picks = picks if inside is None else inside[picks]
    found = []
    for axis, side in enumerate(shape):
        stride = math.prod(shape[axis + 1 :])
        first = picks[picks // stride % side < side - 1]
        if mask is not None:
            first = first[mask.reshape(-1)[first + stride]]
        found.append(np.linalg.norm(flat[first].astype(np.float32) - flat[first + stride], axis=1))
    distances = np.concatenate(found)
    return distances if len(distances) else np.zeros(1, np.float32)


def levels(image: Image) -> np.ndarray:
    """The pixels stretched to 0..`TOP_LEVEL`: colour as a whole, other channels one by one."""
    groups = [image.pixels] if image.colour else np.split(image.pixels, image.pixels.shape[-1], -1)
    stretched = []
    for group in groups:
        values = _quantise(
            group, image.mask, *(image.value_range or value_range(group, image.mask))
        )
        noise = np.median(neighbour_differences(values, image.mask)) / math.sqrt(group.shape[-1])
        if noise > MOST_NOISE * TOP_LEVEL and image.n_pixels > 64 and not image.value_range:
            gain = MOST_NOISE * TOP_LEVEL / float(noise)
            table = (np.arange(TOP_LEVEL + 1) - TOP_LEVEL / 2) * gain + TOP_LEVEL / 2
            values = table.astype(np.uint16)[values]
        stretched.append(values)
    return stretched[0] if len(stretched) == 1 else np.concatenate(stretched, axis=-1)


@cache
def _linear_light() -> np.ndarray:
    value = np.linspace(0, 1, TOP_LEVEL + 1)
    linear = np.where(value > 0.04045, ((value + 0.055) / 1.055) ** 2.4, value / 12.92)
    return linear.astype(np.float32)


def _lab_curve(light: np.ndarray) -> np.ndarray:
    return np.where(light > 0.008856, np.cbrt(light), 7.787 * light + 16 / 116)


def features(stretched: np.ndarray, colour: bool) -> np.ndarray:
    """CIE Lab for colour `levels`, and lightness (0..100) of each channel otherwise.

    The tables make this several times as fast as `skimage.color.rgb2lab`, in float32.
    """
    if not colour:
        return (116 * _lab_curve(_linear_light()) - 16)[stretched]
    to_xyz = (SRGB_TO_XYZ / SRGB_TO_XYZ.sum(axis=1, keepdims=True)).T.astype(np.float32)
    to_lab = np.array([[0, 500, 0], [116, -500, 200], [0, 0, -200]], np.float32)
    flat = stretched.reshape(-1, 3)
    lab = np.empty(flat.shape, np.float32)

    def fill(start: int, stop: int) -> None:
        lab[start:stop] = _lab_curve(_linear_light().take(flat[start:stop]) @ to_xyz) @ to_lab
        lab[start:stop, 0] -= 16

    map_rows(fill, len(flat), 1 << 15)
    return lab.reshape(stretched.shape)


def smooth(values: np.ndarray, sigma: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """A Gaussian blur of each channel that takes nothing from outside the mask."""

    def blur(array: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter(array, (*sigma, 0), mode="nearest", truncate=3)

    if mask is None:
        return blur(values)
    weight = mask[..., None].astype(np.float32)
    return blur(values * weight) / np.maximum(blur(weight), 1e-6)
