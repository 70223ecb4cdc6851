"""Leica's LIF, through liffile. Each image in it, and each tile of a mosaic, is a series."""

import math
import threading
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from segment._runtime.arrays import Array
from segment.errors import InputError, needs
from segment.image.units import Sizes, in_microns, metres_in, seconds
from segment.image.windows import Window
from segment.io.hyperstack import Hyperstack, by_plane, scenes_along
from segment.io.raster import ReadOptions
from segment.io.stack import Stack

# liffile's names of axes, as ours. Wavelengths are channels.
LETTERS = {name: name for name in "XYZTCS"} | dict.fromkeys(("λ", "Λ", "C0", "C1"), "C")
DIMENSIONS = {"1": "X", "2": "Y", "3": "Z", "4": "T"}


def read_lif(path: Path, options: ReadOptions) -> Stack:
    liffile = needs("liffile", "microscopy", "LIF files need")
    with ExitStack() as held:
        file = held.enter_context(liffile.LifFile(path))
        scenes = [
            (image, fixed)
            for image in file.images
            if not image.is_flim and len(image.sizes) > 1
            for fixed in scenes_along(
                {name: side for name, side in image.sizes.items() if name not in LETTERS}
            )
        ]
        if not scenes:
            raise InputError("it holds no image")
        titles = [
            " ".join([image.path, *(f"{a}={b}" for a, b in fixed.items())])
            for image, fixed in scenes
        ]
        image, fixed = scenes[options.pick_series(len(scenes), "images", titles)]
        block = image.memory_block
        if block.offset + block.size > path.stat().st_size:
            raise InputError("the file is cut off")
        stack = _described(image, fixed).opened(options)
        weakref.finalize(stack.read, held.pop_all().close)
    return stack


def _described(image: Any, fixed: dict[str, int]) -> Hyperstack:
    sides = {name: side for name, side in image.sizes.items() if name not in fixed}
    leading, lock = list(sides)[: -2 - ("S" in sides)], threading.Lock()
    shape, steps = tuple(sides.values()), _steps(image)

    def plane(place: tuple[int, ...], window: Window) -> Array:
        with lock:
            return image.frame(**fixed, **dict(zip(leading, place, strict=True)))[window]

    lengths = {axis: size * (metres_in(unit) or 0) for axis, (size, unit) in steps.items()}
    return Hyperstack(
        "".join(LETTERS[name] for name in sides),
        shape,
        image.dtype,
        by_plane(shape, len(leading), plane),
        {axis: in_microns(length) for axis, length in lengths.items() if length},
        seconds(*steps.get("T", (0, ""))),
        _times(image, fixed),
        _channel_names(image),
    )


def _steps(image: Any) -> Sizes:
    """An axis's length runs from the middle of its first pixel to the middle of its last."""
    return {
        DIMENSIONS[each.get("DimID")]: (
            abs(float(each.get("Length"))) / (count - 1),
            each.get("Unit"),
        )
        for each in image.xml_element.iterfind("Data/Image/ImageDescription/Dimensions/*")
        if each.get("DimID") in DIMENSIONS and (count := int(each.get("NumberOfElements"))) > 1
    }


def _times(image: Any, fixed: dict[str, int]) -> Sequence[float]:
    """When each time point began. There is a stamp for each plane, in the order of the planes."""
    planes = dict(list(image.sizes.items())[: -2 - ("S" in image.sizes)])
    stamps = image.timestamps
    if "T" not in planes or stamps is None or len(stamps) != math.prod(planes.values()):
        return ()
    index = tuple(slice(None) if name == "T" else fixed.get(name, 0) for name in planes)
    own = stamps.reshape(*planes.values())[index]
    return list((own - own[0]) / np.timedelta64(1, "s"))


def _channel_names(image: Any) -> list[str]:
    """The wavelengths of a spectral scan, or else the dyes."""
    for axis in {"λ", "Λ"} & set(image.sizes) & set(image.coords):
        return [f"{1e9 * wavelength:.0f} nm" for wavelength in image.coords[axis]]
    channels = image.xml_element.findall("Data/Image/ImageDescription/Channels/*")
    channels.sort(key=lambda channel: int(channel.get("BytesInc")))
    dyes = [each.findtext("ChannelProperty[Key='DyeName']/Value", "") for each in channels]
    return [dye.removeprefix("Leica/") for dye in dyes] if any(dyes) else []
