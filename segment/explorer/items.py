"""The images and earlier results that the explorer offers, and how each is opened."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segment.batch import work
from segment.batch.earlier import SWITCHED, PixelMatcher, fingerprint_then
from segment.batch.jobs import Job
from segment.batch.search import bases_in
from segment.batch.settings import Settings
from segment.errors import InputError, warn
from segment.image.source import Source
from segment.state import ResultState
from segment.store.describe import source_of
from segment.store.load import load
from segment.store.naming import Names, names_for
from segment.store.ownership import SavedResult
from segment.store.record import ARRAY
from segment.store.transaction import ResultPaths
from segment.support import require

Cut = Callable[[Source, Settings], ResultState]


@dataclass(frozen=True)
class Opened:
    """A result, the names for its files, and the files that it came from if it is not fresh.

    `settings` are the command's, for a cut by another recipe.
    """

    result: ResultState
    names: Names | None
    found: SavedResult | None = None
    settings: Settings = field(default_factory=Settings)

    @property
    def needs_saving(self) -> bool:
        """Whether it is fresh, has pending edits, or its image's file was renamed or retagged."""
        if not self.found or not self.found.record or self.found.pending:
            return True
        origin, read = self.result.source.origin, self.found.record["read"]
        is_moved = os.path.realpath(origin.path) != os.path.realpath(self.found.source_path)
        return bool(origin.digest) and (
            is_moved or read.get("file_digest", origin.digest) != origin.digest
        )


class Item(ABC):
    """Something to explore, under a `title`. It `is_dropped` if its file is our own copy."""

    if TYPE_CHECKING:  # each kind has these as fields or properties
        title: Any
        path: Any

    is_dropped: bool = False

    @abstractmethod
    def open(self, cut: Cut | None = None) -> Opened:
        """Load its result, or else cut it: as the command would, or by `cut`."""

    @abstractmethod
    def source(self) -> Source:
        """Its image."""

    def results(self) -> list[SavedResult]:
        """The saved results that may be its own, found without reading its image."""
        return []

    def worked_on(self) -> SavedResult | None:
        """The saved result that it opens with, if that has edits."""
        return next((each for each in self.results() if each.is_worked_on), None)

    def discard(self) -> None:
        """Delete the files that the explorer made for it."""
        raise NotImplementedError


@dataclass(frozen=True)
class Earlier(Item):
    """A saved result, with the `path` of its image."""

    title: str
    place: ResultPaths
    path: Path

    def results(self) -> list[SavedResult]:
        return [SavedResult(self.place)]

    def open(self, cut: Cut | None = None) -> Opened:
        return _reopened(self.place)

    def source(self) -> Source:
        return load(self.place.path("json")).source


def _reopened(place: ResultPaths, image: Path | None = None) -> Opened:
    names = Names(place.base.parent, (place.base.name,))
    return Opened(load(place.path("json"), image), names, SavedResult(place))


class EditedResults:
    """Finds edited results by their image, whatever their names. It lists each folder once."""

    def __init__(self) -> None:
        self._folders: dict[Path, Mapping[str, list[ResultPaths]]] = {}

    def of(self, image: Path, folder: Path) -> list[ResultPaths]:
        """Those of an image, and those whose image is gone, which may be this one renamed."""
        if folder not in self._folders:
            found: dict[str, list[ResultPaths]] = {}
            for base in bases_in(os.listdir(folder)) if folder.is_dir() else ():
                if (saved := SavedResult(ResultPaths(folder / base))).record and saved.edits:
                    source = os.path.realpath(saved.source_path)
                    found.setdefault(source * os.path.exists(source), []).append(saved.paths)
            self._folders[folder] = found
        by_image = self._folders[folder]
        return [*by_image.get(os.path.realpath(image), ()), *by_image.get("", ())]


@dataclass(frozen=True)
class Picture(Item):
    """An image file. It opens as it was left, if the same pixels have results."""

    job: Job
    edited: EditedResults = field(default_factory=EditedResults)
    is_dropped: bool = False

    @property
    def path(self) -> Path:
        return next(iter(self.job.targets))

    @property
    def title(self) -> str:
        return self.job.targets[self.path].title

    def results(self) -> list[SavedResult]:
        target = self.job.targets[self.path]
        places = [each.paths for _, family in target.names.in_use() for each in family]
        places += [ResultPaths(target.names.folder / base) for base in target.siblings]
        places += self.edited.of(self.path, target.names.folder)
        found = map(SavedResult, {place.base: place for place in places}.values())
        return [
            each
            for each in found
            if each.record
            and (self._owns(each) or not os.path.exists(each.source_path))
            and not each.record["source"].startswith(ARRAY)
        ]

    def _owns(self, saved: SavedResult) -> bool:
        return saved.is_of(str(self.path), "")

    def _best(self, job: Job, found: list[SavedResult]) -> SavedResult | None:
        """Of the results with these pixels and options, the one worked on or else the latest."""
        matcher = PixelMatcher(job, self.path)
        fitting = [
            each
            for each in found
            if each.record
            and matcher.matches(each.record)
            and (
                not job.settings.of_the_cut()
                or (each.record["fingerprint"] or "").removeprefix(SWITCHED)
                == fingerprint_then(job, self.path, each.record)
            )
        ]
        return max(
            fitting, key=lambda each: (each.rank[0], self._owns(each), each.rank), default=None
        )

    def worked_on(self) -> SavedResult | None:
        return self._best(replace(self.job), [each for each in self.results() if each.is_worked_on])

    def open(self, cut: Cut | None = None) -> Opened:
        job, found = replace(self.job), self.results()  # the job has fresh digests
        opened = None
        with suppress(InputError):  # its files stay, and a fresh cut goes beside them
            if best := self._best(job, found):
                opened = self._as_left(job, best)
        if opened is None:
            require("explore", (source := work.read(self.path, job)).kind)
            result = cut(source, job.settings) if cut else work.cuts([source], job)[0][0]
            result = work.noted(result, job, self.path)
            opened = Opened(result, job.targets[self.path].names, None, job.settings)
        shown = opened.found and opened.found.paths
        for each in found:
            if each.paths != shown and self._owns(each) and each.is_worked_on:
                record = each.paths.path("json")
                warn(
                    f"{record.name} holds other edits to {self.title}, from before the image or "
                    f"the options changed, or from another program. To see them, explore {record}"
                )
        return opened

    def _as_left(self, job: Job, saved: SavedResult) -> Opened:
        """A saved result, whose fingerprint and title follow the file's new digest and name."""
        opened = _reopened(saved.paths, self.path)
        provenance = opened.result.provenance
        then = fingerprint_then(job, self.path, saved.record or {})
        fingerprint = provenance.fingerprint and provenance.fingerprint.replace(
            then, job.fingerprint
        )
        provenance = replace(provenance, fingerprint=fingerprint, title=self.title)
        result = replace(opened.result, provenance=provenance)
        return replace(opened, result=result, settings=job.settings)

    def source(self) -> Source:
        return work.read(self.path, self.job)

    def discard(self) -> None:
        for place in [each.paths for each in self.results() if self._owns(each)]:
            with place.locked():
                saved = SavedResult(place)
                if not saved.is_worked_on and not saved.users_file():
                    with place.transaction([*saved.parts, "json"]):
                        pass
        self.path.unlink(missing_ok=True)


@dataclass(frozen=True)
class InMemory(Item):
    result: ResultState
    folder: Path | None
    path = None

    @property
    def title(self) -> str:
        return self.result.title

    def open(self, cut: Cut | None = None) -> Opened:
        source = source_of(self.result.source)
        return Opened(self.result, names_for(source, self.folder, "") if self.folder else None)

    def source(self) -> Source:
        return self.result.source


@dataclass(frozen=True)
class Broken(Item):
    title: str
    cause: str
    path = None

    def open(self, cut: Cut | None = None) -> Opened:
        raise InputError(self.cause)

    def source(self) -> Source:
        raise InputError(self.cause)
