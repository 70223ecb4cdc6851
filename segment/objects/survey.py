"""Surveys an image before it is cut: is it a field of objects, and which channel shows them?"""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from segment._runtime.blas import serial_blas
from segment.image.mosaic import sample_mosaic
from segment.image.source import Image
from segment.image.values import value_range
from segment.image.windows import Window, between
from segment.models.objects import maps_network
from segment.objects.confidence import confidence_of, doubts
from segment.objects.first_look import CLEAR_PHOTO, photo_odds
from segment.objects.levels import WORKING_DIAMETERS, ObjectScale, rough_objects
from segment.objects.normalization import Normalization, thumbnail
from segment.objects.scale import (
    MOST_EVIDENCE,
    ScaleEstimate,
    busiest_planes,
    estimate_scale,
)

TIGHT_MASK_PIECES = 8
LEAST_FIELD_SIDE = 32
TRIAL_SIDE, TRIAL_WIDTHS = 352, 8  # channels are compared in this many pixels, or objects' widths
SPOT = 10  # in pixels, the width under which things are more likely foci than what is counted
DARK = 0.3  # what an object counts for if it is darker than the ground
CLARITY, CROWDING = 2.0, 0.5  # weights in a channel's score, against the log of its count


@dataclass(frozen=True)
class FieldSurvey:
    """What a quick look tells of an image. The means of its numbers speak for a set of like images.

    Attributes
    ----------
    evidence : float
        For its being a field of many like objects, from −6 to 6. It is one if this is over 0. A
        clear photo is far below, and an empty field only just.
    channel_scores : tuple of float
        How well each channel shows objects: about the log of the number that it shows clearly, so
        0 for none. It is empty for a grey or colour image.
    estimate : ScaleEstimate or None
        Of the objects in the best channel, unless the image was turned away before that.
    """

    evidence: float
    channel_scores: tuple[float, ...] = ()
    estimate: ScaleEstimate | None = None

    @property
    def channel(self) -> int | None:
        """The best channel, or None for a grey or colour image."""
        return int(np.argmax(self.channel_scores)) if self.channel_scores else None


def survey_field(image: Image) -> FieldSurvey:
    """Survey an image, quickly if it is clearly something other than a field of objects."""
    is_scan = image.geometry.kind == "nifti"  # whose vessels and ribs look like cells in section
    is_small = min(image.shape[-2:]) < LEAST_FIELD_SIDE
    nothing = (0.0,) * len(_separate_channels(image))
    if is_scan or is_small or len(image.shape) not in WORKING_DIAMETERS:
        return FieldSurvey(-MOST_EVIDENCE, nothing)
    image = sample_mosaic(in_context(image))
    if image.is_picture and (odds := photo_odds(image)):
        return FieldSurvey(max(odds, -MOST_EVIDENCE))
    return survey_objects(image, None)


def survey_objects(
    image: Image, folder: Path | None, channels: tuple[int, ...] = ()
) -> FieldSurvey:
    """Survey an image in full: in the given `channels`, or else in each to find the best."""
    choices = [channels]
    if not channels and (separate := _separate_channels(image)):
        choices = [(each,) for each in separate]
    with serial_blas():
        found = [
            estimate_scale(image, Normalization.options(image, each), folder) for each in choices
        ]
        scores = _channel_scores(image, found, folder) if len(found) > 1 else ()
    best = found[int(np.argmax(scores or [0]))]
    diameter = round(best.diameter * math.sqrt(image.steps[-2:].prod()), 1)
    return FieldSurvey(best.evidence(image.shape), scores, replace(best, diameter=diameter))


def _separate_channels(image: Image) -> range:
    count = image.pixels.shape[-1]
    return range(0 if image.colour or count == 1 else count)


def _channel_scores(
    image: Image, found: list[ScaleEstimate], folder: Path | None
) -> tuple[float, ...]:
    """Score the channels by a trial in one busy window, so that all are tried on the same cells."""
    widest = max((each.diameter for each in found if each.evidence(image.shape) > 0), default=0)
    plane = busiest_planes(image)[0]
    mask = None if image.mask is None else image.mask[plane]
    image = replace(image, pixels=image.pixels[plane], mask=mask, spacing=image.spacing[-2:])
    trial = image.read(_busiest_window(image, found, max(TRIAL_SIDE, TRIAL_WIDTHS * widest)))
    model, scores = maps_network(folder), []
    for each in found:
        if each.count < 0.5 or each.field < CLEAR_PHOTO:
            scores.append(0.0)
            continue
        scale = ObjectScale(each.normalization, each.diameter)
        maps = scale.maps(trial, model)[0]
        clarity = confidence_of(doubts(maps, scale.width(trial.steps)))
        count = np.count_nonzero(rough_objects(maps)[2] > 0.75) + 0.5
        count *= clarity**CLARITY * min(each.diameter / SPOT, 1) ** 3
        # Of a nucleus and its cell, the nucleus is the better one to count.
        count *= 1 - CROWDING * np.mean(maps.foreground > 0)
        # Dark ones are seldom what was stained: they are holes in a cytoplasm, or a bright field's.
        values = each.normalization.values(*thumbnail(trial, maps.foreground.shape), False)
        count *= DARK if values[maps.foreground > 0].sum() < 0 else 1
        scores.append(math.log1p(count / (1 + math.exp(-each.field))))
    return tuple(scores)


def _busiest_window(image: Image, found: list[ScaleEstimate], side: float) -> Window:
    """Return the window in which most stands out from the background, over all channels."""
    shape = np.array(image.shape)
    sides, step = np.minimum(shape, int(side)), 1 + int(side) // 48
    sample = image.read((slice(None, None, step),) * 2)
    busy = sum(
        np.abs(each.normalization.values(sample.pixels, sample.mask, False)[..., 0]).clip(max=0.5)
        for each in found
    )
    means = ndimage.uniform_filter(busy, -(-sides // step), mode="constant")
    centre = np.array(np.unravel_index(means.argmax(), means.shape)) * step
    start = np.clip(centre - sides // 2, 0, shape - sides)
    return between(start, start + sides)


def in_context(image: Image) -> Image:
    """A mask of many pieces has the objects themselves, which show only against what it hides."""
    if image.mask is None or ndimage.label(image.mask)[1] < TIGHT_MASK_PIECES:
        return image
    hidden = image.pixels[~image.mask][:: 1 + image.mask.size // 100_000].astype(float)
    low, high = value_range(image.pixels, image.mask)
    ground = np.median(np.nan_to_num(hidden, nan=low, posinf=low, neginf=low), axis=0)
    ground = ground.clip(2 * low - high, 2 * high - low).astype(image.pixels.dtype)
    return replace(image, pixels=np.where(image.mask[..., None], image.pixels, ground), mask=None)
