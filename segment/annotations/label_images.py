"""Label images of numbers, palettes or colours, which stand for classes or for objects."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from skimage.measure import label

from segment.annotations.annotated import Annotated, Drawing, Search
from segment.annotations.finding import LABEL_FOLDERS, ImageFinder
from segment.annotations.label_files import fitted, is_too_large, numbers_in, open_layer
from segment.batch.search import LAYER_ENDING
from segment.errors import InputError
from segment.image.runs import Runs
from segment.image.source import Source, check_size
from segment.io.files import has_signature, stem_of
from segment.io.formats import STILL_SUFFIXES, is_zarr
from segment.labels.base import looked_up
from segment.learning.class_lists import class_list_near, read_class_list
from segment.learning.label_images import BLACK, ClassNumbering, LabelImage, Value
from segment.learning.numbers import BACKGROUND
from segment.store.ownership import is_output

PHOTOS = (".jpg", ".jpeg")  # a.png beside one of these holds its labels
SAMPLED = 8  # files, by which classes are told from objects
LEAST_OBJECTS, MOST_CLASSES = 6, 64  # in one image
IN_ONE_PIECE = 0.8  # the share of objects that are


def holds(path: Path) -> bool:
    is_picture = path.name.lower().endswith(STILL_SUFFIXES) or is_zarr(path)
    return is_picture and (_is_result(path) or not is_output(path))


def _is_result(path: Path) -> bool:
    return stem_of(path).endswith(".labels")


def _labels_among(files: Sequence[Path], search: Search) -> list[Path]:
    """In a data set that holds the images too, those whose names or folders say so."""

    def is_in_folder(path: Path) -> bool:
        return any(each.casefold() in LABEL_FOLDERS for each in _folders_of(path, search))

    if search.images and search.images.is_relative_to(search.root) and search.images != search.root:
        files = [path for path in files if not path.is_relative_to(search.images)]
    if all(map(has_signature, files)) and not any(map(_is_result, files)):  # our class maps
        return list(files)
    named = [path for path in files if LAYER_ENDING.search(stem_of(path))]
    photos = {path.with_suffix("") for path in files if path.suffix.lower() in PHOTOS}
    others = (path for path in files if path.suffix.lower() not in PHOTOS)
    twins = [path for path in others if path.with_suffix("") in photos]
    found = list(filter(is_in_folder, files)) or named or twins or files
    # One result may have its labels in two formats. That which was corrected counts.
    by_result = {path.parent / stem_of(path): path for path in sorted(found, key=is_output)[::-1]}
    chosen = set(by_result.values())
    return [each for each in found if not _is_result(each) or each in chosen]


def _folders_of(path: Path, search: Search) -> tuple[str, ...]:
    return path.parent.relative_to(search.folder.parent).parts if search.root != path else ()


def read(files: Sequence[Path], search: Search) -> Iterator[Annotated]:
    files = _labels_among(files, search)
    if not search.images and not any(map(ImageFinder(search, files).find, files)):
        raise InputError(
            f"{search.root}: no annotations were found, only pictures; if those are label images, "
            "name the images that they are for with --images"
        )
    if search.class_list:
        listed = read_class_list(search.class_list)
    else:
        folders = (each for each in files[0].parents if each.is_relative_to(search.folder))
        near = map(class_list_near, [*folders, files[0].parent.parent])
        listed = [] if all(map(_is_result, files)) else next(filter(None, near), [])
    if not listed and (search.task == "objects" or (not search.task and _are_objects(files))):
        yield from (Annotated(file, partial(_objects, file, search.task)) for file in files)
        return
    readable = []

    def decoded() -> Iterator[LabelImage]:
        for file in files:
            with search.reading(file):
                yield _decoded(file)[0]
                readable.append(file)

    numbering = ClassNumbering.of(decoded(), listed)
    numbers = {name: number for number, name in numbering.names.items()}
    unused = {each.name: each.number for each in listed if each.number and each.name not in numbers}
    search.classes |= dict(sorted((numbers | unused).items(), key=lambda each: each[1]))
    for file in readable:
        yield Annotated(file, partial(_classes, file, numbering, search.task == "objects"))


def _decoded(file: Path) -> tuple[LabelImage, Runs]:
    """A file's values, and the runs of their codes. A huge one has a code for each run."""
    if not is_too_large(layer := open_layer(file)):
        found = LabelImage.read(file)
        return found, Runs.of(found.codes)
    runs = numbers_in(layer)
    values = {number: Value(number, (number,) * 3) for number in np.unique(runs.values).tolist()}
    return LabelImage(runs.values, values), runs


def _are_objects(files: Sequence[Path]) -> bool:
    """Whether the values are objects: our own regions, very many, or several in one piece each."""
    if all(map(_is_result, files)):
        return True
    pieces, most = [np.empty(0, int)], 0
    for file in files[:: 1 + len(files) // SAMPLED]:
        with suppress(InputError):  # importing it will name the cause
            found, runs = _decoded(file)
            most = max(most, len(runs.ids()))
            if found.codes.shape == runs.shape:
                parts = Runs.of(label(found.codes.clip(0)))
                firsts = parts.starts[np.unique(parts.values, return_index=True)[1]]
                codes = found.codes.take(firsts)
                pieces.append(np.unique(codes[codes > 0], return_counts=True)[1])
    are_whole = np.concatenate(pieces) == 1
    return most > MOST_CLASSES or (most >= LEAST_OBJECTS and are_whole.mean() >= IN_ONE_PIECE)


def _objects(file: Path, task: str | None, source: Source) -> Drawing:
    """Each value is an object. In a plain mask, each connected part is."""
    found, runs = _decoded(file)
    blank = [code for code, value in found.values.items() if value.colour == BLACK]
    runs = replace(runs, values=np.where(np.isin(runs.values, blank), 0, runs.values.clip(0)))
    if task and len(runs.ids()) == 1 and not _is_result(file):
        runs = _in_parts(runs)[0]
    return Drawing(fitted(runs, file, source), are_objects=True if task else None)


def _classes(file: Path, numbering: ClassNumbering, in_parts: bool, source: Source) -> Drawing:
    """A region for each class, under its own number; or one for each of its connected parts."""
    found, runs = _decoded(file)
    has_background = numbering.names.get(0) == BACKGROUND
    spare = 0 if has_background else max(numbering.names, default=0) + 1
    labels = {place: number or spare for place, number in enumerate(numbering.names, 1)}
    places = numbering.places(replace(found, codes=runs.values))
    runs = replace(runs, values=looked_up(places, labels))
    classes = {number or spare: name for number, name in numbering.names.items()}
    if in_parts:
        runs, kinds = _in_parts(runs)
        classes = {part: classes[kind] for part, kind in kinds.items()}
    runs = fitted(runs, file, source)
    return Drawing(runs, classes, in_parts, is_partial=not (has_background or in_parts))


def _in_parts(runs: Runs) -> tuple[Runs, dict[int, int]]:
    """The connected parts of each value, and the value of each."""
    check_size(runs.shape)
    values = runs.array()
    parts = Runs.of(label(values))
    pairs = zip(parts.values.tolist(), values.take(parts.starts).tolist(), strict=True)
    return parts, {part: value for part, value in pairs if part}
