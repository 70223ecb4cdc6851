"""Reads one label image, of any size, as runs."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.image.runs import Runs
from segment.image.source import MAX_PIXELS, Source
from segment.image.windows import BLOCKS, Window, tiling, whole
from segment.io.grids import check_grids
from segment.io.opening import open_source, reading
from segment.io.raster import ReadOptions
from segment.io.stack import Stack, as_stack
from segment.labels.base import patch_of


def open_layer(file: Path) -> Stack:
    with reading(file):
        return as_stack(open_source(file, ReadOptions(layer=True)))


def is_too_large(layer: Stack) -> bool:
    """Whether a file must be read block by block."""
    return math.prod(layer.full_shape) > MAX_PIXELS


def numbers_in(layer: Stack) -> Runs:
    """A file's numbers, which are read block by block. Of a picture with alpha, that."""

    def blocks() -> Iterator[tuple[Window, Array]]:
        size = BLOCKS.get(len(layer.shape), layer.shape) if layer.by_window else layer.shape
        for frame, window in product(range(layer.frames or 1), tiling(layer.shape, size)):
            part = layer.read(window, frame)
            if part.alpha is None and (part.pixels.shape[-1] > 1 or part.pixels.dtype.kind == "f"):
                raise InputError("a label image of this size must hold plain whole numbers")
            values = (part.pixels[..., 0] if part.alpha is None else part.alpha).astype(np.int32)
            yield (
                ((slice(frame, frame + 1), *window), values[None])
                if layer.frames
                else (window, values)
            )

    found = patch_of(layer.full_shape, blocks())
    return replace(found, values=found.values.clip(0))


def fitted(labels: Runs, file: Path, source: Source) -> Runs:
    """A file's labels in their image's shape, if they lie on its grid and lack only lone axes."""
    if source.geometry.kind not in ("", "tiff"):
        layer = open_layer(file)
        corner = layer.read(whole([1] * len(layer.shape)), 0)
        check_grids(corner.geometry, source.geometry, source.space, "the labels and the image")
    own, wanted = ([side for side in each if side > 1] for each in (labels.shape, source.shape))
    return replace(labels, shape=source.shape) if own == wanted else labels
