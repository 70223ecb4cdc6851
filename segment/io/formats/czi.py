"""Zeiss's CZI, through czifile. Each scene is a series, and a mosaic's tiles are put together.

czifile was rewritten for Python 3.12. Only its subblocks are used, which both versions offer.
"""

import re
import threading
import weakref
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import imagecodecs
import numpy as np

from segment._runtime.arrays import Array
from segment.errors import InputError, needs
from segment.image.units import in_microns, seconds
from segment.image.windows import Window, between
from segment.io.formats.unread import BIO_FORMATS
from segment.io.hyperstack import Hyperstack, by_plane
from segment.io.raster import ReadOptions
from segment.io.stack import Stack

LEADING = "TCZ"
ZSTD, ZSTD_WITH_HEADER = 5, 6
IMAGE = "Metadata/Information/Image/Dimensions"


@dataclass(frozen=True, eq=False)
class Tile:
    """A subblock, with its `start` and `shape` along each axis, by the axis's letter."""

    block: Any
    start: dict[str, int]
    shape: dict[str, int]

    @classmethod
    def of(cls, block: Any) -> "Tile":
        entry = block.directory_entry
        axes = (getattr(entry, "dims", None) or entry.axes)[:-1]  # the last is the samples
        start = {"S": max(getattr(entry, "scene_index", 0), 0)}
        start |= dict(zip(axes, entry.start, strict=False))
        return cls(block, start, dict(zip(axes, entry.shape, strict=False)))

    @property
    def scene(self) -> tuple[tuple[str, int], ...]:
        """Its place along the other axes: scene first, then view, phase, rotation and so on."""
        return tuple((axis, at) for axis, at in self.start.items() if axis not in LEADING + "YX")

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.block.directory_entry.dtype).base

    def pixels(self) -> Array:
        """With the axes T, C, Z, Y, X and samples."""
        entry = self.block.directory_entry
        if entry.compression in (ZSTD, ZSTD_WITH_HEADER):  # which the earlier czifile lacks
            values = _unpacked(self.block.data(raw=True), entry.compression).view(self.dtype)
            values = values.reshape(entry.shape)
            values = values[..., [2, 1, 0]] if entry.shape[-1] > 1 else values
        else:
            values = self.block.data().reshape(entry.shape)[..., :3]
        order = [list(self.shape).index(axis) for axis in LEADING + "YX" if axis in self.shape]
        values = np.moveaxis(values, order, range(len(order)))
        return values.reshape(*(self.shape.get(axis, 1) for axis in LEADING + "YX"), -1)


def _unpacked(data: bytes, compression: int) -> Array:
    """A header gives its own length first, and may say that all the low bytes precede the high."""
    header = data[: data[0]] if compression == ZSTD_WITH_HEADER else b""
    values = np.frombuffer(imagecodecs.zstd_decode(data[len(header) :]), np.uint8)
    is_split = len(header) == 3 and header[2] & 1
    return values.reshape(2, -1).T.ravel() if is_split else values


def read_czi(path: Path, options: ReadOptions) -> Stack:
    czifile = needs("czifile", "microscopy", "CZI files need")
    with ExitStack() as held:
        file = held.enter_context(czifile.CziFile(path))
        header = file.header
        if max(header.directory_position, header.metadata_position) >= path.stat().st_size:
            raise InputError("the file is cut off")
        if header.file_part or any(entry.file_part for entry in file.subblock_directory):
            raise InputError(f"a CZI in several files is not read; {BIO_FORMATS}")
        about = ElementTree.fromstring(file.metadata() or "<none/>")
        scenes = defaultdict(list)
        for tile in map(Tile.of, file.subblocks()):
            entry = tile.block.directory_entry
            if entry.stored_shape == entry.shape:  # and not a level of a pyramid
                scenes[tile.scene].append(tile)
        if not scenes:
            raise InputError(f"it holds no image at full size; {BIO_FORMATS}")
        names = {
            each.get("Index"): each.get("Name") for each in about.iterfind(f"{IMAGE}/S/Scenes/*")
        }
        keys = sorted(scenes)
        titles = [names.get(str(key[0][1])) or f"scene {key[0][1]}" for key in keys]
        tiles = scenes[keys[options.pick_series(len(keys), "scenes", titles)]]
        stack = _described(tiles, about).opened(options)
        weakref.finalize(stack.read, held.pop_all().close)
    return stack


def _described(tiles: list[Tile], about: ElementTree.Element) -> Hyperstack:
    tiles.sort(key=lambda tile: tile.block.directory_entry.mosaic_index or 0)  # later ones on top
    starts = np.array([[tile.start.get(axis, 0) for axis in LEADING + "YX"] for tile in tiles])
    stops = starts + [[tile.shape.get(axis, 1) for axis in LEADING + "YX"] for tile in tiles]
    first = starts.min(axis=0)
    starts, stops = starts - first, stops - first
    samples = min(max(tile.block.directory_entry.shape[-1] for tile in tiles), 3)
    shape = (*stops.max(axis=0).tolist(), samples)
    dtype, lock = np.result_type(*{tile.dtype for tile in tiles}), threading.Lock()

    def plane(place: tuple[int, ...], window: Window) -> Array:
        spans = [span.indices(side)[:2] for span, side in zip(window[:2], shape[3:5], strict=True)]
        low, high = np.array([*((at, at + 1) for at in place), *spans]).T
        if not ((starts[:, :3] <= place) & (stops[:, :3] > place)).all(axis=1).any():
            raise InputError("some of its planes were never taken")
        found = np.ma.masked_array(np.zeros((*(high - low), samples), dtype), True)
        for index in np.flatnonzero(((starts < high) & (stops > low)).all(axis=1)):
            shared = np.array([np.maximum(starts[index], low), np.minimum(stops[index], high)])
            with lock:
                pixels = tiles[index].pixels()
            found[between(*(shared - low))] = pixels[between(*(shared - starts[index]))]
        return found[0, 0, 0]

    lengths = {
        each.get("Id", ""): each.findtext("Value")
        for each in about.iterfind("Metadata/Scaling/Items/Distance")
    }
    names = [each.get("Name", "") for each in about.iterfind(f"{IMAGE}/Channels/Channel")]
    openers = np.unique(starts[:, 0], return_index=True)[1]
    return Hyperstack(
        LEADING + "YXS",
        shape,
        dtype,
        by_plane(shape, len(LEADING), plane),
        {axis: in_microns(float(metres)) for axis, metres in lengths.items() if metres},
        seconds(about.findtext(f"{IMAGE}/T/Positions/Interval/Increment"), "s"),
        _times([tiles[index] for index in openers]),
        names[first[1] : first[1] + shape[1]],
        by_window=True,
    )


def _times(tiles: list[Tile]) -> Sequence[float]:
    """The seconds at which these tiles were taken, if they all say."""
    pattern = re.compile(r"AcquisitionTime\W+([\d-]+T[\d:.]+)")
    found = [pattern.search(str(tile.block.metadata())) for tile in tiles]
    stamps = np.array([each[1] for each in found if each], "datetime64[us]")
    return list((stamps - stamps[:1]) / np.timedelta64(1, "s"))
