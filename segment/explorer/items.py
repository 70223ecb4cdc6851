"""The images and earlier results that the explorer offers, and how each is opened."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from segment.batch import work
from segment.batch.jobs import Job, Outcome
from segment.batch.plan import plan
from segment.batch.search import results_under
from segment.batch.settings import Settings
from segment.errors import InputError
from segment.image.source import Source
from segment.state import ResultState
from segment.store.describe import source_of
from segment.store.load import load
from segment.store.naming import Names, names_for
from segment.store.ownership import SavedResult, is_output
from segment.store.transaction import ResultPaths
from segment.support import require


@dataclass(frozen=True)
class Opened:
    """A result, the names for its files, and the files that it came from if it is not fresh."""

    result: ResultState
    names: Names | None
    found: SavedResult | None = None


class Item(Protocol):
    @property
    def title(self) -> str: ...

    def open(self) -> Opened: ...

    def source(self) -> Source: ...

    def saved(self) -> ResultState | None:
        """Its result, if that takes no solve."""


@dataclass(frozen=True)
class Earlier:
    """A saved result. `image` is its file, where that is known better than by the record."""

    title: str
    place: ResultPaths
    image: Path | None = None

    def saved(self) -> ResultState:
        return load(self.place.path("json"), self.image)

    def open(self) -> Opened:
        names = Names(self.place.base.parent, (self.place.base.name,))
        return Opened(self.saved(), names, SavedResult(self.place))

    def source(self) -> Source:
        return self.saved().source


@dataclass(frozen=True)
class Picture:
    """An image file. It opens as it was left, if it has results."""

    job: Job

    @property
    def path(self) -> Path:
        return next(iter(self.job.targets))

    @property
    def title(self) -> str:
        return self.job.targets[self.path].title

    def _earlier(self) -> Earlier | None:
        """The result that was worked on, or else the latest, of this file as it is now."""
        job = replace(self.job)  # with fresh digests
        target, digest = job.targets[self.path], job.digests[self.path]
        found = [each for _, family in target.names.in_use() for each in family]
        found += [SavedResult(ResultPaths(target.names.folder / base)) for base in target.siblings]
        found = [
            each
            for each in found
            if each.record
            and each.is_of(str(self.path), digest)
            and each.record["read"].get("file_digest", digest) == digest
            and (not job.settings.of_the_cut() or each.record["fingerprint"] == job.fingerprint)
        ]
        best = max(found, key=lambda saved: saved.rank, default=None)
        return Earlier(self.title, best.paths, self.path) if best else None

    def saved(self) -> ResultState | None:
        return earlier.saved() if (earlier := self._earlier()) else None

    def open(self) -> Opened:
        with suppress(InputError):  # its files stay, and a fresh cut goes beside them
            if earlier := self._earlier():
                return earlier.open()
        job = replace(self.job)
        require("explore", (source := work.read(self.path, job)).kind)
        result = work.noted(work.cuts([source], job)[0][0], job, self.path)
        return Opened(result, job.targets[self.path].names)

    def source(self) -> Source:
        return work.read(self.path, self.job)


@dataclass(frozen=True)
class InMemory:
    result: ResultState
    folder: Path | None

    @property
    def title(self) -> str:
        return self.result.title

    def saved(self) -> ResultState:
        return self.result

    def open(self) -> Opened:
        source = source_of(self.result.source)
        return Opened(self.result, names_for(source, self.folder, "") if self.folder else None)

    def source(self) -> Source:
        return self.result.source


@dataclass(frozen=True)
class Broken:
    title: str
    cause: str

    def saved(self) -> None:
        return None

    def open(self) -> Opened:
        raise InputError(self.cause)

    def source(self) -> Source:
        raise InputError(self.cause)


def items_in(inputs: list[Path], output: Path, settings: Settings) -> list[Item]:
    """Images, and the results that lie among them or were named. Those stand for their images."""
    inputs, failures = [Path(os.path.abspath(path)) for path in inputs], list[Outcome]()
    records = [
        path for path in inputs if path.name.endswith((".json", ".state.npz")) or is_output(path)
    ]
    searched = [path for path in inputs if path.is_dir() or path in records]
    found = [each for path in searched for each in results_under(path, failures)]
    images = [path for path in inputs if path not in records]
    jobs, unread = plan(images, output, settings) if images else ([], [])
    items: list[Item] = []
    pictures = {os.path.realpath(each.path): each for each in map(Picture, jobs)}
    homes = {name: each.job.targets[each.path].names.folder for name, each in pictures.items()}
    for saved in found:
        record, base = saved.record or {}, saved.paths.base
        source = os.path.realpath(saved.source_path)
        if homes.get(source) != base.parent:
            pictures.pop(source, None)
            items.append(Earlier(record.get("title") or base.name, saved.paths))
    items = sorted([*items, *pictures.values()], key=lambda item: item.title.casefold())
    failures += [each for each in unread if each.source not in inputs or not items]
    failures += [Outcome(path, "failed", "not a result's record") for path in records if not found]
    if not items:
        raise InputError(f"{failures[0].source}: {failures[0].detail}")
    return items + [Broken(each.source.name, each.detail) for each in failures]
