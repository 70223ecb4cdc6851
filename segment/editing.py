"""Makes edits to a result of any kind, replays them, and undoes them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import ndimage

from segment import pipeline
from segment._runtime.arrays import as_numbers
from segment._runtime.blas import serial_blas
from segment.assay.steps import Assay
from segment.errors import InputError, warn
from segment.image.runs import Runs
from segment.image.windows import Window, between, whole
from segment.labels.base import ArrayLabels, LabelMap, patch_between, renumbered
from segment.labels.nuclei import NuclearLabels
from segment.objects.adding import ObjectFinder
from segment.objects.builder import Objects
from segment.partition.strokes import Stroke, joined, separate
from segment.recipes import RECIPES
from segment.selection import (
    AddCell,
    Classify,
    Confirm,
    Correct,
    Count,
    Edit,
    Given,
    GraphEdit,
    Merge,
    Repaint,
    Selection,
    Split,
)
from segment.state import ResultState
from segment.support import require
from segment.tags import to_plain

HIGHEST_LABEL = 2**31 - 1
LONGEST_CLASS = 200
HISTORY = 16  # label maps that are kept for undoing; earlier ones are made again
MOST_SPLIT_PIXELS = 20_000  # in a region that is split on a pixel graph


def edited(state: ResultState, edit: Edit) -> ResultState:
    """A result with one more edit.

    One that needs the graph is kept as the repaint that it comes to, so that it replays without
    solving again. Nested regions are the exception, as their graph is saved with them.
    """
    result = _replayed(state, edit)
    if isinstance(edit, GraphEdit) and not state.recipe.nests:
        patch = patch_between(state.labels, [(whole(state.source.shape), result.labels.read())])
        return replace(result, selection=state.selection.then(Repaint(patch, edit.parent)))
    return result


def with_edits(state: ResultState, edits: Sequence[Edit]) -> ResultState:
    """The same cut with other edits, which are made from the earliest labels that are known."""
    fixed, labels = state.selection.fixed, state.unedited
    if to_plain(edits[:fixed], Runs.digest) != to_plain(state.selection.edits[:fixed], Runs.digest):
        if not state.can_replay:
            raise InputError("the labels before this edit were not kept, so it cannot be undone")
        fixed, labels = 0, None
    labels = labels or pipeline.select(state.solved, state.selection.request, state.source)
    selection = replace(state.selection, edits=tuple(edits[:fixed]), fixed=fixed)
    start = replace(state, selection=selection, labels=labels, unedited=labels, history=())
    return reduce(_replayed, edits[fixed:], start)


def undo(state: ResultState) -> ResultState:
    edits = state.selection.edits
    if not edits:
        raise InputError("there is no edit to undo")
    undone = state.provenance.undone
    if not undone or undone[-1][len(edits) - 1 :][:1] != edits[-1:]:
        state = replace(state, provenance=replace(state.provenance, undone=(*undone, edits)))
    if not state.history:
        return with_edits(state, edits[:-1])
    selection = replace(state.selection, edits=edits[:-1])
    return replace(state, selection=selection, labels=state.history[-1], history=state.history[:-1])


def merge(state: ResultState, labels: Iterable[int], index: int | None = None) -> ResultState:
    """Give regions the first one's number; in a time-lapse, in the frame `index` or else in all."""
    into, *rest = dict.fromkeys(_checked(state, labels))
    if not rest:
        raise InputError("a merge takes at least two different labels")
    result = _renumbered(state, tuple(rest), into, index)
    before, kept = state.selection.classes, result.selection.classes.get(into)
    if lost := sorted({before[label] for label in rest if before.get(label, kept) != kept}):
        names = " or ".join(f"“{name}”" for name in lost)
        outcome = f"is of the class “{kept}”, not" if kept else "has no class, and is not"
        warn(f"the merged region {outcome} {names}")
    return result


def remove(state: ResultState, labels: Iterable[int], index: int | None = None) -> ResultState:
    """Clear regions to 0; in a time-lapse, in the frame `index` or else in all."""
    return _renumbered(state, _checked(state, labels), 0, index)


def classify(state: ResultState, labels: Any, name: str) -> ResultState:
    name = class_name(name)
    return edited(state, Classify(_checked(state, np.ravel(labels).tolist()), name))


def confirm(state: ResultState, box: Any = None) -> ResultState:
    """Note that a person found a result right: all of it, or within two corners."""
    model = state.selection.prediction.model if state.selection.prediction else ""
    if box is None:
        return edited(state, Confirm(None, model))
    shape, ends = state.source.shape, as_numbers(box, "box").ravel()
    if len(ends) != 2 * len(shape) or not np.isfinite(ends).all():
        raise InputError(
            f"a box is two corners, each with a number for each of {state.source.axes}"
        )
    first, last = np.rint(ends).reshape(2, -1).clip(0, shape).astype(int)
    if np.any(first >= last):
        raise InputError("the box is empty, or lies outside the image")
    return edited(state, Confirm((*first.tolist(), *last.tolist()), model))


def class_name(name: Any) -> str:
    """A checked name for a class, less the spaces around it."""
    if not isinstance(name, str) or len(name) > LONGEST_CLASS or not name.isprintable():
        raise InputError(f"a class's name is text on one line, of up to {LONGEST_CLASS} letters")
    return name.strip()


def split(state: ResultState, label: int, index: int | None = None) -> ResultState:
    """Divide a region in two; in a time-lapse, in the frame `index`."""
    require("split", *state.kinds)
    if state.source.is_timed or index is not None:
        if index is None:
            raise InputError("say in which frame to split it, with frame=")
        return _with_frames(state, {index: split(frame(state, index), label)}, label)
    (label,), fresh = _checked(state, [label]), fresh_label(state)
    if state.nuclei:
        return edited(state, _split_cell(state, state.nuclei, label, fresh))
    if state.solved.partition.can_halve(state.node_labels.of_nodes == label):
        return edited(state, Split(label, fresh))
    return edited(state, _split_by_pixels(state, label, fresh))


def correct(state: ResultState, strokes: Runs) -> ResultState:
    """Let strokes take parts of the regions that they touch; in a time-lapse, frame by frame."""
    if state.source.is_timed:
        frames = {}
        for index in np.unique(strokes.marked()[0] // math.prod(state.source.space)).tolist():
            own = replace(strokes.crop(frame_window(state, index)), shape=state.source.space)
            frames[index] = correct(frame(state, index), own)
        return _with_frames(state, frames)
    if isinstance(state.recipe.graph, Objects):
        return edited(state, Repaint(_corrected_objects(state, state.recipe.graph, strokes)))
    require("correct", *state.kinds)
    if state.labels.at(strokes.marked()[0]).all():
        return edited(state, Correct(strokes))
    # A dab that starts a new region on the background spares the regions that it overlaps.
    marks = [
        each.on(0) if each.is_dab and not each.host and each.label not in state.labels.ids else each
        for each in separate(strokes, state.labels)
    ]
    return edited(state, Correct(joined(marks, strokes.shape)))


def add(state: ResultState, point: Sequence[Any], label: int | None = None) -> ResultState:
    """Give the object under a point a new number, or the `label` given."""
    source = state.source
    are_numbers = all(isinstance(each, Real) and math.isfinite(each) for each in point)
    if not are_numbers or len(point) != len(source.shape):
        raise InputError(f"a point needs a number for each of the axes {source.axes}")
    place = np.floor(point).astype(int)
    if np.any((place < 0) | (place >= source.shape)):
        raise InputError(f"the point {tuple(place.tolist())} lies outside the image")
    mask = source.read(*source.in_space(between(place, place + 1))).mask
    if mask is not None and not mask.any():
        raise InputError(f"the point {tuple(place.tolist())} lies outside the mask")
    pixel = np.ravel_multi_index(tuple(place[:, None]), source.shape)
    label = label or fresh_label(state)
    if state.nuclei:
        return edited(state, _added_cell(state, state.nuclei, place, label))
    result = correct(state, Runs.of_pixels(source.shape, pixel, np.array([label])))
    edit, host = result.selection.edits[-1], state.labels.at(pixel)[0]
    if host and isinstance(edit, Repaint) and len(edit.labels.marked(blank=-1)[0]) <= 1:
        raise InputError(f"that point lies in region {host} already; split it if it is two")
    return result


def frame_window(state: ResultState, index: int) -> Window:
    return (slice(index, index + 1), *whole(state.source.space))


def frame(state: ResultState, index: int) -> ResultState:
    """One frame of a time-lapse, with its labels and their classes, as a result of its own."""
    _check_frame(state, index)
    labels = ArrayLabels(Runs.of(state.labels.read(frame_window(state, index))[0]))
    prediction, assay = state.selection.prediction, state.selection.assay
    first, classes = prediction.classes if prediction else {}, state.selection.classes
    named = [
        Classify((each,), classes.get(each, ""))
        for each in labels.ids.tolist()
        if each in state.selection.named or classes.get(each) != first.get(each)
    ]
    numbers = state.class_numbers().items() if classes else ()
    request = Given(fresh_label(state) - 1, numbers=tuple(numbers), crowds=state.selection.crowds)
    selection = Selection(request, tuple(named), len(named), assay=assay, prediction=prediction)
    nuclei = state.nuclei and ArrayLabels(Runs.of(state.nuclei.read(frame_window(state, index))[0]))
    result = ResultState(
        state.source.one_frame(index), state.recipe, state.seed, selection, labels, labels
    )
    return replace(result, tally=state.tally, found_nuclei=nuclei)


def fresh_label(state: ResultState) -> int:
    """A number that no region has, or had a class under: the next, or else the lowest free one."""
    request, ids = state.selection.request, state.labels.ids
    taken = [request.count if isinstance(request, Given) else 0, *state.selection.classes]
    if (highest := max(int(ids.max(initial=0)), *taken)) < HIGHEST_LABEL:
        return highest + 1
    return int(np.setdiff1d(np.arange(1, len(ids) + len(taken) + 2), np.r_[ids, taken])[0])


def _replayed(state: ResultState, edit: Edit) -> ResultState:
    labels: LabelMap
    if isinstance(edit, GraphEdit):
        with serial_blas():
            labels = edit.resolve(state.solved.partition, state.node_labels, state.seed)
    else:
        labels = edit.apply(state.labels)
    history = (*state.history, state.labels)[-HISTORY:]
    return replace(state, selection=state.selection.then(edit), labels=labels, history=history)


def _checked(state: ResultState, labels: Iterable[Any]) -> tuple[int, ...]:
    labels, ids = tuple(labels), state.labels.ids
    for label in labels:
        is_whole = isinstance(label, Integral) and not isinstance(label, bool)
        if not is_whole or not 0 < label <= HIGHEST_LABEL or label not in ids:
            raise InputError(f"there is no region {label!r}")
    return tuple(map(int, labels))


def _renumbered(
    state: ResultState, labels: tuple[int, ...], into: int, index: int | None
) -> ResultState:
    if index is None:
        return edited(state, Merge(labels, into))
    _check_frame(state, index)
    window = frame_window(state, index)
    if not np.isin(labels, state.labels.ids_near(window)).any():
        raise InputError(f"region {labels[0]} is not in that frame")
    after = renumbered(state.labels.read(window), labels, into)
    return edited(state, Repaint(patch_between(state.labels, [(window, after)])))


def _check_frame(state: ResultState, index: Any) -> None:
    require("frame", state.source.kind)
    count = state.source.shape[0]
    if isinstance(index, bool) or not isinstance(index, Integral) or not 0 <= int(index) < count:
        raise InputError(f"there is no frame {index!r}: it has {count}, from 0")


def _corrected_objects(state: ResultState, builder: Objects, strokes: Runs) -> Runs:
    """The patch that strokes make in a field of objects.

    A click off its label's own object takes the object under it. Any other stroke spreads on the
    graph, but only within the object under its middle, so that a graze swallows no neighbour.
    """
    source, finder = state.source, None
    if source.kind == "whole":
        builder = state.solves.objects = state.solves.objects or builder.fitted_to(source.read())
    separated = list(separate(strokes, state.labels))
    labels = state.labels.repainted(joined(separated, source.shape, blank=-1))
    painted: list[Stroke] = []
    spreading: list[Stroke] = []
    for stroke in separated:
        if finder is None or source.kind == "tiles":
            finder = ObjectFinder.near(stroke.middle, source, state.labels, builder)
        is_new = stroke.label not in state.labels.ids
        is_apart = not stroke.host and stroke.label not in stroke.under
        if (is_new or is_apart) and finder.is_click(stroke):
            painted.append(finder.fit(stroke, labels))
            labels = labels.repainted(joined(painted[-1:], source.shape, blank=-1))
        else:
            painted.append(stroke)
            spreading.append(stroke.on(stroke.host))
    patch = joined(painted, source.shape, blank=-1)
    if spreading and source.kind == "whole":
        spread = _replayed(state, Correct(joined(spreading, source.shape))).labels.read()
        return patch_between(state.labels, [(whole(source.shape), spread)]).patched(patch)
    return patch


def _of_nuclei(state: ResultState, nuclei: LabelMap) -> ResultState:
    """A result of cells as one of their nuclei, on which edits act as on any objects."""
    return replace(state, labels=NuclearLabels(state.labels, nuclei), found_nuclei=None)


def _added_cell(state: ResultState, nuclei: LabelMap, place: Any, label: int) -> AddCell:
    """Find the nucleus under a point, and grow it as the others were."""
    from segment.assay.edits import cell_around

    found: Any = add(_of_nuclei(state, nuclei), place.tolist(), label).selection.edits[-1]
    with_it = NuclearLabels(state.labels, nuclei).repainted(found.labels)
    cell = cell_around(with_it, label, place, state.source, state.selection.assay or Assay())
    return AddCell(found.labels.patched(cell), nucleus=found.labels)


def _split_cell(state: ResultState, nuclei: LabelMap, label: int, fresh: int) -> Repaint:
    """Part a cell's nuclei, or split its only one, and share its cytoplasm between the two."""
    from segment.assay.edits import shared_out

    inner = _of_nuclei(state, nuclei)
    if np.count_nonzero(inner.labels.read() == label) < 2:
        return _split_by_pixels(state, label, fresh)
    halves = split(inner, label).labels
    return Repaint(shared_out(state.labels, halves, label, state.source.corner().steps), label)


def _with_frames(
    state: ResultState, frames: dict[int, ResultState], parent: int = 0
) -> ResultState:
    """A time-lapse in which some frames are repainted with the labels of their own results."""
    after = ((frame_window(state, at), each.labels.read()[None]) for at, each in frames.items())
    return edited(state, Repaint(patch_between(state.labels, after), int(parent)))


def _split_by_pixels(state: ResultState, label: int, fresh: int) -> Repaint:
    """Split a region whose nodes are too few to tell how, by a two-way cut of its own pixels."""
    inside = state.labels.read() == label
    if np.count_nonzero(inside) < 2:
        raise InputError(f"region {label} is a single pixel")
    box = ndimage.find_objects(inside.view(np.uint8))[0]
    window = tuple(slice(max(span.start - 2, 0), span.stop + 2) for span in box)
    piece = replace(state.source.read().read(window), mask=inside[window])
    recipe = RECIPES["shi-malik" if piece.n_pixels < MOST_SPLIT_PIXELS else "intensity"]
    halves = pipeline.select(pipeline.solve(piece, recipe, state.seed, Count(2)), Count(2))
    patch = np.full(inside.shape, -1, np.int32)
    patch[window][halves.paint() == 2] = fresh
    return Repaint(Runs.of(patch), label)
