"""DICOM files and series, through pydicom. Of their headers, only the geometry is kept."""

import tempfile
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.image.units import Sizes
from segment.image.windows import Window
from segment.io.formats.dicom_series import (
    Plane,
    arranged,
    contents_of,
    frame_count,
    planes_of,
    read_file,
)
from segment.io.formats.scans import geometry_of, heights, library
from segment.io.formats.unread import VIPS
from segment.io.hyperstack import Hyperstack, by_plane
from segment.io.raster import ReadOptions
from segment.io.stack import Stack

# Each is the distance between rows, and then that between columns, in millimetres.
SPACINGS = (
    *("PixelSpacing", "ImagerPixelSpacing"),
    *("ImagePlanePixelSpacing", "NominalScannedPixelSpacing"),
)
PIXEL_FORM = (
    *("Rows", "Columns", "SamplesPerPixel", "PlanarConfiguration"),
    *("BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation"),
)
CENTIMETRES = 3  # as a unit of an ultrasound region


def read_dicom(path: Path, options: ReadOptions) -> Stack:
    with warnings.catch_warnings(action="ignore"):
        return _described(_chosen(path, options)).opened(options)


def _chosen(path: Path, options: ReadOptions) -> list[Plane]:
    if not path.is_dir():
        options.pick_series(1)
        return planes_of(path)
    images, others = contents_of(path)
    if damaged := [file.name for file, is_damaged in others.items() if is_damaged]:
        raise InputError(f"{damaged[0]} is damaged, and may be one of its slices")
    if not images:
        raise InputError("is a folder, and holds no DICOM series")
    series = [planes for planes in images if planes[0].path != planes[-1].path]
    if len(series) == 1 and options.series is None:  # beside a scout view or a dose report
        return series[0]
    return images[options.pick_series(len(images), "DICOM series")]


def _described(planes: list[Plane]) -> Hyperstack:
    if planes[1:] and "TotalPixelMatrixRows" in planes[0].header:  # its frames are tiles
        raise InputError(f"a slide in DICOM is not read; {VIPS}")
    points, step, times = arranged(planes)
    first = points[0][0]
    sizes, directions = dict(_pixel_sizes(first)), first.directions
    unit = sizes["X"][1]
    thickness = abs(float(first.get("SliceThickness") or 1))
    matrix = np.column_stack(
        [
            directions[:, :2] * [sizes[axis][0] for axis in "XY"],
            directions[:, 2] * thickness if step is None else step,
            np.zeros(3) if first.position is None else first.position,
        ]
    )
    if step is not None:
        sizes["Z"] = heights(matrix[:, :3])[2], "mm"
    size = first.get("Columns"), first.get("Rows"), len(points[0])
    drift = np.linalg.norm(np.cross(matrix[:, 2], directions[:, 2]))
    is_sheared = drift > 1e-4 * np.linalg.norm(matrix[:, 2])
    is_whole = unit and (step is not None or size[2] == 1)
    geometry = geometry_of(
        "nrrd" if is_sheared else "nifti",
        matrix,
        size,
        unit="mm" if is_whole else "",
        is_placed=first.position is not None,
    )
    is_colour = first.get("SamplesPerPixel") == 3 or _has_palette(first.header)
    shape = (len(points), *size[::-1], 3 if is_colour else 1)
    dtype, opened = _common_type(planes), lru_cache(maxsize=1)(read_file)

    def plane(place: tuple[int, ...], window: Window) -> Array:
        own = points[place[0]][place[1]]
        with warnings.catch_warnings(action="ignore"):
            return _values(own, opened(own.path), dtype)[window]

    read = by_plane(shape, 2, plane)
    return Hyperstack("TZYXS", shape, dtype, read, sizes, times=times, geometry=geometry)


def _pixel_sizes(plane: Plane) -> Sizes:
    for name in SPACINGS:
        if (spacing := plane.numbers(name, 2)) is not None and spacing.min() > 0:
            if name == "ImagerPixelSpacing":  # at the detector, where the patient is magnified
                spacing /= float(plane.get("EstimatedRadiographicMagnificationFactor") or 1)
            return {"Y": (spacing[0], "mm"), "X": (spacing[1], "mm")}
    deltas = [
        10 * np.abs([region.PhysicalDeltaY, region.PhysicalDeltaX])
        for region in plane.get("SequenceOfUltrasoundRegions") or ()
        if region.get("PhysicalUnitsXDirection")
        == region.get("PhysicalUnitsYDirection")
        == CENTIMETRES
    ]
    # Views side by side may have scales of their own, and then the image has none.
    if deltas and np.min(deltas) > 0 and np.allclose(deltas, deltas[0], 1e-3, 0):
        return {"Y": (deltas[0][0], "mm"), "X": (deltas[0][1], "mm")}
    aspect = plane.numbers("PixelAspectRatio", 2)
    tall = aspect[0] / aspect[1] if aspect is not None and aspect.min() > 0 else 1
    return {"Y": (tall, ""), "X": (1, "")}


def _has_palette(header: Any) -> bool:
    return bool(header.get("PhotometricInterpretation") == "PALETTE COLOR")


def _rescale(plane: Plane) -> tuple[float, float]:
    slope = plane.get("RescaleSlope") or plane.get("DoseGridScaling") or 1
    return float(slope), float(plane.get("RescaleIntercept") or 0)


def _common_type(planes: list[Plane]) -> np.dtype:
    """A type that holds the values of every plane, each under its own rescale."""
    found = []
    for plane in planes:
        (slope, intercept), bits = _rescale(plane), plane.get("BitsStored")
        if _has_palette(plane.header):
            found.append(np.dtype(f"u{plane.get('RedPaletteColorLookupTableDescriptor')[2] // 8}"))
        elif not bits or not (slope.is_integer() and intercept.is_integer()):
            found.append(np.dtype(np.float32))
        else:
            low = -(2 ** (bits - 1)) if plane.get("PixelRepresentation") else 0
            ends = [int(end * slope + intercept) for end in (low, low + 2**bits - 1)]
            bound = min(*ends, -max(ends) - 1) if min(ends) < 0 else max(ends)
            found.append(np.min_scalar_type(bound))
    return np.result_type(*set(found))


def _values(plane: Plane, data: Any, dtype: np.dtype) -> Array:
    """A plane's values as a viewer has them, with samples last, and any padding masked."""
    pixels = library("pydicom.pixels")
    stored = _stored(data, plane.frame)
    if _has_palette(data):
        return pixels.apply_color_lut(stored, data)[..., :3]
    hidden = _is_padding(stored, data)
    if data.PhotometricInterpretation == "MONOCHROME1":  # whose lowest value is white
        stored = ~stored if stored.dtype.kind == "i" else 2**data.BitsStored - 1 - stored
    slope, intercept = _rescale(plane)
    values = stored if (slope, intercept) == (1, 0) else stored * slope + intercept
    return np.ma.atleast_3d(np.ma.masked_array(values.astype(dtype), hidden))


def _is_padding(stored: Array, data: Any) -> Array | bool:
    """A scanner pads what lies outside its circle with a value, or range, that it declares.

    Zero is not taken at its word, as it is also the value of air or of no signal.
    """
    ends = [data.get(name) for name in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    ends = [each for each in ends if isinstance(each, int)]
    if not any(ends) or stored.ndim > 2:
        return False
    limits = np.array(ends).astype(stored.dtype)  # files often give a signed one as unsigned
    if stored.min() < limits.min() and limits.max() < stored.max():  # among the real values
        return False
    return np.asarray((stored >= limits.min()) & (stored <= limits.max()))


def _stored(data: Any, frame: int) -> Array:
    """One frame's stored values, with any colour as RGB."""
    pixels = library("pydicom.pixels")
    try:
        return pixels.pixel_array(data, index=frame)
    except RuntimeError:  # pydicom has no decoder of its own for lossless JPEG or JPEG-LS
        if not data.file_meta.TransferSyntaxUID.is_encapsulated:
            raise
    return _decoded_by_gdcm(data, frame)


def _decoded_by_gdcm(data: Any, frame: int) -> Array:
    """SimpleITK is shown the one frame and its form alone, so that it only decodes."""
    pydicom, itk = library("pydicom"), library("SimpleITK")
    bare = pydicom.Dataset()
    for name in PIXEL_FORM:
        if name in data:
            setattr(bare, name, data.get(name))
    is_grey = data.SamplesPerPixel == 1
    bare.PhotometricInterpretation = "MONOCHROME2" if is_grey else data.PhotometricInterpretation
    bare.SOPClassUID, bare.SOPInstanceUID = pydicom.uid.SecondaryCaptureImageStorage, "1"
    bare.file_meta = pydicom.FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = data.file_meta.TransferSyntaxUID
    packed = pydicom.encaps.get_frame(data.PixelData, frame, number_of_frames=frame_count(data))
    bare.PixelData = pydicom.encaps.encapsulate([packed])
    with tempfile.TemporaryDirectory() as folder:
        bare.save_as(path := Path(folder, "frame.dcm"), enforce_file_format=True)
        try:
            return itk.GetArrayFromImage(itk.ReadImage(str(path), imageIO="GDCMImageIO"))[0]
        except RuntimeError as error:  # whose text quotes ITK's own source files
            raise InputError("its compressed pixels cannot be decoded") from error
