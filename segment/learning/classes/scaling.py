"""The scale of pixel values, which is fixed at fitting so that all images and tiles share it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.image.source import Image, Source
from segment.image.values import WHITES, even_sample
from segment.image.windows import between
from segment.learning.examples import Example

PERCENTILES = (0.1, 99.9)
LIMITS = (-1, 4)  # on scaled values, so that a hot pixel does not flood its neighbours
MOST_COMPONENTS = 32
OPPONENT = [[1 / 3, 1 / 2, 1 / 4], [1 / 3, -1 / 2, 1 / 4], [1 / 3, 0, -1 / 2]]
MIDDLE_VALUES = 2**20


@dataclass(frozen=True)
class Scaling:
    """What the examples' pixels were like, as plain values.

    Attributes
    ----------
    axes : int
        The number of spatial axes.
    dtype : str
    low, high : list of float
        Each channel's values that are scaled to 0 and 1.
    basis : (channels, components) nested list
        Brightness and two hues for colour, or else the channels' principal components.
    """

    axes: int
    dtype: str
    low: list[float]
    high: list[float]
    basis: list[list[float]]

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Scaling":
        first = examples[0].image
        for example in examples:
            if (own := _kind(example.image)) != _kind(first):
                raise InputError(
                    f"{example.name or 'one example'} is {_describe(*own)}, but "
                    f"{examples[0].name or 'the first'} is {_describe(*_kind(first))}"
                )
        samples = [_sample(example.image) for example in examples]
        brightest = _brightest(samples[0])
        values = np.vstack(
            [
                sample * _gain(example.image, first.pixels.dtype.name, brightest)
                for example, sample in zip(examples, samples, strict=True)
            ]
        )
        low, high = _range(values, first)
        basis = OPPONENT if first.colour else _components((values - low) / (high - low))
        return cls(len(first.shape), first.pixels.dtype.name, low.tolist(), high.tolist(), basis)

    @classmethod
    def stored_in(cls, settings: Mapping[str, Any]) -> "Scaling":
        return cls(**settings["scaling"])

    def as_settings(self) -> dict[str, Any]:
        return {"scaling": asdict(self)}

    def gain_for(self, source: Source, frame: int | None = None) -> float:
        """Check a source's channels, and return the factor that takes it to the examples' type."""
        corner = source.corner()
        if (own := _kind(corner)) != (ours := (self.axes, len(self.low))):
            raise InputError(
                f"the image is {_describe(*own)}, but the model learned from {_describe(*ours)}"
            )
        if corner.pixels.dtype.name == self.dtype:
            return 1.0
        shape = np.array(source.space)
        half = np.minimum(shape, int((MIDDLE_VALUES / own[1]) ** (1 / len(shape)))) / 2
        middle = source.read(between(shape / 2 - half, shape / 2 + half), frame)
        return _gain(middle, self.dtype, float(np.abs([self.low, self.high]).max()))

    def scaled(self, image: Image, gain: float) -> Array:
        """Return an image's channels, from about 0 to 1. Masked pixels copy the nearest others."""
        pixels = image.pixels
        if not image.n_pixels:
            return np.zeros(pixels.shape, np.float32)
        if image.mask is not None and not image.mask.all():
            nearest = ndimage.distance_transform_edt(
                ~image.mask, return_distances=False, return_indices=True
            )
            pixels = pixels[tuple(nearest)]
        exact = np.result_type(pixels, np.float32)
        # Along whole rows, as NumPy is slow to broadcast over a short last axis.
        rows, width = pixels.reshape(*pixels.shape[:-2], -1), pixels.shape[-2]
        values = rows - np.tile(np.array(self.low) / gain, width).astype(exact)
        values *= np.tile(gain / np.subtract(self.high, self.low), width).astype(exact)
        values = values.reshape(pixels.shape)
        return values.clip(*LIMITS, out=values).astype(np.float32, copy=False)


def _kind(image: Image) -> tuple[int, int]:
    return len(image.shape), image.pixels.shape[-1]


def _describe(axes: int, channels: int) -> str:
    return f"{axes}-D with {channels} channel{'s' * (channels != 1)}"


def _sample(image: Image) -> Array:
    places = np.unravel_index(even_sample(image.shape, image.mask), image.shape)
    return image.pixels[places].astype(float)


def _brightest(values: Array) -> float:
    return float(np.percentile(np.abs(values), PERCENTILES[1])) if values.size else 0.0


def _gain(image: Image, dtype: str, brightest: float) -> float:
    """Return the ratio of two types' whites under which an image is nearest to `brightest`."""
    if image.pixels.dtype.name == dtype:
        return 1.0
    own = _brightest(_sample(image))
    if not own or not brightest:
        return 1.0
    ours, theirs = (
        (255,) if name == "uint8" else WHITES for name in (dtype, image.pixels.dtype.name)
    )
    ratios = np.append(1, np.divide.outer(ours, theirs))
    return float(ratios[np.abs(np.log(ratios * own / brightest)).argmin()])


def _range(values: Array, image: Image) -> tuple[Array, Array]:
    """Return each channel's range, rounded so that one more example seldom changes it."""
    if image.colour and image.pixels.dtype == np.uint8:
        return np.zeros(3), np.full(3, 255.0)
    low, high = np.percentile(values, PERCENTILES, axis=0)
    high = np.where(high > low, high, values.max(axis=0))
    if image.colour:
        low, high = np.full(3, low.min()), np.full(3, high.max())
    span = np.where(high > low, high - low, 1)
    step = 2 ** np.floor(np.log2(span / 4))
    return np.floor(low / step) * step, np.ceil((low + span) / step) * step


def _components(values: Array) -> list[list[float]]:
    """Return the leading principal directions, which keep the values within about 0 to 1."""
    centred = values.clip(*LIMITS) - values.clip(*LIMITS).mean(axis=0)
    directions = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :MOST_COMPONENTS]
    directions *= np.where(directions.sum(axis=0) < 0, -1, 1)
    return list((directions / np.sqrt(len(directions))).tolist())
