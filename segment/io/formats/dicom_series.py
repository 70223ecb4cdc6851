"""Which DICOM files make one image, and where each of its planes lies in space and time."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.io.formats import is_dicom_file
from segment.io.formats.scans import library

EVEN = 0.1  # how far the gaps between slices may differ, as a share of the usual one
SAME_PLACE, SAME_WAY = 1e-3, 1e-2  # mm, and radians
UNEVEN = "the slices are not evenly spaced: some are missing, or taken twice"
# For each attribute, the functional group that holds it in an enhanced multi-frame file.
GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "SpacingBetweenSlices": "PixelMeasuresSequence",
    "SliceThickness": "PixelMeasuresSequence",
    "ImagerPixelSpacing": "FramePixelDataPropertiesSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
    "RescaleIntercept": "PixelValueTransformationSequence",
    "NominalCardiacTriggerDelayTime": "CardiacSynchronizationSequence",
    "TemporalPositionIndex": "FrameContentSequence",
    "FrameAcquisitionDateTime": "FrameContentSequence",
}
MILLISECONDS = ("TriggerTime", "NominalCardiacTriggerDelayTime", "FrameReferenceTime")
TIME_ORDERS = ("TemporalPositionIdentifier", "TemporalPositionIndex")


class NoImageError(InputError):
    """The file is a report, a treatment plan or the like."""


@dataclass(frozen=True, eq=False)
class Plane:
    """One frame of a file, with that file's header."""

    path: Path
    header: Any
    frame: int

    def get(self, name: str) -> Any:
        """An attribute of this frame, or of all frames, or None if it is missing or empty."""
        own = self.header.get("PerFrameFunctionalGroupsSequence") or ()
        shared = self.header.get("SharedFunctionalGroupsSequence") or ()
        groups = (*own[self.frame : self.frame + 1], *shared) if name in GROUPS else ()
        holders = [*(item for each in groups for item in each.get(GROUPS[name]) or ()), self.header]
        return next((each.get(name) for each in holders if each.get(name) not in (None, "")), None)

    def numbers(self, name: str, count: int) -> Array | None:
        value = self.get(name)
        found = np.empty(0) if value is None else np.array(value, float).ravel()
        return found if len(found) == count else None

    @property
    def directions(self) -> Array:
        """As columns: along a row, down a column, and at right angles to both."""
        stated = self.numbers("ImageOrientationPatient", 6)
        across, down = (np.eye(2, 3) if stated is None or not stated.any() else stated).reshape(
            2, 3
        )
        return np.column_stack([across, down, np.cross(across, down)])

    @property
    def position(self) -> Array | None:
        position = self.numbers("ImagePositionPatient", 3)
        offsets = self.numbers("GridFrameOffsetVector", frame_count(self.header))  # of a dose
        if position is None or offsets is None:
            return position
        return position + (offsets[self.frame] - offsets[0]) * self.directions[:, 2]


def frame_count(header: Any) -> int:
    return int(header.get("NumberOfFrames") or 1)


def read_file(path: Path, **options: Any) -> Any:
    """A data set with its values parsed. pydicom's remarks on them may quote patients' fields."""
    pydicom = library("pydicom")
    with warnings.catch_warnings(action="ignore"):
        found = pydicom.dcmread(path, force=True, **options)
    if "TransferSyntaxUID" not in found.file_meta:  # as in a file with no preamble
        found.file_meta.TransferSyntaxUID = {
            (True, True): pydicom.uid.ImplicitVRLittleEndian,
            (False, True): pydicom.uid.ExplicitVRLittleEndian,
            (False, False): pydicom.uid.ExplicitVRBigEndian,
        }[found.original_encoding]
    return found


def planes_of(path: Path) -> list[Plane]:
    header = read_file(path, stop_before_pixels=True)
    if not header.get("Rows") or not header.get("Columns"):
        kind = getattr(header.get("SOPClassUID"), "name", "Image")
        if "Image" in kind:
            raise InputError("the file is damaged or cut off")
        raise NoImageError(f"this DICOM file is no image, but {kind}")
    return [Plane(path, header, frame) for frame in range(frame_count(header))]


def contents_of(folder: Path) -> tuple[list[list[Plane]], dict[Path, bool]]:
    """The planes of each image in a folder; and for each other DICOM file, whether it is damaged.

    Slices that share a series are one image. A file is a slice only if it states a position.
    """
    library("pydicom")
    stacks: dict[Any, list[tuple[Array, list[Plane]]]] = defaultdict(list)
    images, others = [], {}
    for path in sorted(filter(is_dicom_file, folder.iterdir())):
        if path.name.startswith("."):
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                first, *more = planes = planes_of(path)
                series = [first.get(name) for name in ("SeriesInstanceUID", "Rows", "Columns")]
                is_slice = not more and first.position is not None
                facing = first.directions
        except Exception as error:  # pydicom raises all kinds; reading the file will name it
            others[path] = not isinstance(error, NoImageError)
            continue
        if not is_slice:
            images.append(planes)
            continue
        alike = stacks[tuple(series)]  # a scout's views share a series, but face different ways
        stack = next((each for way, each in alike if np.allclose(way, facing, 0, SAME_WAY)), [])
        if not stack:
            alike.append((facing, stack))
            images.append(stack)
        stack += planes
    return images, others


def arranged(planes: Sequence[Plane]) -> tuple[list[list[Plane]], Array | None, Sequence[float]]:
    """The slices of each time point, the step between slices if known, and any times in seconds."""
    first, normal = planes[0], planes[0].directions[:, 2]
    positions = [plane.position for plane in planes]
    is_one_file = first.path == planes[-1].path
    if any(each is None for each in positions) or (
        is_one_file and not np.ptp(np.array(positions), axis=0).any()
    ):
        if (times := _cine_times(planes)) is not None:
            return [[plane] for plane in planes], None, times
        if orders := _time_order([list(planes)]):
            return orders[0], None, orders[1]
        gap = first.get("SpacingBetweenSlices")
        if (depths := first.numbers("SliceLocationVector", len(planes))) is not None and planes[1:]:
            gap = _even_step(depths[:, None])[0]
        return [list(planes)], normal * float(gap) if gap else None, ()
    places = np.array(positions)
    order = np.argsort(places @ normal, kind="stable")
    starts = np.flatnonzero(np.diff(places[order] @ normal) > SAME_PLACE) + 1
    slices = [[planes[index] for index in same] for same in np.split(order, starts)]
    step = _even_step(places[order[[0, *starts]]]) if len(slices) > 1 else None
    if len(slices) == len(planes):
        return [[same[0] for same in slices]], step, ()
    if not (orders := _time_order(slices)):
        raise InputError(UNEVEN)
    return orders[0], step, orders[1]


def _even_step(places: Array) -> Array:
    steps = np.diff(places, axis=0)
    usual = np.median(steps, axis=0)
    if np.linalg.norm(steps - usual, axis=1).max() > EVEN * np.linalg.norm(usual):
        raise InputError(UNEVEN)
    return steps.mean(axis=0)


def _cine_times(planes: Sequence[Plane]) -> Sequence[float] | None:
    """The seconds of each frame of a cine loop, by PS3.3 C.7.6.5. None if it is no such loop."""
    first, count = planes[0], len(planes)
    if (gaps := first.numbers("FrameTimeVector", count)) is not None:
        return list(np.cumsum(gaps) / 1000)
    if (gap := first.get("FrameTime")) is not None:
        return list(np.arange(count) * float(gap) / 1000)
    if rate := first.get("CineRate"):
        return list(np.arange(count) / float(rate))
    return () if first.get("FrameTimeVector") or first.get("RecommendedDisplayFrameRate") else None


def _time_order(slices: list[list[Plane]]) -> tuple[list[list[Plane]], Sequence[float]] | None:
    """Planes that share places as time points, with their seconds, if a time tells them apart."""
    counts = {len(same) for same in slices}
    if len(counts) > 1 or counts == {1}:
        return None
    for name in (*MILLISECONDS, "FrameAcquisitionDateTime", *TIME_ORDERS):
        stamps = [[_stamp(plane, name) for plane in same] for same in slices]
        if all(None not in each and len(set(each)) == len(each) for each in stamps):
            values = np.array(stamps, float)
            columns = [
                [same[at] for at in np.argsort(each)]
                for same, each in zip(slices, values, strict=True)
            ]
            times = () if name in TIME_ORDERS else np.sort(values).min(axis=0).tolist()
            return [list(point) for point in zip(*columns, strict=True)], times
    return None


def _stamp(plane: Plane, name: str) -> float | None:
    if (value := plane.get(name)) is None:
        return None
    if name.endswith("DateTime"):
        return float(library("pydicom").valuerep.DT(value).timestamp())
    return float(value) / 1000
