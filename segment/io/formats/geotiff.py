"""A GeoTIFF's place on the earth, kept as its own tags so that labels get the very same."""

import math
from collections.abc import Callable
from io import BytesIO
from typing import Any

import numpy as np
import tifffile

from segment.errors import InputError, needs
from segment.image.source import Geometry

SCALE, TIE_POINTS, MATRIX, KEYS, NO_DATA = 33550, 33922, 34264, 34735, 42113
TAG_TYPES = dict.fromkeys((SCALE, TIE_POINTS, MATRIX, 34736, 50844), "d") | {KEYS: "H", 34737: "s"}
MODEL_KEY, LINEAR_UNIT_KEY, GEOGRAPHIC = 1024, 3076, 2
LINEAR_UNITS = {9001: "m", 9002: "ft", 9003: "ftUS"}


def geometry_of(page: Any) -> Geometry:
    tags = {code: page.tags.valueof(code) for code in TAG_TYPES if code in page.tags}
    if not {TIE_POINTS, MATRIX} & set(tags):
        return Geometry()
    plain = (each if isinstance(each, str) else np.ravel(each).tolist() for each in tags.values())
    return Geometry("geotiff", dict(zip(map(str, tags), plain, strict=True)))


def pixel_sizes(geometry: Geometry) -> dict[str, tuple[float, str]]:
    entries = np.reshape(geometry.place.get(str(KEYS), []), (-1, 4))[1:]
    keys = {key: value for key, _, _, value in entries.tolist()}
    unit = (
        "deg"
        if keys.get(MODEL_KEY) == GEOGRAPHIC
        else LINEAR_UNITS.get(keys.get(LINEAR_UNIT_KEY, 0), "")
    )
    sizes = geometry.place.get(str(SCALE), [])[:2]
    if str(MATRIX) in geometry.place:
        sizes = np.hypot(*np.reshape(geometry.place[str(MATRIX)], (4, 4))[:2, :2]).tolist()
    return {axis: (abs(size), unit) for axis, size in zip("XY", sizes, strict=False)}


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


def to_longitudes(geometry: Geometry) -> Callable[[np.ndarray], np.ndarray]:
    """What takes (n, 2) x and y in pixels to WGS 84."""
    rasterio = needs("rasterio", "geo", "GeoJSON of a GeoTIFF needs")
    from rasterio.warp import transform

    stub = BytesIO()
    tifffile.imwrite(stub, np.zeros((1, 1), np.uint8), extratags=tags_of(geometry))
    with rasterio.MemoryFile(stub.getvalue()) as memory, memory.open() as opened:
        (points, points_crs), crs, affine = opened.gcps, opened.crs, opened.transform
    if points:
        crs, affine = points_crs, rasterio.transform.from_gcps(points)
    if not crs or not (crs.is_geographic or crs.is_projected):
        raise InputError("the GeoTIFF names no coordinate system, so it has no place in WGS 84")
    matrix = np.reshape(tuple(affine)[:6], (2, 3))

    def convert(pixels: np.ndarray) -> np.ndarray:
        return np.transpose(
            transform(crs, "EPSG:4326", *(pixels @ matrix[:, :2].T + matrix[:, 2]).T)
        )

    return convert
