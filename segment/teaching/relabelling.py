"""Replaces what was predicted or cut in a result by a model's predictions, and keeps the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from segment import editing
from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.image.windows import Window, whole
from segment.labels.base import looked_up, patch_of
from segment.labels.nodes import commonest
from segment.learning.classes import FeatureCache
from segment.learning.model import ModelState
from segment.selection import Classify, Confirm, Edit, Hints, Keep, Repaint
from segment.state import ResultState
from segment.teaching.predicting import predicted, with_object_classes
from segment.teaching.work import Work


def can_relabel(state: ResultState, model: ModelState) -> bool:
    """Tell whether a model's result can hold a person's work: a count is no map of classes."""
    work = Work(state)
    if model.counter:
        return not work.exists or work.has_objects
    return not (work.is_count and work.checked and not work.named)


def relabelled(
    state: ResultState,
    model: ModelState,
    features: FeatureCache | None = None,
    fresh: Callable[[], ResultState] | None = None,
) -> ResultState:
    """Return a result with a model's predictions wherever a person has not decided.

    It may be saved in the place of the earlier one. `fresh` cuts the image with the model, by
    default as it was cut before.
    """
    if not can_relabel(state, model):
        kinds = ("regions", "counts") if model.counter else ("a count", "classes pixels")
        raise InputError("its corrections are to {}, and this model {}".format(*kinds))
    work, everything = Work(state), whole(state.source.shape)
    if model.counter and model.classifier and work.exists:
        model.check(state.source)
        state = reduce(editing.edited, _naming(work.accepted), state)
        decided = {*work.named, *work.accepted, *work.unnamed}
        return with_object_classes(state, model, features, decided)
    if everything in (work.checked if model.counter else work.confirmed):
        return state
    new = (fresh or partial(_cut_again, state, model, features))()
    new = replace(new, provenance=replace(state.provenance, matching={}, undone=()))
    return _carried_over(work, new) if work.exists else new


def _cut_again(state: ResultState, model: ModelState, features: FeatureCache | None) -> ResultState:
    cut = partial(predicted, state.source, model, state.seed, features)
    if model.counter:
        return cut(assay=state.selection.assay)
    return cut(recipe=state.recipe, solves=state.solves) if state.recipe.nests else cut()


def _carried_over(work: Work, new: ResultState) -> ResultState:
    """A fresh result with a person's work on an earlier one, as a few edits.

    The person's own regions come back whole. Pixels that were added to a predicted region join
    the region of that class which has taken its place.
    """
    old, shape = work.state, new.source.shape
    overlaps = _overlaps(work, new)
    own = work.own | work.labels_in(work.confirmed if work.is_count else [])
    heirs = _heirs(work, new, overlaps)
    extended = {label for _, labels in _marked_labels(work, own) for label in np.unique(labels)}
    orphans = sorted(extended - set(heirs) - {0, -1})
    first = editing.fresh_label(new)
    numbers = {int(label): first + at for at, label in enumerate([*sorted(own), *orphans])}
    kept = {label: numbers[label] for label in own}
    covered = _covered(own, overlaps) if new.recipe.kind == "objects" else []

    def own_regions() -> Iterator[tuple[Window, Array]]:
        for block in work.blocks:
            labels = old.labels.read(block)
            patch = looked_up(labels, kept, -1)
            is_erased = (labels == 0) & work.marked(block, labels)
            is_erased |= np.isin(new.labels.read(block), covered) & (patch < 0)
            yield block, np.where(is_erased, 0, patch)

    added = _added_pixels(work, own, new, heirs | numbers)
    patches = Keep(patch_of(shape, own_regions())), Repaint(patch_of(shape, added))
    edits: list[Edit] = [each for each in patches if each.labels.values.max() >= 0]

    given = {label: work.classes[label] for label in orphans if label in work.classes}
    given |= work.named | dict.fromkeys(work.unnamed & own, "")
    edits += _naming({numbers[label]: name for label, name in given.items()})
    edits += [edit for edit in old.selection.edits if isinstance(edit, Confirm)]
    edits += [old.selection.hints] * (old.selection.hints != Hints())
    new = _with_likeliest(work, new, overlaps, {at: kept[at] for at in own - set(given)})
    return editing.with_edits(new, edits)


def _naming(classes: dict[int, str]) -> list[Edit]:
    """The edits that put regions in these classes."""
    members = defaultdict(list)
    for label, name in classes.items():
        members[name].append(label)
    return [Classify(tuple(labels), name) for name, labels in members.items()]


def _marked_labels(work: Work, own: set[int]) -> Iterator[tuple[Window, Array]]:
    """For each block, the labels of the pixels that a person put in others' regions, else 0."""
    for block in work.blocks:
        labels = work.state.labels.read(block)
        yield block, labels * (work.marked(block, labels) & ~np.isin(labels, list(own)))


def _added_pixels(
    work: Work, own: set[int], new: ResultState, heirs: dict[int, int]
) -> Iterator[tuple[Window, Array]]:
    """For each block, the patch that puts those pixels in their class again.

    Where that is now predicted they join the region there, and elsewhere their own region's heir.
    """
    codes = {name: code for code, name in enumerate(set(work.classes.values()), 1)}
    before = {label: codes[name] for label, name in work.classes.items()}
    after = {label: codes.get(name, -1) for label, name in new.classes.items()}
    for block, labels in _marked_labels(work, own):
        there = new.labels.read(block)
        is_predicted = looked_up(labels, before) == looked_up(there, after, -1)
        yield block, np.where(is_predicted, there, looked_up(labels, heirs, -1))


def _overlaps(work: Work, new: ResultState) -> Array:
    """Three rows: earlier labels or −1 where erased, new labels, and the pixels that they share."""
    found = [np.empty((3, 0), np.int64)]
    for block in work.blocks:
        before, after = work.state.labels.read(block), new.labels.read(block)
        before[(before == 0) & work.marked(block, before)] = -1
        keys, areas = np.unique(before.astype(np.int64) << 32 | after, return_counts=True)
        found.append(np.stack([keys >> 32, keys & 0xFFFFFFFF, areas]))
    return np.hstack(found)


def _heirs(work: Work, new: ResultState, overlaps: Array) -> dict[int, int]:
    """For each earlier region, the new one of its class that covers most of it, if any does."""
    classes = new.classes
    is_alike = [work.classes.get(a, "") == classes.get(b) for a, b in overlaps[:2].T.tolist()]
    earlier, later, _ = commonest(*overlaps[:, np.array(is_alike, bool)])
    return dict(zip(earlier.tolist(), later.tolist(), strict=True))


def _covered(own: set[int], overlaps: Array) -> list[int]:
    """The new objects that lie mostly on a person's own, or where a person left none."""
    before, after, areas = overlaps
    labels, index = np.unique(after, return_inverse=True)
    taken = np.bincount(index, areas * np.isin(before, [-1, *own]))
    return list(labels[(2 * taken > np.bincount(index, areas)) & (labels > 0)].tolist())


def _with_likeliest(
    work: Work, new: ResultState, overlaps: Array, labels: dict[int, int]
) -> ResultState:
    """A result that predicts a class for regions that are to come back under new `labels`.

    Each takes the class that most of its pixels have now.
    """
    prediction = new.selection.prediction
    if not prediction or not labels:
        return new
    before, after, areas = overlaps[:, np.isin(overlaps[0], list(labels))]
    places = dict(zip(prediction.labels.tolist(), prediction.places.tolist(), strict=True))
    earlier, likeliest, _ = commonest(before, looked_up(after, places), areas)
    prediction = replace(
        prediction,
        labels=np.append(prediction.labels, looked_up(earlier[likeliest > 0], labels)),
        places=np.append(prediction.places, likeliest[likeliest > 0]),
    )
    return replace(new, selection=replace(new.selection, prediction=prediction))
