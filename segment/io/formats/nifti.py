"""NIfTI-1 and NIfTI-2, through nibabel. Of the header, only the geometry is kept."""

import gzip
import logging
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from segment._runtime.arrays import Array
from segment.about import DISTRIBUTION
from segment.errors import InputError
from segment.image.source import Source
from segment.image.units import seconds
from segment.io.formats import is_gzip
from segment.io.formats.scans import TO_RAS, as_volumes, geometry_of, heights, library
from segment.io.grids import scanner_matrix
from segment.io.hyperstack import Hyperstack
from segment.io.raster import ReadOptions
from segment.io.stack import Stack
from segment.io.write import WindowedArray

GEOMETRY_FIELDS = (
    *("qform_code", "quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
    *("sform_code", "srow_x", "srow_y", "srow_z", "pixdim", "xyzt_units", "toffset"),
)
LENGTHS, DURATIONS = {1: "m", 2: "mm", 3: "um"}, {8: "s", 16: "ms", 24: "us"}  # in xyzt_units
LENGTH_BITS, DURATION_BITS = 0o07, 0o70
ATLASES = (3, 4)  # Talairach and MNI space, which are defined in millimetres
LONGEST_SIDE = 32767  # in NIfTI-1
SECOND_MAGIC = b"n+2"


def _opened(path: Path) -> Any:
    return (gzip.open if is_gzip(path) else open)(path, "rb")


def _header(file: BinaryIO) -> tuple[Any, Array]:
    """The header as nibabel mends it, and the steps as they were stated."""
    nibabel = library("nibabel")
    kind = nibabel.Nifti2Header if file.read(7)[4:] == SECOND_MAGIC else nibabel.Nifti1Header
    file.seek(0)
    header = kind(file.read(kind.sizeof_hdr), check=False)
    stated = np.abs(header["pixdim"].astype(float))
    header.check_fix(logging.Logger("unheard", logging.CRITICAL + 1))
    return header, stated


def read_nifti(path: Path, options: ReadOptions) -> Stack:
    options.pick_series(1)
    with _opened(path) as file:
        header, steps = _header(file)
    size, stored = header.get_data_shape(), header.get_data_dtype()
    if not 2 <= len(size) <= 5:
        raise InputError(f"it has {len(size)} axes; a scan has from 2 to 5")

    @cache
    def values() -> Array:
        with _opened(path) as file:
            try:
                proxy = library("nibabel").arrayproxy.ArrayProxy(file, header, mmap=False)
                found = np.asarray(proxy).T
            except (OSError, EOFError) as error:
                raise InputError("the file is damaged or cut off") from error
        if stored.names:
            return structured_to_unstructured(found)[..., :3]
        return found.astype(np.float32) if found.dtype != stored and stored.itemsize <= 2 else found

    codes = int(header["sform_code"]), int(header["qform_code"])
    is_atlas = (codes[0] or codes[1]) in ATLASES
    unit = LENGTHS.get(int(header["xyzt_units"]) & LENGTH_BITS, "mm" if is_atlas else "")
    geometry = geometry_of(
        "nifti",
        TO_RAS * header.get_best_affine()[:3],
        size[:3],
        unit=unit,
        is_placed=any(codes),
        header={name: header[name].tolist() for name in GEOMETRY_FIELDS},
    )
    sides = zip("XYZ", _voxel_sides(header, steps[1:4]), strict=True)
    stack = Hyperstack(
        "CTZYX"[-len(size) :] + "S" * bool(stored.names),
        size[::-1] + (3,) * bool(stored.names),
        np.dtype(np.uint8) if stored.names else stored,
        lambda index: values()[index],
        {axis: (side, unit) for axis, side in sides},
        seconds(f"{steps[4]:.7g}", DURATIONS.get(int(header["xyzt_units"]) & DURATION_BITS, "")),
        geometry=geometry,
    ).opened(options)
    stack.check_size(size[3] if len(size) > 3 else 1)  # as all its frames are read at once
    return stack


def _voxel_sides(header: Any, steps: Array) -> list[float]:
    """The sform's, unless that rescales the scanner's own, as a registration to an atlas does."""
    sform = header.get_sform()[:3, :3]
    is_rescaled = not np.allclose(np.linalg.norm(sform, axis=0), steps, 1e-3)
    if not header["sform_code"] or (header["qform_code"] and is_rescaled):
        sides = steps.tolist()
    else:
        sides = heights(sform)
    return [float(f"{side:.7g}") for side in sides]  # all that single precision holds


def write_nifti(path: Path, array: WindowedArray, source: Source) -> None:
    """Write a map of a scan, with both transforms of a NIfTI image or else the scanner's."""
    nibabel, place = library("nibabel"), source.geometry.place
    values = as_volumes(array, source)
    kind = nibabel.Nifti2Image if max(values.shape) > LONGEST_SIDE else nibabel.Nifti1Image
    image = kind(values, None, dtype=values.dtype)
    header = image.header
    if "header" in place:
        for name in GEOMETRY_FIELDS:
            header[name] = place["header"][name]
    else:
        affine = np.vstack([TO_RAS * scanner_matrix(source.geometry), [0, 0, 0, 1]])
        header.set_qform(affine, "scanner")
        header.set_sform(affine, "scanner")
        header["pixdim"][4] = source.interval or 1
        header.set_xyzt_units(place.get("unit", "mm") or None, "sec" if source.interval else None)
    header["aux_file"] = DISTRIBUTION
    image.to_filename(path)
