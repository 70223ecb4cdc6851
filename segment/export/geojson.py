"""GeoJSON polygons with holes: in pixels, as QuPath takes them, or for a GeoTIFF in WGS 84."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from segment._runtime.arrays import Array
from segment.export.labelled import Labelled
from segment.export.outlines import outlines, signed_area
from segment.image.source import Geometry
from segment.io.files import StagedPath


def _on_earth(rings: list[Array], convert: Callable[[Array], Array]) -> list[Array]:
    """RFC 7946 wants outer rings counter-clockwise, and holes clockwise."""
    points = convert(np.vstack(rings).astype(float)).round(9)
    points[:, 0] -= 360 * np.round((points[:, 0] - points[0, 0]) / 360)  # across the date line
    moved = np.split(points, np.cumsum([len(ring) for ring in rings[:-1]], dtype=int))
    return moved if signed_area(moved[0]) > 0 else [ring[::-1] for ring in moved]


def _feature(name: int, pieces: list[list[Array]], kind: str = "") -> dict[str, Any]:
    closed = [[np.vstack([ring, ring[:1]]).tolist() for ring in rings] for rings in pieces]
    geometry: dict[str, Any] = {"type": "MultiPolygon", "coordinates": closed}
    if len(closed) == 1:
        geometry = {"type": "Polygon", "coordinates": closed[0]}
    properties = {"label": name, "name": str(name), "objectType": "annotation"}
    classification = {"classification": {"name": kind}} if kind else {}
    return {"type": "Feature", "geometry": geometry, "properties": properties | classification}


def _placer(geometry: Geometry) -> Callable[[list[Array]], list[Array]]:
    """What takes a polygon's rings from pixels to the file's coordinates."""
    if geometry.kind != "geotiff":
        return list
    from segment.io.formats.geotiff import to_longitudes

    return partial(_on_earth, convert=to_longitudes(geometry))


def write_geojson(stage: StagedPath, labelled: Labelled) -> None:
    """Write a feature for each region; in a time-lapse, for each frame that it is in."""
    place, classes = _placer(labelled.source.geometry), labelled.state.classes
    with stage("regions.geojson").open("w") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for index, (frame, label, _, pieces) in enumerate(outlines(labelled)):
            feature = _feature(label, list(map(place, pieces)), classes.get(label, ""))
            if labelled.source.is_timed:
                feature["properties"]["frame"] = frame
                feature["geometry"]["plane"] = {"c": -1, "z": 0, "t": frame}  # for QuPath
            file.write(f"{',' * bool(index)}\n{json.dumps(feature, separators=(',', ':'))}")
        file.write("\n]}\n")
