"""The edit that each of the page's actions stands for."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageDraw

from segment import editing
from segment.cutout.hints import as_hints
from segment.errors import InputError, check_count
from segment.image.runs import Runs
from segment.selection import Classify, Hints, Recut, Repaint
from segment.state import ResultState

Action = Mapping[str, Any]


def acted(result: ResultState, action: Action) -> ResultState:
    labels = action.get("labels", [])
    match action["action"]:
        case "merge":
            return editing.merge(result, labels)
        case "remove":
            return editing.remove(result, labels)
        case "split":
            depth = math.prod(result.source.space[:-2])
            frame = action["plane"] // depth if result.source.is_timed else None
            return editing.split(result, labels[0], frame)
        case "classify":
            return editing.classify(result, labels, action["name"])
        case "brush":
            return _brushed(result, action)
        case "recut":
            count = check_count(
                action["count"], "the count", result.solved.hierarchy.n_leaves, "parts"
            )
            earlier = _less_last(result, Recut)
            recut = Recut(count, tuple(sorted(earlier.selection.worked_on)))
            return replace(editing.edited(earlier, recut), history=())
        case "hints":
            points = action["inside"], action["outside"]
            hints = as_hints(result.source.read(), *points, action["box"], None)
            return editing.edited(_less_last(result, Hints), hints)
    raise InputError(f"unknown action {action['action']!r}")


def _less_last(result: ResultState, kind: type) -> ResultState:
    """A result without its last edit, if the next of that kind would overrule it. Labels stay."""
    edits = result.selection.edits
    if len(edits) == result.selection.fixed or not isinstance(edits[-1], kind):
        return result
    selection = replace(result.selection, edits=edits[:-1])
    return replace(result, selection=selection, history=())


def _brushed(result: ResultState, action: Action) -> ResultState:
    """A stroke takes the `label` given, where 0 erases, or else a new one."""
    shape, mask = result.source.shape, result.source.mask
    pixels = stroke_pixels(np.array(action["points"], float), float(action["radius"]), shape[-2:])
    pixels += range(math.prod(shape[:-2]))[action["plane"]] * math.prod(shape[-2:])
    pixels = pixels if mask is None else pixels[mask.take(pixels)]
    if not len(pixels):
        raise InputError("the stroke lies outside the picture")
    label = editing.fresh_label(result) if action["label"] is None else action["label"]
    values = np.full(len(pixels), label and check_count(label, "a label", 2**31 - 1))
    if label and action["snaps"]:
        return editing.correct(result, Runs.of_pixels(shape, pixels, values))
    return editing.edited(result, Repaint(Runs.of_pixels(shape, pixels, values, blank=-1)))


def stroke_pixels(points: np.ndarray, radius: float, shape: tuple[int, ...]) -> np.ndarray:
    """The flat indices, in order, within `radius` of a path of (row, column) points."""
    radius = min(max(radius, 0.5), max(shape))
    points = np.floor(points.clip(-radius - 1, np.add(shape, radius)))
    low = np.clip(points.min(axis=0) - radius - 1, 0, shape).astype(int)
    high = np.clip(points.max(axis=0) + radius + 2, 0, shape).astype(int)
    canvas = PIL.Image.new("L", tuple(np.maximum(high - low, 1)[::-1].tolist()))
    pen, path, reach = PIL.ImageDraw.Draw(canvas), (points - low)[:, ::-1], radius - 0.5
    pen.line(path.ravel().tolist() + path[-1].tolist(), 1, max(round(2 * radius), 1))
    for x, y in path:
        pen.ellipse((x - reach, y - reach, x + reach, y + reach), 1)
    marked = np.flatnonzero(np.asarray(canvas).view(bool)[: high[0] - low[0], : high[1] - low[1]])
    rows, columns = np.divmod(marked, canvas.width)
    return (rows + low[0]) * shape[1] + columns + low[1]


def carried_over(old: ResultState, new: ResultState) -> ResultState:
    """A fresh cut with what was done to an earlier one: its edited regions, classes and clicks."""
    worked, classes = sorted(old.selection.worked_on), old.classes
    if old.source.is_timed and old.selection.edits:
        raise InputError(
            "this time-lapse has edits, which another recipe would lose; undo them first"
        )
    if old.selection.edits:
        labels, first = old.labels.read(), editing.fresh_label(new)
        is_cleared = (labels == 0) & (editing.with_edits(old, ()).labels.read() > 0)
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
    return new if old.selection.hints == Hints() else editing.edited(new, old.selection.hints)
