"""The table of file formats. It needs no numeric library, and loads a reader only when used."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, BinaryIO

from segment.io.formats.unread import UNREAD

TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
ZARR_MARKS = ("zarr.json", ".zattrs", ".zarray", ".zgroup")
DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
SLIDE_SUFFIXES = (".svs", ".scn", ".ndpi", ".qptiff", ".bif")
TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".lsm", ".stk", *SLIDE_SUFFIXES)
MRC_SUFFIXES = (".mrc", ".mrcs", ".mrc.gz", ".map.gz", ".ccp4")
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".ogv", ".flv", ".mxf"),
    *(".mpg", ".mpeg", ".mts", ".m2ts"),
)
PICTURE_SUFFIXES = (
    *(".png", ".apng", ".gif", ".bmp", ".webp", ".tga", ".pbm", ".pgm", ".ppm", ".pnm"),
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".avif", ".heic", ".heif", ".hif"),
)
JPEG_XL_STREAM, JPEG_XL_BOX, JP2_BOX = b"\xff\x0a", b"\0\0\0\x0cJXL ", b"\0\0\0\x0cjP  "
GEO_JP2 = bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03")  # the UUID of a box with a GeoTIFF
ND2_MAGIC = b"\xda\xce\xbe\x0a"
# Matroska, MPEG programme streams, Flash, MXF and ASF.
VIDEO_MAGIC = (b"\x1a\x45\xdf\xa3", b"\0\0\1\xba", b"FLV\1", b"\x06\x0e\x2b\x34", b"0&\xb2u")
VIDEO_BRANDS = (b"iso", b"mp4", b"avc", b"qt ", b"3gp", b"3g2", b"M4V", b"XAV", b"MSN", b"das")
SOUND_SUFFIXES = (".m4a", ".m4b", ".mka", ".weba", ".3ga", ".wma")


@dataclass(frozen=True)
class Format:
    """A kind of file. Its functions are named "module:function", within this folder.

    Attributes
    ----------
    test : function of a path and its first bytes
    suffixes : tuple of str
        By which a batch finds such files without opening them.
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


def is_gzip(path: Path) -> bool:
    return header_of(path).startswith(b"\x1f\x8b")


def is_zarr(path: Path, header: bytes = b"") -> bool:
    return not header and any(os.path.isfile(path / name) for name in ZARR_MARKS)


def is_ome_xml(path: Path, header: bytes) -> bool:
    is_xml = header.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<")
    return is_xml and b"<OME" in header.replace(b"ome:", b"")


def _is_dicom(path: Path, header: bytes) -> bool:
    return path.is_dir() or header[128:132] == b"DICM" or path.suffix.lower() in DICOM_SUFFIXES


def _is_nifti(path: Path, header: bytes) -> bool:
    is_named = path.name.lower().endswith((".nii", ".nii.gz"))
    return is_named or header[344:348] == b"n+1\0" or header[4:8] == b"n+2\0"


def _is_video(path: Path, header: bytes) -> bool:
    if (suffix := path.suffix.lower()) in VIDEO_SUFFIXES + SOUND_SUFFIXES:
        return suffix in VIDEO_SUFFIXES
    # A transport stream has packets of 188 bytes that start with G. Camcorders add 4 before each.
    starts = (header[at::size][:8] for at, size in ((0, 188), (4, 192)))
    return (
        header.startswith(VIDEO_MAGIC)
        or header[8:12] == b"AVI "
        or (header[4:8] == b"ftyp" and header[8:11] in VIDEO_BRANDS)
        or (header.startswith(b"OggS") and b"\x80theora" in header)
        or (b"G" * 8 in starts and b"\xff" in header and not header.startswith(b"GIF8"))
    )


def _is_mrc(path: Path, header: bytes) -> bool:
    is_marked = header[208:212] == b"MAP " and b"\0" in header[:16]
    return is_marked or path.name.lower().endswith(MRC_SUFFIXES)


def _is_nd2(path: Path, header: bytes) -> bool:
    """The first version of the format is a JPEG 2000 file."""
    is_first_version = header.startswith(JP2_BOX) and path.suffix.lower() == ".nd2"
    return header.startswith(ND2_MAGIC) or is_first_version


def _is_lif(path: Path, header: bytes) -> bool:
    return header.startswith(b"\x70\0\0\0") and header[8:9] == b"*" and header[13:15] == b"<\0"


def _is_geo_jp2(path: Path, header: bytes) -> bool:
    """Whether a JPEG 2000 file has a place: as GeoJP2, as GML, or in a file beside it."""
    if not header.startswith(JP2_BOX):
        return False
    if path.with_suffix(".j2w").exists() or Path(f"{path}.aux.xml").exists():
        return True
    with path.open("rb") as file:
        starts = (file.read(16) for kind in boxes_of(file) if kind in (b"uuid", b"asoc"))
        return any(start == GEO_JP2 or start.endswith(b"gml.data") for start in starts)


def boxes_of(file: BinaryIO) -> Iterator[bytes]:
    """The type of each box of a JPEG 2000 or JPEG XL file, which is then at that box's content."""
    end, start = file.seek(0, os.SEEK_END), file.seek(0)
    while len(head := file.read(8)) == 8:
        size = int.from_bytes(head[:4])
        size = int.from_bytes(file.read(8)) if size == 1 else size
        yield head[4:]
        if size < 8:  # it runs to the end
            return
        start = file.seek(min(start + size, end))


def _starts_with(*magic: bytes) -> Callable[[Path, bytes], bool]:
    return lambda path, header: header.startswith(magic)


TIFF = "tiff:read_tiff", "tiff_out:write_tiff", "tif"
# The first whose test passes reads a file. "png" stands for all of Pillow's formats.
FORMATS = {
    "zarr": Format(is_zarr, (), "ome_zarr:read_zarr", "ome_zarr:write_zarr", "ome.zarr"),
    "nrrd": Format(
        _starts_with(b"NRRD"), (".nrrd", ".nhdr"), "nrrd:read_nrrd", "nrrd:write_nrrd", "nrrd"
    ),
    "dicom": Format(_is_dicom, (), "dicom:read_dicom"),
    "nifti": Format(
        _is_nifti, (".nii", ".nii.gz"), "nifti:read_nifti", "nifti:write_nifti", "nii.gz"
    ),
    "unread": Format(lambda path, _: path.suffix.lower() in UNREAD, (), "unread:refuse"),
    "tiff": Format(_starts_with(*TIFF_MAGIC), TIFF_SUFFIXES, *TIFF),
    "geotiff": Format(_starts_with(*TIFF_MAGIC), (), *TIFF),
    "ome-xml": Format(is_ome_xml, (), "tiff:read_companion"),
    "czi": Format(_starts_with(b"ZISRAWFILE"), (".czi",), "czi:read_czi"),
    "nd2": Format(_is_nd2, (".nd2",), "nd2:read_nd2"),
    "lif": Format(_is_lif, (".lif",), "lif:read_lif"),
    "mrc": Format(_is_mrc, MRC_SUFFIXES, "mrc:read_mrc"),
    "geo-jp2": Format(_is_geo_jp2, (), "geo_jp2:read_geo_jp2"),
    "jpeg-xl": Format(_starts_with(JPEG_XL_STREAM, JPEG_XL_BOX), (".jxl",), "jpeg_xl:read_jpeg_xl"),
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
