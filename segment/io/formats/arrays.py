"""Arrays, which do not name their axes, in memory or as `.npy` files."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segment._runtime.arrays import as_numbers
from segment.errors import InputError
from segment.image.source import check_size
from segment.image.windows import Window, shape_of
from segment.io.axes import AMBIGUOUS, as_channels, check_axis
from segment.io.raster import Raster, ReadOptions, from_samples
from segment.io.stack import Stack


def from_array(values: Any, options: ReadOptions, name: str = "the image") -> Raster:
    """The axes are named by the choice's `channel_axis`, or are plain from the shape."""
    array, axis = as_numbers(values, name), options.channel_axis
    if array.ndim < 2 and not options.layer:
        raise InputError(f"an image needs at least two axes, not shape {array.shape}")
    options.pick_series(1)
    has_samples = array.ndim == 3 and array.shape[-1] in (3, 4)
    if options.layer:
        has_samples = (
            array.shape[:-1] == options.like and array.shape[-1] <= 4 if options.like else False
        )
    if axis is ... and not has_samples:
        if array.ndim != 2 + (options.time is not None and array.ndim > 2) and not options.layer:
            raise InputError(f"the axes of shape {array.shape} are ambiguous: {AMBIGUOUS}")
        axis = None

    def arranged(stored: np.ndarray) -> np.ndarray:
        if axis is None:
            stored = stored[..., None]
        elif axis is not ...:
            stored = np.moveaxis(stored, check_axis(axis, stored.shape), -1)
        if options.time is None or stored.shape[:-1] == options.like:
            return stored
        if options.time >= (len(stored) if stored.ndim > 3 else 1):
            raise InputError(f"there is no time point {options.time} in shape {array.shape}")
        return stored[options.time] if stored.ndim > 3 else stored

    samples = arranged(array)
    count = len(options.channels or ()) or samples.shape[-1]
    check_size(samples.shape[:-1], min(count, 3) if axis is ... else count)
    raster = from_samples(samples) if axis is ... else as_channels(samples, options)
    if np.ma.is_masked(values):
        hidden = Raster(arranged(np.ma.getmaskarray(values)), False).chosen(
            replace(options, colour=None)
        )
        raster = replace(raster, valid=~hidden.pixels.max(axis=-1))
    raster = raster.chosen(options)
    return replace(raster, pixels=raster.pixels.copy())  # the caller may reuse theirs


def is_lazy(values: Any) -> bool:
    """Whether it is a Zarr, Dask or other array that is read chunk by chunk."""
    return getattr(values, "chunks", None) is not None and hasattr(values, "shape")


def array_stack(values: Any, options: ReadOptions) -> Stack:
    """The same rule for axes, after a first one of time if the choice has `frames` or `time`."""
    array = values
    if not is_lazy(values) and not isinstance(values, np.memmap):
        array = (
            values.copy() if np.ma.is_masked(values) else np.array(as_numbers(values, "the image"))
        )
    shape, axis = tuple(array.shape), options.channel_axis
    if np.isnan(shape).any():
        raise InputError("the array's shape is not known; compute its chunk sizes first")
    rest = list(range(len(shape)))
    if axis is not ... and axis is not None:
        rest.remove(axis := check_axis(axis, shape))
    time = rest.pop(0) if (options.frames or options.time is not None) and len(rest) > 2 else None
    count = 1 if axis in (..., None) else shape[axis]
    if axis is ... and (
        shape[:-1] == options.like or (len(rest) == 3 and shape[-1] in (3, 4) and not options.layer)
    ):
        count = min(shape[rest.pop()], 3)
    elif axis is ... and len(rest) != 2 and not options.layer:
        raise InputError(f"the axes of shape {shape} are ambiguous: {AMBIGUOUS}")
    if (options.time or 0) >= (1 if time is None else shape[time]):
        raise InputError(f"there is no time point {options.time} in shape {shape}")
    own = replace(options, time=None)
    if isinstance(axis, int):
        own = replace(own, channel_axis=axis - (time is not None and time < axis))

    def read(window: Window, frame: int) -> Raster:
        index: dict[int | None, Any] = dict(zip(rest, window, strict=True)) | {
            time: options.time or frame
        }
        part = array[tuple(index.get(each, slice(None)) for each in range(len(shape)))]
        like = shape_of(window) if options.layer else ()
        # A part's fourth channel may be constant where the whole one's is not.
        is_part = count == 4 and not own.channels and np.size(part) < math.prod(shape)
        return from_array(
            part, replace(own, like=like, channels=(0, 1, 2, 3) if is_part else own.channels)
        )

    frames = shape[time] if time is not None and options.time is None else 0
    space = tuple(shape[each] for each in rest)
    return Stack(
        space, read, len(options.channels or ()) or count, array.dtype.itemsize, frames, None, True
    )


def read_npy(path: Path, options: ReadOptions) -> Raster | Stack:
    array = np.load(path, "r", allow_pickle=False)  # so that a huge one is refused unread
    return array_stack(array, options) if options.frames else from_array(array, options)
