"""The two errors and the one warning that callers can expect."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """The input cannot be segmented as given. The message names the cause."""


class ConvergenceError(RuntimeError):
    """The eigensolver could not reach its tolerance."""


class SegmentWarning(UserWarning):
    """The call worked, but not quite as asked: it took another name, say."""


_notes: ContextVar[Callable[[str], None]] = ContextVar("notes")


def warn(message: str) -> None:
    """Issue a SegmentWarning at the caller's own line, or add a note within `gathered_notes`."""
    if note := _notes.get(None):
        return note(message)
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        ("segment.", "contextlib")
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, SegmentWarning, level)


@contextmanager
def gathered_notes(note: Callable[[str], None] | None = None) -> Iterator[list[str]]:
    """Mark this thread as the command's. Its warnings go to `note`, or else into the list given."""
    notes: list[str] = []
    token = _notes.set(note or notes.append)
    try:
        yield notes
    finally:
        _notes.reset(token)


def worded(command: str, python: str) -> str:
    """The wording of a message that suits the caller: the command's user, or a Python program."""
    return python if _notes.get(None) is None else command


def option(name: str) -> str:
    """An option as the caller would write it: `--channel-axis` or `channel_axis=`."""
    return worded(f"--{name.replace('_', '-')}", f"{name}=")


def check_choice(value: object, choices: Iterable[str], what: str) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {what} {value!r}; choose from {', '.join(choices)}")


def check_count(value: object, name: str, most: int | None = None, of: str = "") -> int:
    """Return `value` if it is a whole number from 1 to `most`, the number of `of`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} must be a whole number of at least 1, not {value!r}")
    if most is not None and int(value) > most:
        raise InputError(f"{name} is {value}, more than the number of {of} ({most:,})")
    return int(value)


def check_positive(value: float | None, name: str) -> None:
    """Refuse a setting that is given and is not a finite number above zero."""
    if value is not None and not 0 < value < float("inf"):
        raise InputError(f"{name} must be a positive number, not {value!r}")


def needs(module: str, extra: str, who_needs: str) -> Any:
    """Import an optional library, or raise an InputError that names the extra to install."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(missing_extra(extra, who_needs)) from None


def missing_extra(extra: str, who_needs: str) -> str:
    return f'{who_needs} the extra "{extra}": run pip install ".[{extra}]" in the project\'s folder'
