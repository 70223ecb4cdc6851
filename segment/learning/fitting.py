"""Checks a set of examples, brings them to one scale and one list of classes, and fits a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from segment._runtime.arrays import Array
from segment.assay.steps import Assay
from segment.errors import InputError, warn, worded
from segment.image.source import Image
from segment.io.read import read_image
from segment.learning.classes import FeatureCache, fit_classes
from segment.learning.examples import UNMARKED, Example, Progress
from segment.learning.inputs import (
    Channels,
    Scale,
    check_channels,
    is_grey_in_colour,
    resampled,
    resampled_labels,
)
from segment.learning.model import ModelState
from segment.learning.numbers import BACKGROUND, Wishes, by_number, joined, numbered
from segment.learning.objects.tuning import tune_objects, write_tuned
from segment.objects.builder import Objects


@dataclass(frozen=True, eq=False)
class Lesson:
    """An example, with what its labels mean and how its image was read.

    Attributes
    ----------
    example : Example
        For classes, its labels are places from 1 in `classes`.
    channels : Channels
    classes : mapping
        The name of each class, and its number if it has one.
    counter : Objects or None
        What found the example's objects, if the classes are theirs.
    assay : Assay or None
    """

    example: Example
    channels: Channels
    classes: Wishes = field(default_factory=dict)
    counter: Objects | None = None
    assay: Assay | None = None


def fit_model(
    lessons: Sequence[Lesson],
    task: str,
    seed: int = 0,
    progress: Progress | None = None,
    scored: bool = True,
    cache: FeatureCache | None = None,
    numbers: Mapping[str, int] = {},
) -> ModelState:
    """Fit a model to at least one lesson. `numbers` are those that classes have already."""
    are_of_objects = all(each.counter for each in lessons)
    are_pictures = task == "objects" and all(each.channels.is_picture for each in lessons)
    if not are_of_objects and not are_pictures:
        lessons = _with_one_set_of_channels(lessons)
    first = lessons[0].example.image
    scale = Scale(first.spacing, first.unit)
    titles = tuple(dict.fromkeys(each.example.name for each in lessons))
    model = ModelState(lessons[0].channels, scale, {}, examples=titles)
    if task == "objects":
        return _tuned(model, [each.example for each in lessons], seed, progress)

    numbers = numbered(joined(each.classes for each in lessons), numbers)
    classes = _marked_classes(lessons, numbers)
    examples = [_with_places(each, numbers, list(classes)) for each in lessons]
    if are_of_objects:
        model = replace(model, counter=lessons[0].counter, assay=lessons[0].assay)
        if model.counter and model.counter.folder and not model.counter_files:
            raise InputError(f"the objects were counted by {model.counter.folder}, which is gone")
    else:
        examples = [_at_scale(replace(each, objects=None), scale) for each in examples]
    fit = fit_classes(examples, seed, progress, scored, cache)
    if scored:
        _note_single_examples(examples, list(classes.values()))
    return replace(model, classes=classes, classifier=fit, score=fit.score)


def _tuned(
    model: ModelState, examples: list[Example], seed: int, progress: Progress | None
) -> ModelState:
    fit = tune_objects(examples, seed, progress)
    return replace(model, score=fit.score).with_own_network(partial(write_tuned, fit))


def _with_one_set_of_channels(lessons: Sequence[Lesson]) -> list[Lesson]:
    """The lessons with the channels of the first that has fewest, in its order."""
    first = min(lessons, key=lambda each: each.channels.count)
    if first.channels.is_picture and all(is_grey_in_colour(each.example.image) for each in lessons):
        first = replace(first, channels=Channels(1, False, total=1))
    found = []
    for lesson in lessons:
        image, name = lesson.example.image, lesson.example.name
        may_differ = not image.channels and (image.channel_names or is_grey_in_colour(image))
        if may_differ and (chosen := first.channels.choice_in(image)):
            image = read_image(image, channels=chosen).read()
        try:
            check_channels(image, first.channels, first.example.name)
            if (axes := len(image.shape)) != len(first.example.image.shape):
                raise InputError(f"the image is {axes}-D, unlike {first.example.name}")
        except InputError as error:
            raise InputError(f"{name}: {error}") from error
        found.append(replace(lesson, example=replace(lesson.example, image=image)))
    return [replace(each, channels=first.channels) for each in found]


def _marked_in(example: Example) -> Array:
    """The places, from 0, of the classes that an example marks."""
    return np.flatnonzero(np.bincount(example.labels.ravel())[1:])


def _marked_classes(lessons: Sequence[Lesson], numbers: Mapping[str, int]) -> dict[int, str]:
    """The name of each class that has marks, by its number."""
    marked = set()
    for lesson in lessons:
        names = list(lesson.classes)
        marked |= {numbers[names[place]] for place in _marked_in(lesson.example)}
    names_of = by_number(numbers)
    classes = {number: names_of[number] for number in sorted(marked)}
    if not classes:
        raise InputError("too few examples: nothing is marked in them")
    if len(classes) == 1:
        switch = worded("add --background", "pass background=True")
        raise InputError(
            f"the examples have only one class, “{next(iter(classes.values()))}”; mark a second, "
            f"or {switch} if all that is unmarked is {BACKGROUND}"
        )
    wanted = {numbers[name] for each in lessons for name in each.classes}
    if lacking := [f"“{names_of[number]}”" for number in sorted(wanted - marked)]:
        warn(f"nothing is marked as {' or '.join(lacking)}, so the model will never give that")
    return classes


def _note_single_examples(examples: Sequence[Example], names: list[str]) -> None:
    """Name the classes that only one image has, if most are in several and so can be held out."""
    images: list[set[str]] = [set() for _ in names]
    for example in examples:
        for place in _marked_in(example):
            images[place].add(example.name)
    single = [f"“{name}”" for name, own in zip(names, images, strict=True) if len(own) == 1]
    if 0 < len(single) < len(names) / 2:
        warn(
            f"only one example has {' or '.join(single)}, which the score leaves out and the "
            "model may miss where it looks different; mark it in another image too"
        )


def _with_places(lesson: Lesson, numbers: Mapping[str, int], order: list[int]) -> Example:
    """A lesson's example, whose labels are now places from 1 in the `order` of numbers."""
    places = {number: place for place, number in enumerate(order, 1)}
    table = np.array([0, *(places.get(numbers[name], 0) for name in lesson.classes)], np.int32)
    return replace(lesson.example, labels=table[lesson.example.labels])


def _at_scale(example: Example, scale: Scale) -> Example:
    try:
        zooms = scale.zooms_for(example.image)
    except InputError as error:
        raise InputError(f"{example.name}: {error}") from error
    if zooms is None:
        return example
    image = resampled(example.image, zooms)
    return replace(example, image=image, labels=resampled_labels(example.labels, zooms, image))


def within_mask(labels: Array, image: Image, task: str) -> Array:
    """Return an example's labels, unmarked wherever its image is masked out."""
    unmarked = UNMARKED if task == "objects" else 0
    return labels if image.mask is None else np.where(image.mask, labels, unmarked)
