"""`segment IMAGE_OR_FOLDER...`"""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from segment._runtime.executor import Executor, Task
from segment.batch.choosing import with_choices
from segment.batch.executors import make_executor
from segment.batch.jobs import Job, Outcome
from segment.batch.others import advice_on, count_of
from segment.batch.plan import plan
from segment.batch.run import run
from segment.cli.options import parser, settings_of
from segment.cli.terminal import complain, plain, progress, say, short

LEAST_SURE = 3  # results of a model that are named even if they are not doubtful


def outcomes_of(
    jobs: list[Job], workers: int, scheduler: str | None, task: Task
) -> Iterator[Outcome]:
    """Run a task on each job."""
    with _executor_for(jobs, workers, scheduler) as executor:
        yield from _outcomes(jobs, executor, task)


def _executor_for(jobs: list[Job], workers: int, scheduler: str | None) -> closing[Executor]:
    """Several jobs run in processes even with one worker, so that a crash is contained."""
    return closing(make_executor(min(workers, len(jobs)), scheduler, progress, apart=len(jobs) > 1))


def _outcomes(jobs: list[Job], executor: Executor, task: Task) -> Iterator[Outcome]:
    for index, outcomes in executor.as_completed(task, jobs) if jobs else ():
        is_lost = isinstance(outcomes, Exception)
        yield from jobs[index].outcomes("failed", str(outcomes)) if is_lost else outcomes


def with_tiles(jobs: list[Job], workers: int, scheduler: str | None) -> Iterator[Outcome]:
    """Share out the images first, and then the tiles of each large one."""
    for_tiles = make_executor(workers, scheduler, partial(progress, unit="part"), apart=False)
    with closing(for_tiles):
        task = partial(run, executor=for_tiles) if len(jobs) == 1 and not scheduler else run
        tiled = set()
        with _executor_for(jobs, workers, scheduler) as executor:
            jobs, finished = with_choices(jobs, executor)
            for outcome in chain(finished, _outcomes(jobs, executor, task)):
                if outcome.status == "tiled":
                    tiled.add(outcome.source)
                else:
                    yield outcome
        for job in jobs:
            if tiled & set(job.targets):
                yield from run(replace(job, is_tiled=True), for_tiles)


def report(
    jobs: list[Job],
    failures: list[Outcome],
    outcomes: Iterator[Outcome],
    output: Path,
    title: str,
    left: Sequence[Path],
) -> int:
    """Say how the work goes and which files were `left`, and give the exit status."""
    started, total = time.monotonic(), sum(len(job.targets) for job in jobs) + len(failures)
    tally: Counter[str] = Counter()
    methods: Counter[str] = Counter()
    doubtful: list[tuple[float, Path, str]] = []
    surer: list[tuple[float, Path]] = []
    with progress(total, title) as advance:
        for outcome in chain(failures, outcomes):
            tally[outcome.status] += 1
            methods.update(filter(None, [outcome.method]))
            if outcome.doubt is not None:
                doubtful.append((outcome.doubt, outcome.source, outcome.doubt_about))
            elif outcome.confidence is not None:
                surer.append((outcome.confidence, outcome.source))
            if outcome.status == "failed":
                complain(f"{short(outcome.source)}: {outcome.detail}")
            for note in outcome.notes:
                complain(f"{short(outcome.source)}: {note}")
            advance()
    for advice in advice_on(left):
        complain(advice)
    if (others := count_of(left)) and total <= 1:
        complain(others)
    for confidence, source, about in sorted(doubtful):
        complain(f"{short(source)}: {about} is doubtful, with a confidence of {confidence:.2f}")
    if total > 1 and jobs and jobs[0].settings.learned:
        for confidence, source in sorted(surer)[: max(LEAST_SURE - len(doubtful), 0)]:
            complain(
                f"{short(source)}: among the least sure, with a confidence of {confidence:.2f}"
            )
    if total > 1:
        shares = [f"{count} by {method}" for method, count in methods.most_common()]
        shares += [f"{len(doubtful)} doubtful"] * bool(doubtful)
        complain(
            f"{tally['done']} done, {tally['skipped']} skipped as up to date, "
            f"{tally['failed']} failed in {time.monotonic() - started:.1f} s; "
            + f"{', '.join(shares)}; " * bool(shares)
            + f"results are in {output}"
            + f"; {others}" * bool(others)
        )
    elif not tally["failed"]:
        say(plain(f"{short(outcome.source)}: {outcome.detail}, in {short(outcome.written)}"))
    return 1 if tally["failed"] else 0


def main(arguments: Sequence[str]) -> int:
    command = parser()
    options = command.parse_intermixed_args(arguments)
    left: list[Path] = []
    settings = settings_of(options, command)
    jobs: list[Job] = []
    if (words := settings.learned.get("channels", {}).get("files")) and not settings.channel_files:
        joining = replace(settings, channel_files=tuple(words))
        jobs, failures = plan(options.inputs, options.output, joining, options.force, left)
    if not jobs:
        left.clear()
        jobs, failures = plan(options.inputs, options.output, settings, options.force, left)
    outcomes = with_tiles(jobs, options.jobs, options.scheduler)
    return report(jobs, failures, outcomes, options.output, "segmenting", left)
