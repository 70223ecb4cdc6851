"""Writes files that cannot hold their own digest, such as videos, so a hidden list has it."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from segment.errors import InputError, warn
from segment.io.files import StagedPath, file_digest, has_signature
from segment.io.formats import VIDEO_SUFFIXES
from segment.store.record import parse
from segment.store.transaction import FileSet

LIST = "cutout-list"


def _list_of(path: Path) -> dict[str, Any]:
    """The `source` and the `files` that were noted for a path, if any were."""
    with suppress(OSError):
        match parse(FileSet(path).hidden(LIST).read_bytes()):
            case {"source": list(), "files": dict()} as found:
                return dict(found)
    return {"source": [], "files": {}}


def is_listed(path: Path) -> bool:
    """Whether a file is a video's cut-out, its mask or one of its frames."""
    if path.suffix.lower() in VIDEO_SUFFIXES:
        video = path.with_name(path.stem.removesuffix(".mask") + path.suffix)
        noted = _list_of(path)["files"] | _list_of(video)["files"]
        return path.name in noted and _is_unchanged(path, noted[path.name])
    return FileSet(path.parent).hidden(LIST).exists() and has_signature(path)


def _conflict(path: Path, parts: Iterable[str], marks: list[str], source: str) -> str:
    noted = _list_of(path)
    if path.is_symlink() or (path.is_dir() and path.name in parts):
        return f"{path.name} is not ours"
    if path.is_file() and path.name not in parts:
        return f"{path.name} is no folder"
    for part in parts:
        if not os.path.lexists(target := path.parent / part):
            continue
        if os.path.realpath(target) == os.path.realpath(source):
            return f"{part} is the video itself"
        if part not in noted["files"]:
            return f"{part} is not ours"
        if not _is_unchanged(target, noted["files"][part]):
            return f"{part} has been changed"
        if marks and set(marks).isdisjoint(map(str, noted["source"])):
            return f"{path.name} is of another video"
    return ""


def _is_unchanged(path: Path, digest: str) -> bool:
    return path.is_file() and not path.is_symlink() and file_digest(path) == digest


@contextmanager
def replacing(
    choices: Iterable[tuple[Path, list[str]]],
    is_chosen: bool,
    source: str,
    marks_in: Callable[[Path], list[str]],
) -> Iterator[tuple[Path, list[str], StagedPath]]:
    """Stage a set of files under the first path at which nothing of the user's is lost.

    Each choice is a path, and the parts to write, by their paths from its folder. A path that the
    user has chosen may hold our files of any source; `marks_in` gives those by which a folder
    knows this `source`. It yields the choice, and the function that stages a part.
    """
    first = ""
    for path, parts in choices:
        marks = marks_in(path.parent)
        with (files := FileSet(path)).locked():
            if why := _conflict(path, parts, [] if is_chosen else marks, source):
                first = first or why
                continue
            own_list = files.hidden(LIST).name
            with files.transaction([own_list, *_ours(path, _list_of(path)["files"])]) as (stage, _):
                yield path, parts, stage
                if why := _conflict(path, parts, [], source):  # a long time may have passed
                    raise InputError(f"{why}; choose another name")
                digests = {part: file_digest(stage(part)) for part in parts}
                stage(own_list).write_text(json.dumps({"source": marks, "files": digests}))
        if first:
            warn(f"{first}, so the cut-out is named {path.name}")
        return
    raise InputError(f"{first}; choose another name")


def _ours(path: Path, noted: Mapping[str, str]) -> list[str]:
    """The noted parts that are unchanged. Lists get shared, so only a cut-out's own names count."""
    return [
        part
        for part, digest in noted.items()
        if part.replace(".mask.", ".").split("/")[0] == path.name.replace(".mask.", ".")
        and ".." not in Path(part).parts
        and _is_unchanged(path.parent / part, digest)
    ]
