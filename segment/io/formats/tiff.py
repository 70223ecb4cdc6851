"""Reads TIFF files, with their channels, slices, calibration and place."""

import math
import threading
import weakref
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile

from segment._runtime.arrays import Array, size_text
from segment._runtime.threads import library_threads
from segment.errors import InputError
from segment.image.source import Geometry, check_size, check_tiled_size
from segment.image.windows import Window, whole
from segment.io.axes import Layout, ambiguous, as_channels
from segment.io.formats import geotiff
from segment.io.formats.map_grid import pixel_sizes
from segment.io.formats.ome import Described, describe_image
from segment.io.formats.ome_zarr import library
from segment.io.formats.pictures import read_picture
from segment.io.formats.sem import data_bar
from segment.io.formats.tiff_calibration import stated_names, stated_sizes, stated_times
from segment.io.formats.tiff_samples import JPEG_2000S, Samples
from segment.io.formats.tiff_series import check_whole, main_series, mask_page, quietly, refuse_raw
from segment.io.raster import ORIENTATIONS, Raster, ReadOptions
from segment.io.stack import Stack

ORIENTATION_TAG = 274
JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
SCIENTIFIC = ("ome", "imagej", "lsm")  # kinds of series whose palettes are only for display
MOST_CHANNELS = 8  # that an unnamed first axis is likely to hold
SMALL_PAGE = 1 << 24  # values; windows of a larger one need it to be tiled


def read_companion(path: Path, options: ReadOptions) -> Raster | Stack:
    if not (described := describe_image(path, path.read_bytes(), options)):
        raise InputError("this OME metadata names no TIFF files")
    return _read_described(described, options)


def read_tiff(path: Path, options: ReadOptions) -> Raster | Stack:
    with quietly(), ExitStack() as held:
        tiff = held.enter_context(TiffFile(path))
        refuse_raw(tiff)
        try:
            described = describe_image(path, tiff.ome_metadata, options) if tiff.is_ome else None
        except ParseError as error:
            raise InputError(f"its OME metadata is damaged ({error})") from error
        if described:
            return _read_described(described, options)
        stack = main_series(tiff, options)
        sizes, names = stated_sizes(tiff, stack[0].keyframe), stated_names(tiff, stack[0])
        described = Described("", path, (), sizes, *stated_times(tiff), names)
        return _opened(tiff, stack, options, described, held)


def _read_described(described: Described, options: ReadOptions) -> Raster | Stack:
    with quietly(), ExitStack() as held:
        flags = {"omexml": described.xml, "is_mmstack": False, "is_shaped": False}
        tiff = held.enter_context(TiffFile(described.file, **flags))
        if tiff.series[0].kind != "ome":
            raise InputError("the TIFF is damaged or incomplete: its planes are not as OME says")
        return _opened(tiff, tiff.series[:1], options, described, held)


def _axes(series: Any, options: ReadOptions) -> str:
    """An array that was saved with no names for its axes follows the rule for arrays.

    tifffile takes three or four leading entries for planes of colour, and all else for pages.
    """
    axes, shape, page = series.axes, series.shape, series.keyframe
    if series.kind != "shaped" or '"axes"' in (page.shaped_description or ""):
        return axes
    is_colour_by_default = axes.endswith("SYX") and page.photometric == PHOTOMETRIC.RGB
    if is_colour_by_default and not page.is_tiled and not page.iccprofile:
        axes = axes.replace("S", "Q")
    sides = [side for axis, side in zip(axes, shape, strict=True) if side > 1 or axis in "YX"]
    if len(sides) == 3 and "Q" in axes and "S" not in axes:
        is_plain_stack = sides[0] > MOST_CHANNELS and sides[2] >= min(sides[:2])
        is_named = options.channel_axis is not ... or options.time is not None or options.frames
        if not (is_plain_stack or is_named or options.layer):
            check_size(sides[:1], math.prod(sides[1:]))
            raise ambiguous(f"it does not name its axes, and {size_text(shape)} is ambiguous")
    return axes


def _opened(
    tiff: Any, stack: list[Any], options: ReadOptions, described: Described, held: ExitStack
) -> Raster | Stack:
    """What is `held` stays open for as long as the stack lives."""
    series, page = stack[0], stack[0].keyframe
    axes, shape = _axes(series, options), series.shape
    if len(stack) > 1:
        axes, shape = f"Q{axes}", (len(stack), *shape)
    layout, geometry = Layout.of(axes, shape, options), geotiff.geometry_of(page)
    orientation = 1 if geometry.kind else page.tags.valueof(ORIENTATION_TAG, 1)
    by_window = len(stack) == 1 and orientation == 1 and (page.is_tiled or page.size <= SMALL_PAGE)
    if by_window and layout.time is None:
        check_tiled_size([shape[index] for index in layout.spatial], 1)
    for each in stack:
        check_whole(tiff, each)
    if options.channel_axis is ... and (
        page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB)
        or (page.photometric == PHOTOMETRIC.YCBCR and page.compression not in JPEGS + JPEG_2000S)
    ):
        if len(axes) > 3:
            raise InputError("stacks of CMYK, Lab or YCbCr pages are not read; save it as RGB")
        return read_picture(Path(tiff.filehandle.path), replace(options, series=page.index))

    named = [axes[index] for index in layout.channel]
    is_renamed = ("S" in series.axes and "S" not in named) or (
        options.channel_axis is not ... and named not in ([], ["C"])
    )
    plane = page.imagelength, page.imagewidth
    sizes = pixel_sizes(geometry, plane) if geometry.kind else described.sizes
    calibrated = layout.calibrated(axes, sizes, geometry if geometry.kind else Geometry("tiff"))
    meaning = Samples.of(tiff, page, series.kind in SCIENTIFIC, is_map=bool(geometry.kind))
    bar = None if options.layer else data_bar(page)
    mask = mask_page(tiff, page) if len(layout.spatial) == 2 else None
    space = [shape[index] for index in layout.spatial]
    if ORIENTATIONS.get(orientation, (False,))[0]:
        space[-2:] = space[:-3:-1]
    has_frames_as_bands = layout.time is not None and len(series) == 1 and page.is_tiled
    lock, arrays = threading.Lock(), cache(_as_array)

    def read(window: Window, frame: int) -> Raster:
        is_part = by_window and (
            has_frames_as_bands or (layout.time is None and window != whole(space))
        )
        with lock, quietly():
            if is_part:
                stored = arrays(series).oindex[layout.index(window, frame)]
            else:
                stored = _decode(stack, layout.at(frame))
            shown = None if mask is None else arrays(mask)[window] if is_part else mask.asarray()
        samples = meaning.values(layout.arranged(stored))
        raster = as_channels(samples, options) if is_renamed else meaning.raster(samples)
        names = () if is_renamed or "S" in named else layout.named(described.channel_names)
        raster = replace(raster, channels=layout.channels, channel_names=names).chosen(options)
        # No-data is a stored value, such as a palette's index, and not what that stands for.
        has_data = geotiff.has_data(samples if samples.shape[-1] == 1 else raster.pixels, page)
        masks = [raster.valid, has_data, None if shown is None else shown > 0]
        if bar is not None:
            above = np.arange(page.imagelength)[window[-2] if is_part else slice(None)] < bar
            masks.append(np.broadcast_to(above[:, None], samples.shape[:-1]))
        found = [each for each in masks if each is not None]
        raster = replace(
            raster,
            lossy=page.compression in JPEGS,
            valid=np.logical_and.reduce(found) if found else None,
            companions=tuple(map(str, described.companions)),
            **calibrated,
        ).oriented(orientation)
        return raster if window == whole(space) or is_part else raster.part(window)

    weakref.finalize(read, held.pop_all().close)
    spare = int(meaning.alpha is not None)
    found = layout.stack(read, series.dtype.itemsize, described.interval, by_window, spare)
    return replace(found, shape=tuple(space)).timed(described.times)


def _as_array(pages: Any) -> Any:
    """A series or a page as an array that decodes only the tiles that are asked for."""
    zarr = library()

    class WholeChunks(zarr.storage.WrapperStore):  # type: ignore[name-defined]
        """tifffile refuses byte ranges. Zarr, which asks for them from 3.5, takes whole chunks."""

        async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
            return await super().get(key, prototype)

    store = pages.aszarr(**({"level": 0} if hasattr(pages, "levels") else {}))
    return zarr.open_array(WholeChunks(store), mode="r")


def _decode(stack: list[Any], layout: Layout) -> Array:
    """The picked pixels, from only the pages that hold them."""
    series, threads = stack[0], library_threads()
    if len(stack) > 1:
        chosen = layout.picks.get(0, range(len(stack)))
        whole = np.stack([stack[index].asarray(maxworkers=threads) for index in chosen])
        return layout.picked(whole, range(1, whole.ndim))
    leading = len(layout.shape) - len(series.keyframe.shape)
    if not any(axis < leading for axis in layout.picks):
        return layout.picked(series.asarray(maxworkers=threads), layout.picks)
    if len(series) != math.prod(
        layout.shape[:leading]
    ):  # one long page, as ImageJ saves large stacks
        return layout.picked(series.asarray(out="memmap"), layout.picks)
    pages = layout.picked(np.arange(len(series)).reshape(layout.shape[:leading]), range(leading))
    planes = series.parent.asarray(key=pages.ravel().tolist(), series=series, maxworkers=threads)
    planes = planes.reshape(*pages.shape, *layout.shape[leading:])
    return layout.picked(planes, range(leading, planes.ndim))
