"""The table of regions, as columns and as a CSV file."""

import csv
from collections.abc import Iterator
from functools import partial

import numpy as np

from segment.errors import InputError, warn
from segment.export.labelled import Block, Labelled
from segment.image.ground import Ground
from segment.image.source import Source
from segment.image.windows import corners, whole
from segment.io.files import StagedPath
from segment.measure.moments import MARGIN, Moments
from segment.measure.table import Columns, columns_from

FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


def table_parts(labelled: Labelled) -> Iterator[Columns]:
    """The table some rows at a time, by frame and label. The first part has none, only columns."""
    source, classes = labelled.source, labelled.state.classes
    if len(source.space) not in (2, 3):
        raise InputError(f"regions are measured in 2-D and 3-D, not in {len(source.space)}-D")
    corner = source.read(whole([1] * len(source.space)), 0)
    ground = _ground(source)

    def rows(moments: Moments, frame: int) -> Columns:
        columns = columns_from(moments, corner, ground)
        labels = columns["label"]
        if source.is_timed:
            times = {"frame": np.full(len(labels), frame)}
            if (time := source.time_of(frame)) is not None:
                times["time_s"] = np.full(len(labels), float(time))
            columns = {"label": labels} | times | columns
        if classes:
            columns["class"] = np.array([classes.get(label, "") for label in labels.tolist()], str)
        return columns

    yield rows(Moments.of(np.zeros(corner.shape, np.int32), corner), 0)
    waiting: list[Moments] = []
    done = 0
    for frame, moments, bound in labelled.by_block(partial(_measure, source, ground), MARGIN):
        waiting.append(moments)
        if bound > done or source.is_timed:
            moments = Moments.together(waiting) if len(waiting) > 1 else moments
            yield rows(moments.among(0, bound), frame)
            waiting, done = [moments.among(bound, 2**32)], bound


def write_table(stage: StagedPath, labelled: Labelled) -> None:
    with stage("regions.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        for index, columns in enumerate(table_parts(labelled)):
            cells = (map(_cell, values.tolist()) for values in columns.values())
            table.writerows(zip(*cells, strict=True) if index else [columns])


def _ground(source: Source) -> Ground | None:
    if source.geometry.kind != "geotiff" or len(source.space) != 2:
        return None
    from segment.io.formats.map_grid import ground_under

    try:
        return ground_under(source)
    except InputError as error:  # without rasterio
        if source.unit is None:
            warn(f"sizes have no unit, as {error}")
        return None


def _measure(source: Source, ground: Ground | None, block: Block) -> Moments:
    image = source.read(block.window, block.frame)
    return Moments.of(block.labels.array(), image, block.core, corners(block.window)[0], ground)


def _cell(value: object) -> object:
    if isinstance(value, str):  # a spreadsheet would run it
        return f"'{value}" if value.lstrip(" ").startswith(FORMULA_SIGNS) else value
    return f"{value:.7g}" if isinstance(value, float) else value
