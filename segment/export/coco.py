"""COCO JSON, with each mask as the lengths of its alternating runs down the columns."""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from segment.export.labelled import Labelled
from segment.image.runs import Runs
from segment.store.transaction import StagedPath

UNNAMED = "segment"


def categories_of(classes: Iterable[str]) -> dict[str, int]:
    """Numbers from 1, in order of name."""
    return {name: number for number, name in enumerate(sorted(set(classes)) or [UNNAMED], 1)}


def class_names(labelled: Labelled) -> list[str]:
    return [labelled.classes.get(name, UNNAMED) for name in labelled.segments.names.tolist()]


def annotations(labelled: Labelled) -> Iterator[dict[str, Any]]:
    """Without their ids, which depend on the rest of the data set."""
    segments = labelled.segments
    runs = Runs.of(segments.index.T)
    spans = np.column_stack([runs.starts, runs.starts + runs.lengths])
    ends = np.bincount(runs.values, minlength=len(segments.names) + 1).cumsum()
    own_spans = np.split(spans[np.argsort(runs.values, kind="stable")], ends[:-1])[1:]
    for name, (rows, columns), own in zip(
        segments.names.tolist(), segments.boxes, own_spans, strict=True
    ):
        counts = np.trim_zeros(np.diff(own.ravel(), prepend=0, append=segments.index.size), "b")
        yield {
            "label": name,
            "iscrowd": 0,
            "area": int(np.diff(own).sum()),
            "bbox": [
                columns.start,
                rows.start,
                columns.stop - columns.start,
                rows.stop - rows.start,
            ],
            "segmentation": {"size": list(segments.index.shape), "counts": counts.tolist()},
        }


class Coco:
    """A data set, gathered image by image."""

    def __init__(self) -> None:
        self._images: list[dict[str, Any]] = []
        self._annotations: list[tuple[dict[str, Any], str]] = []

    def add(self, labelled: Labelled, ids: Iterable[int] | None = None) -> None:
        height, width = labelled.segments.index.shape
        number = len(self._images) + 1
        self._images.append(
            {"id": number, "file_name": labelled.title, "height": height, "width": width}
        )
        ids = ids or itertools.count(len(self._annotations) + 1)
        for found, kind, own in zip(
            annotations(labelled), class_names(labelled), ids, strict=False
        ):
            self._annotations.append(({"id": own, "image_id": number, **found}, kind))

    def text(self) -> str:
        numbers = categories_of(kind for _, kind in self._annotations)
        return json.dumps(
            {
                "info": {},
                "licenses": [],
                "images": self._images,
                "annotations": [
                    found | {"category_id": numbers[kind]} for found, kind in self._annotations
                ],
                "categories": [{"id": number, "name": name} for name, number in numbers.items()],
            }
        )


def write_coco(stage: StagedPath, labelled: Labelled) -> None:
    coco = Coco()
    coco.add(labelled, labelled.segments.names.tolist())
    stage("coco.json").write_text(coco.text())
