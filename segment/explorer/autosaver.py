"""Keeps a result's files in step with its edits, without making the editor wait for them."""

import math
import threading
from collections.abc import Callable
from dataclasses import replace

from segment.errors import InputError, gathered_notes
from segment.result import Segmentation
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

    def __init__(self, names: Names, title: str, found: SavedResult | None, report: Report) -> None:
        self.names, self._title, self._report = names, title, report
        self._place: ResultPaths | None = found.place if found else None
        self._record: Record = (found.record if found else None) or {}
        self._known = [self._record.get("edits", []), found.edits if found else []]
        self._is_sound = bool(
            found
            and self._record["format"] == FORMAT
            and found.is_complete
            and not found.users_file()
        )
        self._waiting: Segmentation | None = None
        self._timer: threading.Timer | None = None
        self._noting, self._writing = threading.Lock(), threading.Lock()

    def keep(
        self, result: Segmentation, fingerprint: str | None = None, is_new_cut: bool = False
    ) -> None:
        """Returns once the result would outlive a kill."""
        is_large = math.prod(result.source.shape) > LARGE
        if is_new_cut or not self._is_sound or not self._place or not is_large:
            with self._writing:
                self._waiting = None
                self._write(result, fingerprint if is_new_cut else self._record.get("fingerprint"))
            return
        with self._noting:
            try:
                note_pending(self._place, self._record, result.selection)
            except OSError as error:
                self._fail(error)
            self._waiting = result
            self._known.append(result.edit_records())
            if self._timer:
                self._timer.cancel()
            self._timer = threading.Timer(QUIET_SECONDS, self.flush)
            self._timer.daemon = True
            self._timer.start()

    def flush(self) -> bool:
        """Write the result whole, and say whether all is saved."""
        with self._writing:
            if result := self._waiting:
                self._write(result, self._record.get("fingerprint"))
            return self._waiting is None

    def _claim(self, result: Segmentation) -> OverwritePolicy:
        """It replaces only what it wrote or opened, and not what another program made of that."""

        def continues(saved: SavedResult) -> bool:
            is_same = saved.place == self._place and saved.edits in self._known
            return is_same and cut_digest(saved.record or {}) == cut_digest(self._record)

        return replace(result.claim(any_source=self._place is not None), continues=continues)

    def _write(self, result: Segmentation, fingerprint: str | None) -> None:
        outputs = self._record.get("outputs", {})
        export = [
            kind
            for kind in outputs.get("export", ())
            if kind != "boundaries" or result.recipe.nests
        ]
        names = (
            Names(self._place.base.parent, (self._place.base.name,)) if self._place else self.names
        )
        try:
            with gathered_notes() as notes, names.claimed(self._claim(result)) as (_, (saved,)):
                result.write(saved, outputs.get("style", "fill"), export, fingerprint, self._title)
                with self._noting:
                    self._place, self._is_sound = saved.place, True
                    self._record = SavedResult(saved.place).record or {}
                    self._waiting = None if self._waiting is result else self._waiting
                    self._known = [each.edit_records() for each in (result, self._waiting) if each]
                    if self._waiting:
                        note_pending(self._place, self._record, self._waiting.selection)
        except (OSError, InputError, MemoryError) as error:
            self._waiting = self._waiting or result
            self._fail(error)
        else:
            self._report("saved", notes)

    def _fail(self, error: Exception) -> None:
        self._report("failed", [f"Not saved: {getattr(error, 'strerror', None) or error}"])
