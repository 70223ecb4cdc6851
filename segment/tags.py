"""The names under which stages, requests and edits are stored, and their plain, JSON-like form.

The tags and keys in `TAGS` are part of the file formats, and never change. Classes and their
fields may be renamed freely, as keys stand for fields by position.
"""

import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from segment import selection
from segment.assay.steps import Assay
from segment.cues.deep import Deep
from segment.cues.features import Features
from segment.cues.intensity import Intensity
from segment.cues.photo import Photo
from segment.errors import InputError, check_choice
from segment.graph.alike import Alike
from segment.graph.nystrom import Nystrom
from segment.graph.own_superpixels import OwnSuperpixels
from segment.graph.pixels import Pixels
from segment.graph.points import Epsilon, Full, Knn, MutualKnn
from segment.graph.superpixels import Superpixels
from segment.image.runs import Runs
from segment.objects.builder import Objects
from segment.partition.merging import Merging
from segment.partition.recursive import Recursive
from segment.spectral.spectrum import Report

# For each tag: the class, and a key for each of its fields. New fields go last, with a default.
TAGS: dict[str, tuple[type, str]] = {
    "Pixels": (Pixels, "radius sigma_intensity sigma_position necks"),
    "Superpixels": (Superpixels, "cues count sigma_position"),
    "OwnSuperpixels": (OwnSuperpixels, "cues count sigma_position labels"),
    "Alike": (Alike, "superpixels similarity"),
    "Objects": (Objects, "diameter folder channel"),
    "Intensity": (Intensity, "sigma level"),
    "Photo": (Photo, "folder without level"),
    "Deep": (Deep, "folder without level model"),
    "Features": (Features, "source base level"),
    "Knn": (Knn, "metric n_neighbors sigma"),
    "MutualKnn": (MutualKnn, "metric n_neighbors sigma"),
    "Epsilon": (Epsilon, "metric radius"),
    "Full": (Full, "metric sigma"),
    "Nystrom": (Nystrom, "metric n_landmarks sigma"),
    "Merging": (Merging, "pieces"),
    "Recursive": (Recursive, "threshold stability"),
    "Selection": (selection.Selection, "request edits fixed chose_recipe assay prediction"),
    "Assay": (Assay, "cell_channel expand min_size max_size drop_edge"),
    "Prediction": (
        selection.Prediction,
        "labels places names numbers model confidence is_doubtful",
    ),
    "Count": (selection.Count, "count"),
    "Level": (selection.Level, "level"),
    "Scribbles": (selection.Scribbles, "strokes names"),
    "Given": (selection.Given, "count shared cut numbers crowds"),
    "Merge": (selection.Merge, "labels into"),
    "Repaint": (selection.Repaint, "labels parent"),
    "AddCell": (selection.AddCell, "labels parent nucleus"),
    "Keep": (selection.Keep, "labels parent"),
    "Confirm": (selection.Confirm, "box model"),
    "Classify": (selection.Classify, "labels name"),
    "Hints": (selection.Hints, "inside outside box strokes"),
    "Split": (selection.Split, "label fresh"),
    "Correct": (selection.Correct, "strokes"),
    "Recut": (selection.Recut, "count kept"),
    "Runs": (Runs, "shape starts values"),
    "Report": (Report, "solver iterations residuals errors tolerance components seconds"),
}
_TAG_OF = {kind: tag for tag, (kind, _) in TAGS.items()}
_users_classes: dict[str, type] = {}  # by tag, as one made in a function has no importable name


@dataclass(frozen=True)
class UnknownCues:
    """A user's own cues whose class this program has not defined. They store again unchanged."""

    plain: Mapping[str, Any]

    def suited_to(self, image: Any) -> NoReturn:
        raise InputError(
            f"this needs the cues {self.plain['kind']}, which could not be restored; "
            "define or import their class before loading, or cut the image again"
        )


def to_plain(value: Any, runs: Callable[[Runs], Any] | None = None) -> Any:
    """A value as dicts, lists, numbers and arrays, with each object's tag as its "kind".

    A user's own cues are tagged "module:Class". `runs` gives another form for run-length maps.
    """
    if runs and isinstance(value, Runs):
        return runs(value)
    if tag := _TAG_OF.get(type(value)):
        named = {key: getattr(value, name) for key, name in _fields_of(tag).items()}
        return {"kind": tag} | {key: to_plain(each, runs) for key, each in named.items()}
    if isinstance(value, UnknownCues):
        return dict(value.plain)
    if isinstance(value, tuple | list):
        return [to_plain(item, runs) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return _of_users_cues(value) if _are_cues(type(value)) else value


def from_plain(plain: Any) -> Any:
    """The reverse of `to_plain`. It imports nothing, so a shared file can run no code."""
    if isinstance(plain, list):
        return tuple(map(from_plain, plain))
    if not isinstance(plain, Mapping):
        return plain
    tag = plain.get("kind")
    if isinstance(tag, str) and ":" in tag:
        return _users_cues(plain)
    check_choice(tag, TAGS, "kind")
    names = _fields_of(str(tag))
    values: Any = {names.get(key, key): from_plain(plain[key]) for key in plain if key != "kind"}
    try:
        return TAGS[str(tag)][0](**values)
    except TypeError as error:
        raise InputError(str(error)) from error


def map_leaves(plain: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of nested dicts and lists, with `change` applied to everything else."""
    if isinstance(plain, dict):
        return {name: map_leaves(value, change) for name, value in plain.items()}
    if isinstance(plain, list):
        return [map_leaves(value, change) for value in plain]
    return change(plain)


def _fields_of(tag: str) -> dict[str, str]:
    kind, keys = TAGS[tag]
    return dict(zip(keys.split(), (each.name for each in fields(kind)), strict=True))


def _are_cues(kind: Any) -> bool:
    return isinstance(kind, type) and hasattr(kind, "measure") and hasattr(kind, "weigh")


def _is_storable(plain: Any) -> bool:
    if isinstance(plain, list):
        return all(map(_is_storable, plain))
    if isinstance(plain, dict):
        return "kind" in plain and _is_storable(list(plain.values()))
    if isinstance(plain, np.ndarray):
        return plain.dtype.kind in "biuf"
    return isinstance(plain, str | int | float | None)


def _of_users_cues(cues: Any) -> dict[str, Any]:
    """With their attributes, unless one of those is not plain data, such as a network."""
    tag = f"{type(cues).__module__}:{type(cues).__qualname__}"
    _users_classes[tag] = type(cues)
    names = [each.name for each in fields(cues)] if is_dataclass(cues) else list(vars(cues))
    values = [to_plain(getattr(cues, name)) for name in names]
    return {"kind": tag} | ({"names": names, "values": values} if _is_storable(values) else {})


def _users_cues(plain: Mapping[str, Any]) -> Any:
    module, _, name = plain["kind"].partition(":")
    found = reduce(
        lambda within, part: getattr(within, "__dict__", {}).get(part),
        name.split("."),
        sys.modules.get(module),
    )
    kind: Any = _users_classes.get(plain["kind"], found)
    if not _are_cues(kind) or "names" not in plain:
        return UnknownCues(plain)
    cues = object.__new__(kind)
    for name, value in zip(plain["names"], plain["values"], strict=True):
        object.__setattr__(cues, name, from_plain(value))
    return cues
