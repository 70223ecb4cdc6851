"""Checks the size that annotations were made at, which a photo's EXIF turn may have swapped."""

from contextlib import suppress
from typing import Any

from PIL.ExifTags import Base

from segment._runtime.arrays import size_text
from segment.errors import InputError
from segment.image.runs import Runs
from segment.image.source import Source
from segment.io.formats.pictures import open_picture
from segment.io.raster import ORIENTATIONS, Raster
from segment.io.text import as_whole


def _orientation(source: Source) -> int:
    with suppress(OSError, InputError), open(source.origin.path, "rb") as file:
        return int(open_picture(file).getexif().get(Base.Orientation, 1))
    return 1


def check_size(shape: tuple[int, ...], source: Source) -> None:
    """Refuse a shape that is neither an image's own, nor that in which its file stores it."""
    if shape == source.shape:
        return
    if shape != source.shape[::-1] or not ORIENTATIONS.get(_orientation(source), [False])[0]:
        raise InputError(
            f"the annotations are for {size_text(shape)} pixels, "
            f"but the image is {size_text(source.shape)}"
        )


def plane_size(source: Source, rows: Any = None, columns: Any = None) -> tuple[int, int]:
    """The rows and columns to draw in: those that a file states, or else the image's."""
    if len(source.space) != 2:
        raise InputError("this format is for 2-D images, but the image is a volume")
    size = as_whole(rows) or source.space[0], as_whole(columns) or source.space[1]
    check_size((*source.shape[:-2], *size), source)
    return size


def upright(labels: Runs, source: Source) -> Runs:
    """Labels as the image is shown, if they were drawn as its file stores it."""
    check_size(labels.shape, source)
    if labels.shape == source.shape:
        return labels
    turned = Raster(labels.array()[..., None], False).oriented(_orientation(source))
    return Runs.of(turned.pixels[..., 0])
