"""Tells a person's work in a result from what was only predicted or cut."""

import math
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from segment import editing
from segment._runtime.arrays import Array
from segment.image.runs import Runs
from segment.image.windows import Window, shape_of, within
from segment.labels.base import LabelMap, looked_up
from segment.selection import (
    Classify,
    Confirm,
    Correct,
    Given,
    Keep,
    Merge,
    Repaint,
    Scribbles,
    Split,
)
from segment.state import ResultState


@dataclass(frozen=True, eq=False)
class Work:
    """What a person did to a result."""

    state: ResultState

    @property
    def exists(self) -> bool:
        selection = self.state.selection
        return bool(selection.edits) or isinstance(selection.request, Scribbles)

    @property
    def is_count(self) -> bool:
        return self.state.recipe.kind == "objects"

    @property
    def has_objects(self) -> bool:
        """Whether the regions stand for objects: they were counted, or drawn elsewhere."""
        selection = self.state.selection
        is_drawn = isinstance(selection.request, Given) and not selection.is_shared
        return self.is_count or (is_drawn and not selection.prediction)

    @cached_property
    def confirmed(self) -> list[Window]:
        """The parts that a person has confirmed."""
        edits, shape = self.state.selection.edits, self.state.source.shape
        return [edit.window(shape) for edit in edits if isinstance(edit, Confirm)]

    @cached_property
    def checked(self) -> list[Window]:
        """Where each object is right: the confirmed parts, or else all of a corrected count."""
        shaping = (Merge, Repaint, Split, Correct)
        edits = (edit for edit in self.state.selection.edits if not isinstance(edit, Keep))
        is_corrected = any(isinstance(edit, shaping) for edit in edits)
        if not self.has_objects:
            return []
        return self.confirmed or [Confirm().window(self.state.source.shape)] * is_corrected

    @cached_property
    def named(self) -> dict[int, str]:
        """The regions that a person put in a class. Naming a stroke's label names only that."""
        request, named = self.state.selection.request, self.state.selection.named
        spread = request.strokes.ids().tolist() if isinstance(request, Scribbles) else ()
        present = self.state.classes
        return {at: name for at, name in named.items() if at in present and at not in spread}

    @cached_property
    def accepted(self) -> dict[int, str]:
        """The predicted classes of the objects in the parts that were confirmed with those."""
        state, prediction = self.state, self.state.selection.prediction
        parts = [
            edit.window(state.source.shape)
            for edit in state.selection.edits
            if isinstance(edit, Confirm) and prediction and edit.model == prediction.model
        ]
        labels = self.labels_in(parts) - set(self.named)
        return {label: name for label, name in state.classes.items() if label in labels}

    def labels_in(self, parts: list[Window]) -> set[int]:
        """The regions that reach into some parts."""
        found: set[int] = set()
        for block in self.blocks:
            if (inside := covered(parts, block)).any():
                found.update(np.unique(self.state.labels.read(block)[inside]).tolist())
        return found - {0}

    @cached_property
    def unnamed(self) -> set[int]:
        """The regions that a person took out of their class."""
        edits = (edit for edit in self.state.selection.edits if isinstance(edit, Classify))
        labels = {label for edit in edits if not edit.name for label in edit.labels}
        return labels - set(self.classes)

    @cached_property
    def classes(self) -> dict[int, str]:
        """The class of each region that has one. A joint label without a name has none."""
        return self.state.classes if self.state.selection.is_shared else self.state.class_names

    @cached_property
    def made(self) -> set[int]:
        """The regions that are there only through an edit."""
        return self.state.selection.worked_on - set(self.before.ids.tolist())

    @cached_property
    def own(self) -> set[int]:
        """The regions whose whole shape is a person's, or has been accepted by one."""
        selection = self.state.selection
        own = {*self.named, *self.unnamed, *self.made}
        if self.is_count:
            own |= selection.worked_on
        for edit in selection.edits:
            if isinstance(edit, Merge):  # one within a class says no more than "this is one thing"
                kinds = {self._earlier_classes.get(label) for label in (edit.into, *edit.labels)}
                own |= {edit.into} if len(kinds) == 1 else set()
        brushed = set(self._painted.ids().tolist()) - set(self.classes)
        return (own | brushed) & set(self.state.labels.ids.tolist())

    @cached_property
    def before(self) -> LabelMap:
        """The labels before the edits, as far back as they are known."""
        selection = self.state.selection
        fixed = selection.edits[: selection.fixed]
        return self.state.unedited or editing.with_edits(self.state, fixed).labels

    @cached_property
    def blocks(self) -> list[Window]:
        return self.state.labels.blocks() if self.exists else []

    def marked(self, block: Window, labels: Array) -> Array:
        """Which pixels of a block, with these `labels`, have their class or none from a person."""
        is_marked = np.isin(labels, list(self.named)) | covered(self.confirmed, block)
        is_marked |= self._painted.crop(block).array() >= 0
        before = self.before.read(block)
        is_moved = (labels != before) & ~np.isin(labels, list(self.made))
        if is_moved.any():
            codes = {name: at for at, name in enumerate({*self._earlier_classes.values()}, 1)}
            table = {label: codes[name] for label, name in self._earlier_classes.items()}
            now, then = looked_up(labels, table), looked_up(before, table)
            is_marked |= is_moved & ((labels == 0) | ((now != then) & (now > 0)))
        return is_marked

    @cached_property
    def _earlier_classes(self) -> dict[int, str]:
        """The class of each label, also of those that edits have done away with."""
        return self.state.selection.first_classes | self.classes

    @cached_property
    def _painted(self) -> Runs:
        """The labels that strokes and brushes gave to pixels, 0 where they erased, and else −1."""
        shape, selection = self.state.source.shape, self.state.selection
        patches = []
        if isinstance(selection.request, Scribbles):
            patches.append(_as_patch(selection.request.strokes, shape))
        for edit in selection.edits:
            if isinstance(edit, Correct):
                patches.append(_as_patch(edit.strokes, shape))
            elif isinstance(edit, Keep):
                erased = np.where(edit.labels.values == 0, 0, -1)
                patches.append(Runs(shape, edit.labels.starts, erased))
            elif isinstance(edit, Repaint) and not edit.parent:
                patches.append(edit.labels)
        return reduce(Runs.patched, patches, Runs(shape, np.zeros(1, int), np.full(1, -1)))


def covered(parts: list[Window], block: Window) -> Array:
    """Return which pixels of a block lie in any of some parts."""
    inside = np.zeros(shape_of(block), bool)
    for part in parts:
        inside[within(part, block)] = True
    return inside


def _as_patch(strokes: Runs, shape: tuple[int, ...]) -> Runs:
    """Strokes with −1 where unmarked. Those on one frame of a time-lapse are on its first."""
    starts, values = strokes.starts, np.where(strokes.values > 0, strokes.values, -1)
    if (size := math.prod(strokes.shape)) < math.prod(shape):
        starts, values = np.append(starts, size), np.append(values, -1)
    return Runs(shape, starts, values)
