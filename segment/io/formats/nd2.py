"""Nikon's ND2, through nd2. Each position of the stage is a series."""

import math
import threading
import warnings
import weakref
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

from segment._runtime.arrays import Array
from segment.errors import InputError, needs
from segment.image.units import in_microns
from segment.image.windows import Window
from segment.io.hyperstack import Hyperstack, by_plane, scenes_along
from segment.io.raster import ReadOptions
from segment.io.stack import Stack

IN_A_FRAME = "CYXS"  # the axes that are stored together


def read_nd2(path: Path, options: ReadOptions) -> Stack:
    nd2 = needs("nd2", "microscopy", "ND2 files need")
    with ExitStack() as held:
        file = held.enter_context(nd2.ND2File(path))
        others = {name: side for name, side in file.sizes.items() if name not in "TZ" + IN_A_FRAME}
        scenes = scenes_along(others)
        scene = scenes[options.pick_series(len(scenes), "positions")]
        stack = _described(file, scene).opened(options)
        weakref.finalize(stack.read, held.pop_all().close)
    return stack


def _described(file: Any, fixed: dict[str, int]) -> Hyperstack:
    loops = {name: side for name, side in file.sizes.items() if name not in IN_A_FRAME}
    numbers = np.arange(math.prod(loops.values())).reshape(tuple(loops.values()))
    numbers = numbers[tuple(fixed.get(name, slice(None)) for name in loops)]
    leading = "".join(name for name in loops if name not in fixed)
    # nd2 fills frames that were never taken with zeros. A time-lapse may have been stopped early.
    is_taken = numbers < (numbers.max() + 1 if file.is_legacy else file.attributes.sequenceCount)
    if leading.startswith("T"):
        numbers = numbers[is_taken.reshape(len(numbers), -1).all(axis=1)]
    if not numbers.size or not (leading.startswith("T") or is_taken.all()):
        raise InputError("some of its planes were never taken")
    frame, lock = [file.sizes.get(name, 1) for name in IN_A_FRAME], threading.Lock()

    def plane(place: tuple[int, ...], window: Window) -> Array:
        with lock:
            stored = np.array(file.read_frame(int(numbers[place]))).reshape(frame)
        return stored[..., ::-1][window]  # colours are stored as blue, green and red

    times: list[float] = []
    if "T" in leading and not file.is_legacy:
        firsts = numbers[tuple(slice(None) if name == "T" else 0 for name in leading)]
        with suppress(IndexError), warnings.catch_warnings(action="ignore"):  # if it has no stamps
            stamps = [file.frame_metadata(each).channels[0].time for each in firsts.tolist()]
            times = [stamp.relativeTimeMs / 1000 for stamp in stamps]
    channels = file.metadata.channels or []
    sizes = {}
    if channels:  # nd2 gives 1 µm along an axis that is not calibrated
        volume = channels[0].volume
        stated = zip("XYZ", volume.axesCalibration, volume.axesCalibrated, strict=True)
        sizes = {axis: in_microns(size / 1e6) for axis, size, is_stated in stated if is_stated}
        sizes = {} if "time" in volume.axesInterpretation else sizes  # a line that was rescanned
    shape = (*numbers.shape, *frame)
    return Hyperstack(
        leading + IN_A_FRAME,
        shape,
        file.dtype,
        by_plane(shape, len(leading), plane),
        sizes,
        times=times,
        channel_names=[each.channel.name for each in channels],
    )
