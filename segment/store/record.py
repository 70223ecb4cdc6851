"""The JSON record of a result: its form, the files that it may list, and the paths in it.

This needs no numeric library, so that a batch can skip finished work before it loads any.
"""

import hashlib
import json
import os
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

from segment.about import DISTRIBUTION
from segment.export import ALWAYS, EXPORTS
from segment.io.formats import FORMATS

Record = dict[str, Any]

FORMAT = 3
ARRAY = "array:"  # with a digest of the pixels, the source of an image that had no file
STATE_PART, STATE_RECORD = "state.npz", "record"

# A part is what follows a result's name in one of its files' names.
_SUFFIXES = dict.fromkeys(each.labels_suffix for each in FORMATS.values() if each.writer)
_EXPORTED = [part for each in (ALWAYS | EXPORTS).values() for part in each.parts]
LABEL_PARTS = tuple(f"labels.{suffix}" for suffix in _SUFFIXES)
FILE_PARTS = (*LABEL_PARTS, *(part for part in _EXPORTED if part[-1] != "/"), STATE_PART)
FOLDER_PARTS = tuple(part[:-1] for part in _EXPORTED if part[-1] == "/")
FOLDER_FILE = re.compile(r"\d+\.(png|tif)")

# What a record of every format has.
FIELDS: dict[str, Any] = {
    "source": str,
    "source_from_here": str,
    "shape": list,
    "spacing": list,
    "unit": str | None,
    "settings": dict,
    "versions": dict,
    "n_segments": int,
    "files": list,
    "fingerprint": str | None,
}
LATER_FIELDS = {"digests": dict, "read": dict, "world": dict, "edits": list, "outputs": dict}


def is_part(part: object) -> bool:
    """Whether a result can have a file of this name. Records get shared, so theirs are checked."""
    folder, _, name = str(part).partition("/")
    return part in FILE_PARTS or (folder in FOLDER_PARTS and bool(FOLDER_FILE.fullmatch(name)))


def is_whole(record: Any) -> bool:
    """Whether this is a record of ours, in a format that we know, with all its fields."""
    if not isinstance(record, dict) or record.get("software") != DISTRIBUTION:
        return False
    wanted = FIELDS if record.get("format") == 1 else FIELDS | LATER_FIELDS
    return (
        record.get("format") in range(1, FORMAT + 1)
        and all(key in record and isinstance(record[key], kind) for key, kind in wanted.items())
        and all(map(is_part, record["files"]))
    )


def parse(content: bytes) -> Any:
    """The JSON value in some bytes, or None if there is none."""
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def why_unreadable(content: bytes) -> str:
    found = parse(content)
    if not isinstance(found, dict) or found.get("software") != DISTRIBUTION:
        return "not a result's record, or a damaged one"
    if isinstance(found.get("format"), int) and found["format"] > FORMAT:
        return f"is in format {found['format']}, from a later release; upgrade to open it"
    return "the record is damaged"


def to_json(record: Record) -> bytes:
    return (json.dumps(record, indent=2) + "\n").encode()


def cut_digest(record: Record) -> str:
    """A digest of a record's image and settings, which is the same for all edits of one cut."""
    text = json.dumps([record.get("settings"), record.get("read")])
    return hashlib.sha256(text.encode()).hexdigest()


def json_in(arrays: Path, name: str) -> Any:
    """The JSON value that an `.npz` holds as an array of bytes, or None."""
    try:
        with zipfile.ZipFile(arrays) as archive:
            stored = archive.read(f"{name}.npy")
    except (OSError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error):
        return None
    return parse(stored[10:].partition(b"\n")[2])  # past the array's header


def portable(path: str | Path, folder: Path) -> str:
    """`path` as seen from `folder`, or from "~" where that spares the user's name."""
    path = Path(os.path.realpath(Path(path).parent), Path(path).name)
    folder = Path(os.path.realpath(folder))
    home = Path(os.path.realpath(os.path.expanduser("~")))
    if home != home.parent and path.is_relative_to(home) and not folder.is_relative_to(home):
        return f"~/{path.relative_to(home).as_posix()}"
    try:
        relative = Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # on another drive, to which only an absolute path leads
        return path.as_posix()
    return f"./{relative}" if relative.startswith("~") else relative


def located(path: str, folder: Path) -> str:
    """The absolute path that `portable` stood for."""
    start = os.path.expanduser(path) if path.startswith("~/") else path
    return os.path.normpath(os.path.join(os.path.realpath(folder), start))
