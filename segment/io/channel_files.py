"""Joins a file for each channel into one image."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from segment._runtime.arrays import Array, size_text
from segment.errors import InputError
from segment.image.masks import visible
from segment.image.windows import Window
from segment.io.grids import check_grids
from segment.io.raster import Raster, ReadOptions
from segment.io.stack import Stack, as_stack


def joined(
    files: Sequence[Path],
    options: ReadOptions,
    open_file: Callable[[Path, ReadOptions], Raster | Stack],
) -> Raster | Stack:
    """Open `files` as the channels of one image, named by the words in `options`."""
    plain = replace(options, channels=None, colour=None, channel_files=None)
    opened = [open_file(file, plain) for file in files]
    stacks = list(map(as_stack, opened))
    first = stacks[0]
    for file, stack in zip(files, stacks, strict=True):
        if (stack.shape, stack.frames) != (first.shape, first.frames):
            raise InputError(
                f"{file.name} is {size_text(stack.full_shape)}, "
                f"but {files[0].name} is {size_text(first.full_shape)}"
            )

    def read(window: Window, frame: int) -> Raster:
        rasters = [stack.read(window, frame) for stack in stacks]
        raster = _as_channels(files, rasters, first.shape)
        return replace(raster, channel_names=tuple(options.channel_files or ())).chosen(options)

    stack = replace(
        first,
        read=read,
        channels=len(options.channels or files),
        itemsize=max(each.itemsize for each in stacks),
        by_window=all(each.by_window for each in stacks),
    )
    return stack if any(isinstance(each, Stack) for each in opened) else stack.whole()


def _as_channels(files: Sequence[Path], rasters: list[Raster], shape: tuple[int, ...]) -> Raster:
    """The same window of each file as one raster, which lacks what any of them lacks."""
    named = list(zip(files, rasters, strict=True))
    leader, lead = next((each for each in named if each[1].unit), named[0])
    for file, raster in named:
        both = f"{file.name} and {leader.name}"
        check_grids(raster.geometry, lead.geometry, shape, both)
        if raster.unit and not raster.has_pixels_like(lead):
            raise InputError(f"{both} have pixels of different sizes")
    masks = [each.valid for each in rasters if each.valid is not None]
    masks += [visible(each.alpha) for each in rasters if each.alpha is not None]
    return Raster(
        np.stack([_only_channel(file, raster) for file, raster in named], axis=-1),
        colour=False,
        spacing=lead.spacing,
        unit=lead.unit,
        lossy=any(each.lossy for each in rasters),
        valid=np.logical_and.reduce(masks) if masks else None,
        geometry=lead.geometry,
        companions=(*map(str, files[1:]), *(name for each in rasters for name in each.companions)),
    )


def _only_channel(file: Path, raster: Raster) -> Array:
    """A channel that was saved in a tint, as microscopes export them, has its strongest colour."""
    if (count := raster.pixels.shape[-1]) > 1 and not raster.colour:
        raise InputError(f"{file.name} holds {count} channels, and not one")
    return raster.pixels.max(axis=-1)
