"""Reads what earlier releases stored, as if the current format held it. No other module knows them.

Format 1 (0.1.0) had no state file, digests or edits. Format 2 (0.2.0) kept no labels from before
the edits, none at all for tiles and frames, and no origins of a data set's pictures. Nothing on
disk is changed here.
"""

import os
import re
from dataclasses import replace
from typing import Any

from segment.io.files import file_digest, has_signature
from segment.store.record import ARRAY, Record, located
from segment.store.transaction import ResultPaths

CLOCK_SLACK = 2  # seconds, the coarsest that file systems keep times
FORMAT_1_CUES = ("contour", "texture", "colour", "shape", "spectrum")
FORMAT_2_CUES = ("Intensity", "Photo", "Deep", "Features")
PICTURES = (".png", ".jpg", ".jpeg")


def upgrade_record(record: Record, paths: ResultPaths) -> Record:
    """A record with all the current fields. It keeps the number of its format."""
    if record["format"] > 1:
        return record
    source, from_here = record["source"], record["source_from_here"]
    if not os.path.exists(located(from_here, paths.base.parent)) and os.path.exists(source):
        from_here = source  # which was an absolute path
    is_array = source.startswith(ARRAY)
    return record | {
        "source": source if is_array else re.split(r"[/\\]", source)[-1],
        "source_from_here": from_here,
        "read": {"pixel_digest": source.removeprefix(ARRAY) if is_array else "", "options": {}},
        "world": {},
        "edits": [],
        "outputs": {},
        "settings": record["settings"]
        | {"recipe": _upgrade_recipe(record["settings"].get("recipe"))},
        "digests": {
            part: file_digest(paths.path(part))
            for part in record["files"]
            if _is_unchanged(paths, part)
        },
    }


def upgrade_state(record: Record, state: dict[str, Any]) -> dict[str, Any]:
    """The unpacked content of a state file, as `state_file.read_state` gives it."""
    if record["format"] > 2:
        return state
    selection, recipe = state["selection"], state["recipe"]
    selection["chose_recipe"] = recipe.pop("is_default", False)
    if labels := selection["request"].pop("labels", None):
        state["unedited"] = labels
    elif "solved" not in state:  # only the edited labels were kept; by tiles and frames, as a file
        state |= {"unedited": state["labels"]} if "labels" in state else {}
        selection["fixed"] = len(selection["edits"])
    return state | {"recipe": _upgrade_recipe(recipe)}


def upgrade_image(record: Record, image: Any) -> Any:
    """The image as format 1 read it: a time-lapse as a volume, an animation as its first frame."""
    if record["format"] > 1 or not image.is_timed:
        return image
    first = replace(image.frame(0), origin=image.origin)
    is_volume = image.shape == tuple(record["shape"])
    return replace(first, pixels=image.pixels, mask=None) if is_volume else first


def upgrade_listing(entries: list[list[str]]) -> list[list[str]]:
    """A data set's files as [name, digest, origin]. A picture's unknown origin is "?"."""
    return [[*each, "?" * each[0].lower().endswith(PICTURES)][:3] for each in entries]


def _is_unchanged(paths: ResultPaths, part: str) -> bool:
    """Format 1 kept no digests, but wrote its record last, and its files in one form."""
    path = paths.path(part)
    try:
        if path.stat().st_mtime > paths.path("json").stat().st_mtime + CLOCK_SLACK:
            return False
        if part == "regions.csv":
            form = rb"label,area(,(min|max|centroid|mean)_\w+)+\r?\n([-+.,e0-9]+\r?\n)*"
            return re.fullmatch(form, path.read_bytes()) is not None
        if part == "coco.json":
            return path.read_bytes().endswith(b'"categories": [{"id": 1, "name": "segment"}]}')
    except OSError:
        return False
    return has_signature(path)


def _upgrade_recipe(plain: Any) -> Any:
    """Format 1 let a recipe hide cues that do not exist. Neither gave users' cues a module."""
    if not isinstance(plain, dict):
        return plain
    plain = {key: _upgrade_recipe(value) for key, value in plain.items()}
    if "without" in plain:
        known = (*FORMAT_1_CUES, "deep") if plain["kind"] == "Deep" else FORMAT_1_CUES
        plain["without"] = [cue for cue in plain["without"] if cue in known]
    for cues in (plain[key] for key in plain.keys() & {"cues", "base"}):
        if cues["kind"] not in FORMAT_2_CUES:
            cues["kind"] = f"unknown:{cues['kind']}"
    return plain
