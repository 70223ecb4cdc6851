"""Which name a result gets: the plainest under which nothing of the user's is lost."""

import hashlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path, PurePosixPath

from segment.errors import warn
from segment.export import EXPORTS
from segment.io.files import stem_of
from segment.store.ownership import SavedResult
from segment.store.record import ARRAY, portable
from segment.store.transaction import ResultPaths

LONGEST_STEM = 200  # bytes, which leaves room for our suffixes


@dataclass(frozen=True)
class OverwritePolicy:
    """What a new result may replace: unchanged results of its `source`, whose file has `digest`.

    With `any_source`, it may replace those of others too. Of results with edits, it may replace
    only those that it `continues`; and of changed label files, those that it has `read`. Unless
    it `has_pixels`, it cannot bring all exports up to date, and so leaves those that have any.
    """

    source: str
    digest: str = ""
    any_source: bool = False
    continues: Callable[[SavedResult], bool] = lambda _: False
    read: Mapping[str, str] = field(default_factory=dict)
    has_pixels: bool = True

    def conflict(self, saved: SavedResult) -> str:
        """Why the new result cannot replace a saved one, or "" if it can."""
        name = saved.paths.base.name
        if saved.record and not (self.any_source or saved.is_of(self.source, self.digest)):
            return f"{name}.json is of another image"
        if part := saved.users_file(self.read):
            written = ["json", *saved.record["files"]] if saved.record else []
            was_ours = part in written and saved.condition != "foreign"
            return f"{name}.{part} {'has been changed' if was_ours else 'is not ours'}"
        if saved.edits and not self.continues(saved):
            return f"{name}.json has edits"
        if not self.has_pixels and (stale := [e for e in saved.exports if EXPORTS[e].needs_pixels]):
            return f"the {stale[0]} export of {name} cannot be updated without the image"
        return ""


def numbered(name: str) -> Iterator[str]:
    """A name, and then the same with -2, -3 and so on."""
    return chain([name], (f"{name}-{copy}" for copy in itertools.count(2)))


def unique_title(title: str, taken: set[str], other_stem: str = "") -> str:
    """A picture's path in a data set, with a stem that is not yet `taken`, and now is."""
    path = PurePosixPath(*(part for part in PurePosixPath(title).parts if part.strip("./")))
    stems = (path.parent / stem for stem in chain([path.stem], numbered(other_stem or path.stem)))
    stem = next(str(each) for each in stems if str(each).casefold() not in taken)
    taken.add(stem.casefold())
    return stem + (path.suffix or ".png")


def top_folder(base: Path, title: str) -> Path:
    """The output folder of the batch that wrote a result, whose image has this path within it."""
    inner = PurePosixPath(title).parent.parts
    is_inside = inner and base.parent.parts[-len(inner) :] == inner
    return base.parents[len(inner)] if is_inside else base.parent


def plain_names(source: str) -> list[str]:
    path = Path("image" if source.startswith(ARRAY) else source)
    names = dict.fromkeys((stem_of(path), path.name, f"{path.parent.name}-{path.name}"))
    return [name for name in names if len(os.fsencode(name)) <= LONGEST_STEM and name[0] != "-"]


def tagged_name(source: str, folder: Path) -> str:
    """A name for a source's results that no other source can have."""
    is_array = source.startswith(ARRAY)
    tag = hashlib.sha256(os.fsencode(source if is_array else portable(source, folder)))
    return f"{'image' if is_array else Path(source).stem[:40]}-{tag.hexdigest()[:8]}"


@dataclass(frozen=True)
class Names:
    """Where results may go in `folder`: under each of `names`, then the last with -2, -3, …

    A name stands for one result with each of the `suffixes`, such as ".k4".
    """

    folder: Path
    names: tuple[str, ...]
    suffixes: tuple[str, ...] = ("",)

    def __iter__(self) -> Iterator[str]:
        yield from self.names
        yield from itertools.islice(numbered(self.names[-1]), 1, None)

    def paths_of(self, name: str) -> list[ResultPaths]:
        return [ResultPaths(self.folder / f"{name}{suffix}") for suffix in self.suffixes]

    def in_use(self) -> Iterator[tuple[str, list[SavedResult]]]:
        """The names that hold a result, after finishing what a killed run left there."""
        for index, name in enumerate(self):
            places = self.paths_of(name)
            if any(place.needs_recovery for place in places):
                with _locked(places):
                    found = [SavedResult(place) for place in places]
            else:
                found = [SavedResult(place) for place in places]
            if any(each.record for each in found):
                yield name, found
            elif index >= len(self.names) and all(each.condition == "missing" for each in found):
                return

    @contextmanager
    def claimed(self, *policies: OverwritePolicy) -> Iterator[tuple[str, list[SavedResult]]]:
        """Lock the name of the source's earlier results if they can go, or else the first free.

        There is a policy for each suffix.
        """

        def conflict(found: Iterable[SavedResult]) -> str:
            return next(filter(None, map(OverwritePolicy.conflict, policies, found)), "")

        earlier = [
            name
            for name, found in ([] if policies[0].any_source else self.in_use())
            if any(each.is_of(policies[0].source, policies[0].digest) for each in found)
        ]
        for name in chain(earlier, self):
            with _locked(self.paths_of(name)):
                found = [SavedResult(place) for place in self.paths_of(name)]
                if not conflict(found):
                    yield name, found
                    break
        first = self.names[0]
        if name != first and (why := conflict(map(SavedResult, self.paths_of(first)))):
            warn(f"{why}, so the results are named {name}.*")


@contextmanager
def _locked(places: Sequence[ResultPaths]) -> Iterator[None]:
    with places[0].locked():
        for place in places[1:]:
            place.recover()
        yield


def names_for(source: str, folder: Path, name: str) -> Names:
    """The names that `save` tries: the one given, or else those that the command would."""
    if not name:
        return Names(folder, (*plain_names(source), tagged_name(source, folder)))
    base = folder / name  # which may name a subfolder
    return Names(base.parent, (base.name,))
