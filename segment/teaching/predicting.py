"""Cuts an image with a learned model, into an ordinary result with predicted classes."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from segment import cutting
from segment._runtime.array_cache import ArrayCache
from segment._runtime.arrays import Array, count_labels
from segment._runtime.executor import Executor
from segment.assay.steps import Assay
from segment.errors import InputError, option
from segment.image.runs import Runs
from segment.image.source import Source
from segment.image.windows import whole, widened, within
from segment.labels.base import Segments
from segment.labels.nodes import commonest
from segment.learning.classes import DOUBTFUL, FeatureCache, predict_object_classes, tile_halo
from segment.learning.model import ModelState
from segment.learning.numbers import BACKGROUND
from segment.objects.builder import Objects
from segment.recipes import Recipe, as_recipe
from segment.selection import Count, Given, Prediction, Request, Selection
from segment.state import ResultState, Solves
from segment.teaching.regions import PixelLabeller


def predicted(
    source: Source,
    model: ModelState,
    seed: int = 0,
    features: FeatureCache | None = None,
    *,
    request: Request = Count(),  # noqa: B008 (it is frozen)
    recipe: Recipe | str | None = None,
    assay: Assay | None = None,
    cache: ArrayCache | None = None,
    executor: Executor | None = None,
    solves: Solves | None = None,
) -> ResultState:
    """Return a model's result for a source, which has no edits.

    The other arguments are as for `cutting.cut`. `features` keeps an image's features for the next
    model, and `solves` are earlier ones of this image by this recipe.
    """
    source.read(whole([1] * len(source.space)), 0)  # which refuses one that is missing
    model.check(source)
    if model.counter:
        recipe = _counting(recipe, model.counter)
        state = cutting.cut(
            source, request, recipe, seed, None, cache, executor, assay or model.assay
        )
        return with_object_classes(state, model, features) if model.classifier else state

    recipe = as_recipe(recipe, source.corner())
    if request != Count():
        raise InputError("the model's classes decide the regions, so give no k, level or scribbles")
    if assay or recipe.kind == "objects":
        raise InputError("this model classes pixels, and counts no objects")
    assert model.classifier
    is_blank = model.classes.get(0) == BACKGROUND
    labeller = PixelLabeller(source, model.classifier, model.scale, recipe, int(is_blank))
    solves = solves or Solves()
    if source.kind == "whole":
        found = labeller.whole(solves.own.partition.image_graph if solves.own else None, features)
    else:
        cache, executor = cache or ArrayCache.temporary(), executor or Executor()
        found = (labeller.frames if source.is_timed else labeller.tiles)(cache, executor)
    labels = found.labels
    prediction = _prediction(model, labels.ids, found.places, found.confidence)
    selection = Selection(Given(int(labels.ids.max(initial=0))), prediction=prediction)
    return ResultState(source, recipe, seed, selection, labels, labels, solves, cache=cache)


def with_object_classes(
    state: ResultState,
    model: ModelState,
    features: FeatureCache | None = None,
    but_for: Collection[int] = (),
) -> ResultState:
    """Return a count with a class predicted for each of its objects, but for some.

    An object that lies in several tiles or frames takes the class of most of its pixels.
    """
    assert model.classifier
    source = state.source.with_every_channel()  # a marker may tell the class of a nucleus
    votes, scores = [np.empty((3, 0), np.int64)], []
    margin = tile_halo(model.classifier) if source.kind == "tiles" else 0
    for block in (each for each in state.labels.blocks() if len(state.labels.ids_near(each))):
        window, frame = source.in_space(block)
        outer = widened(window, margin, source.space)
        image = source.read(outer if margin else (), frame)
        labels = state.labels.read((*block[: source.is_timed], *outer)).reshape(image.shape)
        objects = Segments.of(Runs.of(labels))
        index = objects.index.astype(np.int32)
        places, confidence = predict_object_classes(image, index, model.classifier, features)
        areas = count_labels(index[within(window, outer)] - 1, len(objects.ids))
        votes.append(np.stack([objects.ids, places[1:], areas]))
        scores += [confidence] * len(objects.ids)
    labels, places, areas = np.hstack(votes)
    ids, places, _ = commonest(labels, places, areas)
    is_open = ~np.isin(ids, list(but_for)) & (places > 0)
    prediction = _prediction(model, ids[is_open], places[is_open], float(np.mean(scores or [1])))
    return replace(state, selection=replace(state.selection, prediction=prediction))


def _prediction(model: ModelState, labels: Array, places: Array, confidence: float) -> Prediction:
    names, numbers = tuple(model.classes.values()), tuple(model.classes)
    is_doubtful = bool(confidence < DOUBTFUL)
    return Prediction(labels, places, names, numbers, model.digest, float(confidence), is_doubtful)


def _counting(given: Recipe | str | None, counter: Objects) -> Recipe:
    """The recipe that counts as a model does, but for what the caller has set."""
    recipe = as_recipe(given or "objects")
    if not isinstance(recipe.graph, Objects):
        raise InputError(f"this model counts objects, so leave out {option('recipe')}")
    settings: Any = {"diameter": recipe.graph.diameter, "channel": recipe.graph.channel}
    own = {name: value for name, value in settings.items() if value is not None}
    return replace(recipe, graph=replace(counter, **own))
