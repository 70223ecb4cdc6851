"""Maps jobs over worker processes or a Dask cluster, yielding outcomes as they come."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from typing import Any

from segment._runtime.threads import thread_count
from segment.batch.jobs import Job, Outcome, Task
from segment.batch.run import run
from segment.errors import InputError, needs

THREAD_SETTINGS = (
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
)

DIED = "its worker died, perhaps out of memory"


def _start_worker(threads: int) -> None:
    """Runs before the worker loads any numeric library."""
    os.environ.update(dict.fromkeys(THREAD_SETTINGS, str(threads)))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does

    def leave_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()


def _serve(connection: Connection, threads: int) -> None:
    _start_worker(threads)
    with suppress(EOFError, OSError):  # the parent is done with us
        while True:
            task, job = connection.recv()
            connection.send(task(job))


class _Worker:
    """A process of our own, so that its death costs one job and no other child is touched."""

    def __init__(self, threads: int) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, threads), daemon=True)
        with _interrupts_held():
            self._process.start()
        theirs.close()

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.connection.close()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Puts Ctrl-C off. A child inherits the mask, so it is safe while Python is still starting."""
    if (
        not hasattr(signal, "pthread_sigmask")
        or threading.current_thread() != threading.main_thread()
    ):
        yield
        return
    resource_tracker.ensure_running()  # first, as starting it unblocks the signal
    arrived: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: arrived.append(number))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if arrived:
            signal.raise_signal(signal.SIGINT)


def on_processes(jobs: Sequence[Job], workers: int, task: Task = run) -> Iterator[Outcome]:
    waiting, workers = deque(jobs), min(workers, len(jobs))
    threads, executor = max(1, thread_count() // workers), list[_Worker]()
    busy: dict[Any, tuple[_Worker, Job]] = {}

    def feed(worker: _Worker | None) -> None:
        if waiting:
            if worker is None:
                executor.append(worker := _Worker(threads))
            busy[worker.connection] = worker, waiting.popleft()
            with suppress(OSError):  # its death shows when we listen
                worker.connection.send((task, busy[worker.connection][1]))

    try:
        for _ in range(workers):
            feed(None)
        while busy:
            for connection in wait(list(busy)):
                worker, job = busy.pop(connection)
                try:
                    outcomes = worker.connection.recv()
                except (EOFError, OSError):
                    outcomes = job.outcomes("failed", DIED)
                    feed(None)
                else:
                    feed(worker)
                yield from outcomes
    finally:
        for worker in executor:
            worker.stop()


def connected(address: str) -> Any:
    dask = needs("distributed", "dask", "--scheduler needs")
    try:
        return dask.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error


def on_cluster(jobs: Sequence[Job], address: str, task: Task = run) -> Iterator[Outcome]:
    """Dask gives a dead worker's job to another, and fails one that kills several."""
    dask = needs("distributed", "dask", "--scheduler needs")
    with connected(address) as client:
        futures = {client.submit(task, job, pure=False): job for job in jobs}
        for future in dask.as_completed(futures, loop=client.loop):
            job = futures.pop(future)
            try:
                outcomes = future.result()
            except dask.KilledWorker:
                outcomes = job.outcomes("failed", DIED)
            except Exception as error:  # such as a worker without this package, or a lost scheduler
                outcomes = job.outcomes("failed", f"the cluster could not run it: {error!r}")
            yield from outcomes
