"""Sources of pixels: an image in memory, a file that is read in parts, or one that is missing."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from types import EllipsisType
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from segment._runtime.arrays import as_numbers, read_only, size_text
from segment.errors import InputError, option, warn
from segment.image.units import Sizes, calibration, metres_in
from segment.image.windows import BLOCKS, Window, tiling, whole
from segment.support import require

MAX_PIXELS = 2**28
MAX_VALUES = 3 * MAX_PIXELS
MAX_TILED_PIXELS, MAX_TILED_CHANNELS, MAX_FRAMES = 2**36, 64, 100_000
SAMPLED_FRAMES = 5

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
    """An image's place on the earth or in a scanner, as plain values.

    `kind` is a key of `io.formats.FORMATS`: the format that gives `place` its meaning.
    """

    kind: str = ""
    place: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Native:
    """RGB as its file holds it, before its ICC `profile` takes it to sRGB."""

    pixels: np.ndarray
    profile: bytes


class Source(ABC):
    """What every image offers, however its pixels are held.

    Attributes
    ----------
    kind : "whole", "tiles" or "frames"
        How it is cut.
    shape : tuple of int
        With time first if it is cut in frames, and without channels.
    spacing : tuple of float
        The distance between pixels along each axis of space, in `unit`.
    interval : float or None
        The seconds between frames, if they are known and even.
    times : tuple of float
        The seconds from the first frame to each, if the file states them one by one.
    channel_names : tuple of str
        Of the channels that were read, if the file names them.
    every_channel : function or None
        If only some channels were chosen, it gives the source with all of them.
    mask : bool array or None
        Of a whole image. Tiles and frames each bring their own.
    """

    if TYPE_CHECKING:  # each kind of source has these as fields or properties
        kind: Any
        shape: Any
        spacing: tuple[float, ...]
        unit: str | None
        interval: Any
        mask: Any
        origin: Origin
        geometry: Geometry
        digest: Any

    has_pixels: ClassVar[bool] = True
    times: tuple[float, ...] = ()
    channel_names: tuple[str, ...] = ()
    every_channel: Callable[[], "Source"] | None = None

    @abstractmethod
    def read(self, window: Window = (), frame: int | None = None) -> "Image":
        """The pixels in a window of space, by default all, at one time point."""

    def read_or_blank(self, window: Window = (), frame: int | None = None) -> "Image":
        """As `read`, but plain grey if the image is missing, so that labels can still be drawn."""
        return self.read(window, frame)

    def frame(self, index: int) -> "Image":
        """One frame of a time-lapse."""
        return self.read((), index)

    def one_frame(self, index: int) -> "Source":
        """One frame of a time-lapse as a source of its own, which is missing if this is."""
        return self.frame(index)

    def with_every_channel(self) -> "Source":
        """The same image with the channels that were not chosen too, for measuring them."""
        return self.every_channel() if self.every_channel else self

    def corner(self) -> "Image":
        """The first pixel, which tells the image's type and channels."""
        return self.read_or_blank(whole([1] * len(self.space)), 0)

    @property
    def is_timed(self) -> bool:
        return bool(self.kind == "frames")

    @property
    def space(self) -> tuple[int, ...]:
        """The shape of one frame."""
        return tuple(self.shape[self.is_timed :])

    @property
    def axes(self) -> str:
        """A letter for each axis of `shape`, such as "TZYX"."""
        return "T" * self.is_timed + "QQZYX"[-len(self.space) :]

    @property
    def block(self) -> tuple[int, ...]:
        """The shape of the parts that are held in memory at a time: a frame, a block, or all."""
        if self.kind == "tiles":
            return BLOCKS[len(self.shape)]
        return (1, *self.space) if self.is_timed else self.space

    @property
    def is_calibrated(self) -> bool:
        return self.unit is not None or (set(self.spacing) != {1} and not self.partial_sizes)

    @property
    def partial_sizes(self) -> Sizes:
        """The sizes that its file states, if they leave out an axis and no others were given."""
        stated = self.geometry.place.get("stated", {})
        is_own = (
            self.unit is None and self.spacing == calibration(stated, self.axes[self.is_timed :])[0]
        )
        return stated if is_own else {}

    def time_of(self, frame: int) -> float | None:
        """The seconds from the first frame to this one, if they are known."""
        if self.times:
            return self.times[frame]
        return frame * self.interval if self.interval else None

    def in_space(self, window: Window) -> tuple[Window, int]:
        """A window of `shape` that lies in one frame, as the arguments of `read`."""
        return (window[1:], window[0].start) if self.is_timed else (window, 0)

    def sampled_frames(self) -> Iterator["Image"]:
        """A few evenly spread frames, less those that are wholly masked out."""
        picks = np.unique(np.linspace(0, self.shape[0] - 1, SAMPLED_FRAMES).astype(int))
        return (frame for index in picks.tolist() if (frame := self.frame(index)).n_pixels)

    def spaced(self, spacing: Sequence[float]) -> Self:
        """The same image with another spacing."""
        steps = np.atleast_1d(as_numbers(spacing, "spacing")).astype(float)
        if steps.shape != (len(self.space),) or not np.all(np.isfinite(steps) & (steps > 0)):
            raise InputError(
                f"spacing needs {len(self.space)} positive numbers, one for each axis in space, "
                f"not {spacing!r}"
            )
        return replace(self, spacing=tuple(steps.tolist()))  # type: ignore[type-var]

    def in_unit(self, unit: str) -> Self:
        """The same image with its spacing converted to a unit, or named so if it had none."""
        has_steps = self.is_calibrated or (
            self.geometry.place.get("header") and not self.partial_sizes
        )
        if not has_steps:
            advice = f"give {option('spacing')} too"
            warn(f"the image states too little to convert, so it stays in pixels; {advice}")
            return self
        spacing = self.spacing
        if self.unit not in (None, unit):
            own, wanted = metres_in(self.unit), metres_in(unit)
            if not (own and wanted):
                raise InputError(
                    f"its sizes are in {self.unit}, which cannot be converted to {unit}; "
                    f"give {option('spacing')} too"
                )
            spacing = tuple(step * own / wanted for step in spacing)
        return replace(self, spacing=spacing, unit=unit)  # type: ignore[type-var]


@dataclass(frozen=True, eq=False)
class Image(Source):
    """A checked picture or volume, in memory.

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
    geometry : Geometry
    channels : tuple of int
        Which of its file's or array's channels these are, if some were chosen.
    native : Native or None
    channel_names : tuple of str
    every_channel : function or None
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
    channel_names: tuple[str, ...] = ()
    every_channel: Callable[[], Source] | None = None

    kind = "whole"
    interval = None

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

    def read(self, window: Window = (), frame: int | None = None) -> "Image":
        if not window:
            return self
        mask = None if self.mask is None else self.mask[window]
        return replace(self, pixels=self.pixels[window], mask=mask, native=None, every_channel=None)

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


@dataclass(frozen=True, eq=False)
class LazyImage(Source):
    """An image that stays in its file or array, and is read by tile or by frame.

    `parts` reads a window of a frame. `tile` is the side of tile that was asked for, or 0.
    """

    kind: str
    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    unit: str | None
    interval: float | None
    origin: Origin
    geometry: Geometry
    parts: Callable[[Window, int], Image]
    tile: int
    times: tuple[float, ...] = ()
    channel_names: tuple[str, ...] = ()
    every_channel: Callable[[], Source] | None = None

    mask = None

    @cached_property
    def digest(self) -> str:
        """The file's digest; or for an array, one of every pixel."""
        if self.origin.digest:
            return self.origin.digest
        digest = hashlib.sha256()
        for frame in range(self.shape[0] if self.is_timed else 1):
            for block in tiling(self.space, BLOCKS[len(self.space)]):
                digest.update(self.read(block, frame).pixels.data)
        return digest.hexdigest()

    @property
    def pixels(self) -> np.ndarray:
        """All the pixels, read now."""
        check_size(self.shape)
        if self.is_timed:
            return np.stack([self.frame(index).pixels for index in range(self.shape[0])])
        return self.read().pixels

    def read(self, window: Window = (), frame: int | None = None) -> Image:
        if frame is None:
            require("one image", self.kind)
        if not window:
            check_size(self.space)
        origin = Origin() if window or self.is_timed else self.origin
        image = self.parts(window or whole(self.space), frame or 0)
        if self.every_channel and not window:
            image = replace(image, every_channel=partial(self._in_every_channel, frame))
        return replace(image, spacing=self.spacing, unit=self.unit, origin=origin)

    def _in_every_channel(self, frame: int | None) -> Image:
        return self.with_every_channel().read((), frame)


@dataclass(frozen=True, eq=False)
class MissingImage(Source):
    """What a saved result knows of an image that cannot be read again, and the `cause`."""

    kind: str
    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    unit: str | None
    interval: float | None
    origin: Origin
    geometry: Geometry
    mask: np.ndarray | None
    digest: str
    cause: str

    has_pixels: ClassVar[bool] = False

    def read(self, window: Window = (), frame: int | None = None) -> Image:
        raise InputError(f"this needs the image, but {self.cause}")

    def one_frame(self, index: int) -> Source:
        return replace(self, kind="whole", shape=self.space, interval=None)

    def read_or_blank(self, window: Window = (), frame: int | None = None) -> Image:
        grey = np.broadcast_to(np.uint8(128), (*self.space, 1))
        blank = Image(grey, False, self.spacing, self.mask, self.unit, self.origin)
        return replace(blank, geometry=self.geometry).read(window)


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
            f"3 × 2^28 ({MAX_VALUES:,}) values; crop it, or choose some with {option('channels')}"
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
            f"one that is cut in tiles; choose some with {option('channels')}"
        )


def check_frames(count: int) -> None:
    if count > MAX_FRAMES:
        raise InputError(f"it has more frames than the limit of {MAX_FRAMES:,}; cut it into parts")
