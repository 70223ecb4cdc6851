"""One image that is open in the explorer: its result, its history and its files."""

import threading
import uuid
from typing import Any

from segment.api import ncut
from segment.errors import InputError, check_choice, warn
from segment.explorer.actions import Action, acted, carried_over
from segment.explorer.autosaver import Autosaver
from segment.explorer.downloads import kinds_for
from segment.explorer.items import TOO_LARGE
from segment.explorer.views import FilmView, LabelView, Message, NodeView
from segment.image.source import LazyImage
from segment.recipes import RECIPES
from segment.result import Segmentation
from segment.scale.film import Film
from segment.scale.tiled import Tiled

MOST_UNDOS = 200  # held ready; earlier edits are undone by making the rest again


def shown(result: Segmentation) -> tuple[Segmentation, LabelView]:
    """With its graph solved, if that can be done."""
    if isinstance(result, Tiled):
        raise InputError(TOO_LARGE)
    if isinstance(result, Film):
        return result, FilmView(result)
    try:
        solved = Segmentation(
            result.source, result.solved, result.selection, result.labelling, result.home
        )
    except InputError as error:
        warn(f"{error}. Until then, regions can be merged, deleted and named")
        return result, LabelView(result)
    return solved, NodeView(solved)


class Document:
    """`version` changes with each edit, and `cut` with each solve. Hold `lock` to use it."""

    def __init__(self, result: Segmentation, autosaver: Autosaver | None) -> None:
        self.result, self.view = shown(result)
        self.autosaver, self.lock = autosaver, threading.RLock()
        self._past: list[tuple[Segmentation, LabelView, str]] = []
        self._future: list[tuple[Segmentation, LabelView, str]] = []
        self.version = self.cut = uuid.uuid4().hex

    def act(self, action: Action) -> None:
        now = self.result, self.view, self.cut
        if action["action"] == "undo":
            self._go(*(self._past[-1] if self._past else (self.result.undo(), *now[1:])))
            self._past, self._future = self._past[:-1], [*self._future, now]
        elif action["action"] == "redo":
            if not self._future:
                raise InputError("there is nothing to redo")
            self._go(*self._future[-1])
            self._past, self._future = [*self._past, now], self._future[:-1]
        else:
            if action["action"] == "recipe":
                check_choice(action["name"], RECIPES, "recipe")
                source = self.result.source
                fresh = ncut(
                    source if isinstance(source, LazyImage) else source.read(),
                    recipe=action["name"],
                    rng=self.result.seed,
                )
                self._go(*shown(carried_over(self.result, fresh)), uuid.uuid4().hex)
            else:
                self._go(acted(self.result, action), *now[1:])
            self._past, self._future = [*self._past[-MOST_UNDOS:], now], []

    def _go(self, result: Segmentation, view: LabelView, cut: str) -> None:
        if self.autosaver:
            self.autosaver.keep(result, is_new_cut=cut != self.cut)
        self.result, self.view, self.cut, self.version = result, view, cut, uuid.uuid4().hex

    def message(self, request: dict[str, Any]) -> Message:
        """Its state, and its scene unless the page has that already."""
        planes, plane = self.view.planes, request.get("plane")
        source = self.result.source
        first = planes // (source.shape[0] if source.is_timed else 1) // 2
        plane = first if plane is None else min(max(int(plane), 0), planes - 1)
        saved = self.result.found.edits if isinstance(self.result, Film) else 0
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
