"""Writes TIFF files that keep an image's calibration and its place on the earth."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from segment._runtime.threads import library_threads
from segment.about import DISTRIBUTION
from segment.image.source import Source
from segment.image.units import METRES, escaped, symbol
from segment.image.windows import tiling
from segment.io.formats import geotiff
from segment.io.write import WindowedArray, sizes_of

TILE, BIG = 512, 2**32  # pixels across; bytes, above which it is a BigTIFF
RATIONAL = 1e-4, 1e4  # the spacings that a TIFF's resolution holds to full precision


def _tiff_tags(source: Source, array: WindowedArray) -> dict[str, Any]:
    """tifffile's options: a GeoTIFF's, ImageJ's, or OME's where those cannot hold the values."""
    dtype = array.dtype
    options: dict[str, Any] = {
        "photometric": "minisblack",
        "compression": "zlib",
        "software": DISTRIBUTION,
    }
    options |= {"maxworkers": library_threads()}
    axes = source.axes
    sizes = sizes_of(source)
    spacing = {axis: size for axis, (size, _) in sizes.items()}
    fits = all(RATIONAL[0] <= spacing.get(axis, 1) <= RATIONAL[1] for axis in "YX")
    is_uneven = bool(source.times) and not source.interval
    # ImageJ's header takes a missing size for 1, and has no time for each frame.
    fits = fits and not is_uneven and all(unit == (source.unit or "") for _, unit in sizes.values())
    is_huge = math.prod(source.shape) * dtype.itemsize * (4 if array.has_samples else 1) > BIG
    if array.has_samples:
        options |= {"photometric": "rgb", "extrasamples": ["unassalpha"]}
        options |= {"extratags": geotiff.tags_of(source.geometry), "metadata": {"axes": axes + "S"}}
    elif source.geometry.kind == "geotiff":
        is_masked = source.mask is not None or source.kind != "whole"
        no_data = [(geotiff.NO_DATA, "s", 0, "0", True)] * is_masked
        options |= {"extratags": geotiff.tags_of(source.geometry) + no_data, "metadata": None}
        if source.is_timed:  # as bands, since GDAL shows only the first page
            options |= {"planarconfig": "separate", "metadata": {"axes": axes}}
    elif len(source.spacing) in (2, 3) and dtype.itemsize <= 2 and fits and not is_huge:
        metadata: dict[str, Any] = {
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
        metadata = {"axes": axes} | ({"TimeIncrement": source.interval} if source.interval else {})
        if is_uneven:
            times = np.repeat(source.times, math.prod(source.space[:-2])).tolist()
            metadata["Plane"] = {"DeltaT": times, "DeltaTUnit": ["s"] * len(times)}
        for axis, (size, own) in sizes.items():
            unit = symbol(own or "pixel")
            unit = unit if unit in (*METRES, "pixel") else "reference frame"
            metadata |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit}
        options |= {"ome": True, "metadata": metadata}
    return options | {"bigtiff": is_huge}


def write_tiff(path: Path, array: WindowedArray, source: Source) -> None:
    """Write a map of an image: at once if it is whole, and else by tile or by frame."""
    options = _tiff_tags(source, array)
    if source.kind == "whole":
        tifffile.imwrite(path, array.read(()), **options)
        return
    is_tiled = source.kind == "tiles" or "planarconfig" in options
    samples = (4,) * array.has_samples

    def pieces() -> Iterator[np.ndarray]:
        strip = (*[1] * (len(source.shape) - 2), TILE, 16 * TILE)
        for window in tiling(source.shape, strip if is_tiled else source.block):
            values = array.read(window)
            for plane in values.reshape(-1, *values.shape[len(window) - 2 :]):
                tiles = tiling(plane.shape[:2], (TILE, TILE)) if is_tiled else [()]
                yield from (plane[tile] for tile in tiles)

    options |= {"tile": (TILE, TILE), "buffersize": 1 << 24} if is_tiled else {}
    tifffile.imwrite(path, pieces(), shape=source.shape + samples, dtype=array.dtype, **options)
