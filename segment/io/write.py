"""Writes labels and other maps of an image, in the formats that keep its geometry."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from io import BytesIO

import numpy as np
import PIL.Image

from segment.image.source import Source
from segment.image.units import Sizes
from segment.image.windows import Window
from segment.io.files import StagedPath
from segment.io.formats import FORMATS

PREVIEW_SIDE = 1200


@dataclass(frozen=True)
class WindowedArray:
    """Values over an image, which are made as they are written.

    `read` takes a window, or () for all. Outside the `filled` blocks, all values are 0. An RGBA
    picture `has_samples`, on one more axis.
    """

    read: Callable[[Window], np.ndarray]
    dtype: np.dtype
    filled: Sequence[Window] = ()
    has_samples: bool = False


def sizes_of(source: Source) -> Sizes:
    """The pixel sizes for a map of an image: its own, or else the few that its file states."""
    steps = zip(source.axes.removeprefix("T"), source.spacing, strict=True)
    return source.partial_sizes or {axis: (step, source.unit or "") for axis, step in steps}


def preview(pixels: np.ndarray) -> bytes:
    """A PNG of a picture, small enough for a notebook."""
    small = PIL.Image.fromarray(pixels)
    small.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
    small.save(buffer := BytesIO(), "PNG")
    return buffer.getvalue()


def plain_format(source: Source, dtype: np.dtype) -> str:
    """PNG for a map that it can hold, and else TIFF."""
    is_small = source.kind == "whole" and len(source.shape) == 2 and dtype.itemsize <= 2
    return "png" if is_small else "tiff"


def label_formats(source: Source, dtype: np.dtype) -> list[str]:
    """The formats of an image's label files: a PNG if it can be, and one that keeps its place."""
    plain, own = plain_format(source, dtype), source.geometry.kind
    size = math.prod(source.geometry.place.get("size", source.shape))
    is_placed = size in (math.prod(source.shape), math.prod(source.space))  # and not a slice
    if source.kind == "tiles" and (own in ("", "tiff") or not is_placed):
        return ["zarr"]
    if not own or not is_placed or (own == "tiff" and not source.is_calibrated):
        return [plain]
    return [plain, own] if plain == "png" else [own]


def write_map(
    stage: StagedPath, stem: str, array: WindowedArray, source: Source, formats: Sequence[str] = ()
) -> None:
    """Write a map of an image as `stem` in each of the formats, by default in the plain one."""
    for name in formats or [plain_format(source, array.dtype)]:
        FORMATS[name].write(stage(f"{stem}.{FORMATS[name].labels_suffix}"), array, source)
