"""Everyday picture formats, through Pillow."""

import os
import threading
import weakref
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import PIL.Image
import PIL.Jpeg2KImagePlugin
from PIL.ExifTags import Base

from segment.errors import needs
from segment.image.source import check_frames, check_size
from segment.image.windows import Window
from segment.io.formats.arrays import from_array
from segment.io.raster import Raster, ReadOptions, from_samples, to_srgb
from segment.io.stack import Stack

HEIF_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
ANIMATED, SEVERAL_VIEWS = ("GIF", "PNG", "WEBP", "AVIF", "FLI"), ("MPO", "HEIF", "TIFF")
PNG_DEPTH_OFFSET = 24

# Opened by their own plugins, as `PIL.Image.open` has a lower size limit than ours.
MAY_BE_HUGE = ("PNG", "JPEG", "JPEG2000", "BMP", "PPM")


def open_picture(file: BinaryIO) -> PIL.Image.Image:
    """Read a picture's header alone, and refuse one above our size limit."""
    PIL.Image.preinit()
    start = file.read(16)
    file.seek(0)
    plugins: list[Any] = [PIL.Image.OPEN[name] for name in MAY_BE_HUGE]
    picture = next((opener for opener, accepts in plugins if accepts(start)), PIL.Image.open)(file)
    check_size(picture.size[::-1])
    return picture


def read_picture(path: Path, options: ReadOptions) -> Raster | Stack:
    """It opens a handle because, by path, Pillow garbles some turned TIFFs."""
    with ExitStack() as held:
        file = held.enter_context(open(path, "rb"))
        header = file.read(4096)
        file.seek(0)
        if header[4:8] == b"ftyp" and header[8:12] in HEIF_BRANDS:
            needs("pillow_heif", "heic", "HEIC files need").register_heif_opener()
        picture = open_picture(file)
        is_still = getattr(picture, "n_frames", 1) == 1
        if picture.format == "PNG" and header[PNG_DEPTH_OFFSET] == 16 and is_still:
            import imagecodecs  # as Pillow keeps only 8 bits

            orientation = picture.getexif().get(Base.Orientation, 1)
            samples = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
            raster = from_samples(samples, picture.info.get("icc_profile")).oriented(orientation)
            options.pick_series(1)
            return as_chosen(raster, options)
        found = from_pillow(picture, options)
        if isinstance(found, Stack):
            weakref.finalize(found.read, held.pop_all().close)
            return found
        is_lossy = picture.format == "WEBP" and _is_lossy_webp(file)
        return replace(found, lossy=True) if is_lossy else found


def _is_lossy_webp(file: BinaryIO) -> bool:
    file.seek(12)
    while len(chunk := file.read(8)) == 8 and chunk[:4] not in (b"VP8 ", b"VP8L"):
        file.seek((int.from_bytes(chunk[4:], "little") + 1) // 2 * 2, os.SEEK_CUR)
    return chunk[:4] == b"VP8 "


def from_pillow(picture: PIL.Image.Image, options: ReadOptions) -> Raster | Stack:
    """An animation's frames are read as they are wanted. Of a camera's views, the main one."""
    count, shown = getattr(picture, "n_frames", 1), picture.tell()
    if options.series is not None:
        index = options.pick_series(count if picture.format in SEVERAL_VIEWS else 1)
        if picture.format in SEVERAL_VIEWS:
            picture.seek(index)
    if count == 1 or picture.format not in ANIMATED or shown:  # a caller has gone to one frame
        return as_chosen(_frame(picture), options)
    options.pick_time(count)
    lock, own = threading.Lock(), replace(options, time=None)

    def read(window: Window, frame: int) -> Raster:
        with lock:
            picture.seek(frame)
            # A GIF's first frame has a palette, and the later ones do not.
            is_kept = options.layer and picture.mode in ("L", "I;16")
            raster = _frame(picture if is_kept else picture.convert("RGBA"))
        return as_chosen(raster, own).chosen(own).part(window)

    if options.time is not None:
        picture.seek(options.time)
        raster = _frame(picture)
        picture.seek(shown)
        return as_chosen(raster, own)
    check_frames(count)
    shape = read((), 0).pixels.shape[:-1]
    durations = []
    for frame in range(count):
        picture.seek(frame)
        picture.load()  # which is when a WebP tells the duration
        durations.append(picture.info.get("duration") or 0)
    picture.seek(shown)
    return Stack(shape, read, frames=count).timed(np.cumsum([0, *durations[:-1]]) / 1000)


def as_chosen(raster: Raster, options: ReadOptions) -> Raster:
    """As it is, unless the user names its channel axis."""
    if not options.layer:
        options.pick_time(1)
    samples = raster.pixels
    if raster.alpha is not None and options.channel_axis is not ...:
        samples = np.concatenate([samples, raster.alpha[..., None]], axis=-1)
    if options.channel_axis is ... or samples.shape[-1] == 1:
        return raster
    return from_array(samples, ReadOptions(options.channel_axis, channels=options.channels))


def _frame(picture: PIL.Image.Image) -> Raster:
    check_size(picture.size[::-1])
    picture.load()  # first, as loading a TIFF applies its orientation and drops the tag
    orientation = picture.getexif().get(Base.Orientation, 1)
    profile = picture.info.get("icc_profile")
    lossy = picture.format in ("JPEG", "MPO", "HEIF", "AVIF")
    indices = np.asarray(picture) if picture.mode == "P" else None
    if picture.mode == "CMYK" and (converted := to_srgb(np.asarray(picture), profile)) is not None:
        return Raster(converted, True, lossy=lossy).oriented(orientation)
    if not picture.mode.startswith(("I", "F")):
        mode = "L" if picture.mode in ("1", "L", "LA", "La") else "RGB"
        mode += "A" if picture.has_transparency_data else ""
        picture = picture if picture.mode == mode else picture.convert(mode)
    raster = from_samples(np.atleast_3d(np.asarray(picture)), profile)
    return replace(raster, indices=indices, lossy=lossy).oriented(orientation)
