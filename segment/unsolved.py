"""A result that has its labels, but not yet its graph."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from segment import pipeline
from segment.image.runs import Runs
from segment.image.source import Source
from segment.labels.nodes import NodeLabels, Segments
from segment.recipes import Recipe
from segment.render.colours import PALETTE
from segment.result import Home, Segmentation
from segment.selection import Classify, Edit, Hints, Merge, Repaint, Request, Selection
from segment.solved import Solved
from segment.store import state
from segment.store.record import Record

Array = np.ndarray


class Unsolved(Segmentation):
    """Labels that were saved without their graph. It is solved again when something needs it."""

    def __init__(
        self,
        source: Source,
        recipe: Recipe,
        seed: int,
        selection: Selection,
        labels: Runs,
        home: Home,
        findings: Record,
    ) -> None:
        self.source, self.recipe, self.seed, self.selection = source, recipe, seed, selection
        self.home, self._labels, self._saved_findings = home, labels, findings

    @cached_property
    def _solution(self) -> tuple[Solved, NodeLabels]:  # type: ignore[override]
        solved = self._solved_for(self.selection.request)
        return solved, NodeLabels.of(solved.graph, self._labels.array())

    @cached_property
    def labels(self) -> Array:
        return self._labels.array()

    def segments(self) -> Segments:
        return Segments.of(self._labels)

    def edited(self, edit: Edit) -> Segmentation:
        if isinstance(edit, Classify | Hints):
            labels = self._labels
        elif isinstance(edit, Merge):
            labels = replace(self._labels, values=edit.rename(self._labels.values))
        elif isinstance(edit, Repaint):
            paint = edit.labels.array()
            labels = Runs.of(np.where(paint < 0, self._labels.array(), paint))
        else:
            return super().edited(edit)
        findings = self._saved_findings | {"ncut_value": None}
        selection = self.selection.then(edit)
        return Unsolved(self.source, self.recipe, self.seed, selection, labels, self.home, findings)

    def _names(self) -> Array:
        return self._labels.names()

    def _solved_for(self, request: Request) -> Solved:
        return pipeline.solve(self.image, self.recipe, self.seed, request)

    def _findings(self) -> Record:
        return self._saved_findings

    def _solved_arrays(self, segments: Segments) -> state.Arrays:
        return state.pack_map("labels", self._labels)

    def _inherited_colours(self) -> Array:
        return PALETTE[:0]
