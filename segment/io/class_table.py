"""Reads a table of classes by its headings, in whatever order and among whatever other columns."""

import csv
import re
from collections.abc import Iterator, Mapping

from segment.errors import InputError
from segment.io.text import as_name

# The headings of each column, best first, in lower case and without spaces or underscores.
EITHER = ("class", "label")
NAMES = ("name", "classname", "labelname", *EITHER, "category", "title")
NUMBERS = ("value", "pixelvalue", "number", "id", "classid", "labelid", "index", "code", *EITHER)
COLOURS = (("r", "g", "b"), ("red", "green", "blue"), ("colour",), ("color",), ("hex",), ("rgb",))
FIRST_LINES = 10  # among which the headings may be

Row = tuple[str, int | None, str | None]


def class_table(text: str) -> list[Row]:
    """Each class's name, number and colour, as "r g b" or "#rrggbb"; or none without headings."""
    lines = text.splitlines(keepends=True)
    for start, line in enumerate(lines[:FIRST_LINES]):
        delimiter = max(",;\t|", key=line.count)
        rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
        headings = [re.sub(r"[\W_]", "", cell).casefold() for cell in next(rows, [])]
        name = next((each for each in NAMES if each in headings), "")
        number = next((each for each in NUMBERS if each in headings and each != name), "")
        colour = next((each for each in COLOURS if set(each) <= set(headings)), ())
        if name and (number or colour) and {name, number} != set(EITHER):
            cells = (
                (start + rows.line_num, dict(zip(headings, map(as_name, row), strict=False)))
                for row in rows
                if len(row) > 1 and re.search(r"\w", "".join(row))
            )
            return list(_rows(cells, name, number, colour))
    return []


def _rows(
    cells: Iterator[tuple[int, Mapping[str, str]]], name: str, number: str, colour: tuple[str, ...]
) -> Iterator[Row]:
    for line, row in cells:
        if not row.get(name):
            raise InputError(f"line {line} has no {name}")
        shade = row.get(colour[0]) if len(colour) == 1 else None
        if len(colour) == 3:
            shade = " ".join(str(_whole(row, heading, line)) for heading in colour)
        yield row[name], _whole(row, number, line) if number else None, shade or None


def _whole(row: Mapping[str, str], heading: str, line: int) -> int:
    text = row.get(heading, "")
    if not re.fullmatch(r"\d{1,10}([.,]\d+)?(e\+?\d\d?)?", text, re.IGNORECASE) or (
        float(text.replace(",", ".")) % 1
    ):
        raise InputError(f"line {line} has “{text}” as its {heading}, which is no whole number")
    return int(float(text.replace(",", ".")))
