"""Which axes of a stored array are space, time and channels: as the user says, or else the file.

Axes are named by letters: X, Y, Z, T for time, C and S for channels, and Q where it is not known.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from segment._runtime.arrays import Array, size_text
from segment.errors import InputError, option, worded
from segment.image.source import Geometry
from segment.image.units import Sizes, calibration, in_one_unit
from segment.image.windows import Window
from segment.io.raster import Raster, ReadOptions
from segment.io.stack import Stack


def ambiguous(what: str, advice: str = "") -> InputError:
    """The error for axes that the user must name."""
    return InputError(
        f"{what}; set {option('channel_axis')} to the axis of the channels, or to "
        f"{worded('none', 'None')} for a volume{advice}"
    )


@dataclass(frozen=True)
class Layout:
    """The stored axes of space, channels and `time`, and the `picks` along some others."""

    shape: tuple[int, ...]
    spatial: tuple[int, ...]
    channel: tuple[int, ...]
    picks: Mapping[int, tuple[int, ...]]
    time: int | None = None

    @classmethod
    def of(cls, axes: str, shape: tuple[int, ...], options: ReadOptions) -> "Layout":
        picks: dict[int, tuple[int, ...]] = {}
        channel = [index for index, axis in enumerate(axes) if axis in "CS"]
        if options.channel_axis is None or (options.layer and shape == options.like):
            channel = []
        elif options.channel_axis is not ... and len(shape) > 2:
            channel = [check_axis(options.channel_axis, shape)]
        stacked = [i for i, axis in enumerate(axes) if i not in channel and axis not in "YX"]
        if options.time is not None and not (options.layer and shape == options.like):
            times = [i for i in stacked if axes[i] == "T"] or stacked[:1]
            if times or not options.layer:
                time_point = options.pick_time(shape[times[0]] if times else 1)
                picks = dict.fromkeys(times[:1], (time_point,))
        stacked = [index for index in stacked if shape[index] > 1]
        time = next((index for index in stacked if axes[index] == "T"), None)
        if options.frames and time is None:
            time = next(iter(stacked), None)
        elif options.channel_axis is None and len(stacked) == 1 and not options.frames:
            time = None  # the user calls it a volume
        time = None if options.time is not None else time
        spatial = [
            index
            for index, axis in enumerate(axes)
            if index not in (*channel, *picks, time)
            and (shape[index] > 1 or axis in "YX" or shape == options.like)
        ]
        if len(spatial) > 3:
            advice = f", or {worded('add --frames', 'pass frames=True')} if the first is time"
            raise ambiguous(f"the axes {axes}, {size_text(shape)}, are ambiguous", advice)
        if options.channels and len(channel) == 1 and axes[channel[0]] == "C":
            options.check_channels(shape[channel[0]])
            picks[channel[0]] = options.channels
        return cls(shape, tuple(spatial), tuple(channel), picks, time)

    @classmethod
    def of_array(cls, shape: tuple[int, ...], options: ReadOptions) -> "Layout":
        """The layout of unnamed axes: time is first, and three or four last entries are colours."""
        spatial, channel = list(range(len(shape))), []
        wants_time = options.frames or options.time is not None
        if options.channel_axis not in (..., None):
            channel = [spatial.pop(check_axis(options.channel_axis, shape))]
        elif options.channel_axis is ... and options.layer:
            if options.like and shape[:-1] == options.like and shape[-1] <= 4:
                channel = [spatial.pop()]
        elif options.channel_axis is ...:
            if shape[-1] in (3, 4) and 3 + options.frames <= len(shape) <= 3 + wants_time:
                channel = [spatial.pop()]
            if not 2 <= len(spatial) <= 2 + wants_time:
                raise ambiguous(f"the axes of shape {shape} are ambiguous")
        is_like = tuple(shape[axis] for axis in spatial) == options.like
        time = spatial.pop(0) if wants_time and len(spatial) > 2 and not is_like else None
        if options.time is None or is_like:
            return cls(shape, tuple(spatial), tuple(channel), {}, time)
        picked = options.pick_time(1 if time is None else shape[time])
        return cls(shape, tuple(spatial), tuple(channel), {} if time is None else {time: (picked,)})

    @property
    def channels(self) -> tuple[int, ...]:
        """The channels that are picked here, if any are."""
        return self.picks.get(self.channel[0], ()) if self.channel else ()

    def named(self, names: Sequence[str]) -> tuple[str, ...]:
        """Of a name for each stored channel, those that are picked; or none, if they do not fit."""
        count = math.prod(self.shape[index] for index in self.channel)
        if len(names) != count or not any(names):
            return ()
        return tuple(names[index] for index in self.channels or range(count))

    def calibrated(self, axes: str, sizes: Sizes, geometry: Geometry) -> dict[str, Any]:
        """A `Raster`'s spacing, unit and geometry, given the sizes that its file states.

        Sizes that are too few for a unit are kept in the geometry, for the label file.
        """
        spatial = [axes[index] for index in self.spatial]
        spacing, unit = calibration(sizes, spatial)
        if unit is None and in_one_unit(sizes)[1]:
            stated = {
                axis: [float(sizes[axis][0]), sizes[axis][1]]
                for axis in spatial
                if sizes.get(axis, (0,))[0] > 0
            }
            geometry = replace(geometry, place={**geometry.place, "stated": stated})
        return {"spacing": spacing, "unit": unit, "geometry": geometry}

    def stack(
        self,
        read: Callable[[Window, int], Raster],
        itemsize: int,
        interval: float | None,
        by_window: bool,
        spare: int = 0,
    ) -> Stack:
        """The `Stack` that `read` makes of this layout. `spare` channels (alpha) do not count."""
        shape = tuple(self.shape[index] for index in self.spatial)
        count = len(self.channels) or math.prod(self.shape[index] for index in self.channel)
        frames = 0 if self.time is None else self.shape[self.time]
        return Stack(shape, read, count - spare, itemsize, frames, interval, by_window)

    def at(self, frame: int) -> "Layout":
        return (
            self
            if self.time is None
            else replace(self, picks={**self.picks, self.time: (frame,)}, time=None)
        )

    def index(self, window: Window, frame: int) -> tuple[Any, ...]:
        """The orthogonal index that picks a window of a frame from the stored array."""
        found: dict[int, Any] = dict(zip(self.spatial, window, strict=True))
        for axis, picks in self.at(frame).picks.items():
            found[axis] = slice(picks[0], picks[0] + 1) if len(picks) == 1 else list(picks)
        return tuple(found.get(axis, slice(None)) for axis in range(len(self.shape)))

    def picked(self, stored: Array, axes: Iterable[int]) -> Array:
        """The stored array with the picks along these axes made."""
        for axis in set(axes) & set(self.picks):
            stored = stored.take(self.picks[axis], axis)
        return stored

    def arranged(self, picked: Array) -> Array:
        """A picked array with space first, and all the channels on one last axis."""
        moved = np.moveaxis(picked, self.spatial, range(len(self.spatial)))
        space, rest = moved.shape[: len(self.spatial)], moved.shape[len(self.spatial) :]
        return moved.reshape(*space, math.prod(rest))


def check_axis(axis: Any, shape: tuple[int, ...]) -> int:
    if not isinstance(axis, int | np.integer) or not -len(shape) <= axis < len(shape):
        raise InputError(f"channel_axis {axis!r} is no axis of shape {shape}")
    return int(axis) % len(shape)


def as_channels(samples: Array, options: ReadOptions, is_whole: bool = True) -> Raster:
    """Channels on an axis that the user named. Three are RGB; a constant fourth is dropped."""
    if is_whole and samples.shape[-1] == 4 and samples.size and not options.channels:
        fourth = samples[..., 3]
        samples = samples[..., :3] if (fourth == fourth.flat[0]).all() else samples
    return Raster(samples, colour=samples.shape[-1] == 3)
