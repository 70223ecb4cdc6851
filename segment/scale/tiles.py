"""Cuts an image that is too large for memory: as objects tile by tile, or from its overview."""

from typing import Any, cast

import numpy as np

from segment._runtime.array_cache import ArrayCache
from segment._runtime.executor import Executor
from segment.assay.tally import Tally
from segment.image.source import Source
from segment.labels.chunks import ChunkedLabels
from segment.recipes import Recipe, default_recipe
from segment.scale.overview import Overview
from segment.scale.tiled_objects import ObjectTiles
from segment.scale.tiled_regions import RegionTiles
from segment.selection import Count, Request
from segment.solved import Plan


def cut_tiles(
    source: Source,
    recipe: Recipe | None,
    request: Request,
    seed: int,
    cache: ArrayCache,
    executor: Executor,
) -> tuple[Recipe, ChunkedLabels, dict[str, Any] | None, Tally | None]:
    """The recipe given or chosen, the labels, and its one solve's report or the count's tally."""
    overview = Overview(source, cache)
    overview.scan(executor)
    recipe, tiles = executor.run(_fit, overview, recipe, request, seed)
    assert recipe is not None
    if tiles:
        labels = tiles.cut(executor)
        tally = Tally.in_channel(tiles.confidence(), tiles.objects.channel, source.corner())
        return recipe, labels, None, tally
    return recipe, *RegionTiles(overview, recipe, request, seed).cut(executor), None


def _fit(
    overview: Overview, recipe: Recipe | None, request: Request, seed: int
) -> tuple[Recipe, ObjectTiles | None]:
    """Choose the recipe, and for objects their values and size, from the image's busy parts."""
    image = overview.sample_mosaic()
    image = image.masked(np.ones(image.shape, bool))  # which refuses one that is all hidden
    recipe = recipe or default_recipe(image, request == Count())
    count = Plan.of(recipe, request, len(image.shape), image.n_pixels).count
    if recipe.kind != "objects":
        return recipe, None
    objects: Any = recipe.graph.fitted_to(image)
    source = cast(Any, overview.source)
    tiles = ObjectTiles(source, overview.cache, recipe, objects, count, seed)
    tiles.note_blanks(overview.cells())
    return recipe, tiles
