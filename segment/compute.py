"""Threads and compiled kernels.

Work is split into chunks that depend on the problem alone, and BLAS runs on one thread inside
each. Sums are therefore taken in one order, and results do not depend on the number of cores.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import numba
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_CHUNKS = 16

_this_thread = threading.local()
_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_users = 0


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, cache on disk, and release the GIL."""
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder can be written, as in a read-only container
        return numba.njit(**options)(function)


def thread_count() -> int:
    """The cores that one cut may use: `NUMBA_NUM_THREADS`, or all that the process has."""
    return int(numba.config.NUMBA_NUM_THREADS)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(
        thread_count(), initializer=setattr, initargs=(_this_thread, "pooled", True)
    )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order, with the calling thread taking its share."""
    jobs = list(items)
    workers = min(thread_count(), len(jobs))
    if workers < 2 or getattr(_this_thread, "pooled", False):
        return [function(job) for job in jobs]
    results: list[Any] = [None] * len(jobs)
    queue = iter(range(len(jobs)))

    def drain() -> None:
        for index in queue:
            results[index] = function(jobs[index])

    helpers = [_pool().submit(drain) for _ in range(workers - 1)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


def map_rows(function: Callable[[int, int], Result], rows: int, least: int) -> list[Result]:
    """`function(start, stop)` over chunks of at least `least` rows."""
    chunks = min(MAX_CHUNKS, 1 << (max(1, rows // max(1, least)).bit_length() - 1))
    if chunks == 1:
        return [function(0, rows)]
    bounds = [rows * chunk // chunks for chunk in range(chunks + 1)]
    return map_threads(lambda span: function(*span), pairwise(bounds))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread until the last concurrent user leaves."""
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_blas().limit(limits=1))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()
