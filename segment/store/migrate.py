"""Reads what earlier releases stored, as if the current format held it. No other module knows them.

Format 1 (0.1.0) had no state file, digests or edits. Format 2 (0.2.0) kept no labels from before
the edits, none at all for tiles and frames, and no origins of a data set's pictures. Both
could give an image a unit that its file does not state. Nothing on disk is changed here.
"""

import math
import os
import re
from dataclasses import replace
from typing import Any

from segment.errors import InputError
from segment.io.files import file_digest, has_signature
from segment.store.record import ARRAY, Record, located
from segment.store.transaction import ResultPaths

CLOCK_SLACK = 2  # seconds, the coarsest that file systems keep times
FORMAT_1_CUES = ("contour", "texture", "colour", "shape", "spectrum")
FORMAT_2_CUES = ("Intensity", "Photo", "Deep", "Features")
PICTURES = (".png", ".jpg", ".jpeg")
PHOTOS = (*PICTURES, ".webp", ".bmp", ".gif", ".avif", ".heic")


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


def may_be_misread(record: Record) -> bool:
    """Whether its numbers may rest on an invented unit, place or time: all but a plain photo's."""
    is_photo = record["source"].lower().endswith(PHOTOS) and record.get("pieces") != "frames"
    return record["format"] < 3 and not (is_photo and record["unit"] is None)


def upgrade_image(record: Record, image: Any) -> Any:
    """The image in the form that was cut.

    Format 1 read a time-lapse as a volume and an animation as its first frame, and format 2 a
    DICOM cine loop as a volume. Both read a mirrored or oblong-pixel video as it is stored.
    """
    if record["format"] > 2:
        return image
    if image.geometry.place.get("is_remapped"):
        raise InputError("the video's mirroring or oblong pixels were overlooked when it was cut")
    if not image.is_timed or record.get("pieces") == "frames":
        return image
    first = replace(image.frame(0), origin=image.origin)
    if image.shape != tuple(record["shape"]):
        return first
    spacing = (1.0, *(step / first.spacing[-1] for step in first.spacing))
    return replace(first, pixels=image.pixels, mask=None, spacing=spacing, unit=None)


def upgrade_calibration(record: Record, image: Any, is_from_batch: bool) -> dict[str, Any]:
    """The spacing, unit and geometry of the image as it is read now, where the record's must go.

    A spacing that the user gave stays. A batch has read the image with the same options again.
    """
    if not may_be_misread(record):
        return {}
    if is_from_batch or _has_files_spacing(record, image):
        return {"spacing": image.spacing, "unit": image.unit, "geometry": image.geometry}
    return {"geometry": image.geometry}


def _has_files_spacing(record: Record, image: Any) -> bool:
    """Whether the record's spacing is what was then taken from the file, and so not the user's."""
    from segment.image.source import Geometry
    from segment.io.formats.geotiff import grid_steps

    spacing, then = record["spacing"], Geometry(**record["world"])
    if record["unit"] is None and set(spacing) == {1}:
        return True
    steps = then.place.get("spacing") or list(grid_steps(then).values())
    if not steps and image.partial_sizes:  # slices with no distance got that of X, as now
        steps = image.spacing[::-1]
    pairs = zip(spacing[::-1], steps, strict=False)
    return bool(steps) and all(math.isclose(*pair, rel_tol=1e-6) for pair in pairs)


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
