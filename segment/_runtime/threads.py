"""A small thread pool whose results do not depend on the number of cores.

Work is split into chunks that depend on the problem alone, and BLAS runs on one thread inside
each. Sums are therefore taken in one order, and results do not depend on the number of cores.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import pairwise
from queue import SimpleQueue
from typing import Any, TypeVar

from segment._runtime.blas import thread_local_limit

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_CHUNKS = 16

_this_thread = threading.local()


def thread_count() -> int:
    """Return how many cores one cut may use: `NUMBA_NUM_THREADS`, or all that the process has."""
    if (given := os.environ.get("NUMBA_NUM_THREADS", "")).isdigit():
        return max(1, int(given))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def library_threads() -> int:
    """Return a size for another library's pool: 1 once `main` has ended, as pools then fail."""
    return thread_count() if threading.main_thread().is_alive() else 1


def _help(tasks: "SimpleQueue[Callable[[], None]]") -> None:
    _this_thread.is_helper = True
    while True:
        tasks.get()()


@cache
def _helpers() -> tuple["SimpleQueue[Callable[[], None]]", int]:
    """Start the daemon worker threads, and return their task queue and their number."""
    tasks: SimpleQueue[Callable[[], None]] = SimpleQueue()
    started = 0
    with suppress(RuntimeError):  # no more threads can be had
        while started < thread_count() - 1:
            threading.Thread(target=_help, args=(tasks,), name="segment", daemon=True).start()
            started += 1
    return tasks, started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)  # threads do not survive a fork


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map `function` over `items` in parallel and in order. The calling thread works too."""
    jobs = list(items)
    if len(jobs) < 2 or getattr(_this_thread, "is_helper", False) or not _helpers()[1]:
        return [function(job) for job in jobs]
    results: list[Any] = [None] * len(jobs)
    failures: list[BaseException] = []
    waiting = iter(range(len(jobs)))

    def drain() -> None:
        try:
            for index in waiting:
                results[index] = function(jobs[index])
        except BaseException as error:
            failures.append(error)
            deque(waiting, 0)

    def assist(busy: threading.Lock) -> None:
        if busy.acquire(blocking=False):  # or else the caller has finished without us
            with thread_local_limit():
                drain()
            busy.release()

    tasks, helpers = _helpers()
    locks = [threading.Lock() for _ in range(min(helpers, len(jobs) - 1))]
    for busy in locks:
        tasks.put(partial(assist, busy))
    drain()
    for busy in locks:
        busy.acquire()
    if failures:
        raise failures.pop(0)
    return results


def together(*tasks: Callable[[], Any]) -> list[Any]:
    """Run tasks in parallel and return their results. The calling thread starts on the first."""
    return map_threads(lambda task: task(), tasks)


@contextmanager
def in_background(tasks: Iterable[Callable[[], object]]) -> Iterator[None]:
    """Run short tasks on an idle worker during the block, and finish the rest on leaving it."""
    waiting = iter(list(tasks))
    busy = threading.Lock()

    def do_one() -> None:
        with busy:
            if task := next(waiting, None):
                task()
                _helpers()[0].put(do_one)  # behind any work that the body has asked for

    if not getattr(_this_thread, "is_helper", False) and _helpers()[1]:
        _helpers()[0].put(do_one)
    try:
        yield
    finally:
        left = list(waiting)
        with busy:
            pass
    together(*left)


def map_rows(function: Callable[[int, int], Result], rows: int, least: int) -> list[Result]:
    """Call `function(start, stop)` in parallel on chunks of at least `least` rows."""
    chunks = min(MAX_CHUNKS, 1 << (max(1, rows // max(1, least)).bit_length() - 1))
    if chunks == 1:
        return [function(0, rows)]
    bounds = [rows * chunk // chunks for chunk in range(chunks + 1)]
    return map_threads(lambda span: function(*span), pairwise(bounds))
