"""COCO JSON, with each mask as the lengths of its runs down the columns, or as polygons."""

import json
import math
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from segment.export.labelled import Block, Labelled
from segment.export.outlines import as_one_ring, outlines
from segment.image.runs import Runs
from segment.image.windows import corners
from segment.io.files import StagedPath

UNNAMED = "segment"


def categories_of(classes: Iterable[str], order: Iterable[str] = ()) -> dict[str, int]:
    """A number from 1 for each class: all those in `order` first, and the rest by name."""
    names = list(dict.fromkeys([*order, *sorted(set(classes))]))
    return {name: number for number, name in enumerate(names or [UNNAMED], 1)}


def write_coco(stage: StagedPath, labelled: Labelled) -> None:
    """Write one result. Each frame of a time-lapse is an image; in any other, ids are labels."""
    write_coco_file(stage("coco.json"), [labelled], ids_are_labels=not labelled.source.is_timed)


def write_coco_file(
    path: Path, results: Iterable[Labelled], ids_are_labels: bool = False, as_polygons: bool = False
) -> None:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    classes = []
    order: tuple[str, ...] = ()
    for labelled in results:
        order = labelled.class_order
        source, first, named = labelled.source, len(images) + 1, labelled.state.classes
        image = {"file_name": labelled.title, "height": source.space[0], "width": source.space[1]}
        frames = [{"frame": each} for each in range(source.shape[0])] if source.is_timed else [{}]
        images += [{"id": first + index, **image, **frame} for index, frame in enumerate(frames)]
        for frame, found in (_outlined if as_polygons else _annotations)(labelled):
            number = found["label"] if ids_are_labels else len(annotations) + 1
            annotations.append({"id": number, "image_id": first + frame, **found})
            classes.append(named.get(found["label"], UNNAMED))
    numbers = categories_of(classes, order)
    for annotation, name in zip(annotations, classes, strict=True):
        annotation["category_id"] = numbers[name]
    content = {"info": {}, "licenses": [], "images": images, "annotations": annotations}
    content["categories"] = [{"id": number, "name": name} for name, number in numbers.items()]
    path.write_text(json.dumps(content, default=np.ndarray.tolist))


def _annotations(labelled: Labelled) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each region's frame, and its annotation without the ids."""
    shape = labelled.source.space
    for frame, label, parts in labelled.by_region(partial(_spans, shape[0])):
        spans = np.concatenate(parts)
        starts, stops = spans[np.argsort(spans[:, 0])].T
        # Spans that meet, across a seam or from one column to the next, are one run.
        edges = np.setxor1d(starts, stops, assume_unique=True)
        counts = np.trim_zeros(np.diff(edges, prepend=0, append=math.prod(shape)), "b")
        left, top = int(starts[0] // shape[0]), int((starts % shape[0]).min())
        right, bottom = int(starts[-1] // shape[0]), int(((stops - 1) % shape[0]).max())
        is_crowd = label in labelled.state.selection.crowds
        annotation = {"label": label, "iscrowd": int(is_crowd), "area": int((stops - starts).sum())}
        box = [left, top, right + 1 - left, bottom + 1 - top]
        yield frame, annotation | {"bbox": box, "segmentation": {"size": shape, "counts": counts}}


def _outlined(labelled: Labelled) -> Iterator[tuple[int, dict[str, Any]]]:
    """The same, with a polygon along the pixels' edges for each piece, and a slit to each hole."""
    for (frame, found), (*_, pieces) in zip(
        _annotations(labelled), outlines(labelled), strict=True
    ):
        polygons = [as_one_ring(rings).ravel() for rings in pieces]
        # COCO's tools expect a crowd's mask as run lengths.
        yield frame, found if found["iscrowd"] else found | {"segmentation": polygons}


def _spans(height: int, block: Block) -> dict[int, np.ndarray]:
    """For each label in a block, the (start, stop) of its runs, counted down the columns."""
    runs = Runs.of_rows(block.labels.array().T)
    columns, rows = np.unravel_index(runs.starts, runs.shape) + corners(block.window)[0][::-1, None]
    starts = columns * height + rows
    order = np.argsort(runs.values, kind="stable")
    labels, firsts = np.unique(runs.values[order], return_index=True)
    spans = np.split(np.column_stack([starts, starts + runs.lengths])[order], firsts[1:])
    return {label: own for label, own in zip(labels.tolist(), spans, strict=True) if label}
