"""What FEI (Thermo Fisher) and Zeiss electron microscopes add to a TIFF: sizes, and a data bar."""

import re
from typing import Any

import numpy as np

from segment.image.units import Sizes, in_microns, metres_in

FEI_TAGS, FEI_XML_TAG, ZEISS_TAG = (34680, 34682), 34683, 34118
ZEISS_SCREEN = 1024  # the width in pixels for which "Pixel Size" is given
BAR_SHARE = 0.3  # of the rows, that a data bar may take
FRAME_LINE, FEW_TONES = 0.9, 0.85  # the shares of a bar's first row, and of all of it


def _fei(page: Any) -> dict[str, Any]:
    tags = (page.tags.valueof(code) for code in FEI_TAGS)
    return {name: part for tag in tags if isinstance(tag, dict) for name, part in tag.items()}


def _zeiss_store(zeiss: dict[str, Any]) -> list[int]:
    """The columns and rows that were scanned, or nothing."""
    return [int(side) for side in re.findall(r"\d+", str(zeiss.get("dp_image_store", "  ")[1]))]


def pixel_sizes(page: Any) -> Sizes:
    """In micrometres, so that a folder of several magnifications has one set of columns."""
    metres: dict[str, Any] = {}
    scan, zeiss = _fei(page).get("Scan", {}), page.tags.valueof(ZEISS_TAG)
    if "PixelWidth" in scan:
        metres = {"X": scan["PixelWidth"], "Y": scan.get("PixelHeight", scan["PixelWidth"])}
    elif found := re.search(
        r"<PixelSize>(.*?)</PixelSize>", str(page.tags.valueof(FEI_XML_TAG)), re.S
    ):
        sides = re.findall(r'<([XY]) unit="m"[^>]*>([-+.\deE]+)<', found[1])
        metres = {axis: float(size) for axis, size in sides}
    elif isinstance(zeiss, dict):
        size = _zeiss_length(zeiss, "ap_image_pixel_size")
        columns = (_zeiss_store(zeiss) or [ZEISS_SCREEN])[0]
        size = size or _zeiss_length(zeiss, "ap_pixel_size") * ZEISS_SCREEN / columns
        metres = dict.fromkeys("XY", size)
    numbers = {axis: size for axis, size in metres.items() if isinstance(size, float) and size > 0}
    return {axis: in_microns(size) for axis, size in numbers.items()}


def _zeiss_length(zeiss: dict[str, Any], key: str) -> float:
    """In metres, or 0. tifffile gives a title, a number and a unit."""
    entry = zeiss.get(key, ())
    return float(entry[1] * (metres_in(entry[2]) or 0)) if len(entry) == 3 else 0.0


def data_bar(page: Any) -> int | None:
    """The first row of the bar of text under the picture, if there is one."""
    fei, zeiss = _fei(page), page.tags.valueof(ZEISS_TAG)
    rows, columns = page.imagelength, page.imagewidth
    scanned = fei.get("Image", {})
    if isinstance(scanned.get("ResolutionY"), int):
        top = scanned["ResolutionY"] if scanned.get("ResolutionX", columns) == columns else rows
    elif isinstance(height := fei.get("PrivateFei", {}).get("DatabarHeight"), int):
        top = rows - height
    elif isinstance(zeiss, dict):
        store = _zeiss_store(zeiss)
        is_added = len(store) == 2 and store[0] == columns and store[1] < rows
        top = store[1] if is_added else _drawn_bar(page)
    else:
        return None
    return top if 0 < top < rows else None


def _drawn_bar(page: Any) -> int:
    """Zeiss draws its bar over the picture and records no place for it, so it is found by its look.

    It starts with a straight line across the picture. Below that is text, in very few tones.
    """
    rows = page.imagelength
    first = int(rows * (1 - BAR_SHARE))
    pixels = page.asarray()
    pixels = pixels.max(axis=page.axes.index("S")) if "S" in page.axes else pixels
    for top in range(max(first, 1), rows - 2):
        line = pixels[top] == np.median(pixels[top])
        if line.mean() < FRAME_LINE or np.mean(pixels[top] != pixels[top - 1]) < 0.5:
            continue
        below = pixels[top:]
        counts = np.sort(np.unique(below, return_counts=True)[1])
        has_text = (np.count_nonzero(below[:, 1:] != below[:, :-1], axis=1) > 4).any()
        if has_text and counts[-4:].sum() >= FEW_TONES * below.size:
            return top
    return int(rows)
