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
from segment.learning.numbers import BACKGROUND, Wishes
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
    classes = _classes_of(work) if work.exists else {}
    return bool(classes) and any(marks.any() for _, marks in _marks(work, classes, work.blocks))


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
        marks[np.isin(marks, state.selection.crowds)] = UNMARKED
        example = _example(state, block, marks, marks != UNMARKED)
        marks = within_mask(example.labels, example.image, "objects")
        yield Lesson(replace(example, labels=marks), Channels.of(state.source))


def _of_classes(work: Work, background: bool) -> Iterator[Lesson]:
    state, counter = work.state, _counter_of(work)
    wishes = _classes_of(work, background)
    found = [(at, set(np.unique(marks)) - {0}) for at, marks in _marks(work, wishes, work.blocks)]
    blocks = _some([block for block, places in found if places])
    for place in range(1, len(wishes) + 1):  # so that a rare class is not passed over
        own = [block for block, places in found if place in places]
        blocks += [] if any(block in blocks for block in own) else own[:1]
    for block, marks in _marks(work, wishes, blocks):
        objects = state.labels.read(block) if counter else None
        example = _example(state, block, marks, marks > 0, objects)
        example = replace(example, labels=within_mask(example.labels, example.image, "classes"))
        yield Lesson(example, Channels.of(state.source), wishes, counter, state.selection.assay)


def _classes_of(work: Work, background: bool = False) -> Wishes:
    """The classes that a result may teach. Counted objects have no background among theirs."""
    wishes = work.state.class_wishes | ({BACKGROUND: 0} if background else {})
    if work.state.selection.is_shared or _counter_of(work):
        kept = {*work.classes.values(), *[BACKGROUND] * (background and not work.is_count)}
        return {name: number for name, number in wishes.items() if name in kept}
    return wishes


def _marks(work: Work, classes: Wishes, blocks: list[Window]) -> Iterator[tuple[Window, Array]]:
    """For each block, the place from 1 in `classes` of the class that a person gave each pixel."""
    places = {name: place for place, name in enumerate(classes, 1)}
    is_of_objects = _counter_of(work) is not None
    # A stroke on an object's rim tells nothing of its class, and a crowd is no one object.
    taught = work.named | work.accepted if is_of_objects else work.classes
    crowds = work.state.selection.crowds if is_of_objects else ()
    table = {label: places[name] for label, name in taught.items() if label not in crowds}
    for block in blocks:
        labels = work.state.labels.read(block)
        marks = looked_up(labels, table)
        is_marked = marks > 0 if is_of_objects else work.marked(block, labels)
        if classes.get(BACKGROUND) == 0 and work.state.selection.prediction:
            marks[labels == 0] = places[BACKGROUND]
        elif classes.get(BACKGROUND) == 0:
            is_marked |= marks == 0
            marks[marks == 0] = places[BACKGROUND]
        yield block, marks * is_marked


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
