"""Writes TIFF files that keep an image's calibration and its place on the earth."""

import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from segment._runtime.threads import library_threads
from segment.about import DISTRIBUTION
from segment.image.source import LazyImage, Source
from segment.image.units import METRES, escaped, symbol
from segment.image.windows import Window, tiling
from segment.io.formats import geotiff

TILE, BIG = 512, 2**32  # pixels across; bytes, above which it is a BigTIFF
RATIONAL = 1e-4, 1e4  # the spacings that a TIFF's resolution holds to full precision


def _tiff_tags(source: Source, dtype: np.dtype) -> dict[str, Any]:
    """ImageJ's kind, or OME's where that cannot hold the type, the size or the spacing."""
    options: dict[str, Any] = {
        "photometric": "minisblack",
        "compression": "zlib",
        "software": DISTRIBUTION,
    }
    options |= {"maxworkers": library_threads()}
    space = "ZYX"[-len(source.spacing) :]
    spacing, axes = dict(zip(space, source.spacing, strict=False)), "T" * source.is_timed + space
    fits = all(RATIONAL[0] <= spacing.get(axis, 1) <= RATIONAL[1] for axis in "YX")
    is_huge = math.prod(source.shape) * dtype.itemsize > BIG
    if source.geometry.kind == "geotiff" and not source.is_timed:
        no_data = [(geotiff.NO_DATA, "s", 0, "0", True)] * (
            source.mask is not None or isinstance(source, LazyImage)
        )
        options |= {"extratags": geotiff.tags_of(source.geometry) + no_data, "metadata": None}
    elif len(source.spacing) in (2, 3) and dtype.itemsize <= 2 and fits and not is_huge:
        metadata = {
            "axes": axes,
            "unit": escaped(source.unit or "pixel"),
            "spacing": spacing.get("Z", 1.0),
        }
        options |= {
            "imagej": True,
            "metadata": metadata | ({"finterval": source.interval} if source.interval else {}),
        }
        options["resolution"] = (1 / spacing["X"], 1 / spacing["Y"])
    elif len(source.spacing) in (2, 3):
        unit = symbol(source.unit or "pixel")
        unit = unit if unit in (*METRES, "pixel") else "reference frame"
        metadata = {"axes": axes} | ({"TimeIncrement": source.interval} if source.interval else {})
        for axis, size in spacing.items():
            metadata |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit}
        options |= {"ome": True, "metadata": metadata}
    return options | {"bigtiff": is_huge}


def write_tiff(path: Path, values: np.ndarray, source: Source) -> None:
    tifffile.imwrite(path, values, **_tiff_tags(source, values.dtype))


def write_frames(path: Path, frames: Iterable[np.ndarray], source: Source, dtype: np.dtype) -> None:
    planes = (plane for frame in frames for plane in frame.reshape(-1, *frame.shape[-2:]))
    tifffile.imwrite(path, planes, shape=source.shape, dtype=dtype, **_tiff_tags(source, dtype))


def write_tiled_geotiff(
    path: Path, read: Callable[[Window], np.ndarray], source: Source, dtype: np.dtype
) -> None:
    def tiles() -> Iterator[np.ndarray]:
        for strip in tiling(source.shape, (TILE, 16 * TILE)):
            values = read(strip).astype(dtype)
            yield from (values[window] for window in tiling(values.shape, (TILE, TILE)))

    options = _tiff_tags(source, dtype) | {"tile": (TILE, TILE), "buffersize": 1 << 24}
    tifffile.imwrite(path, tiles(), shape=source.shape, dtype=dtype, **options)
