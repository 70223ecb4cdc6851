"""Files' names, digests and signatures. It needs no numeric library."""

import gzip
import hashlib
import os
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from segment.about import DISTRIBUTION
from segment.io.formats import STILL_SUFFIXES, is_dicom_file, is_zarr

FilePath = str | os.PathLike[str]
# Takes the name of a file that is to be written, and gives its path until the set is complete.
StagedPath = Callable[[str], Path]

LARGE_FILE = 100_000_000  # bytes; such a file is read for its digest only once
RESULT_PICTURE = re.compile(r"\.(labels|overlay|boundaries|cutout|cutout\.mask)\.\w+(\.gz)?\Z")


def stem_of(path: Path) -> str:
    """`scan` for scan.png and scan.nii.gz, and for a folder scan or scan.ome.zarr."""
    if path.is_dir():
        return path.name.removesuffix(".zarr").removesuffix(".ome") or path.name
    is_packed = path.name.lower().endswith((".nii.gz", ".mrc.gz", ".map.gz"))
    return Path(path.stem).stem if is_packed else path.stem


def is_geojson_file(source: object) -> bool:
    """Whether a mask or strokes are given as the path of a GeoJSON file."""
    is_path = isinstance(source, str | os.PathLike)
    return is_path and str(source).lower().endswith((".geojson", ".json"))


def frame_files(folder: Path) -> list[Path]:
    """A folder's images in the order of their numbers, less those named as our results are."""

    def order(path: Path) -> list[int | str]:
        parts = re.split(r"([0-9]+)", path.name)
        return [int(part) if index % 2 else part.casefold() for index, part in enumerate(parts)]

    files = sorted(path for path in folder.iterdir() if path.name.lower().endswith(STILL_SUFFIXES))
    frames = (
        path for path in files if path.name[0] != "." and not RESULT_PICTURE.search(path.name)
    )
    return sorted(frames, key=order)


def has_signature(path: Path) -> bool:
    """Whether a picture's header names this software, as that of each one we write does."""
    if path.is_dir():
        path = path / "zarr.json" if (path / "zarr.json").exists() else path / ".zattrs"
    with (
        suppress(OSError, EOFError, zlib.error),
        (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file,
    ):
        return DISTRIBUTION.encode() in file.read(1 << 16)
    return False


def file_digest(path: FilePath) -> str:
    """The SHA-256 of a file, or of those that make a folder one image: Zarr, DICOM or frames."""
    if not os.path.isdir(path):
        status = os.stat(path)
        if status.st_size < LARGE_FILE:
            return _content_digest.__wrapped__(path)
        return _content_digest(
            os.path.abspath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
        )
    folder = Path(path)
    if is_zarr(folder):
        files = sorted(
            each for each in folder.rglob("*") if each.is_file() and each.name != ".DS_Store"
        )
        lines = [each.relative_to(folder).as_posix() + file_digest(each) for each in files]
    else:
        lines = sorted(map(file_digest, filter(is_dicom_file, folder.iterdir())))
        lines = lines or list(map(file_digest, frame_files(folder)))
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()


@lru_cache(maxsize=16)
def _content_digest(path: FilePath, *version: int) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
