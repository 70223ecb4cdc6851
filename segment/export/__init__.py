"""The tables of exports and of data sets. They need no numeric library, and load writers on use."""

from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from segment.errors import InputError, check_choice
from segment.support import require, supports


@dataclass(frozen=True)
class Export:
    """A kind of file that is made from a result.

    Attributes
    ----------
    title : str
        Its name in the explorer.
    writer : str
        "module:function" within this folder. It takes a `StagedPath` and a `Labelled` image;
        for a data set, an iterable of those and a function that adds each one's picture.
    parts : tuple of str
        The endings of its files' names. One that ends in "/" is a folder of numbered pictures.
    ability : str
        What a result must support for it, as `segment.support` names that.
    needs_pixels : bool
        Whether it cannot be made without the image.
    """

    title: str
    writer: str
    parts: tuple[str, ...] = ()
    ability: str = ""
    needs_pixels: bool = False

    def write(self, *arguments: Any, **options: Any) -> Any:
        return resolve_name(f"{__name__}.{self.writer}")(*arguments, **options)

    def suits(self, kinds: Sequence[str]) -> bool:
        return not self.ability or supports(self.ability, *kinds)


# Every result has these. The formats' table decides the labels' files.
ALWAYS = {
    "labels": Export("Labels", "pictures:write_labels"),
    "overlay": Export("Overlay", "pictures:write_overlay", ("overlay.png", "overlay.gif")),
}
EXPORTS = {
    "boundaries": Export(
        "Boundary strengths",
        "pictures:write_boundaries",
        ("boundaries.png", "boundaries.tif"),
        "boundaries",
    ),
    "masks": Export("A mask for each region", "pictures:write_masks", ("masks/",)),
    "cutouts": Export(
        "A layer for each region", "pictures:write_cutouts", ("cutouts/",), "plane", True
    ),
    "csv": Export("Table of measures (CSV)", "table:write_table", ("regions.csv",), "", True),
    "coco": Export("COCO", "coco:write_coco", ("coco.json",), "plane"),
    "geojson": Export("GeoJSON", "geojson:write_geojson", ("regions.geojson",), "plane"),
    "rois": Export("ImageJ ROIs", "rois:write_rois", ("rois.zip",)),
}
DATASETS = {
    "coco": Export("COCO data set", "datasets:write_coco"),
    "coco-polygons": Export("COCO data set, as polygons", "datasets:write_coco_polygons"),
    "yolo": Export("YOLO data set", "datasets:write_yolo"),
    "labelme": Export("LabelMe data set", "datasets:write_labelme"),
}
# Its writer takes whole results, and the function that numbers their classes.
CLASS_MAPS = Export("Class numbers", "class_maps:write_class_maps")
# One file for many results. Its writer takes a path and entries, and returns the objects' number.
TABLES = {
    "csv": Export("Table of all objects", "gathered:write_objects", ("objects.csv",), "", True),
    "counts": Export("Table of counts", "gathered:write_counts", ("counts.csv",)),
}


def check_exports(names: Sequence[str], kinds: Sequence[str]) -> None:
    """Refuse an export that does not exist, or that a result of these kinds cannot have."""
    for name in names:
        check_choice(name, EXPORTS, "export")
        try:
            if ability := EXPORTS[name].ability:
                require(ability, *kinds)
        except InputError as error:
            others = ", ".join(other for other, each in EXPORTS.items() if each.suits(kinds))
            raise InputError(f"no {name} export, as {error}. It has {others}") from None
