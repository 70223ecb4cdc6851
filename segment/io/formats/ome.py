"""OME-XML: which image a file of a set belongs to, and how large its pixels are.

tifffile assembles the planes. It is shown one image alone, so that it opens no other's files.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import tifffile

from segment.errors import InputError
from segment.image.units import Sizes, in_seconds, seconds
from segment.io.formats import is_ome_xml
from segment.io.raster import ReadOptions

ASIDES = re.compile(r"(thumbnail|label|macro|overview|preview)( image)?", re.IGNORECASE)


@dataclass(frozen=True)
class Described:
    """The `xml` of one image, whose first plane is in `file`, and the other files that it took."""

    xml: str
    file: Path
    companions: tuple[Path, ...]
    sizes: Sizes
    interval: float | None
    times: Sequence[float] = ()
    channel_names: Sequence[str] = ()


def _holder(path: Path, own: Element) -> tuple[Element, list[Path]]:
    """The whole metadata, which a file of a set may leave to another."""
    if (pointer := own.find("{*}BinaryOnly")) is None:
        return own, []
    other = path.with_name(Path(pointer.attrib["MetadataFile"]).name)
    if not other.is_file():
        raise InputError(f"its metadata is in {other.name}, which is missing")
    with open(other, "rb") as file:
        if is_ome_xml(other, file.read(4096)):
            return ElementTree.parse(other).getroot(), [other]
    with tifffile.TiffFile(other) as tiff:
        return ElementTree.fromstring(tiff.ome_metadata or ""), [other]


def describe_image(path: Path, xml: str | bytes, options: ReadOptions) -> Described | None:
    """The chosen image, or else the one that this file holds. None if it tells of no planes."""
    own = ElementTree.fromstring(xml)
    root, companions = _holder(path, own)
    images = [each for each in root.findall("{*}Image") if each.find(".//{*}TiffData") is not None]
    images = [each for each in images if not ASIDES.fullmatch(each.get("Name", ""))] or images
    if not images:
        return None

    def files_of(image: Element) -> list[Path]:
        links = [each.find("{*}UUID") for each in image.iterfind(".//{*}TiffData")]
        return [
            path
            if link is None or link.text == own.get("UUID")
            else path.parent / link.get("FileName", path.name)
            for link in links
        ]

    here = [image for image in images if path in files_of(image)]
    image = (
        here[0]
        if len(here) == 1 and options.series is None
        else images[options.pick_series(len(images))]
    )
    files = list(dict.fromkeys(files_of(image)))
    if missing := [file.name for file in files if not file.is_file()]:
        raise InputError(
            f"{len(missing)} of its set's {len(files)} files are missing: {missing[0]}"
        )
    for other in root.findall("{*}Image"):
        if other is not image:
            root.remove(other)
    first = path if path in files else files[0]
    root.set("UUID", own.get("UUID", "") if first == path else "")
    pixels = image.findall("{*}Pixels")[0].attrib
    sizes = {
        axis: (float(pixels[key]), pixels.get(f"{key}Unit", "µm"))
        for axis in "ZYX"
        if (key := f"PhysicalSize{axis}") in pixels
    }
    interval = seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
    others = tuple(file for file in (*companions, *files) if file != path)
    xml = ElementTree.tostring(root, "unicode")
    names = [
        each.get("Name") or each.get("Fluor", "") for each in image.iterfind("{*}Pixels/{*}Channel")
    ]
    return Described(xml, first, others, sizes, interval, _times(image), names)


def _times(image: Element) -> list[float]:
    """When each time point began, in seconds: the earliest `DeltaT` of its planes."""
    found: dict[int, list[float]] = defaultdict(list)
    for plane in image.iterfind("{*}Pixels/{*}Plane[@DeltaT]"):
        time = float(plane.attrib["DeltaT"]) * in_seconds(plane.get("DeltaTUnit", "s"))
        found[int(plane.get("TheT", 0))].append(time)
    return [min(found[frame]) for frame in sorted(found)]
