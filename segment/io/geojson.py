"""Reads GeoJSON, as QuPath and QGIS save it: its features, their classes, and its system."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.io.text import as_name, as_points, as_whole, read_json

# How deeply each kind of geometry nests its lists of points.
DEPTHS = {
    "Point": 0,
    "MultiPoint": 1,
    "LineString": 1,
    "MultiLineString": 2,
    "Polygon": 2,
    "MultiPolygon": 3,
}
KINDS = ("FeatureCollection", "Feature", "GeometryCollection", *DEPTHS)
# The attributes that hold a class, best first, in lower case and without spaces or underscores.
CLASS_FIELDS = ("classification", "classname", "class", "category", "label", "classid")
ROW_NUMBERS = ("fid", "ogcfid", "objectid", "gid", "uuid", "id")
NOT_CLASSES = ("stroke", "fill", "markercolor", "markersize", "markersymbol", "layer", "path")
DETECTIONS = ("detection", "cell", "PathDetectionObject", "PathCellObject")
SYSTEM = re.compile(r"(EPSG|ESRI|OGC|IGNF)[:/]+(?:[\d.]*[:/])?(\w+)\Z", re.IGNORECASE)


@dataclass(frozen=True)
class Feature:
    """One object that was drawn.

    Attributes
    ----------
    polygons : list of lists of (n, 2) arrays
        For each part, its outer ring and its holes.
    paths : list of (n, 2) arrays
        Its lines. A point is a line of one point.
    role : str
        QuPath's type of object, such as "annotation", or "" if another program drew it.
    plane : (frame, slice) or None
    """

    polygons: list[list[Array]]
    paths: list[Array]
    properties: Mapping[str, Any] = field(default_factory=dict)
    role: str = ""
    plane: tuple[int, int] | None = None

    @property
    def point_lists(self) -> list[Array]:
        return [*(ring for rings in self.polygons for ring in rings), *self.paths]

    @property
    def label(self) -> int:
        """The region's number, if it is one of our own exports, and else 0."""
        return (as_whole(self.properties.get("label")) or 0) if self.role else 0


@dataclass(frozen=True)
class Layer:
    """A file's features, and the authority and code of the coordinate `system` that it names."""

    features: list[Feature]
    system: tuple[str, str] | None


def is_geojson(content: Any) -> bool:
    """Whether a JSON value is GeoJSON, or the plain list of features that QuPath may write."""
    first = content[0] if isinstance(content, list) and content else content
    return isinstance(first, dict) and first.get("type") in KINDS


def read_geojson(path: Path) -> Layer:
    """Read a file's features. Those that have no geometry are left out."""
    content = read_json(path)
    if content != [] and not is_geojson(content):
        raise InputError("not GeoJSON: it has no features")
    whole = {"features": content} if isinstance(content, list) else content
    listed = whole.get("features") if whole.get("type", KINDS[0]) == KINDS[0] else [whole]
    if not isinstance(listed, list):
        raise InputError('its "features" are not a list')
    features = []
    for number, each in enumerate(listed, 1):
        try:
            features.append(_feature(each, f"feature {number}"))
        except (TypeError, KeyError, AttributeError) as error:
            raise InputError(f"feature {number} is not as GeoJSON defines one") from error
    return Layer([each for each in features if each.point_lists], _system(whole.get("crs")))


def _feature(content: Any, what: str) -> Feature:
    geometry = content if content.get("type") in KINDS[2:] else content["geometry"] or {}
    properties = dict(content.get("properties") or {})
    polygons, paths = [], []
    for kind, coordinates in _geometries(geometry, what):
        if kind.endswith("Polygon"):
            for part in coordinates if DEPTHS[kind] == 3 else [coordinates]:
                polygons.append([as_points(ring, what) for ring in part if ring])
        elif kind.endswith("Point"):
            paths += list(as_points(coordinates if DEPTHS[kind] else [coordinates], what)[:, None])
        else:
            lines = coordinates if DEPTHS[kind] == 2 else [coordinates]
            paths += [as_points(line, what) for line in lines if line]
    role = properties.get("objectType") or properties.get("object_type") or ""
    if str(content.get("id")).startswith("Path") and "isLocked" in properties:  # QuPath 0.2
        role = content["id"]
    stated = geometry.get("plane")
    plane = (as_whole(stated.get("t")) or 0, as_whole(stated.get("z")) or 0) if stated else None
    return Feature(list(filter(None, polygons)), paths, properties, str(role), plane)


def _geometries(geometry: Any, what: str) -> Iterator[tuple[str, Any]]:
    if not geometry:
        return
    if geometry["type"] == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _geometries(part, what)
    elif geometry["type"] not in DEPTHS:
        raise InputError(f"{what} has the unknown type {geometry['type']!r}")
    elif geometry["coordinates"]:
        yield geometry["type"], geometry["coordinates"]


def _system(member: Any) -> tuple[str, str] | None:
    """Only a code is taken from the file, as GDAL would follow a link or a path."""
    if not member:
        return None
    properties = member.get("properties") if isinstance(member, dict) else {"name": member}
    properties = properties if isinstance(properties, dict) else {}
    name = str(properties.get("name") or f"EPSG:{properties.get('code', '')}").strip()
    if not (found := SYSTEM.search(name)):
        raise InputError(f"its crs is not a code such as EPSG:32633, but {member}")
    return found[1].upper(), found[2].upper()


def class_names(features: Sequence[Feature], chosen: str | None, advice: str) -> list[str]:
    """Each feature's class, or "".

    It is in the attribute that is `chosen`, or in one that is named as classes are, or else in
    the only one that could hold classes. If several could, the error ends with the `advice`.
    """
    fields = list(dict.fromkeys(name for each in features for name in each.properties))
    if chosen is not None and features and chosen not in fields:
        raise InputError(f"it has no attribute “{chosen}”, only: {', '.join(fields) or 'none'}")
    if chosen is None and any(each.role for each in features):
        chosen = "classification"
    columns = {name: [_text(each.properties.get(name)) for each in features] for name in fields}
    if chosen is None:
        filled = {name: values for name, values in columns.items() if any(values)}
        chosen = _class_field(filled, advice)
    return columns.get(chosen, [""] * len(features))


def _text(value: Any) -> str:
    """An attribute as text. QuPath's classification has a name, or those of its levels."""
    if isinstance(value, dict):
        value = value.get("name") or value.get("names")
    return ": ".join(map(as_name, value)) if isinstance(value, list) else as_name(value)


def _class_field(columns: Mapping[str, list[str]], advice: str) -> str:
    bare = {re.sub(r"[\W_]", "", name).casefold(): name for name in columns}
    if known := [bare[name] for name in CLASS_FIELDS if name in bare]:
        return known[0]
    others = [
        name
        for key, name in bare.items()
        if key not in ROW_NUMBERS + NOT_CLASSES and not _are_measures(columns[name])
    ]
    repeating = [name for name in others if 1 < len(set(columns[name])) < len(columns[name])]
    if len(others) > 1 and len(repeating) != 1:
        raise InputError(f"the class may be in any of the attributes {', '.join(others)}; {advice}")
    if others:
        return (repeating or others)[0]
    # A new layer in QGIS has the one attribute "id", in which people often put the class.
    ids = list(filter(None, columns.get(bare.get("id", ""), [])))
    return bare["id"] if len(set(ids)) < len(ids) else ""


def _are_measures(values: list[str]) -> bool:
    return any(re.fullmatch(r"-?\d*\.\d+(e[-+]?\d+)?", value) for value in values)
