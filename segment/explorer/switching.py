"""Cuts an image by another recipe, and keeps what was done to it."""

import os
from dataclasses import replace
from functools import reduce

import numpy as np

from segment import cutting, editing
from segment.assay.steps import Assay
from segment.batch.earlier import SWITCHED
from segment.batch.settings import Settings
from segment.batch.work import recipe_for
from segment.errors import InputError, check_choice
from segment.explorer.actions import recut
from segment.image.runs import Runs
from segment.recipes import RECIPES, Recipe
from segment.selection import Classify, Confirm, Count, Given, Hints, Recut, Repaint, Request
from segment.state import ResultState


class Switcher:
    """A recipe comes back as it was left. One that is new takes the command's `settings`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._assay = Assay(**settings.assay)
        self._left: dict[str, tuple[Recipe, Request, int]] = {}

    def switched(self, old: ResultState, name: str) -> ResultState:
        check_choice(name, {*RECIPES, *self._left}, "recipe")
        if old.source.is_timed and old.selection.edits:
            raise InputError(
                "this time-lapse has edits, which another recipe would lose; undo them first"
            )
        counts = [edit.count for edit in old.selection.edits if isinstance(edit, Recut)]
        request = old.selection.request
        if isinstance(request, Given):  # those labels cannot be made again
            request = Count()
        self._assay = old.selection.assay or self._assay
        self._left[old.recipe.name] = old.recipe, request, counts[-1] if counts else 0

        recipe, request, count = self._left.get(name) or (self._recipe(old, name), Count(), 0)
        assay = self._assay if recipe and recipe.kind == "objects" else None
        fresh = cutting.cut(old.source, request, recipe, old.seed, assay=assay)
        new = _carried_over(old, recut(fresh, count) if count else fresh)
        return as_switched(replace(new, provenance=old.provenance))

    def _recipe(self, old: ResultState, name: str) -> Recipe | None:
        model = self._settings.model
        if model and name != self._settings.recipe and not os.path.exists(f"{model}/{name}.npz"):
            model = None
        return recipe_for(replace(self._settings, recipe=name, model=model), [old.source.corner()])


def as_switched(result: ResultState) -> ResultState:
    """A result that is no longer what its command gives, but that the same command reopens."""
    fingerprint = result.provenance.fingerprint
    fingerprint = fingerprint and SWITCHED + fingerprint.removeprefix(SWITCHED)
    provenance = replace(result.provenance, fingerprint=fingerprint, matching={}, undone=())
    return replace(result, provenance=provenance)


def _carried_over(old: ResultState, new: ResultState) -> ResultState:
    """A fresh cut with what was done to an earlier one: its edited regions, classes and clicks."""
    confirmed = [edit for edit in old.selection.edits if isinstance(edit, Confirm)]
    worked = old.labels.ids.tolist() if confirmed else sorted(old.selection.worked_on)
    kept = set(worked)
    classes = {label: name for label, name in old.classes.items() if label in kept}
    if old.selection.edits:
        labels, first = old.labels.read(), editing.fresh_label(new)
        was_labelled = editing.with_edits(old, ()).labels.read() > 0
        for edit in old.selection.edits:
            if isinstance(edit, Repaint):  # which may hold what was cleared under a third recipe
                was_labelled.put(edit.labels.marked(blank=-1)[0], True)
        is_cleared = (labels == 0) & was_labelled
        paint = np.where(
            np.isin(labels, worked), first + np.searchsorted(worked, labels), is_cleared - 1
        )
        if paint.max() >= 0:
            new = editing.edited(new, Repaint(Runs.of(paint)))
        for name in sorted(set(classes.values())):
            own = [
                first + index for index, label in enumerate(worked) if classes.get(label) == name
            ]
            new = editing.edited(new, Classify(tuple(own), name))
    new = reduce(editing.edited, confirmed, new)
    return new if old.selection.hints == Hints() else editing.edited(new, old.selection.hints)
