"""The regions as a table."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from segment.export.labelled import Labelled
from segment.store.transaction import StagedPath

Columns = dict[str, np.ndarray]

FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


def _cell(value: object) -> object:
    if isinstance(value, str):  # a spreadsheet would run it
        return f"'{value}" if value.lstrip(" ").startswith(FORMULA_SIGNS) else value
    return f"{value:.7g}" if isinstance(value, float) else value


def with_classes(columns: Columns, classes: Mapping[int, str]) -> Columns:
    names = [classes.get(name, "") for name in columns["label"].tolist()] if classes else None
    return columns if names is None else columns | {"class": np.array(names, str)}


def columns_of(labelled: Labelled) -> Columns:
    from segment.measure.table import measure_regions

    return with_classes(
        measure_regions(labelled.segments.labels(), labelled.source.read()), labelled.classes
    )


def write_rows(path: Path, parts: Iterable[Columns]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        for index, columns in enumerate(parts):
            table.writerows([columns] * (not index))
            table.writerows(
                zip(*(map(_cell, values.tolist()) for values in columns.values()), strict=True)
            )


def write_table(stage: StagedPath, labelled: Labelled) -> None:
    write_rows(stage("regions.csv"), [columns_of(labelled)])
