"""MRC and CCP4 maps, tomograms and stacks of images, through mrcfile."""

import warnings
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from segment._runtime.arrays import Array
from segment.errors import InputError, needs
from segment.image.units import Sizes
from segment.io.formats import is_gzip
from segment.io.hyperstack import Hyperstack
from segment.io.raster import ReadOptions
from segment.io.stack import Stack

IMOD_STAMP, IMOD_STAMP_AT = 1146047817, 152  # its flags follow, of which the first is "signed"


def read_mrc(path: Path, options: ReadOptions) -> Stack:
    mrcfile = needs("mrcfile", "microscopy", "MRC files need")
    options.pick_series(1)
    # Permissive, as much software leaves the "MAP " mark or the machine stamp out.
    with (
        warnings.catch_warnings(action="ignore"),
        mrcfile.open(path, permissive=True, header_only=True) as file,
    ):
        header = file.header
    shape, dtype = mrcfile.utils.data_shape_from_header(header), _type(mrcfile, header)
    start, is_packed = header.nbytes + int(header.nsymbt), is_gzip(path)

    @cache
    def values() -> Array:
        with warnings.catch_warnings(action="ignore"), mrcfile.open(path, permissive=True) as file:
            if file.data is None:
                raise InputError("the file is cut off")
            return file.data.view(dtype)

    if not is_packed and path.stat().st_size < start + np.prod(shape, dtype=int) * dtype.itemsize:
        raise InputError("the file is cut off")
    mapped = None if is_packed else np.memmap(path, dtype, "r", start, shape)
    is_volume = len(shape) == 3 and header.ispg != 0  # in space group 0, sections are images
    stack = Hyperstack(
        "ZYX" if is_volume else {2: "YX", 3: "TYX", 4: "TZYX"}[len(shape)],
        shape,
        dtype,
        lambda index: (values() if mapped is None else mapped)[index],
        _sizes(header, "XYT" if len(shape) == 3 and not is_volume else "XYZ"),
        by_window=not is_packed,
    ).opened(options)
    if is_packed:
        stack.check_size(stack.frames)
    return stack


def _type(mrcfile: Any, header: Any) -> np.dtype:
    """Bytes are signed, unless IMOD wrote them and does not say so."""
    stamp, flags = np.frombuffer(header.tobytes(), header.mode.dtype, 2, IMOD_STAMP_AT)
    if header.mode == 0 and stamp == IMOD_STAMP and not flags & 1:
        return np.dtype(np.uint8)
    return np.dtype(mrcfile.utils.data_dtype_from_header(header))


def _sizes(header: Any, letters: str) -> Sizes:
    """Along the columns, rows and sections, which may be the cell's axes in any order."""
    cell, samples = header.cella.tolist(), [int(header[name]) for name in ("mx", "my", "mz")]
    order = [int(header[name]) - 1 for name in ("mapc", "mapr", "maps")]
    order = order if sorted(order) == [0, 1, 2] else [0, 1, 2]
    is_oblique = any(angle and abs(angle - 90) > 0.01 for angle in header.cellb.tolist())
    return {
        letter: (float(f"{cell[axis] / samples[axis]:.7g}"), "" if is_oblique else "Å")
        for letter, axis in zip(letters, order, strict=True)
        if samples[axis] > 0 and cell[axis] > 0
    }
