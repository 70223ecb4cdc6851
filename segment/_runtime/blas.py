"""Limits BLAS to one thread during a call, so that sums are always taken in the same order."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

_lock = threading.Lock()
_users = 0
_limiter: Any = None


@cache
def _controller() -> Any:
    """Find the loaded BLAS libraries once, as the search takes over a millisecond."""
    import scipy.linalg  # noqa: F401  (loads SciPy's BLAS)

    return ThreadpoolController().select(user_api="blas")


def thread_local_limit() -> Any:
    """Return a context that limits MKL and OpenMP builds, which keep a setting for each thread."""
    return _controller().select(internal_api="mkl", threading_layer="openmp").limit(limits=1)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Limit BLAS to one thread. The last concurrent caller to leave restores the host's setting."""
    global _users, _limiter
    with thread_local_limit():
        with _lock:
            if not _users:
                _limiter = _controller().limit(limits=1)
                OpenBLASController.clear_controlling_thread()  # so another thread can restore it
            _users += 1
        try:
            yield
        finally:
            with _lock:
                _users -= 1
                if not _users:
                    _restore()


def _restore() -> None:
    _limiter.restore_original_limits()
    OpenBLASController.clear_controlling_thread()


def _after_fork() -> None:
    """Lift the limit in a forked child, where the threads that held it do not exist."""
    global _lock, _users
    if _users:
        _restore()
    _lock = threading.Lock()
    _users = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
