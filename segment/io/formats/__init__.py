"""A reader for each kind of file. Each loads only when a file of its kind turns up."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import PIL.Image

from segment.errors import InputError
from segment.io.formats.arrays import array_stack, from_array, is_lazy
from segment.io.formats.pictures import from_pillow
from segment.io.raster import Raster, ReadOptions
from segment.io.sniff import header_of, is_medical, is_npy, is_ome_xml, is_tiff, is_video, is_zarr
from segment.io.stack import Stack

Test = Callable[[Path, bytes], bool]

# The first whose test passes reads the file. A reader takes its path and a `ReadOptions`.
READERS: list[tuple[Test, str, str]] = [
    (is_zarr, "ome_zarr", "read_zarr"),
    (is_medical, "medical", "read_medical"),
    (is_tiff, "tiff", "read_tiff"),
    (is_ome_xml, "tiff", "read_companion"),
    (is_npy, "arrays", "read_npy"),
    (is_video, "video", "read_video"),
    (lambda path, header: True, "pictures", "read_picture"),
]


def open_source(source: Any, options: ReadOptions, name: str = "the image") -> Raster | Stack:
    """A path by its content, a Pillow image or an array: decoded, or else ready to be."""
    if isinstance(source, PIL.Image.Image):
        found = from_pillow(source, options)
    elif not isinstance(source, str | os.PathLike):
        if hasattr(source, "group_keys"):
            return import_module(f"{__name__}.ome_zarr").from_zarr(source, options)
        is_stack = is_lazy(source) or options.frames or options.tile is not None
        return array_stack(source, options) if is_stack else from_array(source, options, name)
    elif options.frames and os.path.isdir(source) and not is_zarr(Path(source), b""):
        return import_module(f"{__name__}.frames").read_frames(Path(source), options)
    else:
        header = header_of(Path(source))
        module, reader = next(reader for test, *reader in READERS if test(Path(source), header))
        found = getattr(import_module(f"{__name__}.{module}"), reader)(Path(source), options)
    return found if isinstance(found, Stack) else found.chosen(options)


def decoded(source: Any, options: ReadOptions, name: str = "the image") -> Raster:
    found = open_source(source, options, name)
    return found.whole() if isinstance(found, Stack) else found


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[None]:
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
