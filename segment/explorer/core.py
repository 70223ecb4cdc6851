"""Answers the page's requests, whichever way they come."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from segment.batch.run import failure
from segment.choices import RECIPE_NAMES
from segment.errors import InputError, check_choice, gathered_notes, warn
from segment.explorer import downloads
from segment.explorer.autosaver import Autosaver
from segment.explorer.document import Document
from segment.explorer.items import Item, Opened
from segment.explorer.views import THUMBNAIL_SIDE, Message, encoded
from segment.image.display import thumbnail
from segment.state import ResultState

MOST_OPEN = 4


class _Request(dict[str, Any]):
    def __missing__(self, key: str) -> NoReturn:
        raise InputError(f"the request lacks {key!r}")


class Explorer:
    """Its methods may be called from any thread. `listeners` hear what every page should know."""

    def __init__(self, items: list[Item]) -> None:
        self.items = items
        self.listeners: list[Callable[[Message], None]] = []
        self._open: OrderedDict[int, Document] = OrderedDict()
        self._ahead: dict[int, tuple[Opened, list[str]]] = {}
        self._thumbnails: dict[int, bytes] = {}
        self._locks: dict[int, threading.RLock] = defaultdict(threading.RLock)
        self._listing = threading.Lock()

    def answer(self, request: Message) -> Message:
        """The reply, with its `notes` for the user, or an `error`."""
        with gathered_notes() as notes:
            try:
                check_choice(request.get("ask"), self.ASKS, "request")
                reply: Message = getattr(self, f"_{request['ask']}")(_Request(request))
            except Exception as error:
                reply = {"error": failure(Path(), error).detail}
        return reply | {"id": request.get("id"), "notes": notes}

    def add(self, item: Item) -> int:
        with self._listing:
            self.items.append(item)
            number = len(self.items) - 1
        self._tell({"news": "items"})
        return number

    def close(self) -> None:
        for document in list(self._open.values()):
            if document.autosaver:
                document.autosaver.flush()

    def document(self, number: int) -> Document:
        with self._locks[number]:
            if not (document := self._open.get(number)):
                ahead = self._ahead.pop(number, None)
                opened, notes = ahead or (self.items[number].open(), [])
                for note in notes:
                    warn(note)
                report = partial(self._report, number)
                autosaver = Autosaver(opened.names, opened.found, report) if opened.names else None
                document = Document(opened.result, autosaver)
                if autosaver and not opened.found:
                    autosaver.keep(document.result, is_new_cut=True)
            with self._listing:
                self._open[number] = document
                self._open.move_to_end(number)
                idle = list(self._open)[:-MOST_OPEN]
        for other in idle:
            self._put_away(other)
        return document

    def _put_away(self, number: int) -> None:
        """Frees its memory, unless it is in use or its edits are nowhere else."""
        if self._locks[number].acquire(blocking=False):
            if (
                (document := self._open.get(number))
                and document.autosaver
                and document.autosaver.flush()
            ):
                with self._listing:
                    del self._open[number]
            self._locks[number].release()

    def _tell(self, message: Message) -> None:
        for listener in list(self.listeners):
            listener(message)

    def _report(self, number: int, status: str, notes: list[str]) -> None:
        self._tell({"news": status, "item": number, "notes": notes})

    def _number(self, request: Message) -> int:
        if not isinstance(number := request.get("item"), int) or not 0 <= number < len(self.items):
            raise InputError("there is no such image")
        return number

    def _solve_ahead(self, number: int) -> None:
        with self._locks[number], gathered_notes() as notes, suppress(Exception):  # opening tells
            if number not in self._open and number not in self._ahead:
                opened = self.items[number].open()
                self._ahead = {} if opened.found else {number: (opened, notes)}

    ASKS = ("list", "show", "edit", "spectrum", "thumbnail", "download")

    def _list(self, request: Message) -> Message:
        recipes = list(RECIPE_NAMES)
        return {"titles": [item.title for item in self.items], "recipes": recipes}

    def _show(self, request: Message) -> Message:
        with self._locks[number := self._number(request)]:
            document = self.document(number)
            reply = document.message(request)
        if reply["scene"] and number + 1 < len(self.items):
            threading.Thread(target=self._solve_ahead, args=(number + 1,), daemon=True).start()
        return reply

    def _edit(self, request: Message) -> Message:
        with self._locks[number := self._number(request)]:
            document = self.document(number)
            if request["version"] != document.version:
                warn("This image was changed elsewhere. It is up to date now, so try again")
            else:
                document.act(request)
                self._tell({"news": "edited", "item": number, "version": document.version})
            return document.message(request)

    def _spectrum(self, request: Message) -> Message:
        return self.document(self._number(request)).view.spectrum(request["plane"])

    def _thumbnail(self, request: Message) -> Message:
        if (number := self._number(request)) not in self._thumbnails:
            small = thumbnail(self.items[number].source(), 2 * THUMBNAIL_SIDE)
            self._thumbnails[number] = encoded(small, THUMBNAIL_SIDE)
        return {"picture": self._thumbnails[number]}

    def _download(self, request: Message) -> Message:
        number, kind = self._number(request), request["kind"]
        result = self.document(number).result
        check_choice(kind, downloads.kinds_for(result), "export")
        if kind.startswith("all as "):
            name, content = downloads.of_all(self._results(), kind.removeprefix("all as "))
        else:
            name, content = downloads.of_result(result, self.items[number].title, kind)
        return {"name": name, "content": content}

    def _results(self) -> Iterator[tuple[str, ResultState]]:
        """Of the images that have been opened, now or earlier."""
        for number, item in enumerate(self.items):
            try:
                result = each.result if (each := self._open.get(number)) else item.saved()
            except InputError as error:
                warn(f"{item.title} is left out: {error}")
            else:
                yield from [(item.title, result)] if result else []
