"""One image in the explorer's list, whether it is open or not."""

import itertools
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from segment.errors import InputError, gathered_notes, warn
from segment.explorer.autosaver import Autosaver
from segment.explorer.document import Document
from segment.explorer.items import Item, Opened
from segment.explorer.labelling import Labeller
from segment.explorer.marks import is_confirmed
from segment.explorer.switching import as_switched
from segment.explorer.views import Message
from segment.objects.builder import Objects
from segment.selection import Count, Edit, Selection
from segment.state import ResultState
from segment.store.ownership import SavedResult
from segment.tags import from_plain

# The authors of a model's changes: of other regions, or of other classes for the same regions.
NEW_REGIONS, NEW_CLASSES = "model's regions", "model's classes"
TUNED = "tuned"  # stands for the model of a result that a tuned counter made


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
    model : str
        The digest of the model that labelled it, or "".
    confidence : float or None
        That model's.
    rank : float or None
        Its place in the strip, lowest first. Edits do not change it, so the strip holds still.
    """

    def __init__(self, number: int, item: Item, tell: Callable[[Message], None]) -> None:
        self.number, self.item, self._tell = number, item, tell
        self.lock = threading.RLock()
        self.document: Document | None = None
        self.ahead: tuple[Opened, list[str]] | None = None
        self.thumbnail = b""
        self.authors: list[str] = []
        self.classes: set[str] = set()
        self.is_edited = self.is_labelled = self.is_removed = False
        self.model = ""
        self.confidence: float | None = None
        self.rank: float | None = None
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
            "work": "labelled" if self.is_labelled else "edited" if self.is_edited else "",
            "model": self.model,
            "confidence": self.confidence,
            "rank": self.rank,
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
                saver = self._autosaver_of(opened)
                self.document = Document(opened.result, saver, opened.settings)
                self._autosaver = saver
                self._note_work(opened.result)
                if saver and opened.needs_saving:
                    saver.keep(opened.result, at_once=True)
            return self.document

    def _autosaver_of(self, opened: Opened) -> Autosaver | None:
        return Autosaver(opened.names, opened.found, self.announce) if opened.names else None

    def result(self) -> ResultState:
        """Its result with all edits so far. It is not opened for that."""
        with self.lock:
            return self.document.result if self.document else self.item.open().result

    def edit(self, request: Message) -> None:
        """Make an edit, unless another tab has changed the image since the sender last saw it."""
        with self.lock:
            document, tab = self.open(), request["tab"]
            others = set(self.authors[request["version"] :]) - {tab, NEW_CLASSES}
            if others == {NEW_REGIONS} and request.get("picks"):
                raise InputError("The model has just changed these regions. Try again")
            if others - {NEW_REGIONS}:
                raise InputError(
                    "Another tab changed this image first, so your edit was not made. Try again"
                )
            word = document.act(request)
            self.authors.append(tab)
            self._note_work(document.result)
            self._tell_of_change(word and f"{self.item.title}: {word}")

    def relabel(self, labeller: Labeller) -> None:
        """Put a model's labels in the place of all that no person has decided, and save them."""
        with self.lock:
            if self.is_removed:
                return
            if not self.item.path:  # it may live in memory alone
                self.open()
            self.ahead, before = None, self.document.result if self.document else None
            if self.document:
                result = labeller.again(self.document.result)
                if result is not before:
                    self.document.relabel(result)
            else:
                result = self._relabel_files(labeller)
            self.authors.append(
                NEW_CLASSES if before and result.labels is before.labels else NEW_REGIONS
            )
            self._note_work(result)
            self._note_rank()
            self._tell_of_change("")

    def _relabel_files(self, labeller: Labeller) -> ResultState:
        opened = self.item.open(labeller.fresh)
        result = labeller.again(opened.result) if opened.found else as_switched(opened.result)
        if result is not opened.result or opened.needs_saving:
            self._autosaver = self._autosaver_of(opened)
            if self._autosaver:
                self._autosaver.keep(result, at_once=True)
        return result

    def _tell_of_change(self, word: str) -> None:
        news = {"news": "edited", "entry": self.summary(), "version": len(self.authors)}
        self._tell(news | {"tab": self.authors[-1], "word": word})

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
            if not self.document and not self.authors:
                found = self.item.worked_on()
                plain = (each for each in self.item.results() if not each.is_worked_on)
                if latest := found or max(plain, key=lambda each: each.rank, default=None):
                    self._note_record(latest)
                if found and found.pending:
                    self.open()
                    self.put_away()
            self._note_rank()
            if self.is_edited or self.model:
                self.announce([])

    def _note_record(self, saved: SavedResult) -> None:
        record: Any = saved.record
        self.is_edited, self.classes = saved.is_worked_on, _classes_in(saved)
        self.is_labelled = bool(self.classes)
        if model := record["settings"].get("model", ""):
            self.classes |= set(record.get("classes", ()))
            self.is_labelled |= is_confirmed(_edits_in(saved, "Confirm"))
        counter = record["settings"].get("recipe", {}).get("graph") or {}
        is_tuned = counter.get("kind") == "Objects" and bool(counter.get("folder"))
        self._note_model(model or TUNED * is_tuned, record.get("confidence"))

    def _note_work(self, result: ResultState) -> None:
        selection, classes = result.selection, result.classes
        self.is_edited, self.classes = bool(selection.edits), set(classes.values())
        is_accepted = bool(classes) and is_confirmed(selection.edits)
        self.is_labelled = is_accepted or not classes.keys().isdisjoint(selection.named)
        model = selection.prediction.model if selection.prediction else ""
        is_tuned = isinstance(counter := result.recipe.graph, Objects) and bool(counter.folder)
        self._note_model(model or TUNED * is_tuned, result.confidence)

    def _note_model(self, model: str, confidence: float | None) -> None:
        if model != self.model:
            self.thumbnail = b""
        self.model, self.confidence = model, confidence if model else None

    def _note_rank(self) -> None:
        """Those that a person has worked on come after those that no one has checked."""
        self.rank = None if self.confidence is None else self.confidence + self.is_edited


def _classes_in(saved: SavedResult) -> set[str]:
    """The classes that a record's edits leave. It lacks the pixels of those that paint."""
    edits = _edits_in(saved, "Classify", "Merge", "Split", "Recut")
    return set(Selection(Count(), edits).classes.values())


def _edits_in(saved: SavedResult, *kinds: str) -> tuple[Edit, ...]:
    return tuple(from_plain([edit for edit in saved.edits if edit.get("kind") in kinds]))
