"""Reads the list of classes that comes with a folder of label images."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from segment.errors import InputError
from segment.io.text import read_json, read_text

Colour = tuple[int, ...]

NAMES = re.compile(
    r"_?(class(es)?|labels?)([_ -]?(names|map|list|dict|colou?rs))?\.(txt|csv|tsv|json|names)"
    r"|dataset\.json|.*\.ctbl",
    re.IGNORECASE,
)
HEADINGS = {"name", "names", "class", "classes", "label", "labels", "class name", "class_name"}
LONGEST_NAME = 200

_GAP = r"[\s,;:=|\"]+"
_NUMBER, _NAME = r"(?P<number>\d+)(?:\.0*|\))?", r"(?P<name>.+?)"
_COLOUR = rf"\(?(?P<colour>\d+{_GAP}\d+{_GAP}\d+|#[0-9a-fA-F]{{6}})\)?"
# The forms of a line. The first that fits all of a file's lines is taken.
LINES = tuple(
    re.compile(_GAP.join(fields))
    for fields in (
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
        is_json = path.suffix.lower() == ".json"
        listed = list(_in_json(read_json(path))) if is_json else _in_lines(read_text(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not a list of classes: {error}") from error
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
    has_heading = bool(lines) and lines[0].casefold() in HEADINGS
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
        yield _listed(
            *(
                next((fields[key] for key in keys if key in fields), None)
                for keys in (
                    ("name", "title", "label"),
                    ("number", "value", "id"),
                    ("colour", "color"),
                )
            )
        )


def _listed(name: Any, number: Any = None, colour: Any = None) -> ListedClass:
    if name is None:
        raise ValueError("a class has no name")
    if isinstance(colour, str):
        is_hex = colour.startswith("#")
        colour = list(bytes.fromhex(colour[1:7])) if is_hex else re.findall(r"\d+", colour)
    return ListedClass(
        " ".join(str(name).split()),
        None if number is None else int(number),
        tuple(map(int, colour[:3])) if isinstance(colour, list) else None,
    )
