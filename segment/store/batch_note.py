"""What a record notes of the batch that made it: its input, its output and how it read."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from segment.store.record import Record, located, portable

PATHS = ("input", "output", "mask", "model")


def batch_from(note: Mapping[str, Any], folder: Path) -> Record:
    """Return a note with its paths as seen from `folder`."""
    return {**note, **{key: portable(note[key], folder) for key in PATHS if key in note}}


def batch_in(note: Any, folder: Path) -> Record | None:
    """Return a note of a record that lies in `folder` with absolute paths, if it is one."""
    if not isinstance(note, dict) or "input" not in note:
        return None
    return {**note, **{key: located(str(note[key]), folder) for key in PATHS if key in note}}
