"""The edit that each of the page's actions stands for."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segment import editing
from segment.cutout.hints import as_hints
from segment.errors import InputError, check_count
from segment.explorer.brush import Action, brushed, marked_pixels
from segment.explorer.marks import marked, unmarked
from segment.selection import Hints, Recut
from segment.state import ResultState

# What each action is called in a note.
NOUNS = {
    "merge": "a merge",
    "remove": "a deletion",
    "split": "a split",
    "classify": "a class",
    "add": "a new object",
    "brush": "a brush stroke",
    "erase": "an erasure",
    "mark": "a mark",
    "unmark": "the rubbing out of a mark",
    "confirm": "a confirmation",
    "recut": "a move of the slider",
    "hints": "a cut-out's click",
    "recipe": "a change of recipe",
}


def acted(result: ResultState, action: Action, labels: Sequence[int]) -> ResultState:
    """The result after an action on the regions `labels`, which are those that were selected."""
    source, frame = result.source, None
    if source.is_timed:
        frame = action["plane"] // math.prod(source.space[:-2])
    scope = None if action.get("scope") == "track" else frame
    if action["action"] in ("merge", "remove", "split", "classify") and not labels:
        raise InputError("no region is selected")
    match action["action"]:
        case "merge":
            return editing.merge(result, labels, scope)
        case "remove":
            return editing.remove(result, labels, scope)
        case "split":
            return editing.split(result, labels[0], frame)
        case "classify":
            return editing.classify(result, labels, action["name"])
        case "add":
            depth = np.unravel_index(action["plane"], source.shape[:-2]) if source.shape[2:] else ()
            return editing.add(result, [*depth, *action["points"][0]], next(iter(labels), None))
        case "brush":
            return brushed(result, action, labels[0] if labels else editing.fresh_label(result))
        case "erase":
            return brushed(result, action, 0)
        case "mark":
            return marked(result, marked_pixels(result, action), action["name"])
        case "unmark":
            return unmarked(result, marked_pixels(result, action))
        case "confirm":
            return editing.confirm(result)
        case "recut":
            return recut(result, action["count"])
        case "hints":
            points = action["inside"], action["outside"]
            hints = as_hints(source.read(), *points, action["box"], None)
            return editing.edited(_less_last(result, Hints), hints)
    raise InputError(f"unknown action {action['action']!r}")


def recut(result: ResultState, count: int) -> ResultState:
    """The hierarchy's regions at a count, around those that were worked on."""
    check_count(count, "the count", result.solved.hierarchy.n_leaves, "parts")
    earlier = _less_last(result, Recut)
    edit = Recut(count, tuple(sorted(earlier.selection.worked_on)))
    return replace(editing.edited(earlier, edit), history=())


def _less_last(result: ResultState, kind: type) -> ResultState:
    """A result without its last edit, if the next of that kind would overrule it. Labels stay."""
    edits = result.selection.edits
    if len(edits) == result.selection.fixed or not isinstance(edits[-1], kind):
        return result
    selection = replace(result.selection, edits=edits[:-1])
    return replace(result, selection=selection, history=())
