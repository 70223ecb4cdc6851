"""Saves a learned model as a folder of plain data, and loads it."""

import os
import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from segment._runtime.array_cache import read_arrays, write_arrays
from segment.about import DISTRIBUTION, VERSION
from segment.editing import class_name
from segment.errors import InputError
from segment.io.files import FilePath, file_digest
from segment.learning.examples import Fit, HeldOutScore
from segment.learning.inputs import Channels, Scale
from segment.learning.model import ModelState
from segment.store.dataset import DatasetFolder
from segment.store.model_record import AGAIN, CLASSIFIER, RECORD, checked_record, files_of
from segment.store.record import FORMAT, Record, to_json
from segment.tags import from_plain

COUNTER = "objects.npz"


def check_free(folder: FilePath, task: str) -> None:
    """Refuse a folder in which a model would have to replace a file that is not ours."""
    files = files_of(Path(folder))
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise InputError(f"{os.fspath(folder)} is a file; a model needs a folder")
    if os.path.isdir(folder):
        with files.locked():
            DatasetFolder(files).check_free([RECORD, COUNTER if task == "objects" else CLASSIFIER])


def save_model(model: ModelState, folder: FilePath, sources: Sequence[Record] = ()) -> None:
    """Write a model in the place of any earlier one, all or nothing. Other files stay.

    `sources` are notes of the folders that it learned from.
    """
    if os.path.lexists(folder) and not os.path.isdir(folder):
        check_free(folder, model.task)
    files = files_of(Path(folder))
    with files.locked(), DatasetFolder(files).replaced() as stage:
        paths = [Path(shutil.copyfile(path, stage(path.name))) for path in model.counter_files]
        if model.classifier:
            paths.append(stage(CLASSIFIER))
            write_arrays(paths[-1], model.classifier.weights.items())
        record = {"software": DISTRIBUTION, "format": FORMAT, "version": VERSION}
        digests = {path.name: file_digest(path) for path in paths}
        files_and_folders = {"folders": list(sources), "digests": digests}
        stage(RECORD).write_bytes(to_json(record | model.described() | files_and_folders))


def load_model(folder: FilePath) -> ModelState:
    """Open a learned model's folder."""
    record = checked_record(os.fspath(folder))
    try:
        return _model_in(Path(folder), record)
    except (KeyError, TypeError, ValueError, OSError, zipfile.BadZipFile) as error:
        raise InputError(f"the model in {os.fspath(folder)} is damaged; {AGAIN}") from error


def _model_in(folder: Path, record: Record) -> ModelState:
    classes = {int(each["number"]): class_name(each["name"]) for each in record["classes"]}
    classifier, counter = None, from_plain(record["counter"])
    if record["task"] == "classes":
        classifier = Fit(read_arrays(folder / CLASSIFIER), dict(record["classifier"]))
        if len(classes) != len(classifier.settings["classes"]) or min(classes) < 0:
            raise ValueError("the classes are not the classifier's")
    if COUNTER in record["digests"] or not classifier:
        counter = replace(counter, folder=folder)
    return ModelState(
        Channels(**_with_tuples(record["channels"])),
        Scale(**_with_tuples(record["scale"])),
        classes,
        classifier,
        counter,
        from_plain(record["assay"]),
        record["score"] and HeldOutScore(**record["score"]),
        tuple(record["examples"]),
    )


def _with_tuples(plain: Record) -> dict[str, Any]:
    return {key: tuple(each) if isinstance(each, list) else each for key, each in plain.items()}
