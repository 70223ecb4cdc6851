"""Turns clear photos away from the search for objects, by a glance at a few thumbnails."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from segment.image.source import Image
from segment.image.windows import between
from segment.image.zoom import zoomed
from segment.models.objects import survey_network
from segment.models.runtime import run
from segment.models.u_net import STRIDE
from segment.objects.maps import network_input
from segment.objects.normalization import Normalization, field_of_view, thumbnail

PIXELS = 10_000  # in each thumbnail
SHARES = (1, 0.45, 0.2)  # of the image's sides that each one shows, about its middle
CLEAR_PHOTO = -5.0  # the sum of the log odds of a field, under which no more is looked at
MAY_BE_FIELD = 1.0  # the log odds of one thumbnail, over which the full survey is needed


def photo_odds(image: Image) -> float | None:
    """Return the log odds of a field of objects if a 2-D image is clearly none, and else None."""
    total = 0.0
    for odds in thumbnail_odds(image):
        if odds > MAY_BE_FIELD:
            break
        if (total := total + odds) < CLEAR_PHOTO:
            return total
    return None


def thumbnail_odds(image: Image) -> Iterator[float]:
    """Yield the log odds of a field of objects, from ever closer views of a 2-D image."""
    shape = np.array(image.shape)
    shrink = max(math.sqrt(shape.prod() / PIXELS), 1)
    sides = np.maximum(shape / shrink // STRIDE, 1).astype(int) * STRIDE
    for share in SHARES:
        extent = np.clip(shape * share, np.minimum(sides, shape), shape).astype(int)
        start = (shape - extent) // 2
        taps, mask = thumbnail(image.read(between(start, start + extent)), 2 * sides)
        if share == 1:
            if view := field_of_view(taps[::4, ::4], None if mask is None else mask[::4, ::4]):
                mask = ndimage.binary_erosion(view[0], border_value=1).repeat(4, 0).repeat(4, 1)
            sample = taps[::4, ::4].reshape(-1, taps.shape[-1]) if mask is None else taps[mask]
            if not len(sample):
                return
            normalization = Normalization.fit(sample.astype(np.result_type(taps, "f4")), True)
        values = zoomed(normalization.values(taps, mask, True), (0.5, 0.5))
        yield float(run(survey_network(), network_input(values[None]))[1][0])
