"""Finds the image that annotations are for: where their format's tools look, or under --images."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from segment.annotations.annotated import Search
from segment.batch.search import LAYER_ENDING, images_under
from segment.errors import InputError
from segment.io.files import stem_of
from segment.io.formats import SUFFIXES, is_zarr
from segment.store.ownership import SavedResult, is_output
from segment.store.record import FILE_PARTS, FOLDER_PARTS
from segment.store.transaction import ResultPaths

# What data sets call the folders of their images, and of their annotations.
IMAGE_FOLDERS = ("images", "image", "img", "imgs", "jpegimages", "leftimg8bit", "raw")
LABEL_FOLDERS = (
    *("labels", "label", "masks", "mask", "annotations", "ann", "gt", "groundtruth", "geojson"),
    *("ground_truth", "segmentationclass", "segmentationobject", "rois"),
)
ENDING = re.compile(r"(\.k\d+)?[._ -](regions|rois?|roiset|annotations?|cutouts|l)\Z", re.I)
NOT_FOUND = "the image was not found; name the folder of images with --images"


@dataclass(frozen=True)
class Found:
    """An image's file, and its `title` within its data set.

    If it was found by a result's record, `options` are those that it was read with then.
    """

    path: Path
    title: str
    options: Mapping[str, Any] | None = None


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _by_name(paths: Iterable[Path]) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in paths:
        for name in {path.name, stem_of(path), stem_of(path).removesuffix(".ome")}:
            found[_key(name)].append(path)
    return found


def _images_in(folder: Path) -> list[Path]:
    with suppress(OSError):
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
        images = (path for path in paths if path.name.lower().endswith(SUFFIXES) or is_zarr(path))
        return [path for path in images if not is_output(path)]
    return []


def names_for_image(file: Path) -> list[str]:
    """The names that the image of a.txt, a_mask.png or a.tif.geojson may have, likeliest first."""
    stem = stem_of(file)
    names = stem, LAYER_ENDING.sub("", stem), ENDING.sub("", stem)
    return list(dict.fromkeys(map(_key, names)))


def _subfolders(parts: Iterable[str]) -> list[str]:
    """Folders' names, less those that only say whether they hold images or annotations."""
    keys = map(_key, parts)
    return [key for key in keys if key not in (*IMAGE_FOLDERS, *LABEL_FOLDERS, ".")]


class ImageFinder:
    """Finds the images of one import. The `annotations` themselves are never taken for those."""

    def __init__(self, search: Search, annotations: Iterable[Path] = ()) -> None:
        self._search, self._annotations = search, set(annotations)
        self._listing = cache(lambda folder: _by_name(_images_in(folder)))
        self._mirrors = cache(lambda folder: list(_mirrors(folder)))

    @cached_property
    def given(self) -> list[Path]:
        """The images under --images."""
        images = self._search.images
        if images is None:
            return []
        return list(images_under(images, [])) if self._is_folder else [images]

    @cached_property
    def _given_by_name(self) -> dict[str, list[Path]]:
        return _by_name(self.given)

    @property
    def _is_folder(self) -> bool:
        images = self._search.images
        return images is not None and images.is_dir() and not is_zarr(images)

    def find(self, file: Path, image: str = "", folders: Sequence[Path] = ()) -> Found | None:
        """The image of an `Annotated` with these fields, or None.

        An `InputError` says if several could be meant.
        """
        stated = PurePosixPath(image.replace("\\", "/"))
        if image and not folders:  # the reader has found it
            return self.found(Path(image))
        if self._search.images:
            path = self._among_given(file, stated)
        elif found := _of_record(file):
            return found
        else:
            path = self._stated(stated, folders) if image else None
            if not path and len(folders) <= 1:  # a file of one image may have been renamed with it
                path = self._by_own_name(file)
        return self.found(path) if path else None

    def found(self, path: Path) -> Found:
        """An image with its title: its path within --images, or within its data set."""
        path, root = Path(os.path.abspath(path)), self._search.folder
        if self._search.images and self._is_folder and path.is_relative_to(self._search.images):
            return Found(path, path.relative_to(self._search.images).as_posix())
        folders = path.parent.relative_to(root).parts if path.is_relative_to(root) else ()
        if not path.is_relative_to(root) and path.parent.is_relative_to(root.parent):
            folders = path.parent.relative_to(root.parent).parts[1:]
        marks = [at for at, name in enumerate(folders) if _key(name) in IMAGE_FOLDERS]
        kept = [name for at, name in enumerate(folders) if at not in marks[:1]]
        return Found(path, "/".join([*kept, path.name]))

    def _stated(self, stated: PurePosixPath, folders: Sequence[Path]) -> Path | None:
        """At the path that is stated, or else by its last part, as on another machine."""
        for folder in folders:
            if os.path.isfile(folder / stated) or is_zarr(folder / stated):
                return folder / stated
        places = [*(each.joinpath(*_own_folders(stated)) for each in folders), folders[0]]
        return self._first_in(places, [_key(stated.name)])

    def _by_own_name(self, file: Path) -> Path | None:
        names = names_for_image(file)
        return self._first_in([*self._mirrors(file.parent), file.parent], names)

    def _first_in(self, folders: Iterable[Path], names: list[str]) -> Path | None:
        for folder in folders:
            if paths := self._named(self._listing(folder), names):
                return _only(paths)
        return None

    def _named(self, listing: Mapping[str, list[Path]], names: list[str]) -> list[Path]:
        lists = (listing.get(name, []) for name in names)
        others = ([path for path in each if path not in self._annotations] for each in lists)
        return next(filter(None, others), [])

    def _among_given(self, file: Path, stated: PurePosixPath) -> Path | None:
        """Of those with its name, the one whose folders agree best with the annotations'."""
        names = [_key(stated.name), _key(stated.stem)] if stated.name else names_for_image(file)
        wanted = _subfolders(_own_folders(stated))
        if not wanted and file.parent.is_relative_to(self._search.folder):
            wanted = _subfolders(file.parent.relative_to(self._search.folder).parts)
        words = {*map(_key, (*file.parts, *stated.parts)), *re.split(r"[\W_]", _key(file.stem))}
        ranks = {}
        for path in self._named(self._given_by_name, names):
            own = _subfolders(PurePosixPath(self.found(path).title).parent.parts)
            pairs = list(zip(own[::-1], wanted[::-1], strict=False))
            if all(one == other for one, other in pairs):
                ranks[path] = len(pairs), len(words.intersection(own)), -len(own)
        best = [path for path, rank in ranks.items() if rank == max(ranks.values())]
        return _only(best) if best else None


def _own_folders(stated: PurePosixPath) -> tuple[str, ...]:
    """The folders of a path within its data set. One that leads out of that has none."""
    is_elsewhere = PureWindowsPath(stated).anchor or ".." in stated.parts
    return () if is_elsewhere else stated.parent.parts


def _only(paths: list[Path]) -> Path:
    if len(paths) > 1:
        raise InputError(f"the image could be {paths[0]} or {paths[1]}; choose with --images")
    return paths[0]


def _mirrors(folder: Path) -> Iterator[Path]:
    """The folders of images that go with one of annotations: images/train for labels/train."""
    for own in (folder, *folder.parents)[:4]:
        if _key(own.name) in LABEL_FOLDERS or own == folder:
            with suppress(OSError):
                siblings = sorted(own.parent.iterdir())
                twins = (each for each in siblings if _key(each.name) in IMAGE_FOLDERS)
                yield from (each / folder.relative_to(own) for each in twins if each != own)
    yield folder / "images"
    if _key(folder.name) in LABEL_FOLDERS:
        yield folder.parent


def _of_record(file: Path) -> Found | None:
    """The image of the result that a file was exported from, if that lies beside it."""
    parts = [part for part in (*FILE_PARTS, *FOLDER_PARTS) if file.name.endswith(f".{part}")]
    if not parts:
        return None
    saved = SavedResult(ResultPaths(file.parent / file.name.removesuffix(f".{parts[0]}")))
    if not saved.record or not os.path.exists(saved.source_path):
        return None
    title = saved.record.get("title") or saved.record["source"]
    return Found(Path(saved.source_path), title, saved.record["read"].get("options", {}))


def images_for_all(file: Path, search: Search) -> list[Path]:
    """The images that a lone file may be for, if none has its name: those given, or beside it."""
    finder = ImageFinder(search)
    if finder.find(file):
        return []
    return finder.given if search.images else _images_in(file.parent)
