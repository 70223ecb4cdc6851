"""Georeferenced JPEG 2000, through rasterio. Its labels are a GeoTIFF on the same grid."""

import threading
import weakref
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from segment._runtime.arrays import Array
from segment.errors import needs
from segment.image.masks import is_all_or_nothing
from segment.image.source import Geometry
from segment.io.formats import geotiff
from segment.io.formats.map_grid import pixel_sizes
from segment.io.formats.pictures import read_picture
from segment.io.hyperstack import Hyperstack, Index
from segment.io.raster import Raster, ReadOptions
from segment.io.stack import Stack

SAMPLED_SIDE = 1024


def read_geo_jp2(path: Path, options: ReadOptions) -> Stack | Raster:
    rasterio = needs("rasterio", "geo", "a georeferenced JPEG 2000 needs")
    file, lock = rasterio.open(path, driver="JP2OpenJPEG"), threading.Lock()
    geometry = _geometry(rasterio, file)
    if not geometry.kind:
        file.close()
        return read_picture(path, options)
    options.pick_series(1)
    has_alpha = file.colorinterp[-1].name == "alpha" and _is_opacity(file)
    bands, nodata = list(file.indexes[: file.count - has_alpha]), file.nodata

    def read(index: Index) -> Array:
        window = rasterio.windows.Window.from_slices(*index[1:], *file.shape)
        with lock:
            values = file.read(np.array(bands)[index[0]].tolist(), window=window)
            hidden = file.read(file.count, window=window) == 0 if has_alpha else False
        hidden |= False if nodata is None else (values == nodata).all(axis=0)
        return np.ma.masked_array(values, np.broadcast_to(hidden, values.shape))

    weakref.finalize(read, file.close)
    is_rgb = [each.name for each in file.colorinterp[: len(bands)]] == ["red", "green", "blue"]
    image = Hyperstack(
        "SYX" if is_rgb else "CYX",
        (len(bands), *file.shape),
        np.dtype(file.dtypes[0]),
        read,
        pixel_sizes(geometry, file.shape),
    )
    image = replace(image, geometry=geometry, companions=tuple(file.files[1:]), by_window=True)
    return image.opened(options)


def _geometry(rasterio: Any, file: Any) -> Geometry:
    """The tags that GDAL gives a GeoTIFF in the same place."""
    points, points_crs = file.gcps
    if not points and file.transform.is_identity:
        return Geometry()
    place = (
        {"gcps": points, "crs": points_crs}
        if points
        else {"crs": file.crs, "transform": file.transform}
    )
    with rasterio.MemoryFile() as memory:
        memory.open(driver="GTiff", width=1, height=1, count=1, dtype="uint8", **place).close()
        with tifffile.TiffFile(BytesIO(memory.read())) as tiff:
            return geotiff.geometry_of(tiff.pages.first)


def _is_opacity(file: Any) -> bool:
    """Judged on windows along the diagonal, as a reduced level would blur it."""
    corners = np.linspace(0, np.maximum(np.array(file.shape) - SAMPLED_SIDE, 0), 3).astype(int)
    windows = {tuple((at, at + SAMPLED_SIDE) for at in corner) for corner in corners.tolist()}
    parts = [file.read(file.count, window=window).ravel() for window in windows]
    return is_all_or_nothing([np.concatenate(parts)])
