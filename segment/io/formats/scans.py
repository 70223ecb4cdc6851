"""What NIfTI, NRRD and DICOM share: a place in the scanner, and labels that have it too."""

from typing import Any

import numpy as np

from segment._runtime.arrays import Array
from segment.errors import needs
from segment.image.source import Geometry, Source
from segment.io.write import WindowedArray

TO_RAS = np.array([[-1.0], [-1], [1]])  # from left, posterior and superior; and back


def library(name: str) -> Any:
    return needs(name, "medical", "NIfTI, NRRD and DICOM need")


def geometry_of(kind: str, matrix: Array, size: tuple[int, ...], **more: Any) -> Geometry:
    """From the 3 × 4 `matrix` that takes a voxel's x, y, z and 1 to left, posterior and superior.

    `size` has x first. Of `more`, `unit` is the matrix's, `is_placed` is false if the file states
    no place, and `header` has the fields that its labels copy.
    """
    spacing = np.linalg.norm(matrix[:, :3], axis=0)
    place = {
        "size": [int(side) for side in size],
        "origin": matrix[:, 3].tolist(),
        "spacing": spacing.tolist(),
        "direction": (matrix[:, :3] / np.where(spacing > 0, spacing, 1)).ravel().tolist(),
    }
    return Geometry(kind, place | more)


def heights(steps: Array) -> list[float]:
    """The length of each column at right angles to those before it.

    Their product is a voxel's volume, also where the slices are sheared.
    """
    return list(np.abs(np.diag(np.linalg.qr(steps, mode="r"))).tolist())


def as_volumes(array: WindowedArray, source: Source) -> Array:
    """A map of a scan with x first, and any frames on a fourth axis."""
    values = np.zeros(source.shape, array.dtype)
    for block in array.filled:
        values[block] = array.read(block)
    size = source.geometry.place["size"]
    if values.size == np.prod(size):
        return values.T.reshape(size, order="F")
    return values.T.reshape(*[*size, 1][:3], -1, order="F")
