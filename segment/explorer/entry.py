"""One image in the explorer's list, whether it is open or not."""

import itertools
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from segment.errors import InputError, gathered_notes, warn
from segment.explorer.autosaver import Autosaver
from segment.explorer.document import Document
from segment.explorer.items import Item, Opened
from segment.explorer.views import Message
from segment.selection import Count, Selection
from segment.store.ownership import SavedResult
from segment.tags import from_plain


class Entry:
    """An item, what has been done to it, and whether that is on disk. Hold `lock` to edit it.

    Attributes
    ----------
    document : Document or None
        While it is open.
    ahead : (Opened, list of str) or None
        Its cut and the notes on it, if that was made before anyone asked.
    authors : list of str
        The tab that made each change since the explorer started. Its length is the version.
    classes : set of str
        Those that its regions have.
    """

    def __init__(self, number: int, item: Item, tell: Callable[[Message], None]) -> None:
        self.number, self.item, self._tell = number, item, tell
        self.lock = threading.RLock()
        self.document: Document | None = None
        self.ahead: tuple[Opened, list[str]] | None = None
        self.thumbnail = b""
        self.authors: list[str] = []
        self.classes: set[str] = set()
        self.is_edited = self.is_removed = False
        self._autosaver: Autosaver | None = None
        self._revisions = itertools.count()

    @property
    def failure(self) -> str:
        """Why its latest edits are not on disk, or ""."""
        return self._autosaver.failure if self._autosaver else ""

    def summary(self) -> Message:
        """What its thumbnail and status show. Of two summaries, the higher revision holds."""
        return {
            "revision": next(self._revisions),
            "item": self.number,
            "title": self.item.title,
            "work": "labelled" if self.classes else "edited" if self.is_edited else "",
            "isStored": self._autosaver is not None,
            "failure": self.failure,
            "isDropped": self.item.is_dropped,
            "isRemoved": self.is_removed,
        }

    def announce(self, notes: list[str]) -> None:
        self._tell({"news": "entry", "entry": self.summary(), "notes": notes})

    def open(self) -> Document:
        """The document, which is loaded or cut if need be. Its files are brought up to date."""
        with self.lock:
            if self.document is None:
                opened, notes = self.ahead or (self.item.open(), [])
                self.ahead = None
                for note in notes:
                    warn(note)
                saver = (
                    Autosaver(opened.names, opened.found, self.announce) if opened.names else None
                )
                self.document = Document(opened.result, saver, opened.settings)
                self._autosaver = saver
                self._note_work(self.document)
                if saver and opened.needs_saving:
                    saver.keep(opened.result, at_once=True)
            return self.document

    def edit(self, request: Message) -> None:
        """Make an edit, unless another tab has changed the image since the sender last saw it."""
        with self.lock:
            document, tab = self.open(), request["tab"]
            if set(self.authors[request["version"] :]) - {tab}:
                raise InputError(
                    "Another tab changed this image first, so your edit was not made. Try again"
                )
            word = document.act(request)
            self.authors.append(tab)
            self._note_work(document)
            news = {"news": "edited", "entry": self.summary(), "version": len(self.authors)}
            self._tell(news | {"tab": tab, "word": word and f"{self.item.title}: {word}"})

    def message(self, request: Message) -> Message:
        with self.lock:
            reply = self.open().message(request)
            reply["state"]["version"] = len(self.authors)
            return reply | {"entry": self.summary()}

    def flush(self) -> bool:
        """Write all of its files now, and say whether that worked."""
        return self._autosaver is None or self._autosaver.flush()

    def put_away(self) -> None:
        """Free its memory, unless it is in use or its edits are nowhere else."""
        if self.lock.acquire(blocking=False):
            try:
                if self._autosaver and self.flush():
                    self.document = None
            finally:
                self.lock.release()

    def survey(self) -> None:
        """Learn from its record what was done to it, and write out edits that were left pending."""
        with self.lock, gathered_notes(), suppress(InputError, OSError):  # opening it tells
            if self.document is None and (found := self.item.worked_on()):
                self.is_edited, self.classes = True, _classes_in(found)
                if found.pending:
                    self.open()
                    self.put_away()
                self.announce([])

    def _note_work(self, document: Document) -> None:
        self.is_edited = bool(document.result.selection.edits)
        self.classes = set(document.result.classes.values())


def _classes_in(saved: SavedResult) -> set[str]:
    """The classes that a record's edits leave. It lacks the pixels of those that paint."""

    def is_plain(edit: Mapping[str, Any]) -> bool:
        return edit.get("kind") in ("Classify", "Merge", "Split", "Recut")

    edits = from_plain(list(filter(is_plain, saved.edits)))
    return set(Selection(Count(), edits).classes.values())
