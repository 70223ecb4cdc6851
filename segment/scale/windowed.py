"""Cuts a source that is not read whole: in frames, or in tiles."""

from typing import Any

from segment.errors import InputError
from segment.image.source import LazyImage
from segment.recipes import Recipe, as_recipe
from segment.scale.executor import ArrayCache, Executor
from segment.scale.film import Film
from segment.scale.piecewise import Piecewise
from segment.scale.tiled import Tiled


def cut_windowed(
    source: LazyImage,
    count: int | None,
    level: float | None,
    recipe: Recipe | str | None,
    scribbles: Any,
    features: Any,
    seed: int,
    cache: ArrayCache | None = None,
    executor: Executor | None = None,
) -> Piecewise:
    kind: type[Piecewise] = Film if source.is_timed else Tiled
    if features is not None:
        raise InputError(f"a feature map is for an image that is cut whole, not in {kind.KIND}")
    request = kind.request_for(source, count, level, scribbles)
    chosen = None if recipe is None else as_recipe(recipe)
    return kind.cut(
        source, chosen, request, seed, cache or ArrayCache.temporary(), executor or Executor()
    )
