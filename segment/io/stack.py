"""An open file or array, of which one frame or window can be read without the rest."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from segment._runtime.memory import check_fits
from segment.image.source import check_size
from segment.image.windows import Window, whole
from segment.io.raster import PER_PIXEL, Raster

JITTER = 0.05  # of a step: how far frames may be off an even rate, and still have an interval


@dataclass(frozen=True, eq=False)
class Stack:
    """The shape of an open image, and the function that decodes its parts.

    Attributes
    ----------
    shape : tuple of int
        Of one frame, in space.
    read : function of a window and a frame
    frames : int
        0 if there is no time axis.
    interval : float or None
        The seconds between frames, if they are known and even.
    by_window : bool
        Whether a window costs less than all of its frame.
    times : tuple of float
        The seconds from the first frame to each, if the file states them one by one.
    """

    shape: tuple[int, ...]
    read: Callable[[Window, int], Raster]
    channels: int = 3
    itemsize: int = 1
    frames: int = 0
    interval: float | None = None
    by_window: bool = False
    times: tuple[float, ...] = ()

    def timed(self, stamps: Sequence[float] | np.ndarray) -> "Stack":
        """With a time in seconds for each frame. Stamps that are too few or do not rise are none.

        The interval that the file declares stays only if the stamps bear it out.
        """
        times = np.asarray(stamps, float)
        if self.frames < 2 or len(times) != self.frames or not np.all(np.diff(times) > 0):
            return self
        times = (times - times[0]).round(9)
        steps = filter(None, (self.interval, float(times[-1]) / (self.frames - 1)))
        even = np.arange(self.frames)
        fitting = (step for step in steps if np.abs(times - even * step).max() <= JITTER * step)
        return replace(self, interval=next(fitting, None), times=tuple(times.tolist()))

    @property
    def full_shape(self) -> tuple[int, ...]:
        """The shape with any time axis first."""
        return (self.frames, *self.shape) if self.frames else self.shape

    def check_size(self, frames: int = 1) -> None:
        """Refuse to read so many frames whole if they are over the limit, or cannot fit."""
        shape = (frames, *self.shape) if frames > 1 else self.shape
        check_size(shape, self.channels)
        check_fits(
            math.prod(shape) * self.channels * self.itemsize,
            "reading it",
            "crop it or scale it down",
        )

    def whole(self) -> Raster:
        """Decode everything, with any frames on a first axis."""
        self.check_size(self.frames)
        rasters = [self.read(whole(self.shape), frame) for frame in range(self.frames or 1)]
        if not self.frames:
            return rasters[0]
        stacked = {
            name: None
            if any(getattr(each, name) is None for each in rasters)
            else np.stack([getattr(each, name) for each in rasters])
            for name in PER_PIXEL
        }
        return replace(rasters[0], **stacked, native=None)  # type: ignore[arg-type]


def as_stack(found: Stack | Raster) -> Stack:
    """Decoded pixels as a stack, and a stack as it is."""
    if isinstance(found, Stack):
        return found
    return Stack(found.pixels.shape[:-1], lambda window, _: found.part(window), by_window=True)
