"""YOLO's text files of segments or boxes, with the names in data.yaml or classes.txt."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from segment._runtime.arrays import Array
from segment.annotations.annotated import BOXES, Annotated, Drawing, Region, Search
from segment.annotations.sizes import plane_size
from segment.batch.search import files_under
from segment.errors import InputError, warn
from segment.export.coco import UNNAMED
from segment.export.datasets import ON_BRIDGE, WITHIN_PIXEL
from segment.image.shapes import Size, box_spans, joined, line_spans, polygon_spans
from segment.image.source import Source
from segment.io.text import as_name, as_whole, read_text
from segment.learning.class_lists import NAMES as CLASS_LISTS

SETTINGS = (".yaml", ".yml")
LISTS = ("classes.txt", "obj.names", "classes.names", "labels.txt")
NOTICES = ("readme", "license", "licence")
NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?", re.IGNORECASE)
LEVELS = 3  # from dataset/labels/train up to where the names are
MARGIN = 0.5  # how far beyond the image a coordinate may lie, as a share of its size


@dataclass(frozen=True)
class Names:
    """The class of each number, from a `file`. A data set of poses has points after each box."""

    classes: Mapping[int, str]
    file: Path | None = None
    has_poses: bool = False


def holds(path: Path) -> bool:
    if path.suffix.lower() in SETTINGS:
        with suppress(InputError):
            return bool(re.search(r"^\W*names\W*:", read_text(path), re.MULTILINE))
    name = path.name.lower()
    if not name.endswith(".txt") or name.startswith(NOTICES) or CLASS_LISTS.fullmatch(name):
        return False
    with suppress(InputError):
        lines = read_text(path).strip().splitlines()
        if not lines or any(map(_is_shape, lines)):
            return True
    return "labels" in path.parts[-3:-1]


def _is_shape(line: str) -> bool:
    """Whether a line has four numbers after its first word, however they are parted."""
    words = re.split(r"[\s,;]+", line.strip(), maxsplit=5)[1:5]
    return len(words) == 4 and all(map(NUMBER.fullmatch, words))


def read(files: Sequence[Path], search: Search) -> Iterator[Annotated]:
    texts = [file for file in files if file.suffix.lower() not in SETTINGS]
    listed = search.class_list
    if not texts:
        listed, texts = listed or files[0], _label_files(files[0])
    names_in, nearest = cache(_read_names), cache(_names_file)
    for file in texts:
        names = names_in(found) if (found := listed or nearest(file.parent)) else Names({})
        search.classes |= {name: at + 1 for at, name in names.classes.items() if name}
        yield Annotated(file, partial(_draw, file, names))


def _settings(file: Path) -> dict[str, Any]:
    try:
        content = yaml.load(read_text(file), yaml.BaseLoader)  # so that "no" and 01 stay text
    except yaml.YAMLError as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise InputError(f"{file}: not valid YAML at line {line}") from error
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    return content if isinstance(content, dict) else {}


def _label_files(settings: Path) -> list[Path]:
    """Those of the parts that a data.yaml names, where Ultralytics looks, or else all beside it."""
    content, here = _settings(settings), settings.parent
    root = here / str(content.get("path", ""))
    root = root if root.is_dir() else here
    parts = [content.get(name) or [] for name in ("train", "val", "test")]
    folders = []
    for part in (each for some in parts for each in (some if isinstance(some, list) else [some])):
        # Roboflow writes ../train/images for a folder that lies beside the file.
        for images in (root / str(part).removeprefix("../"), root / str(part)):
            labels = Path(re.sub(r"(.*)/images(/|$)", r"\1/labels\2", images.as_posix()))
            if labels.is_dir():
                folders.append(labels.resolve())
                break
    found = (file for each in folders or [root] for file in files_under(each, (".txt",), []))
    if not (files := list(filter(holds, dict.fromkeys(found)))):
        raise InputError(f"{settings}: there are no label files in the folders that it names")
    return files


def _names_file(folder: Path) -> Path | None:
    for each in (folder, *folder.parents)[:LEVELS]:
        settings = [path for path in sorted(each.glob("*.y*ml")) if holds(path)]
        settings = [path for path in settings if path.stem == "data"] or settings
        if len({repr(_settings(path).get("names")) for path in settings}) > 1:
            names = " and ".join(path.name for path in settings)
            raise InputError(f"{names} list different classes; choose one with --classes")
        if found := [*settings, *(each / name for name in LISTS if (each / name).is_file())]:
            return found[0]
    return None


def _read_names(file: Path) -> Names:
    content = _settings(file) if file.suffix.lower() in SETTINGS else {"names": _lines_of(file)}
    listed = content.get("names")
    listed = dict(enumerate(listed)) if isinstance(listed, list) else listed
    if not isinstance(listed, dict) or None in map(as_whole, listed):
        raise InputError(f"{file}: its names are neither a list nor numbered")
    classes = {int(as_name(number)): as_name(name) for number, name in listed.items()}
    classes = {number: "" if name == UNNAMED else name for number, name in classes.items()}
    return Names(classes, file, "kpt_shape" in content)


def _lines_of(file: Path) -> list[str]:
    """A name on each line, less its number if the lines count from 0."""
    try:
        lines = list(filter(None, map(str.strip, read_text(file).splitlines())))
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    bare = [re.fullmatch(rf"{at}[\s:,;]+(.+)", line) for at, line in enumerate(lines)]
    return [each[1] for each in bare if each] if all(bare) else lines


def _draw(file: Path, names: Names, source: Source) -> Drawing:
    size, regions = plane_size(source), []
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if not (words := line.partition("#")[0].split()):
            continue
        kind, *values = (_as_number(word, number) for word in words)
        if kind < 0 or not kind.is_integer():
            raise InputError(f"line {number} starts with {words[0]}, and not with a class's number")
        if names.file and int(kind) not in names.classes:
            raise InputError(
                f"line {number} is of class {int(kind)}, which {names.file.name} lacks"
            )
        # A prediction ends with its confidence.
        shares = np.array(values[: 4 if names.has_poses else len(values) // 2 * 2]).reshape(-1, 2)
        if len(shares) < 2:
            raise InputError(f"line {number} has too few numbers for a box or a segment")
        if np.abs(shares - 0.5).max() > 0.5 + MARGIN:
            raise InputError(f"line {number} is not in shares of the image's size, from 0 to 1")
        name = names.classes.get(int(kind), str(int(kind)))
        regions.append(Region(_spans(shares * size[::-1], size), name))
    if regions and not names.file:
        warn("no data.yaml or classes.txt names the classes, so they go by their numbers")
    return Drawing.of(regions, size)


def _as_number(word: str, line: int) -> float:
    with suppress(ValueError):  # spaces part the numbers, so a comma within one is a decimal mark
        if math.isfinite(value := float(word.rstrip(",").replace(",", "."))):
            return value
    raise InputError(f"line {line} has “{word[:40]}”, which is no number; part numbers by spaces")


def _spans(points: Array, size: Size) -> Array:
    """A box's pixels, or a segment's as OpenCV fills it: through the nearest, with its outline."""
    if len(points) == 2:
        warn(BOXES)
        return box_spans(points[0] - points[1] / 2, points[0] + points[1] / 2, size)
    middles = np.rint(points) + 0.5
    ends = np.roll(middles, -1, axis=0)
    # In our own exports, the lines that join a region's parts are marked, and are no part of it.
    is_bridge, is_plain = (
        (np.abs(points % 1 - offset) < 0.04).all(axis=1) for offset in (ON_BRIDGE, WITHIN_PIXEL)
    )
    if (is_bridge | is_plain).all():
        ends = np.where((is_bridge | np.roll(is_bridge, -1))[:, None], middles, ends)
    return joined([polygon_spans([middles], size), line_spans(middles, ends, size)])
