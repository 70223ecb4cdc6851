"""Answers the page's requests, whichever way they come."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from segment import editing
from segment.batch.run import failure
from segment.choices import RECIPE_NAMES
from segment.errors import InputError, check_choice, gathered_notes, warn
from segment.explorer import downloads
from segment.explorer.entry import Entry
from segment.explorer.items import Item
from segment.explorer.learner import Learner
from segment.explorer.thumbnails import class_thumbnail, plain_thumbnail
from segment.explorer.views import Message
from segment.render.colours import by_number
from segment.state import ResultState
from segment.store.class_list import ClassList
from segment.store.model_folder import save_model
from segment.store.naming import numbered

MOST_OPEN = 4
SURVEY_SECONDS = 1.0


class _Request(dict[str, Any]):
    def __missing__(self, key: str) -> NoReturn:
        raise InputError(f"the request lacks {key!r}")


class Explorer:
    """Its methods may be called from any thread. `listeners` hear what every page should know.

    The list of classes is kept in `folder`.
    """

    def __init__(self, items: list[Item], folder: Path | None) -> None:
        self.listeners: list[Callable[[Message], None]] = []
        self.entries = [Entry(number, item, self._tell) for number, item in enumerate(items)]
        self._classes = ClassList(folder)
        self._folder = folder
        self._model_folder: Path | None = None
        self.learner = Learner(self._surveyed, self._classes, self._tell)
        self._recent: list[Entry] = []  # the open ones, with the latest last
        self._listing = threading.Lock()
        self._surveying = threading.Thread(target=self._survey, daemon=True)
        self._surveying.start()

    def answer(self, request: Message) -> Message:
        """The reply, with its `notes` for the user, or an `error`."""
        with gathered_notes() as notes:
            try:
                check_choice(request.get("ask"), self.ASKS, "request")
                reply: Message = getattr(self, f"_{request['ask']}")(_Request(request))
            except Exception as error:
                reply = {"error": failure(Path(), error).detail}
        return reply | {"id": request.get("id"), "notes": notes}

    def add(self, item: Item) -> Entry:
        with self._listing:
            self.entries.append(entry := Entry(len(self.entries), item, self._tell))
        entry.announce([])
        return entry

    def listed(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.is_removed]

    def close(self) -> list[str]:
        """Write all that waits. Returns a line on each thing that could not be saved."""
        self._surveying.join()
        self.learner.stop()
        self.learner.wait()
        self._classes.retry()
        lost = [(each.item.title, each.failure) for each in self.listed() if not each.flush()]
        lost += [("the list of classes", self._classes.failure)] * bool(self._classes.failure)
        return [f"{title} could not be saved: {cause}" for title, cause in lost]

    def _surveyed(self) -> list[Entry]:
        self._surveying.join()
        return self.listed()

    def _tell(self, message: Message) -> None:
        for listener in list(self.listeners):
            listener(message)

    def _survey(self) -> None:
        for entry in list(self.entries):
            entry.survey()
            self._learn_classes(entry)

    def _learn_classes(self, entry: Entry) -> None:
        if self._classes.add(sorted(entry.classes)):
            self._tell({"news": "classes", "classes": self._class_list()})

    def _class_list(self) -> Message:
        classes = self._classes
        revision, colours = classes.revision, classes.colours
        listed = [
            {"name": name, "colour": by_number(np.array([colour + 1]))[0].tolist()}
            for name, colour in colours.items()
        ]
        return {"revision": revision, "list": listed, "failure": classes.failure}

    def _entry(self, request: Message) -> Entry:
        number = request.get("item")
        if not isinstance(number, int) or not 0 <= number < len(self.entries):
            raise InputError("there is no such image")
        if self.entries[number].is_removed:
            raise InputError("this image was removed")
        return self.entries[number]

    def _shown(self, entry: Entry, request: Message) -> Message:
        self.learner.shown = entry
        reply = entry.message(request)
        self._learn_classes(entry)
        with self._listing:
            others = [each for each in self._recent if each.document and each is not entry]
            self._recent = [*others, entry]
        for idle in others[: 1 - MOST_OPEN]:
            idle.put_away()
        return reply

    def _solve_ahead(self, entry: Entry) -> None:
        with entry.lock, gathered_notes() as notes, suppress(Exception):  # opening it tells
            if not (entry.document or entry.ahead or entry.is_removed or entry.model):
                opened = entry.item.open()
                for other in self.entries:
                    other.ahead = None
                entry.ahead = None if opened.found else (opened, notes)

    ASKS = (
        "list",
        "show",
        "edit",
        "retry",
        "remove",
        "change_classes",
        "spectrum",
        "thumbnail",
        "download",
        "learn",
        "stop_learning",
        "save_model",
    )

    def _list(self, request: Message) -> Message:
        self._surveying.join(SURVEY_SECONDS)  # so that the page can start at the least sure
        return {
            "entries": [entry.summary() for entry in self.entries],
            "recipes": list(RECIPE_NAMES),
            "classes": self._class_list(),
            "learning": self.learner.status,
        }

    def _show(self, request: Message) -> Message:
        reply = self._shown(entry := self._entry(request), request)
        if reply["scene"]:
            self.learner.prepare(entry)
        if reply["scene"] and (later := self.entries[entry.number + 1 :]):
            threading.Thread(target=self._solve_ahead, args=(later[0],), daemon=True).start()
        return reply

    def _edit(self, request: Message) -> Message:
        (entry := self._entry(request)).edit(request)
        return self._shown(entry, request)

    def _retry(self, request: Message) -> Message:
        for entry in self.listed():
            if entry.failure and not entry.flush():
                warn(f"{entry.item.title} still cannot be saved: {entry.failure}")
        self._classes.retry()
        self._tell({"news": "classes", "classes": self._class_list()})
        return {}

    def _remove(self, request: Message) -> Message:
        with (entry := self._entry(request)).lock:
            if not entry.item.is_dropped:
                raise InputError("only an image that was dropped on the page can be removed")
            if entry.is_edited or entry.item.worked_on() or not entry.flush():
                raise InputError(f"{entry.item.title} has edits, so it stays; undo them first")
            entry.item.discard()
            entry.document, entry.ahead, entry.is_removed = None, None, True
        entry.announce([])
        return {}

    def _change_classes(self, request: Message) -> Message:
        name = editing.class_name(request["name"])
        check_choice(request["change"], ("add", "move", "remove"), "change")
        if request["change"] == "add":
            self._classes.add(filter(None, [name]))
        elif request["change"] == "move":
            self._classes.move(name, int(request["step"]))
        else:
            self._surveying.join()
            if users := [each.item.title for each in self.listed() if name in each.classes]:
                raise InputError(f"“{name}” stays, as regions of {users[0]} are in it")
            self._classes.remove(name)
        self._tell({"news": "classes", "classes": self._class_list()})
        return {"classes": self._class_list()}

    def _spectrum(self, request: Message) -> Message:
        return self._entry(request).open().view.spectrum(request["plane"])

    def _thumbnail(self, request: Message) -> Message:
        entry = self._entry(request)
        if picture := entry.thumbnail:
            return {"picture": picture}
        if model := entry.model:
            self._learn_classes(entry)
            picture = class_thumbnail(entry.result(), self._classes.colours)
        else:
            picture = plain_thumbnail(entry.item.source())
        if entry.model == model:  # or it was labelled meanwhile
            entry.thumbnail = picture
        return {"picture": picture}

    def _learn(self, request: Message) -> Message:
        check_choice(request["task"], ("classes", "objects"), "task")
        self.learner.shown = self._entry(request)
        self.learner.start(request["task"])
        return {}

    def _stop_learning(self, request: Message) -> Message:
        self.learner.stop()
        return {}

    def _save_model(self, request: Message) -> Message:
        """Beside the results, and never over an earlier run's model; or else as a download."""
        if not (model := self.learner.model):
            raise InputError("there is no model yet; press Learn first")
        if self._folder is None:
            return {"name": "model.zip", "content": downloads.of_model(model)}
        folders = (self._folder / name for name in numbered("model"))
        folder = self._model_folder or next(each for each in folders if not os.path.lexists(each))
        save_model(model, folder)
        self._model_folder = folder
        is_near = folder.is_relative_to(Path.cwd())
        return {"folder": str(folder.relative_to(Path.cwd()) if is_near else folder)}

    def _download(self, request: Message) -> Message:
        entry, kind = self._entry(request), request["kind"]
        result = entry.open().result
        check_choice(kind, downloads.kinds_for(result), "export")
        if kind.startswith("all as "):
            order = tuple(self._classes.colours)
            results = self._results(only_edited=request.get("images") != "all")
            name, content = downloads.of_all(results, kind.removeprefix("all as "), order)
        else:
            name, content = downloads.of_result(result, entry.item.title, kind)
        return {"name": name, "content": content}

    def _results(self, only_edited: bool) -> Iterator[tuple[str, ResultState | str]]:
        """Each image's title, with its result or else why it is left out of a data set."""
        for entry in self._surveyed():
            outcome: ResultState | str = "neither labelled nor edited"
            if entry.is_edited or not only_edited:
                try:
                    outcome = entry.result()
                except InputError as error:
                    outcome = str(error)
            yield entry.item.title, outcome
