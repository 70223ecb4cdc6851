"""Edits that are on disk already, while a large result's own files are still being written."""

import os

from segment._runtime.array_cache import read_arrays, write_arrays
from segment.selection import Edit
from segment.store.describe import of_edits
from segment.store.ownership import SavedResult
from segment.store.record import Record, cut_digest
from segment.store.state_file import pack, unpack
from segment.store.transaction import ResultPaths, sync
from segment.tags import from_plain, to_plain


def note_pending(paths: ResultPaths, record: Record, edits: tuple[Edit, ...]) -> None:
    """Let `edits` stand from now on for those of the `record` at these paths."""
    summary = {"follows": cut_digest(record), "edits": of_edits(edits)}
    arrays = pack("summary", summary) | pack("selection", {"edits": to_plain(edits)})
    draft = paths.hidden(f"pending.{os.getpid()}")
    write_arrays(draft, arrays.items(), sync=True)
    os.replace(draft, paths.hidden("pending"))
    sync([draft.parent])


def pending_edits(saved: SavedResult) -> tuple[Edit, ...]:
    return tuple(
        from_plain(unpack("selection", read_arrays(saved.paths.hidden("pending")))["edits"])
    )
