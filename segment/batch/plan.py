"""Finds the inputs, and gives each a place for its results that nothing else has a claim to."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from segment.batch.jobs import Job, Outcome, Settings
from segment.io.naming import OTHER_PARTS, PICTURE_PARTS, Outputs, candidates, is_ours

SUFFIXES = frozenset(
    {".png", ".apng", ".gif", ".bmp", ".webp", ".tga", ".pbm", ".pgm", ".ppm", ".pnm"}
    | {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".avif", ".heic", ".heif"}
    | {".tif", ".tiff", ".btf", ".npy"}
)
LIKELY_NAMES = 4


def files_under(folder: Path, suffixes: frozenset[str], failures: list[Outcome]) -> Iterator[Path]:
    """Files with these suffixes in any letter case, at any depth, in order; hidden ones aside."""

    def note(error: OSError) -> None:
        failures.append(Outcome(Path(error.filename), "failed", str(error.strerror).lower()))

    for parent, folders, names in os.walk(folder, onerror=note):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (
            Path(parent, name)
            for name in sorted(names)
            if not name.startswith(".") and Path(name).suffix.lower() in suffixes
        )


def plan(
    inputs: Sequence[Path], output: Path, settings: Settings, force: bool = False
) -> tuple[list[Job], list[Outcome]]:
    """The jobs, and the inputs that fail before any work."""
    failures: list[Outcome] = []
    aids = {os.path.realpath(path) for path in settings.files}
    folders: dict[Path, Path] = {}
    for given in (Path(os.path.abspath(path)) for path in inputs):
        if given.is_dir():
            top = output / given.name if len(inputs) > 1 else output
            found = [
                path
                for path in files_under(given, SUFFIXES, failures)
                if not is_ours(path) and os.path.realpath(path) not in aids
            ]
            for path in found:
                folders.setdefault(path, top / path.parent.relative_to(given))
            if not found:
                failures.append(Outcome(given, "failed", "no images in this folder"))
        elif len(inputs) == 1 or not is_ours(given):  # a shell's * also matches our results
            folders.setdefault(given, output)
    if not folders and not failures:
        failures = [Outcome(path, "failed", "is one of our own results") for path in inputs]
    bases = _place(folders, settings, aids | {os.path.realpath(path) for path in folders})
    groups = [bases] if settings.joint and bases else [{source: bases[source]} for source in bases]
    return [Job(group, settings, force) for group in groups], failures


def _key(path: Path | str) -> str:
    """Names that some file systems hold to be the same."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def _place(folders: dict[Path, Path], settings: Settings, inputs: set[str]) -> dict[Path, Path]:
    """An input keeps the place of its earlier results, or takes the plainest uncontested one."""
    taken = {_key(path) for name in inputs for path in (name, os.path.dirname(name))}
    wanted = Counter(
        _key(base)
        for source, folder in folders.items()
        for base in islice(candidates(folder, str(source)), LIKELY_NAMES)
    )
    bases = {}
    for source, folder in folders.items():
        earlier = (
            base
            for base in islice(candidates(folder, str(source)), LIKELY_NAMES)
            if Outputs(settings.bases(base)[0]).record()
        )
        fresh = (base for base in candidates(folder, str(source)) if wanted[_key(base)] <= 1)
        for base in chain(earlier, fresh):
            outputs = [Outputs(each) for each in settings.bases(base)]
            real = Path(os.path.realpath(base.parent))
            claims = {
                _key(real / each.path(part).name)
                for each in outputs
                for part in PICTURE_PARTS + OTHER_PARTS
            }
            if taken.isdisjoint(claims) and all(each.is_free_for(str(source)) for each in outputs):
                taken |= claims
                bases[source] = base.absolute()
                break
    return bases
