"""Labels a folder's results again with a model, and the images of their batches that have none."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from segment.batch.earlier import outcome_of
from segment.batch.jobs import Job, Outcome, Target
from segment.batch.plan import plan
from segment.batch.run import failure, prepare
from segment.batch.settings import NOTED, OF_ASSAYS, Settings
from segment.errors import gathered_notes
from segment.store.batch_note import batch_in
from segment.store.naming import Names
from segment.store.ownership import SavedResult


def plan_again(
    results: Sequence[SavedResult], root: Path, model: Path
) -> tuple[list[Job], list[Job], list[Outcome]]:
    """Plan the batches that made the results under `root` again, with a model.

    Returns their jobs, a job for `relabel` for each result that they leave out, and the failures.
    """
    plain = Settings(model=os.path.abspath(model))
    inputs: dict[tuple[str, str], set[str]] = defaultdict(set)
    for saved in results:
        note = batch_in((saved.record or {}).get("batch"), saved.paths.base.parent)
        if note and "output" in note and _is_within(saved.paths.base, note["output"], root):
            names = NOTED if plain.recipe_name == "objects" else NOTED - OF_ASSAYS
            options = json.dumps({name: note[name] for name in sorted(names) if name in note})
            if all(os.path.exists(note[name]) for name in ("input", "mask") if name in note):
                inputs[note["output"], options].add(note["input"])
    jobs: dict[str, Job] = {}
    failures: list[Outcome] = []
    for (output, options), paths in inputs.items():
        settings = replace(Settings.from_noted(json.loads(options)), model=plain.model)
        folders = [[Path(path)] for path in sorted(paths) if os.path.isdir(path)]
        files = [Path(path) for path in sorted(paths) if not os.path.isdir(path)]
        for group in filter(None, [files, *folders]):
            found, failed = plan(group, Path(output), settings)
            failures += failed
            for job in found:
                jobs.setdefault(_key(next(iter(job.targets)), settings.series, settings.time), job)
    others = [
        Job({each.paths.path("json"): Target(Names(each.paths.base.parent, ("",)))}, plain)
        for each in results
        if _key(each.source_path, *map(_options(each).get, ("series", "time"))) not in jobs
    ]
    return list(jobs.values()), others, failures


def relabel(job: Job) -> list[Outcome]:
    """Give the saved result whose record is a job's target the predictions of the job's model."""
    from segment.store.describe import record_of
    from segment.store.load import load
    from segment.store.model_folder import load_model
    from segment.store.save import save
    from segment.teaching.relabelling import relabelled

    prepare()
    (record,) = job.targets
    try:
        with gathered_notes() as notes:
            earlier = load(record)
            state = relabelled(earlier, load_model(job.settings.model or ""))
            if state is earlier:  # all of it is a person's
                return [outcome_of(record, "skipped", [record_of(state, Path())], record)]
            note = {"input": state.source.origin.path or str(record), "model": job.settings.model}
            provenance = replace(state.provenance, fingerprint=None, survey=None, batch=note)
            written = save(replace(state, provenance=provenance), None, None, None, ())[-1]
    except Exception as error:
        return [failure(record, error)]
    source = Path(state.source.origin.path or record)
    outcome = outcome_of(source, "done", [record_of(state, Path())], written.with_suffix(".*"))
    return [replace(outcome, notes=tuple(notes))]


def _is_within(base: Path, output: str, root: Path) -> bool:
    """Whether a result still lies in its batch's output folder, and that within `root`."""
    inner, middle, outer = (Path(os.path.realpath(each)) for each in (base.parent, output, root))
    return inner.is_relative_to(middle) and middle.is_relative_to(outer)


def _options(saved: SavedResult) -> dict[str, Any]:
    return dict((saved.record or {})["read"].get("options", {}))


def _key(source: Path | str, series: int | None, time: int | None) -> str:
    return f"{os.path.realpath(source)} {series} {time}"
