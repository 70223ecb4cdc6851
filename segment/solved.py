"""An image after the costly stages, and the plan that tells when a new request needs them again."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import numpy as np

from segment.cutout.subject import SubjectSegmenter
from segment.graph.graph import Graph
from segment.graph.image_graph import ImageGraph
from segment.partition.hierarchy import Hierarchy
from segment.partition.nested import NestedPartition
from segment.partition.objectives import cut_values
from segment.partition.scribbles import RandomWalker
from segment.partition.stages import Partition
from segment.recipes import Recipe
from segment.selection import Count, Given, Level, Request, Scribbles
from segment.spectral.spectrum import Spectrum
from segment.support import require
from segment.tags import map_leaves, to_plain

ANY_COUNT = 4  # for a request whose labels do not come from the cut


@dataclass(frozen=True)
class Plan:
    """All that a request decides about a solve, so that equal plans give equal results.

    Attributes
    ----------
    min_nodes : int
        The least number of nodes in the graph.
    count : int
        The count to cut straight to, or 0 to leave it to the partition stage.
    asked : int
        The count that the caller asked for, or 0.
    """

    min_nodes: int
    count: int
    asked: int = field(default=0, compare=False)

    @classmethod
    def of(cls, recipe: Recipe, request: Request, axes: int, n_pixels: int) -> "Plan":
        if isinstance(request, Level | Scribbles):
            require("levels" if isinstance(request, Level) else "scribbles", recipe.kind)
        asked = request.count if isinstance(request, Count) else 0
        count = 0 if recipe.nests else asked
        if recipe.kind == "direct" and not isinstance(request, Count):
            count = ANY_COUNT
        return cls(recipe.graph.min_nodes(axes, n_pixels, asked), count, asked)


@dataclass(frozen=True, eq=False)
class Solved:
    """An image's spectrum and partition, from which labels can be read without its pixels."""

    recipe: Recipe
    seed: int
    plan: Plan
    spectrum: Spectrum
    partition: Partition

    @property
    def graph(self) -> Graph:
        return self.spectrum.graph

    @property
    def nested(self) -> NestedPartition:
        require("levels", self.recipe.kind)
        return cast(NestedPartition, self.partition)

    @property
    def hierarchy(self) -> Hierarchy:
        return self.nested.hierarchy

    @cached_property
    def random_walker(self) -> RandomWalker:
        cues = self.recipe.superpixels.cues if self.recipe.nests else None
        leaning = self.segmenter.leaning if getattr(cues, "finds_subjects", False) else None
        return RandomWalker(self.partition.image_graph, self.partition.stroke_weights(), leaning)

    @cached_property
    def segmenter(self) -> SubjectSegmenter:
        return SubjectSegmenter(self.nested)

    def graph_for(self, plan: Plan) -> ImageGraph | None:
        """This graph, if another plan's would be the same. Merging has used up a nested one's."""
        is_same = not self.recipe.nests and self.plan.min_nodes == plan.min_nodes
        return self.partition.image_graph if is_same else None

    def serves(self, request: Request) -> bool:
        """Whether a new solve for a request would give the same labels as this one."""
        plan = Plan.of(self.recipe, request, self.graph.nodes.ndim, int(self.graph.sizes.sum()))
        if isinstance(request, Scribbles | Given):  # these need only the graph
            return plan.min_nodes == self.plan.min_nodes
        return plan == self.plan


def solver_report(spectrum: Spectrum, node_labels: np.ndarray) -> dict[str, Any]:
    """What a result's record says of a solve: the cut's value, eigenvalues and convergence."""
    report = map_leaves(to_plain(spectrum.report), lambda value: np.asarray(value).tolist())
    del report["kind"]
    ncut = cut_values(spectrum.graph, node_labels).ncut
    return {"ncut_value": ncut, "eigenvalues": spectrum.values.tolist(), "solver": report}
