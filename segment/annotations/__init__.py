"""Reads other programs' annotations into results. This is the table of their formats."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class AnnotationFormat:
    """A kind of annotation file, which has a module of the same name in this folder.

    The module's `holds(path)` tells whether a file is of this kind. Its `read(files, search)`
    yields an `Annotated` for each image, and tells the `Search` of the files that it cannot read.

    Attributes
    ----------
    title : str
        Its name in messages.
    module : str
    is_picture : bool
        Whether its files are pictures. Those count only in a folder that has no other kind.
    """

    title: str
    module: str
    is_picture: bool = False

    def function(self, name: str) -> Callable[..., Any]:
        return resolve_name(f"{__name__}.{self.module}:{name}")


FORMATS = {
    "coco": AnnotationFormat("COCO", "coco"),
    "labelme": AnnotationFormat("LabelMe", "labelme"),
    "yolo": AnnotationFormat("YOLO", "yolo"),
    "geojson": AnnotationFormat("GeoJSON", "geojson"),
    "rois": AnnotationFormat("ImageJ ROIs", "rois"),
    "masks": AnnotationFormat("a mask for each object", "object_masks", is_picture=True),
    "labels": AnnotationFormat("label images", "label_images", is_picture=True),
}
