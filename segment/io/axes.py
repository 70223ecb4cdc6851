"""Which axes of a stored array are space, time and channels: as the user says, or else the file.

Axes are named by letters: X, Y, Z, T for time, C and S for channels, and Q where it is not known.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from segment._runtime.arrays import size_text
from segment.errors import InputError
from segment.image.windows import Window
from segment.io.raster import Raster, ReadOptions
from segment.io.stack import Stack

Array = np.ndarray

AMBIGUOUS = (
    "set channel_axis (--channel-axis) to the axis of the channels, or None (none) for a volume"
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
            if options.time < (shape[times[0]] if times else 1):
                picks = dict.fromkeys(times[:1], (options.time,))
            elif times or not options.layer:
                raise InputError(
                    f"there is no time point {options.time}: its axes: {axes}, {size_text(shape)}"
                )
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
            raise InputError(
                f"the axes {axes}, {size_text(shape)}, are ambiguous; {AMBIGUOUS}, "
                "or add --frames if the first is time"
            )
        if options.channels and len(channel) == 1 and axes[channel[0]] == "C":
            options.check_channels(shape[channel[0]])
            picks[channel[0]] = options.channels
        return cls(shape, tuple(spatial), tuple(channel), picks, time)

    @property
    def channels(self) -> tuple[int, ...]:
        """The channels that are picked here, if any are."""
        return self.picks.get(self.channel[0], ()) if self.channel else ()

    def stack(
        self,
        read: Callable[[Window, int], Raster],
        itemsize: int,
        interval: float | None,
        by_window: bool,
        spare: int = 0,
    ) -> Stack:
        """`spare` channels, such as alpha, do not count."""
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
        """What picks a window from the stored array, each axis on its own."""
        found: dict[int, Any] = dict(zip(self.spatial, window, strict=True))
        for axis, picks in self.at(frame).picks.items():
            found[axis] = slice(picks[0], picks[0] + 1) if len(picks) == 1 else list(picks)
        return tuple(found.get(axis, slice(None)) for axis in range(len(self.shape)))

    def picked(self, stored: Array, axes: Iterable[int]) -> Array:
        """With the picks along these axes made."""
        for axis in set(axes) & set(self.picks):
            stored = stored.take(self.picks[axis], axis)
        return stored

    def arranged(self, picked: Array) -> Array:
        """With space first, and all the channels on one last axis."""
        moved = np.moveaxis(picked, self.spatial, range(len(self.spatial)))
        return moved.reshape(*moved.shape[: len(self.spatial)], -1)


def check_axis(axis: Any, shape: tuple[int, ...]) -> int:
    if not isinstance(axis, int | np.integer) or not -len(shape) <= axis < len(shape):
        raise InputError(f"channel_axis {axis!r} is no axis of shape {shape}")
    return int(axis) % len(shape)


def as_channels(samples: Array, options: ReadOptions) -> Raster:
    """Channels on an axis that the user named. Three are RGB, and a fourth never masks."""
    if samples.shape[-1] == 4 and samples.size and not options.channels:
        fourth = samples[..., 3]
        samples = samples[..., :3] if (fourth == fourth.flat[0]).all() else samples
    return Raster(samples, colour=samples.shape[-1] == 3)
