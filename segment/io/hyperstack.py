"""An image with named axes, as a library gives it. Readers describe it, and this opens it."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.image.source import Geometry, check_tiled_size
from segment.image.units import Sizes
from segment.image.windows import Window
from segment.io.axes import Layout
from segment.io.raster import Raster, ReadOptions
from segment.io.stack import Stack

# A slice for each axis, or for that of the channels perhaps a list.
Index = tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Hyperstack:
    """What a file says of one image, and the function that reads its parts.

    Attributes
    ----------
    axes : str
        A letter for each axis of `shape`, as in `segment.io.axes`. Three samples, on S, are RGB.
    read : function of an index
        It keeps every axis. Where there is no data, it may mask the array.
    sizes : dict
        Only those that the file states.
    interval, times
        In seconds: the declared step between frames, and each frame's own stamp.
    by_window : bool
        Whether a window costs less than all of its frame.
    """

    axes: str
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Index], Array]
    sizes: Sizes = field(default_factory=dict)
    interval: float | None = None
    times: Sequence[float] = ()
    channel_names: Sequence[str] = ()
    geometry: Geometry = field(default_factory=lambda: Geometry("tiff"))
    companions: tuple[str, ...] = ()
    by_window: bool = False

    def opened(self, options: ReadOptions) -> Stack:
        if self.dtype.kind not in "buif":
            raise InputError(f"its values are {self.dtype.name}, and not real numbers")
        layout = Layout.of(self.axes, self.shape, options)
        calibrated = layout.calibrated(self.axes, self.sizes, self.geometry)
        letters = [self.axes[index] for index in layout.channel if self.shape[index] > 1]
        if self.by_window:
            check_tiled_size([self.shape[index] for index in layout.spatial], 1)

        def read(window: Window, frame: int) -> Raster:
            values = self.read(layout.index(window, frame))
            pixels = np.array(layout.arranged(np.ma.getdata(values)))  # a copy of any mapped file
            valid = None
            if np.ma.is_masked(values):
                valid = ~np.asarray(layout.arranged(np.ma.getmaskarray(values)).all(axis=-1))
            return Raster(
                pixels,
                colour=letters == ["S"] and pixels.shape[-1] == 3,
                valid=valid,
                companions=self.companions,
                channels=layout.channels,
                channel_names=layout.named(self.channel_names),
                **calibrated,
            ).chosen(options)

        is_timed = layout.time is not None and self.axes[layout.time] == "T"
        interval = self.interval if is_timed else None
        stack = layout.stack(read, self.dtype.itemsize, interval, self.by_window)
        return stack.timed(self.times if is_timed else ())


def scenes_along(sides: Mapping[str, int]) -> list[dict[str, int]]:
    """Each place along axes that are not space, time or channels, and so hold separate images."""
    return [dict(zip(sides, place, strict=True)) for place in np.ndindex(*sides.values())]


def by_plane(
    shape: Sequence[int], leading: int, plane: Callable[[tuple[int, ...], Window], Array]
) -> Callable[[Index], Array]:
    """The `read` of a file whose planes come one by one.

    `plane` takes a place along the `leading` axes, and a window of the others.
    """

    def read(index: Index) -> Array:
        picks = [
            np.arange(side)[pick].tolist()
            for side, pick in zip(shape[:leading], index, strict=False)
        ]
        planes = [plane(place, index[leading:]) for place in itertools.product(*picks)]
        stacked = (np.ma.stack if any(map(np.ma.is_masked, planes)) else np.stack)(planes)
        return stacked.reshape(*map(len, picks), *stacked.shape[1:])

    return read
