"""Levels an image's values for the object network, whatever its range, glare or margin."""

from dataclasses import dataclass, replace

import numpy as np

from segment._runtime.arrays import Array
from segment.image.source import Image
from segment.image.values import even_sample
from segment.objects.maps import centre_and_reach, channel_medians, farthest

SAMPLE, FAR_OFF, STRUCTURE = 25_000, 3, 8
EDGE_SAMPLE = 64  # pixels along each side, in which a surround is looked for
FLAT = 0.04  # of the range of values, how far a surround's may stray
LEAST_EDGE, LEAST_INSIDE = 0.15, 0.15  # the edge's share that a surround has, and leaves of all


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
        if (inside := _within_surround(image, channels, sample)) is not None:
            sample = sample[inside]
            found.append(replace(cls.fit(sample, colour), has_surround=True))
        apart = farthest(sample, channel_medians(sample))
        usual = np.percentile(apart, 98)
        if usual > STRUCTURE * noise and apart.max() > 2 * FAR_OFF * usual:
            found.append(cls.fit(sample[apart < FAR_OFF * usual], colour))
        return [replace(each, channels=channels) for each in found]

    @classmethod
    def fit(cls, sample: Array, colour: bool) -> "Normalization":
        """Fit to a (pixels, channels) sample: colour as a whole, and other channels one by one."""
        groups = [sample] if colour else np.split(sample, sample.shape[1], axis=1)
        fits = [centre_and_reach(group) for group in groups]
        return cls(
            tuple(value for middle, _ in fits for value in middle.tolist()),
            tuple(reach for middle, reach in fits for _ in middle),
        )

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


def _within_surround(image: Image, channels: tuple[int, ...], sample: Array) -> Array | None:
    """Tell which of the sample is not of a surround, if there may be one.

    A surround is the darkest or the brightest value, fills much of the image's edge, and lies
    apart from the ground within it, which a plain background does not.
    """
    middle = tuple(side // 2 for side in image.shape[:-2])
    rows, columns = (np.linspace(0, side - 1, EDGE_SAMPLE).astype(int) for side in image.shape[-2:])
    first, last = np.zeros(EDGE_SAMPLE, int), np.full(EDGE_SAMPLE, -1)
    edge = (*middle, np.r_[rows, rows, first, last], np.r_[first, last, columns, columns])
    shown = image.pixels[edge] if image.mask is None else image.pixels[edge][image.mask[edge]]
    tones, edge_tones = sample.mean(axis=1), of_channels(shown, channels).mean(axis=1)
    low, high = np.percentile(tones, [0.5, 99.5])
    for end in (low, high):
        tolerance = FLAT * (high - low)
        if np.count_nonzero(np.abs(edge_tones - end) < tolerance) > LEAST_EDGE * 4 * EDGE_SAMPLE:
            away = np.abs(tones - end)
            inside = away > 2 * tolerance
            if inside.mean() > LEAST_INSIDE and np.percentile(away[inside], 25) > 5 * tolerance:
                return inside
    return None
