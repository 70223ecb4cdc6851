"""The small pictures of the strip."""

from collections.abc import Mapping

import numpy as np

from segment.explorer.views import THUMBNAIL_SIDE, encoded
from segment.image.display import thumbnail
from segment.image.source import Source
from segment.labels.base import looked_up
from segment.render.colours import by_number
from segment.state import ResultState

OPACITY = 0.55


def plain_thumbnail(source: Source) -> bytes:
    return encoded(thumbnail(source, 2 * THUMBNAIL_SIDE), THUMBNAIL_SIDE)


def class_thumbnail(result: ResultState, colours: Mapping[str, int]) -> bytes:
    """The picture under its classes. `colours` has each one's place in the palette."""
    source = result.source
    small = thumbnail(source, 2 * THUMBNAIL_SIDE)
    middles = [0] * source.is_timed + [side // 2 for side in source.space[:-2]]
    window = (*(slice(at, at + 1) for at in middles), *(slice(0, n) for n in source.shape[-2:]))
    labels = result.labels.read(window).reshape(source.shape[-2:])
    sides = zip(labels.shape, small.shape, strict=False)
    labels = labels[np.ix_(*(np.arange(few) * many // few for many, few in sides))]
    known = {label: colours[name] + 1 for label, name in result.classes.items() if name in colours}
    places = looked_up(labels, known)
    tinted = small * (1 - OPACITY) + by_number(places) * OPACITY
    return encoded(np.where(places[..., None] > 0, tinted, small).astype(np.uint8), THUMBNAIL_SIDE)
