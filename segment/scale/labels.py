"""Label maps that stay on disk, and are read by window."""

import itertools
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from segment._runtime.arrays import paint
from segment.image.runs import Runs
from segment.image.windows import Window, between, corners, shape_of, shrunk, whole, within
from segment.io.raster import ReadOptions
from segment.io.windowed import Opener
from segment.scale.executor import ArrayCache
from segment.selection import Edit, Merge, Repaint

Array = np.ndarray


class Labels(Protocol):
    def read(self, window: Window) -> Array:
        """int32."""


def put_tile(cache: ArrayCache, index: int, values: Array, **others: Array) -> None:
    runs = Runs.of(values)
    cache.put(f"tile-{index}", lengths=runs.lengths.astype(np.uint32), values=runs.values, **others)


@dataclass(frozen=True)
class Shelved:
    """A file for each tile or frame. If `is_numbered`, another holds the label of each value."""

    cache: ArrayCache
    shape: tuple[int, ...]
    tile: tuple[int, ...]
    is_numbered: bool = False

    def read(self, window: Window) -> Array:
        found, grid = (
            np.zeros(shape_of(window), np.int32),
            shape_of(shrunk(whole(self.shape), self.tile)),
        )
        for place in itertools.product(*map(range, *corners(shrunk(window, self.tile)))):
            index, start = np.ravel_multi_index(place, grid), np.multiply(place, self.tile)
            own, stored = (
                between(start, np.minimum(start + self.tile, self.shape)),
                self.cache.get(f"tile-{index}"),
            )
            values, lengths = stored["values"], stored["lengths"].astype(np.int64)
            if self.is_numbered:
                values = paint(values, self.cache.get(f"numbers-{index}")["labels"])
            if values.any():
                runs = Runs(shape_of(own), lengths.cumsum() - lengths, values)
                found[within(own, window)] = runs.part(within(window, own))
        return found


@dataclass(frozen=True)
class Saved:
    """A private copy of a label file, which a later save may replace."""

    cache: ArrayCache
    file: Opener

    @classmethod
    def of(cls, path: Path, shape: tuple[int, ...]) -> "Saved":
        cache = ArrayCache.temporary()
        (shutil.copytree if path.is_dir() else shutil.copyfile)(path, cache.folder / path.name)
        return cls(cache, Opener(cache.folder / path.name, ReadOptions(layer=True, like=shape)))

    @property
    def shape(self) -> tuple[int, ...]:
        stack = self.file.stack
        return (stack.frames, *stack.shape) if stack.frames else stack.shape

    def read(self, window: Window) -> Array:
        if not self.file.stack.frames:
            return self.file.read(window, 0).pixels[..., 0].astype(np.int32)
        frames = range(window[0].start, window[0].stop)
        return np.array(
            [self.file.read(window[1:], frame).pixels[..., 0] for frame in frames], np.int32
        )


@dataclass(frozen=True)
class Edited:
    base: Labels
    edits: tuple[Edit, ...]

    def read(self, window: Window) -> Array:
        labels = self.base.read(window)
        for edit in self.edits:
            if isinstance(edit, Merge):
                labels = edit.rename(labels)
            elif isinstance(edit, Repaint):
                painted = edit.labels.part(window)
                labels = np.where(painted < 0, labels, painted)
        return labels
