"""Reads the text files that annotations come in, and checks the values in them."""

import json
import re
from contextlib import suppress
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np

from segment._runtime.arrays import Array
from segment.errors import InputError

FARTHEST = 1e12  # no coordinate is larger, in pixels or on a map


def read_text(path: Path) -> str:
    """A file's text, which is UTF-8, or UTF-16 as Windows writes it."""
    try:
        content = path.read_bytes()
        return StringIO(content.decode(json.detect_encoding(content)), newline=None).read()
    except OSError as error:
        raise InputError(str(error.strerror).lower()) from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text; save the file as UTF-8") from error


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"not valid JSON at {place}: {error.msg.lower()}") from error
    except RecursionError as error:
        raise InputError("not valid JSON: it is nested too deeply") from error


def json_value(path: Path) -> Any:
    """What a file holds if it is named as JSON and is valid, and else None."""
    with suppress(InputError):
        return read_json(path) if path.suffix.lower() == ".json" else None
    return None


def json_object(path: Path) -> dict[str, Any]:
    """The object in a JSON file, or an empty one if it holds anything else."""
    content = json_value(path)
    return content if isinstance(content, dict) else {}


def as_points(values: Any, what: str, is_flat: bool = False) -> Array:
    """Checked (n, 2) x and y, from pairs or from one flat list. Any heights are dropped."""
    try:
        points = np.array(values if is_flat else [each[:2] for each in values], float)
        points = points.reshape(-1 if is_flat else len(points), 2)
    except (TypeError, ValueError, KeyError, OverflowError) as error:
        raise InputError(f"{what} is not a list of x and y numbers") from error
    if not np.all(np.abs(points) < FARTHEST):
        raise InputError(f"{what} has a coordinate that is missing or not finite")
    return points


def as_name(value: Any) -> str:
    """A class's name from a text or a number in a file, or "" if there is none."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = "" if value is None else str(value)
    return "".join(filter(str.isprintable, re.sub(r"\s", " ", text))).strip()


def as_whole(value: Any) -> int | None:
    """A whole number from 0 that a label can be, which may be written as text; or else None."""
    text = as_name(value)
    return int(text) if text.isdecimal() and len(text) < 11 and int(text) < 2**31 else None
