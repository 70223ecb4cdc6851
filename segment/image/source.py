"""Where pixels come from: memory, a file that is read in parts, or nowhere any longer."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import EllipsisType
from typing import Any, ClassVar

import numpy as np

from segment._runtime.arrays import as_numbers, read_only, size_text
from segment.errors import InputError
from segment.image.windows import BLOCKS, Window, tiling, whole

MAX_PIXELS = 2**28
MAX_VALUES = 3 * MAX_PIXELS
MAX_TILED_PIXELS, MAX_TILED_CHANNELS, MAX_FRAMES = 2**36, 64, 100_000

ChannelAxis = int | None | EllipsisType


@dataclass(frozen=True)
class Origin:
    """The absolute `path` of an image's file, and the `options` that it was read with.

    `digest` is the file's, and is empty if the pixels came through the caller's hands.
    `companions` has the digest of each other file that holds part of it, by its path from there.
    """

    path: str = ""
    digest: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    companions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Geometry:
    """Where an image lies, as plain values in the terms of its `kind` of file."""

    kind: str = ""
    place: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Native:
    """RGB as its file holds it, before its ICC `profile` takes it to sRGB."""

    pixels: np.ndarray
    profile: bytes


@dataclass(frozen=True, eq=False)
class Image:
    """A checked picture or volume.

    Attributes
    ----------
    pixels : (*shape, channels) array
        The values as given, in their own type. They are read-only, and no one else's.
    colour : bool
        Whether the channels are sRGB.
    spacing : tuple of float
        The distance between pixels along each spatial axis, in `unit`.
    mask : bool array of `shape`, or None
        The pixels to segment; None for all.
    origin : Origin
    value_range : (low, high) or None
        The values that count as black and white; None to take them from the pixels.
    world : World
    channels : tuple of int
        Which of its file's or array's channels these are, if some were chosen.
    native : Native or None
    """

    pixels: np.ndarray
    colour: bool
    spacing: tuple[float, ...]
    mask: np.ndarray | None = None
    unit: str | None = None
    origin: Origin = field(default_factory=Origin)
    value_range: tuple[float, float] | None = None
    geometry: Geometry = field(default_factory=Geometry)
    channels: tuple[int, ...] = ()
    native: Native | None = None

    is_timed: ClassVar[bool] = False
    interval: ClassVar[None] = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[:-1]

    @property
    def n_pixels(self) -> int:
        """How many pixels there are to segment."""
        return math.prod(self.shape) if self.mask is None else int(np.count_nonzero(self.mask))

    @property
    def steps(self) -> np.ndarray:
        """The spacing, in units of the finest axis."""
        return np.asarray(self.spacing) / min(self.spacing)

    @property
    def is_picture(self) -> bool:
        """Whether this is a 2-D grey or colour image."""
        return len(self.shape) == 2 and (self.colour or self.pixels.shape[-1] == 1)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(np.ascontiguousarray(self.pixels).data).hexdigest()

    def read(self) -> "Image":
        return self

    def part(self, window: Window) -> "Image":
        mask = None if self.mask is None else self.mask[window]
        return replace(self, pixels=self.pixels[window], mask=mask, native=None)

    @property
    def is_calibrated(self) -> bool:
        return self.unit is not None or set(self.spacing) != {1}

    def masked(self, mask: np.ndarray, may_be_hidden: bool = False) -> "Image":
        """The same image, less the pixels where `mask` is zero."""
        if mask.shape != self.shape:
            raise InputError(
                f"the mask is {size_text(mask.shape)}, but the image is {size_text(self.shape)}"
            )
        keep = mask > 0 if self.mask is None else (mask > 0) & self.mask
        if not may_be_hidden and not keep.any():
            raise InputError(
                "no pixels to segment: all are masked out, transparent, NaN or no-data"
            )
        return replace(self, mask=None if keep.all() else read_only(keep))

    def spaced(self, spacing: Sequence[float]) -> "Image":
        """The same image with another spacing."""
        return replace(self, spacing=_checked_spacing(spacing, len(self.shape)))


def _checked_spacing(spacing: Sequence[float], axes: int) -> tuple[float, ...]:
    steps = np.atleast_1d(as_numbers(spacing, "spacing")).astype(float)
    if steps.shape != (axes,) or not np.all(np.isfinite(steps) & (steps > 0)):
        raise InputError(
            f"spacing needs {axes} positive numbers, one for each axis in space, not {spacing!r}"
        )
    return tuple(steps.tolist())


@dataclass(frozen=True, eq=False)
class LazyImage:
    """An image that is read in tiles, or if it `is_timed`, frame by frame.

    Time is the first axis of `shape`, and has no `spacing`: its `interval` is in seconds.
    `tile` is the side that was asked for, or 0.
    """

    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    unit: str | None
    origin: Origin
    geometry: Geometry
    parts: Callable[[Window, int], Image]
    is_timed: bool
    interval: float | None
    tile: int

    mask: ClassVar[None] = None  # each part has its own

    @property
    def digest(self) -> str:
        return self.origin.digest or self._pixel_digest

    @cached_property
    def _pixel_digest(self) -> str:
        """Of every pixel, as an array that has no file can be known by nothing else."""
        space, digest = self.shape[self.is_timed :], hashlib.sha256()
        for frame in range(self.shape[0] if self.is_timed else 1):
            for block in tiling(space, BLOCKS[len(space)]):
                digest.update(self.part(block, frame).pixels.data)
        return digest.hexdigest()

    @property
    def pixels(self) -> np.ndarray:
        """All of them, read now."""
        check_size(self.shape)
        return (
            np.stack([self.frame(index).pixels for index in range(self.shape[0])])
            if self.is_timed
            else self.read().pixels
        )

    def part(self, window: Window, frame: int = 0) -> Image:
        return replace(self.parts(window, frame), spacing=self.spacing, unit=self.unit)

    def corner(self) -> Image:
        """Its first pixel, which tells what kind of image it is."""
        return self.part(whole([1] * len(self.spacing)))

    def frame(self, index: int) -> Image:
        return self.part(whole(self.shape[1:]), index)

    def read(self) -> Image:
        if self.is_timed:
            raise InputError("this takes one frame; choose it with --time (time= in Python)")
        check_size(self.shape)
        return replace(self.part(whole(self.shape)), origin=self.origin)

    def spaced(self, spacing: Sequence[float]) -> "LazyImage":
        return replace(self, spacing=_checked_spacing(spacing, len(self.spacing)))


@dataclass(frozen=True, eq=False)
class MissingImage:
    """What a saved result knows of an image that cannot be read again, and the `cause`."""

    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    mask: np.ndarray | None
    unit: str | None
    origin: Origin
    geometry: Geometry
    digest: str
    cause: str
    is_timed: bool = False
    interval: float | None = None

    def read(self) -> Image:
        raise InputError(f"this needs the image, but {self.cause}")


Source = Image | LazyImage | MissingImage


def stand_in(source: Source) -> Image:
    """The image, or plain grey in the place of one that is gone."""
    if isinstance(source, Image):
        return source
    grey = np.broadcast_to(np.uint8(128), (*source.shape, 1))
    return Image(
        grey,
        False,
        source.spacing,
        source.mask,
        source.unit,
        source.origin,
        geometry=source.geometry,
    )


def check_size(shape: Sequence[int], channels: int = 1) -> None:
    """Refuse a spatial shape above the size limit, which counts channels too."""
    if math.prod(shape) > MAX_PIXELS:
        raise InputError(
            f"the image is {size_text(shape)}, above the limit of 2^28 "
            f"({MAX_PIXELS:,}) pixels for what must be read whole; convert it to a tiled TIFF or "
            "OME-Zarr, as with `vips tiffsave IN OUT.tif --tile --bigtiff`"
        )
    if math.prod(shape) * channels > MAX_VALUES:
        raise InputError(
            f"the image is {size_text(shape)} in {channels:,} channels, above the limit of "
            f"3 × 2^28 ({MAX_VALUES:,}) values; crop it, or choose some with --channels"
        )


def check_tiled_size(shape: Sequence[int], channels: int) -> None:
    if math.prod(shape) > MAX_TILED_PIXELS:
        raise InputError(
            f"the image is {size_text(shape)}, above the limit of 2^36 ({MAX_TILED_PIXELS:,}) "
            "pixels for one that is cut in tiles; crop it or scale it down"
        )
    if channels > MAX_TILED_CHANNELS:
        raise InputError(
            f"the image has {channels:,} channels, above the limit of {MAX_TILED_CHANNELS} for "
            "one that is cut in tiles; choose some with --channels"
        )


def check_frames(count: int) -> None:
    if count > MAX_FRAMES:
        raise InputError(f"it has more frames than the limit of {MAX_FRAMES:,}; cut it into parts")
