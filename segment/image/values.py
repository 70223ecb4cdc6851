"""Contrast stretching, which puts pixels of any type and range on one 12-bit scale."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import axis_slices
from segment._runtime.threads import map_rows
from segment.image.source import Image

TOP_LEVEL = 4095
# Just off one half, so that no 8-bit value sits on a rounding tie that its float copy could tip.
ROUNDING = 0.501
# A channel is stretched only as far as keeps its noise under this share of the range.
MOST_NOISE = 1 / 16
SAMPLE = 8192
FEW = (0.02, 0.003, 0.0005)  # the shares of the values that may be far off, at each end
FLATTENED, STRUCTURE, HEADROOM = 4, 10, 0.08
WHITES = (1, 255, 65535)


def _over_patches(values: np.ndarray, axes: int, combine: Callable[..., np.ndarray]) -> np.ndarray:
    for axis in range(axes):
        if values.shape[axis] > 8:
            here, there = axis_slices(axis)
            values = combine(values[here], values[there])
    return values


def value_range(values: np.ndarray, mask: np.ndarray | None) -> tuple[float, float]:
    """Return an image's darkest and brightest values, ignoring outliers.

    A value must fill a 2×2 patch, so hot pixels do not count. Nor do a few far-off patches, such
    as the sun, where they would flatten all the rest.
    """
    axes = values.ndim - 1
    whole = ... if mask is None else _over_patches(mask, axes, np.logical_and)
    if whole is ... or whole.any():
        lows = _over_patches(values, axes, np.maximum)[whole]
        highs = _over_patches(values, axes, np.minimum)[whole]
        low, high = float(lows.min()), float(highs.max())
        if high > low:
            floor, ceiling = _fences(values, mask, high - low)
            least = float(lows[lows >= floor].min(initial=high)) if low < floor else low
            most = float(highs[highs <= ceiling].max(initial=low)) if high > ceiling else high
            room = HEADROOM * (most - least)  # in which the far-off patches still stand out
            return (max(low, least - room), min(high, most + room)) if room > 0 else (low, high)
    inside = values if mask is None else values[mask]
    return float(inside.min()), float(inside.max())


def _fences(values: np.ndarray, mask: np.ndarray | None, span: float) -> tuple[float, float]:
    """Return outlier bounds, if the values' bulk is far narrower than `span` yet not noise."""
    sample = values.reshape(-1, values.shape[-1])[even_sample(values.shape[:-1], mask)]
    sample = np.sort(sample, axis=None).astype(float)
    for share in FEW:
        low, high = sample[int(share * len(sample))], sample[-1 - int(share * len(sample))]
        if 0 < FLATTENED * (high - low) < span:
            noise = np.median(neighbour_differences(values, mask)) / math.sqrt(values.shape[-1])
            if high - low > STRUCTURE * noise:
                return low - (high - low) / 2, high + (high - low) / 2
    return -math.inf, math.inf


def even_sample(shape: tuple[int, ...], mask: np.ndarray | None, most: int = SAMPLE) -> np.ndarray:
    """Sample flat indices by a golden-ratio sequence, which cannot alias with rows or stripes."""
    inside = None if mask is None else np.flatnonzero(mask)
    count = math.prod(shape) if inside is None else len(inside)
    picks = np.arange(min(count, most))
    if count > most:
        turns = picks * 0.6180339887498949
        picks = ((turns - np.floor(turns)) * count).astype(np.intp)
    return picks if inside is None else inside[picks]


def on_one_scale(images: Sequence[Image]) -> list[Image]:
    """Give several images one value range, so that their values compare whatever their types.

    A type does not fix its white: floats may run to 1 or to 255, and 16 bits may hold 8. Each
    type gets the white under which the images' brightest values agree best.
    """
    ends: dict[np.dtype, list[float]] = defaultdict(list)
    for image in images:
        ends[image.pixels.dtype] += value_range(image.pixels, image.mask)
    ranges = np.array([(min(found), max(found)) for found in ends.values()])
    sizes = np.abs(ranges).max(axis=1)
    options = [
        [1] if len(ends) == 1 else [255] if dtype.itemsize == 1 else WHITES for dtype in ends
    ]

    def disagreement(whites: tuple[int, ...]) -> tuple[float, int]:
        shares = np.log((sizes / whites)[sizes > 0])
        return round(float(np.ptp(shares)), 6) if len(shares) else 0, len(set(whites))

    whites = min(itertools.product(*options), key=disagreement)
    shares = ranges / np.array(whites)[:, None]
    low, high = float(shares.min()), float(shares.max())
    shared = {dtype: (low * white, high * white) for dtype, white in zip(ends, whites, strict=True)}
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
    """Return the colour distances of an even sample of pairs of adjacent pixels."""
    shape = values.shape[:-1]
    flat = values.reshape(-1, values.shape[-1])
    picks = even_sample(shape, mask)
    found = []
    for axis, side in enumerate(shape):
        stride = math.prod(shape[axis + 1 :])
        first = picks[picks // stride % side < side - 1]
        if mask is not None:
            first = first[mask.reshape(-1)[first + stride]]
        here, there = (flat.take(each, axis=0).T for each in (first, first + stride))
        steps = np.subtract(here, there, dtype=np.result_type(flat, np.float32), order="C")
        most = np.abs(steps).max(axis=0)  # a unit in which no square overflows
        found.append(np.sqrt(np.square(steps / np.where(most > 0, most, 1)).sum(axis=0)) * most)
    distances = np.concatenate(found)
    return distances if len(distances) else np.zeros(1, np.float32)


def stretch(image: Image) -> np.ndarray:
    """Stretch the pixels to 0..`TOP_LEVEL`: colour as a whole, and other channels one by one."""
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


def gaussian_blur(values: np.ndarray, sigma: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """Blur each channel with a Gaussian that takes nothing from outside the mask."""

    def blur(array: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter(array, (*sigma, 0), mode="nearest", truncate=3)

    if mask is None:
        return blur(values)
    weight = mask[..., None].astype(np.float32)
    return blur(values * weight) / np.maximum(blur(weight), 1e-6)
