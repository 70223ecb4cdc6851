"""Estimates whether an image is a field of similar objects, and how large they are."""

import itertools
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from segment._runtime.arrays import Array, sigmoid
from segment._runtime.threads import map_threads
from segment.image.source import Image
from segment.image.values import even_sample
from segment.image.zoom import zoomed
from segment.models.runtime import Model, run
from segment.models.stored import load_float_model, load_model
from segment.models.u_net import padded
from segment.objects import maps

WINDOW, WINDOWS = 128, 4  # what is seen of each size of a large image
LEAST_SIDE = 24
SAMPLE, FAR_OFF, STRUCTURE = 25_000, 3, 8
FIELD, WIDEST_SHARE, FEW = 1.0, 0.3, 3.5  # the log odds, size and count of a field of many
SURE_FIELD, GLARE = 4.0, 20
MOST_TAPS = 4  # each way, of the pixels that one pixel of a smaller size stands for
SEEN_WITHIN = 0.5  # the log of the factor on DIAMETER within which objects are seen best
DOUBT = -2.0  # the trust under which the objects may be too small to see
TRUST_ROUNDING, FIELD_ROUNDING = 0.1, 0.5  # how far the 8-bit network's may be off
FIELD_WEIGHT, MANY, WIDEST = 0.2, 60, 220


@dataclass(frozen=True)
class Normalization:
    """The map from an image's values to the network's, (value − middle) / reach by channel."""

    middle: tuple[float, ...]
    reach: tuple[float, ...]

    @classmethod
    def options(cls, image: Image) -> list["Normalization"]:
        """Fit candidate normalisations: to the whole range, and without outliers that flatten it.

        Values are taken from 2×2 patches, so that noise and hot pixels count for less.
        """
        flat, width = image.pixels.reshape(-1, image.pixels.shape[-1]), image.shape[-1]
        picks = even_sample(image.shape, image.mask, SAMPLE)
        patches = (picks + np.array([0, 1, width, width + 1])[:, None]).clip(max=len(flat) - 1)
        if image.mask is not None:
            patches = np.where(image.mask.take(patches), patches, picks)
        sample = flat.take(patches, axis=0).astype(np.result_type(flat, np.float32))
        noise = np.median(maps.farthest(sample[0], sample[1]))
        low, high = np.minimum(sample[0], sample[3]), np.maximum(sample[0], sample[3])
        lower = np.maximum(low, np.minimum(sample[1], sample[2]))
        upper = np.minimum(high, np.maximum(sample[1], sample[2]))
        sample = (lower + upper) / 2  # the median of each patch
        apart = maps.farthest(sample, maps.channel_medians(sample))
        usual = np.percentile(apart, 98)
        if usual > STRUCTURE * noise and apart.max() > 2 * FAR_OFF * usual:
            return [
                cls.fit(each, image.colour) for each in (sample, sample[apart < FAR_OFF * usual])
            ]
        return [cls.fit(sample, image.colour)]

    @classmethod
    def fit(cls, sample: Array, colour: bool) -> "Normalization":
        """Fit to a (pixels, channels) sample: colour as a whole, and other channels one by one."""
        groups = [sample] if colour else np.split(sample, sample.shape[1], axis=1)
        fits = [maps.centre_and_reach(group) for group in groups]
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
        values = np.subtract(pixels, middle)
        values /= reach
        if mask is not None:
            values[~mask] = 0
        values = values.clip(-8, 8, out=values).astype(np.float32, copy=False)
        if colour or values.shape[-1] == 1:
            return values
        return values.max(-1, keepdims=True) + np.minimum(values.mean(-1, keepdims=True), 0)


@dataclass(frozen=True)
class ScaleEstimate:
    """The object network's estimate of an image's objects, at one scale.

    Attributes
    ----------
    normalization : Normalization
        The normalisation under which it was made.
    diameter : float
        The objects' usual width, in the image's own pixels.
    field : float
        The log odds that the image is a field of objects.
    count : float
        About how many objects a plane holds.
    trust : float
        A score of how well this scale shows them.
    """

    normalization: Normalization
    diameter: float
    field: float
    count: float
    trust: float

    def is_many_like_objects(self, shape: tuple[int, ...]) -> bool:
        """Tell whether an image of this shape has enough small objects to be counted."""
        share = self.diameter / math.sqrt(math.prod(shape[-2:]))
        small = 0.15 if self.field > SURE_FIELD else 0.1
        least = 1.5 if share < small else FEW  # of small objects, a sparse field will do
        return self.field > FIELD and share < WIDEST_SHARE and self.count > least


def estimate_scale(
    image: Image, options: list[Normalization], folder: Path | None
) -> ScaleEstimate:
    """Return the most trusted estimate over an image pyramid and the candidate normalisations."""
    planes = _busiest_planes(image)
    sizes = range(min(max(int(math.log2(min(image.shape[-2:]) / LEAST_SIDE)), 0), 5) + 1)
    model = load_model("object_scale", folder)

    def best(normalization: Normalization) -> ScaleEstimate:
        def estimates(shrinks: list[float], model: Model) -> dict[float, ScaleEstimate]:
            at = partial(_estimate_at, image, normalization, planes, model)
            return dict(zip(shrinks, map_threads(at, shrinks), strict=True))

        found = estimates([2**size for size in sizes], model)
        if max(each.trust for each in found.values()) < DOUBT:
            found |= estimates([0.5], model)
        most = max(each.trust for each in found.values())
        close = [shrink for shrink, each in found.items() if each.trust > most - TRUST_ROUNDING]
        field = max(found[shrink].field for shrink in close)
        # A close call is made again in float32, so that rounding to 8 bits does not decide it.
        if field > FIELD - FIELD_ROUNDING and (len(close) > 1 or field < FIELD + FIELD_ROUNDING):
            found = estimates(close, load_float_model("object_scale", folder))
        return max(found.values(), key=lambda each: each.trust)

    whole, *narrower = map(best, options)
    for each in narrower:
        # Objects that show under two such unlike ranges are not the far-off values themselves.
        is_glare = max(whole.normalization.reach) > GLARE * max(each.normalization.reach)
        is_glare &= abs(math.log(each.diameter / whole.diameter)) < 0.2
        if each.trust > whole.trust + (-0.5 if is_glare else 1):
            return each
    return whole


def _busiest_planes(image: Image) -> list[tuple[int, ...]]:
    if len(image.shape) == 2:
        return [()]
    step = 1 + max(image.shape[1:]) // 64
    sample = np.nan_to_num(image.pixels[:, ::step, ::step].astype(np.float32), posinf=0, neginf=0)
    order = np.argsort(-sample.std(axis=(1, 2, 3)), kind="stable")[: len(sample) // 3 + 1]
    return [(int(index),) for index in order[:: 1 + len(order) // WINDOWS]]


def _windows(
    image: Image, normalization: Normalization, planes: list[tuple[int, ...]], shrink: int
) -> Array:
    """Shrink the planes by `shrink`: whole if they are small, or else their busier windows."""
    shape = np.array(image.shape[-2:]) // shrink
    is_small = len(planes) * shape.prod() <= 1.4 * WINDOWS * WINDOW**2
    sides = shape if is_small else np.minimum(shape, WINDOW)
    starts = [
        np.linspace(0, whole - side, min(-(-whole // side), 7)).astype(int)
        for whole, side in zip(shape, sides, strict=True)
    ]
    places = list(itertools.product(planes, *starts))

    def cut_out(place: tuple[Any, ...], step: int) -> Array:
        spans = (
            slice(start * shrink + step // 2, (start + side) * shrink, step)
            for start, side in zip(place[1:], sides, strict=True)
        )
        window = (*place[0], *spans)
        mask = None if image.mask is None else image.mask[window]
        return normalization.values(image.pixels[window], mask, image.colour)

    if not is_small:
        step = min(6, sides.min()) * shrink
        order = np.argsort([-cut_out(place, step).std() for place in places], kind="stable")
        picks = np.linspace(0, max(len(order) // 4, min(WINDOWS, len(order)) - 1), WINDOWS)
        places = [places[index] for index in order[np.unique(picks.astype(int))]]
    taps = min(shrink, MOST_TAPS if is_small else 2)
    windows = np.stack([cut_out(place, shrink // taps) for place in places])
    while windows.shape[1] > sides[0]:
        pairs = windows[:, ::2] + windows[:, 1::2]
        windows = (pairs[:, :, ::2] + pairs[:, :, 1::2]) / 4
    return windows


def _estimate_at(
    image: Image,
    normalization: Normalization,
    planes: list[tuple[int, ...]],
    model: Model,
    shrink: float,
) -> ScaleEstimate:
    """Estimate the objects' size and count from the image shrunk by ½, 1, 2, 4 and so on."""
    windows = _windows(image, normalization, planes, math.ceil(shrink))
    if shrink < 1:
        top, left = (max(side - WINDOW // 2, 0) // 2 for side in windows.shape[1:3])
        middles = windows[: WINDOWS // 2, top : top + WINDOW // 2, left : left + WINDOW // 2]
        windows = zoomed(middles, (1, 2, 2))
    survey, field_odds = run(model, padded(maps.network_input(windows)))
    rows, columns = (-(-side // 8) for side in windows.shape[1:3])
    # The survey gives each cell's foreground log odds, and its objects' log size.
    cells = survey[..., :rows, :columns].swapaxes(0, 1).reshape(2, -1).astype(float)
    inside, sizes = sigmoid(cells[0]), cells[1].clip(-3, 3)
    votes = inside**2 * np.exp(-2 * sizes) + 1e-12  # one for each object, whatever its area
    size = np.average(sizes, weights=votes)
    field = float(field_odds.mean())
    diameter = maps.DIAMETER * math.exp(size) * shrink
    count = inside.mean() * math.prod(image.shape[-2:]) / (math.pi / 4 * diameter**2)
    trust = FIELD_WEIGHT * field - (size / SEEN_WITHIN) ** 2 / 2
    trust += 0.5 * math.log(min(count / MANY, 1) + 1e-3)
    trust -= 2 * max(math.log(diameter / WIDEST), 0) + 4 * (inside.max() < 0.3)
    return ScaleEstimate(normalization, diameter, field, float(count), float(trust))
