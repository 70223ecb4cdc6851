"""A folder of images, paired by name with their label files."""

import re
from collections import defaultdict
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from segment.batch.search import files_under, images_under
from segment.errors import InputError
from segment.image.source import Image
from segment.io.files import stem_of
from segment.io.formats import STILL_SUFFIXES as SUFFIXES
from segment.io.read import read_image, read_labels

Array = np.ndarray

ENDING = re.compile(r"(\.\d+|[._-](labels?|masks?|gt|seg))$")


def image_files(folder: Path) -> dict[str, Path]:
    """By their paths within the folder, less their suffixes."""
    found = {
        str(path.relative_to(folder).with_name(stem_of(path))): path
        for path in images_under(folder, [])
    }
    if not found:
        raise InputError(f"no images in {folder}")
    return found


def paired(folder: Path, labels: Path | None) -> dict[Path, list[Path]]:
    """Each image with its label files. They lie in `labels`, or else beside a folder `images`."""
    if (folder / "groundTruth" / "train").is_dir() and labels is None:
        folder, labels = folder / "images" / "train", folder / "groundTruth" / "train"
    elif (folder / "images").is_dir():
        folder, labels = folder / "images", labels or folder / "labels"
    if labels is None or not labels.is_dir():
        raise InputError(f"{folder} needs the folders images and labels, or --labels")
    images, found = image_files(folder), defaultdict(list)
    for path in files_under(labels, (*SUFFIXES, ".mat"), []):
        name = str(path.relative_to(labels).with_name(stem_of(path)))
        found[name if name in images else ENDING.sub("", name)].append(path)
    if lacking := [path for name, path in images.items() if name not in found]:
        raise InputError(f"{len(lacking)} images have no label file in {labels}: {lacking[0].name}")
    return {path: found[name] for name, path in images.items()}


def without(pairs: dict[Path, list[Path]], patterns: list[str]) -> dict[Path, list[Path]]:
    """Hold out the images whose paths end as one of the `patterns` does."""
    kept = {
        path: files
        for path, files in pairs.items()
        if not any(fnmatch(path.absolute().as_posix(), f"*{each}") for each in patterns)
    }
    if not kept:
        raise InputError("--hold-out leaves a folder with no images")
    return kept


def read_pair(path: Path, label_files: list[Path]) -> tuple[Image, list[Array]]:
    image = read_image(path).read()
    return image, [_renumbered(each) for file in label_files for each in read_labels(file)]


def _renumbered(labels: Array) -> Array:
    names, numbers = np.unique(np.append(labels, 0), return_inverse=True)
    return numbers[:-1].reshape(labels.shape).astype(np.min_scalar_type(len(names)))
