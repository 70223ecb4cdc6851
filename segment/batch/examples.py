"""Finds what a folder has to learn from: images with label images, or corrected results."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from segment.batch import work
from segment.batch.jobs import Outcome
from segment.batch.plan import plan
from segment.batch.search import LAYER_ENDING, Partners, one_for_each_image, results_under
from segment.batch.settings import Settings
from segment.errors import InputError, warn
from segment.io.files import stem_of
from segment.learning.class_lists import class_list_near
from segment.learning.fitting import Lesson
from segment.learning.labelled_images import Pair, lessons_from
from segment.state import ResultState
from segment.store.batch_note import batch_from, batch_in
from segment.store.load import load
from segment.store.model_record import model_record
from segment.store.ownership import SavedResult
from segment.store.record import Record
from segment.teaching.lessons import lessons_of

IMAGES = ("images", "image", "imgs", "img")
LABELS = ("labels", "label", "masks", "mask", "annotations", "scribbles", "strokes")
MOST_EXAMPLES = 100  # of one folder, as all are held in memory
MUCH_UNMARKED = 0.2

Item = TypeVar("Item")


@dataclass(frozen=True)
class ExampleFolder:
    """A folder to learn from. `options` are for reading its images, as `Settings.noted` gives."""

    path: Path
    options: Mapping[str, Any] = field(default_factory=dict)
    background: bool = False

    @cached_property
    def images_and_labels(self) -> tuple[Path, Path] | None:
        """The folders of its images and of their label images, unless it holds results."""
        if not self.path.is_dir():
            raise InputError(f"{self.path}: no such folder; name one of results, or of examples")
        inner = {path.name.casefold(): path for path in self.path.iterdir() if path.is_dir()}
        images, labels = ([inner[at] for at in names if at in inner] for names in (IMAGES, LABELS))
        if images and labels and not any(results_under(labels[0], [])):
            return images[0], labels[0]
        if any(results_under(self.path, [])):
            return None
        if any(LAYER_ENDING.search(stem_of(path)) for path in Partners(self.path, []).files):
            return self.path, self.path  # as with a.tif and a_masks.tif
        raise InputError(f"{self.path} holds neither results, nor images/ and labels/")

    @cached_property
    def results(self) -> list[SavedResult]:
        """One result of each image."""
        if self.images_and_labels:
            return []
        failures: list[Outcome] = []
        found = one_for_each_image(results_under(Path(os.path.abspath(self.path)), failures))
        _tell_of(failures)
        return found

    @cached_property
    def worked_on(self) -> list[ResultState]:
        """Those of its results that may hold a person's work."""
        saved = self._few([each for each in self.results if each.has_work])
        return [load(each.paths.path("json")) for each in saved]

    def lessons(self, task: str) -> list[Lesson]:
        if not self.images_and_labels:
            return lessons_of(self.worked_on, task, self.background)
        images, labels = self.images_and_labels
        listed = class_list_near(labels) if task == "classes" else []
        lessons = lessons_from(list(self._pairs(images, labels)), task, listed, self.background)
        marked = sum(int((each.example.labels > 0).sum()) for each in lessons)
        unmarked = 1 - marked / sum(each.example.image.n_pixels for each in lessons)
        if len(lessons[0].classes) > 1 and unmarked > MUCH_UNMARKED:
            warn(
                f"{unmarked:.1%} of the labels' pixels are unmarked and teach nothing; if they are "
                "a class, add --background"
            )
        return lessons

    def noted_in(self, model: Path) -> Record:
        """What the record of a model in this folder keeps of it."""
        note = {"input": os.path.abspath(self.path), "background": self.background}
        return batch_from(note | dict(self.options), model)

    def _pairs(self, images: Path, labels: Path) -> Iterator[Pair]:
        """Each image that has a label image of its name."""
        settings = replace(Settings.from_noted(self.options), scribbles=labels.absolute())
        jobs, failures = plan([images], images, settings)
        if not jobs:
            raise InputError(f"too few examples: no image in {images} has labels of its name")
        _tell_of(failures)
        for job in self._few(jobs):
            ((source, target),) = job.targets.items()
            try:
                image = work.read(source, job).read()
            except InputError as error:
                cause = str(error).removeprefix(f"{source}: ")
                raise InputError(f"{target.title}: {cause}") from error
            yield Pair(image, target.layers["scribbles"], target.title)

    def _few(self, items: list[Item]) -> list[Item]:
        if len(items) <= MOST_EXAMPLES:
            return items
        warn(f"of the {len(items):,} examples in {self.path}, {MOST_EXAMPLES} are used")
        return [items[index * len(items) // MOST_EXAMPLES] for index in range(MOST_EXAMPLES)]


def earlier_folders(folders: Sequence[ExampleFolder], task: str) -> list[ExampleFolder]:
    """Return the other folders that taught the models whose results these folders hold.

    Corrections add to what those taught, and would make a poor model on their own.
    """
    notes = (state.provenance.batch or {} for each in folders for state in each.worked_on)
    found = {os.path.realpath(each.path): each for each in folders}
    given = len(found)
    for model in sorted({note["model"] for note in notes if "model" in note}):
        with suppress(InputError):  # the model is gone, or is bare weights
            record = model_record(model)
            for plain in record.get("folders", ()) if record["task"] == task else ():
                if note := batch_in(plain, Path(model)):
                    folder = ExampleFolder(Path(note["input"]), note, bool(note.pop("background")))
                    found.setdefault(os.path.realpath(note.pop("input")), folder)
    return list(found.values())[given:]


def _tell_of(failures: Sequence[Outcome]) -> None:
    if failures:
        others = f", and {len(failures) - 1} more" * (len(failures) > 1)
        warn(f"left out: {failures[0].source.name} ({failures[0].detail}){others}")
