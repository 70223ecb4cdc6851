"""Holds BLAS to one thread while we work, and gives the host program its own setting back.

Some libraries keep one setting for the whole process, and others one for each thread.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_users = 0
_before: list[tuple[Any, int]] = []


def _is_per_thread(library: Any) -> bool:
    kind = library.internal_api, getattr(library, "threading_layer", "")
    return kind[0] == "mkl" or kind == ("openblas", "openmp")


@cache
def _libraries(shared: bool) -> list[Any]:
    import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
    from threadpoolctl import ThreadpoolController

    return [
        library
        for library in ThreadpoolController().select(user_api="blas").lib_controllers
        if shared != _is_per_thread(library)
    ]


def _set(library: Any, threads: int) -> None:
    library.set_num_threads(threads)
    if hasattr(library, "clear_controlling_thread"):  # or other threads' settings would be ignored
        library.clear_controlling_thread()


def _limit(libraries: list[Any]) -> list[tuple[Any, int]]:
    found = [(library, library.get_num_threads()) for library in libraries]
    for library, threads in found:
        if threads != 1:
            _set(library, 1)
    return found


def _restore(found: list[tuple[Any, int]]) -> None:
    for library, threads in found:
        if threads != 1 and library.get_num_threads() == 1:  # unless the host has chosen anew
            _set(library, threads)


@contextmanager
def own_blas_serial() -> Iterator[None]:
    """For the libraries that keep a setting for each thread."""
    found = _limit(_libraries(shared=False))
    try:
        yield
    finally:
        _restore(found)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Until the last concurrent user leaves."""
    global _users, _before
    with _lock:
        if not _users:
            _before = _limit(_libraries(shared=True))
        _users += 1
    try:
        with own_blas_serial():
            yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _restore(_before)


def _after_fork() -> None:
    """The threads that were at work are gone."""
    global _lock, _users
    if _users:
        _restore(_before)
    _lock, _users = threading.Lock(), 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
