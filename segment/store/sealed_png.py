"""Writes PNGs that have no record beside them, so each holds the digest of its own pixels."""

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
from segment.store.transaction import FileSet

SEAL = "Seal"


def _short(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _marks(source: str, digest: str, folder: Path) -> list[str]:
    """Digests by which to recognise a source: one of its path, and one of its name and content."""
    place = source if source.startswith(ARRAY) else portable(source, folder)
    return [_short(os.fsencode(each)) for each in (place, os.path.basename(source) + digest)]


def _conflict(path: Path, marks: list[str]) -> str:
    if not os.path.lexists(path):
        return ""
    try:
        with open(path, "rb") as file:
            picture = open_picture(file)
            pixels, *theirs = picture.info[SEAL].split()
            if path.is_symlink() or pixels != _short(picture.tobytes()):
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

    A list of one path is the user's own choice, so it may hold our picture of any source.
    """
    first = ""
    for path in paths:
        marks = _marks(source, digest, path.parent)
        targets = [path if end == ".png" else path.with_suffix(end) for end in pictures]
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
                    seal = " ".join([_short(np.ascontiguousarray(pixels).data), *marks])
                    write_png(stage(target.name), pixels, profile, {SEAL: seal})
        if first:
            warn(f"{first}, so the cut-out is named {path.name}")
        return targets
    raise InputError(f"{first}; choose another name")
