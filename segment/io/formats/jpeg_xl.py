"""JPEG XL, through imagecodecs."""

from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np

from segment.errors import InputError
from segment.image.source import check_frames, check_size
from segment.image.windows import Window
from segment.io.formats import JPEG_XL_STREAM, boxes_of
from segment.io.formats.pictures import as_chosen
from segment.io.raster import Raster, ReadOptions, from_samples
from segment.io.stack import Stack

SIDE_BITS = (9, 13, 18, 30)
RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))


def _stated_shape(path: Path) -> tuple[int, int]:
    """The rows and columns in the codestream's size header, which the decoder does not offer."""
    with path.open("rb") as file:
        if file.read(2) != JPEG_XL_STREAM:
            for kind in boxes_of(file):
                if kind in (b"jxlc", b"jxlp"):
                    file.read(2 if kind == b"jxlc" else 6)  # a part starts with its number
                    break
            else:
                raise InputError("the file is cut off")
        bits = int.from_bytes(file.read(9), "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if is_small else take(SIDE_BITS[take(2)]) + 1

    is_small = take(1)
    rows, ratio = side(), take(3)
    return rows, rows * RATIOS[ratio - 1][0] // RATIOS[ratio - 1][1] if ratio else side()


def read_jpeg_xl(path: Path, options: ReadOptions) -> Raster | Stack:
    options.pick_series(1)
    shape = _stated_shape(path)
    check_size(shape)
    frames = imagecodecs.jpegxl_decode(path.read_bytes())  # turned upright
    is_still = frames.ndim < 4 and frames.shape[:2] in (shape, shape[::-1])
    frames = frames[None] if is_still else frames
    check_frames(len(frames))
    own = replace(options, time=None)

    def frame(index: int) -> Raster:
        samples = np.atleast_3d(frames[index])
        is_picture = samples.shape[-1] <= 4
        return as_chosen(from_samples(samples) if is_picture else Raster(samples, False), own)

    def read(window: Window, index: int) -> Raster:
        return frame(index).chosen(own).part(window)

    if len(frames) == 1 or options.time is not None:
        return frame(0 if options.layer and len(frames) == 1 else options.pick_time(len(frames)))
    return Stack(frames.shape[1:3], read, frames=len(frames))
