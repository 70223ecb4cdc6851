"""Saved results, opened again."""

import math
import os
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segment._runtime.arrays import read_only, size_text
from segment.cues.photo import Photo
from segment.errors import InputError, warn
from segment.image.runs import Runs
from segment.image.source import (
    Geometry,
    Image,
    LazyImage,
    MissingImage,
    Origin,
    Source,
    check_size,
)
from segment.io.formats import reading
from segment.io.read import FilePath, read_image, read_labels
from segment.plain import from_plain
from segment.result import Home, Segmentation
from segment.selection import (
    Count,
    Given,
    Repaint,
    Selection,
)
from segment.store import account, state
from segment.store.ownership import SavedResult
from segment.store.pending import pending_selection
from segment.store.record import (
    ARRAY,
    LABEL_PARTS,
    STATE_PART,
    Record,
    source_path,
    why_unreadable,
)
from segment.store.transaction import place_of
from segment.unsolved import Unsolved

Array = np.ndarray

FINDINGS = ("ncut_value", "eigenvalues", "solver")


def load(path: FilePath, image: Any = None) -> Segmentation:
    """Open a saved result, with its mask, strokes and edits.

    Parameters
    ----------
    path : path
        The result's JSON record, or its label file.
    image : path or array, optional
        The image, if it is no longer where the record says.

    Notes
    -----
    If the image is missing or has changed, there is a `SegmentWarning`, and the labels still
    open. A label file that was corrected in another program counts as one more edit.
    """
    place = place_of(Path(os.path.abspath(path)))
    with ExitStack() as held:
        if os.access(place.base.parent, os.W_OK):
            held.enter_context(place.locked())
        saved = SavedResult(place)
        if saved.record is None:
            with reading(path), open(path, "rb") as file:
                raise InputError(why_unreadable(file.read(1 << 20)))
        if saved.condition not in ("intact", "changed"):
            warn(f"{place.path('json')} is damaged or gone; its copy in the state file is used")
        try:
            return _open(saved, saved.record, image)
        except (KeyError, TypeError, IndexError, ValueError) as error:
            cause = error if isinstance(error, InputError) else f"damaged ({error!r})"
            raise InputError(f"{os.fspath(path)}: {cause}") from error


def _open(saved: SavedResult, record: Record, image: Any) -> Segmentation:
    place, shape = saved.place, tuple(record["shape"])
    if not record.get("pieces"):
        check_size(shape)
    home = Home(place.base, saved.edits, record["fingerprint"], record.get("title", ""))
    seed, findings = record["settings"]["seed"], {key: record.get(key) for key in FINDINGS}
    parts = [part for part in record["files"] if part in LABEL_PARTS]
    present = [part for part in parts if place.path(part).exists()] or parts
    part = min(present, key=saved.is_as_written)  # one that was corrected, if any was
    arrays = _state_of(saved, record)
    if record.get("pieces"):
        return _open_pieces(saved, record, arrays, part, home, image)
    if not arrays:
        labels = _labels_in(place.path(part), shape)
        mask = None if saved.edits or labels.all() or not labels.any() else labels > 0
        source = _source(record, place.base.parent, arrays, mask, image)
        plain = _from_format_1(record["settings"]["recipe"])
        recipe, runs = account.recipe_in(plain, place.base.parent), Runs.of(labels)
        given = Given(runs, len(runs.names()), record["settings"].get("joint", False))
        return Unsolved(source, recipe, seed, Selection(given), runs, home, findings)

    mask = state.unpack_map("mask", arrays, shape).array(bool) if "mask.values" in arrays else None
    source = _source(record, place.base.parent, arrays, mask, image)
    recipe = account.recipe_in(state.unpack("recipe", arrays), place.base.parent)
    selection = from_plain(state.unpack("selection", arrays), state.SELECTION_KINDS)
    runs = state.unpack_map("labels", arrays, shape)
    if "solved" in arrays:
        solved, labelling = state.unpack_solved(arrays, shape, recipe, seed)
        result = Segmentation(source, solved, selection, labelling, home)
    else:
        result = Unsolved(source, recipe, seed, selection, runs, home, findings)
    if pending := pending_selection(saved):
        result = result.at(pending)
    if place.path(part).exists() and not saved.is_as_written(part):
        labels = _labels_in(place.path(part), shape)
        if (differs := labels != runs.array()).any():
            result = result.edited(Repaint(Runs.of(np.where(differs, labels, -1))))
    return result


def _open_pieces(
    saved: SavedResult, record: Record, arrays: state.Arrays, part: str, home: Home, image: Any
) -> Segmentation:
    """Tiles or frames. Their label file holds the edits, which can no longer be undone."""
    from segment.scale.film import Film
    from segment.scale.labels import Saved
    from segment.scale.piecewise import Found, names_in, pieces_of
    from segment.scale.tiled import Tiled

    folder, path, shape = (
        saved.place.base.parent,
        saved.place.path(part),
        tuple(record["shape"]),
    )
    source = _source(record, folder, arrays, None, image)
    with reading(path):
        labels = Saved.of(path, shape)
        if labels.shape != shape:
            raise InputError(f"it is {size_text(labels.shape)}, not {size_text(shape)}")
    is_known = arrays and saved.is_as_written(part)
    names = arrays["names"] if is_known else names_in(labels, pieces_of(source))
    selection = (
        from_plain(state.unpack("selection", arrays), state.SELECTION_KINDS)
        if arrays
        else Selection(Count())
    )
    found = Found(labels, names, {key: record.get(key) for key in FINDINGS}, len(selection.edits))
    recipe, kind = (
        account.recipe_in(record["settings"]["recipe"], folder),
        Film if source.is_timed else Tiled,
    )
    result = kind(source, recipe, record["settings"]["seed"], selection, found, home)
    pending = pending_selection(saved)
    return result.at(pending) if pending else result


def _state_of(saved: SavedResult, record: Record) -> state.Arrays:
    """The state file's arrays, or none if there is none or it cannot be trusted."""
    if record["format"] == 1:
        return {}
    path = saved.place.path(STATE_PART)
    if saved.copy and saved.copy["digests"] == record["digests"]:
        with suppress(InputError), reading(path):
            return state.read_arrays(path)
    warn(f"{path} is damaged or gone, so only the labels open, without their history")
    return {}


def _labels_in(path: Path, shape: tuple[int, ...]) -> Array:
    labels = read_labels(path)[0]
    if labels.size != math.prod(shape) or np.squeeze(labels).shape != tuple(
        n for n in shape if n > 1
    ):
        raise InputError(f"{path.name} is {size_text(labels.shape)}, not {size_text(shape)}")
    if labels.min() < 0 or labels.max() >= 2**31 or np.any(labels != np.round(labels)):
        raise InputError(f"{path.name} must hold whole numbers from 0")
    return labels.reshape(shape).astype(np.int32)


def _source(
    record: Record, folder: Path, arrays: state.Arrays, mask: Array | None, given: Any
) -> Source:
    """The image as it was cut, or what is known of it."""
    read, shape = record.get("read", {}), tuple(record["shape"])
    spacing, unit = tuple(record["spacing"]), record["unit"]
    path = "" if record["source"].startswith(ARRAY) else source_path(record, folder)
    geometry = Geometry(**record.get("world", {}))
    if "pixels" in arrays and given is None:
        pixels = read_only(arrays["pixels"])
        return Image(
            pixels,
            bool(arrays["colour"]),
            spacing,
            mask,
            unit,
            Origin(path),
            geometry=geometry,
            channels=tuple(arrays["channels"].tolist()),
        )
    origin = Origin(
        path, read.get("file_digest", ""), read.get("options", {}), read.get("companions", {})
    )
    digest = read.get("pixel_digest", "" if path else record["source"].removeprefix(ARRAY))
    try:
        if given is None and not path:
            raise InputError("the image was an array that was not saved")
        options: dict[str, Any] = {"tile": 0} if record.get("pieces") == "tiles" else {}
        options = {} if isinstance(given, Image | LazyImage) else options | dict(origin.options)
        if not path and record.get("pieces") == "frames" and not isinstance(given, LazyImage):
            options["frames"] = True
        image = read_image(path if given is None else given, **options)
        if not record.get("pieces"):
            image = _whole(image, shape)
        files = image.origin.digest, image.origin.companions
        is_same = (origin.digest and files == (origin.digest, origin.companions)) or digest in (
            "",
            image.digest,
        )
        if image.shape != shape or not is_same:
            raise InputError(f"{image.origin.path or 'the image'} has changed since it was cut")
        image = replace(image, spacing=spacing, unit=unit, geometry=geometry)
        return replace(image, mask=mask) if isinstance(image, Image) else image
    except InputError as error:
        warn(f"{error}; the labels open without the image. To name it, pass image= to load")
        timing = record.get("pieces") == "frames", record.get("interval")
        return MissingImage(
            shape, spacing, mask, unit, origin, geometry, digest, str(error), *timing
        )


def _whole(image: Image | LazyImage, shape: tuple[int, ...]) -> Image:
    """Format 1 took a time-lapse as a volume, and of an animation the first frame."""
    if not isinstance(image, LazyImage) or not image.is_timed:
        return image.read()
    first = replace(image.frame(0), origin=image.origin)
    return replace(first, pixels=image.pixels, mask=None) if image.shape == shape else first


def _from_format_1(plain: Any) -> Any:
    """It gave a feature map by its shape, and let cues through that do not exist."""
    if not isinstance(plain, dict):
        return plain
    if set(plain) == {"shape"}:
        return np.empty(0)
    known = (
        {"without": [cue for cue in plain["without"] if cue in Photo.CUES]}
        if "without" in plain
        else {}
    )
    return {key: _from_format_1(value) for key, value in plain.items()} | known
