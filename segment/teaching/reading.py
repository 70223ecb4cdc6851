"""Reads an image as a model's examples were read, where the caller does not say otherwise."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from segment.errors import InputError
from segment.image.source import ChannelAxis, Source
from segment.io.channel_sets import channel_set
from segment.io.read import is_file_or_picture, read_image
from segment.learning.model import ModelState

MOST_SAMPLES = 4  # of a picture: red, green, blue and alpha


def read_for(model: ModelState, source: Any, **options: Any) -> Source:
    """Read an image with the options of `read_image`, and choose the model's channels in it."""
    channels = model.channels
    if channels.files and isinstance(source, str | Path) and not options.get("channel_files"):
        with suppress(InputError):  # the model's own message says what is missing
            if channel_set(Path(source), channels.files):
                options["channel_files"] = channels.files
    if options.get("channel_axis", ...) is ...:
        axes = len(model.scale.spacing) + bool(options.get("frames"))
        counts = () if channels.colour else (channels.count, channels.total)
        options["channel_axis"] = channel_axis_of(source, axes, counts)
    image = read_image(source, **options)
    if image.corner().channels or not (chosen := channels.choice_in(image)):
        return image
    options["channels"] = chosen
    return read_image(source, **options)


def channel_axis_of(source: Any, axes: int, counts: Collection[int]) -> ChannelAxis:
    """Return the axis of an array's channels, given its other axes and how many there may be."""
    if is_file_or_picture(source) or isinstance(source, Source):
        return ...
    shape = tuple(source.shape if hasattr(source, "shape") else np.shape(source))
    if len(shape) == axes > 2 and shape[-1] > MOST_SAMPLES:
        return None
    ends = (axis for axis in (-1, 0) if len(shape) == axes + 1 and shape[axis] in counts)
    return next(ends, ...)
