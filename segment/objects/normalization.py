"""Levels an image's values for the object network, whatever its range, glare or margin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import Array
from segment.image.source import Image
from segment.image.values import even_sample
from segment.objects.maps import centre_and_reach, channel_medians, farthest

SAMPLE, FAR_OFF, STRUCTURE = 25_000, 3, 8
THUMBNAIL = (64, 64)  # in which a surround is looked for
FLAT = 0.04  # of the range of values, how far a surround's may stray
LEAST_EDGE, LEAST_INSIDE = 0.15, 0.15  # the edge's share that a surround has, and leaves of all
SOLID = 0.93  # the share of its hull that a field of view fills
JPEG_BLOCK, JPEG_STEP = 8, 7  # pixels, and the grey levels by which compression may shift them
BLOCKY = 1.3  # how much more than the mean the values change where blocks meet
UNSEEN = 1e4  # the factor on a reach under which nothing shows


@dataclass(frozen=True)
class Normalization:
    """The map from an image's values to the network's, (value − middle) / reach by channel.

    Attributes
    ----------
    middle, reach : tuple of float
    channels : tuple of int
        The channels that it takes, as grey ones; or none, for the image as it is.
    has_surround : bool
        Whether it was fitted to what lies within a flat margin or a round field of view.
    """

    middle: tuple[float, ...]
    reach: tuple[float, ...]
    channels: tuple[int, ...] = ()
    has_surround: bool = False

    @classmethod
    def options(cls, image: Image, channels: tuple[int, ...] = ()) -> list["Normalization"]:
        """Fit candidates: to the whole range, then without a flat surround, and without glare."""
        colour = image.colour and not channels
        sample, noise = _patch_medians(image, channels)
        found = [cls.fit(sample, colour)]
        small, mask = thumbnail(image, THUMBNAIL)
        if view := field_of_view(of_channels(small, channels), mask):
            _, tone, tolerance = view
            if (inside := np.abs(sample.mean(axis=1) - tone) > tolerance).any():
                sample = sample[inside]
                found.append(replace(cls.fit(sample, colour), has_surround=True))
        apart = farthest(sample, channel_medians(sample))
        usual = np.percentile(apart, 98)
        if usual > STRUCTURE * noise and apart.max() > 2 * FAR_OFF * usual:
            found.append(cls.fit(sample[apart < FAR_OFF * usual], colour))
        found = [replace(each, channels=channels) for each in found]
        return [each.blinded() if _is_compression_alone(image, each) else each for each in found]

    @classmethod
    def fit(cls, sample: Array, colour: bool) -> "Normalization":
        """Fit to a (pixels, channels) sample: colour as a whole, and other channels one by one."""
        groups = [sample] if colour else np.split(sample, sample.shape[1], axis=1)
        fits = [centre_and_reach(group) for group in groups]
        return cls(
            tuple(value for middle, _ in fits for value in middle.tolist()),
            tuple(reach for middle, reach in fits for _ in middle),
        )

    def blinded(self) -> "Normalization":
        """The same with a reach under which nothing shows, for an image that has only noise."""
        return replace(self, reach=tuple(UNSEEN * reach for reach in self.reach))

    def values(self, pixels: Array, mask: Array | None, colour: bool) -> Array:
        """Normalise pixels to float32, in three channels for colour or else one; 0 off the mask."""
        kind = np.result_type(pixels, np.float32)
        # Repeated along a row, as NumPy is slow over a short last axis.
        middle, reach = (
            np.tile(np.array(each, kind), (pixels.shape[-2], 1))
            for each in (self.middle, self.reach)
        )
        values = np.subtract(of_channels(pixels, self.channels), middle)
        values /= reach
        if mask is not None:
            values[~mask] = 0
        values = values.clip(-8, 8, out=values).astype(np.float32, copy=False)
        if (colour and not self.channels) or values.shape[-1] == 1:
            return values
        return values.max(-1, keepdims=True) + np.minimum(values.mean(-1, keepdims=True), 0)


def of_channels(values: Array, channels: tuple[int, ...]) -> Array:
    """Take some entries of the last axis, or all if none is named."""
    return values[..., list(channels)] if channels else values


def _patch_medians(image: Image, channels: tuple[int, ...]) -> tuple[Array, float]:
    """Sample the medians of 2×2 patches, in which hot pixels count for little; and the noise."""
    flat, width = image.pixels.reshape(-1, image.pixels.shape[-1]), image.shape[-1]
    picks = even_sample(image.shape, image.mask, SAMPLE)
    patches = (picks + np.array([0, 1, width, width + 1])[:, None]).clip(max=len(flat) - 1)
    if image.mask is not None:
        patches = np.where(image.mask.take(patches), patches, picks)
    sample = flat[patches[..., None], list(channels)] if channels else flat.take(patches, axis=0)
    sample = sample.astype(np.result_type(flat, np.float32))
    noise = np.median(farthest(sample[0], sample[1]))
    low, high = np.minimum(sample[0], sample[3]), np.maximum(sample[0], sample[3])
    lower = np.maximum(low, np.minimum(sample[1], sample[2]))
    upper = np.minimum(high, np.maximum(sample[1], sample[2]))
    return (lower + upper) / 2, float(noise)


def field_of_view(pixels: Array, mask: Array | None) -> tuple[Array, float, float] | None:
    """Find what a flat margin or a round stop surrounds, in a (rows, columns, channels) thumbnail.

    A surround has the darkest or the brightest tone, fills much of the edge, and leaves one convex
    region, which a plain background does not. Returns that region, the surround's tone, and how
    far it may stray.
    """
    if mask is not None and not mask.all():
        return None
    tones = pixels @ np.full(pixels.shape[-1], 1 / pixels.shape[-1])
    low, high = tones.min(), tones.max()
    edge, tolerance = np.r_[tones[0], tones[-1], tones[:, 0], tones[:, -1]], FLAT * (high - low)
    for near_end in (edge[edge < low + 2 * tolerance], edge[edge > high - 2 * tolerance]):
        if len(near_end) < LEAST_EDGE * len(edge):
            continue
        tone = float(np.median(near_end))
        is_other = np.abs(tones - tone) > 2 * tolerance
        between = _between(is_other, 0) & _between(is_other, 1)
        if between.mean() > LEAST_INSIDE and _is_solid(is_other, between):
            return between, tone, 2 * tolerance
    return None


def _between(marks: Array, axis: int) -> Array:
    """Tell which places lie between the first and the last mark of their line along an axis."""
    seen = np.cumsum(marks, axis)
    return marks | ((seen > 0) & (seen < seen.take([-1], axis)))


def _is_solid(marks: Array, hull: Array) -> bool:
    """Tell whether marks are one piece that fills their hull, but for holes that objects leave."""
    filled = np.count_nonzero(marks) / np.count_nonzero(hull)
    if filled <= 0.5:
        return False
    pieces = ndimage.label(ndimage.binary_fill_holes(marks))[0]
    return bool(np.bincount(pieces.ravel())[1:].max() > SOLID * hull.sum())


def thumbnail(image: Image, sides: Sequence[int]) -> tuple[Array, Array | None]:
    """Take evenly spread rows and columns of an image's middle plane, and of its mask."""
    middle = tuple(side // 2 for side in image.shape[:-2])
    rows, columns = (
        ((np.arange(side) + 0.5) * whole / side).astype(int)
        for side, whole in zip(sides, image.shape[-2:], strict=True)
    )
    mask = None if image.mask is None else image.mask[middle].take(rows, 0).take(columns, 1)
    return image.pixels[middle].take(rows, 0).take(columns, 1), mask


def _is_compression_alone(image: Image, fitted: Normalization) -> bool:
    """Tell whether an image varies by only a few levels, and most where a JPEG's blocks meet."""
    if max(fitted.reach) > JPEG_STEP or max(fitted.middle) < 1 or image.shape[-1] < 4 * JPEG_BLOCK:
        return False
    rows = image.pixels.reshape(-1, *image.pixels.shape[-2:])
    rows = np.nan_to_num(of_channels(rows[:: 1 + len(rows) // 256], fitted.channels).astype(float))
    if (rows % 1).any():
        return False
    steps = np.abs(np.diff(rows, axis=1)).sum(axis=(0, 2))
    by_phase = steps[: len(steps) // JPEG_BLOCK * JPEG_BLOCK].reshape(-1, JPEG_BLOCK).sum(axis=0)
    return bool(by_phase.max() > BLOCKY * by_phase.mean())
