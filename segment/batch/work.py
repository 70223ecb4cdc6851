"""Carries out one job: settings become a Recipe, and files become results."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from segment import export as exports
from segment.api import ncut
from segment.batch.earlier import clear_stale, is_worked_on, same_cut, summary
from segment.batch.jobs import Job, Outcome
from segment.batch.settings import Settings
from segment.cues.deep import Deep
from segment.cues.intensity import Intensity
from segment.cues.photo import Photo
from segment.errors import InputError
from segment.graph.pixels import Pixels
from segment.image.source import ChannelAxis, Image, LazyImage
from segment.io.read import read_image
from segment.objects.builder import Objects
from segment.partition.recursive import Recursive
from segment.recipes import SIMILARITIES, Recipe, as_recipe
from segment.reopen import load
from segment.result import Segmentation
from segment.scale.joint import Group

# The settings that say what to read and which labels are wanted, but not how to cut.
OF_INPUTS = {"counts", "level", "mask", "scribbles", "seed", "channel_axis", "channels", "colour"}
OF_INPUTS |= {"series", "time", "spacing", "unit", "frames", "tile"}


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _holds(folder: str | None, model: str) -> bool:
    return folder is not None and Path(folder, f"{model}.npz").is_file()


def recipe_for(settings: Settings, images: list[Image]) -> Recipe | None:
    """None where nothing was said of how to cut, so that the default can suit the image."""
    if not set(settings.of_the_cut()) - OF_INPUTS and "boundaries" not in settings.export:
        return None
    name, model = settings.recipe, settings.model
    if not name and (settings.diameter or _holds(model, "objects")):
        name = "objects"
    recipe = as_recipe(name, *images)
    method = Recursive(settings.ncut_threshold) if settings.ncut_threshold else settings.method
    recipe = replace(recipe, **_given(laplacian=settings.laplacian, method=method))
    if isinstance(recipe.graph, Objects):
        return replace(recipe, graph=Objects(settings.diameter, Path(model) if model else None))
    if isinstance(recipe.graph, Pixels):
        return replace(
            recipe,
            graph=replace(
                recipe.graph,
                **_given(
                    radius=settings.radius,
                    sigma_intensity=settings.sigma_intensity,
                    sigma_position=settings.sigma_position,
                ),
            ),
        )
    recipe = recipe.with_superpixels(
        replace(
            recipe.superpixels,
            **_given(count=settings.superpixels, sigma_position=settings.sigma_position),
        )
    )
    if settings.sigma_intensity:
        recipe = recipe.with_cues(Intensity(settings.sigma_intensity))
    if model and name == "deep":
        recipe = recipe.with_cues(Deep(Path(model)) if _holds(model, "deep") else Deep(model=model))
    elif model and not _holds(model, "photo"):
        raise InputError(f"{model} holds no trained weights; a DINOv2 model needs --recipe deep")
    elif model:
        recipe = recipe.with_cues(Photo(Path(model)))
    if settings.graph:
        recipe = recipe.alike(
            SIMILARITIES[settings.graph](
                **_given(
                    n_neighbors=settings.neighbors,
                    radius=settings.epsilon,
                    sigma=settings.sigma,
                    n_landmarks=settings.landmarks,
                    metric=settings.metric,
                )
            )
        )
    # A threshold says where to stop, which merging would undo.
    return replace(recipe, merging=None) if settings.ncut_threshold else recipe


def read(source: Path, job: Job) -> Image | LazyImage:
    settings = job.settings
    axis: ChannelAxis = ...
    if settings.channel_axis is not None:
        axis = None if settings.channel_axis == "none" else int(settings.channel_axis)
    names = ("channels", "colour", "series", "time", "spacing", "unit", "frames", "tile")
    options = {name: getattr(settings, name) for name in names}
    options["tile"] = options["tile"] or (0 if job.is_tiled else None)
    image = read_image(
        source, mask=job.targets[source].layers.get("mask"), channel_axis=axis, **options
    )
    return image.read() if settings.joint else image


def _in_pieces(
    source: LazyImage, job: Job, shelves: Sequence[Any], executor: Any
) -> list[Segmentation]:
    from segment.io.formats.ome_zarr import library
    from segment.scale.windowed import cut_windowed

    settings, layers = job.settings, next(iter(job.targets.values())).layers
    exports.check(settings.export, source)
    if not source.is_timed and source.geometry.kind != "geotiff":
        library()  # now, as the labels could not be saved without it
    recipe = recipe_for(settings, [source.corner()])
    given = settings.level, recipe, layers.get("scribbles"), layers.get("features"), settings.seed
    counts = settings.counts or (None,)
    return [
        cut_windowed(source, count, *given, cache, executor)
        for count, cache in zip_longest(counts, shelves)
    ]


def cuts(
    sources: list[Image | LazyImage], job: Job, shelves: Sequence[Any] = (), executor: Any = None
) -> list[list[Segmentation]]:
    """For each image, a result for each count."""
    if isinstance(sources[0], LazyImage):
        return [_in_pieces(sources[0], job, shelves, executor)]
    images = [each.read() for each in sources]
    settings, layers = job.settings, next(iter(job.targets.values())).layers
    recipe, counts = recipe_for(settings, images), settings.counts or (None,)
    if settings.joint:
        group = Group.of(images, as_recipe(recipe, *images), settings.seed)
        joint = [group.cut(count).results() for count in counts]
        return [list(results) for results in zip(*joint, strict=True)]
    results = [
        ncut(
            images[0],
            counts[0],
            level=settings.level,
            recipe=recipe,
            scribbles=layers.get("scribbles"),
            features=layers.get("features"),
            rng=settings.seed,
        )
    ]
    for count in counts[1:]:
        results.append(results[-1].recut(count))
    return [results]


def _corrected(job: Job, source: Path, image: Image | LazyImage) -> dict[int, Segmentation]:
    """The job's results that someone has worked on since, by their place among its counts."""
    found: dict[int, Segmentation] = {}
    for _, family in same_cut(job, source):
        for index, saved in enumerate(family):
            if index not in found and is_worked_on(saved):
                with suppress(InputError):  # unreadable labels stay, and new ones go elsewhere
                    found[index] = load(saved.place.path("json"), image)
    return found


def cut_and_save(
    images: dict[Path, Image | LazyImage],
    job: Job,
    shelves: Sequence[Any] = (),
    executor: Any = None,
) -> Iterator[Outcome]:
    """Each source as its files are finished. Edits to the same cut are kept, with new exports."""
    settings = job.settings
    kept = {source: _corrected(job, source, image) for source, image in images.items()}
    needs_cut = any(len(each) < len(settings.suffixes) for each in kept.values())
    fresh = cuts(list(images.values()), job, shelves, executor) if needs_cut else []
    for position, source in enumerate(images):
        results = [
            kept[source].get(index) or fresh[position][index]
            for index in range(len(settings.suffixes))
        ]
        claims, names = [result.claim() for result in results], job.targets[source].names
        with names.claimed(*claims) as (name, found):
            for result, saved in zip(results, found, strict=True):
                result.write(
                    saved,
                    settings.overlay,
                    settings.export,
                    job.fingerprint,
                    job.targets[source].title,
                )
            clear_stale(job, source, name)
        records = [result.record() for result in results]
        yield Outcome(source, "done", summary(records), names.folder / f"{name}.*")
