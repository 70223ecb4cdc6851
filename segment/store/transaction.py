"""The files of one result, and how they all change at once.

New files are written to a hidden folder, and a journal there marks them as complete. Whoever next
holds the lock finishes a journal that it finds, so a kill at any moment loses nothing.
"""

import errno
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from segment.io.sniff import is_zarr
from segment.store.record import (
    FOLDER_FILE,
    FOLDER_PARTS,
    PICTURE_PARTS,
    STATE_PART,
    TEXT_PARTS,
    file_digest,
    is_part,
    parse,
)

StagedPath = Callable[[str], Path]

COUNT_SUFFIX = re.compile(r"(\.k\d+)+$")
JOURNAL = "journal"
LOCK_SECONDS = 3600


@dataclass(frozen=True)
class ResultPaths:
    """The files `base`.labels.png, `base`.json and so on."""

    base: Path

    def path(self, part: str) -> Path:
        return self.base.parent / f"{self.base.name}.{part}"

    @property
    def pending(self) -> Path:
        """Holds edits that the other files lack as yet."""
        return self.base.parent / f".{self.base.name}.pending"

    @property
    def _staging(self) -> Path:
        return self.base.parent / f".{self.base.name}.partial"

    @property
    def _lock(self) -> Path:
        return self.base.parent / f".{COUNT_SUFFIX.sub('', self.base.name)}.lock"

    @property
    def is_unsettled(self) -> bool:
        """Whether a run is at work here, or was killed."""
        return os.path.lexists(self._staging) or os.path.lexists(self._lock)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs from this place, and from those that differ from it by a count."""
        import portalocker

        self.base.parent.mkdir(parents=True, exist_ok=True)
        lock = portalocker.TemporaryFileLock(self._lock, LOCK_SECONDS, 0.02, fail_when_locked=False)
        try:
            lock.acquire()
        except portalocker.LockException as error:
            raise OSError(errno.ENOLCK, "No lock available", str(self._lock)) from error
        try:
            self.settle()
            yield
        finally:
            lock.release()

    def parts(self) -> list[str]:
        """Every part that a result could have and that is here, the record aside."""
        found = [
            part
            for part in (*PICTURE_PARTS, *TEXT_PARTS, STATE_PART)
            if os.path.lexists(self.path(part))
        ]
        for folder in FOLDER_PARTS:
            if self.path(folder).is_dir() and not self.path(folder).is_symlink():
                names = sorted(filter(FOLDER_FILE.fullmatch, os.listdir(self.path(folder))))
                found += [f"{folder}/{name}" for name in names]
            elif os.path.lexists(self.path(folder)):
                found.append(folder)
        return found

    def write(self, fill: Callable[[StagedPath], None], earlier: Sequence[str]) -> list[Path]:
        """Replace the `earlier` parts by those that `fill` writes. The lock must be held."""
        stamps, parts = {part: _stamp(self.path(part)) for part in earlier}, []

        def stage(part: str) -> Path:
            parts.append(part)
            (self._staging / part).parent.mkdir(parents=True, exist_ok=True)
            return self._staging / part

        try:
            self._staging.mkdir()
            fill(stage)
            draft = self._staging / f"{JOURNAL}.draft"
            draft.write_text(json.dumps({"old": stamps, "new": parts}))
            os.replace(draft, self._staging / JOURNAL)
        finally:
            self.settle()
        return [self.path(part) for part in parts]

    def settle(self) -> None:
        """Finish a journalled change, or drop one that was not complete. The lock must be held."""
        if not os.path.lexists(self._staging):
            return
        if (self._staging / JOURNAL).exists():
            journal = parse((self._staging / JOURNAL).read_bytes()) or {"old": {}, "new": []}
            self._carry_out(journal["old"], journal["new"])
            (self._staging / JOURNAL).unlink()
        shutil.rmtree(self._staging)

    def _remove(self, part: str) -> None:
        """A folder is first moved, so that a kill cannot leave half of it in the way."""
        if is_zarr(self.path(part)):
            os.replace(self.path(part), self._staging / "replaced")
        else:
            self.path(part).unlink(missing_ok=True)

    def _carry_out(self, old: Mapping[str, Any], new: Sequence[str]) -> None:
        """The old record goes first and the new one comes last. A file changed since stays."""
        for part in sorted(filter(_is_ours_to_move, old), key=lambda part: part != "json"):
            is_moved = part in new and not (self._staging / part).exists()
            if not is_moved and _stamp(self.path(part)) == old[part]:
                self._remove(part)
        for part in filter(_is_ours_to_move, new):
            if (self._staging / part).exists() and not os.path.lexists(self.path(part)):
                self.path(part).parent.mkdir(exist_ok=True)
                os.replace(self._staging / part, self.path(part))
        for folder in {part.partition("/")[0] for part in old} & set(FOLDER_PARTS):
            with suppress(OSError):  # it is in use again, or holds something of the user's
                self.path(folder).rmdir()


def _is_ours_to_move(part: str) -> bool:
    return part == "json" or is_part(part)


def _stamp(path: Path) -> str:
    """What tells a file from a changed one, also in a copy of its folder."""
    return file_digest(path) if path.is_file() or is_zarr(path) else ""


def place_of(path: Path) -> ResultPaths:
    """The place of a result, from its record or another of its files."""
    for part in (*PICTURE_PARTS, STATE_PART, "json"):
        if path.name.endswith(f".{part}"):
            return ResultPaths(path.with_name(path.name.removesuffix(f".{part}")))
    return ResultPaths(path)
