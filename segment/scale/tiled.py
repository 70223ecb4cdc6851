"""An image that is cut in tiles."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np

from segment.choices import STYLES
from segment.errors import InputError, check_choice
from segment.image.source import LazyImage
from segment.objects.builder import Objects
from segment.recipes import Recipe, default_recipe
from segment.scale.blocks import BlockWriter
from segment.scale.executor import ArrayCache, Executor
from segment.scale.labels import Saved, Shelved
from segment.scale.overview import Overview
from segment.scale.piecewise import NO_FINDINGS, Found, Piecewise
from segment.scale.tiled_objects import ObjectTiles
from segment.scale.tiled_regions import RegionTiles
from segment.selection import Count, Request, Selection, as_request
from segment.solved import Plan
from segment.store import state
from segment.store.transaction import StagedPath

Array = np.ndarray


def _fit(
    overview: Overview, recipe: Recipe | None, request: Request, seed: int
) -> tuple[Recipe, ObjectTiles | None]:
    """The recipe, and for objects their values and size, from the image's busy parts."""
    image = overview.specimen()
    image = image.masked(np.ones(image.shape, bool))  # which refuses one that is all hidden
    recipe = recipe or default_recipe(image, request == Count())
    count = Plan.of(recipe, request, len(image.shape), image.n_pixels).count
    if not isinstance(objects := recipe.graph, Objects):
        return recipe, None
    tiles = ObjectTiles(
        overview.source, overview.cache, recipe, objects, objects.sight(image), count, seed
    )
    tiles.note_blanks(overview.cells())
    return recipe, tiles


class Tiled(Piecewise):
    """Objects are numbered tile by tile. `executor` writes its files."""

    KIND = "tiles"
    WITHOUT_GRAPH = (
        "an image that is cut in tiles has no one graph; its regions can be merged, removed and "
        "classified, and it can be cut again"
    )
    executor = Executor()

    @classmethod
    def request_for(
        cls, source: LazyImage, count: int | None, level: float | None, strokes: Any
    ) -> Request:
        if strokes is not None:
            raise InputError(
                "an image that is cut in tiles takes no scribbles; crop it or scale it down"
            )
        return as_request(count, level, None, math.prod(source.shape))

    @classmethod
    def cut(
        cls,
        source: LazyImage,
        recipe: Recipe | None,
        request: Request,
        seed: int,
        cache: ArrayCache,
        executor: Executor,
    ) -> Self:
        """What is on the `cache` already is not done again."""
        overview = Overview(source, cache)
        overview.scan(executor)
        recipe, tiles = executor.run(_fit, overview, recipe, request, seed)
        if tiles:
            labels, count = tiles.cut(executor)
            found = Found(labels, np.arange(1, count + 1, dtype=np.int32), NO_FINDINGS)
        else:
            found = Found(*RegionTiles(overview, recipe, request, seed).cut(executor))
        result = cls(source, recipe, seed, Selection(request), found)
        result.executor = executor
        return result

    def overlay(self, style: str = "fill") -> Array:
        """A preview, of up to four megapixels."""
        with self._writer(["overlay"], style) as writer:
            return writer.preview()

    def regions(self) -> dict[str, Array]:
        with self._writer(["csv"], "fill") as writer:
            parts = list(writer.columns())
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def write_parts(
        self, stage: StagedPath, kinds: Sequence[str], style: str, title: str
    ) -> state.Arrays:
        is_geotiff = self.source.geometry.kind == "geotiff"
        labels = stage("labels.tif" if is_geotiff else "labels.ome.zarr").absolute()
        with self._writer(kinds, style, None if is_geotiff else labels) as writer:
            if is_geotiff:
                self.executor.run(writer.write_geotiff, labels)
            self.executor.run(writer.write_preview, stage("overlay.png").absolute())
            if "csv" in kinds:
                self.executor.run(writer.write_table, stage("regions.csv").absolute())
            if "geojson" in kinds:
                self.executor.run(writer.write_geojson, stage("regions.geojson").absolute())
        return {"names": self._names()}

    @contextmanager
    def _writer(
        self, kinds: Sequence[str], style: str, zarr: Path | None = None
    ) -> Iterator[BlockWriter]:
        check_choice(style, STYLES, "overlay style")
        base = self.found.labels
        assert isinstance(base, Shelved | Saved)
        overview = Overview(self.windowed, base.cache)
        overview.scan(self.executor)
        with tempfile.TemporaryDirectory(dir=base.cache.folder) as folder:
            is_crowd, top = (
                isinstance(self.recipe.graph, Objects),
                int(self._names().max(initial=0)),
            )
            writer = BlockWriter(
                overview,
                self.on_disk,
                ArrayCache(Path(folder)),
                tuple(kinds),
                self.classes,
                top,
                style,
                is_crowd,
            )
            writer.pass_over(self.executor, zarr)
            yield writer
