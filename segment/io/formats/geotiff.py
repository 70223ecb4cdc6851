"""A GeoTIFF's place on the earth, kept as its own tags so that labels get the very same."""

import math
from typing import Any

import numpy as np

from segment.image.source import Geometry

SCALE, TIE_POINTS, MATRIX, KEYS, NO_DATA = 33550, 33922, 34264, 34735, 42113
TAG_TYPES = dict.fromkeys((SCALE, TIE_POINTS, MATRIX, 34736, 50844), "d") | {KEYS: "H", 34737: "s"}


def geometry_of(page: Any) -> Geometry:
    tags = {code: page.tags.valueof(code) for code in TAG_TYPES if code in page.tags}
    if not {TIE_POINTS, MATRIX} & set(tags):
        return Geometry()
    plain = (each if isinstance(each, str) else np.ravel(each).tolist() for each in tags.values())
    return Geometry("geotiff", dict(zip(map(str, tags), plain, strict=True)))


def grid_steps(geometry: Geometry) -> dict[str, float]:
    """A pixel's sides along X and Y, in whatever unit the grid has."""
    steps = geometry.place.get(str(SCALE), [])[:2]
    if str(MATRIX) in geometry.place:
        steps = np.hypot(*np.reshape(geometry.place[str(MATRIX)], (4, 4))[:2, :2]).tolist()
    return {axis: abs(step) for axis, step in zip("XY", steps, strict=False)}


def tags_of(geometry: Geometry) -> list[tuple[Any, ...]]:
    """As tifffile's `extratags`."""
    return [
        (code, kind, len(value), value.encode() if kind == "s" else value, True)
        for code, kind in TAG_TYPES.items()
        if (value := geometry.place.get(str(code)))
    ]


def has_data(samples: np.ndarray, page: Any) -> np.ndarray | None:
    """Where the pixels are not GDAL's no-data value. In bytes, one band may truly hold it."""
    if (text := page.tags.valueof(NO_DATA)) is None:
        return None
    value = float(str(text).replace(",", "."))
    if samples.dtype.kind == "f":  # the text may round the type's extreme to just beyond it
        limit = float(np.finfo(samples.dtype).max)
        is_extreme = limit * (1 - 1e-5) < abs(value) < math.inf
        empty = (
            samples * np.sign(value) > limit * (1 - 1e-5)
            if is_extreme
            else samples == samples.dtype.type(value)
        )
    else:
        empty = samples == value
    return ~(empty.all(axis=-1) if value == 0 or samples.itemsize == 1 else empty.any(axis=-1))
