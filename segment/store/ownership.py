"""Whose the files at a place are: what we wrote and is unchanged, or the user's."""

import gzip
import os
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from segment.about import DISTRIBUTION
from segment.errors import warn
from segment.store.record import (
    ARRAY,
    FORMAT,
    SIGNED_NAME,
    STATE_PART,
    Record,
    copy_in,
    cut_digest,
    file_digest,
    is_whole,
    json_in,
    parse,
    source_path,
    to_json,
)
from segment.store.transaction import ResultPaths, StagedPath

CLOCK_SLACK = 2  # seconds, the coarsest that file systems keep times


def is_ours(path: Path) -> bool:
    """Whether this picture has one of our names and our signature, which `io.write` adds."""
    if not SIGNED_NAME.search(path.as_posix()):
        return False
    if path.is_dir():
        path = path / "zarr.json" if (path / "zarr.json").exists() else path / ".zattrs"
    with (
        suppress(OSError, EOFError, zlib.error),
        (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file,
    ):
        return DISTRIBUTION.encode() in file.read(1 << 16)
    return False


class SavedResult:
    """What lies at a place now.

    Attributes
    ----------
    record : dict or None
        That of the result here. The state file holds a copy, which stands in for a damaged one.
    condition : str
        Of the JSON file: "missing", "intact", "torn" (a piece of ours), "garbled" (ours, with
        something else in it), "changed" (but still whole) or "foreign".
    """

    def __init__(self, place: ResultPaths) -> None:
        self.place, self.copy = place, copy_in(place.path(STATE_PART))
        self.record, self.condition = self.copy, "missing"
        if os.path.lexists(place.path("json")):
            self.condition = "foreign"
            with suppress(OSError):
                self._judge(place.path("json").read_bytes())
        self._noted = json_in(place.pending, "summary")

    def _judge(self, content: bytes) -> None:
        found = parse(content)
        if is_whole(found):
            self.record = found
            self.condition = "intact" if self.copy in (None, found) else "changed"
        elif self.copy is None:
            return
        elif to_json(self.copy).startswith(content.rstrip(b"\0")) or (
            isinstance(found, dict) and all(self.copy.get(key, ...) == found[key] for key in found)
        ):
            self.condition = "torn"
        elif not isinstance(found, dict) or found.get("software") == DISTRIBUTION:
            is_later = isinstance(found, dict) and found.get("format") in range(FORMAT + 1, 999)
            self.condition = "foreign" if is_later else "garbled"

    @property
    def edits(self) -> list[Any]:
        return list((self.pending or self.record or {}).get("edits", []))

    @property
    def pending(self) -> Record | None:
        """The summary of later edits than the record's, if the explorer has noted some."""
        noted = self._noted if isinstance(self._noted, dict) else {}
        return noted if self.record and noted.get("follows") == cut_digest(self.record) else None

    @property
    def is_complete(self) -> bool:
        return (
            self.record is not None
            and self.condition in ("intact", "changed")
            and all(self.place.path(part).exists() for part in self.record["files"])
        )

    def is_of(self, source: str, digest: str) -> bool:
        """Whether the result is of this file or array, even if the two were moved apart."""
        if self.record is None or source.startswith(ARRAY):
            return self.record is not None and self.record["source"] == source
        path = source_path(self.record, self.place.base.parent)
        if os.path.exists(path):
            return os.path.realpath(path) == os.path.realpath(source)
        is_same = bool(digest) and self.record.get("read", {}).get("file_digest") == digest
        return is_same and self.record["source"] == os.path.basename(source)

    @cached_property
    def parts(self) -> list[str]:
        return self.place.parts()

    def users_file(self) -> str:
        """The first part that we did not write or that has changed since, or else ""."""
        if self.condition in ("foreign", "changed"):
            return "json"
        return next((part for part in self.parts if not self.is_as_written(part)), "")

    def is_as_written(self, part: str) -> bool:
        path = self.place.path(part)
        if self.record is None or part not in self.record["files"] or path.is_symlink():
            return False
        if part == STATE_PART:
            return self.copy is not None
        try:
            if self.record["format"] == 1:
                return self._looks_as_written(part)
            return bool(file_digest(path) == self.record["digests"].get(part))
        except OSError:
            return False

    def _looks_as_written(self, part: str) -> bool:
        """Format 1 kept no digests, but wrote its record last, and its files in one form."""
        path = self.place.path(part)
        if path.stat().st_mtime > self.place.path("json").stat().st_mtime + CLOCK_SLACK:
            return False
        if part == "regions.csv":
            form = rb"label,area(,(min|max|centroid|mean)_\w+)+\r?\n([-+.,e0-9]+\r?\n)*"
            return re.fullmatch(form, path.read_bytes()) is not None
        if part == "coco.json":
            ending = b'"categories": [{"id": 1, "name": "segment"}]}'
            return path.read_bytes().endswith(ending)
        return is_ours(path)

    def replace(self, fill: Callable[[StagedPath], None]) -> list[Path]:
        """Put the files that `fill` writes in the place of these. The lock must be held."""
        if self.condition == "garbled":
            record = self.place.path("json")
            aside = self.place.path(f"json.{file_digest(record)[:8]}.damaged")
            os.replace(record, aside)
            warn(f"{record} was damaged; it is kept as {aside.name}")
        written = self.place.write(fill, [*self.parts, "json"])
        if self._noted is not None and self._noted == json_in(self.place.pending, "summary"):
            self.place.pending.unlink(missing_ok=True)
        return written
