"""A tiled result's files, made block by block so that none is ever in memory whole."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from segment.errors import needs
from segment.export import geojson
from segment.export.outlines import each_region, polygons
from segment.export.table import with_classes, write_rows
from segment.image.runs import Runs
from segment.image.windows import (
    BLOCKS,
    Window,
    corners,
    shrunk,
    tiling,
    widened,
    within,
)
from segment.io import write
from segment.io.formats import ome_zarr
from segment.io.formats.tiff_out import write_tiled_geotiff
from segment.labels.nodes import Segments
from segment.measure.moments import MARGIN, Moments
from segment.measure.table import Columns, columns_from
from segment.render import colours
from segment.render.overlay import overlay
from segment.scale.executor import ArrayCache, Executor
from segment.scale.labels import Labels
from segment.scale.overview import Overview

Array = np.ndarray

ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class BlockWriter:
    """`top` is the highest label. In a crowd of objects, the preview has no room for outlines."""

    overview: Overview
    labels: Labels
    cache: ArrayCache
    kinds: tuple[str, ...]
    classes: Mapping[int, str]
    top: int
    style: str
    is_crowd: bool

    @property
    def _dtype(self) -> np.dtype:
        return np.min_scalar_type(self.top)

    def pass_over(self, executor: Executor, zarr: Path | None) -> None:
        """Leave each block's share of the `kinds` on the shelf, and fill the OME-Zarr."""
        source = self.overview.source
        shapes = ome_zarr.create_labels(zarr, source, self._dtype) if zarr else []
        executor.map(partial(self._visit, zarr), enumerate(self.overview.blocks), "writing")
        if zarr:
            for level, shape in enumerate(shapes[1:], 1):
                executor.map(partial(_halve, zarr, level), tiling(shape, BLOCKS[len(shape)]))

    def _visit(self, zarr: Path | None, numbered: tuple[int, Window]) -> None:
        (index, block), source = numbered, self.overview.source
        window = widened(block, MARGIN if "csv" in self.kinds else 0, source.shape)
        around, core = self.labels.read(window), within(block, window)
        if not len(names := Runs.of(labels := around[core]).names()):
            return
        if zarr:
            ome_zarr.level_of(zarr, 0)[block] = labels.astype(self._dtype)
        factors = self.overview.factors
        middles = np.ix_(
            *(
                np.arange(step // 2, side + step // 2, step).clip(max=side - 1)
                for side, step in zip(labels.shape, factors, strict=True)
            )
        )
        self.cache.put(f"preview-{index}", labels=labels[middles])
        self.cache.put(f"names-{index}", names=names)
        if "csv" in self.kinds:
            moments = Moments.of(around, source.part(block), core, corners(block)[0])
            self.cache.put(f"moments-{index}", **vars(moments))
        if "geojson" in self.kinds:
            start = corners(block)[0][::-1]
            outlines = [
                [[(ring + corner + start).tolist() for ring in rings] for rings in polygons(inside)]
                for _, inside, corner in each_region(Segments.of(Runs.of(labels)))
            ]
            self.cache.put(
                f"outlines-{index}", text=np.frombuffer(json.dumps(outlines).encode(), np.uint8)
            )

    def _filled(self) -> Iterator[tuple[int, Array]]:
        """The blocks that hold labels, and which."""
        for index in range(len(self.overview.blocks)):
            if self.cache.has(f"names-{index}"):
                yield index, self.cache.get(f"names-{index}")["names"]

    def preview(self) -> Array:
        image, factors, blocks = self.overview.image(), self.overview.factors, self.overview.blocks
        labels = np.zeros(image.shape, np.int32)
        for index, _ in self._filled():
            labels[shrunk(blocks[index], factors)] = self.cache.get(f"preview-{index}")["labels"]
        if self.is_crowd and factors.max() > 2:
            places = np.where(labels > 0, 1 + (labels - 1) % len(colours.PALETTE), 0)
            return overlay(image, places, colours.PALETTE, "fill", outlined=False)
        segments = Segments.of(Runs.of(labels))
        chosen = colours.apart(
            segments, colours.by_number(segments.names), np.zeros(len(segments.names))
        )
        return overlay(image, segments.index, chosen, self.style)

    def write_preview(self, path: Path) -> None:
        write.picture(path, self.preview())

    def write_geotiff(self, path: Path) -> None:
        write_tiled_geotiff(path, self.labels.read, self.overview.source, self._dtype)

    def columns(self) -> Iterator[Columns]:
        """The table in order of label, some rows at a time."""
        spans = {index: (names[0], names[-1]) for index, names in self._filled()}
        image = self.overview.source.corner()
        nothing = Moments.of(np.zeros(image.shape, np.int32), image)
        for low in range(0, self.top + 1, ROWS_AT_ONCE):
            high = low + ROWS_AT_ONCE
            parts = [
                Moments(**self.cache.get(f"moments-{index}")).among(low, high)
                for index, (first, last) in spans.items()
                if first < high and last >= low
            ]
            yield with_classes(
                columns_from(Moments.together([nothing, *parts]), image), self.classes
            )

    def write_table(self, path: Path) -> None:
        write_rows(path, self.columns())

    def write_geojson(self, path: Path) -> None:
        """A region is written once its last block has been passed."""
        last = np.zeros(self.top + 1, np.int32)
        for index, names in self._filled():
            last[names] = index
        place = geojson.placer(self.overview.source.geometry)

        def features() -> Iterator[dict[str, Any]]:
            waiting: dict[int, list[Any]] = defaultdict(list)
            for index, names in self._filled():
                outlines = json.loads(self.cache.get(f"outlines-{index}")["text"].tobytes())
                for name, pieces in zip(names.tolist(), outlines, strict=True):
                    if last[name] != index:
                        waiting[name] += pieces
                        continue
                    pieces = _united(waiting.pop(name) + pieces) if name in waiting else pieces
                    placed = [place([np.array(ring) for ring in rings]) for rings in pieces]
                    yield geojson.feature(name, placed, self.classes.get(name, ""))

        geojson.write_features(path, features())


def _halve(zarr: Path, level: int, block: Window) -> None:
    finer = (*block[:-2], *(slice(2 * span.start, 2 * span.stop) for span in block[-2:]))
    if (values := ome_zarr.level_of(zarr, level - 1)[finer][..., ::2, ::2]).any():
        ome_zarr.level_of(zarr, level)[block] = values


def _united(pieces: list[Any]) -> list[Any]:
    """Polygons that meet along seams, as whole ones."""
    shapely = needs("shapely", "tiles", "GeoJSON of tiles needs")
    union = shapely.union_all([shapely.Polygon(rings[0], rings[1:]) for rings in pieces])
    return [
        [np.array(ring.coords[:-1], int) for ring in (each.exterior, *each.interiors)]
        for each in map(shapely.geometry.polygon.orient, shapely.get_parts(union))
    ]
