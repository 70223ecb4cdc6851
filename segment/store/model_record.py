"""The JSON record of a learned model. It needs no numeric library, so that a batch starts fast."""

import os
from contextlib import suppress
from pathlib import Path

from segment.about import DISTRIBUTION
from segment.errors import InputError
from segment.store.ownership import has_digest
from segment.store.record import FORMAT, Record, parse
from segment.store.transaction import FileSet

RECORD, CLASSIFIER = "model.json", "classes.npz"
FIELDS = {"task": str, "classes": list, "channels": dict, "scale": dict, "digests": dict}
AGAIN = "copy the folder afresh, or run segment learn again"


def files_of(folder: Path) -> FileSet:
    return FileSet(Path(os.path.abspath(folder), "model"))


def is_learned(folder: str | Path | None) -> bool:
    """Tell whether a folder holds a learned model, even a damaged one, and not bare weights."""
    if not folder:
        return False
    is_marked = any(Path(folder, name).exists() for name in (RECORD, CLASSIFIER))
    return is_marked or files_of(Path(folder)).hidden("partial").exists()


def model_record(folder: str | Path) -> Record:
    """Return the record of a learned model, or raise an InputError that says what is wrong."""
    files = files_of(Path(folder))
    if files.hidden("partial").exists():
        with suppress(OSError), files.locked():  # which finishes a save that was killed
            pass
    if not files.path(RECORD).is_file():
        raise InputError(f"the model in {folder} is damaged, as it has no {RECORD}; {AGAIN}")
    record = parse(files.path(RECORD).read_bytes())
    is_ours = isinstance(record, dict) and record.get("software") == DISTRIBUTION
    if is_ours and isinstance(record.get("format"), int) and record["format"] > FORMAT:
        raise InputError(
            f"the model in {folder} is in format {record['format']}, from a later release; "
            "upgrade to use it"
        )
    if not is_ours or not all(isinstance(record.get(key), kind) for key, kind in FIELDS.items()):
        raise InputError(f"{RECORD} in {folder} is damaged, or is another program's; {AGAIN}")
    return dict(record)


def checked_record(folder: str | Path) -> Record:
    """Return the record of a learned model whose other files are all as they were written."""
    record = model_record(folder)
    for name, digest in record["digests"].items():
        path = Path(os.path.realpath(Path(folder, os.path.basename(name))))
        if not has_digest(path, digest):
            cause = "has changed" if path.exists() else "is missing"
            raise InputError(f"the model in {folder} is damaged, as {name} {cause}; {AGAIN}")
    return record
