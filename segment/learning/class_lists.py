"""Reads the list of classes that comes with a folder of label images."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from segment.errors import InputError
from segment.io.class_table import class_table
from segment.io.text import read_json, read_text

Colour = tuple[int, ...]

NAMES = re.compile(
    r"_?(class(es)?|labels?)([_ -]?(names|map|list|dict|colou?rs))?\.(txt|csv|tsv|json|names)"
    r"|dataset\.json|.*\.ctbl",
    re.IGNORECASE,
)
HEADINGS = {"name", "names", "class", "classes", "label", "labels", "class name"}
TOTALS = {"total", "totals", "grand total", "sum"}  # what a spreadsheet calls its last row
# What a JSON object may call a class's name, number and colour.
KEYS = (("name", "title", "label"), ("number", "value", "id"), ("colour", "color"))
LONGEST_NAME = 200

_GAP = r"[\s,;:=|\"]+"
_NUMBER, _NAME = r"(?P<number>\d+)(?:\.0*|\))?", r"(?P<name>.+?)"
_COLOUR = rf"\(?(?P<colour>\d+{_GAP}\d+{_GAP}\d+|#[0-9a-fA-F]{{6}})\)?"
# The forms of a line. The first that fits all of a file's lines is taken.
LINES = tuple(
    re.compile(_GAP.join(fields))
    for fields in (
        (_NUMBER, r"(?P<name>#[0-9a-f]{6})"),  # our own, of classes that were colours
        (_NUMBER, _COLOUR, r"[\d.]+", "[01]", "[01]", _NAME),  # ITK-SNAP
        (_NUMBER, _COLOUR, _NAME),
        (_COLOUR, _NAME),  # CamVid
        (_NUMBER, _NAME, _COLOUR, r"\d+"),  # 3D Slicer
        (_NUMBER, _NAME, _COLOUR),
        (_NAME, _NUMBER, _COLOUR),
        (_NAME, _COLOUR),  # CVAT
        (_NUMBER, _NAME),
        (_NAME, _NUMBER),
    )
)


@dataclass(frozen=True)
class ListedClass:
    """A class's name, with its number or its colour in the label images, if those are told."""

    name: str
    number: int | None = None
    colour: Colour | None = None


def class_list_near(labels: Path) -> list[ListedClass]:
    """Return the classes that a file lists in a folder of label images, or else beside it."""
    for folder in (labels, labels.absolute().parent):
        for path in sorted(folder.iterdir()):
            if NAMES.fullmatch(path.name) and (listed := read_class_list(path)):
                return listed
    return []


def read_class_list(path: Path) -> list[ListedClass]:
    """Return the classes in a JSON file, or in a text file that has a line for each."""
    try:
        if path.suffix.lower() == ".json":
            listed = list(_in_json(read_json(path)))
        else:
            text = read_text(path)
            listed = [_listed(*row) for row in class_table(text)] or _in_lines(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (ValueError, TypeError, csv.Error) as error:
        raise InputError(f"{path} is not a list of classes: {error}") from error
    if listed and listed[-1].number is not None and listed[-1].name.casefold() in TOTALS:
        listed.pop()
    for each in listed:
        if not each.name.isprintable() or not 0 < len(each.name) <= LONGEST_NAME:
            raise InputError(f"{path} is not a list of classes: {each.name[:40]!r} is no name")
    numbers = [each.number for each in listed if each.number is not None]
    if twice := [number for number in set(numbers) if numbers.count(number) > 1]:
        raise InputError(f"{path} gives the number {twice[0]} to several classes")
    return listed


def _in_lines(text: str) -> list[ListedClass]:
    lines = [line.strip().strip('\t ,;:|"') for line in text.splitlines()]
    lines = [line for line in lines if line and not re.match(r"#(?![0-9a-fA-F]{6}\W)", line)]
    first = next((at for at, line in enumerate(lines) if re.search(r"\d", line)), 0)
    for form in LINES:  # a table may have a title and a heading, in which there are no numbers
        matches = [form.fullmatch(line) for line in lines[first:]]
        rows = [match.groupdict() for match in matches if match]
        is_table = len(rows) == len(matches) and len(rows) > first
        if is_table and (form is not LINES[-1] or len({row["name"] for row in rows}) == len(rows)):
            return [_listed(**row) for row in rows]
    if odd := [line for line in lines if re.search(r"\d[,;\t]|[,;\t]\d|^\d+ ", line)]:
        raise ValueError(f"some lines have numbers, such as {odd[0][:40]!r}, but not all alike")
    has_heading = bool(lines) and lines[0].casefold().replace("_", " ") in HEADINGS
    return [_listed(line) for line in lines[has_heading:]]


def _in_json(content: Any) -> Iterator[ListedClass]:
    for key in ("classes", "labels", "categories", "names"):
        if isinstance(content, dict) and isinstance(content.get(key), dict | list):
            content = content[key]
    if isinstance(content, dict):
        for key, value in content.items():
            if key.isdecimal() and isinstance(value, str):
                yield _listed(value, key)
            elif isinstance(value, int) or str(value).isdecimal():
                yield _listed(key, value)
            elif isinstance(value, list) or str(value).startswith("#"):
                yield _listed(key, None, value)
        return
    for entry in content:
        fields = entry if isinstance(entry, dict) else {"name": entry}
        yield _listed(*(next((fields[at] for at in keys if at in fields), None) for keys in KEYS))


def _listed(name: Any, number: Any = None, colour: Any = None) -> ListedClass:
    if name is None:
        raise ValueError("a class has no name")
    if isinstance(colour, str):
        is_hex = re.fullmatch(r"#?[0-9a-fA-F]{6}", colour)
        colour = list(bytes.fromhex(colour[-6:])) if is_hex else re.findall(r"\d+", colour)
    return ListedClass(
        " ".join(str(name).split()),
        None if number is None else int(number),
        tuple(map(int, colour[:3])) if isinstance(colour, list) and len(colour) > 2 else None,
    )
