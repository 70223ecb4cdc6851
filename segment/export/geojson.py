"""GeoJSON polygons with holes: in pixels, as QuPath takes them, or for a GeoTIFF in WGS 84."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from segment.export.labelled import Labelled
from segment.export.outlines import Polygon, outlines
from segment.image.source import Source
from segment.io.files import StagedPath


def _feature(name: int, pieces: list[Polygon], kind: str, role: str) -> dict[str, Any]:
    closed = [[np.vstack([ring, ring[:1]]).tolist() for ring in rings] for rings in pieces]
    geometry: dict[str, Any] = {"type": "MultiPolygon", "coordinates": closed}
    if len(closed) == 1:
        geometry = {"type": "Polygon", "coordinates": closed[0]}
    properties = {"label": name, "name": str(name), "objectType": role}
    classification = {"classification": {"name": kind}} if kind else {}
    return {"type": "Feature", "geometry": geometry, "properties": properties | classification}


def _placer(source: Source) -> Callable[[Polygon], list[Polygon]]:
    """What takes a polygon from pixels to the file's coordinates, where it may be several."""
    if source.geometry.kind != "geotiff":
        return lambda polygon: [polygon]
    from segment.export.wgs84 import ToEarth

    return ToEarth.of(source)


def write_geojson(stage: StagedPath, labelled: Labelled) -> None:
    """Write a feature for each region; in a time-lapse, for each frame that it is in."""
    place, classes = _placer(labelled.source), labelled.state.classes
    # QuPath measures and classifies detections, and is slow with more than a few annotations.
    role = "detection" if labelled.state.recipe.kind == "objects" else "annotation"
    with stage("regions.geojson").open("w") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for index, (frame, label, _, pieces) in enumerate(outlines(labelled)):
            placed = [part for piece in pieces for part in place(piece)]
            feature = _feature(label, placed, classes.get(label, ""), role)
            if labelled.source.is_timed:
                feature["properties"]["frame"] = frame
                feature["geometry"]["plane"] = {"c": -1, "z": 0, "t": frame}  # for QuPath
            file.write(f"{',' * bool(index)}\n{json.dumps(feature, separators=(',', ':'))}")
        file.write("\n]}\n")
