"""The interface of every label map, and the kind that is held in memory as runs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import Array
from segment.image.runs import Runs
from segment.image.windows import Window, between, corners, whole


@dataclass(frozen=True, eq=False)
class Segments:
    """The labels that occur in a map, ascending, and an `index` that renumbers them from 1."""

    ids: Array
    index: Array

    @classmethod
    def of(cls, labels: Runs) -> "Segments":
        ids = labels.ids()
        numbers = replace(labels, values=np.searchsorted(ids, labels.values, "right"))
        return cls(ids, numbers.array(np.min_scalar_type(len(ids))))

    @cached_property
    def boxes(self) -> list[tuple[slice, ...]]:
        return ndimage.find_objects(self.index)

    def labels(self) -> Array:
        """The map with its own labels, in the fewest bits that hold them."""
        if not len(self.ids) or self.ids[-1] == len(self.ids):
            return self.index
        return np.append(0, self.ids).astype(np.min_scalar_type(self.ids[-1]))[self.index]


class LabelMap(ABC):
    """A label for each pixel, from 1, and 0 for none. It never changes.

    Attributes
    ----------
    shape : tuple of int
    ids : int32 array
        The labels that occur, ascending.
    """

    if TYPE_CHECKING:  # each kind has these as fields or properties
        shape: Any
        ids: Any

    @abstractmethod
    def read(self, window: Window = ()) -> Array:
        """The labels in a window, by default all, as a new int32 array."""

    @abstractmethod
    def merged(self, labels: tuple[int, ...], into: int) -> "LabelMap":
        """The map with `labels` renumbered as `into`, which is 0 or a label that occurs."""

    @abstractmethod
    def repainted(self, patch: Runs) -> "LabelMap":
        """The map with the labels of `patch` in place of its own, wherever those are not −1."""

    def at(self, pixels: Array) -> Array:
        """The labels of these flat pixel indices, of which there is at least one."""
        points = np.array(np.unravel_index(pixels, self.shape))
        first = points.min(axis=1)
        labels = self.read(between(first, points.max(axis=1) + 1))
        return labels[tuple(points - first[:, None])]

    def blocks(self) -> list[Window]:
        """Windows that cover the map in raster order, each small enough to hold in memory."""
        return [whole(self.shape)]

    def ids_near(self, window: Window) -> Array:
        """All the labels in a window and perhaps some others, found without reading its pixels."""
        return self.ids

    def segments(self, window: Window = ()) -> Segments:
        """The labels in one of the `blocks`, renumbered from 1."""
        return Segments.of(Runs.of(self.read(window)))


@dataclass(frozen=True, eq=False)
class ArrayLabels(LabelMap):
    """Labels in memory that need no graph, such as those of a reopened result."""

    runs: Runs

    @property
    def shape(self) -> tuple[int, ...]:
        return self.runs.shape

    @cached_property
    def ids(self) -> Array:
        return self.runs.ids()

    def read(self, window: Window = ()) -> Array:
        return self.runs.array()[window]

    def at(self, pixels: Array) -> Array:
        return self.runs.values[np.searchsorted(self.runs.starts, pixels, "right") - 1]

    def merged(self, labels: tuple[int, ...], into: int) -> "ArrayLabels":
        return ArrayLabels(replace(self.runs, values=renumbered(self.runs.values, labels, into)))

    def repainted(self, patch: Runs) -> "ArrayLabels":
        return ArrayLabels(self.runs.patched(patch))

    def segments(self, window: Window = ()) -> Segments:
        return Segments.of(self.runs)


def renumbered(values: Array, labels: tuple[int, ...], into: int) -> Array:
    return np.where(np.isin(values, labels), np.int32(into), values)


def looked_up(labels: Array, table: Mapping[int, int], otherwise: int = 0) -> Array:
    """Each label's value in a table, as int32."""
    if not labels.size:
        return labels.astype(np.int32)
    runs = Runs.of(labels)
    ids, index = np.unique(runs.values, return_inverse=True)
    values = np.array([table.get(label, otherwise) for label in ids.tolist()])
    return replace(runs, values=values[index]).array()


def patch_between(before: LabelMap, after: Iterable[tuple[Window, Array]]) -> Runs:
    """The patch that repaints a label map with new labels, which are given for some windows."""
    changes = (
        (window, np.where(labels == before.read(window), np.int32(-1), labels))
        for window, labels in after
    )
    return patch_of(before.shape, changes)


def patch_of(shape: tuple[int, ...], parts: Iterable[tuple[Window, Array]]) -> Runs:
    """The patch that has these labels in some windows, and −1 elsewhere."""
    spans = [np.empty((3, 0), np.int64)]
    for window, labels in parts:
        runs = Runs.of_rows(labels)
        changed = runs.values >= 0
        places = np.unravel_index(runs.starts[changed], runs.shape) + corners(window)[0][:, None]
        starts = np.ravel_multi_index(tuple(places), shape)
        spans.append(np.stack([starts, starts + runs.lengths[changed], runs.values[changed]]))
    found = np.hstack(spans)
    starts, stops, values = found[:, np.argsort(found[0])]
    return Runs.of_spans(shape, starts, stops, values, blank=-1)
