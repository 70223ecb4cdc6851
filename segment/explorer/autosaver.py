"""Keeps a result's files in step with its edits, without making the editor wait for them."""

import math
import threading
from collections.abc import Callable
from dataclasses import replace

from segment.errors import InputError, gathered_notes
from segment.state import ResultState
from segment.store import save
from segment.store.describe import of_edits
from segment.store.naming import Names, OverwritePolicy
from segment.store.ownership import SavedResult
from segment.store.pending import note_pending
from segment.store.record import FORMAT, Record, cut_digest
from segment.store.transaction import ResultPaths

Report = Callable[[list[str]], None]  # called after each write, with what the user should know

QUIET_SECONDS = 0.6  # without an edit, before a large result is written whole
RETRY_SECONDS = 3.0
LARGE = 1_500_000


class Autosaver:
    """Each edit goes at once into a small file that `load` reads too, and then into the rest.

    `failure` says why the latest write failed, or is "". It is tried again until it works.
    """

    def __init__(self, names: Names, found: SavedResult | None, report: Report) -> None:
        self.names, self._report, self.failure = names, report, ""
        self._paths: ResultPaths | None = found.paths if found else None
        self._record: Record = (found.record if found else None) or {}
        self._known = [self._record.get("edits", []), found.edits if found else []]
        is_intact = bool(found and found.is_complete and not found.users_file())
        self._is_sound = is_intact and self._record["format"] == FORMAT
        self._waiting: ResultState | None = None
        self._timer: threading.Timer | None = None
        self._noting, self._writing = threading.Lock(), threading.Lock()

    def keep(self, result: ResultState, at_once: bool = False) -> None:
        """Save a result, and return once it would outlive a kill, or has failed.

        A new cut must be written whole `at_once`, as pending edits follow the cut on disk.
        """
        if at_once or math.prod(result.source.shape) <= LARGE or not self._note(result):
            with self._writing:
                self._waiting = result
                self._write(result)

    def flush(self) -> bool:
        """Write the result whole, and say whether all is saved."""
        with self._writing:
            if result := self._waiting:
                self._write(result)
            return self._waiting is None

    def _note(self, result: ResultState) -> bool:
        """Store a result's edits alone, if the files on disk are sound and still its own."""
        with self._noting:
            if not self._paths or not self._is_sound:
                return False
            try:
                if not self._continues(SavedResult(self._paths)):
                    return False
                note_pending(self._paths, self._record, result.selection.edits)
            except OSError:
                return False
            self._waiting = result
            self._known.append(of_edits(result.selection.edits))
            self._flush_in(QUIET_SECONDS)
            return True

    def _flush_in(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(seconds, self.flush)
        self._timer.daemon = True
        self._timer.start()

    def _continues(self, saved: SavedResult) -> bool:
        """It replaces only what it wrote or opened, and not what another program made of that."""
        is_same = saved.paths == self._paths and saved.edits in self._known
        return is_same and cut_digest(saved.record or {}) == cut_digest(self._record)

    def _policy(self, result: ResultState) -> OverwritePolicy:
        policy = save.policy_for(result, any_source=self._paths is not None)
        return replace(policy, continues=self._continues)

    def _write(self, result: ResultState) -> None:
        names = (
            Names(self._paths.base.parent, (self._paths.base.name,)) if self._paths else self.names
        )
        try:
            with gathered_notes() as notes, names.claimed(self._policy(result)) as (_, (saved,)):
                save.write(result, saved)
                with self._noting:
                    self._paths, self._is_sound, self.failure = saved.paths, True, ""
                    self._record = SavedResult(saved.paths).record or {}
                    self._waiting = None if self._waiting is result else self._waiting
                    self._known = [
                        of_edits(each.selection.edits) for each in (result, self._waiting) if each
                    ]
                    if self._waiting:
                        note_pending(self._paths, self._record, self._waiting.selection.edits)
        except (OSError, InputError, MemoryError) as error:
            with self._noting:
                self._is_sound = False
                self.failure = str(getattr(error, "strerror", None) or error) or "out of memory"
                self._flush_in(RETRY_SECONDS)
        self._report(notes)
