"""Learns from the work done in the explorer, and labels its images, while the page goes on."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from segment.batch.run import failure
from segment.errors import InputError, gathered_notes, missing_extra
from segment.explorer.entry import Entry
from segment.explorer.labelling import Labeller
from segment.explorer.views import Message
from segment.learning.classes import FeatureCache, predict_classes
from segment.learning.model import FAR_WORSE, ModelState
from segment.state import ResultState
from segment.store.class_list import ClassList
from segment.teaching.lessons import model_from, teaches

STAGES = {"features": "Looking at the examples", "fitting": "Learning"}
MOST_NAMED = 2  # of the images that were not labelled


class _StoppedError(Exception):
    """The user has stopped this run, or started another."""


class Learner:
    """Runs one fit at a time in the background, and then labels each image: the shown one first.

    Attributes
    ----------
    model : ModelState or None
        The latest that was learned.
    shown : Entry or None
        The image that a page last asked for.
    """

    def __init__(
        self,
        entries: Callable[[], list[Entry]],
        classes: ClassList,
        tell: Callable[[Message], None],
    ) -> None:
        self._entries, self._classes, self._tell = entries, classes, tell
        self.model: ModelState | None = None
        self.shown: Entry | None = None
        # Labelling a large folder must not push out the features that the next fit needs.
        self._of_examples, self._of_others = FeatureCache(), FeatureCache()
        self._lock = threading.RLock()
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self.status: Message = {
            "revision": 0,
            "phase": "",
            "words": "",
            "done": 0,
            "total": 0,
            "learned": "",
            "error": "",
            "notes": [],
            "whyNoTuning": "" if find_spec("torch") else missing_extra("train", "Tuning needs"),
        }

    def start(self, task: str) -> None:
        """Learn "classes" or "objects" afresh. Any earlier run stops."""
        with self._lock:
            self._stop.set()
            self._stop = stop = threading.Event()
            self._report(
                stop, phase="fitting", words="Learning", done=0, total=0, error="", notes=[]
            )
            self._in_background(partial(self._run, task, stop))

    def prepare(self, entry: Entry) -> None:
        """Have a shown image's features ready for the next fit, once classes have been learned."""
        fit = self.model and not self.model.counter and self.model.classifier
        if not fit or not entry.document or entry.document.result.source.kind != "whole":
            return
        source = entry.document.result.source

        def compute() -> None:
            with gathered_notes(), suppress(InputError):  # learning will name the cause
                predict_classes(source, fit, cache=self._of_examples)

        self._in_background(compute)

    def _in_background(self, task: Callable[[], None]) -> None:
        with self._lock:
            thread = threading.Thread(target=task, daemon=True)
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
            thread.start()

    def stop(self) -> None:
        """End the run. The images that it has labelled stay so."""
        with self._lock:
            if self.status["phase"] == "labelling":
                note = f"Stopped after {self.status['done']} of {self.status['total']} images"
                self._report(self._stop, notes=[*self.status["notes"], note])
            if self.status["phase"]:
                self._report(self._stop, phase="")
            self._stop.set()

    def wait(self) -> None:
        """Return once no run is under way."""
        for thread in list(self._threads):
            thread.join()

    def _report(self, stop: threading.Event, **changes: Any) -> None:
        """Tell the pages how a run goes, or end it here if it has been stopped."""
        with self._lock:
            if stop.is_set():
                raise _StoppedError
            self.status = self.status | changes | {"revision": self.status["revision"] + 1}
            self._tell({"news": "learning", "learning": self.status})

    def _run(self, task: str, stop: threading.Event) -> None:
        with suppress(_StoppedError), gathered_notes() as notes:
            try:
                model = self._fit(task, stop)
                if model.is_far_worse:
                    raise InputError(f"{_in_words(model).rstrip('.')}: {FAR_WORSE}")
                with self._lock:
                    self._report(stop, learned=_in_words(model), notes=_sentences(notes))
                    self.model = model
                notes += self._label_all(model, stop)
                error = ""
            except _StoppedError:
                raise
            except Exception as cause:
                error = _sentences([failure(Path(), cause).detail])[0]
            self._report(stop, phase="", error=error, notes=_sentences(notes))

    def _fit(self, task: str, stop: threading.Event) -> ModelState:
        def progress(stage: str, done: int, total: int) -> None:
            words = STAGES.get(stage, stage.capitalize())
            is_news = 100 * done // max(total, 1) != 100 * self.status["done"] // max(total, 1)
            if is_news or words != self.status["words"] or stop.is_set():
                self._report(stop, words=words, done=done, total=total)

        results = [each.result() for each in self._entries() if each.is_edited]
        results = [each for each in results if teaches(each, task)]
        _check_enough(results, task)
        numbers = self._classes.number({})
        return model_from(results, task, 0, progress, task == "objects", self._of_examples, numbers)

    def _label_all(self, model: ModelState, stop: threading.Event) -> list[str]:
        """Label every image, also those that are added meanwhile. Returns notes on the rest."""
        done: set[Entry] = set()
        left: list[str] = []
        while waiting := [each for each in self._entries() if each not in done]:
            total = len(done) + len(waiting)
            words = f"Labelling image {len(done) + 1} of {total}" if total > 1 else "Labelling"
            self._report(stop, phase="labelling", words=words, done=len(done), total=total)
            entry = self.shown if self.shown and self.shown in waiting else waiting[0]
            is_example = entry.is_edited or entry is self.shown
            features = self._of_examples if is_example else self._of_others
            try:
                with entry.lock, gathered_notes():
                    if not stop.is_set():  # or it could undo the work of a later run
                        entry.relabel(Labeller(model, features))
            except Exception as error:
                left.append(f"{entry.item.title} is as it was: {failure(Path(), error).detail}")
            done.add(entry)
        rest = len(left) - MOST_NAMED
        return left[:MOST_NAMED] + [f"{rest} more could not be labelled"] * (rest > 0)


def _check_enough(results: Sequence[ResultState], task: str) -> None:
    """Say what to do next in the page, if the marks are plainly too few."""
    names = {name for each in results for name in each.class_names.values()}
    if task == "objects" and not results:
        raise InputError("no count is checked yet. Correct one, or press “Looks right”, first")
    if task == "classes" and not results:
        raise InputError("nothing is marked yet. Name two classes, and mark a little of each")
    if task == "classes" and len(names) == 1:
        raise InputError(
            f"only “{names.pop()}” is marked. Mark a second class, such as all the rest"
        )


def _in_words(model: ModelState) -> str:
    count = len(model.examples)
    examples = f"{count} image{'s' * (count != 1)}"
    if model.classifier:
        kinds = f"{len(model.classes)} classes{' of objects' * bool(model.counter)}"
        return f"Learned {kinds} from {examples}."
    if not (score := model.score):
        return f"Tuned on {examples}."
    change = f"{score.measure} went from {score.before:.2f} to {score.after:.2f}"
    return f"Tuned on {examples}. Holding out {score.held_out}, the {change}."


def _sentences(notes: Sequence[str]) -> list[str]:
    """Each note once, with a capital unless it starts with a file's name."""
    return [
        note if "." in note.partition(" ")[0] else note[:1].upper() + note[1:]
        for note in dict.fromkeys(notes)
    ]
