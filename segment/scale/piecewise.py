"""What results that are cut in tiles and in frames have in common."""

import math
import weakref
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from segment.errors import InputError, warn
from segment.image.runs import Runs
from segment.image.source import MAX_PIXELS, LazyImage, Source
from segment.image.windows import BLOCKS, Window, tiling
from segment.io.read import FilePath
from segment.recipes import Recipe
from segment.result import Home, Segmentation
from segment.scale.executor import ArrayCache, Executor
from segment.scale.labels import Edited, Labels
from segment.selection import Classify, Edit, Merge, Repaint, Request, Scribbles, Selection
from segment.store.record import Record

Array = np.ndarray

NO_FINDINGS: Record = {"ncut_value": None, "eigenvalues": [], "solver": {}}


@dataclass(frozen=True, eq=False)
class Found:
    """Labels on disk, those that occur, and how many of the result's edits they already hold."""

    labels: Labels
    names: Array
    findings: Record
    edits: int = 0


def pieces_of(source: Source) -> list[Window]:
    """Windows that cover it, each small enough to hold."""
    shape = source.shape
    return tiling(shape, (1, *shape[1:]) if source.is_timed else BLOCKS[len(shape)])


def names_in(labels: Labels, windows: list[Window]) -> Array:
    found = np.unique(np.concatenate([Runs.of(labels.read(window)).names() for window in windows]))
    return found.astype(np.int32)


class Piecewise(Segmentation, ABC):
    """Its labels stay on disk, and it has no one graph. Edits are made as they are read."""

    KIND: ClassVar[str]
    WITHOUT_GRAPH: ClassVar[str]

    def __init__(
        self,
        source: Source,
        recipe: Recipe,
        seed: int,
        selection: Selection,
        found: Found,
        home: Home | None = None,
    ) -> None:
        self.source, self.recipe, self.seed, self.selection = source, recipe, seed, selection
        self.found, self.home = found, home or Home()
        self.on_disk = Edited(found.labels, selection.edits[found.edits :])

    @cached_property
    def labels(self) -> Array:
        """int32. Above 2²⁸ pixels, they are mapped from a temporary file."""
        shape = self.source.shape
        if math.prod(shape) <= MAX_PIXELS:
            labels = np.zeros(shape, np.int32)
        else:
            cache = ArrayCache.temporary()
            labels = np.memmap(cache.folder / "labels", np.int32, "w+", shape=shape)
            weakref.finalize(labels, id, cache)  # which keeps the file for as long
        for window in pieces_of(self.source):
            if (values := self.on_disk.read(window)).any():
                labels[window] = values
        return labels

    @property
    def ncut_value(self) -> float:
        """That of the overview or the first frame, or NaN where there is no one graph."""
        value = self._findings()["ncut_value"]
        return math.nan if value is None else float(value)

    @property
    def _solution(self) -> NoReturn:  # type: ignore[override]
        raise InputError(self.WITHOUT_GRAPH)

    @property
    def windowed(self) -> LazyImage:
        if not isinstance(self.source, LazyImage):
            self.source.read()  # which says why it is gone
        assert isinstance(self.source, LazyImage)
        return self.source

    def recut(
        self, n_segments: int | None = None, *, level: float | None = None, scribbles: Any = None
    ) -> Segmentation:
        """It solves all again."""
        if self.selection.edits:
            warn("a recut starts afresh, without the edits")
        strokes = None if scribbles is False else scribbles
        if scribbles is None and isinstance(self.selection.request, Scribbles):
            raise InputError("this result follows scribbles; pass others, or scribbles=False")
        request = self.request_for(self.windowed, n_segments, level, strokes)
        recipe = None if self.recipe.is_default else self.recipe
        return self.cut(
            self.windowed, recipe, request, self.seed, ArrayCache.temporary(), Executor()
        )

    @classmethod
    @abstractmethod
    def request_for(
        cls, source: LazyImage, count: int | None, level: float | None, strokes: Any
    ) -> Request: ...

    @classmethod
    @abstractmethod
    def cut(
        cls,
        source: LazyImage,
        recipe: Recipe | None,
        request: Request,
        seed: int,
        cache: ArrayCache,
        executor: Executor,
    ) -> Self:
        """With no recipe, the one that suits."""

    def at(self, selection: Selection) -> Self:
        if len(selection.edits) < self.found.edits:
            raise InputError(f"edits to {self.KIND} that were saved cannot be undone")
        return type(self)(self.source, self.recipe, self.seed, selection, self.found, self.home)

    def edited(self, edit: Edit) -> Self:
        if not isinstance(edit, Merge | Repaint | Classify):
            raise InputError(self.WITHOUT_GRAPH)
        return self.at(self.selection.then(edit))

    def record(self, folder: FilePath = ".") -> Record:
        return super().record(folder) | {"pieces": self.KIND}

    @cached_property
    def _present(self) -> Array:
        names = self.found.names
        for edit in self.on_disk.edits:
            if isinstance(edit, Merge):
                names = np.setdiff1d(names, edit.labels)
            elif isinstance(edit, Repaint):
                names = np.union1d(names, edit.labels.names())
        return np.setdiff1d(names, self._painted_over())

    def _painted_over(self) -> Array:
        """The labels of which nothing is left. Most show again at once, and end the search."""
        edits, windows = self.on_disk.edits, pieces_of(self.source)
        doubtful, first = np.empty(0, int), []
        for index, edit in enumerate(edits):
            if isinstance(edit, Repaint):  # which only frames have
                frames = np.unique(edit.labels.marked(-1)[0] // math.prod(self.source.shape[1:]))
                first += (own := [windows[frame] for frame in frames])
                if own:
                    doubtful = np.union1d(
                        doubtful, names_in(Edited(self.found.labels, edits[:index]), own)
                    )
            elif isinstance(edit, Merge) and np.isin(edit.labels, doubtful).any():
                doubtful = np.append(doubtful, edit.into)
        for window in first + windows:
            if not len(doubtful):
                break
            doubtful = np.setdiff1d(doubtful, names_in(self.on_disk, [window]))
        return doubtful

    def _names(self) -> Array:
        return self._present

    def _findings(self) -> Record:
        return self.found.findings | ({"ncut_value": None} if self.selection.edits else {})
