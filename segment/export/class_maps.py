"""A data set of class numbers: a picture for each image, and the list of classes."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.export.labelled import Labelled
from segment.image.windows import Window
from segment.io.files import StagedPath
from segment.io.write import WindowedArray, label_formats, plain_format, write_map
from segment.learning.numbers import Wishes, by_number
from segment.state import ResultState

LIST = "classes.txt"


def write_class_maps(
    stage: StagedPath, results: Iterable[Labelled], number: Callable[[Wishes], Mapping[str, int]]
) -> None:
    """Write each result's classes, in a format that keeps any place on the earth or in a scanner.

    `number` takes a result's classes, and gives the numbers of all those of its folder.
    """
    numbers: dict[str, int] = {}
    has_classes = False
    for labelled in results:
        state, source = labelled.state, labelled.source
        numbers |= number(state.class_wishes)
        has_classes |= bool(state.class_wishes)
        dtype = np.min_scalar_type(max(numbers.values(), default=0))
        blocks = [block for block, _ in labelled.filled]
        array = WindowedArray(partial(_class_map, state, numbers, dtype), dtype, blocks)
        placed = [name for name in label_formats(source, dtype) if name in ("geotiff", "nifti")]
        stem = str(PurePosixPath(labelled.title).with_suffix("")).removesuffix(".nii")
        write_map(stage, stem, array, source, placed or [plain_format(source, dtype)])
    if not has_classes:
        raise InputError(
            "no region has a class; name some, or cut with --scribbles, --joint or --model"
        )
    lines = (f"{at} {name}\n" for at, name in by_number(numbers).items())
    stage(LIST).write_text("".join(lines), "utf-8")


def _class_map(
    state: ResultState, numbers: Mapping[str, int], dtype: np.dtype, window: Window
) -> Array:
    return state.class_map(numbers, window).astype(dtype)
