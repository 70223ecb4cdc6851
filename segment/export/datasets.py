"""Many results as one data set: COCO, YOLO segmentation or LabelMe."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from PIL.ExifTags import Base

from segment.errors import InputError
from segment.export.coco import Coco, categories_of, class_names
from segment.export.labelled import Labelled
from segment.export.outlines import as_one_ring, each_region, through_pixels
from segment.image.source import Image
from segment.io import write
from segment.io.formats.pictures import open_picture
from segment.render.display import to_rgb
from segment.store.transaction import StagedPath

Array = np.ndarray

PLAIN_FORMATS = ("PNG", "JPEG")
WITHIN_PIXEL = 0.4  # readers round or truncate points, and either must give the same pixel


def _picture(labelled: Labelled, folder: str, stage: StagedPath) -> Labelled:
    """Put the image in the data set: its own file if every reader sees that alike, or a PNG."""
    image = labelled.source
    if not isinstance(image, Image):
        return labelled
    with suppress(OSError, InputError), open(image.origin.path, "rb") as file:
        picture = open_picture(file)
        is_plain = picture.format in PLAIN_FORMATS and picture.mode in ("L", "RGB", "RGBA")
        is_plain = is_plain and picture.getexif().get(Base.Orientation, 1) == 1
        is_named = labelled.title.lower().endswith((".png", ".jpg", ".jpeg"))
        if is_plain and is_named and image.origin.digest and not image.origin.options:
            shutil.copyfile(image.origin.path, stage(f"{folder}{labelled.title}"))
            return labelled
    title = str(PurePosixPath(labelled.title).with_suffix(".png"))
    write.picture(stage(f"{folder}{title}"), to_rgb(image.pixels, image.colour, image.mask))
    return replace(labelled, title=title)


def _rings(labelled: Labelled) -> Iterator[list[Array]]:
    """For each region, a ring of at least three points for each of its pieces."""
    for _, inside, corner in each_region(labelled.segments):
        yield [
            np.pad(ring, ((0, max(0, 3 - len(ring))), (0, 0)), "edge") + corner + WITHIN_PIXEL
            for ring in through_pixels(inside)
        ]


def _beside(title: str, suffix: str) -> str:
    return str(PurePosixPath(title).with_suffix(suffix))


def write_coco_file(stage: StagedPath, results: Iterable[Labelled], name: str) -> None:
    coco = Coco()
    for labelled in results:
        coco.add(labelled)
    stage(name).write_text(coco.text())


def _coco(stage: StagedPath, results: Iterable[Labelled]) -> None:
    write_coco_file(
        stage, (_picture(each, "images/", stage) for each in results), "annotations.json"
    )


def _yolo(stage: StagedPath, results: Iterable[Labelled]) -> None:
    lines: dict[str, list[tuple[str, str]]] = {}
    for labelled in results:
        title, size = _picture(labelled, "images/", stage).title, labelled.source.shape[::-1]
        lines[title] = [
            (kind, " ".join(f"{value:.7f}" for value in (as_one_ring(rings) / size).ravel()))
            for kind, rings in zip(class_names(labelled), _rings(labelled), strict=True)
        ]
    numbers = categories_of(kind for found in lines.values() for kind, _ in found)
    for title, found in lines.items():
        text = "".join(f"{numbers[kind] - 1} {points}\n" for kind, points in found)
        stage(f"labels/{_beside(title, '.txt')}").write_text(text)
    names = json.dumps(list(numbers), ensure_ascii=False)  # which is YAML too
    stage("data.yaml").write_text(
        f"train: images\nval: images\nnc: {len(numbers)}\nnames: {names}\n", "utf-8"
    )


def _labelme(stage: StagedPath, results: Iterable[Labelled]) -> None:
    for labelled in results:
        title, names = _picture(labelled, "", stage).title, labelled.segments.names.tolist()
        shapes = [
            {
                "label": kind,
                "points": ring.tolist(),
                "group_id": name,
                "shape_type": "polygon",
                "flags": {},
            }
            for name, kind, rings in zip(
                names, class_names(labelled), _rings(labelled), strict=True
            )
            for ring in rings
        ]
        content: dict[str, Any] = {
            "version": "5.0.1",
            "flags": {},
            "shapes": shapes,
            "imagePath": PurePosixPath(title).name,
            "imageData": None,
            "imageHeight": labelled.source.shape[0],
            "imageWidth": labelled.source.shape[1],
        }
        stage(_beside(title, ".json")).write_text(json.dumps(content))


DATASETS = {"coco": _coco, "yolo": _yolo, "labelme": _labelme}
