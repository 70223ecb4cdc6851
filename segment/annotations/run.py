"""Tells the format of a file or folder of annotations, and saves a result for each image."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from segment.annotations import FORMATS
from segment.annotations.annotated import Annotated, Search
from segment.annotations.finding import NOT_FOUND, Found, ImageFinder
from segment.annotations.results import result_of, save_imported
from segment.batch import work
from segment.batch.jobs import Job, Outcome, Target
from segment.batch.run import failure
from segment.batch.search import walk
from segment.batch.settings import Settings
from segment.errors import InputError, gathered_notes
from segment.image.source import Source
from segment.io.drawn import ElsewhereError
from segment.io.formats import is_zarr
from segment.io.read import read_image
from segment.io.text import read_json
from segment.learning.numbers import Wishes
from segment.store.class_list import ClassList
from segment.store.naming import Names

KINDS = "COCO, LabelMe, YOLO, GeoJSON, ImageJ ROIs or label images"


def annotation_files(search: Search, output: Path, kind: str | None) -> tuple[str, list[Path]]:
    """The format of the annotations, which is `kind` if that is given, and their files."""
    root, paths = search.root, [search.root]
    if root.is_dir() and not is_zarr(root):
        unread: list[Outcome] = []
        paths = [
            folder / name
            for folder, names in walk(root, unread)
            if root.is_relative_to(output) or not folder.is_relative_to(output)
            for name in names
            if not name.startswith(".")
        ]
        search.failures += [(each.source, each.detail) for each in unread]
    elif kind:
        return kind, paths
    found: dict[str, list[Path]] = {}
    for name, each in ({kind: FORMATS[kind]} if kind else FORMATS).items():
        own = [] if each.is_picture and found else list(filter(each.function("holds"), paths))
        if any(path == root or os.path.getsize(path) for path in own) or (kind and own):
            found[name] = own  # an empty file among others tells no format
    if len(found) > 1:
        titles = " and ".join(
            f"{FORMATS[name].title} ({own[0].name})" for name, own in found.items()
        )
        raise InputError(f"{root} holds {titles}; choose with --format, or name one file")
    known = {path for own in found.values() for path in own}
    for path in (each for each in paths if each.suffix.lower() == ".json" and each not in known):
        with search.reading(path):  # a damaged one may well have been annotations
            read_json(path)
    if search.failures and not any(not FORMATS[name].is_picture for name in found):
        raise InputError(": ".join(map(str, search.failures[0])))
    if not found:
        raise InputError(f"{root}: no annotations as {FORMATS[kind].title if kind else KINDS}")
    return next(iter(found.items()))


@dataclass(frozen=True)
class Imported:
    """What came of one image's annotations, with the number of its regions and their classes."""

    outcome: Outcome
    regions: int = 0
    classes: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Importer:
    """Saves results in `output`. `settings` say how to read the images, and name any recipe."""

    search: Search
    output: Path
    settings: Settings

    def run(self, listed: Sequence[Annotated]) -> Iterator[Imported]:
        """Import each image's annotations. One that fails does not stop the rest."""
        files = {each.file for each in listed}
        finder, classes = ImageFinder(self.search, files), ClassList(self.output)
        settled: Wishes = {}
        elsewhere = []
        for annotated in listed:
            subject = annotated.file
            if annotated.image and len(listed) > len(files):
                subject = annotated.file / Path(annotated.image.replace("\\", "/")).name
            try:
                with gathered_notes() as notes:
                    imported = self._one(annotated, finder, is_alone=len(listed) == 1)
            except Exception as error:
                cause = failure(annotated.file, error).detail
                if annotated.is_optional and isinstance(error, ElsewhereError):
                    elsewhere.append(cause)
                else:
                    yield Imported(Outcome(subject, "failed", cause))
                continue
            unlisted = dict.fromkeys(sorted(imported.classes - self.search.classes.keys()))
            if (wishes := self.search.classes | unlisted) != settled:
                classes.number(settled := wishes)
            outcome = replace(imported.outcome, source=subject, notes=tuple(dict.fromkeys(notes)))
            yield replace(imported, outcome=outcome)
        if elsewhere and len(elsewhere) == len(listed):
            yield Imported(Outcome(listed[0].file, "failed", elsewhere[0]))
        if classes.failure:
            self.search.failures.append(
                (self.output, f"its classes are not saved: {classes.failure}")
            )

    def _one(self, annotated: Annotated, finder: ImageFinder, is_alone: bool) -> Imported:
        images = self.search.images
        found: Found | None
        if images and is_alone and (images.is_file() or is_zarr(images) or self.settings.frames):
            found = Found(images, images.name)
        else:
            found = finder.find(annotated.file, annotated.image, annotated.folders)
        if found:
            source, title = self._read(found), found.title
        elif annotated.embedded:
            place = annotated.file.relative_to(self.search.folder).with_suffix(".png")
            source, title = annotated.embedded(), place.as_posix()
        else:
            raise InputError(f"its image is not in {images}" if images else NOT_FOUND)
        drawing = annotated.draw(source)
        state = result_of(drawing, source, title, self.settings.recipe, self.search.classes)
        base, is_written = save_imported(state, annotated.file, self.output)
        outcome = Outcome(annotated.file, "done" if is_written else "skipped", written=base)
        return Imported(outcome, len(state.labels.ids), frozenset(state.classes.values()))

    def _read(self, found: Found) -> Source:
        if found.options and replace(self.settings, recipe=None) == Settings():
            return read_image(found.path, **found.options)
        target = Target(Names(self.output, ()))
        return work.read(found.path, Job({found.path: target}, self.settings))
