"""Maps jobs over worker processes or a Dask cluster, yielding outcomes as they come."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool

from segment.batch.jobs import Job, Outcome
from segment.batch.run import run
from segment.errors import InputError

THREAD_SETTINGS = (
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
)
DIED = "its worker died, perhaps out of memory"


def _cores() -> int:
    if "NUMBA_NUM_THREADS" in os.environ:
        return int(os.environ["NUMBA_NUM_THREADS"])
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_worker(threads: int) -> None:
    """Runs before the worker loads any numeric library."""
    os.environ.update(dict.fromkeys(THREAD_SETTINGS, str(threads)))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does

    def leave_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()


def on_processes(jobs: Sequence[Job], workers: int) -> Iterator[Outcome]:
    """Each worker has a pool to itself, since one death breaks every job in a pool."""
    waiting, workers = deque(jobs), min(workers, len(jobs))
    running: dict[Future[list[Outcome]], tuple[ProcessPoolExecutor, Job]] = {}

    def new_pool() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), _start_worker, (max(1, _cores() // workers),)
        )

    def feed(pool: ProcessPoolExecutor) -> None:
        if not waiting:
            return pool.shutdown()
        try:
            future = pool.submit(run, waiting[0])
        except BrokenProcessPool:
            pool.shutdown()
            return feed(new_pool())
        running[future] = pool, waiting.popleft()

    try:
        for _ in range(workers):
            feed(new_pool())
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                pool, job = running.pop(future)
                feed(pool)
                yield from job.outcomes("failed", DIED) if future.exception() else future.result()
    finally:
        for child in multiprocessing.active_children():
            child.kill()


def on_cluster(jobs: Sequence[Job], address: str) -> Iterator[Outcome]:
    """Dask gives a dead worker's job to another, and fails one that kills several."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise InputError(
            '--scheduler needs the extra "dask": run pip install ".[dask]" in the project\'s folder'
        ) from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        futures = {client.submit(run, job, pure=False): job for job in jobs}
        for future in as_completed(futures, loop=client.loop):
            job = futures.pop(future)
            try:
                outcomes = future.result()
            except KilledWorker:
                outcomes = job.outcomes("failed", DIED)
            except Exception as error:  # such as a worker without this package, or a lost scheduler
                outcomes = job.outcomes("failed", f"the cluster could not run it: {error!r}")
            yield from outcomes
