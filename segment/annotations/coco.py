"""COCO JSON: polygons, run lengths, compressed run lengths, crowds, and boxes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from segment._runtime.arrays import Array, size_text
from segment.annotations.annotated import BOXES, Annotated, Drawing, Region, Search, expecting
from segment.annotations.sizes import plane_size
from segment.errors import InputError, warn
from segment.export.coco import UNNAMED
from segment.image.runs import ranges
from segment.image.shapes import Size, box_spans, joined, spans_by_rows
from segment.image.source import Source
from segment.io.drawn import plane_start
from segment.io.text import as_name, as_points, as_whole, json_object, read_json

FINE = 5  # COCO traces outlines on a grid that is so many times finer


def holds(path: Path) -> bool:
    return {"images", "annotations"} <= json_object(path).keys()


def read(files: Sequence[Path], search: Search) -> Iterator[Annotated]:
    for file in files:
        with search.reading(file), expecting("the file", "COCO"):
            yield from list(_images_of(file, search))


def _images_of(file: Path, search: Search) -> Iterator[Annotated]:
    content = read_json(file)
    listed = content.get("categories") or []
    with expecting("a category", "COCO"):
        names = {as_name(each["id"]): as_name(each["name"]) for each in listed}
    names = {key: "" if name == UNNAMED else name for key, name in names.items()}
    with expecting("an image", "COCO"):
        images = {as_name(each["id"]): each for each in content["images"]}
    if len(images) < len(content["images"]) or len(names) < len(listed):
        raise InputError(
            f"two {'categories' if len(names) < len(listed) else 'images'} share an id"
        )
    by_image = defaultdict(list)
    for annotation in content["annotations"]:
        if "segments_info" in annotation:
            raise InputError("this is panoptic COCO, whose outlines are in its PNGs; import those")
        if not annotation.keys() & {"segmentation", "bbox"}:
            raise InputError("its annotations have neither outlines nor boxes")
        if (key := as_name(annotation["image_id"])) not in images:
            raise InputError(f"an annotation is of the image {key}, which is not listed")
        by_image[key].append(annotation)
    search.classes |= {name: as_whole(key) or None for key, name in names.items() if name}

    by_file = defaultdict(list)  # a time-lapse has an image for each frame
    for key, image in images.items():
        by_file[image["file_name"]].append((image, by_image[key]))
    # COCO itself has annotations/instances_val2017.json beside val2017/.
    here, splits = file.parent, (file.stem, file.stem.rpartition("_")[2], "")
    homes = [each / inner for each in (here, here.parent) for inner in ("", "images", "data")]
    folders = tuple(home / split for split in splits for home in homes)
    folders = (*homes[:3], *folders)
    for name, frames in by_file.items():
        yield Annotated(file, partial(_draw, frames, names), str(name), folders)


def _draw(frames: list[tuple[Any, list[Any]]], names: Mapping[str, str], source: Source) -> Drawing:
    regions = []
    for image, annotations in frames:
        size = plane_size(source, image.get("height"), image.get("width"))
        start = plane_start((as_whole(image.get("frame")) or 0, 0), source)
        for each in annotations:
            with expecting(what := f"annotation {each.get('id', '')}".strip(), "COCO"):
                category = as_name(each.get("category_id"))
                if names and category and category not in names:
                    raise InputError(f"{what} is of the category {category}, which is not listed")
                is_crowd = as_name(each.get("iscrowd")).lower() in ("1", "true")
                label = as_whole(each.get("label")) or 0
                spans = _spans(each, size, what) + start
                regions.append(Region(spans, names.get(category, category), label, is_crowd))
    if any(each.is_crowd for each in regions):
        warn("a crowd is imported as one region, beneath the single objects")
    return Drawing.of(regions, (*source.shape[:-2], *size))


def _spans(annotation: Mapping[str, Any], size: Size, what: str) -> Array:
    outline = annotation.get("segmentation")
    if isinstance(outline, dict) and outline:
        return _of_run_lengths(outline, size, what)
    if outline and not isinstance(outline[0], list):  # one polygon, without the list around it
        outline = [outline]
    polygons = [as_points(each, what, is_flat=True) for each in outline or [] if each]
    if polygons:
        return joined(polygon_spans(each, size, what) for each in polygons)
    corner, sides = as_points(annotation["bbox"], what, is_flat=True)
    warn(BOXES)
    return box_spans(corner, corner + sides, size)


def _of_run_lengths(outline: Mapping[str, Any], size: Size, what: str) -> Array:
    stated = tuple(map(int, outline.get("size", size)))
    if stated != tuple(size):
        raise InputError(f"{what} is for {size_text(stated)} pixels, not {size_text(size)}")
    counts = outline["counts"]
    lengths = np.array(_decompressed(counts) if isinstance(counts, str) else counts, np.int64)
    if lengths.sum() != size[0] * size[1] or lengths.min() < 0:
        raise InputError(f"the run lengths of {what} do not fill its image")
    return spans_by_rows(lengths.cumsum()[: len(lengths) // 2 * 2], size)


def _decompressed(text: str) -> list[int]:
    """Each letter holds five bits of a signed number, and a sixth if more follow.

    From the fourth on, a number is the difference from the last but one.
    """
    lengths: list[int] = []
    value = shift = 0
    for letter in text:
        bits = ord(letter) - 48
        value |= (bits & 31) << shift
        shift += 5
        if not bits & 32:
            value -= (bits & 16) << (shift - 4)
            lengths.append(value + (lengths[-2] if len(lengths) > 2 else 0))
            value = shift = 0
    return lengths


def polygon_spans(points: Array, size: Size, what: str) -> Array:
    """The pixels of a polygon by COCO's own rule, which its published scores rest on.

    The outline is traced on a finer grid, and the mask changes where that passes the middle of
    a column of pixels.
    """
    if np.abs(points).max() > 10 * max(size):
        raise InputError(f"{what} lies far outside its image")
    if 0 < points.max() <= 1 and np.ptp(points, axis=0).max() < 1:
        raise InputError(f"{what} is in shares of the image's size, but COCO's are in pixels")
    starts = np.trunc(FINE * points + 0.5)
    ends = np.roll(starts, -1, axis=0)
    lengths = np.abs(ends - starts).max(axis=1).astype(np.int64)
    edges, axis = np.arange(len(starts)), np.abs(ends - starts).argmax(axis=1)
    is_back = starts[edges, axis] > ends[edges, axis]
    first, last = np.where(is_back[:, None], [ends, starts], [starts, ends])
    slopes = (last - first) / np.maximum(lengths, 1)[:, None]

    owners, steps = edges.repeat(lengths + 1), ranges(0 * lengths, lengths + 1)
    steps = np.where(is_back[owners], lengths[owners] - steps, steps)
    is_along = axis[owners, None] == [0, 1]
    trace = np.trunc(first[owners] + slopes[owners] * steps[:, None] + np.where(is_along, 0, 0.5))
    x, y = np.minimum(trace[1:], trace[:-1])[trace[1:, 0] != trace[:-1, 0]].T
    columns, offsets = np.divmod(x, FINE)
    passes = (offsets == FINE // 2) & (columns >= 0) & (columns < size[1])
    rows = np.ceil((y + 0.5) / FINE - 0.5).clip(0, size[0])
    return spans_by_rows((columns * size[0] + rows)[passes].astype(np.int64), size)
