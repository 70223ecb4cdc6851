"""The table of regions as a CSV file."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from segment.export.labelled import Labelled
from segment.export.measuring import table_parts
from segment.io.files import StagedPath
from segment.measure.table import Columns

FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


def write_table(stage: StagedPath, labelled: Labelled) -> None:
    with csv_file(stage("regions.csv")) as table:
        for index, columns in enumerate(table_parts(labelled)):
            table.writerows(rows_of(columns) if index else [columns])


@contextmanager
def csv_file(path: Path) -> Iterator[Any]:
    """A CSV writer. Bytes of a file's name that are no UTF-8 are written as escapes."""
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        yield csv.writer(file)


def rows_of(columns: Columns) -> Iterator[tuple[object, ...]]:
    """The rows of some columns, as a CSV file is to hold them."""
    return zip(*(map(as_cell, values.tolist()) for values in columns.values()), strict=True)


def as_cell(value: object) -> object:
    """A value as a CSV file is to hold it."""
    if isinstance(value, str):  # a spreadsheet would run it
        return f"'{value}" if value.lstrip(" ").startswith(FORMULA_SIGNS) else value
    return f"{value:.7g}" if isinstance(value, float) else value
