"""Runs one job so that nothing it meets can stop the others."""

import sys
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from segment.batch.jobs import Job, Outcome
from segment.errors import ConvergenceError, InputError
from segment.io.naming import Outputs


def run(job: Job) -> list[Outcome]:
    """An outcome for each of the job's inputs. Finished work is skipped."""
    fingerprint = None
    with suppress(OSError):  # reading the image will name the cause
        fingerprint = job.fingerprint()
    if (
        fingerprint
        and not job.force
        and all(
            Outputs(each).is_finished(fingerprint)
            for base in job.bases.values()
            for each in job.settings.bases(base)
        )
    ):
        return job.outcomes("skipped")

    from segment.batch import work  # slow to load, and a finished batch has no need of it

    _announce_compiling()
    warnings.filterwarnings("ignore", module="PIL")  # notes on metadata that we do not use
    images, outcomes = {}, {}
    for source in job.bases:
        try:
            images[source] = work.load(source, job.settings)
        except Exception as error:
            outcomes[source] = _failure(source, error)
    try:
        for source, found in work.cut_and_save(images, job, fingerprint) if images else ():
            outcomes[source] = Outcome(source, "done", found)
    except Exception as error:
        outcomes = {source: _failure(source, error) for source in images} | outcomes
    return list(outcomes.values())


def _failure(source: Path, error: Exception) -> Outcome:
    if isinstance(error, InputError | ConvergenceError):
        cause = str(error).removeprefix(f"{source}: ")
    elif isinstance(error, MemoryError):
        cause = "out of memory"
    elif isinstance(error, OSError) and error.strerror:
        cause = f"cannot write {error.filename or 'the results'}: {error.strerror.lower()}"
    else:
        cause = f"unexpected {type(error).__name__}: {error}"
    return Outcome(source, "failed", cause)


@cache
def _announce_compiling() -> None:
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                start = "\r\x1b[K" if sys.stderr.isatty() else ""
                print(
                    f"{start}segment: compiling for this machine; later runs skip this",
                    file=sys.stderr,
                )

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Announcer())
