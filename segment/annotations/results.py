"""Makes a result of imported labels, and saves it where nothing of a person's is lost.

The labels and their classes are the result's first edits. So they count as a person's work.
"""

import hashlib
import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from segment import editing
from segment._runtime.array_cache import ArrayCache
from segment.annotations.annotated import Drawing
from segment.annotations.sizes import upright
from segment.export import EXPORTS
from segment.image.runs import Runs
from segment.image.source import Source
from segment.image.windows import tiling
from segment.labels.base import ArrayLabels, LabelMap
from segment.labels.chunks import ChunkedLabels, put_chunk
from segment.learning.numbers import Wishes
from segment.recipes import Recipe, as_recipe, default_recipe
from segment.selection import Classify, Confirm, Edit, Given, Repaint, Selection
from segment.state import Provenance, ResultState
from segment.store import save
from segment.store.describe import of_edits, source_of
from segment.store.naming import names_for
from segment.store.ownership import SavedResult
from segment.store.record import portable


def label_map(source: Source, labels: Runs) -> LabelMap:
    """Labels as a result of this source holds them: in memory, or in chunks on disk."""
    if source.kind == "whole":
        return ArrayLabels(labels)
    cache = ArrayCache.temporary()
    for index, block in enumerate(tiling(source.shape, source.block)):
        put_chunk(cache, index, labels.crop(block))
    return ChunkedLabels(cache, source.shape, source.block, source.block, labels.ids())


def result_of(
    drawing: Drawing, source: Source, title: str, recipe: str | None, numbers: Wishes
) -> ResultState:
    """A result with a drawing's labels. `numbers` are those that its files give the classes."""
    runs, classes = upright(drawing.labels, source), drawing.classes
    if source.mask is not None:
        runs = runs.patched(Runs.of(np.where(source.mask, -1, 0)))
    labels, members = label_map(source, runs), defaultdict(list)
    for label in labels.ids.tolist():
        members[editing.class_name(classes.get(label, ""))].append(label)
    named = [Classify(tuple(own), name) for name, own in members.items() if name]
    edits: tuple[Edit, ...] = (Repaint(runs), *named, Confirm())
    if drawing.is_partial and not runs.values.all():  # a model may then fill in the rest
        edits = (Repaint(replace(runs, values=np.where(runs.values > 0, runs.values, -1))), *named)
    used = (name for name, number in numbers.items() if name in members or number == 0)
    own = tuple((name, number) for name in used if (number := numbers[name]) is not None)
    crowds = tuple(label for label in drawing.crowds if label in labels.ids)
    request = Given(int(labels.ids.max(initial=0)), numbers=own, crowds=crowds)
    selection = Selection(request, edits, fixed=len(edits), chose_recipe=recipe is None)
    chosen = as_recipe(recipe) if recipe else _recipe_for(source, runs, drawing.are_objects)
    state = ResultState(source, chosen, 0, selection, labels, labels)
    return replace(state, cache=getattr(labels, "cache", None), provenance=Provenance(title=title))


def _recipe_for(source: Source, labels: Runs, are_objects: bool | None) -> Recipe:
    """The recipe whose graph later corrections follow."""
    if are_objects:
        return as_recipe("objects")
    if source.kind != "whole":
        return as_recipe(None, source.corner())
    return default_recipe(source.read(), are_objects is None and not labels.values.all())


def save_imported(state: ResultState, file: Path, output: Path) -> tuple[Path, bool]:
    """Save a result from the annotations in `file`. Returns its base, and whether it was written.

    It is not if the same labels are there already, with or without later edits. It replaces a
    result with no edits, or an earlier import from the same file that no one has changed since.
    """
    source, title = state.source, PurePosixPath(state.title)
    folder = output.joinpath(*(part for part in title.parent.parts if part.strip("./")))
    names = names_for(source_of(source), folder, "" if source.origin.path else title.stem)
    edits = of_edits(state.selection.edits)
    for _, (saved,) in names.in_use():
        record = saved.record or {}
        if (
            saved.is_complete
            and saved.is_of(source_of(source), source.origin.digest)
            and record["read"].get("pixel_digest") == source.digest
            and saved.edits[: len(edits)] == edits
            and (saved.edits != edits or record["settings"]["recipe"]["name"] == state.recipe.name)
        ):
            return saved.paths.base, False

    def fingerprint(edits: list[Any]) -> str:
        text = json.dumps([portable(file, folder), edits])
        return f"imported {hashlib.sha256(text.encode()).hexdigest()}"

    def is_earlier_import(saved: SavedResult) -> bool:
        return bool((saved.record or {})["fingerprint"] == fingerprint(saved.edits))

    state = replace(state, provenance=replace(state.provenance, fingerprint=fingerprint(edits)))
    policy = replace(save.policy_for(state), continues=is_earlier_import)
    with names.claimed(policy) as (_, (saved,)):
        save.write(state, saved, export=[e for e in saved.exports if EXPORTS[e].suits(state.kinds)])
    return saved.paths.base, True
