"""A folder with a picture for each object: our masks and layers, or the Data Science Bowl's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from segment.annotations.annotated import Annotated, Drawing, Region, Search
from segment.annotations.label_files import fitted, is_too_large, numbers_in, open_layer
from segment.annotations.sizes import upright
from segment.image.masks import visible
from segment.image.runs import Runs
from segment.image.source import Source
from segment.io.formats import STILL_SUFFIXES
from segment.io.opening import reading
from segment.io.text import as_whole
from segment.store.record import FOLDER_FILE, FOLDER_PARTS


def holds(path: Path) -> bool:
    if path.parent.suffix[1:] in FOLDER_PARTS:
        return bool(FOLDER_FILE.fullmatch(path.name))
    is_mask = path.parent.name == "masks" and path.name.lower().endswith(STILL_SUFFIXES)
    return is_mask and _bowls_image(path.parent).is_file() and path.stem != path.parts[-3]


def _bowls_image(folder: Path) -> Path:
    """The Data Science Bowl has NAME/images/NAME.png beside NAME/masks/."""
    return folder.parent / "images" / f"{folder.parent.name}.png"


def read(files: Sequence[Path], search: Search) -> Iterator[Annotated]:
    by_folder = defaultdict(list)
    for file in files:
        by_folder[file.parent].append(file)
    for folder, own in by_folder.items():
        if folder.suffix != ".cutouts" or folder.with_suffix(".masks") not in by_folder:
            image = str(_bowls_image(folder)) if folder.name == "masks" else ""
            yield Annotated(folder, partial(_draw, own), image)


def _draw(files: list[Path], source: Source) -> Drawing:
    regions = []
    for file in files:
        runs = upright(fitted(_inside(file), file, source), source)
        spans = np.c_[runs.starts, runs.starts + runs.lengths][runs.values > 0]
        regions.append(Region(spans, label=as_whole(file.stem) or 0))
    return Drawing.of(regions, source.shape)


def _inside(file: Path) -> Runs:
    layer = open_layer(file)
    with reading(file):
        if is_too_large(layer):
            return numbers_in(layer)
        picture = layer.whole()
    if file.parent.suffix == ".cutouts" and picture.alpha is not None:
        return Runs.of(visible(picture.alpha))
    return Runs.of(picture.as_mask())
