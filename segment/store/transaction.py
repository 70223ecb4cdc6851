"""Replaces a set of files all at once: a result's, a data set's or a cut-out's.

New files are written to a hidden folder and synced, and a journal there then marks them as
complete. Whoever next holds the lock finishes a journal that it finds, so a kill at any moment
loses nothing. If an old file cannot be moved away, all are put back.
"""

import errno
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from segment.io.files import StagedPath, file_digest
from segment.io.formats import is_zarr
from segment.store.record import FILE_PARTS, FOLDER_FILE, FOLDER_PARTS, is_part, parse

COUNT_SUFFIX = re.compile(r"(\.k\d+)+\Z")
JOURNAL, REPLACED = "journal", ".replaced"
LOCK_SECONDS = 3600


@dataclass(frozen=True)
class FileSet:
    """Files in the folder of `base` that change together. A part is a path within that folder."""

    base: Path

    def path(self, part: str) -> Path:
        return self.base.parent / part

    def allows(self, part: str) -> bool:
        """Whether a part may be moved. Journals get shared, so their parts are checked."""
        folder = os.path.realpath(self.base.parent)
        return Path(os.path.realpath(self.path(part))).parent.is_relative_to(folder)

    def hidden(self, ending: str) -> Path:
        return self.base.parent / f".{self.base.name}.{ending}"

    @property
    def _lock(self) -> Path:
        return self.base.parent / f".{COUNT_SUFFIX.sub('', self.base.name)}.lock"

    @property
    def needs_recovery(self) -> bool:
        """Whether a run is at work here, or was killed."""
        return os.path.lexists(self.hidden("partial")) or os.path.lexists(self._lock)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs from these files, and from those whose name differs by a count."""
        import portalocker

        self.base.parent.mkdir(parents=True, exist_ok=True)
        lock = portalocker.TemporaryFileLock(self._lock, LOCK_SECONDS, 0.02, fail_when_locked=False)
        try:
            lock.acquire()
        except portalocker.LockException as error:
            raise OSError(errno.ENOLCK, "No lock available", str(self._lock)) from error
        try:
            self.recover()
            yield
        finally:
            lock.release()

    @contextmanager
    def transaction(self, earlier: list[str]) -> Iterator[tuple[StagedPath, dict[str, Path]]]:
        """Replace the `earlier` parts by those that the body stages. The lock must be held.

        It gives the function that stages a part, and the paths of those staged so far. The body
        may take parts out of `earlier`, to keep them.
        """
        stamps = {part: _stamp(self.path(part)) for part in earlier}
        staging = self.hidden("partial")
        staged: dict[str, Path] = {}
        try:
            staging.mkdir()
            yield stager(staging, staged), staged
            draft = staging / f"{JOURNAL}.draft"
            old = {part: stamps[part] for part in earlier}
            draft.write_text(json.dumps({"old": old, "new": list(staged)}))
            sync([*staging.rglob("*"), staging, staging.parent])
            os.replace(draft, staging / JOURNAL)
            sync([staging])
        finally:
            failure = self.recover()
        if failure:
            raise failure

    def recover(self) -> OSError | None:
        """Finish a journalled change, or drop one that was not complete. The lock must be held.

        Returns the error that made it put the old files back, if one did.
        """
        staging, failure = self.hidden("partial"), None
        if (staging / JOURNAL).exists():
            journal = parse((staging / JOURNAL).read_bytes()) or {"old": {}, "new": []}
            if not (failure := self._move_out(journal["old"], journal["new"])):
                self._move_in(journal["old"], journal["new"])
            (staging / JOURNAL).unlink()
        if os.path.lexists(staging):
            shutil.rmtree(staging)
        return failure

    def _move_out(self, old: Mapping[str, str], new: Sequence[str]) -> OSError | None:
        """Move the old files aside, a record first. One that has changed since stays."""
        staging = self.hidden("partial")
        parts = sorted(filter(self.allows, old), key=lambda part: part != "json")
        moved_in = {part for part in new if not (staging / part).exists()}
        aside = stager(staging / REPLACED, {})
        try:
            for part in parts:
                if part not in moved_in and old[part] and _stamp(self.path(part)) == old[part]:
                    os.replace(self.path(part), aside(part))
        except OSError as error:  # as for a file that is open in a spreadsheet, on Windows
            for part in reversed(parts):
                if aside(part).exists():
                    os.replace(aside(part), self.path(part))
            return error
        return None

    def _move_in(self, old: Iterable[str], new: Sequence[str]) -> None:
        staging, new = self.hidden("partial"), list(filter(self.allows, new))
        for part in new:
            if (staging / part).exists() and not os.path.lexists(self.path(part)):
                self.path(part).parent.mkdir(parents=True, exist_ok=True)
                os.replace(staging / part, self.path(part))
        sync({self.path(part).parent for part in new})
        for folder in {self.path(part).parent for part in filter(self.allows, old)}:
            with suppress(OSError):  # it is in use again, or holds something of the user's
                os.removedirs(folder)


class ResultPaths(FileSet):
    """The files of one result: `base`.labels.png, `base`.json and so on."""

    @classmethod
    def of(cls, path: Path) -> "ResultPaths":
        """The result that a record or another of its files belongs to."""
        for part in (*FILE_PARTS, "json"):
            if path.name.endswith(f".{part}") and (part == "json" or not part.endswith("json")):
                return cls(path.with_name(path.name.removesuffix(f".{part}")))
        return cls(path)

    def path(self, part: str) -> Path:
        return self.base.parent / f"{self.base.name}.{part}"

    def allows(self, part: str) -> bool:
        return part == "json" or is_part(part)

    def parts(self) -> list[str]:
        """Every part that a result could have and that is here, the record aside."""
        found = [part for part in FILE_PARTS if os.path.lexists(self.path(part))]
        for folder in FOLDER_PARTS:
            if self.path(folder).is_dir() and not self.path(folder).is_symlink():
                names = sorted(filter(FOLDER_FILE.fullmatch, os.listdir(self.path(folder))))
                found += [f"{folder}/{name}" for name in names]
            elif os.path.lexists(self.path(folder)):
                found.append(folder)
        return found


def stager(folder: Path, staged: dict[str, Path]) -> Callable[[str], Path]:
    """The function that gives each part a path in `folder`, and notes it in `staged`."""

    def stage(part: str) -> Path:
        (folder / part).parent.mkdir(parents=True, exist_ok=True)
        return staged.setdefault(part, folder / part)

    return stage


def replace_file(path: Path, text: str) -> None:
    """Write a small file of our own in one step."""
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    draft.write_text(text)
    sync([draft])
    os.replace(draft, path)


def sync(paths: Iterable[Path]) -> None:
    """Wait until files, and folders' lists of them, would outlive a power cut."""
    for path in paths:
        is_folder = path.is_dir()
        with suppress(*[OSError] * is_folder):  # Windows and some shares cannot sync those
            descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _stamp(path: Path) -> str:
    """What tells a file from a changed one, also in a copy of its folder."""
    return file_digest(path) if path.is_file() or is_zarr(path) else ""
