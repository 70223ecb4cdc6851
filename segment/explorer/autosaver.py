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

Report = Callable[[str, list[str]], None]  # "saved" or "failed", and what the user should know

QUIET_SECONDS = 0.6  # without an edit, before a large result is written whole
LARGE = 1_500_000


class Autosaver:
    """Each edit goes at once into a small file that `load` reads too, and then into the rest."""

    def __init__(self, names: Names, found: SavedResult | None, report: Report) -> None:
        self.names, self._report = names, report
        self._paths: ResultPaths | None = found.paths if found else None
        self._record: Record = (found.record if found else None) or {}
        self._known = [self._record.get("edits", []), found.edits if found else []]
        is_intact = bool(found and found.is_complete and not found.users_file())
        self._is_sound = is_intact and self._record["format"] == FORMAT
        self._waiting: ResultState | None = None
        self._timer: threading.Timer | None = None
        self._noting, self._writing = threading.Lock(), threading.Lock()

    def keep(self, result: ResultState, is_new_cut: bool = False) -> None:
        """Save a result, and return once it would outlive a kill."""
        is_large = math.prod(result.source.shape) > LARGE
        if is_new_cut or not self._is_sound or not self._paths or not is_large:
            with self._writing:
                self._waiting = None
                self._write(result)
            return
        with self._noting:
            try:
                note_pending(self._paths, self._record, result.selection.edits)
            except OSError as error:
                self._fail(error)
            self._waiting = result
            self._known.append(of_edits(result.selection.edits))
            if self._timer:
                self._timer.cancel()
            self._timer = threading.Timer(QUIET_SECONDS, self.flush)
            self._timer.daemon = True
            self._timer.start()

    def flush(self) -> bool:
        """Write the result whole, and say whether all is saved."""
        with self._writing:
            if result := self._waiting:
                self._write(result)
            return self._waiting is None

    def _policy(self, result: ResultState) -> OverwritePolicy:
        """It replaces only what it wrote or opened, and not what another program made of that."""

        def continues(saved: SavedResult) -> bool:
            is_same = saved.paths == self._paths and saved.edits in self._known
            return is_same and cut_digest(saved.record or {}) == cut_digest(self._record)

        return replace(
            save.policy_for(result, any_source=self._paths is not None), continues=continues
        )

    def _write(self, result: ResultState) -> None:
        names = (
            Names(self._paths.base.parent, (self._paths.base.name,)) if self._paths else self.names
        )
        try:
            with gathered_notes() as notes, names.claimed(self._policy(result)) as (_, (saved,)):
                save.write(result, saved)
                with self._noting:
                    self._paths, self._is_sound = saved.paths, True
                    self._record = SavedResult(saved.paths).record or {}
                    self._waiting = None if self._waiting is result else self._waiting
                    self._known = [
                        of_edits(each.selection.edits) for each in (result, self._waiting) if each
                    ]
                    if self._waiting:
                        note_pending(self._paths, self._record, self._waiting.selection.edits)
        except (OSError, InputError, MemoryError) as error:
            self._waiting = self._waiting or result
            self._fail(error)
        else:
            self._report("saved", notes)

    def _fail(self, error: Exception) -> None:
        self._report("failed", [f"Not saved: {getattr(error, 'strerror', None) or error}"])
