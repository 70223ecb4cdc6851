"""Gives each job of a batch the recipe and channel of its kind, before any image is cut.

It loads no numeric library until there is an image to survey, so a finished batch ends quickly.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from segment._runtime.executor import Executor, Task
from segment.batch.earlier import same_cut
from segment.batch.jobs import Choice, Job, Outcome, Survey
from segment.batch.run import skipped
from segment.batch.search import bases_in
from segment.store.ownership import SavedResult
from segment.store.transaction import ResultPaths

NEIGHBOURS = 16  # earlier results that an image which is named alone is compared with


def with_choices(jobs: list[Job], executor: Executor) -> tuple[list[Job], list[Outcome]]:
    """Return the jobs that need work, and the outcomes of those that are finished."""
    if not jobs or not jobs[0].settings.leaves_choice:
        return jobs, []
    outcomes = _results(executor, skipped, jobs) if len(jobs) > 1 else [None]
    if all(outcomes):
        return [], [outcome for each in outcomes for outcome in each or ()]
    earlier = {} if jobs[0].force else _earlier_surveys(jobs)
    if len(jobs) == 1 and (not _any_counted(earlier) or skipped(jobs[0])):
        return jobs, []
    from segment.batch.kinds import choice_for, is_bound, kinds_of

    surveys = _surveys(jobs, outcomes, earlier, executor)
    places = [index for index, survey in enumerate(surveys) if survey]
    known = [*filter(None, surveys), *earlier.values()]
    jobs = list(jobs)
    for kind in kinds_of(known):
        choice = choice_for([known[at] for at in kind]) if len(kind) > 1 else None
        for at in (at for at in kind if at < len(places)):
            index, survey = places[at], known[at]
            if outcomes[index]:
                is_settled = choice in (None, survey.choice) or is_bound(survey)
                if is_settled or any(each.is_worked_on for each in _saved(jobs[index])):
                    continue
                jobs[index], outcomes[index] = replace(jobs[index], force=True), None
            survey = replace(survey, choice=choice, was_alone=choice is None)
            jobs[index] = replace(jobs[index], survey=survey)
    waiting = [job for job, done in zip(jobs, outcomes, strict=True) if not done]
    return waiting, [outcome for each in outcomes for outcome in each or ()]


def _results(executor: Executor, task: Task, jobs: Sequence[Job], title: str = "") -> list[Any]:
    """Each job's result, or None if it failed. Cutting the image will name the cause."""
    found: list[Any] = [None] * len(jobs)
    results = executor.as_completed(task, jobs)
    for index, result in executor.counted(results, len(jobs), title or "checking"):
        found[index] = None if isinstance(result, Exception) else result
    return found


def _surveys(
    jobs: list[Job], outcomes: list[Any], earlier: dict[str, Survey], executor: Executor
) -> list[Survey | None]:
    """A survey for each job. Those of its own earlier results are taken out of `earlier`."""
    own = [earlier.pop(os.path.realpath(*job.targets), None) for job in jobs]
    lacking = [index for index, done in enumerate(outcomes) if not done or not own[index]]
    fresh = _results(executor, _survey, [jobs[index] for index in lacking], "surveying")
    for index, survey in zip(lacking, fresh, strict=True):
        before = own[index]
        if survey and outcomes[index] and (saved := _saved(jobs[index])):  # cut with no survey
            record = saved[0].record or {}
            made = record["settings"]["recipe"].get("name"), record.get("counted_in", ())
            choice = Choice.of(*made, jobs[index].settings, survey)
            survey = replace(survey, choice=choice, was_alone=True)
        elif survey and before:
            again = replace(survey, choice=before.choice, was_alone=before.was_alone)
            survey = again if again == before else survey  # the same image, to be cut again
        own[index] = survey
    return own


def _survey(job: Job) -> Survey | None:
    from segment.batch.surveying import survey_of

    return survey_of(job)


def _saved(job: Job) -> list[SavedResult]:
    """The results of a finished job."""
    return next((found for _, found in same_cut(job, *job.targets)), [])


def _earlier_surveys(jobs: Sequence[Job]) -> dict[str, Survey]:
    """By its image's path, the survey of each result in the folders that the jobs write to."""
    found = {}
    for saved in _earlier_results(jobs):
        if saved.record and (survey := Survey.from_plain(saved.record.get("survey"))):
            found[os.path.realpath(saved.source_path)] = survey
    return found


def _earlier_results(jobs: Sequence[Job]) -> Iterator[SavedResult]:
    folders: set[Path] = {each.names.folder for job in jobs for each in job.targets.values()}
    for folder in sorted(folders):
        with suppress(OSError):
            bases = bases_in(os.listdir(folder))
            step = 1 + len(bases) // NEIGHBOURS if len(jobs) == 1 else 1
            yield from (SavedResult(ResultPaths(folder / base)) for base in bases[::step])


def _any_counted(surveys: dict[str, Survey]) -> bool:
    return any(each.choice and each.choice.counts for each in surveys.values())
