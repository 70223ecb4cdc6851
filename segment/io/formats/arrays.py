"""Arrays, which do not name their axes, in memory or as `.npy` files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segment._runtime.arrays import as_numbers
from segment.errors import InputError
from segment.image.windows import Window, whole
from segment.io.axes import Layout, as_channels
from segment.io.raster import Raster, ReadOptions, from_samples
from segment.io.stack import Stack


def is_lazy(values: Any) -> bool:
    """Whether this is a Zarr, Dask or other array that is read chunk by chunk."""
    return getattr(values, "chunks", None) is not None and hasattr(values, "shape")


def channels_last(values: Any, options: ReadOptions) -> Any:
    """Lay a tensor out as an array would be: PyTorch puts a batch and then the channels first."""
    if not hasattr(values, "detach") or options.channel_axis is not ...:
        return values
    array = as_numbers(values, "the image")
    is_timed = options.frames or options.time is not None
    if array.ndim == 4 and len(array) == 1 and not is_timed:
        array = array[0]
    if array.ndim != 3 + is_timed or array.shape == options.like or array.shape[-1] in (3, 4):
        return array
    if array.shape[-3] == 1:
        return array[..., 0, :, :]
    return np.moveaxis(array, -3, -1) if array.shape[-3] == 3 else array


def from_array(values: Any, options: ReadOptions, name: str = "the image") -> Raster:
    """A copy of an array's pixels, with its axes as `Layout.of_array` takes them."""
    array = as_numbers(values, name)
    if array.ndim < 2 and not options.layer:
        raise InputError(f"an image needs at least two axes, not shape {array.shape}")
    return _stack(values if np.ma.is_masked(values) else array, options).whole()


def array_stack(values: Any, options: ReadOptions) -> Stack:
    """An array that is to be read by window or by frame."""
    if not is_lazy(values) and not isinstance(values, np.memmap):  # the caller may reuse theirs
        values = (values if np.ma.is_masked(values) else as_numbers(values, "the image")).copy()
    if np.isnan(values.shape).any():
        raise InputError("the array's shape is not known; compute its chunk sizes first")
    return _stack(values, options)


def read_npy(path: Path, options: ReadOptions) -> Raster | Stack:
    array = np.load(path, "r", allow_pickle=False)  # so that a huge one is refused unread
    return array_stack(array, options) if options.frames else from_array(array, options)


def _stack(array: Any, options: ReadOptions) -> Stack:
    options.pick_series(1)
    layout = Layout.of_array(tuple(array.shape), options)
    is_named = options.channel_axis is not ... or not layout.channel

    def read(window: Window, frame: int) -> Raster:
        part = array[layout.index(window, frame)]
        samples = layout.arranged(as_numbers(part, "the image"))
        # A part's fourth channel may be constant where the whole one's is not.
        is_whole = layout.time is None and window == whole(stack.shape)
        raster = as_channels(samples, options, is_whole) if is_named else from_samples(samples)
        if np.ma.is_masked(part):
            hidden = Raster(layout.arranged(np.ma.getmaskarray(part)), False)
            hidden = hidden.chosen(replace(options, colour=None))
            raster = replace(raster, valid=~hidden.pixels.max(axis=-1))
        raster = raster.chosen(options)
        return replace(raster, pixels=raster.pixels.copy())

    stack = layout.stack(read, array.dtype.itemsize, None, by_window=True)
    count = len(options.channels or ()) or (stack.channels if is_named else min(stack.channels, 3))
    return replace(stack, channels=count)
