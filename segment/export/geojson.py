"""GeoJSON polygons with holes: in pixels, as QuPath takes them, or for a GeoTIFF in WGS 84."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from segment.export.labelled import Labelled
from segment.export.outlines import each_region, polygons, signed_area
from segment.image.source import Geometry
from segment.store.transaction import StagedPath

Array = np.ndarray


def _on_earth(rings: list[Array], convert: Callable[[Array], Array]) -> list[Array]:
    """RFC 7946 wants outer rings counter-clockwise, and holes clockwise."""
    points = convert(np.vstack(rings).astype(float)).round(9)
    points[:, 0] -= 360 * np.round((points[:, 0] - points[0, 0]) / 360)  # across the date line
    moved = np.split(points, np.cumsum([len(ring) for ring in rings[:-1]], dtype=int))
    return moved if signed_area(moved[0]) > 0 else [ring[::-1] for ring in moved]


def feature(name: int, pieces: list[list[Array]], kind: str = "") -> dict[str, Any]:
    closed = [[np.vstack([ring, ring[:1]]).tolist() for ring in rings] for rings in pieces]
    geometry: dict[str, Any] = {"type": "MultiPolygon", "coordinates": closed}
    if len(closed) == 1:
        geometry = {"type": "Polygon", "coordinates": closed[0]}
    properties = {"label": name, "name": str(name), "objectType": "annotation"}
    classification = {"classification": {"name": kind}} if kind else {}
    return {"type": "Feature", "geometry": geometry, "properties": properties | classification}


def placer(geometry: Geometry) -> Callable[[list[Array]], list[Array]]:
    """What takes a polygon's rings from pixels to the file's coordinates."""
    if geometry.kind != "geotiff":
        return list
    from segment.io.formats.geotiff import to_longitudes

    return partial(_on_earth, convert=to_longitudes(geometry))


def write_features(path: Path, features: Iterable[dict[str, Any]]) -> None:
    with path.open("w") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for index, each in enumerate(features):
            file.write(f"{',' * bool(index)}\n{json.dumps(each, separators=(',', ':'))}")
        file.write("\n]}\n")


def write_geojson(stage: StagedPath, labelled: Labelled) -> None:
    place = placer(labelled.source.geometry)
    features = (
        feature(
            name,
            [place([ring + corner for ring in rings]) for rings in polygons(inside)],
            labelled.classes.get(name, ""),
        )
        for name, inside, corner in each_region(labelled.segments)
    )
    write_features(stage("regions.geojson"), features)
