"""Whose a file is. It may be replaced only while it has the digest that we noted on writing it.

The signature in our pictures serves another end: to tell them from inputs, even without a record.
"""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from segment.about import DISTRIBUTION
from segment.errors import warn
from segment.export import EXPORTS
from segment.io.files import file_digest, has_signature
from segment.store import record as records
from segment.store.listed_files import is_listed
from segment.store.migrate import may_be_misread, upgrade_record
from segment.store.transaction import ResultPaths

OUTPUT_ENDINGS = tuple(
    f".{part}" for part in (*records.FILE_PARTS, "cutout.png", "cutout.mask.png")
)


def is_output(path: Path) -> bool:
    """Whether a picture is named as our results are, and has our signature."""
    if is_listed(path):
        return True
    is_numbered = path.parent.suffix[1:] in records.FOLDER_PARTS and records.FOLDER_FILE.fullmatch(
        path.name
    )
    return bool(is_numbered or path.name.endswith(OUTPUT_ENDINGS)) and has_signature(path)


def has_digest(path: Path, digest: str | None) -> bool:
    """Whether a file is there, is no link, and is as it was when its digest was taken."""
    with suppress(OSError):
        return bool(digest) and not path.is_symlink() and file_digest(path) == digest
    return False


class SavedResult:
    """The files that lie under one result's name now.

    Attributes
    ----------
    paths : ResultPaths
    record : dict or None
        In the current form, whatever its format. The state file's `copy` stands in for a
        damaged one.
    condition : str
        Of the JSON file: "missing", "intact", "torn" (a piece of ours), "garbled" (ours, with
        something else in it), "changed" (but still whole) or "foreign".
    """

    def __init__(self, paths: ResultPaths) -> None:
        copy = records.json_in(paths.path(records.STATE_PART), records.STATE_RECORD)
        self.paths = paths
        self.copy: records.Record | None = copy if records.is_whole(copy) else None
        self.record = self.copy
        self.condition = "missing"
        if os.path.lexists(paths.path("json")):
            self.condition = "foreign"
            with suppress(OSError):
                self._examine(paths.path("json").read_bytes())
        self.noted = records.json_in(paths.hidden("pending"), "summary")

    def _examine(self, content: bytes) -> None:
        found = records.parse(content)
        if records.is_whole(found):
            self.record = upgrade_record(found, self.paths)
            self.condition = "intact" if self.copy in (None, found) else "changed"
        elif self.copy is None:
            return
        elif records.to_json(self.copy).startswith(content.rstrip(b"\0")) or (
            isinstance(found, dict) and all(self.copy.get(key, ...) == found[key] for key in found)
        ):
            self.condition = "torn"
        elif not isinstance(found, dict) or found.get("software") == DISTRIBUTION:
            is_later = isinstance(found, dict) and found.get("format") in range(
                records.FORMAT + 1, 999
            )
            self.condition = "foreign" if is_later else "garbled"

    @property
    def source_path(self) -> str:
        """Where the record says that its image is."""
        return records.located((self.record or {})["source_from_here"], self.paths.base.parent)

    @property
    def edits(self) -> list[Any]:
        return list((self.pending or self.record or {}).get("edits", []))

    @property
    def pending(self) -> records.Record | None:
        """The summary of later edits than the record's, if the explorer has noted some."""
        noted = self.noted if isinstance(self.noted, dict) else {}
        return (
            noted
            if self.record and noted.get("follows") == records.cut_digest(self.record)
            else None
        )

    @cached_property
    def parts(self) -> list[str]:
        return self.paths.parts()

    @property
    def exports(self) -> list[str]:
        """The exports of which there are files here."""
        return [
            name
            for name, export in EXPORTS.items()
            if any(part.startswith(export.parts) for part in self.parts)
        ]

    @property
    def is_complete(self) -> bool:
        return (
            self.record is not None
            and self.condition in ("intact", "changed")
            and all(self.paths.path(part).exists() for part in self.record["files"])
        )

    @cached_property
    def corrected(self) -> dict[str, str]:
        """The digest of each of the record's label files that another program has changed."""
        parts = [
            part for part in (self.record or {}).get("files", ()) if part in records.LABEL_PARTS
        ]
        present = (part for part in parts if self.paths.path(part).exists())
        changed = (part for part in present if not self.is_as_written(part))
        return {part: file_digest(self.paths.path(part)) for part in changed}

    @property
    def is_current(self) -> bool:
        """Whether the record and exports hold all the edits and corrections that there are."""
        return not self.pending and self.corrected == (self.record or {}).get("corrected", {})

    @property
    def may_be_misread(self) -> bool:
        """Whether an earlier release wrote it, and may have got its unit, place or times wrong."""
        return self.record is not None and may_be_misread(self.record)

    @property
    def is_worked_on(self) -> bool:
        """Whether the labels hold a person's corrections, made here or in another program."""
        return bool(self.edits or self.corrected)

    @property
    def has_work(self) -> bool:
        """Whether it holds anything of a person's: corrections, or the strokes that it follows."""
        return self.is_worked_on or bool(self.record and self.record["settings"].get("scribbles"))

    @property
    def rank(self) -> tuple[bool, float]:
        """Of several results of one image, the highest counts: worked on, or else latest."""
        paths = map(self.paths.path, self.parts or ["json"])
        return self.is_worked_on, max(path.lstat().st_mtime for path in paths)

    def is_of(self, source: str, digest: str) -> bool:
        """Whether the result is of this file or array, even if the two were moved apart."""
        if self.record is None or source.startswith(records.ARRAY):
            return self.record is not None and self.record["source"] == source
        if os.path.exists(self.source_path):
            return os.path.realpath(self.source_path) == os.path.realpath(source)
        is_same = bool(digest) and self.record["read"].get("file_digest") == digest
        return is_same and self.record["source"] == os.path.basename(source)

    def users_file(self, read: Mapping[str, str] = {}) -> str:
        """The first part that is not ours or has changed, or "". Those `read` do not count."""
        if self.condition in ("foreign", "changed"):
            return "json"
        theirs = (part for part in self.parts if not self.is_as_written(part))
        return next((p for p in theirs if not has_digest(self.paths.path(p), read.get(p))), "")

    def is_as_written(self, part: str) -> bool:
        if self.record is None or part not in self.record["files"]:
            return False
        if part == records.STATE_PART:
            return self.copy is not None and not self.paths.path(part).is_symlink()
        return has_digest(self.paths.path(part), self.record["digests"].get(part))

    def back_up(self, part: str, ending: str, why: str) -> None:
        """Copy a file that holds something of the user's, before it is replaced."""
        path = self.paths.path(part)
        copy = self.paths.path(f"{part}.{file_digest(path)[:8]}.{ending}")
        if not copy.exists():
            (shutil.copytree if path.is_dir() else shutil.copy2)(path, copy)
        warn(f"{path} {why}; it is kept as {copy.name}")
