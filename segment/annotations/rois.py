"""ImageJ's ROIs: one `.roi` file, or the ROI Manager's zip archive."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import roifile
from roifile import ROI_TYPE

from segment._runtime.arrays import Array
from segment.annotations.annotated import NO_AREA, Annotated, Drawing, Region, Search
from segment.errors import warn
from segment.image.shapes import polygon_spans
from segment.image.source import Source
from segment.io.drawn import plane_start
from segment.io.opening import reading
from segment.io.text import as_whole

AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.RECT, ROI_TYPE.OVAL, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
OVAL_POINTS = 720


def holds(path: Path) -> bool:
    if path.suffix.lower() == ".zip":
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return path.name.endswith(".rois.zip") or bool(_members(archive))
    return path.suffix.lower() == ".roi"


def _members(archive: zipfile.ZipFile) -> list[str]:
    """macOS adds a hidden file for each one that it packs."""
    names = (name for name in archive.namelist() if not Path(name).name.startswith("."))
    return [name for name in names if name.lower().endswith(".roi")]


def read(files: Sequence[Path], search: Search) -> Iterator[Annotated]:
    return (Annotated(file, partial(_draw, file)) for file in files)


def _contents(file: Path) -> list[bytes]:
    if file.suffix.lower() == ".roi":
        return [file.read_bytes()]
    with zipfile.ZipFile(file) as archive:
        return [archive.read(name) for name in _members(archive)]


def _draw(file: Path, source: Source) -> Drawing:
    regions = []
    with reading(file):
        for roi in map(roifile.ImagejRoi.frombytes, _contents(file)):
            if roi.roitype not in AREAS:
                warn(NO_AREA)
                continue
            # ImageJ counts from 1: by one number in a plain stack, and by three in a hyperstack.
            frame = (roi.t_position or roi.position or 1) * source.is_timed
            depth = (roi.z_position or roi.position or 1) * (len(source.space) == 3)
            start = plane_start((max(frame - 1, 0), max(depth - 1, 0)), source)
            spans = polygon_spans(_rings(roi), source.space[-2:]) + start
            label = _label(roi.name, [place for place in (frame, depth) if place])
            regions.append(Region(spans, f"group {roi.group}" * bool(roi.group), label))
    return Drawing.of(regions, source.shape)


def _rings(roi: Any) -> list[Array]:
    if roi.roitype != ROI_TYPE.OVAL:
        return [np.asarray(ring, float) for ring in roi.coordinates(multi=True)]
    low, high = np.array([[roi.left, roi.top], [roi.right, roi.bottom]])
    angles = np.linspace(0, 2 * np.pi, OVAL_POINTS, endpoint=False)
    return [(low + high + (high - low) * np.c_[np.cos(angles), np.sin(angles)]) / 2]


def _label(name: str, places: list[int]) -> int:
    """The region's number, if the ROI is named as our exports are, and else 0."""
    label = as_whole(name.partition("-")[0]) or 0
    return label if name == "-".join(map(str, [label, *places])) else 0
