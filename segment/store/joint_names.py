"""The names of a joint cut's labels, which all its results in a folder share.

A hidden file lists the names that each result gives, the latest last. So undoing one there takes
it from the other images too.
"""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from segment.selection import Classes, Given, Prediction
from segment.state import ResultState
from segment.store.naming import top_folder
from segment.store.record import parse
from segment.store.transaction import FileSet, replace_file


def note_joint_names(state: ResultState, base: Path) -> None:
    """Note the names that a result of a joint cut, which lies at `base`, gives its labels."""
    request = state.selection.request
    if not isinstance(request, Given) or not (path := _path(state, base)):
        return
    own = {at: name for at, name in state.selection.named.items() if at <= request.count}
    key = base.relative_to(path.parent).as_posix()
    if own != _read(path).get(key, {}):
        with FileSet(path).locked():
            others = {name: each for name, each in _read(path).items() if name != key}
            replace_file(path, json.dumps(others | {key: own}, indent=2) + "\n")


def with_joint_names(state: ResultState) -> ResultState:
    """Return a loaded result with the names that its joint labels were given in other images."""
    base = state.provenance.base
    if not base or not (path := _path(state, base)) or not path.exists():
        return state
    own, names = base.relative_to(path.parent).as_posix(), Classes()
    for key, given in _read(path).items():
        names |= given if key != own else {}
    labels, places = np.array(list(names), np.int32), np.arange(1, len(names) + 1)
    prediction = Prediction(labels, places, tuple(names.values()), tuple(names))
    selection = replace(state.selection, prediction=prediction if names else None)
    return replace(state, selection=selection)


def _path(state: ResultState, base: Path) -> Path | None:
    request = state.selection.request
    if not isinstance(request, Given) or not request.shared:
        return None
    cut = request.cut or (state.provenance.fingerprint or "")[:16]  # as earlier formats have none
    return top_folder(base, state.title) / f".joint-{cut}.names" if cut.isalnum() else None


def _read(path: Path) -> dict[str, Classes]:
    with suppress(OSError, AttributeError, ValueError):
        return {
            key: {int(label): str(name) for label, name in given.items()}
            for key, given in parse(path.read_bytes()).items()
        }
    return {}
