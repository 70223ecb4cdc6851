"""Runs one job so that nothing it meets can stop the others."""

import sys
import warnings
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from segment._runtime.executor import Executor
from segment.batch.earlier import finished
from segment.batch.jobs import Job, Outcome
from segment.errors import ConvergenceError, InputError, gathered_notes


def run(job: Job, executor: Executor | None = None) -> list[Outcome]:
    """An outcome for each of the job's inputs. Finished work is skipped.

    The `executor` runs an image's tiles. Without one, such an image is handed back.
    """
    if done := skipped(job):
        return done

    from segment.batch import work  # slow to load, and a finished batch has no need of it
    from segment.batch.checkpoints import checkpoints

    prepare()
    images, outcomes = {}, {}
    with gathered_notes() as notes:
        for source in job.targets:
            try:
                images[source] = work.read(source, job)
                job.fingerprint  # noqa: B018 (now, before the file can change)
            except Exception as error:
                outcomes[source] = failure(source, error)
        try:
            with ExitStack() as held:
                kind = images[source].kind if source in images else "whole"
                if kind == "tiles" and not executor:
                    return job.outcomes("tiled")
                caches = [] if kind == "whole" else held.enter_context(checkpoints(job, source))
                for outcome in work.cut_and_save(images, job, caches, executor) if images else ():
                    outcomes[outcome.source] = replace(outcome, notes=tuple(notes))
                    notes.clear()
        except Exception as error:
            outcomes = {source: failure(source, error) for source in images} | outcomes
    return list(outcomes.values())


def skipped(job: Job) -> list[Outcome]:
    """The outcomes of a job that is finished, or none if it needs work."""
    with suppress(OSError):  # writing the results will name the cause
        if any(next(target.names.in_use(), None) for target in job.targets.values()):
            found = [finished(job, source) for source in job.targets if job.digests[source]]
            if len(found) == len(job.targets) and all(found):
                return list(filter(None, found))
    return []


def failure(source: Path, error: Exception) -> Outcome:
    if isinstance(error, InputError | ConvergenceError):
        cause = str(error).removeprefix(f"{source}: ")
    elif isinstance(error, MemoryError):
        cause = "out of memory"
    elif isinstance(error, OSError) and error.strerror:
        cause = f"cannot write {error.filename or 'the results'}: {error.strerror.lower()}"
    else:
        cause = f"unexpected {type(error).__name__}: {error}"
    return Outcome(source, "failed", cause)


def prepare() -> None:
    _announce_compiling()
    warnings.filterwarnings("ignore", module="PIL")  # remarks on metadata that we do not use


@cache
def _announce_compiling() -> None:
    from segment._runtime.kernels import before_compiling

    def announce() -> None:
        before_compiling.remove(announce)
        start = "\r\x1b[K" if sys.stderr.isatty() else ""
        print(
            f"{start}segment: compiling for this machine, once for each kind of job",
            file=sys.stderr,
        )

    before_compiling.append(announce)
