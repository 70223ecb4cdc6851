"""The size of the pixels and the times of the frames, in a TIFF that is not OME's."""

import math
import re
from collections.abc import Sequence
from typing import Any

from tifffile import RESUNIT

from segment.image.units import Sizes, in_microns, seconds, unescaped
from segment.io.formats import sem

MICRONS_IN = {
    RESUNIT.INCH: 25_400,
    RESUNIT.CENTIMETER: 10_000,
    RESUNIT.MILLIMETER: 1000,
    RESUNIT.MICROMETER: 1,
}
COARSEST_PIXEL = 10  # µm; a plain TIFF's coarser resolution is for printing
TIFFFILES_IMAGEJ = "1.11a"  # the version of ImageJ that tifffile's files claim


def stated_sizes(tiff: Any, page: Any) -> Sizes:
    """Of the image that starts at this page. A slide's overview and its scan each have theirs."""
    across, down = (1 / each if each else 0 for each in page.resolution)
    if tiff.is_imagej:
        return _of_imagej(tiff.imagej_metadata or {}, across, down)
    if tiff.is_lsm:
        return {axis: in_microns(tiff.lsm_metadata[f"VoxelSize{axis}"]) for axis in "XYZ"}
    if tiff.is_svs and (found := re.search(r"\|MPP = ([\d.]+)", page.description)):
        return dict.fromkeys("XY", (float(found[1]), "um"))
    if sizes := sem.pixel_sizes(page):
        return sizes
    microns = MICRONS_IN.get(page.resolutionunit, math.inf)
    if across and across * microns <= COARSEST_PIXEL:
        return {"X": (across * microns, "um"), "Y": (down * microns, "um")}
    return {}


def _of_imagej(metadata: dict[str, Any], across: float, down: float) -> Sizes:
    unit = unescaped(metadata.get("unit", ""))
    sizes = {"X": across, "Y": down}
    if "spacing" in metadata:
        sizes["Z"] = abs(float(metadata["spacing"]))
    elif unit and metadata.get("ImageJ") != TIFFFILES_IMAGEJ:
        sizes["Z"] = 1  # which ImageJ itself writes by leaving it out
    return {
        axis: (size, unescaped(metadata.get(f"{axis.lower()}unit", unit)))
        for axis, size in sizes.items()
    }


def stated_times(tiff: Any) -> tuple[float | None, Sequence[float]]:
    """The interval and each frame's stamp, in seconds, as far as they are stated."""
    if tiff.is_lsm:
        return None, tiff.lsm_metadata.get("TimeStamps", ())
    imagej = tiff.imagej_metadata or {}
    return seconds(imagej.get("finterval"), unescaped(imagej.get("tunit", "s"))), ()
