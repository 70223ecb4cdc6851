"""From a source and a caller's arguments to a result: whole, jointly, in tiles or in frames."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, cast

import numpy as np

from segment import pipeline
from segment._runtime.array_cache import ArrayCache
from segment._runtime.executor import Executor
from segment.assay.steps import Assay
from segment.assay.tally import Tally
from segment.cues.features import Features
from segment.errors import InputError, check_count, warn
from segment.graph.own_superpixels import OwnSuperpixels
from segment.image.channels import find_channel
from segment.image.runs import Runs
from segment.image.source import Image, Source, check_size
from segment.image.windows import whole
from segment.io.features import read_features
from segment.io.read import has_time_axis, is_file_or_picture
from segment.io.strokes import read_strokes, stroke_names
from segment.labels.nodes import NodeLabels
from segment.objects.builder import Objects
from segment.recipes import Recipe, as_recipe, default_recipe
from segment.scale.joint import ImageSet, JointCut
from segment.selection import Count, Given, Level, Request, Scribbles, Selection
from segment.solved import Solved
from segment.state import Provenance, ResultState, Solves
from segment.support import require


def strokes_on(source: Source, given: Any, count: int | None = None, least: int = 2) -> Runs:
    """Read a user's strokes over all of a source, with its time axis if it has one."""
    if source.is_timed:
        check_size(source.shape)
        blank = np.broadcast_to(np.uint8(128), (*source.shape, 1))
        image = Image(blank, False, source.spacing, geometry=source.geometry)
    else:
        image = source.read_or_blank()
    return Runs.of(read_strokes(given, image, count, least))


def as_request(source: Source, count: int | None, level: float | None, scribbles: Any) -> Request:
    """The checked request that a caller's count, level or scribbles make."""
    if level is not None:
        if count is not None or scribbles is not None:
            raise InputError("give a level, or else a count or scribbles, not both")
        if isinstance(level, bool) or not isinstance(level, Real) or not 0 <= float(level) <= 1:
            raise InputError(f"level must be from 0 to 1, not {level!r}")
        return Level(float(level))
    if scribbles is not None:
        require("scribbles", source.kind)
        is_for_one = source.is_timed and not has_time_axis(scribbles, source)
        strokes = strokes_on(source.frame(0) if is_for_one else source, scribbles, count)
        return Scribbles(strokes, tuple(stroke_names(scribbles).items()))
    if count is None:
        return Count()
    pixels = math.prod(source.space) if source.mask is None else np.count_nonzero(source.mask)
    return Count(check_count(count, "k (n_segments)", int(pixels), "pixels"))


def with_features(recipe: Recipe | str | None, source: Source, features: Any) -> Recipe:
    """A recipe whose cues add a caller's feature map of a source."""
    require("features", source.kind)
    recipe = as_recipe(recipe, image := source.read())
    return recipe.with_cues(Features(read_features(features, image), recipe.superpixels.cues))


def with_superpixels(recipe: Recipe | str | None, source: Source, labels: Any) -> Recipe:
    """A recipe whose nodes are a caller's superpixels of a source."""
    require("superpixels", source.kind)
    recipe = as_recipe(recipe, image := source.read())
    return recipe.with_superpixels(OwnSuperpixels.of(recipe.superpixels, labels, image))


def image_set(
    images: Sequence[Image], recipe: Recipe | str | None, seed: int, features: Any = None
) -> ImageSet:
    """Solve images for a joint cut. `features` has a feature map for each."""
    recipes = [as_recipe(recipe, *images)] * len(images)
    if features is not None:
        if is_file_or_picture(features) or len(features) != len(images):
            raise InputError(f"give a feature map for each of the {len(images)} images")
        recipes = list(map(with_features, recipes, images, features))
        if len({cast(Any, each.superpixels.cues).source.shape[-1] for each in recipes}) > 1:
            raise InputError("feature maps that are cut together need the same channels")
    return ImageSet.of(images, recipes, seed)


def cut(
    source: Source,
    request: Request,
    recipe: Recipe | str | None = None,
    seed: int = 0,
    features: Any = None,
    cache: ArrayCache | None = None,
    executor: Executor | None = None,
    assay: Assay | None = None,
) -> ResultState:
    """Cut a source. With no recipe, one is chosen that suits it, or "objects" for an `assay`.

    Tiles and frames are kept in the `cache`, and the `executor` runs the tiles.
    """
    if assay:
        counted = cut(
            source, request, _counting(source, recipe, assay), seed, features, cache, executor
        )
        return _assayed(counted, assay, executor)
    if features is not None:
        recipe = with_features(recipe, source, features)
    given = None if recipe is None else as_recipe(recipe)
    selection = Selection(request, chose_recipe=given is None)
    if source.kind == "whole":
        image = source.read()
        chosen = given or default_recipe(image, request == Count())
        return _selected(source, pipeline.solve(image, chosen, seed, request), selection)

    source.read(whole([1] * len(source.space)), 0)  # which refuses one that is missing
    # These load SciPy's matching and scikit-image's registration, which a photo has no need of.
    from segment.scale.tiles import cut_tiles
    from segment.scale.tracker import Tracker

    cache, executor = cache or ArrayCache.temporary(), executor or Executor()
    if source.is_timed:
        tracker = Tracker(source, given, request, seed)
        labels = tracker.cut(cache, executor)
        chosen, report, tally = tracker.recipe, tracker.report, tracker.tally
    else:
        chosen, labels, report, tally = cut_tiles(source, given, request, seed, cache, executor)
    return ResultState(
        source,
        chosen,
        seed,
        selection,
        labels,
        labels,
        saved_report=report,
        cache=cache,
        tally=tally,
    )


def _counting(source: Source, given: Recipe | str | None, assay: Assay) -> Recipe:
    """The recipe that finds an assay's objects, in another channel than the cells' stain."""
    recipe = as_recipe(given or "objects")
    if not isinstance(recipe.graph, Objects):
        raise InputError(f'only the "objects" recipe grows and filters, and not {recipe.name!r}')
    if assay.cell_channel is None:
        return recipe
    from segment.assay.nuclear_channel import channel_scores
    from segment.scale.sample import sample_of

    find_channel(source.with_every_channel().corner(), assay.cell_channel)  # to refuse it early
    if recipe.graph.channel is not None:
        return recipe
    scores = channel_scores(source, sample_of(source), assay.cell_channel, recipe.graph.folder)
    channel = int(np.argmax(scores)) if scores else None
    return replace(recipe, graph=replace(recipe.graph, channel=channel))


def _assayed(counted: ResultState, assay: Assay, executor: Executor | None = None) -> ResultState:
    """A fresh count after an assay's steps."""
    from segment.assay.run import carry_out

    labels, nuclei = carry_out(
        assay, counted.source, counted.labels, counted.cache, executor or Executor()
    )
    selection = replace(counted.selection, assay=assay)
    return replace(
        counted, selection=selection, labels=labels, unedited=labels, found_nuclei=nuclei
    )


def joint_result(joint: JointCut, index: int) -> ResultState:
    """One image of a joint cut. Its edits follow its own hierarchy, and change no other image."""
    image, solved = joint.image_set.images[index], joint.image_set.solved[index]
    labels = NodeLabels(solved.graph, joint.labels[joint.tables[index]])
    selection = Selection(Given(int(joint.labels.max()), True, joint.digest))
    result = ResultState(image, solved.recipe, solved.seed, selection, labels, labels)
    return replace(result, solves=Solves(solved), joint=(joint, index))


def recut(
    state: ResultState, count: int | None = None, level: float | None = None, scribbles: Any = None
) -> ResultState:
    """Cut a result's source as its first cut would have for another request, reusing its solve."""
    earlier = state.selection.request
    if scribbles is None and isinstance(earlier, Scribbles):
        if level is not None or count not in (None, len(earlier.strokes.ids())):
            raise InputError(
                "this result follows scribbles, which fix its labels; "
                "pass scribbles=False to cut without them"
            )
        request: Request = earlier
    else:
        request = as_request(state.source, count, level, None if scribbles is False else scribbles)
    fresh = _recut(state, request)
    if assay := state.selection.assay:
        fresh = _assayed(fresh, assay)
    if state.selection.edits:
        warn("a recut starts afresh, without the edits")
    return replace(
        fresh, provenance=Provenance(state.provenance.base, title=state.provenance.title)
    )


def _recut(state: ResultState, request: Request) -> ResultState:
    source, recipe, chose_recipe = state.source, state.recipe, state.selection.chose_recipe
    if state.selection.is_shared:
        if not isinstance(request, Count):
            require("levels" if isinstance(request, Level) else "scribbles", "joint")
        if not state.joint:
            raise InputError("a recut of a joint cut needs all its images; call ncut_joint again")
        return joint_result(state.joint[0].image_set.cut(request.count or None), state.joint[1])  # type: ignore[union-attr]
    if source.kind != "whole":
        return cut(source, request, None if chose_recipe else recipe, state.seed)
    if chose_recipe and (request == Count()) != (state.selection.request == Count()):
        recipe = default_recipe(source.read_or_blank(), request == Count())
    solved = state.solves.own if recipe == state.recipe else None
    if not (solved and solved.serves(request)):
        solved = pipeline.solve(source.read(), recipe, state.seed, request, solved)
    fresh = _selected(source, solved, Selection(request, chose_recipe=chose_recipe))
    fresh.solves.nested = state.solves.nested
    return fresh


def _selected(source: Source, solved: Solved, selection: Selection) -> ResultState:
    labels = pipeline.select(solved, selection.request, source)
    tally = Tally.of(solved.partition.image_graph, source.corner())
    return ResultState(
        source, solved.recipe, solved.seed, selection, labels, labels, Solves(solved), tally=tally
    )
