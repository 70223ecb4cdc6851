"""Finds images, their masks, and results, in folders."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from segment.batch.jobs import Outcome
from segment.batch.others import is_image_by_content, is_worth_telling
from segment.errors import InputError, warn
from segment.io.files import stem_of
from segment.io.formats import STILL_SUFFIXES, SUFFIXES, is_dicom_file, is_zarr
from segment.store.ownership import SavedResult, is_output
from segment.store.record import LABEL_PARTS
from segment.store.transaction import ResultPaths

RESULT_NAME = re.compile(r"(.+)\.(?:json|state\.npz)|\.(.+)\.partial", re.DOTALL)
LAYER_ENDING = re.compile(
    r"(\.k\d+)?[._ -](masks?|scribbles?|strokes|labels?|features|seg|gt)\Z", re.IGNORECASE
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


def images_under(
    folder: Path, failures: list[Outcome], left: list[Path] | None = None
) -> Iterator[Path]:
    """Image files that are not our results, and folders that hold a DICOM series.

    The other files are added to `left`.
    """
    for parent, names in walk(folder, failures):
        paths = [parent / name for name in names if name[0] != "."]
        scans, others = [], []
        for path in paths:
            if path.name.lower().endswith(SUFFIXES) or path.is_dir():
                yield from [] if is_output(path) else [path]
            elif is_dicom_file(path):
                scans.append(path)
            elif is_worth_telling(path):
                if is_image_by_content(path):
                    yield path
                else:
                    others.append(path)
        yield from _dicom_images(parent, scans, others) if scans else ()
        if left is not None:
            left += others


def _dicom_images(folder: Path, files: list[Path], left: list[Path]) -> list[Path]:
    """The folder, if some of its DICOM files are slices, and each that is an image of its own."""
    from segment.io.formats.dicom_series import contents_of

    try:
        images, others = contents_of(folder)
    except InputError:  # reading it will name the cause
        return [folder] if len(files) > 1 else files
    single = [planes[0].path for planes in images if planes[0].path == planes[-1].path]
    left += [path for path, is_damaged in others.items() if not is_damaged]
    damaged = [path for path, is_damaged in others.items() if is_damaged]
    return [folder] * (len(single) < len(images)) + single + damaged


def layers_under(folder: Path, suffixes: tuple[str, ...], failures: list[Outcome]) -> list[Path]:
    """The files that may be masks, labels or the like: of our own results, only the labels.

    Of one result's labels in two formats, one counts: that which was corrected, if any was.
    """
    found: dict[Path, Path] = {}
    for path in files_under(folder, suffixes, failures):
        is_labels = stem_of(path).endswith(".labels")
        key = path.parent / stem_of(path) if is_labels else path
        if not is_output(path) or (is_labels and key not in found):
            found[key] = path
    return list(found.values())


class Partners:
    """A folder of masks, strokes, features or true labels, to be paired with images by name."""

    def __init__(
        self, folder: Path, failures: list[Outcome], suffixes: tuple[str, ...] = STILL_SUFFIXES
    ) -> None:
        self.folder, self.files = folder, layers_under(folder, suffixes, failures)
        self._by_name = defaultdict[str, list[Path]](list)
        for path in self.files:
            bare = LAYER_ENDING.sub("", stem_of(path))
            of_image = stem_of(Path(bare)) if bare.lower().endswith(SUFFIXES) else bare
            for name in {stem_of(path), bare, of_image}:
                self._by_name[name.casefold()].append(path)

    def of(self, image: Path, title: str, is_lenient: bool = False) -> Path:
        """The file of an image's name: in the same subfolder as `title`, or else at the top.

        If `is_lenient`, the only one in any other subfolder will do too.
        """
        names = (image.name.casefold(), stem_of(image).casefold())
        named = next((self._by_name[name] for name in names if name in self._by_name), [])
        named = [path for path in named if os.path.abspath(path) != os.path.abspath(image)]
        wanted = Path(title).parent.parts
        places = [path.parent.relative_to(self.folder).parts for path in named]
        wanted = wanted if wanted in places else wanted[1:] or wanted  # less a folder given by name
        own = [path for path, place in zip(named, places, strict=True) if place == wanted]
        found = own or [path for path in named if not wanted or path.parent == self.folder]
        found = found or (named if is_lenient else [])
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
    for place in places if path.is_dir() else [ResultPaths.of(path)]:
        if place.needs_recovery:
            with suppress(OSError), place.locked():  # in a read-only folder, it stays as it is
                pass
        if (saved := SavedResult(place)).record:
            yield saved
        elif any(part in LABEL_PARTS and is_output(place.path(part)) for part in saved.parts):
            failures.append(Outcome(place.path("json"), "failed", "the record is damaged"))


def one_for_each_image(found: Iterable[SavedResult]) -> list[SavedResult]:
    """Of several results of an image, the one that was worked on, or else the latest."""
    by_image: dict[tuple[str, str], list[SavedResult]] = defaultdict(list)
    for saved in found:
        options = json.dumps((saved.record or {})["read"].get("options", {}))
        by_image[saved.source_path, options].append(saved)
    chosen = []
    for several in by_image.values():
        chosen.append(max(several, key=lambda saved: saved.rank) if several[1:] else several[0])
        if len(several) > 1:
            name = chosen[-1].paths.path("json").name
            warn(f"{name} is used, of {len(several)} results for its image")
    return chosen
