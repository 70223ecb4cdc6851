"""Labels that stay on disk in chunks: those of an image's tiles, or of a time-lapse's frames."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from segment._runtime.array_cache import ArrayCache
from segment._runtime.arrays import Array
from segment.image.runs import Runs
from segment.image.windows import Window, between, corners, shape_of, shrunk, tiling, whole, within
from segment.labels.base import LabelMap, renumbered


def put_chunk(cache: ArrayCache, index: int, labels: Runs) -> Array:
    """Store the labels of the chunk at this place in raster order. Returns those that occur."""
    cache.put(f"chunk-{index}", lengths=labels.lengths.astype(np.uint32), values=labels.values)
    return labels.ids()


@dataclass(frozen=True, eq=False)
class ChunkedLabels(LabelMap):
    """Chunks that `put_chunk` stored, and the net effect of all edits, applied as they are read.

    Attributes
    ----------
    chunk, block : tuple of int
        The shapes of a stored chunk, and of the windows that `blocks` gives.
    renames : (2, n) array
        Stored labels, ascending, and what each has become.
    patch : Runs or None
        Labels that were painted over the stored ones, and −1 elsewhere.
    """

    cache: ArrayCache
    shape: tuple[int, ...]
    chunk: tuple[int, ...]
    block: tuple[int, ...]
    ids: Array
    renames: Array = field(default_factory=lambda: np.zeros((2, 1), np.int32))
    patch: Runs | None = None

    def blocks(self) -> list[Window]:
        return tiling(self.shape, self.block)

    def read(self, window: Window = ()) -> Array:
        window = window or whole(self.shape)
        labels = np.zeros(shape_of(window), np.int32)
        for chunk, runs in self.chunks(window):
            if runs.values.any():
                labels[within(chunk, window)] = runs.crop(within(window, chunk)).array()
        return labels

    def ids_near(self, window: Window) -> Array:
        return np.unique(np.concatenate([runs.ids() for _, runs in self.chunks(window)]))

    def merged(self, labels: tuple[int, ...], into: int) -> "ChunkedLabels":
        stored = np.union1d(self.renames[0], labels).astype(np.int32)
        renames = np.stack([stored, renumbered(self._renamed(stored), labels, into)])
        patch = self.patch
        if patch:
            patch = replace(patch, values=renumbered(patch.values, labels, into))
        ids = self.ids[np.isin(self.ids, labels, invert=True)]
        return replace(self, ids=ids, renames=renames, patch=patch)

    def repainted(self, patch: Runs) -> "ChunkedLabels":
        painted = replace(self, patch=self.patch.patched(patch) if self.patch else patch)
        chunks = tiling(self.shape, self.chunk)
        spans = np.array([patch.starts, patch.starts + patch.lengths - 1])[:, patch.values >= 0]
        rows = np.unravel_index(spans, self.shape)[0]
        first, last = rows.min(initial=self.shape[0]), rows.max(initial=-1)
        touched = [chunk for chunk in chunks if chunk[0].start <= last and chunk[0].stop > first]
        # A label may be painted over wholly. Most show again at once, which ends the search.
        unseen = np.unique(np.concatenate([self.ids[:0], *map(self.ids_near, touched)]))
        for chunk in touched + chunks:
            if not len(unseen := np.setdiff1d(unseen, painted.ids_near(chunk))):
                break
        return replace(painted, ids=np.setdiff1d(np.union1d(self.ids, patch.ids()), unseen))

    def _renamed(self, values: Array) -> Array:
        stored, renamed = self.renames
        slots = np.searchsorted(stored, values).clip(max=len(stored) - 1)
        return np.where(stored[slots] == values, renamed[slots], values)

    def chunks(self, window: Window = ()) -> Iterator[tuple[Window, Runs]]:
        """Each chunk that a window touches, by default all, with its edited labels."""
        window = window or whole(self.shape)
        grid = shape_of(shrunk(whole(self.shape), self.chunk))
        for place in itertools.product(*map(range, *corners(shrunk(window, self.chunk)))):
            start = np.multiply(place, self.chunk)
            chunk = between(start, np.minimum(start + self.chunk, self.shape))
            stored = self.cache.get(f"chunk-{np.ravel_multi_index(place, grid)}")
            values = self._renamed(stored["values"])
            runs = Runs.of_lengths(shape_of(chunk), stored["lengths"], values)
            yield chunk, runs.patched(self.patch.crop(chunk)) if self.patch else runs
