"""A zip of ImageJ ROIs, one for each region, or for each of its slices."""

import zipfile
from typing import Any

import numpy as np
import roifile

from segment.errors import InputError
from segment.export.labelled import Labelled
from segment.export.outlines import each_region, polygons
from segment.store.transaction import StagedPath

Array = np.ndarray

MOVE, LINE, CLOSE = 0, 1, 4  # the steps of a Java path
WIDEST = 60_000  # that ImageJ's 16-bit coordinates hold


def _roi(rings: list[Array], name: str, depth: int) -> Any:
    (left, top), (right, bottom) = np.vstack(rings).min(axis=0), np.vstack(rings).max(axis=0)
    box: dict[str, Any] = {
        "left": int(left),
        "top": int(top),
        "right": int(right),
        "bottom": int(bottom),
    }
    roi = roifile.ImagejRoi(name=name, position=depth, **box)
    if len(rings) == 1 and len(rings[0]) < 2**15:
        roi.roitype, roi.n_coordinates = roifile.ROI_TYPE.TRACED, len(rings[0])
        roi.integer_coordinates = (rings[0] - [left, top]).astype(np.int32)
        return roi
    paths = [
        np.append(np.column_stack([[MOVE] + [LINE] * (len(ring) - 1), ring]), CLOSE)
        for ring in rings
    ]
    roi.roitype, roi.multi_coordinates = (
        roifile.ROI_TYPE.RECT,
        np.concatenate(paths).astype(np.float32),
    )
    roi.shape_roi_size = len(roi.multi_coordinates)
    return roi


def write_rois(stage: StagedPath, labelled: Labelled) -> None:
    if max(labelled.source.shape) > WIDEST:
        raise InputError(f"ImageJ's ROIs reach to {WIDEST:,} pixels; export geojson instead")
    with zipfile.ZipFile(stage("rois.zip"), "w") as archive:
        for label, inside, corner in each_region(labelled.segments):
            planes = enumerate(inside, corner[2] + 1) if inside.ndim == 3 else [(0, inside)]
            for depth, plane in planes:
                if rings := [ring + corner[:2] for piece in polygons(plane) for ring in piece]:
                    name = f"{label}-{depth}" if depth else str(label)
                    content = _roi(rings, name, int(depth)).tobytes()
                    archive.writestr(zipfile.ZipInfo(f"{name}.roi"), content, zipfile.ZIP_DEFLATED)
