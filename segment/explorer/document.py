"""One image that is open in the explorer: its result, its history and its files."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from segment import editing
from segment.batch.settings import Settings
from segment.errors import InputError, warn
from segment.explorer.actions import NOUNS, acted
from segment.explorer.autosaver import Autosaver
from segment.explorer.brush import Action, marked_pixels
from segment.explorer.downloads import kinds_for
from segment.explorer.switching import Switcher
from segment.explorer.views import FrameView, LabelView, Message, NodeView
from segment.state import ResultState
from segment.support import require

MOST_UNDOS = 200  # held ready; earlier edits are undone by making the rest again

# A selected region: the flat index of one of its pixels, or the id of the request that made it.
Pick = int | str


@dataclass(frozen=True)
class Step:
    """A result in the history, with the kind of edit that led to it and the tab that made that.

    `cut` changes with each solve.
    """

    result: ResultState
    view: LabelView
    cut: str
    noun: str = "an earlier edit"
    tab: str | None = None

    @classmethod
    def of_cut(cls, result: ResultState) -> "Step":
        """With its graph solved, if that can be done."""
        require("explore", *result.kinds)
        try:
            view = FrameView(result) if result.source.is_timed else NodeView(result)
        except InputError as error:
            warn(f"{error}. Until then, regions can be merged, deleted and named")
            return cls(result, LabelView(result), uuid.uuid4().hex)
        return cls(result, view, uuid.uuid4().hex)


class Document:
    """An image's edits. It is for one thread at a time."""

    def __init__(
        self, result: ResultState, autosaver: Autosaver | None, settings: Settings
    ) -> None:
        self._now, self.autosaver = Step.of_cut(result), autosaver
        self._switcher = Switcher(settings)
        self._past: list[Step] = []
        self._future: list[Step] = []
        self._made: dict[str, int] = {}  # a pixel of each new region, by its request's id

    @property
    def result(self) -> ResultState:
        return self._now.result

    @property
    def view(self) -> LabelView:
        return self._now.view

    def act(self, action: Action) -> str:
        """Make an edit, or undo or redo one. Returns what other tabs should be told, or ""."""
        now = self._now
        if action["action"] == "undo":
            earlier = self._past[-1] if self._past else None
            self._go(earlier or Step(editing.undo(now.result), now.view, now.cut))
            self._past, self._future = self._past[:-1], [*self._future, now]
            if now.tab not in (None, action["tab"]):
                warn(f"That undid {now.noun} from another tab. Redo brings it back")
            return f"Another tab undid {now.noun}. Redo brings it back"
        if action["action"] == "redo":
            if not self._future:
                raise InputError("there is nothing to redo")
            self._go(self._future[-1])
            self._past, self._future = [*self._past, now], self._future[:-1]
            return f"Another tab redid {self._now.noun}"
        step = self._after(action)
        self._go(replace(step, noun=NOUNS[action["action"]], tab=action["tab"]))
        self._past, self._future = [*self._past[-MOST_UNDOS:], now], []
        return ""

    def relabel(self, result: ResultState) -> None:
        """Go on to a model's labels, as a step that can be undone."""
        now = self._now
        has_same_graph = result.solves is now.result.solves and result.recipe == now.result.recipe
        step = replace(now, result=result) if has_same_graph else Step.of_cut(result)
        self._go(replace(step, noun="the model's labels", tab=None))
        self._past, self._future = [*self._past[-MOST_UNDOS:], now], []

    def _after(self, action: Action) -> Step:
        if action["action"] == "recipe":
            return Step.of_cut(self._switcher.switched(self.result, action["name"]))
        labels = [label for _, label in self.located(action.get("picks", ()))]
        if 0 in labels:
            raise InputError("the selected region is no longer there, so nothing was changed")
        result = acted(self.result, action, labels)
        if action["action"] in ("add", "brush") and not labels:
            pixels = marked_pixels(result, action)
            pixels = pixels[result.labels.at(pixels) == editing.fresh_label(self.result)]
            self._made[action["id"]] = int(pixels[len(pixels) // 2]) if len(pixels) else -1
        return replace(self._now, result=result)

    def _go(self, step: Step) -> None:
        is_relabelled = step.result.selection.prediction is not self.result.selection.prediction
        if self.autosaver:
            self.autosaver.keep(step.result, at_once=is_relabelled or step.cut != self._now.cut)
        self._now = step

    def located(self, picks: Sequence[Pick]) -> list[tuple[int, int]]:
        """Each pick's pixel, and the label that it has now. A region that was never made has 0."""
        pixels = [self._made.get(each, -1) if isinstance(each, str) else each for each in picks]
        known = np.array([pixel for pixel in pixels if pixel >= 0], np.intp)
        labels = iter(self.result.labels.at(known).tolist() if len(known) else ())
        return [(pixel, next(labels) if pixel >= 0 else 0) for pixel in pixels]

    def _subject(self) -> Message | None:
        if self.view.planes == 1 and isinstance(self.view, NodeView):
            try:
                return self.view.subject(self.result)
            except InputError as error:
                warn(str(error))
        return None

    def message(self, request: dict[str, Any]) -> Message:
        """Its state, where the page's selection is now, and its scene unless the page has that."""
        planes, plane = self.view.planes, request.get("plane")
        source = self.result.source
        first = planes // (source.shape[0] if source.is_timed else 1) // 2
        plane = first if plane is None else min(max(int(plane), 0), planes - 1)
        saved = 0 if self.result.can_replay else self.result.selection.fixed
        key = f"{self._now.cut} {plane}"
        state = self.view.state(self.result, plane) | {
            "key": key,
            "canUndo": bool(self._past or len(self.result.selection.edits) > saved),
            "canRedo": bool(self._future),
            "subject": self._subject() if request.get("subject") else None,
        }
        state["lacksSubject"] = bool(request.get("subject")) and state["subject"] is None
        scene = None
        if request.get("has") != key:
            scene = self.view.scene(plane) | {"key": key, "exports": kinds_for(self.result)}
        return {
            "state": state,
            "scene": scene,
            "located": self.located(request.get("selected", ())),
        }
