"""Lays the features of a GeoJSON file on an image, and reads them as strokes or as a mask."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from segment._runtime.arrays import Array, size_text
from segment.errors import InputError, warn
from segment.image.runs import Runs
from segment.image.shapes import area_of, joined, line_spans, painted, polygon_spans
from segment.image.source import Source
from segment.image.windows import Window
from segment.io.formats.map_grid import MapGrid
from segment.io.geojson import Feature, Layer, class_names, read_geojson
from segment.io.opening import reading
from segment.io.raster import Raster
from segment.io.text import as_name, as_whole

WGS84 = ("OGC", "CRS84")
DEGREES = (180, 90)
QUPATH_DECIMALS = 2


class ElsewhereError(InputError):
    """None of the features lies on the image."""


def on_image(layer: Layer, source: Source, needs_place: bool = False) -> list[Feature]:
    """The features in the image's pixels. An `ElsewhereError` says why none lies on it.

    If they `needs_place` on a map, their coordinates are not tried as pixels.
    """
    lists = [points for each in layer.features for points in each.point_lists]
    if not lists:
        return []
    points = np.concatenate(lists)
    starts = np.cumsum([0, *map(len, lists[:-1])])
    size, moves = source.space[:-3:-1], _repeats(source)

    def lands(pixels: Array) -> bool:
        low, high = np.fmin.reduceat(pixels, starts), np.fmax.reduceat(pixels, starts)
        overlaps = ((high + move > 0) & (low + move < size) for move in moves)
        return any(each.all(axis=1).any() for each in overlaps)

    is_map = source.geometry.kind == "geotiff"
    readings = _on_map(layer, points, source) if is_map else _on_picture(layer, points)
    readings = [each for each in readings if not needs_place or each is not points]
    if (pixels := next(filter(lands, readings), None)) is None:
        (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
        cause = f"its x runs from {left:.7g} to {right:.7g} and y from {top:.7g} to {bottom:.7g}"
        if is_map:
            advice = "" if layer.system else '; if they are in another system, name it as "crs"'
            raise ElsewhereError(f"nothing in it lies on the map: {cause}{advice}")
        image = f"the image, which is {size_text(source.space)} pixels and has no place on a map"
        raise ElsewhereError(f"nothing in it lies on {image}: {cause}")
    parts = (part[~np.isnan(part[:, 0])] for part in np.split(pixels, starts[1:]))
    placed = []
    for feature in layer.features:
        polygons = [[next(parts) for _ in rings] for rings in feature.polygons]
        paths = [next(parts) for _ in feature.paths]
        polygons = [[ring + move for ring in rings] for rings in polygons for move in moves]
        paths = [path + move for path in paths for move in moves]
        placed.append(replace(feature, polygons=polygons, paths=paths))
    return placed


def _repeats(source: Source) -> list[Array]:
    """The moves in pixels under which places stay the same: a map in degrees may pass ±180°."""
    if source.geometry.kind == "geotiff":
        grid = MapGrid.of(source.geometry)
        corners = grid.places(np.array([[0, 0], source.space[:-3:-1]]))
        if grid.turn is not None and np.abs(corners[:, 0]).max() > DEGREES[0]:
            return [-grid.turn, np.zeros(2), grid.turn]
    return [np.zeros(2)]


def _are_rounded(points: Array) -> bool:
    """Whether points have as few decimals as pixels do, and longitudes and latitudes do not."""
    return bool(np.allclose(points, points.round(QUPATH_DECIMALS), rtol=0, atol=1e-10))


def _on_picture(layer: Layer, points: Array) -> list[Array]:
    """The ways to read points on a plain picture. QGIS hangs one below its x axis."""
    is_tiny = np.all(np.abs(points) <= DEGREES) and np.ptp(points, axis=0).max() < 2
    if is_tiny and not _are_rounded(points):  # these are degrees, which fit in most images
        return []
    is_below = np.median(points[:, 1]) < 0 and not any(each.role for each in layer.features)
    if is_below:
        return [points * [1, -1]]
    return [] if layer.system else [points]


def _on_map(layer: Layer, points: Array, source: Source) -> list[Array]:
    """The ways to read points on a map: in the system named, or in WGS 84, its own, or pixels."""
    grid = MapGrid.of(source.geometry)
    if layer.system:
        return [grid.pixels(points, layer.system if grid.is_on_earth else None)]
    is_degrees = grid.is_on_earth and bool(np.all(np.abs(points) <= DEGREES))
    in_wgs84 = [grid.pixels(points, WGS84)] if is_degrees else []
    in_own = [grid.pixels(points, None)]
    is_from_qupath = any(each.role for each in layer.features)
    if is_from_qupath and _are_rounded(points):
        return [*in_wgs84, points, *in_own]
    return [*in_wgs84, *in_own, *[points] * (_are_rounded(points) or not is_degrees)]


def areas_of(feature: Feature, source: Source) -> Array:
    """The spans of a feature's polygons within one plane."""
    size = source.space[-2:]
    return joined(polygon_spans(rings, size) for rings in feature.polygons)


def lines_of(paths: Sequence[Array], source: Source) -> Array:
    """The spans of lines and points within one plane."""
    size = source.space[-2:]
    return joined(line_spans(path, np.vstack([path[1:], path[-1:]]), size) for path in paths)


def plane_start(plane: tuple[int, int] | None, source: Source) -> int:
    """The flat index at which a frame's slice starts. With None it is the first."""
    frame, depth = plane or (0, 0)
    frames, slices = source.shape[0] if source.is_timed else 1, math.prod(source.space[:-2])
    if frame == source.origin.options.get("time"):
        frame = 0
    for what, index, count in (("frame", frame, frames), ("slice", depth, slices)):
        if not 0 <= index < count:
            raise InputError(f"a shape lies in {what} {index}, but the image has {count}, from 0")
    return (frame * slices + depth) * math.prod(source.space[-2:])


def stroke_labels(layer: Layer) -> tuple[list[int], dict[int, str]]:
    """Each feature's label, or 0 if it has no class; and the class that each label stands for.

    Classes that are numbers from 1 are their own labels. Others count from 1 by the alphabet.
    """
    names = class_names(layer.features, None, 'rename the right one "class"')
    if not any(names):
        names = [
            as_name(each.properties.get("name") or each.properties.get("id"))
            for each in layer.features
        ]
    used = sorted(set(names) - {""}, key=lambda name: (as_whole(name) or 0, name.casefold(), name))
    if all(map(as_whole, used)):
        return [as_whole(name) or 0 for name in names], {}
    numbers = {name: number for number, name in enumerate(used, 1)}
    return [numbers.get(name, 0) for name in names], dict(enumerate(used, 1))


def drawn_strokes(path: Path, source: Source) -> Runs:
    """Read polygons, lines and points as strokes. Smaller ones lie over larger ones."""
    with reading(path):
        layer = read_geojson(path)
        labels = stroke_labels(layer)[0]
        if labels and not any(labels):
            raise InputError('its features have no classes; give them an attribute "class"')
        marks = []
        for feature, label in zip(on_image(layer, source), labels, strict=True):
            areas = areas_of(feature, source)
            paths = feature.paths if area_of(areas) else feature.point_lists
            spans = joined([areas, lines_of(paths, source)]) + plane_start(feature.plane, source)
            marks += [(spans, label)] * bool(label)
    if unnamed := labels.count(0):
        warn(f"{unnamed} of the features in {path.name} have no class, so they are not used")
    marks.sort(key=lambda mark: -area_of(mark[0]))
    return painted(source.shape, [spans for spans, _ in marks], [label for _, label in marks])


@dataclass(frozen=True, eq=False)
class DrawnMask:
    """The inside of a file's polygons. If none names its plane, they hold in every one."""

    inside: Runs

    @classmethod
    def of(cls, path: Path, source: Source) -> "DrawnMask":
        with reading(path):
            features = [each for each in on_image(read_geojson(path), source) if each.polygons]
            if not features:
                raise InputError("a mask needs polygons, and it has none")
            shapes = [areas_of(each, source) + plane_start(each.plane, source) for each in features]
        has_planes = any(each.plane and any(each.plane) for each in features)
        shape = source.shape if has_planes else source.shape[-2:]
        return cls(painted(shape, shapes, [1] * len(shapes)))

    def read_layer(self, window: Window, frame: int) -> Raster:
        """The mask in a window of space, at one time point."""
        with_time = (slice(frame, frame + 1), *window)
        inside = self.inside.crop(with_time[-len(self.inside.shape) :]).array(bool)
        shape = tuple(span.stop - span.start for span in with_time)
        return Raster(np.broadcast_to(inside, shape)[0, ..., None], False)
