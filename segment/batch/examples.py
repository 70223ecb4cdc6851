"""Finds what a folder has to learn from: images with label images, or corrected results."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from segment.batch import work
from segment.batch.jobs import Outcome
from segment.batch.plan import plan
from segment.batch.search import LAYER_ENDING, Partners
from segment.batch.settings import Settings
from segment.errors import InputError, warn
from segment.io.files import stem_of
from segment.learning.labelled_images import Pair
from segment.state import ResultState
from segment.store.load import load
from segment.store.ownership import SavedResult

IMAGES = ("images", "image", "imgs", "img", "imagestr")
LABELS = ("labels", "label", "masks", "mask", "annotations", "scribbles", "strokes", "labelstr")


def image_and_label_folders(folder: Path) -> tuple[Path, Path] | None:
    """Return a folder's subfolders of images and of label images, if it has both."""
    inner = {path.name.casefold(): path for path in folder.iterdir() if path.is_dir()}
    images, labels = (
        [inner[name] for name in names if name in inner] for names in (IMAGES, LABELS)
    )
    return (images[0], labels[0]) if images and labels else None


def has_labels_beside(folder: Path) -> bool:
    """Tell whether a folder has label images among its images, as a_masks.tif for a.tif."""
    return any(LAYER_ENDING.search(stem_of(path)) for path in Partners(folder, []).files)


def pairs_in(images: Path, labels: Path, settings: Settings) -> list[Pair]:
    """Return each image that has a label image of its name, read as `settings` say."""
    labels = Path(os.path.abspath(labels))
    jobs, failures = plan([images], images, replace(settings, scribbles=labels))
    pairs = []
    for job in jobs:
        ((source, target),) = job.targets.items()
        try:
            pairs.append(
                Pair(work.read(source, job).read(), target.layers["scribbles"], target.title)
            )
        except InputError as error:
            raise InputError(f"{target.title}: {str(error).removeprefix(f'{source}: ')}") from error
    if not pairs:
        raise InputError(f"too few examples: no image in {images} has labels of its name")
    _tell_of(failures)
    return pairs


def worked_on(results: Sequence[SavedResult]) -> list[ResultState]:
    """Open those of some results that may hold a person's work."""
    return [load(each.paths.path("json")) for each in results if each.has_work]


def _tell_of(failures: Sequence[Outcome]) -> None:
    if failures:
        others = f", and {len(failures) - 1} more" * (len(failures) > 1)
        warn(f"left out: {failures[0].source.name} ({failures[0].detail}){others}")
