"""A decoded file, as viewers show it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from typing import Any

import numpy as np

from segment._runtime.arrays import read_only
from segment.errors import InputError, check_count, option
from segment.image.masks import as_mask, visible
from segment.image.source import ChannelAxis, Geometry, Image, Native, Origin, check_size
from segment.image.windows import Window
from segment.io.channel_sets import check_words

PER_PIXEL = ("pixels", "alpha", "indices", "valid")  # a Raster's arrays
LEAST_TILE = 32
LISTED_SERIES = 8
SAME_PROFILE = 2  # levels by which copies of the sRGB profile differ
# For each EXIF orientation: whether to swap rows and columns, then the step along each.
ORIENTATIONS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_image`, which override what a file says of itself.

    A mask or label map is a `layer`: it has no channels unless it says so, and takes the shape
    of its image, `like`, if it can.
    """

    channel_axis: ChannelAxis = ...
    time: int | None = None
    series: int | None = None
    channels: tuple[int, ...] | None = None
    colour: bool | None = None
    frames: bool = False
    tile: int | None = None
    channel_files: Sequence[str] | None = None
    layer: bool = False
    like: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if self.channel_files is not None:
            object.__setattr__(self, "channel_files", check_words(self.channel_files))
        if self.channels is not None:
            object.__setattr__(self, "channels", tuple(np.ravel(self.channels).tolist()))
            if not self.channels or len(set(self.channels)) < len(self.channels):
                raise InputError(f"channels must name each channel once, not {self.channels}")
        if self.tile and check_count(self.tile, "tile") < LEAST_TILE:
            raise InputError(f"a tile is at least {LEAST_TILE} pixels across, not {self.tile}")
        for value in (self.time, self.series, *(self.channels or ())):
            if value is not None and (not isinstance(value, Integral) or value < 0):
                raise InputError(f"time, series and channels count from 0, so {value!r} is none")

    def given(self) -> dict[str, Any]:
        """The options that differ from the defaults, as plain keywords of `read_image`."""
        return {
            each.name: np.asarray(value).tolist()
            for each in fields(self)
            if (value := getattr(self, each.name)) != each.default
        }

    def check_channels(self, count: int) -> None:
        if self.channels and max(self.channels) >= count:
            raise InputError(f"there is no channel {max(self.channels)}: it has {count}, from 0")

    def pick_time(self, count: int) -> int:
        """The time point that was asked for, or the first, among `count`."""
        if (self.time or 0) >= count:
            raise InputError(f"there is no time point {self.time}: it has {count}, from 0")
        return self.time or 0

    def pick_series(self, count: int, what: str = "images", names: Sequence[str] = ()) -> int:
        """The image that was asked for among `count`, which may have `names`."""
        if self.series is None and count > 1:
            listed = [f"{index} is {name}" for index, name in enumerate(names[:LISTED_SERIES])]
            listed += ["…"] * (len(names) > LISTED_SERIES)
            advice = f"choose one with {option('series')}, from 0"
            raise InputError(
                f"it holds {count} {what}; {advice}" + f": {', '.join(listed)}" * bool(listed)
            )
        if (self.series or 0) >= count:
            raise InputError(f"there is no series {self.series or 0}: it has {count}, from 0")
        return self.series or 0


@dataclass(frozen=True, eq=False)
class Raster:
    """Channels-last pixels.

    `valid` is false where there is no data, `indices` are a palette's, and `lossy` marks JPEG-like
    compression. `companions` are the other files that hold part of it. `channels` numbers the
    channels, if only some were decoded, and `channel_names` names those that are here.
    """

    pixels: np.ndarray
    colour: bool
    alpha: np.ndarray | None = None
    indices: np.ndarray | None = None
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    lossy: bool = False
    valid: np.ndarray | None = None
    geometry: Geometry = field(default_factory=Geometry)
    companions: tuple[str, ...] = ()
    channels: tuple[int, ...] = ()
    native: Native | None = None
    channel_names: tuple[str, ...] = ()

    def oriented(self, orientation: int) -> "Raster":
        """Turned upright by an EXIF or TIFF orientation."""
        if orientation not in ORIENTATIONS:
            return self
        swap, down, across = ORIENTATIONS[orientation]
        rows = self.pixels.ndim - 3

        def turn(array: np.ndarray) -> np.ndarray:
            array = array.swapaxes(rows, rows + 1) if swap else array
            steps = (*[slice(None)] * rows, slice(None, None, down), slice(None, None, across))
            return np.ascontiguousarray(array[steps])

        spacing = self.spacing
        if spacing and swap:
            spacing = (*spacing[:-2], spacing[-1], spacing[-2])
        native = self.native and replace(self.native, pixels=turn(self.native.pixels))
        return replace(self._mapped(turn), spacing=spacing, native=native)

    def has_pixels_like(self, other: "Raster") -> bool:
        """Whether the pixels of both have one size, in one unit."""
        is_near = np.allclose(self.spacing or 1, other.spacing or 1, 1e-3, 0)
        return self.unit == other.unit and bool(is_near)

    def part(self, window: Window) -> "Raster":
        return self._mapped(lambda array: array[window])

    def _mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> "Raster":
        arrays = {name: getattr(self, name) for name in PER_PIXEL}
        changed: Any = {name: change(each) for name, each in arrays.items() if each is not None}
        return replace(self, native=None, **changed)

    def chosen(self, options: ReadOptions) -> "Raster":
        """With the channels that were asked for. Alpha that is one of them no longer masks."""
        raster = self
        if options.channels and not self.channels:
            pixels, alpha = self.pixels, self.alpha
            if alpha is not None and pixels.shape[-1] in options.channels:
                pixels, alpha = np.concatenate([pixels, alpha[..., None]], axis=-1), None
            options.check_channels(pixels.shape[-1])
            colour = self.colour and options.channels == (0, 1, 2)
            pixels = pixels[..., list(options.channels)]
            raster = replace(self, pixels=pixels, alpha=alpha, colour=colour, native=None)
            names = tuple(self.channel_names[at] for at in options.channels if self.channel_names)
            raster = replace(raster, channels=options.channels, channel_names=names)
        if options.colour and (count := raster.pixels.shape[-1]) != 3:
            raise InputError(
                f"colour needs three channels, not {count}; choose with {option('channels')}"
            )
        return raster if options.colour is None else replace(raster, colour=bool(options.colour))

    def as_mask(self) -> np.ndarray:
        """The pixels that this picture keeps, if it is a mask."""
        inside = as_mask(self.pixels, self.alpha, self.lossy)
        return inside if self.valid is None else inside & self.valid

    def image(self, origin: Origin, may_be_hidden: bool = False) -> Image:
        """With transparent, non-finite and no-data pixels masked out."""
        if self.pixels.size == 0:
            raise InputError(f"the image is empty: its shape is {self.pixels.shape}")
        check_size(self.pixels.shape[:-1], self.pixels.shape[-1])
        kind = self.pixels.dtype
        pixels = np.ascontiguousarray(
            self.pixels, np.uint8 if kind.kind == "b" else kind.newbyteorder("=")
        )
        spacing = self.spacing or (1.0,) * (pixels.ndim - 1)
        image = Image(read_only(pixels), self.colour, spacing, None, self.unit, origin)
        image = replace(image, geometry=self.geometry, channels=self.channels, native=self.native)
        image = replace(image, channel_names=self.channel_names)
        shown = None if self.alpha is None else visible(self.alpha)
        finite = np.asarray(np.isfinite(pixels).all(axis=-1)) if kind.kind == "f" else None
        for mask in (shown, self.valid, finite):
            image = image if mask is None else image.masked(mask, may_be_hidden)
        return image


def to_srgb(pixels: np.ndarray, profile: bytes | None) -> np.ndarray | None:
    """RGB or CMYK through its ICC profile, or None where that is broken or changes nothing."""
    if not profile or pixels.dtype not in (np.uint8, np.uint16):
        return None
    import imagecodecs

    def transformed(values: np.ndarray) -> np.ndarray:
        return imagecodecs.cms_transform(
            np.ascontiguousarray(values).reshape(-1, *values.shape[-2:]),
            profile,
            imagecodecs.cms_profile("srgb"),
            outcolorspace="rgb",
            planar=False,
            colorspace="cmyk" if values.shape[-1] == 4 else "rgb",
        ).reshape(*values.shape[:-1], 3)

    probe = (np.indices((6, 6, 6)).reshape(1, 3, -1).transpose(0, 2, 1) * 51).astype(np.uint8)
    try:
        if (
            pixels.shape[-1] == 3
            and np.abs(transformed(probe) - probe.astype(int)).max() <= SAME_PROFILE
        ):
            return None
        return transformed(pixels)
    except imagecodecs.CmsError:  # broken, or for another colour space
        return None


def from_samples(samples: np.ndarray, profile: bytes | None = None) -> Raster:
    """From grey or RGB samples, each with or without alpha as the last."""
    count = samples.shape[-1]
    pixels, alpha = (samples[..., :-1], samples[..., -1]) if count in (2, 4) else (samples, None)
    converted = to_srgb(pixels, profile) if count > 2 else None
    is_rgb = (profile or b"")[16:20] == b"RGB " and count > 2 and pixels.dtype in ("u1", "u2")
    native = Native(pixels, profile) if is_rgb and profile else None
    return Raster(pixels if converted is None else converted, count > 2, alpha, native=native)
