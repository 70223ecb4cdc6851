"""The JSON record of a result: its form, and the paths and digests in it.

This needs no numeric library, so that a batch can skip finished work before it loads any.
"""

import hashlib
import json
import os
import re
import zipfile
import zlib
from functools import lru_cache
from pathlib import Path
from typing import Any

from segment.about import DISTRIBUTION
from segment.io.sniff import SUFFIXES, is_dicom_file, is_zarr

Record = dict[str, Any]

FORMAT = 2
ARRAY = "array:"  # with a digest of the pixels, the source of an image that had no file
STATE_PART, STATE_RECORD = "state.npz", "record"
LABEL_PARTS = ("labels.png", "labels.tif", "labels.nii.gz", "labels.nrrd", "labels.ome.zarr")
PICTURE_PARTS = (*LABEL_PARTS, "overlay.png", "overlay.gif", "boundaries.png", "boundaries.tif")
TEXT_PARTS = ("regions.csv", "coco.json", "regions.geojson", "rois.zip")
FOLDER_PARTS = ("masks", "cutouts")
FOLDER_FILE = re.compile(r"\d+\.(png|tif)")
SIGNED_NAME = re.compile(
    r"\.((labels|overlay|boundaries|cutout|cutout\.mask)|(masks|cutouts)/\d+)"
    r"\.(png|tif|gif|nii\.gz|nrrd|ome\.zarr)$"
)
LARGE_FILE = 100_000_000  # bytes; such a file is read for its digest only once

FIELDS: dict[int, dict[str, Any]] = {}
FIELDS[1] = {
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
FIELDS[2] = FIELDS[1] | {
    "digests": dict,
    "read": dict,
    "world": dict,
    "edits": list,
    "outputs": dict,
}


def is_part(part: object) -> bool:
    """Whether a result can have a file of this name. Records get shared, so theirs are checked."""
    folder, _, name = str(part).partition("/")
    in_folder = folder in FOLDER_PARTS and FOLDER_FILE.fullmatch(name) is not None
    return in_folder or part in (*PICTURE_PARTS, *TEXT_PARTS, STATE_PART)


def is_whole(record: Any) -> bool:
    """Whether this is a record of ours, in a format that we know, with all its fields."""
    if not isinstance(record, dict) or record.get("software") != DISTRIBUTION:
        return False
    wanted = FIELDS.get(record["format"]) if isinstance(record.get("format"), int) else None
    return (
        wanted is not None
        and all(key in record and isinstance(record[key], kind) for key, kind in wanted.items())
        and all(map(is_part, record["files"]))
    )


def parse(content: bytes) -> Any:
    """The JSON value, or None if there is none."""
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
    """The same for all edits of one cut of one image."""
    return hashlib.sha256(
        json.dumps([record.get("settings"), record.get("read")]).encode()
    ).hexdigest()


def copy_in(state: Path) -> Record | None:
    """The copy of its record that a state file holds."""
    record = json_in(state, STATE_RECORD)
    return record if is_whole(record) else None


def json_in(arrays: Path, name: str) -> Any:
    """The JSON value that an `.npz` holds as an array of bytes, or None."""
    try:
        with zipfile.ZipFile(arrays) as archive:
            stored = archive.read(f"{name}.npy")
    except (OSError, KeyError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error):
        return None
    return parse(stored[10:].partition(b"\n")[2])  # past the array's header


def file_digest(path: str | Path) -> str:
    """Of a file; or of the files that make a folder one image: Zarr's, DICOM slices or frames."""
    if not os.path.isdir(path):
        status = os.stat(path)
        if status.st_size < LARGE_FILE:
            return _content_digest.__wrapped__(path)
        return _content_digest(
            os.path.abspath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
        )
    folder = Path(path)
    if is_zarr(folder):
        files = sorted(
            each for each in folder.rglob("*") if each.is_file() and each.name != ".DS_Store"
        )
        lines = [each.relative_to(folder).as_posix() + file_digest(each) for each in files]
    else:
        lines = sorted(map(file_digest, filter(is_dicom_file, folder.iterdir())))
        lines = lines or list(map(file_digest, frame_files(folder)))
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()


@lru_cache(maxsize=16)
def _content_digest(path: str | Path, *version: int) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def frame_files(folder: Path) -> list[Path]:
    """Its images, with 2 before 10; less those named as our results are."""

    def order(path: Path) -> list[Any]:
        parts = re.split(r"([0-9]+)", path.name)
        return [int(part) if index % 2 else part.casefold() for index, part in enumerate(parts)]

    files = [path for path in folder.iterdir() if path.name.lower().endswith(SUFFIXES)]
    return sorted(
        sorted(path for path in files if path.name[0] != "." and not SIGNED_NAME.search(path.name)),
        key=order,
    )


def portable(path: str | Path, folder: Path) -> str:
    """`path` as seen from `folder`, or from "~" where that spares the user's name."""
    path = Path(os.path.realpath(Path(path).parent), Path(path).name)
    folder, home = Path(os.path.realpath(folder)), Path(os.path.realpath(os.path.expanduser("~")))
    if home != home.parent and path.is_relative_to(home) and not folder.is_relative_to(home):
        return f"~/{path.relative_to(home).as_posix()}"
    try:
        relative = Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # on another drive
        relative = path.name
    return f"./{relative}" if relative.startswith("~") else relative


def located(path: str, folder: Path) -> str:
    """The absolute path that `portable` stood for."""
    start = os.path.expanduser(path) if path.startswith("~/") else path
    return os.path.normpath(os.path.join(os.path.realpath(folder), start))


def source_path(record: Record, folder: Path) -> str:
    """Where a record's image should be. Format 1 also held its absolute path."""
    path = located(record["source_from_here"], folder)
    use_absolute = record["format"] == 1 and not os.path.exists(path)
    return record["source"] if use_absolute and os.path.exists(record["source"]) else path
