"""Edits that are on disk already, while a large result's own files are still being written."""

import os

from segment.plain import from_plain, to_plain
from segment.selection import Selection
from segment.store import account, state
from segment.store.ownership import SavedResult
from segment.store.record import Record, cut_digest
from segment.store.transaction import ResultPaths


def note_pending(place: ResultPaths, record: Record, selection: Selection) -> None:
    """`selection` stands from now on for that of the `record` at this place."""
    summary = {"follows": cut_digest(record), "edits": account.of_edits(selection.edits)}
    draft = place.pending.with_suffix(f".{os.getpid()}")
    state.write_arrays(
        draft, state.pack("summary", summary) | state.pack("selection", to_plain(selection))
    )
    os.replace(draft, place.pending)


def pending_selection(saved: SavedResult) -> Selection | None:
    if saved.pending is None:
        return None
    plain = state.unpack("selection", state.read_arrays(saved.place.pending))
    selection: Selection = from_plain(plain, state.SELECTION_KINDS)
    return selection
