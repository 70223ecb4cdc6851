"""One image that stands for a whole source, found without reading all its tiles or frames."""

import math

import numpy as np

from segment.errors import InputError
from segment.image.mosaic import SMALL, cell_measures, cell_shape, mosaic
from segment.image.source import Image, Source
from segment.image.values import even_sample, value_range
from segment.image.windows import between, shape_of, shrunk, whole

SAMPLE_PIXELS = 400_000
SAMPLED_CELLS = 96


def sample_of(source: Source) -> Image:
    """Return an image itself, the busiest of a few frames, or a mosaic of a few busy tiles."""
    if source.is_timed:
        return busiest_frame(source)[0]
    if source.kind == "whole" or math.prod(source.shape) <= SMALL:
        return source.read()
    cell = cell_shape(len(source.shape))
    grid = shape_of(shrunk(whole(source.shape), cell))
    cells = np.zeros((*grid, *cell_measures(source.corner()).shape[-2:]), np.float32)
    for place in np.transpose(np.unravel_index(even_sample(grid, None, SAMPLED_CELLS), grid)):
        window = between(place * cell, np.minimum((place + 1) * cell, source.shape))
        cells[tuple(place)] = cell_measures(source.read(window))
    return mosaic(source.shape, cells, source.read)


def busiest_frame(source: Source) -> tuple[Image, tuple[float, float] | None]:
    """Of a few frames, the one whose values vary most; and for pictures, the range of them all."""
    busiest, most, ranges = None, -1.0, []
    for frame in source.sampled_frames():
        ranges.append(value_range(frame.pixels, frame.mask))
        sample = frame.pixels.reshape(-1)[:: 1 + frame.pixels.size // SAMPLE_PIXELS]
        if (spread := float(np.nanstd(sample.clip(*ranges[-1]), dtype=float))) > 1.2 * most:
            busiest, most = frame, spread
    if busiest is None:
        raise InputError("no pixels to segment: all are masked out, transparent, NaN or no-data")
    is_picture = busiest.is_picture or busiest.colour
    return busiest, (float(np.min(ranges)), float(np.max(ranges))) if is_picture else None
