"""Sources whose pixels stay in their file until a frame or a window of them is wanted."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segment._runtime.arrays import size_text
from segment._runtime.memory import ALWAYS_FITS, available_bytes
from segment.errors import InputError, option
from segment.image.mosaic import SMALL
from segment.image.source import (
    MAX_PIXELS,
    MAX_VALUES,
    Image,
    LazyImage,
    Origin,
    check_frames,
    check_tiled_size,
)
from segment.image.windows import Window, between, whole
from segment.io.files import is_geojson_file
from segment.io.grids import check_grids
from segment.io.opening import open_source, reading
from segment.io.raster import Raster, ReadOptions
from segment.io.stack import Stack, as_stack

if TYPE_CHECKING:
    from segment.io.drawn import DrawnMask

WORK_BYTES, ROOM_SHARE = 50, 0.7  # for each pixel of a whole cut; of the free memory


def is_windowed(stack: Stack, options: ReadOptions) -> bool:
    """Whether an image is cut by frame or by tile: as asked, or because it is too large."""
    pixels = math.prod(stack.shape)
    if stack.frames or options.tile is not None:
        return True
    needed = pixels * (WORK_BYTES + 3 * stack.channels * stack.itemsize)
    is_large = pixels > MAX_PIXELS or pixels * stack.channels > MAX_VALUES
    return stack.by_window and (
        is_large or (needed > ALWAYS_FITS and needed > ROOM_SHARE * available_bytes())
    )


@dataclass(frozen=True, eq=False)
class Opener:
    """A file or array. A file travels to a worker by its name, and is opened there once."""

    source: Any
    options: ReadOptions
    opened: Stack | None = None
    is_mask: bool = False

    @cached_property
    def stack(self) -> Stack:
        stack = self.opened or as_stack(open_source(self.source, self.options))
        is_small_layer = (
            self.options.layer and math.prod(stack.shape) <= SMALL
        )  # interpreted as a whole
        if stack.frames or (stack.by_window and not is_small_layer):
            return stack
        raster = stack.whole()
        if self.is_mask:
            raster = Raster(raster.as_mask()[..., None], False, geometry=raster.geometry)
        return as_stack(raster)

    def read_layer(self, window: Window, frame: int) -> Raster:
        """Read a mask or label file, which may hold its frames as time or as depth, or have one."""
        if not self.stack.frames and len(self.stack.shape) > len(window):
            return self.read((slice(frame, frame + 1), *window), 0)
        return self.read(window, frame if self.stack.frames else 0)

    def read(self, window: Window, frame: int) -> Raster:
        with reading(self.source if isinstance(self.source, Path) else "the array"):
            return self.stack.read(window, frame)

    def __reduce__(self) -> tuple[Callable[..., "Opener"], tuple[Any, ...]]:
        fields = self.source, self.options, None, self.is_mask
        return (
            (_reopened, (self._token, *fields))
            if isinstance(self.source, Path)
            else (Opener, fields)
        )

    @cached_property
    def _token(self) -> bytes:
        return os.urandom(8)  # so that a worker never takes an earlier run's file for this one


@lru_cache(maxsize=4)
def _reopened(token: bytes, *fields: Any) -> Opener:
    return Opener(*fields)


@dataclass(frozen=True, eq=False)
class Parts:
    """Reads a window of a frame, with its share of the `mask`."""

    image: Opener
    mask: "Opener | DrawnMask | None" = None

    def __call__(self, window: Window, frame: int) -> Image:
        image = self.image.read(window, frame).image(Origin(), may_be_hidden=True)
        if self.mask is None:
            return image
        inside = self.mask.read_layer(window, frame).as_mask().reshape(image.shape)
        return image.masked(inside, may_be_hidden=True)


def _absolute(source: Any) -> Any:
    return Path(os.path.abspath(source)) if isinstance(source, str | os.PathLike) else source


def windowed(
    source: Any, stack: Stack, options: ReadOptions, origin: Callable[[Raster], Origin]
) -> LazyImage:
    if stack.frames:
        if options.tile:
            raise InputError(
                f"frames are cut whole; to cut one in tiles, choose it with {option('time')}"
            )
        check_frames(stack.frames)
        stack.check_size()
    elif stack.by_window:
        check_tiled_size(stack.shape, stack.channels)
    if len(stack.shape) not in (2, 3) or not math.prod(stack.shape):
        raise InputError(
            f"tiles and frames are of 2-D images and volumes, not {size_text(stack.shape)}"
        )
    opener = Opener(_absolute(source), options, stack)
    corner = opener.stack.read(between([0] * len(stack.shape), [1] * len(stack.shape)), 0)
    kind = "frames" if stack.frames else "tiles"
    calibration = corner.spacing or (1.0,) * len(stack.shape), corner.unit, stack.interval
    place = origin(corner), corner.geometry
    image = LazyImage(
        kind, stack.full_shape, *calibration, *place, Parts(opener), options.tile or 0
    )
    return replace(image, times=stack.times, channel_names=corner.channel_names)


def masked(source: LazyImage, mask: Any) -> LazyImage:
    """A lazy image with a mask, which has its shape or that of one frame."""
    assert isinstance(source.parts, Parts)
    if is_geojson_file(mask):
        from segment.io.drawn import DrawnMask

        return replace(source, parts=replace(source.parts, mask=DrawnMask.of(Path(mask), source)))
    space = source.space
    like = (
        source.shape if getattr(mask, "shape", ())[: len(source.shape)] == source.shape else space
    )
    opener = Opener(_absolute(mask), ReadOptions(layer=True, like=like), is_mask=True)
    with reading(opener.source if isinstance(opener.source, Path) else "the mask"):
        stack = opener.stack
    if (found := stack.full_shape) not in (space, source.shape):
        raise InputError(
            f"the mask is {size_text(found)}, but the image is {size_text(source.shape)}"
        )
    corner = opener.read_layer(whole([1] * len(space)), 0)
    check_grids(corner.geometry, source.geometry, space, "the mask and the image")
    return replace(source, parts=replace(source.parts, mask=opener))
