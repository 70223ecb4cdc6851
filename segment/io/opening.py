"""Opens a file, a folder of frames, a Pillow image or an array with the reader that suits it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import PIL.Image

from segment._runtime.arrays import size_text
from segment.errors import InputError, option
from segment.image.windows import Window
from segment.io.channel_files import joined
from segment.io.channel_sets import channel_set, names_in, required_set
from segment.io.files import FilePath, frame_files
from segment.io.formats import FORMATS, format_of, is_zarr
from segment.io.formats.arrays import array_stack, channels_last, from_array, is_lazy
from segment.io.formats.ome_zarr import from_zarr
from segment.io.formats.pictures import from_pillow
from segment.io.grids import check_grids
from segment.io.raster import Raster, ReadOptions
from segment.io.stack import Stack


def open_source(source: Any, options: ReadOptions, name: str = "the image") -> Raster | Stack:
    """The decoded pixels, or a `Stack` that decodes them when they are asked for."""
    if options.channel_files and not isinstance(source, str | os.PathLike):
        raise InputError(f"{option('channel_files')} needs the path of one channel's file")
    if isinstance(source, PIL.Image.Image):
        found = from_pillow(source, options)
    elif not isinstance(source, str | os.PathLike):
        if hasattr(source, "group_keys"):
            return from_zarr(source, options)
        source = channels_last(source, options)
        is_stack = is_lazy(source) or options.frames or options.tile is not None
        return array_stack(source, options) if is_stack else from_array(source, options, name)
    elif options.frames and os.path.isdir(source) and not is_zarr(Path(source)):
        return _read_frames(Path(source), options)
    elif options.channel_files:
        files = required_set(Path(source), options.channel_files).files
        return joined(files, options, _open_channel)
    else:
        found = FORMATS[format_of(Path(source))].read(Path(source), options)
    return found if isinstance(found, Stack) else found.chosen(options)


def decoded(source: Any, options: ReadOptions, name: str = "the image") -> Raster:
    found = open_source(source, options, name)
    return found.whole() if isinstance(found, Stack) else found


@contextmanager
def reading(path: FilePath) -> Iterator[None]:
    """Turn whatever a decoder raises into one InputError that names the file."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, InputError):
            cause = str(error)
        elif isinstance(error, PIL.UnidentifiedImageError):
            cause = "not an image in a format that can be read"
        elif isinstance(error, OSError) and error.strerror:
            cause = error.strerror.lower()
        else:
            cause = f"cannot be decoded ({error})"
        raise InputError(f"{os.fspath(path)}: {cause}") from error


def _open_channel(file: Path, options: ReadOptions) -> Stack | Raster:
    with reading(file.name):
        return open_source(file, options)


def _first_channels(files: list[Path], words: Sequence[str]) -> list[Path]:
    """Of a folder's files, that of the first channel of each frame."""
    listing, firsts = cache(names_in), []
    for file in files:
        with reading(file.name):
            found = channel_set(Path(os.path.abspath(file)), words, listing)
        firsts += [file] if found and found.files[0].name == file.name else []
    return firsts


def _read_frames(folder: Path, options: ReadOptions) -> Stack | Raster:
    files = frame_files(folder)
    if options.channel_files:
        files = _first_channels(files, options.channel_files)
    if not files:
        raise InputError("no images in this folder")

    def decode(frame: int) -> Raster:
        with reading(files[frame].name):
            return decoded(files[frame], replace(options, frames=False, time=None))

    first = decode(options.pick_time(len(files)))
    if options.time is not None or len(files) == 1:
        return first
    shape = first.pixels.shape

    def read(window: Window, frame: int) -> Raster:
        if (raster := decode(frame)).pixels.shape != shape:
            raise InputError(
                f"{files[frame].name} is {size_text(raster.pixels.shape)}, "
                f"but {files[0].name} is {size_text(shape)}"
            )
        both = f"{files[frame].name} and {files[0].name}"
        check_grids(raster.geometry, first.geometry, shape[:-1], both)
        if not raster.has_pixels_like(first):
            raise InputError(f"{both} have pixels of different sizes")
        return raster.part(window)

    return Stack(shape[:-1], read, shape[-1], first.pixels.itemsize, len(files))
