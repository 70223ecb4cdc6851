"""Label files and pictures. Each is signed, so that a later batch does not take it as input."""

import math
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

import numpy as np
import PIL.Image

from segment.about import DISTRIBUTION
from segment.image.source import Image
from segment.io.png import write_png
from segment.store.transaction import StagedPath

PREVIEW_SIDE = 1200


def picture(
    path: Path,
    pixels: np.ndarray,
    profile: bytes | None = None,
    texts: Mapping[str, str] | None = None,
) -> None:
    write_png(path, pixels, {"Software": DISTRIBUTION, **(texts or {})}, profile)


def preview(pixels: np.ndarray) -> bytes:
    """A PNG small enough for a notebook."""
    buffer, small = BytesIO(), PIL.Image.fromarray(pixels)
    small.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
    small.save(buffer, "PNG")
    return buffer.getvalue()


def _tiff(path: Path, values: np.ndarray, image: Image) -> None:
    from segment.io.formats.tiff_out import write_tiff

    write_tiff(path, values, image)


def _medical(path: Path, values: np.ndarray, image: Image) -> None:
    from segment.io.formats.medical import write_medical

    write_medical(path, values, image.geometry)


def _zarr(path: Path, values: np.ndarray, image: Image) -> None:
    from segment.io.formats.ome_zarr import write_labels

    write_labels(path, values, image)


# The suffix and the writer of labels that keep their place, for each kind of world.
IN_WORLD = {
    "tiff": ("tif", _tiff),
    "geotiff": ("tif", _tiff),
    "nifti": ("nii.gz", _medical),
    "nrrd": ("nrrd", _medical),
    "zarr": ("ome.zarr", _zarr),
}


def _fits_png(values: np.ndarray) -> bool:
    return values.ndim == 2 and values.itemsize <= 2


def array(stage: StagedPath, part: str, values: np.ndarray, image: Image) -> None:
    """Values over the image, as a PNG where that can hold them."""
    if _fits_png(values):
        picture(stage(f"{part}.png"), values)
    else:
        _tiff(stage(f"{part}.tif"), values, image)


def labels(stage: StagedPath, values: np.ndarray, image: Image) -> None:
    """As a PNG where that can hold them, and in the input's own format if it has a place."""
    kind = image.geometry.kind
    is_placed = kind and (kind != "tiff" or image.is_calibrated)
    is_placed = (
        is_placed and math.prod(image.geometry.place.get("size", values.shape)) == values.size
    )
    if _fits_png(values) or not is_placed:
        array(stage, "labels", values, image)
    if is_placed:
        suffix, writer = IN_WORLD[kind]
        writer(stage(f"labels.{suffix}"), values, image)


def boundaries(stage: StagedPath, strength: np.ndarray, image: Image) -> None:
    array(stage, "boundaries", np.rint(strength * 255).astype(np.uint8), image)
