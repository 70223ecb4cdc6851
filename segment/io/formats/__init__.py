"""The table of file formats. It needs no numeric library, and loads a reader only when used."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
ZARR_MARKS = ("zarr.json", ".zattrs", ".zarray", ".zgroup")
DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".wmv", ".ogv")
PICTURE_SUFFIXES = (
    *(".png", ".apng", ".gif", ".bmp", ".webp", ".tga", ".pbm", ".pgm", ".ppm", ".pnm"),
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".avif", ".heic", ".heif"),
)


@dataclass(frozen=True)
class Format:
    """A kind of file. Its functions are named "module:function", within this folder.

    Attributes
    ----------
    test : function of a path and its first bytes
    suffixes : tuple of str
        By which a batch finds such files.
    reader : str
        Takes a path and `ReadOptions`, and returns a `Raster` or a `Stack`.
    writer, labels_suffix : str
        Takes a path, a `WindowedArray` and a `Source`. It writes the labels of images whose
        `Geometry` has this format's key as its kind.
    """

    test: Callable[[Path, bytes], bool]
    suffixes: tuple[str, ...]
    reader: str
    writer: str = ""
    labels_suffix: str = ""

    def read(self, path: Path, options: Any) -> Any:
        return resolve_name(f"{__name__}.{self.reader}")(path, options)

    def write(self, path: Path, array: Any, source: Any) -> None:
        resolve_name(f"{__name__}.{self.writer}")(path, array, source)


def header_of(path: Path) -> bytes:
    """The first bytes of a file, or none for a folder."""
    if path.is_dir():
        return b""
    with open(path, "rb") as file:
        return file.read(4096)


def is_zarr(path: Path, header: bytes = b"") -> bool:
    return not header and any(os.path.isfile(path / name) for name in ZARR_MARKS)


def is_ome_xml(path: Path, header: bytes) -> bool:
    is_xml = header.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<")
    return is_xml and b"<OME" in header.replace(b"ome:", b"")


def _is_dicom(path: Path, header: bytes) -> bool:
    return path.is_dir() or header[128:132] == b"DICM" or path.suffix.lower() in DICOM_SUFFIXES


def _is_nifti(path: Path, header: bytes) -> bool:
    return header[344:347] == b"n+1" or path.name.lower().endswith((".nii", ".nii.gz"))


def _is_video(path: Path, header: bytes) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def _starts_with(*magic: bytes) -> Callable[[Path, bytes], bool]:
    return lambda path, header: header.startswith(magic)


MEDICAL = "medical:read_medical", "medical:write_medical"
TIFF = "tiff:read_tiff", "tiff_out:write_tiff", "tif"
# The first whose test passes reads a file. "png" stands for all of Pillow's formats.
FORMATS = {
    "zarr": Format(is_zarr, (), "ome_zarr:read_zarr", "ome_zarr:write_zarr", "ome.zarr"),
    "nrrd": Format(_starts_with(b"NRRD"), (".nrrd", ".nhdr"), *MEDICAL, "nrrd"),
    "dicom": Format(_is_dicom, (), "medical:read_medical"),
    "nifti": Format(_is_nifti, (".nii", ".nii.gz"), *MEDICAL, "nii.gz"),
    "tiff": Format(_starts_with(*TIFF_MAGIC), (".tif", ".tiff", ".btf", ".svs"), *TIFF),
    "geotiff": Format(_starts_with(*TIFF_MAGIC), (), *TIFF),
    "ome-xml": Format(is_ome_xml, (), "tiff:read_companion"),
    "npy": Format(_starts_with(b"\x93NUMPY"), (".npy",), "arrays:read_npy"),
    "video": Format(_is_video, VIDEO_SUFFIXES, "video:read_video"),
    "png": Format(lambda *_: True, PICTURE_SUFFIXES, "pictures:read_picture", "png:write", "png"),
}
SUFFIXES = tuple(suffix for each in FORMATS.values() for suffix in each.suffixes)
STILL_SUFFIXES = tuple(suffix for suffix in SUFFIXES if suffix not in VIDEO_SUFFIXES)


def format_of(path: Path) -> str:
    """The key of a file's format, by its content."""
    header = header_of(path)
    return next(name for name, each in FORMATS.items() if each.test(path, header))


def is_dicom_file(path: Path) -> bool:
    """Whether a file is a DICOM image. Scanners often give them no suffix, or a number."""
    if path.is_file() and path.name.upper() != "DICOMDIR":
        with suppress(OSError):
            return not path.name.lower().endswith(SUFFIXES) and format_of(path) == "dicom"
    return False
