"""An open file or array, of which one frame or window can be read without the rest."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from segment._runtime.memory import check_fits
from segment.image.source import check_size
from segment.image.windows import Window, whole
from segment.io.raster import PER_PIXEL, Raster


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
        The seconds between frames, if they are known.
    by_window : bool
        Whether a window costs less than all of its frame.
    """

    shape: tuple[int, ...]
    read: Callable[[Window, int], Raster]
    channels: int = 3
    itemsize: int = 1
    frames: int = 0
    interval: float | None = None
    by_window: bool = False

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
