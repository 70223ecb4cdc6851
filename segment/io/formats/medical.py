"""NIfTI, NRRD and DICOM, through SimpleITK. Of their headers, only the geometry is kept."""

import gzip
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from segment._runtime.arrays import Array
from segment.about import DISTRIBUTION
from segment.errors import InputError, needs
from segment.image.source import Geometry, Source
from segment.io.axes import Layout
from segment.io.formats import format_of, header_of, is_dicom_file
from segment.io.raster import Raster, ReadOptions
from segment.io.stack import Stack
from segment.io.write import WindowedArray

EVEN = 0.1  # how far the gaps between slices may differ, as a share of the usual one
PADDING, INTERCEPT, SLOPE = "0028|0120", "0028|1052", "0028|1053"
READERS = {"nifti": "NiftiImageIO", "nrrd": "NrrdImageIO", "dicom": "GDCMImageIO"}


def _library() -> Any:
    return needs("SimpleITK", "medical", "NIfTI, NRRD and DICOM need")


@contextmanager
def _quiet() -> Iterator[Any]:
    """ITK's errors quote its own source files, and its warnings may quote the header."""
    itk = _library()
    was_shown = itk.ProcessObject.GetGlobalWarningDisplay()
    itk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        yield itk
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[-1].rpartition("): ")[2]
        raise InputError(f"cannot be decoded ({cause})") from error
    finally:
        itk.ProcessObject.SetGlobalWarningDisplay(was_shown)


def series_in(folder: Path) -> list[tuple[str, ...]]:
    """The files of each DICOM series, in the order of their slices."""
    with _quiet() as itk:
        reader = itk.ImageSeriesReader
        names = sorted(reader.GetGDCMSeriesIDs(str(folder)))
        return sorted((reader.GetGDCMSeriesFileNames(str(folder), name) for name in names), key=min)


def _header(itk: Any, path: str, kind: str) -> Any:
    reader = itk.ImageFileReader()
    reader.SetImageIO(READERS[kind])
    reader.SetFileName(path)
    reader.ReadImageInformation()
    return reader


def _series_reader(itk: Any, files: Sequence[str]) -> Any:
    steps = np.diff([_header(itk, file, "dicom").GetOrigin() for file in files], axis=0)
    usual = np.median(steps, axis=0)
    if not usual.any() or np.linalg.norm(steps - usual, axis=1).max() > EVEN * np.linalg.norm(
        usual
    ):
        raise InputError("the slices are not evenly spaced: some are missing, or taken twice")
    reader = itk.ImageSeriesReader()
    reader.SetFileNames(files)
    reader.ForceOrthogonalDirectionOff()  # or a tilted gantry's slices would be put straight
    return reader


def read_medical(path: Path, options: ReadOptions) -> Raster | Stack:
    kind, files = format_of(path), [str(path)]
    if path.is_dir():
        if not (series := series_in(path) if any(map(is_dicom_file, path.iterdir())) else []):
            raise InputError("is a folder, and holds no DICOM series")
        files = list(series[options.pick_series(len(series), "DICOM series")])
    else:
        options.pick_series(1)
    with _quiet() as itk:
        header = _header(itk, files[0], kind)
        shape, count = header.GetSize()[::-1], header.GetNumberOfComponents()
        shape = (len(files), *shape[-2:]) if len(files) > 1 else shape
        axes = "QTZYX"[-len(shape) :] + "S" * (count > 1)
        layout = Layout.of(axes, shape + (count,) * (count > 1), options)
        stack = layout.stack(
            lambda window, frame: raster(frame).chosen(options).part(window), 2, None, False
        )
        stack.check_size(stack.frames)
        if kind == "nifti":
            _check_length(path, header)
        volume = (_series_reader(itk, files) if len(files) > 1 else header).Execute()
        stored = itk.GetArrayFromImage(volume)
    dimensions = min(volume.GetDimension(), 3)
    direction = np.reshape(volume.GetDirection(), (volume.GetDimension(), -1))
    place = {
        "size": list(volume.GetSize()[:dimensions]),
        "origin": list(volume.GetOrigin()[:dimensions]),
        "spacing": list(volume.GetSpacing()[:dimensions]),
        "direction": direction[:dimensions, :dimensions].ravel().tolist(),
    }
    if volume.GetDimension() > 3:
        place["time_step"] = volume.GetSpacing()[3]
    sizes = dict(zip("XYZ", place["spacing"], strict=False))
    is_sheared = not np.allclose(direction.T @ direction, np.eye(len(direction)), atol=1e-4)

    def raster(frame: int) -> Raster:
        samples = layout.arranged(layout.at(frame).picked(stored, range(stored.ndim)))
        return Raster(
            samples,
            colour=samples.shape[-1] == 3 and samples.dtype == np.uint8,
            spacing=tuple(sizes.get(axes[index], sizes["X"]) for index in layout.spatial),
            unit=_unit(header, kind),
            geometry=Geometry("nrrd" if kind == "nrrd" or is_sheared else "nifti", place),
            valid=_is_scanned(samples, header) if kind == "dicom" else None,
            companions=_data_files(path) if kind == "nrrd" else (),
        )

    return stack if stack.frames else raster(0)


def _check_length(path: Path, header: Any) -> None:
    """ITK fills what is cut off a NIfTI file with zeros."""
    bits, offset = (float(header.GetMetaData(key)) for key in ("bitpix", "vox_offset"))
    with (gzip.open if header_of(path).startswith(b"\x1f\x8b") else open)(path, "rb") as file:
        if file.seek(0, os.SEEK_END) < offset + math.prod(header.GetSize()) * bits / 8:
            raise InputError("the file is cut off")


def _unit(header: Any, kind: str) -> str | None:
    if kind != "nrrd":
        return "mm"
    named = [key for key in header.GetMetaDataKeys() if key.startswith("NRRD_space units")]
    if named:
        return header.GetMetaData(named[0]) or None
    return "mm" if header.HasMetaDataKey("NRRD_space") else None


def _is_scanned(samples: Array, header: Any) -> Array | None:
    """A scanner pads what lies outside its circle with a value that it declares."""

    def number(key: str, default: float) -> float:
        with suppress(RuntimeError, ValueError):
            return float(header.GetMetaData(key))
        return default

    padding = number(PADDING, 0)
    padding -= 65536 * (padding > 32767 and samples.min() < 0)
    value = padding * number(SLOPE, 1) + number(INTERCEPT, 0)
    return (samples != value).all(axis=-1) if padding and value == samples.min() else None


def _data_files(path: Path) -> tuple[str, ...]:
    """The file that a detached NRRD header names."""
    found = re.search(rb"^data ?file: *(.+?)\r?$", header_of(path), re.MULTILINE)
    other = path.parent / os.fsdecode(found[1]) if found else path
    return (str(other),) if found and other.is_file() else ()


def write_medical(path: Path, array: WindowedArray, source: Source) -> None:
    """Write a map of a scan as NIfTI or NRRD, with any frames on a fourth axis."""
    place = source.geometry.place
    values = np.zeros(source.shape, array.dtype)
    for block in array.filled:
        values[block] = array.read(block)
    with _quiet() as itk:
        volumes = []
        for frame in values.reshape(-1, *place["size"][::-1]):
            volumes.append(volume := itk.GetImageFromArray(frame, isVector=False))
            volume.SetOrigin(place["origin"])
            volume.SetSpacing(place["spacing"])
            volume.SetDirection(place["direction"])
        if len(volumes) > 1:
            volumes = volumes if len(place["size"]) == 3 else [itk.JoinSeries([v]) for v in volumes]
            volume = itk.JoinSeries(volumes, 0, place.get("time_step", source.interval or 1))
        volume.SetMetaData("software" if path.suffix == ".nrrd" else "ITK_FileNotes", DISTRIBUTION)
        itk.WriteImage(volume, str(path), useCompression=True)
