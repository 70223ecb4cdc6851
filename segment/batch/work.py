"""Carries out one job: settings become a Recipe, and files become results."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, fields, is_dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from segment import cutting
from segment._runtime.array_cache import ArrayCache
from segment._runtime.executor import Executor
from segment.assay.steps import Assay
from segment.batch.earlier import clear_stale, outcome_of, same_cut, same_pixels, with_work
from segment.batch.jobs import Choice, Job, Outcome
from segment.batch.settings import READING, Settings
from segment.errors import InputError, gathered_notes
from segment.export import check_exports
from segment.image.source import ChannelAxis, Image, Source
from segment.io.formats.ome_zarr import library
from segment.io.read import read_image
from segment.io.write import label_formats
from segment.learning.model import ModelState
from segment.partition.recursive import Recursive
from segment.recipes import SIMILARITIES, Recipe, as_recipe
from segment.state import ResultState
from segment.store import save
from segment.store.describe import record_of
from segment.store.load import load


def recipe_for(settings: Settings, images: list[Image]) -> Recipe | None:
    """The recipe that the options make, or None if none says how to cut, so that one is chosen."""
    if settings.leaves_recipe:
        return None
    name, model, trained = settings.recipe_name, settings.model, settings.trained
    if settings.learned:
        model = model if trained else None
    elif model and not os.path.exists(model) and name != "deep":
        raise InputError(f"there is no folder {model}; a DINOv2 model needs --recipe deep")
    elif model and name not in ("deep", "objects") and "photo" not in trained:
        raise InputError(f"{model} holds no trained weights; a DINOv2 model needs --recipe deep")
    is_dinov2 = name == "deep" and "deep" not in trained
    recipe = _with_fields(
        as_recipe(name, *images),
        laplacian=settings.laplacian,
        method=Recursive(settings.ncut_threshold) if settings.ncut_threshold else settings.method,
        radius=settings.radius,
        sigma_intensity=settings.sigma_intensity,
        sigma=settings.sigma_intensity,
        sigma_position=settings.sigma_position,
        count=settings.superpixels,
        diameter=settings.diameter,
        **{"model" if is_dinov2 else "folder": model},
    )
    if settings.graph:
        similarity = _with_fields(
            SIMILARITIES[settings.graph](),
            n_neighbors=settings.neighbors,
            radius=settings.epsilon,
            sigma=settings.sigma,
            n_landmarks=settings.landmarks,
            metric=settings.metric,
        )
        recipe = recipe.alike(similarity)
    # A threshold says where to stop, which merging would undo.
    return replace(recipe, merging=None) if settings.ncut_threshold else recipe


def _as_chosen(recipe: Recipe | None, job: Job, source: Source) -> Recipe | None:
    """A recipe with what the batch chose for images of this kind, where it leaves that open."""
    if not job.survey or not (choice := job.survey.choice):
        return recipe
    recipe = recipe or as_recipe("objects" if choice.counts else None, source.corner())
    return _with_fields(recipe, channel=choice.channel)


def _with_fields(stage: Any, **values: Any) -> Any:
    """A stage in which each of the values that is not None is set, at whatever depth it has one."""
    changes = {}
    for name in (each.name for each in fields(stage)):
        if values.get(name) is not None:
            changes[name] = values[name]
        elif is_dataclass(inner := getattr(stage, name)):
            changes[name] = _with_fields(inner, **values)
    return replace(stage, **changes)


def model_of(settings: Settings) -> ModelState:
    """The learned model that the settings name."""
    from segment.store.model_folder import load_model

    return load_model(settings.model or "")


def read(source: Path, job: Job) -> Source:
    settings = job.settings
    axis: ChannelAxis = ...
    if settings.channel_axis is not None:
        axis = None if settings.channel_axis == "none" else int(settings.channel_axis)
    options = {name: getattr(settings, name) for name in READING}
    options["tile"] = options["tile"] or (0 if job.is_tiled else None)
    mask = job.targets[source].layers.get("mask")
    if settings.learned:
        from segment.teaching.reading import read_for

        return read_for(model_of(settings), source, mask=mask, channel_axis=axis, **options)
    image = read_image(source, mask=mask, channel_axis=axis, **options)
    return image.read() if settings.joint else image


def cuts(
    sources: Sequence[Source],
    job: Job,
    caches: Sequence[ArrayCache] = (),
    executor: Executor | None = None,
) -> list[list[ResultState]]:
    """For each of a job's images, a result for each count."""
    settings, layers = job.settings, next(iter(job.targets.values())).layers
    recipe = recipe_for(settings, [each.corner() for each in sources])
    counts = settings.counts or (None,)
    if settings.joint:
        images = [each.read() for each in sources]
        features = [each.layers.get("features") for each in job.targets.values()]
        image_set = cutting.image_set(images, recipe, settings.seed, settings.features and features)
        joints = list(map(image_set.cut, counts))
        return [[cutting.joint_result(each, at) for each in joints] for at in range(len(images))]
    (source,) = sources
    check_exports(settings.export, [source.kind, *["volume"] * (len(source.space) != 2)])
    if label_formats(source, np.dtype(np.int32)) == ["zarr"]:
        library()  # now, as the labels could not be saved without it
    results: list[ResultState] = []
    for count, cache in zip_longest(counts, caches):
        if settings.learned:
            from segment.teaching.predicting import predicted

            request = cutting.as_request(source, count, settings.level, layers.get("scribbles"))
            how: Any = {"request": request, "recipe": recipe, "assay": Assay(**settings.assay)}
            model, seed = model_of(settings), settings.seed
            results.append(predicted(source, model, seed, cache=cache, executor=executor, **how))
        elif results and source.kind == "whole":
            results.append(cutting.recut(results[-1], count))
        else:
            request = cutting.as_request(source, count, settings.level, layers.get("scribbles"))
            given = _as_chosen(recipe, job, source), settings.seed, layers.get("features")
            result = cutting.cut(source, request, *given, cache, executor, Assay(**settings.assay))
            if recipe is None:
                result = replace(result, selection=replace(result.selection, chose_recipe=True))
            results.append(result)
    return [results]


def cut_and_save(
    images: Mapping[Path, Source], job: Job, caches: Sequence[ArrayCache], executor: Executor | None
) -> Iterator[Outcome]:
    """An outcome for each image as its files are written. Edits to the same cut are kept."""
    settings, count = job.settings, len(job.settings.suffixes)
    kept = {source: _worked_on(job, source, image) for source, image in images.items()}
    if settings.learned and count == 1 and not job.force:
        fresh_cut = partial(cuts, list(images.values()), job, caches, executor)
        for source, image in images.items():
            kept[source] = kept[source] or _relabelled(job, source, image, fresh_cut)
    needs_cut = any(len(each) < count for each in kept.values())
    fresh = cuts(list(images.values()), job, caches, executor) if needs_cut else []
    for position, source in enumerate(images):
        target = job.targets[source]
        results = [kept[source].get(index) or fresh[position][index] for index in range(count)]
        results = [noted(result, job, source) for result in results]
        with target.names.claimed(*map(save.policy_for, results)) as (name, found):
            for result, saved in zip(results, found, strict=True):
                save.write(result, saved, settings.overlay, settings.export, executor)
            clear_stale(job, source, name)
        records = [record_of(result, Path()) for result in results]
        yield outcome_of(source, "done", records, target.names.folder / f"{name}.*")


def noted(result: ResultState, job: Job, source: Path) -> ResultState:
    """A result with its job's fingerprint, title, batch and survey, for its record."""
    target = job.targets[source]
    places = dict(zip(("input", "output"), map(str, target.batch), strict=False))
    places |= {"model": job.settings.model or ""} if places and job.settings.learned else {}
    provenance = replace(
        result.provenance,
        fingerprint=job.fingerprint,
        title=target.title,
        batch=places and places | job.settings.noted(),
    )
    if survey := job.survey:
        channels = result.tally.channels if result.tally else ()
        choice = Choice.of(result.recipe.name, channels, job.settings, survey)
        provenance = replace(provenance, survey=asdict(replace(survey, choice=choice)))
    return replace(result, provenance=provenance)


def _relabelled(
    job: Job, source: Path, image: Source, fresh: Callable[[], list[list[ResultState]]]
) -> dict[int, ResultState]:
    """As `_worked_on`: an earlier result that holds a person's work, with the job's predictions."""
    from segment.teaching.relabelling import can_relabel, relabelled

    model = model_of(job.settings)
    for saved in with_work(job, source):
        try:
            with gathered_notes():  # of an image that is now read in another way
                state = load(saved.paths.path("json"))
        except InputError:  # unreadable labels stay, and new ones go elsewhere
            continue
        if state.source.shape == image.shape and can_relabel(state, model):
            is_same = state.source.has_pixels and state.source.digest == image.digest
            state = state if is_same else replace(state, source=image)
            return {0: relabelled(state, model, fresh=lambda: fresh()[0][0])}
    return {}


def _worked_on(job: Job, source: Path, image: Source) -> dict[int, ResultState]:
    """The job's results that someone has worked on since, by their place among its counts."""
    found: dict[int, ResultState] = {}
    for family in [*(each for _, each in same_cut(job, source)), *same_pixels(job, source)]:
        for index, saved in enumerate(family):
            if index not in found and saved.is_worked_on:
                with suppress(InputError):  # unreadable labels stay, and new ones go elsewhere
                    state = load(saved.paths.path("json"), image)
                    if state.source.has_pixels:  # or else the image is now read in another way
                        found[index] = state
    return found
