"""The two errors that callers can expect."""

from numbers import Integral


class InputError(ValueError):
    """The input cannot be segmented as given. The message names the cause."""


class ConvergenceError(RuntimeError):
    """The eigensolver could not reach its tolerance."""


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
