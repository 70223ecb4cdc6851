"""A zip of ImageJ ROIs, one for each region in each of its slices and frames."""

import zipfile
from typing import Any

import numpy as np
import roifile

from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.export.labelled import Labelled
from segment.export.outlines import outlines
from segment.io.files import StagedPath

MOVE, LINE, CLOSE = 0, 1, 4  # the steps of a Java path
WIDEST = 60_000  # that ImageJ's 16-bit coordinates hold


def _roi(rings: list[Array], name: str, position: dict[str, Any]) -> Any:
    points = np.vstack(rings)
    left, top, right, bottom = np.r_[points.min(axis=0), points.max(axis=0)].tolist()
    box: dict[str, Any] = {"left": left, "top": top, "right": right, "bottom": bottom}
    roi = roifile.ImagejRoi(name=name, **position, **box)
    if len(rings) == 1 and len(rings[0]) < 2**15:
        roi.roitype, roi.n_coordinates = roifile.ROI_TYPE.TRACED, len(rings[0])
        roi.integer_coordinates = (rings[0] - [left, top]).astype(np.int32)
        return roi
    paths = [
        np.append(np.column_stack([[MOVE] + [LINE] * (len(ring) - 1), ring]), CLOSE)
        for ring in rings
    ]
    roi.roitype = roifile.ROI_TYPE.RECT
    roi.multi_coordinates = np.concatenate(paths).astype(np.float32)
    roi.shape_roi_size = len(roi.multi_coordinates)
    return roi


def write_rois(stage: StagedPath, labelled: Labelled) -> None:
    source = labelled.source
    if max(source.space) > WIDEST:
        raise InputError(f"ImageJ's ROIs reach to {WIDEST:,} pixels; export geojson instead")
    with zipfile.ZipFile(stage("rois.zip"), "w") as archive:
        for frame, label, depth, pieces in outlines(labelled):
            # ImageJ counts from 1: by one number in a plain stack, and by three in a hyperstack.
            places = [frame + 1] * source.is_timed + [depth + 1] * (len(source.space) == 3)
            position = {"position": sum(places)}
            if len(places) == 2:
                position = {"t_position": frame + 1, "z_position": depth + 1}
            name = "-".join(map(str, [label, *places]))
            roi = _roi([ring for piece in pieces for ring in piece], name, position)
            archive.writestr(zipfile.ZipInfo(f"{name}.roi"), roi.tobytes(), zipfile.ZIP_DEFLATED)
