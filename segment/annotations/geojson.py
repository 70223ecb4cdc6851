"""GeoJSON from QuPath, in pixels, and from QGIS, in a map's coordinates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from segment.annotations.annotated import NO_AREA, Annotated, Drawing, Region, Search
from segment.annotations.finding import images_for_all
from segment.errors import warn
from segment.image.shapes import area_of
from segment.image.source import Source
from segment.io.drawn import ElsewhereError, areas_of, lines_of, on_image, plane_start
from segment.io.geojson import DETECTIONS, Layer, class_names, is_geojson, read_geojson
from segment.io.text import as_whole, json_value


def holds(path: Path) -> bool:
    return path.suffix.lower() == ".geojson" or is_geojson(json_value(path))


def read(files: Sequence[Path], search: Search) -> Iterator[Annotated]:
    for file in files:
        images = images_for_all(file, search) if len(files) == 1 else []
        if len(images) < 2:
            draw = partial(_draw, partial(read_geojson, file), search, False)
            yield Annotated(file, draw, str(images[0]) if images else "")
            continue
        draw = partial(_draw, cache(partial(read_geojson, file)), search, True)
        yield from (Annotated(file, draw, str(each), is_optional=True) for each in images)


def _draw(read: Callable[[], Layer], search: Search, is_shared: bool, source: Source) -> Drawing:
    """A layer that `is_shared` by several images is for those that are maps, and lie under it."""
    layer = read()
    names = class_names(layer.features, search.class_field, "choose one with --class-field")
    if is_shared and source.geometry.kind != "geotiff":
        raise ElsewhereError("no image has its name; name the one that it is for with --images")
    features = on_image(layer, source, needs_place=is_shared)
    are_objects = any(each.role in DETECTIONS for each in features)
    has_areas = any(each.polygons for each in features)
    regions = []
    for feature, name in zip(features, names, strict=True):
        if has_areas and feature.paths:
            warn(NO_AREA)
        if are_objects and feature.role not in DETECTIONS and not name:
            warn("annotations with no class are left out, as there are detections")
        elif feature.polygons or not has_areas:
            spans = areas_of(feature, source) if has_areas else lines_of(feature.paths, source)
            if area_of(spans) or not is_shared:
                spans = spans + plane_start(feature.plane, source)
                regions.append(Region(spans, name, feature.label))
    if is_shared and not regions:
        raise ElsewhereError("nothing in it lies on any of the maps")
    search.classes |= {name: as_whole(name) or None for name in sorted(set(names)) if name}
    drawing = Drawing.of(regions, source.shape)
    if are_objects:
        return replace(drawing, are_objects=True)
    # Areas that were drawn by class are mostly samples of it.
    is_partial = any(names) and not all(each.label for each in features)
    return replace(drawing, are_objects=False if is_partial else None, is_partial=is_partial)
