"""Which of a TIFF's pages are the image, and whether they are all there."""

import logging
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np
import tifffile
from tifffile import FILETYPE, PHOTOMETRIC

from segment.errors import InputError
from segment.io.formats.ome import ASIDES
from segment.io.formats.unread import why_unread
from segment.io.raster import ReadOptions

ASIDE_PAGES = FILETYPE.REDUCEDIMAGE | FILETYPE.MASK
RAW = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)


@contextmanager
def quietly() -> Iterator[None]:
    """With tifffile's remarks kept off the terminal, as what matters of them is checked here."""
    thread = threading.get_ident()

    def is_anothers(record: logging.LogRecord) -> bool:
        return record.thread != thread

    tifffile.logger().addFilter(is_anothers)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(is_anothers)


def refuse_raw(tiff: Any) -> None:
    """A camera's raw file is a TIFF, of a sensor's values and perhaps a small preview."""
    for first in tiff.pages[:1]:
        pages = [first, *(first.pages or ())]
        is_raw = any(getattr(page, "photometric", None) in RAW for page in pages)
        if is_raw or first.is_dng:
            raise InputError(why_unread(".dng"))


def _is_preview(series: Any, largest: Any) -> bool:
    """Whether it is a single smaller picture in the proportions of the largest."""
    small, large = series.keyframe, largest.keyframe
    rows = small.imagewidth * large.imagelength / large.imagewidth
    shrink = 4 if series.kind == "shaped" else 2  # arrays saved in turn are more likely all meant
    is_small = shrink * (small.imagewidth - 1) < large.imagewidth and len(series) == 1
    return is_small and abs(small.imagelength - rows) <= 1.5


def main_series(tiff: Any, options: ReadOptions) -> list[Any]:
    """The chosen image, thumbnails and labels aside: one series, or single pages that stack."""
    found = [
        series
        for series in tiff.series
        if not series.keyframe.subfiletype & ASIDE_PAGES and not ASIDES.fullmatch(series.name)
    ] or tiff.series
    if not found:
        raise InputError("the TIFF holds no image, or is cut off")
    if options.series is None:
        largest = max(found, key=lambda series: series.keyframe.size)
        found = [series for series in found if not _is_preview(series, largest)]
        forms = {(series.shape, series.dtype) for series in found}
        if len(forms) == 1 and all(each.shape == each.keyframe.shape for each in found):
            return found
    return [found[options.pick_series(len(found))]]


def mask_page(tiff: Any, page: Any) -> Any:
    """GDAL's mask of a page, if it has one."""
    for series in tiff.series:
        for level in series.levels:
            mask = level.keyframe
            if mask.subfiletype == FILETYPE.MASK and mask.shape == (
                page.imagelength,
                page.imagewidth,
            ):
                return mask
    return None


def check_whole(tiff: Any, series: Any) -> None:
    """tifffile goes on with what is left of a damaged file, and fills the gaps with zeros."""

    def refuse(cause: str) -> NoReturn:
        raise InputError(f"the TIFF is damaged or incomplete: {cause}")

    if tiff.is_imagej and not tiff.is_ome and not tiff.is_shaped and series.kind == "generic":
        refuse("it is shorter than its ImageJ header says")
    planes = series.size // series.keyframe.size
    if series.is_truncated or series.dataoffset is not None:
        if (
            (series.dataoffset or 0) + series.nbytes > series.keyframe.parent.filehandle.size
            and series.keyframe.bitspersample % 8 == 0
        ):
            refuse("its pixels are cut off")
    else:
        pages = [page for page in series if page is not None]
        if len(pages) < planes:
            refuse(f"{planes - len(pages)} of its {planes} planes are missing")
        for page in pages:
            if (
                np.add(page.dataoffsets, page.databytecounts).max(initial=0)
                > page.parent.filehandle.size
            ):
                refuse("its pixels are cut off")
    if series.kind in ("generic", "uniform", "shaped"):
        tiff.filehandle.seek(tiff.pages.next_page_offset)
        pointer = tiff.filehandle.read(tiff.tiff.offsetsize)
        if (
            len(pointer) == tiff.tiff.offsetsize
            and struct.unpack(tiff.tiff.offsetformat, pointer)[0]
        ):
            refuse(f"the page after its first {len(tiff.pages)} cannot be read")
