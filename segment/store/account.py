"""What a record says of its image, settings and edits. It names no absolute path."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from segment.about import VERSION
from segment.image.runs import Runs
from segment.image.source import Source
from segment.plain import map_leaves, to_plain
from segment.recipes import Recipe
from segment.selection import Count, Edit, Given, Level, Request, Scribbles
from segment.spectral.spectrum import Spectrum
from segment.store.record import ARRAY, Record, located, portable

LIBRARIES = ("numpy", "scipy", "scikit-image", "pyamg", "numba", "pillow")
PATH_FIELDS = ("folder", "model", "source")  # of cues


@cache
def versions() -> dict[str, str]:
    return {"segment": VERSION} | {library: version(library) for library in LIBRARIES}


def source_of(source: Source) -> str:
    """The image's file, or what tells its array from others."""
    return source.origin.path or ARRAY + source.digest


def of_source(source: Source, folder: Path) -> Record:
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
        "world": {"kind": source.geometry.kind, "place": dict(source.geometry.place)},
    }


def with_paths(plain: Any, change: Callable[[str], str]) -> Any:
    """A recipe's dict, with `change` made to each name of a model or folder."""
    if not isinstance(plain, dict):
        return plain
    return {
        key: change(value)
        if key in PATH_FIELDS and isinstance(value, str)
        else with_paths(value, change)
        for key, value in plain.items()
    }


def of_recipe(recipe: Recipe, folder: Path) -> Record:
    """Folders start with "./" or "~/", which tells them from the names of models."""

    def from_here(name: str) -> str:
        path = portable(name, folder) if os.path.isabs(name) else ""
        return name if not path else path if path.startswith(("./", "~/")) else f"./{path}"

    return dict(with_paths(recipe.to_dict(), from_here))


def recipe_in(plain: Record, folder: Path) -> Recipe:
    def from_anywhere(name: str) -> str:
        return located(name, folder) if name.startswith(("./", "~/")) else name

    return Recipe.from_dict(with_paths(plain, from_anywhere))


def of_settings(request: Request, recipe: Recipe, seed: int, folder: Path) -> Record:
    settings: Record = {"n_segments": None, "scribbles": isinstance(request, Scribbles)}
    match request:
        case Count(count):
            settings["n_segments"] = count or None
        case Level(level):
            settings["level"] = level
        case Scribbles(strokes):
            settings["strokes"] = strokes.digest()
        case Given(_, count, shared):
            settings |= {"n_segments": count, "joint": shared}
    return settings | {"seed": seed, "recipe": map_leaves(of_recipe(recipe, folder), _brief)}


def of_edits(edits: Sequence[Edit]) -> list[Record]:
    """Each edit, with its strokes given by a digest."""
    return [
        {"kind": type(edit).__name__}
        | {
            name: value.digest() if isinstance(value, Runs) else to_plain(value)
            for name, value in vars(edit).items()
        }
        for edit in edits
    ]


def of_spectrum(spectrum: Spectrum) -> Record:
    report = {name: _brief(to_plain(value)) for name, value in vars(spectrum.report).items()}
    return {"eigenvalues": spectrum.values.tolist(), "solver": report}


def _brief(value: Any) -> Any:
    """A feature map is given by its shape."""
    if not isinstance(value, np.ndarray):
        return value
    return value.tolist() if value.ndim < 2 else {"shape": list(value.shape)}
