"""The marks that teach classes: painting one, rubbing it out again, and accepting them all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segment import editing
from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.image.runs import Runs
from segment.selection import Classify, Confirm, Edit, Repaint
from segment.state import ResultState
from segment.teaching.work import Work


def is_confirmed(edits: Sequence[Edit]) -> bool:
    """Whether a person has found all of a result right, and not just a box of it."""
    return any(isinstance(edit, Confirm) and edit.box is None for edit in edits)


def marked(result: ResultState, pixels: Array, name: str) -> ResultState:
    """A result in which some flat `pixels` are a new region of a class."""
    if not editing.class_name(name):
        raise InputError("name a class first, and then paint it")
    label = editing.fresh_label(result)
    patch = Runs.of_pixels(result.source.shape, pixels, np.full(len(pixels), label), blank=-1)
    return editing.classify(editing.edited(result, Repaint(patch)), label, name)


def unmarked(result: ResultState, pixels: Array) -> ResultState:
    """A result as if no class had been painted on some pixels, or given to the regions there.

    The earlier edits are rewritten, since an erasure would itself count as a person's word.
    """
    work, selection = Work(result), result.selection
    touched = set(np.unique(result.labels.at(pixels)).tolist()) & set(work.named)
    # Where a model classes counted objects, one that was added stays, and only loses its class.
    painted = set() if work.is_count and selection.prediction else work.made & set(work.named)
    rubbed = Runs.of_pixels(result.source.shape, pixels, np.ones(len(pixels), int))
    fixed, later = selection.edits[: selection.fixed], selection.edits[selection.fixed :]
    edits = [_less_paint(edit, rubbed, painted) for edit in later]
    left = {at for edit in edits if isinstance(edit, Repaint) for at in edit.labels.ids().tolist()}
    unnamed = (touched - painted) | (painted - left)
    kept = [each for edit in edits if (each := _less_names(edit, unnamed))]
    if len(kept) == len(later) and all(
        one is other for one, other in zip(kept, later, strict=True)
    ):
        raise InputError(
            "there is no mark of yours there to rub out; paint the right class instead"
        )
    return editing.with_edits(result, (*fixed, *kept))


def _less_paint(edit: Edit, rubbed: Runs, labels: set[int]) -> Edit:
    """An edit that paints none of these labels where `rubbed` is 1."""
    if not isinstance(edit, Repaint) or edit.parent:
        return edit
    patch = edit.labels
    starts = np.union1d(patch.starts, rubbed.starts)
    values, is_rubbed = (
        each.values[np.searchsorted(each.starts, starts, "right") - 1] for each in (patch, rubbed)
    )
    if not (is_gone := (is_rubbed > 0) & np.isin(values, list(labels))).any():
        return edit
    return replace(edit, labels=Runs(patch.shape, starts, np.where(is_gone, np.int32(-1), values)))


def _less_names(edit: Edit, labels: set[int]) -> Edit | None:
    """An edit that names none of these labels, or None if it then does nothing."""
    if isinstance(edit, Classify) and not labels.isdisjoint(edit.labels):
        others = tuple(label for label in edit.labels if label not in labels)
        return replace(edit, labels=others) if others else None
    return None if isinstance(edit, Repaint) and edit.labels.values.max() < 0 else edit
