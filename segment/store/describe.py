"""What a record says of its image, settings and edits. Its paths are relative to it."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from segment.about import VERSION
from segment.assay.tally import Tally
from segment.image.runs import Runs
from segment.image.source import Source
from segment.learning.model import unsaved_model_in
from segment.recipes import Recipe
from segment.selection import Count, Edit, Given, Level, Request, Scribbles
from segment.state import ResultState
from segment.store.record import ARRAY, Record, located, portable
from segment.tags import map_leaves, to_plain

LIBRARIES = ("numpy", "scipy", "scikit-image", "pyamg", "numba", "pillow")
PATH_FIELDS = ("folder", "model", "source")  # of cues


@cache
def versions() -> dict[str, str]:
    return {"segment": VERSION} | {library: version(library) for library in LIBRARIES}


def source_of(source: Source) -> str:
    """The path of an image's file, or the digest that tells its array from others."""
    return source.origin.path or ARRAY + source.digest


def _of_source(source: Source, folder: Path) -> Record:
    origin = source.origin
    return {
        "source": os.path.basename(source_of(source)),
        "source_from_here": portable(origin.path, folder) if origin.path else source_of(source),
        "read": {
            "options": dict(origin.options),
            "file_digest": origin.digest,
            "companions": dict(origin.companions),
            "pixel_digest": source.digest,
        },
        "shape": list(source.shape),
        "spacing": list(source.spacing),
        "unit": source.unit,
        "interval": source.interval,
        **({"channel_names": list(source.channel_names)} if source.channel_names else {}),
        "world": {"kind": source.geometry.kind, "place": dict(source.geometry.place)},
    }


def _with_paths(plain: Any, change: Callable[[str], str]) -> Any:
    """A recipe's dict, with `change` made to each name of a model or folder."""
    if not isinstance(plain, dict):
        return plain
    if set(plain) == {"shape"}:  # all that a record keeps of a feature map
        return np.empty(0)
    paths = {key: change(plain[key]) for key in PATH_FIELDS if isinstance(plain.get(key), str)}
    return {key: _with_paths(value, change) for key, value in plain.items()} | paths


def copy_name(digest: str) -> str:
    """The hidden folder in which results keep a counter that was not saved as a model."""
    return f".model-{digest}"


def of_recipe(recipe: Recipe, folder: Path) -> Record:
    """A recipe as plain values. Folders start with "./" or "~/", unlike the names of models."""

    def from_here(name: str) -> str:
        if model := unsaved_model_in(name):
            return f"./{copy_name(model.digest)}"
        if not os.path.isabs(name):
            return name
        path = portable(name, folder)
        return path if os.path.isabs(path) or path.startswith(("./", "~/")) else f"./{path}"

    return dict(_with_paths(recipe.to_dict(), from_here))


def recipe_in(plain: Record, folder: Path) -> Recipe:
    def from_anywhere(name: str) -> str:
        return located(name, folder) if name.startswith(("./", "~/")) else name

    return Recipe.from_dict(_with_paths(plain, from_anywhere))


def _of_settings(request: Request, recipe: Recipe, seed: int, folder: Path) -> Record:
    settings: Record = {"n_segments": None, "scribbles": isinstance(request, Scribbles)}
    match request:
        case Count(count):
            settings["n_segments"] = count or None
        case Level(level):
            settings["level"] = level
        case Scribbles(strokes):
            settings["strokes"] = strokes.digest()
        case Given(count, shared):
            settings |= {"n_segments": count, "joint": shared}
    return settings | {"seed": seed, "recipe": map_leaves(of_recipe(recipe, folder), _brief)}


def of_edits(edits: Sequence[Edit]) -> list[Record]:
    """Each edit as plain values, with its strokes or patch given by a digest."""
    return list(to_plain(edits, Runs.digest))


def record_of(state: ResultState, folder: Path) -> Record:
    """A result's record, but for its files, with paths as seen from `folder`."""
    settings = _of_settings(state.selection.request, state.recipe, state.seed, folder)
    if state.selection.assay:
        settings["assay"] = to_plain(state.selection.assay)
    if (prediction := state.selection.prediction) and prediction.model:
        settings["model"] = prediction.model
    return {
        **_of_source(state.source, folder),
        **({} if state.source.kind == "whole" else {"pieces": state.source.kind}),
        "settings": settings,
        "edits": of_edits(state.selection.edits),
        "versions": versions(),
        "n_segments": state.n_segments,
        **({"classes": state.class_wishes} if state.class_wishes else {}),
        **_of_confidence(state),
        **state.report(),
    }


def _of_confidence(state: ResultState) -> Record:
    if state.confidence is None:
        return {}
    found: Record = {"confidence": state.confidence, "doubtful": state.is_doubtful}
    if tally := state.tally:
        found["counted_in"] = list(tally.channels)
        found |= {"count_confidence": tally.confidence} if state.selection.prediction else {}
    return found


def tally_in(record: Record) -> Tally | None:
    """The tally that a record notes, if it is of a count."""
    if "counted_in" not in record:
        return None
    confidence = record["count_confidence" if "count_confidence" in record else "confidence"]
    return Tally(confidence, tuple(record["counted_in"]))


def _brief(value: Any) -> Any:
    """A value for JSON, in which a feature map is given by its shape."""
    if not isinstance(value, np.ndarray):
        return value
    return value.tolist() if value.ndim < 2 else {"shape": list(value.shape)}
