"""The pixels' size, the frames' times and the channels' names, in a TIFF that is not OME's."""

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


def stated_names(tiff: Any, series: Any) -> list[str]:
    """The channels' names, from the labels of ImageJ's first planes or of a QPTIFF's pages."""
    if tiff.is_qpi:
        notes = (page.aspage().description for page in series.pages)
        return [match[1] for note in notes if (match := re.search("<Name>(.*?)</Name>", note))]
    imagej = tiff.imagej_metadata or {}
    count, labels = imagej.get("channels", 1), imagej.get("Labels")
    if count < 2 or not isinstance(labels, list):
        return []
    names = [label.partition("\n")[0] for label in labels]
    # Labels that differ from slice to slice, such as Bio-Formats' "c:1/3 z:1/9", name no channel.
    is_by_channel = all(name == names[index % count] for index, name in enumerate(names) if name)
    return names[:count] if is_by_channel and not re.match(r"c:\d+/\d+", names[0]) else []
