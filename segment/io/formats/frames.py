"""A folder of images as the frames of one time-lapse."""

from dataclasses import replace
from pathlib import Path

from segment._runtime.arrays import size_text
from segment.errors import InputError
from segment.image.windows import Window
from segment.io.formats import decoded, reading
from segment.io.raster import Raster, ReadOptions
from segment.io.stack import Stack
from segment.store.record import frame_files


def read_frames(folder: Path, options: ReadOptions) -> Stack | Raster:
    if not (files := frame_files(folder)):
        raise InputError("no images in this folder")
    if (options.time or 0) >= len(files):
        raise InputError(f"there is no time point {options.time}: it has {len(files)} frames")

    def decode(frame: int) -> Raster:
        with reading(files[frame].name):
            return decoded(files[frame], replace(options, frames=False, time=None))

    first = decode(options.time or 0)
    if options.time is not None or len(files) == 1:
        return first
    shape = first.pixels.shape

    def read(window: Window, frame: int) -> Raster:
        if (raster := decode(frame)).pixels.shape != shape:
            raise InputError(
                f"{files[frame].name} is {size_text(raster.pixels.shape)}, "
                f"but {files[0].name} is {size_text(shape)}"
            )
        return raster.part(window)

    return Stack(shape[:-1], read, shape[-1], first.pixels.itemsize, len(files))
