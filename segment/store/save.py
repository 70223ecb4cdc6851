"""Saves a result: its labels, overlay, exports, state file and record, all or none."""

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from segment._runtime.array_cache import write_arrays
from segment._runtime.executor import Executor
from segment.about import DISTRIBUTION
from segment.errors import InputError
from segment.export import ALWAYS, EXPORTS, check_exports
from segment.export.labelled import Labelled
from segment.image.source import Source
from segment.io.channel_sets import channel_set
from segment.io.files import FilePath, file_digest
from segment.learning.model import ModelState, unsaved_model_in
from segment.state import ResultState
from segment.store import record as records
from segment.store.batch_note import batch_from
from segment.store.describe import copy_name, of_edits, record_of, source_of
from segment.store.joint_names import note_joint_names
from segment.store.naming import OverwritePolicy, names_for
from segment.store.ownership import SavedResult
from segment.store.state_file import state_arrays


def save(
    state: ResultState,
    folder: FilePath | None,
    name: str | None,
    style: str | None,
    export: Sequence[str],
) -> list[Path]:
    """Write a result under the first name at which nothing of the user's is lost."""
    check_exports(export, state.kinds)
    base = state.provenance.base
    where = Path(folder if folder is not None else base.parent if base else "segmented")
    names = names_for(_called(state.source), where, name or (base.name if base else ""))
    with names.claimed(policy_for(state, any_source=bool(name))) as (_, (saved,)):
        return write(state, saved, style, export)


def _called(source: Source) -> str:
    """What an image is known by: its source, or the name that the files of its channels share."""
    with suppress(InputError):  # one of them is gone
        words = source.origin.options.get("channel_files")
        if words and (found := channel_set(Path(source.origin.path), words)):
            return str(found.name)
    return source_of(source)


def policy_for(state: ResultState, any_source: bool = False) -> OverwritePolicy:
    """What a result may replace: the edits that it was loaded with, goes on from, or has undone."""
    provenance, source = state.provenance, state.source

    def continues(saved: SavedResult) -> bool:
        if saved.edits == provenance.edits and _was_loaded_from(state, saved):
            return True
        theirs, settings = saved.edits, record_of(state, saved.paths.base.parent)["settings"]
        lists = (state.selection.edits, *provenance.undone)
        is_same_cut = settings == (saved.record or {})["settings"]
        return is_same_cut and any(of_edits(edits[: len(theirs)]) == theirs for edits in lists)

    image = source_of(source), source.origin.digest
    return OverwritePolicy(*image, any_source, continues, provenance.corrected, source.has_pixels)


def write(
    state: ResultState,
    saved: SavedResult,
    style: str | None = None,
    export: Sequence[str] = (),
    executor: Executor | None = None,
) -> list[Path]:
    """Put a result in the place of a saved one, which is locked and may be replaced.

    If that is of the same cut, or is the one that it was loaded from, the style holds and the
    exports are brought up to date.
    """
    check_exports(export, state.kinds)
    folder, provenance = saved.paths.base.parent, state.provenance
    record = record_of(state, folder) | {
        "title": state.title,
        "fingerprint": provenance.fingerprint,
        **({"survey": provenance.survey} if provenance.survey else {}),
        **({"batch": batch_from(provenance.batch, folder)} if provenance.batch else {}),
    }
    if saved.record and (_is_same_cut(record, saved.record) or _was_loaded_from(state, saved)):
        style = style or saved.record["outputs"].get("style")
        export = [*export, *(name for name in saved.exports if EXPORTS[name].suits(state.kinds))]
    labelled = Labelled(state, state.title, style or "fill", executor or Executor())
    record["outputs"] = {"style": labelled.style, "export": sorted(set(export))}

    if model := unsaved_model_in(getattr(state.recipe.graph, "folder", None)):
        _keep_copy(model, folder)

    # A label file that someone corrected stays as it is, for as long as it holds the labels.
    kept = {p: d for p, d in saved.corrected.items() if provenance.matching.get(p) is state.labels}
    earlier = [part for part in (*saved.parts, "json") if part not in kept]
    with saved.paths.transaction(earlier) as (stage, staged):
        for name, each in (ALWAYS | EXPORTS).items():
            if name in ALWAYS or name in export:
                each.write(stage, labelled)
        record["files"] = list(dict.fromkeys([*staged, *kept, records.STATE_PART]))
        record["digests"] = {p: file_digest(path) for p, path in staged.items() if p not in kept}
        record["corrected"] = kept
        content = records.to_json({"software": DISTRIBUTION, "format": records.FORMAT} | record)
        groups = chain(
            [{records.STATE_RECORD: np.frombuffer(content, np.uint8)}], state_arrays(state, folder)
        )
        write_arrays(
            stage(records.STATE_PART), (each for group in groups for each in group.items())
        )
        stage("json").write_bytes(content)
        for part in saved.corrected.keys() - kept.keys():
            saved.back_up(
                part, "corrected", "was corrected in another program, and has later edits"
            )
        if saved.condition == "garbled":
            saved.back_up("json", "damaged", "was damaged")
    note_joint_names(state, saved.paths.base)
    pending = saved.paths.hidden("pending")
    if saved.noted is not None and saved.noted == records.json_in(pending, "summary"):
        pending.unlink(missing_ok=True)
    return [saved.paths.path(part) for part in staged]


def _keep_copy(model: ModelState, folder: Path) -> None:
    """Save a temporary counter beside its results, whose edits will need it after this process."""
    from segment.store.model_folder import save_model

    if not (copy := folder / copy_name(model.digest)).exists():
        save_model(model, copy)


def _is_same_cut(record: records.Record, other: records.Record) -> bool:
    fingerprint = record["fingerprint"]
    return bool(fingerprint and fingerprint == other["fingerprint"]) or records.cut_digest(
        record
    ) == records.cut_digest(other)


def _was_loaded_from(state: ResultState, saved: SavedResult) -> bool:
    base = state.provenance.base
    return base is not None and os.path.realpath(base) == os.path.realpath(saved.paths.base)
