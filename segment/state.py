"""All that a result holds. `Segmentation` is its public face; the rest of the package uses this."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np

from segment import pipeline
from segment._runtime.array_cache import ArrayCache
from segment._runtime.arrays import Array
from segment.assay.tally import Tally
from segment.image.source import Source
from segment.image.windows import Window
from segment.labels.base import LabelMap, looked_up
from segment.labels.nodes import NodeLabels
from segment.labels.nuclei import NuclearLabels
from segment.learning.numbers import numbered
from segment.objects.builder import FittedObjects
from segment.objects.confidence import DOUBTFUL
from segment.recipes import Recipe, as_recipe
from segment.scale.joint import JointCut
from segment.selection import AddCell, Count, Edit, Given, Selection
from segment.solved import Solved, solver_report
from segment.spectral.spectrum import Spectrum
from segment.superpixels.borders import faces
from segment.support import require


@dataclass(frozen=True)
class Provenance:
    """Where a result was loaded from, and so what saving it may replace.

    Attributes
    ----------
    base : Path or None
        The record's path without ".json".
    edits : list
        The edits that the record listed.
    fingerprint, title : str
        What a batch noted of its inputs, and the image's path in the folder that it searched.
    corrected : mapping
        For each label file that was changed in another program and read, its digest then.
    matching : mapping
        For each of those that held all of the result's labels, that label map.
    undone : tuple
        The lists of edits that `undo` went back from.
    survey : mapping or None
        What its batch saw of its image, for the images that join the batch later.
    batch : mapping or None
        What its batch searched and how it read the images, so that a model can run it again.
    """

    base: Path | None = None
    edits: list[Any] = field(default_factory=list)
    fingerprint: str | None = None
    title: str = ""
    corrected: Mapping[str, str] = field(default_factory=dict)
    matching: Mapping[str, LabelMap] = field(default_factory=dict)
    undone: tuple[tuple[Edit, ...], ...] = ()
    survey: Mapping[str, Any] | None = None
    batch: Mapping[str, Any] | None = None


@dataclass(eq=False)
class Solves:
    """The solves made so far, which a result shares with all its edits.

    `own` is by the result's recipe. `nested` is for what needs a hierarchy where that has none.
    `objects` has the scale at which a click finds an object.
    """

    own: Solved | None = None
    nested: Solved | None = None
    objects: FittedObjects | None = None


@dataclass(frozen=True, eq=False)
class ResultState:
    """An image, its labels, and how they came about.

    Attributes
    ----------
    labels, unedited : LabelMap
        After the selection's edits, and before all but its fixed ones. If `unedited` is None,
        it is read off the solve.
    history : tuple of LabelMap
        The labels before each of the last few edits, so that undoing those is quick.
    saved_report : dict or None
        The solver's report, for labels that have no solve at hand.
    cache : ArrayCache or None
        Where tiles or frames keep their labels and overview.
    joint : (JointCut, int) or None
        The joint cut that this is part of, and which of its images.
    tally : Tally or None
        The confidence and channel of a count.
    found_nuclei : LabelMap or None
        If the labels are cells, a map that is above zero in the nuclei that they grew from.
    """

    source: Source
    recipe: Recipe
    seed: int
    selection: Selection
    labels: LabelMap
    unedited: LabelMap | None
    solves: Solves = field(default_factory=Solves)
    history: tuple[LabelMap, ...] = ()
    saved_report: Mapping[str, Any] | None = None
    cache: ArrayCache | None = None
    joint: tuple[JointCut, int] | None = None
    provenance: Provenance = field(default_factory=Provenance)
    tally: Tally | None = None
    found_nuclei: LabelMap | None = None

    @property
    def kinds(self) -> tuple[str, ...]:
        """What kinds of result this is, as `segment.support` names them."""
        is_volume = len(self.source.space) != 2
        kinds = [self.source.kind, *["joint"] * self.selection.is_shared, *["volume"] * is_volume]
        # A recipe that was chosen for the image is chosen again when levels are wanted.
        return (*kinds, "nested" if self.selection.chose_recipe else self.recipe.kind)

    @property
    def solved(self) -> Solved:
        """The image's graph, spectrum and partition: at hand, solved now, or else refused."""
        if self.solves.own is None:
            require("graph", self.source.kind)
            request = self.selection.request
            self.solves.own = pipeline.solve(self.source.read(), self.recipe, self.seed, request)
        return self.solves.own

    @property
    def nested(self) -> Solved:
        """A solve that has a hierarchy: this one's, or else one by the image's usual recipe."""
        if self.recipe.nests:
            return self.solved
        if self.solves.nested is None:
            image = self.source.read()
            self.solves.nested = pipeline.solve(image, as_recipe(None, image), self.seed, Count())
        return self.solves.nested

    @cached_property
    def node_labels(self) -> NodeLabels:
        return NodeLabels.of(self.solved.graph, self.labels)

    @cached_property
    def nuclei(self) -> LabelMap | None:
        """As `found_nuclei`, with those of the cells that were added since."""
        added = (edit.nucleus for edit in self.selection.edits if isinstance(edit, AddCell))
        found = self.found_nuclei
        return found and reduce(lambda nuclei, patch: nuclei.repainted(patch), added, found)

    @property
    def nuclei_or_labels(self) -> LabelMap:
        """The objects that were counted, before they grew into any cells."""
        return NuclearLabels(self.labels, self.nuclei) if self.nuclei else self.labels

    @property
    def spectrum(self) -> Spectrum:
        return self.joint[0].spectrum if self.joint else self.solved.spectrum

    @property
    def n_segments(self) -> int:
        if self.selection.is_shared and not self.selection.edits:
            return int(self.selection.request.count)  # type: ignore[union-attr]
        return len(self.labels.ids)

    @property
    def classes(self) -> dict[int, str]:
        """The class of each region that has one."""
        named, ids = self.selection.classes, self.labels.ids
        return {label: named[label] for label in ids[np.isin(ids, list(named))].tolist()}

    @cached_property
    def class_names(self) -> dict[int, str]:
        """As `classes`, where a stroke's or joint cut's label with no name goes by its number."""
        numbers = self.selection.label_numbers(self.labels.ids)
        return {label: str(number) for label, number in numbers.items()} | self.classes

    @cached_property
    def class_wishes(self) -> dict[str, int | None]:
        """Each class, with the number from a file, a model, strokes or a joint cut, if any."""
        prediction, request = self.selection.prediction, self.selection.request
        wishes: dict[str, int | None] = dict(request.numbers if isinstance(request, Given) else ())
        if prediction and prediction.model:
            wishes |= zip(prediction.names, prediction.numbers, strict=True)
        for label, number in self.selection.label_numbers(self.labels.ids).items():
            wishes.setdefault(self.class_names[label], number)
        return wishes | dict.fromkeys(sorted(set(self.classes.values()) - set(wishes)))

    def class_numbers(self, listed: Mapping[str, int] = {}) -> dict[str, int]:
        """The number of each class: its own, or else that in its folder's list, or a new one."""
        own = {name: number for name, number in self.class_wishes.items() if number is not None}
        return numbered({**listed, **dict.fromkeys(self.class_wishes), **listed}, numbered(own))

    def class_map(self, numbers: Mapping[str, int], window: Window = ()) -> Array:
        """The number of each pixel's class in a window, and 0 for none."""
        table = {label: numbers[name] for label, name in self.class_names.items()}
        return looked_up(self.labels.read(window), table)

    @property
    def confidence(self) -> float | None:
        """From 0 to 1, how far a count and predicted classes can be trusted: the lower of them."""
        known = (each.confidence for each in (self.tally, self.selection.prediction) if each)
        return min((each for each in known if each is not None), default=None)

    @property
    def is_doubtful(self) -> bool:
        """Whether its confidence is so low that a person should check it."""
        prediction = self.selection.prediction
        is_bad_count = self.tally is not None and self.tally.confidence < DOUBTFUL
        return is_bad_count or (prediction is not None and prediction.is_doubtful)

    @property
    def can_replay(self) -> bool:
        """Whether the labels before all edits can be had by solving, if they were not kept."""
        return self.source.kind == "whole" and not isinstance(self.selection.request, Given)

    @property
    def title(self) -> str:
        return self.provenance.title or os.path.basename(self.source.origin.path) or "image"

    def report(self) -> dict[str, Any]:
        """The cut's value, the eigenvalues and the solver's convergence. It solves nothing."""
        if self.joint:
            return solver_report(self.spectrum, self.joint[0].labels)
        if self.solves.own:
            return solver_report(self.spectrum, self.node_labels.of_nodes)
        report = dict(self.saved_report or {"ncut_value": None, "eigenvalues": [], "solver": {}})
        return report | {"ncut_value": None} if self.selection.edits else report

    def boundaries(self) -> Array:
        """For each pixel on a border, the level from 0 to 1 at which that border goes."""
        require("boundaries", *self.kinds)
        nodes = self.nested.graph.nodes
        pixels = faces(nodes)[0]
        altitude = self.nested.hierarchy.joining_altitude(nodes.take(pixels))
        strength = np.zeros(nodes.size, np.float32)
        np.maximum.at(strength, pixels[0], altitude.astype(np.float32))
        return strength.reshape(nodes.shape)
