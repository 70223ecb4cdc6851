"""Estimates whether an image is a field of similar objects, and how large they are."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import Array, sigmoid
from segment._runtime.threads import map_threads
from segment.image.source import Image
from segment.image.zoom import zoomed
from segment.models.objects import survey_network
from segment.models.runtime import Model, run
from segment.models.u_net import padded
from segment.objects import maps
from segment.objects.normalization import Normalization

WINDOW, WINDOWS = 128, 4  # what is seen of each size of a large image
LEAST_SIDE = 24
MOST_EVIDENCE, NO_EVIDENCE = 6.0, -0.05
FIELD, WIDEST_SHARE, FEW = 1.0, 0.3, 3.5  # the log odds, size and count of a field of many
SURE_FIELD, GLARE = 4.0, 20
MOST_TAPS = 4  # each way, of the pixels that one pixel of a smaller size stands for
SEEN_WITHIN = 0.5  # the log of the factor on DIAMETER within which objects are seen best
DOUBT = 1.5  # the trust under which the objects may be too small to see
TRUST_ROUNDING, FIELD_ROUNDING = 0.1, 0.5  # how far the 8-bit network's may be off
FAINT = 0.2  # a cell's share of foreground, under which it is noise's
FIELD_WEIGHT, CERTAINTY_WEIGHT, COUNT_WEIGHT, LONE_WEIGHT = 0.5, 2.5, 0.2, 0.6  # in a scale's trust
MANY, WIDEST, FILLING = 60, 220, (0.5, 0.75)
UNSURE = 0.48  # the certainty under which objects must also stand out from the noise
NOISE_ODDS = (-2.5, 5.0)  # the log odds of a field that noise gets
EDGE = 7  # a step between pixels, in median steps, that is an outline's; noise reaches four
STANDS_OUT = 5.0  # in spreads of that noise; its own peaks reach about four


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
    certainty : float
        The mean chance of foreground within them.
    trust : float
        A score of how well this scale shows them.
    """

    normalization: Normalization
    diameter: float
    field: float
    count: float
    certainty: float
    trust: float

    @property
    def is_of_objects(self) -> bool:
        """Whether it saw a field with at least one object, so that its diameter means something."""
        return self.field > 0 and self.count > 0.5

    def evidence(self, shape: tuple[int, ...]) -> float:
        """Weigh whether an image of this shape has enough small objects to count: over 0 if so.

        Too few or too large objects are hardly any evidence against a field, as in an empty well.
        """
        share = self.diameter / math.sqrt(math.prod(shape[-2:]))
        small = 0.15 if self.field > SURE_FIELD else 0.1
        least = 1.5 if share < small else FEW  # of small objects, a sparse field will do
        if share < WIDEST_SHARE and self.count > least:
            return float(np.clip(self.field - FIELD, -MOST_EVIDENCE, MOST_EVIDENCE))
        return float(np.clip(self.field + FIELD, -MOST_EVIDENCE, NO_EVIDENCE))


def estimate_scale(
    image: Image, options: list[Normalization], folder: Path | None
) -> ScaleEstimate:
    """Return the most trusted estimate over an image pyramid and the candidate normalisations."""
    planes = busiest_planes(image)
    sizes = range(min(max(int(math.log2(min(image.shape[-2:]) / LEAST_SIDE)), 0), 5) + 1)
    model = survey_network(folder)

    def best(normalization: Normalization) -> ScaleEstimate:
        def estimates(shrinks: list[float], model: Model) -> dict[float, ScaleEstimate]:
            at = partial(_estimate_at, image, normalization, planes, model)
            return dict(zip(shrinks, map_threads(at, shrinks), strict=True))

        found = estimates([2**size for size in sizes], model)
        if max(each.trust for each in found.values()) < DOUBT and found[1].field > -FIELD:
            found |= estimates([0.5], model)
        most = max(each.trust for each in found.values())
        close = [shrink for shrink, each in found.items() if each.trust > most - TRUST_ROUNDING]
        field = max(found[shrink].field for shrink in close)
        # A close call is made again in float32, so that rounding to 8 bits does not decide it.
        if field > FIELD - FIELD_ROUNDING and (len(close) > 1 or field < FIELD + FIELD_ROUNDING):
            found = estimates(close, survey_network(folder, is_exact=True))
        shrink = max(found, key=lambda each: found[each].trust)
        if _is_noise(image, found[shrink], planes, math.ceil(shrink)):
            return replace(found[shrink], normalization=normalization.blinded(), count=0)
        return found[shrink]

    whole, *narrower = map(best, options)
    for each in narrower:
        if each.normalization.has_surround:  # or else the image is of one large object
            if each.evidence(image.shape) > 0 and each.trust > whole.trust - 1:
                return each
            continue
        # Objects that show under two such unlike ranges are not the far-off values themselves.
        is_glare = max(whole.normalization.reach) > GLARE * max(each.normalization.reach)
        is_glare &= abs(math.log(each.diameter / whole.diameter)) < 0.2
        if each.trust > whole.trust + (-0.5 if is_glare else 1):
            return each
    return whole


def _is_noise(
    image: Image, found: ScaleEstimate, planes: list[tuple[int, ...]], shrink: int
) -> bool:
    """Tell whether doubtful objects are no more than the peaks of the image's own noise.

    The noise is measured at the objects' size, so that haze and a file's grain count as well.
    """
    if (
        not found.count
        or not NOISE_ODDS[0] < found.field < NOISE_ODDS[1]
        or found.certainty > UNSURE
    ):
        return False
    windows = _windows(image, found.normalization, planes, shrink)
    steps = np.abs(np.diff(windows, axis=1))
    if np.percentile(steps, 99.5) > EDGE * np.median(steps):
        return False
    sigma = min(found.diameter / shrink, maps.DIAMETER) / 6 * np.array([0, 1, 1, 0])
    blobs = ndimage.gaussian_filter(windows, sigma)
    blobs = np.abs(blobs - ndimage.gaussian_filter(blobs, 3 * sigma))
    spread = 1.48 * np.median(blobs, axis=(0, 1, 2))
    # Where the filters fold back at the edges, the noise is stronger.
    rim = math.ceil(sigma[1])
    return bool(np.all(blobs[:, rim:-rim, rim:-rim] < STANDS_OUT * spread))


def busiest_planes(image: Image) -> list[tuple[int, ...]]:
    """Return the indices of a few planes whose values vary most; one empty index if it is 2-D."""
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
        order = np.argsort([-_activity(cut_out(place, step)) for place in places], kind="stable")
        picks = np.linspace(0, max(len(order) // 4, min(WINDOWS, len(order)) - 1), WINDOWS)
        places = [places[index] for index in order[np.unique(picks.astype(int))]]
    taps = min(shrink, MOST_TAPS if is_small else 2)
    windows = np.stack([cut_out(place, shrink // taps) for place in places])
    while windows.shape[1] > sides[0]:
        pairs = windows[:, ::2] + windows[:, 1::2]
        windows = (pairs[:, :, ::2] + pairs[:, :, 1::2]) / 4
    return windows


def _activity(values: Array) -> float:
    """Measure how much of a window varies, so that a margin's one great step counts for little."""
    return (
        float(np.abs(values[1:, 1:] - values[:-1, :-1]).clip(max=1).mean())
        if min(values.shape[:2]) > 1
        else 0
    )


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
    count = (
        np.mean(inside * (inside > FAINT))
        * math.prod(image.shape[-2:])
        / (math.pi / 4 * diameter**2)
    )
    certainty = float(inside @ inside / (inside.sum() + 1e-6))
    trust = FIELD_WEIGHT * np.clip(field, -MOST_EVIDENCE, MOST_EVIDENCE)
    trust += CERTAINTY_WEIGHT * certainty
    # No scale shows small objects better than the image's own.
    trust -= (size / SEEN_WITHIN) ** 2 / (4 if shrink <= 1 and size < 0 else 2)
    trust += COUNT_WEIGHT * math.log(min(count / MANY, 1) + 1e-3)
    trust -= 2 * max(math.log(diameter / WIDEST), 0)
    trust += LONE_WEIGHT * math.log(min(count, 1) + 1e-2)
    # What fills the picture is a dish or a field of view, more often than an object.
    trust -= 3 * np.interp(diameter / math.sqrt(math.prod(image.shape[-2:])), FILLING, (0, 1))
    return ScaleEstimate(normalization, diameter, field, float(count), certainty, float(trust))
