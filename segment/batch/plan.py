"""Finds the inputs, and gives each a place for its results that nothing else has a claim to."""

import glob
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path, PurePosixPath

from segment.batch.jobs import Job, Outcome, Target
from segment.batch.others import is_worth_telling
from segment.batch.search import Partners, bases_in, images_under
from segment.batch.settings import Settings
from segment.errors import InputError
from segment.io.channel_sets import ChannelSet, channel_set, names_in
from segment.io.files import stem_of
from segment.io.formats import STILL_SUFFIXES, is_zarr
from segment.io.formats.plates import fields_in
from segment.store.naming import Names, plain_names, tagged_name
from segment.store.ownership import SavedResult, is_output
from segment.store.record import FILE_PARTS, FOLDER_PARTS
from segment.store.transaction import COUNT_SUFFIX, ResultPaths


def plan(
    inputs: Sequence[Path],
    output: Path,
    settings: Settings,
    force: bool = False,
    left: list[Path] | None = None,
) -> tuple[list[Job], list[Outcome]]:
    """The jobs, and the inputs that fail before any work. Files that are no images go to `left`."""
    failures: list[Outcome] = []
    left = [] if left is None else left
    inputs = _expanded(inputs)
    searched = {Path(os.path.abspath(path)) for path in inputs if path.is_dir()}
    titles = _find(inputs, settings, failures, left)
    titles, sets = _by_channel_set(titles, settings, failures, left)
    names = {source: each.name for source, each in sets.items()}
    others = {source: each.files[1:] for source, each in sets.items()}
    layers = _pair(titles, names, settings, failures)
    folders = {source: output / Path(titles[source]).parent for source in layers}
    read = chain(folders, *others.values(), *(each.values() for each in layers.values()))
    targets = {
        source: replace(
            target,
            title=titles[source],
            layers=layers[source],
            channel_files=others.get(source, ()),
            batch=_batch_of(source, titles[source], searched, output),
        )
        for source, target in _targets(
            folders, names, settings, set(map(os.path.realpath, read))
        ).items()
    }
    groups = [targets] if settings.joint and targets else [dict([each]) for each in targets.items()]
    return [Job(group, settings, force) for group in groups], failures


def _batch_of(source: Path, title: str, searched: set[Path], output: Path) -> tuple[Path, Path]:
    """The one input that finds an image, and the output with which its results lie as they do.

    Of several folders, each has a subfolder of the output.
    """
    given = next((folder for folder in source.parents if folder in searched), source)
    is_one_of_several = given != source and (given.parent / title).parent == source.parent
    inner = given.name if is_one_of_several and not is_zarr(given) else ""
    return given, Path(os.path.abspath(output / inner))


def _expanded(inputs: Sequence[Path]) -> list[Path]:
    """With each * and ? replaced by the names that match, as the shells of Windows do not do it."""
    found = []
    for path in inputs:
        is_pattern = not os.path.lexists(path) and any(sign in str(path) for sign in "*?")
        matches = glob.glob(str(path).replace("[", "[[]")) if is_pattern else []
        found += sorted(map(Path, matches)) or [path]
    return found


def _by_field(titles: dict[Path, str], settings: Settings) -> dict[Path, str]:
    """With each plate or well replaced by its fields, unless one of them is chosen."""
    found: dict[Path, str] = {}
    for path, title in titles.items():
        fields = fields_in(path) if settings.series is None and is_zarr(path) else []
        store = PurePosixPath(title).with_name(stem_of(path))
        own = {field: f"{store}/{field.relative_to(path).as_posix()}" for field in fields}
        found |= own or {path: title}
    return found


def _find(
    inputs: Sequence[Path], settings: Settings, failures: list[Outcome], left: list[Path]
) -> dict[Path, str]:
    """Each image, with its path within the folder that it was found in."""
    aids = [Path(os.path.realpath(path)) for path in settings.layers.values()]
    titles: dict[Path, str] = {}
    for given in (Path(os.path.abspath(path)) for path in inputs):
        if given.is_dir() and not settings.frames and not is_zarr(given):
            apart = [aid for aid in aids if not Path(os.path.realpath(given)).is_relative_to(aid)]
            others: list[Path] = []
            found = _outside(images_under(given, failures, others), apart)
            left += _outside(others, apart)
            for path in found:
                top = given.parent if len(inputs) > 1 or path == given else given
                titles.setdefault(path, path.relative_to(top).as_posix())
            if not found:
                failures.append(Outcome(given, "failed", "no images in this folder"))
        elif len(inputs) == 1 or not is_output(given):  # a shell's * also matches our results
            titles.setdefault(given, given.name)
            left += _not_frames(given) if given.is_dir() and not is_zarr(given) else []
    if not titles and not failures:
        failures += [Outcome(path, "failed", "is one of our own results") for path in inputs]
    return _by_field(titles, settings)


def _by_channel_set(
    titles: dict[Path, str], settings: Settings, failures: list[Outcome], left: list[Path]
) -> tuple[dict[Path, str], dict[Path, ChannelSet]]:
    """With the files of each image's channels replaced by the first; and the set of each."""
    words, listing = settings.channel_files, cache(names_in)
    if not words:
        return titles, {}
    found, sets, unmatched = {}, {}, []
    for path, title in titles.items():
        if not os.path.lexists(path) or (settings.frames and path.is_dir() and not is_zarr(path)):
            found[path] = title
            continue
        try:
            own = channel_set(path, words, listing)
        except InputError as error:
            failures.append(Outcome(path, "failed", str(error)))
            continue
        if own is None:
            unmatched.append(path)
        elif (first := own.files[0]) not in sets:
            place = PurePosixPath(title).parent
            is_by_folder = len({each.parent for each in own.files}) > 1
            found[first], sets[first] = (
                str((place.parent if is_by_folder else place) / first.name),
                own,
            )
    if unmatched and not found and not failures:
        cause = f"its name holds none of the words {', '.join(words)}"
        failures += [Outcome(path, "failed", cause) for path in unmatched]
    else:
        left += unmatched
    return found, sets


def _outside(paths: Iterable[Path], places: list[Path]) -> list[Path]:
    return [
        path for path in paths if not any(map(Path(os.path.realpath(path)).is_relative_to, places))
    ]


def _not_frames(folder: Path) -> list[Path]:
    with suppress(OSError):  # reading it will name the cause
        files = (path for path in folder.iterdir() if path.is_file() and path.name[0] != ".")
        others = (path for path in files if not path.name.lower().endswith(STILL_SUFFIXES))
        return list(filter(is_worth_telling, others))
    return []


def _pair(
    titles: dict[Path, str], names: dict[Path, Path], settings: Settings, failures: list[Outcome]
) -> dict[Path, dict[str, Path]]:
    """Each image's mask, scribbles and features. One that lacks its own fails.

    An image in several files may also pair by the name that they share, among `names`.
    """

    def partner(partners: Partners, source: Path, title: str) -> Path:
        with suppress(KeyError, InputError):
            return partners.of(names[source], title)
        return partners.of(source, title)

    folders = {
        name: Partners(path, failures, (*STILL_SUFFIXES, ".geojson"))
        for name, path in settings.layers.items()
        if path.is_dir() and not is_zarr(path)
    }
    found, lacking = {}, []
    for source, title in titles.items():
        try:
            found[source] = dict(settings.layers) | {
                name: partner(each, source, title) for name, each in folders.items()
            }
        except InputError as error:
            lacking.append(Outcome(source, "failed", str(error)))
    used = {path for each in found.values() for path in each.values()} if folders else set()
    failures += [outcome for outcome in lacking if outcome.source not in used]
    return found


def _key(path: Path | str) -> str:
    """Names that some file systems hold to be the same."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def _targets(
    folders: dict[Path, Path], shared: dict[Path, Path], settings: Settings, inputs: set[str]
) -> dict[Path, Target]:
    """The names that each input may take: those that no other wants, or that it already has.

    An image in several files goes by the name that is `shared` among them.
    """
    called = {source: shared.get(source, source) for source in folders}
    reserved = {_key(path) for name in inputs for path in (name, os.path.dirname(name))}
    wanted = Counter(
        _key(folder / name)
        for source, folder in folders.items()
        for name in _wanted_names(called[source])
    )
    listings = {folder: _results_in(folder) for folder in set(folders.values())}
    reals = {folder: Path(os.path.realpath(folder)) for folder in listings}

    def spares_inputs(folder: Path, base: str) -> bool:
        parts = (*FILE_PARTS, *FOLDER_PARTS)
        return reserved.isdisjoint(_key(reals[folder] / f"{base}.{part}") for part in parts)

    targets = {}
    for source, folder in folders.items():
        earlier, names = listings[folder], []
        for name in plain_names(str(called[source])):
            is_own = wanted[_key(folder / name)] == 1 or any(
                SavedResult(ResultPaths(folder / base)).is_of(str(source), "")
                for base in earlier.get(COUNT_SUFFIX.sub("", name), ())
            )
            if _holds_other_series(folder, earlier.get(name, ()), settings.series):
                name += f".s{settings.series}"
            if is_own and all(spares_inputs(folder, name + end) for end in settings.suffixes):
                names.append(name)
        tagged = tagged_name(str(source), folder)
        while not all(spares_inputs(folder, tagged + end) for end in settings.suffixes):
            tagged += "+"
        near = (earlier.get(COUNT_SUFFIX.sub("", name), set()) for name in (*names, tagged))
        siblings = {base for bases in near for base in bases if spares_inputs(folder, base)}
        choices = Names(folder.absolute(), (*names, tagged), settings.suffixes)
        targets[source] = Target(choices, tuple(sorted(siblings)))
    return targets


def _holds_other_series(folder: Path, bases: Iterable[str], series: int | None) -> bool:
    """Whether these results are of another of a file's images, and so are to stay."""
    records = (SavedResult(ResultPaths(folder / base)).record for base in bases)
    chosen = (record["read"].get("options", {}).get("series") for record in records if record)
    return series is not None and any(each not in (None, series) for each in chosen)


def _wanted_names(source: Path) -> list[str]:
    """A source's plain names, and those that they could clash with: a.coco.json is also a's."""
    names = plain_names(str(source))
    return [*names, *(name.removesuffix(".coco") for name in names if name.endswith(".coco"))]


def _results_in(folder: Path) -> dict[str, set[str]]:
    """The bases that seem to hold results, by their names less any count."""
    found: dict[str, set[str]] = defaultdict(set)
    with suppress(OSError):
        for base in bases_in(os.listdir(folder)):
            found[COUNT_SUFFIX.sub("", base)].add(base)
    return found
