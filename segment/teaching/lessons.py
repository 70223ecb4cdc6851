"""Turns the work that a person did on results into examples to learn from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import Array
from segment.errors import InputError, warn, worded
from segment.image.channels import channel_numbers
from segment.image.windows import Window, between, corners, widened
from segment.labels.base import looked_up
from segment.learning.classes import FeatureCache
from segment.learning.examples import UNMARKED, Example, Progress
from segment.learning.fitting import Lesson, fit_model, within_mask
from segment.learning.inputs import Channels
from segment.learning.model import ModelState
from segment.learning.numbers import BACKGROUND
from segment.objects.builder import Objects
from segment.state import ResultState
from segment.teaching.work import Work, covered

MARGIN = 128  # pixels around the marks in a large image, for their context
MOST_BLOCKS = 12  # of the tiles or frames of one result


def teaches(state: ResultState, task: str = "classes") -> bool:
    """Tell whether a result holds work of a person's that a model for a task can learn from."""
    work = Work(state)
    if task == "objects":
        return bool(work.checked)
    return work.exists and bool(work.classes) and any(_marked_blocks(work, False))


def task_of(states: Sequence[ResultState]) -> str:
    """Return the task that results teach: classes if any are marked, and else objects."""
    if any(teaches(state, "classes") for state in states):
        return "classes"
    return "objects" if any(teaches(state, "objects") for state in states) else "classes"


def model_from(
    states: Sequence[ResultState],
    task: str | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    scored: bool = True,
    cache: FeatureCache | None = None,
    numbers: Mapping[str, int] = {},
    background: bool = False,
) -> ModelState:
    """Fit a model to the work that a person did on some results. The others teach nothing."""
    task = task or task_of(states)
    if not (lessons := lessons_of(states, task, background)):
        raise InputError(nothing_to_learn(task))
    return fit_model(lessons, task, seed, progress, scored, cache, numbers)


def nothing_to_learn(task: str) -> str:
    """Return the message for results of which none teaches a task."""
    if task == "objects":
        return "too few examples: no count has been corrected or confirmed; do so for about three"
    how = worded("name or paint some regions in the explorer", "classify some regions first")
    return f"too few examples: no result has a class that a person gave; {how}"


def lessons_of(states: Sequence[ResultState], task: str, background: bool = False) -> list[Lesson]:
    """Return what results teach. With `background`, all that is in no class is in that one."""
    lessons: list[Lesson] = []
    for state in (state for state in states if teaches(state, task)):
        if not state.source.has_pixels:
            warn(f"{state.title} teaches nothing, as its image is missing or has changed")
        elif task == "objects":
            lessons += _of_objects(Work(state))
        else:
            lessons += _of_classes(Work(state), background)
    return lessons


def _of_objects(work: Work) -> Iterator[Lesson]:
    state = work.state
    parts, labels = work.checked, state.nuclei_or_labels
    blocks = [block for block in work.blocks if covered(parts, block).any()]
    if not work.confirmed and len(blocks) > 1:  # no one has checked all of a slide or a film
        blocks = [each for each in blocks if np.any(work.before.read(each) != labels.read(each))]
    for block in _some(blocks):
        marks = np.where(covered(parts, block), labels.read(block), UNMARKED)
        example = _example(state, block, marks, marks != UNMARKED)
        marks = within_mask(example.labels, example.image, "objects")
        yield Lesson(replace(example, labels=marks), Channels.of(state.source))


def _of_classes(work: Work, background: bool) -> Iterator[Lesson]:
    state, selection = work.state, work.state.selection
    counter = _counter_of(work)
    background = not counter and (background or state.class_wishes.get(BACKGROUND) == 0)
    wishes = state.class_wishes | ({BACKGROUND: 0} if background else {})
    if selection.is_shared:
        wishes = {name: wishes[name] for name in wishes if name in work.classes.values()}
    places = {name: place for place, name in enumerate(wishes, 1)}
    table = {label: places[name] for label, name in work.classes.items()}
    for block in _some(list(_marked_blocks(work, background))):
        labels = state.labels.read(block)
        marks, is_marked = looked_up(labels, table), work.marked(block, labels)
        if counter:  # a stroke along an object's rim says nothing of its class
            is_marked = np.isin(labels, list(work.named)) | covered(work.confirmed, block)
        if background and selection.prediction:
            marks[labels == 0] = places[BACKGROUND]
        elif background:
            is_marked |= marks == 0
            marks[marks == 0] = places[BACKGROUND]
        marks *= is_marked
        example = _example(state, block, marks, marks > 0, labels if counter else None)
        example = replace(example, labels=within_mask(example.labels, example.image, "classes"))
        yield Lesson(example, Channels.of(state.source), wishes, counter, selection.assay)


def _counter_of(work: Work) -> Objects | None:
    """What found a result's objects, if its classes are theirs and were not only painted."""
    state = work.state
    if not isinstance(counter := state.recipe.graph, Objects):
        return None
    if not (work.confirmed or state.selection.prediction or set(work.named) - work.made):
        return None
    counted, read = state.tally.channels if state.tally else (), state.source.corner()
    if counter.channel is None and len(counted) == 1 and read.pixels.shape[-1] > 1:
        return replace(counter, channel=channel_numbers(read).index(counted[0]))
    return counter


def _marked_blocks(work: Work, background: bool) -> Iterator[Window]:
    """The blocks in which a person gave pixels a class, or with `background` erased some."""
    teaching = [*work.classes, *[0] * background]
    for block in work.blocks:
        labels = work.state.labels.read(block)
        if np.isin(labels[work.marked(block, labels)], teaching).any():
            yield block


def _some(blocks: list[Window]) -> list[Window]:
    """Evenly spread blocks, few enough to hold in memory."""
    return blocks[:: 1 + (len(blocks) - 1) // MOST_BLOCKS] if blocks else []


def _example(
    state: ResultState, block: Window, marks: Array, is_marked: Array, objects: Array | None = None
) -> Example:
    """The example in a block: a whole image or frame, or of a tile the part around its marks."""
    source = state.source if objects is None else state.source.with_every_channel()
    if source.kind != "tiles":
        image = source.read((), source.in_space(block)[1])
        objects = None if objects is None else objects.reshape(image.shape)
        return Example(image, marks.reshape(image.shape), state.title, objects)
    boxes = ndimage.find_objects(is_marked.view(np.uint8))
    part = widened(boxes[0], MARGIN, marks.shape) if boxes else ()
    image = source.read(between(*np.add(corners(part), corners(block)[0])) if part else block)
    return Example(image, marks[part], state.title, None if objects is None else objects[part])
