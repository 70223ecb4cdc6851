"""Many 2-D results as one data set: COCO, YOLO segmentation or LabelMe."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import PIL.Image
from PIL.ExifTags import Base

from segment import editing
from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.export.coco import UNNAMED, categories_of, write_coco_file
from segment.export.labelled import Labelled
from segment.export.outlines import as_one_ring, each_region, through_pixels
from segment.export.split import Split
from segment.image.display import to_rgb
from segment.image.source import check_size
from segment.io.files import StagedPath
from segment.io.formats.pictures import open_picture
from segment.state import ResultState
from segment.support import require

# Puts a result's picture in a folder of the data set. Gives the result under the picture's name.
AddPicture = Callable[[Labelled, str], Labelled]

PLAIN_FORMATS = ("PNG", "JPEG")
WITHIN_PIXEL = 0.4  # readers round or truncate points, and either must give the same pixel
ON_BRIDGE = 0.2  # likewise, and tells an import that a line only joins two pieces


def pictures_of(state: ResultState, title: str, order: tuple[str, ...] = ()) -> Iterator[Labelled]:
    """A result as the images of a data set: itself, or each frame of a time-lapse."""
    require("plane", *state.kinds)
    check_size(state.source.space)
    if not state.source.is_timed:
        return iter([Labelled(state, title, class_order=order)])
    frames = range(state.source.shape[0])
    titles = (_beside(title, "") + f"/{index:0{len(str(frames[-1]))}}.png" for index in frames)
    return (
        Labelled(editing.frame(state, index), name, group=title, class_order=order)
        for index, name in enumerate(titles)
    )


def add_picture(stage: StagedPath, labelled: Labelled, folder: str) -> Labelled:
    """Put an image in a data set: its own file if every reader sees that alike, or else a PNG."""
    image = labelled.source.read()
    with suppress(OSError, InputError), open(image.origin.path, "rb") as file:
        picture = open_picture(file)
        is_plain = picture.format in PLAIN_FORMATS and picture.mode in ("L", "RGB", "RGBA")
        is_plain = is_plain and picture.getexif().get(Base.Orientation, 1) == 1
        is_named = labelled.title.lower().endswith((".png", ".jpg", ".jpeg"))
        if is_plain and is_named and image.origin.digest and not image.origin.options:
            shutil.copyfile(image.origin.path, stage(folder + labelled.title))
            return labelled
    title = _beside(labelled.title, ".png")
    rgb = to_rgb(image.pixels, image.colour, image.mask)
    PIL.Image.fromarray(rgb).save(stage(folder + title), compress_level=1)
    return replace(labelled, title=title)


def write_coco(stage: StagedPath, results: Iterable[Labelled], add: AddPicture) -> None:
    write_coco_file(stage("annotations.json"), (add(each, "images/") for each in results))


def write_coco_polygons(stage: StagedPath, results: Iterable[Labelled], add: AddPicture) -> None:
    pictures = (add(each, "images/") for each in results)
    write_coco_file(stage("annotations.json"), pictures, as_polygons=True)


def yolo_title(title: str) -> str:
    """With each folder "images" as "images_": Ultralytics looks for labels beside the last such."""
    return re.sub(r"(?<![^/])(images_*)(?=/)", r"\1_", title)


def write_yolo(
    stage: StagedPath, results: Iterable[Labelled], add: AddPicture, split: Split | None = None
) -> None:
    lines: dict[str, list[tuple[str, str]]] = {}
    groups = {}
    order: tuple[str, ...] = ()
    for labelled in results:
        order = labelled.class_order
        size = labelled.source.shape[::-1]
        title = add(replace(labelled, title=yolo_title(labelled.title)), "images/").title
        groups[title] = labelled.group or title
        lines[title] = [
            (kind, " ".join(f"{value:.7f}" for value in (ring / size).ravel()))
            for _, kind, rings in _shapes(labelled)
            for ring in [as_one_ring(rings, ON_BRIDGE - WITHIN_PIXEL)]
        ]
    numbers = categories_of((kind for found in lines.values() for kind, _ in found), order)
    for title, found in lines.items():
        text = "".join(f"{numbers[kind] - 1} {points}\n" for kind, points in found)
        stage(f"labels/{_beside(title, '.txt')}").write_text(text)
    for name, titles in zip(("train", "val"), (split or Split()).of(groups), strict=True):
        listing = "".join(f"./images/{title}\n" for title in titles)
        stage(f"{name}.txt").write_bytes(os.fsencode(listing))
    names = json.dumps(list(numbers), ensure_ascii=False)  # which is YAML too
    stage("data.yaml").write_text(
        f"train: train.txt\nval: val.txt\nnc: {len(numbers)}\nnames: {names}\n", "utf-8"
    )


def write_labelme(stage: StagedPath, results: Iterable[Labelled], add: AddPicture) -> None:
    for labelled in results:
        title = add(labelled, "").title
        polygon: dict[str, Any] = {"shape_type": "polygon", "flags": {}}
        content: dict[str, Any] = {
            "version": "5.0.1",
            "flags": {},
            "shapes": [
                {"label": kind, "points": ring.tolist(), "group_id": label} | polygon
                for label, kind, rings in _shapes(labelled)
                for ring in rings
            ],
            "imagePath": PurePosixPath(title).name,
            "imageData": None,
            "imageHeight": labelled.source.shape[0],
            "imageWidth": labelled.source.shape[1],
        }
        stage(_beside(title, ".json")).write_text(json.dumps(content))


def _shapes(labelled: Labelled) -> Iterator[tuple[int, str, list[Array]]]:
    """Each region's label and class, and a ring of at least three points for each of its pieces."""
    classes = labelled.state.classes
    for label, inside, corner in each_region(labelled.state.labels.segments()):
        rings = [
            np.pad(ring, ((0, max(0, 3 - len(ring))), (0, 0)), "edge") + corner + WITHIN_PIXEL
            for ring in through_pixels(inside)
        ]
        yield label, classes.get(label, UNNAMED), rings


def _beside(title: str, suffix: str) -> str:
    return str(PurePosixPath(title).with_suffix(suffix))
