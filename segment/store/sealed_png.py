"""Writes PNGs that have no record beside them, so each holds the digest of its own pixels.

A JPEG or a WebP that the user names is sealed in a like way, by `sealed_lossy`.
"""

import hashlib
import os
import struct
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from segment.errors import InputError, warn
from segment.io.formats.pictures import open_picture
from segment.io.formats.png import write_png
from segment.store.record import ARRAY, portable
from segment.store.sealed_lossy import LOSSY, encoded, seal_of
from segment.store.transaction import FileSet

SEAL = "Seal"


def _short(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _marks(source: str, digest: str, folder: Path) -> list[str]:
    """Digests by which to recognise a source: one of its path, and one of its name and content."""
    place = source if source.startswith(ARRAY) else portable(source, folder)
    return [_short(os.fsencode(each)) for each in (place, os.path.basename(source) + digest)]


def _seal_of(path: Path) -> tuple[bool, list[str]]:
    """Whether a picture is as we wrote it, and the marks of its source."""
    if path.suffix.lower() in LOSSY:
        return seal_of(path.read_bytes())
    with open(path, "rb") as file:
        picture = open_picture(file)
        digest, *marks = picture.info[SEAL].split()
        return digest == _short(picture.tobytes()), marks


def _write(path: Path, pixels: np.ndarray, profile: bytes | None, marks: list[str]) -> None:
    if (suffix := path.suffix.lower()) in LOSSY:
        path.write_bytes(encoded(suffix, pixels, profile, marks))
    else:
        seal = " ".join([_short(np.ascontiguousarray(pixels).data), *marks])
        write_png(path, pixels, profile, {SEAL: seal})


def _conflict(path: Path, marks: list[str]) -> str:
    if not os.path.lexists(path):
        return ""
    try:
        is_intact, theirs = _seal_of(path)
        if path.is_symlink() or not is_intact:
            return f"{path.name} has been changed"
    except (OSError, KeyError, ValueError, SyntaxError, struct.error):
        return f"{path.name} is not ours"
    return "" if not marks or set(marks) & set(theirs) else f"{path.name} is of another image"


def write_sealed(
    paths: Iterable[Path],
    pictures: Mapping[str, tuple[np.ndarray, bytes | None]],
    source: str,
    digest: str,
) -> list[Path]:
    """Write each picture, with its profile, under its ending at the first path that is free.

    The empty ending is the path's own. A list of one path is the user's own choice, so it may
    hold our picture of any source.
    """
    first = ""
    for path in paths:
        marks = _marks(source, digest, path.parent)
        targets = [path.with_suffix(end) if end else path for end in pictures]
        wanted = [] if paths == [path] else marks
        with (files := FileSet(path)).locked():
            why = next(filter(None, (_conflict(target, wanted) for target in targets)), "")
            if source in map(os.path.abspath, targets):
                why = f"{os.path.basename(source)} is the image itself"
            if why:
                first = first or why
                continue
            with files.transaction([target.name for target in targets]) as (stage, _):
                for target, (pixels, profile) in zip(targets, pictures.values(), strict=True):
                    _write(stage(target.name), pixels, profile, marks)
        if first:
            warn(f"{first}, so the cut-out is named {path.name}")
        return targets
    raise InputError(f"{first}; choose another name")
