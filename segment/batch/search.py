"""Finds images, their masks, and results, in folders."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path

from segment.batch.jobs import Outcome
from segment.errors import InputError
from segment.io.sniff import SUFFIXES, is_dicom_file, is_video, is_zarr, stem_of
from segment.store.ownership import SavedResult, is_ours
from segment.store.record import LABEL_PARTS
from segment.store.transaction import ResultPaths, place_of

RESULT_NAME = re.compile(r"(.+)\.(?:json|state\.npz)|\.(.+)\.partial")
LAYER_ENDING = re.compile(
    r"[._ -](masks?|scribbles?|strokes|labels?|features|seg|gt)$", re.IGNORECASE
)


def walk(folder: Path, failures: list[Outcome]) -> Iterator[tuple[Path, list[str]]]:
    """Each folder at any depth, with its files' names in order. Hidden folders are passed over.

    A Zarr folder counts as a file.
    """

    def note(error: OSError) -> None:
        failures.append(Outcome(Path(error.filename), "failed", str(error.strerror).lower()))

    top, seen = Path(os.path.realpath(folder)), set()

    def is_new(path: str) -> bool:
        """A link is followed once, unless it leads to where we go anyway, or to above there."""
        real = Path(os.path.realpath(path))
        if real in seen or (os.path.islink(path) and _is_covered(real, top)):
            return False
        seen.add(real)
        return True

    for parent, folders, names in os.walk(folder, onerror=note, followlinks=True):
        visible = sorted(name for name in folders if not name.startswith("."))
        stores = [name for name in visible if is_zarr(Path(parent, name))]
        folders[:] = [
            name for name in visible if name not in stores and is_new(os.path.join(parent, name))
        ]
        yield Path(parent), sorted(names + stores)


def _is_covered(real: Path, top: Path) -> bool:
    if top.is_relative_to(real):
        return True
    return real.is_relative_to(top) and not any(
        part.startswith(".") for part in real.relative_to(top).parts
    )


def files_under(folder: Path, suffixes: tuple[str, ...], failures: list[Outcome]) -> Iterator[Path]:
    """Files with these suffixes in any letter case; hidden ones aside."""
    for parent, names in walk(folder, failures):
        yield from (
            parent / name for name in names if name[0] != "." and name.lower().endswith(suffixes)
        )


def images_under(folder: Path, failures: list[Outcome]) -> Iterator[Path]:
    """Image files that are not our results, and folders that hold a DICOM series."""
    for parent, names in walk(folder, failures):
        paths = [parent / name for name in names if name[0] != "."]
        yield from (
            path
            for path in paths
            if (path.name.lower().endswith(SUFFIXES) or path.is_dir()) and not is_ours(path)
        )
        # Without the extra, the clips among a phone's photos would each be a failure.
        yield from (path for path in paths if is_video(path, b"") and find_spec("av"))
        scans = list(filter(is_dicom_file, paths))
        yield from [parent] if len(scans) > 1 and _is_series(parent) else scans


def _is_series(folder: Path) -> bool:
    """Whether its DICOM files are slices, and not pictures of their own."""
    from segment.io.formats.medical import series_in

    try:
        return any(len(files) > 1 for files in series_in(folder))
    except InputError:  # reading it will name the cause
        return True


class Layers:
    """A folder of masks, strokes or features, to be paired with images by name."""

    def __init__(self, folder: Path, failures: list[Outcome]) -> None:
        self.folder, self._by_name = folder, defaultdict[str, list[Path]](list)
        for path in files_under(folder, SUFFIXES, failures):
            if not is_ours(path) or ".labels." in path.name:
                for name in {stem_of(path), LAYER_ENDING.sub("", stem_of(path))}:
                    self._by_name[name.casefold()].append(path)

    def of(self, image: Path, title: str) -> Path:
        """The file of the image's name: in the same subfolder, or else the only one."""
        named = self._by_name.get(image.name.casefold()) or self._by_name.get(
            stem_of(image).casefold(), []
        )
        named = [path for path in named if path != image]
        wanted = Path(title).parent.parts
        places = [path.parent.relative_to(self.folder).parts for path in named]
        wanted = wanted if wanted in places else wanted[1:] or wanted  # less a folder given by name
        own = [path for path, place in zip(named, places, strict=True) if place == wanted]
        found = own or [path for path in named if not wanted or path.parent == self.folder]
        if len({path.parent / stem_of(path) for path in found}) == 1 and all(map(is_ours, found)):
            return found[0]  # our own labels, in two formats
        if len(found) != 1:
            raise InputError(
                f"{'several files' if found else 'no file'} of this name in {self.folder}"
            )
        return found[0]


def bases_in(names: Iterable[str]) -> list[str]:
    """The bases that seem to hold results, among these names of files and folders."""
    return sorted(
        {match[1] or match[2] for match in filter(None, map(RESULT_NAME.fullmatch, names))}
    )


def results_under(path: Path, failures: list[Outcome]) -> Iterator[SavedResult]:
    """The results in a folder, or the one that a record is of."""
    folders = [folder for folder, _ in walk(path, failures)] if path.is_dir() else []
    places = [
        ResultPaths(folder / base) for folder in folders for base in bases_in(os.listdir(folder))
    ]
    for place in places if path.is_dir() else [place_of(path)]:
        if place.is_unsettled:
            with place.locked():
                pass
        if (saved := SavedResult(place)).record:
            yield saved
        elif any(part in LABEL_PARTS and is_ours(place.path(part)) for part in saved.parts):
            failures.append(Outcome(place.path("json"), "failed", "the record is damaged"))
