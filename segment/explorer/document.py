"""One image that is open in the explorer: its result, its history and its files."""

import threading
import uuid
from typing import Any

from segment import cutting, editing
from segment.errors import InputError, check_choice, warn
from segment.explorer.actions import Action, acted, carried_over
from segment.explorer.autosaver import Autosaver
from segment.explorer.downloads import kinds_for
from segment.explorer.views import FrameView, LabelView, Message, NodeView
from segment.recipes import RECIPES
from segment.selection import Count
from segment.state import ResultState
from segment.support import require

MOST_UNDOS = 200  # held ready; earlier edits are undone by making the rest again


def shown(result: ResultState) -> tuple[ResultState, LabelView]:
    """With its graph solved, if that can be done."""
    require("explore", *result.kinds)
    if result.source.is_timed:
        return result, FrameView(result)
    try:
        view = NodeView(result)
    except InputError as error:
        warn(f"{error}. Until then, regions can be merged, deleted and named")
        return result, LabelView(result)
    return result, view


class Document:
    """`version` changes with each edit, and `cut` with each solve. Hold `lock` to use it."""

    def __init__(self, result: ResultState, autosaver: Autosaver | None) -> None:
        self.result, self.view = shown(result)
        self.autosaver, self.lock = autosaver, threading.RLock()
        self._past: list[tuple[ResultState, LabelView, str]] = []
        self._future: list[tuple[ResultState, LabelView, str]] = []
        self.version = self.cut = uuid.uuid4().hex

    def act(self, action: Action) -> None:
        now = self.result, self.view, self.cut
        if action["action"] == "undo":
            self._go(*(self._past[-1] if self._past else (editing.undo(self.result), *now[1:])))
            self._past, self._future = self._past[:-1], [*self._future, now]
        elif action["action"] == "redo":
            if not self._future:
                raise InputError("there is nothing to redo")
            self._go(*self._future[-1])
            self._past, self._future = [*self._past, now], self._future[:-1]
        else:
            if action["action"] == "recipe":
                check_choice(action["name"], RECIPES, "recipe")
                fresh = cutting.cut(self.result.source, Count(), action["name"], self.result.seed)
                self._go(*shown(carried_over(self.result, fresh)), uuid.uuid4().hex)
            else:
                self._go(acted(self.result, action), *now[1:])
            self._past, self._future = [*self._past[-MOST_UNDOS:], now], []

    def _go(self, result: ResultState, view: LabelView, cut: str) -> None:
        if self.autosaver:
            self.autosaver.keep(result, is_new_cut=cut != self.cut)
        self.result, self.view, self.cut, self.version = result, view, cut, uuid.uuid4().hex

    def message(self, request: dict[str, Any]) -> Message:
        """Its state, and its scene unless the page has that already."""
        planes, plane = self.view.planes, request.get("plane")
        source = self.result.source
        first = planes // (source.shape[0] if source.is_timed else 1) // 2
        plane = first if plane is None else min(max(int(plane), 0), planes - 1)
        saved = 0 if self.result.can_replay else self.result.selection.fixed
        state = self.view.state(self.result, plane) | {
            "version": self.version,
            "canUndo": bool(self._past or len(self.result.selection.edits) > saved),
            "canRedo": bool(self._future),
            "subject": None,
        }
        if request.get("subject") and planes == 1 and isinstance(self.view, NodeView):
            state["subject"] = self.view.subject(self.result)
        key = f"{self.cut} {plane}"
        scene = (
            None
            if request.get("has") == key
            else self.view.scene(plane) | {"key": key, "exports": kinds_for(self.result)}
        )
        return {"state": state, "scene": scene}
