"""Runs tasks on worker processes (`--jobs`) or on a Dask cluster (`--scheduler`)."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from itertools import islice
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from typing import Any

from segment._runtime.executor import Executor, Progress, Task
from segment._runtime.threads import thread_count
from segment.errors import InputError, gathered_notes, needs

THREAD_SETTINGS = (
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
)
DIED = "its worker died, perhaps out of memory"
AHEAD = 256  # tasks that a scheduler is told of at a time


def make_executor(workers: int, scheduler: str | None, progress: Progress, apart: bool) -> Executor:
    """The executor that the options ask for. With `apart`, even one worker is a process."""
    if scheduler:
        return DaskExecutor(scheduler, progress)
    return ProcessExecutor(workers, progress) if apart or workers > 1 else Executor(progress)


class ProcessExecutor(Executor):
    """Processes of our own that share the cores, so that a death costs one task and no more."""

    def __init__(self, workers: int, progress: Progress) -> None:
        super().__init__(progress)
        self._count = workers
        self._idle: list[_Worker] = []

    def as_completed(
        self, task: Task, items: Iterable[Any], retries: int = 0
    ) -> Iterator[tuple[int, Any]]:
        waiting = enumerate(items)
        busy: dict[Any, tuple[_Worker, int, Any, int]] = {}

        def start(index: int, item: Any, tries_left: int) -> None:
            worker = self._idle.pop() if self._idle else _Worker(thread_count() // self._count or 1)
            busy[worker.connection] = worker, index, item, tries_left
            with suppress(OSError):  # its death shows when we listen
                worker.connection.send((task, item))

        def fill() -> None:
            for index, item in islice(waiting, self._count - len(busy)):
                start(index, item, retries)

        try:
            fill()
            while busy:
                worker, index, item, tries_left = busy.pop(wait(list(busy))[0])
                try:
                    result = worker.connection.recv()
                    self._idle.append(worker)
                except (EOFError, OSError):
                    worker.stop()
                    if tries_left:
                        start(index, item, tries_left - 1)
                        continue
                    result = InputError(DIED)
                fill()
                yield index, result
        finally:
            for worker, *_ in busy.values():
                worker.stop()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().stop()


class DaskExecutor(Executor):
    """A cluster. It gives a dead worker's task to another, and fails one that kills several."""

    def __init__(self, address: str, progress: Progress) -> None:
        super().__init__(progress)
        self._address = address
        self._dask = needs("distributed", "dask", "--scheduler needs")

    @cached_property
    def _client(self) -> Any:
        try:
            return self._dask.Client(self._address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot reach a Dask scheduler at {self._address}: {error}"
            ) from error

    def as_completed(
        self, task: Task, items: Iterable[Any], retries: int = 0
    ) -> Iterator[tuple[int, Any]]:
        waiting, running = enumerate(items), self._dask.as_completed(loop=self._client.loop)
        indices: dict[Any, int] = {}

        def fill() -> None:
            for index, item in islice(waiting, AHEAD - len(indices)):
                future = self._client.submit(partial(_attempt, task, item), pure=False)
                indices[future] = index
                running.add(future)

        fill()
        for future in running:
            try:
                result = future.result()
            except self._dask.KilledWorker:
                result = InputError(DIED)
            except Exception as error:  # such as a worker without this package, or a lost scheduler
                result = InputError(f"the cluster could not run it: {error!r}")
            index = indices.pop(future)
            fill()
            yield index, result

    def close(self) -> None:
        if client := self.__dict__.pop("_client", None):
            client.close()


def _attempt(task: Task, item: Any) -> Any:
    """A task's result, or the exception that it raised, in the command's words."""
    try:
        with gathered_notes():
            return task(item)
    except Exception as error:
        return error


class _Worker:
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


def _serve(connection: Connection, threads: int) -> None:
    """A worker's whole life. Its threads are set before it loads any numeric library."""
    os.environ.update(dict.fromkeys(THREAD_SETTINGS, str(threads)))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does

    def leave_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):  # the parent is done with us
        while True:
            connection.send(_attempt(*connection.recv()))


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Put Ctrl-C off. A child inherits the mask, so it is safe while Python is still starting."""
    is_main = threading.current_thread() == threading.main_thread()
    if not is_main or not hasattr(signal, "pthread_sigmask"):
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
