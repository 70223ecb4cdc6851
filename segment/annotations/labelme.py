"""LabelMe JSON. Shapes are filled as LabelMe fills them: by Pillow, with their outline."""

import base64
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageDraw

from segment._runtime.arrays import Array
from segment.annotations.annotated import NO_AREA, Annotated, Drawing, Region, Search, expecting
from segment.annotations.sizes import plane_size
from segment.errors import InputError, warn
from segment.export.coco import UNNAMED
from segment.image.shapes import Size, joined, mask_spans
from segment.image.source import Source, check_size
from segment.io.formats.pictures import open_picture
from segment.io.opening import reading
from segment.io.read import read_image
from segment.io.text import as_name, as_points, as_whole, json_object, read_json

POLYGONS = ("polygon", "oriented_rectangle", "rotation")  # the last is X-AnyLabeling's
THIN = ("line", "linestrip", "point", "points")
CLEARING = ("_background_", "__ignore__")


def holds(path: Path) -> bool:
    return "shapes" in json_object(path)


def read(files: Sequence[Path], search: Search) -> Iterator[Annotated]:
    for file in files:
        with search.reading(file), expecting("the file", "LabelMe"):
            content = read_json(file)
            embedded = partial(_embedded, file) if content.pop("imageData", None) else None
            image = content.get("imagePath") or ""
            yield Annotated(file, partial(_draw, content), str(image), (file.parent,), embedded)


def _embedded(file: Path) -> Source:
    with reading("its imageData"):
        picture = open_picture(BytesIO(base64.b64decode(read_json(file)["imageData"])))
    return read_image(picture)


def _draw(content: Mapping[str, Any], source: Source) -> Drawing:
    size = plane_size(source, content.get("imageHeight"), content.get("imageWidth"))
    shapes, groups = [], []
    with expecting("its list of shapes", "LabelMe"):
        listed = list(content["shapes"])
    for number, shape in enumerate(listed, 1):
        with expecting(what := f"shape {number}", "LabelMe"):
            if (kind := shape.get("shape_type") or "polygon") in THIN:
                warn(NO_AREA)
                continue
            shapes.append(_spans(kind, shape, size, what))
            group = as_name(shape.get("group_id"))
            groups.append((as_name(shape["label"]), group or f"alone {number}"))

    kept = [group for group in dict.fromkeys(groups) if group[0] not in CLEARING]
    numbers = [as_whole(group) or 0 for _, group in kept]
    if not all(numbers) or len(set(numbers)) < len(numbers):
        numbers = list(range(1, len(kept) + 1))
    labels = dict(zip(kept, numbers, strict=True))
    regions = [
        Region(spans, "" if group[0] == UNNAMED else group[0], labels.get(group, 0))
        for spans, group in zip(shapes, groups, strict=True)
    ]
    return Drawing.in_order(regions, size)


def _spans(kind: str, shape: Mapping[str, Any], size: Size, what: str) -> Array:
    points = as_points(shape["points"], what)
    if kind == "mask":
        with reading(f"the mask of {what}"):
            mask = open_picture(BytesIO(base64.b64decode(shape["mask"]))).convert("L")
        return mask_spans(np.asarray(mask), points.min(axis=0).astype(int), size)
    if kind == "circle":
        middle, rim = points
        points = middle + math.dist(middle, rim) * np.array([[-1], [1]])
    elif kind not in ("rectangle", *POLYGONS):
        raise InputError(f"{what} has the unknown type {kind!r}")
    if not len(points):
        return joined([])
    if np.abs(points).max() > 10 * max(size):
        raise InputError(f"{what} lies far outside its image")
    low, high = points.min(axis=0), points.max(axis=0)
    corner = np.floor(low).clip(0, size[::-1]).astype(int)
    sides = (np.minimum(high + 2, size[::-1]).astype(int) - corner).clip(1).tolist()
    check_size(sides)
    pen = PIL.ImageDraw.Draw(canvas := PIL.Image.new("L", sides))
    if kind in POLYGONS:
        pen.polygon([*map(tuple, points - corner)] * (1 + (len(points) == 1)), 1, 1)
    else:
        (pen.ellipse if kind == "circle" else pen.rectangle)([*low - corner, *high - corner], 1, 1)
    return mask_spans(np.asarray(canvas), corner, size)
