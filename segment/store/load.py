"""Opens a saved result, with the explorer's pending edits and any corrected label files."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from segment import editing
from segment._runtime.array_cache import ArrayCache
from segment._runtime.arrays import Array, read_only, size_text
from segment.errors import InputError, warn, worded
from segment.image.runs import Runs
from segment.image.source import Geometry, Image, MissingImage, Origin, Source, check_size
from segment.image.windows import Window, shape_of, tiling
from segment.io.files import FilePath
from segment.io.opening import reading
from segment.io.raster import ReadOptions
from segment.io.read import read_image, read_labels
from segment.io.windowed import Opener
from segment.labels.base import ArrayLabels, LabelMap, patch_between
from segment.labels.chunks import ChunkedLabels, put_chunk
from segment.selection import Count, Given, Repaint, Selection
from segment.state import Provenance, ResultState, Solves
from segment.store.batch_note import batch_in
from segment.store.describe import recipe_in, tally_in
from segment.store.joint_names import with_joint_names
from segment.store.migrate import upgrade_calibration, upgrade_image, upgrade_state
from segment.store.ownership import SavedResult
from segment.store.pending import pending_edits
from segment.store.record import ARRAY, LABEL_PARTS, STATE_PART, Record, why_unreadable
from segment.store.state_file import read_state, unpack_solved
from segment.store.transaction import ResultPaths
from segment.tags import from_plain


def load(path: FilePath, image: Any = None) -> ResultState:
    """Open the result that a record or label file belongs to. `image` is its image, if moved."""
    paths = ResultPaths.of(Path(os.path.abspath(path)))
    with ExitStack() as held:
        if os.access(paths.base.parent, os.W_OK):
            with suppress(OSError):  # a full disk has no room for the lock
                held.enter_context(paths.locked())
        saved = SavedResult(paths)
        if saved.record is None:
            with reading(path), open(path, "rb") as file:
                raise InputError(why_unreadable(file.read(1 << 20)))
        if saved.condition not in ("intact", "changed"):
            warn(f"{paths.path('json')} is damaged or gone; its copy in the state file is used")
        try:
            return _open(saved, saved.record, image)
        except (KeyError, TypeError, IndexError, ValueError) as error:
            cause = error if isinstance(error, InputError) else f"damaged ({error!r})"
            raise InputError(f"{os.fspath(path)}: {cause}") from error


def _open(saved: SavedResult, record: Record, image: Any) -> ResultState:
    settings, missing = record["settings"], _as_missing(saved, record)
    stored = _stored_state(saved, record, missing)
    corrected = sorted(saved.corrected, key=lambda part: saved.paths.path(part).stat().st_mtime)
    is_from_file = not stored.keys() & {"labels", "chunks"}
    if is_from_file:
        parts = [part for part in record["files"] if part in LABEL_PARTS]
        present = [part for part in parts if saved.paths.path(part).exists()]
        part = [*parts, *present, *corrected][-1]
        labels = _label_file(saved.paths.path(part), missing)
        if len(corrected) > 1:
            warn(f"two label files were corrected, and only the later, {part}, is used")
        corrected = []
    else:
        labels = stored.get("chunks") or ArrayLabels(stored["labels"])

    mask = stored["mask"].array(bool) if "mask" in stored else None
    selection = Selection(Count())
    if stored:
        selection = from_plain(stored["selection"])
    elif missing.kind == "whole":
        selection = Selection(Given(len(labels.ids), settings.get("joint", False)))
        shown = labels.read() > 0
        mask = None if saved.edits or shown.all() or not shown.any() else shown
    recipe = recipe_in(stored.get("recipe", settings["recipe"]), saved.paths.base.parent)
    solves = Solves()
    if "solved" in stored:
        solves.own, labels = unpack_solved(stored, recipe, settings["seed"])
    unedited = labels if missing.kind != "whole" or not selection.edits else None
    if "unedited" in stored:
        unedited = ArrayLabels(from_plain(stored["unedited"]))
    report = {key: record.get(key) for key in ("ncut_value", "eigenvalues", "solver")}
    state = ResultState(
        _source(record, replace(missing, mask=mask), stored, image),
        recipe,
        settings["seed"],
        selection,
        labels,
        unedited,
        solves,
        saved_report=report | {"ncut_value": None} if selection.edits else report,
        cache=getattr(labels, "cache", None),
        tally=tally_in(record),
        found_nuclei=stored.get("nuclei"),
    )
    if missing.kind != "whole":
        state = editing.with_edits(state, selection.edits)
    return _with_later_changes(state, saved, record, corrected)


def _with_later_changes(
    state: ResultState, saved: SavedResult, record: Record, corrected: list[str]
) -> ResultState:
    """Add the explorer's pending edits, and then an edit for each corrected label file."""
    recorded = state.labels
    if saved.pending:
        state = editing.with_edits(state, pending_edits(saved))
    patches = [
        patch_between(recorded, _label_blocks(saved.paths.path(part), state.source))
        for part in corrected
        if saved.corrected[part] != record.get("corrected", {}).get(part)
    ]
    patches = [patch for patch in patches if patch.values.max() >= 0]
    if (
        len(patches) == 2
        and patches[0].patched(patches[1]).digest() != patches[1].patched(patches[0]).digest()
    ):
        warn(f"two label files change the same pixels; the later, {corrected[1]}, decides there")
    for patch in patches:
        state = editing.edited(state, Repaint(patch))
    holds_all = saved.is_current or (not saved.pending and len(saved.corrected) == 1)
    matching = dict.fromkeys(saved.corrected if holds_all else (), state.labels)
    about = record["fingerprint"], record.get("title", ""), saved.corrected, matching
    batch = batch_in(record.get("batch"), saved.paths.base.parent)
    provenance = Provenance(
        saved.paths.base, saved.edits, *about, survey=record.get("survey"), batch=batch
    )
    return with_joint_names(replace(state, provenance=provenance))


def _stored_state(saved: SavedResult, record: Record, source: Source) -> dict[str, Any]:
    """The state file's content, or nothing if there is none or it cannot be trusted."""
    if STATE_PART not in record["files"]:
        return {}
    path = saved.paths.path(STATE_PART)
    if saved.copy and saved.copy["digests"] == record["digests"]:
        try:
            return upgrade_state(record, read_state(path, source.shape, source.block))
        except Exception as error:
            if isinstance(error, MemoryError) or getattr(error, "errno", None):
                raise  # the machine is at fault, and not the file
    warn(f"{path} is damaged or gone, so only the labels open, without their history")
    return {}


def _label_blocks(path: Path, source: Source) -> Iterator[tuple[Window, Array]]:
    """The checked labels in a file, block by block."""
    blocks = tiling(source.shape, source.block)
    if source.kind == "whole":
        shape, parts = (labels := read_labels(path)[0]).shape, iter([labels])
    else:
        file = Opener(path, ReadOptions(layer=True, like=source.shape))
        with reading(path):
            shape = file.stack.full_shape
        parts = (file.read_layer(*source.in_space(block)).pixels[..., 0] for block in blocks)
    if [side for side in shape if side > 1] != [side for side in source.shape if side > 1]:
        raise InputError(f"{path.name} is {size_text(shape)}, not {size_text(source.shape)}")
    for block, labels in zip(blocks, parts, strict=True):
        is_whole = labels.dtype.kind != "f" or np.all(labels == np.round(labels))
        if not is_whole or labels.min() < 0 or labels.max() > editing.HIGHEST_LABEL:
            raise InputError(f"{path.name} must hold whole numbers from 0 to 2^31 − 1")
        yield block, labels.reshape(shape_of(block)).astype(np.int32)


def _label_file(path: Path, source: Source) -> LabelMap:
    blocks = (Runs.of(labels) for _, labels in _label_blocks(path, source))
    if source.kind == "whole":
        return ArrayLabels(next(blocks))
    cache = ArrayCache.temporary()
    ids = np.unique(np.concatenate([put_chunk(cache, *each) for each in enumerate(blocks)]))
    return ChunkedLabels(cache, source.shape, source.block, source.block, ids)


def _as_missing(saved: SavedResult, record: Record) -> MissingImage:
    """What the record knows of its image."""
    read, kind, shape = record["read"], record.get("pieces", "whole"), tuple(record["shape"])
    if kind == "whole":
        check_size(shape)
    path = "" if record["source"].startswith(ARRAY) else saved.source_path
    origin = Origin(path, read.get("file_digest", ""), read["options"], read.get("companions", {}))
    calibration = tuple(record["spacing"]), record["unit"], record.get("interval")
    geometry = Geometry(**record["world"])
    return MissingImage(kind, shape, *calibration, origin, geometry, None, read["pixel_digest"], "")


def _source(record: Record, known: MissingImage, stored: dict[str, Any], given: Any) -> Source:
    """The image as it was cut, or with a warning what is `known` of it."""
    origin = known.origin
    calibration: Any = {"spacing": known.spacing, "unit": known.unit, "geometry": known.geometry}
    if "pixels" in stored and given is None:
        image = Image(
            read_only(stored["pixels"]), bool(stored["colour"]), mask=known.mask, **calibration
        )
        image = replace(image, origin=Origin(origin.path))
        if every := stored.get("every_channel"):
            every = replace(
                image,
                pixels=read_only(every["pixels"]),
                colour=every["colour"],
                channel_names=tuple(every["names"]),
            )
        return replace(
            image,
            channels=tuple(stored["channels"].tolist()),
            channel_names=tuple(record.get("channel_names", ())),
            every_channel=every.read if every else None,
        )
    try:
        if given is None and not origin.path:
            raise InputError("the image was an array that was not saved")
        options: Any = {"tiles": {"tile": 0}, "frames": {"frames": not origin.path}}.get(
            known.kind, {}
        )
        options = {} if isinstance(given, Source) else options | dict(origin.options)
        found = upgrade_image(
            record, read_image(origin.path if given is None else given, **options)
        )
        if known.kind == "whole":
            found = found.read()
            calibration["mask"] = known.mask
        files = found.origin.digest, found.origin.companions
        is_same_file = origin.digest and files == (origin.digest, origin.companions)
        is_same = is_same_file or known.digest in ("", found.digest)
        if found.shape != known.shape or found.kind != known.kind or not is_same:
            raise InputError(f"{found.origin.path or 'the image'} has changed since it was cut")
        is_from_batch = isinstance(given, Source) and bool(record["fingerprint"])
        return replace(found, **calibration | upgrade_calibration(record, found, is_from_batch))
    except InputError as error:
        advice = worded("", ". To name it, pass image= to load")
        warn(f"{error}; the labels open without the image{advice}")
        return replace(known, cause=str(error))
