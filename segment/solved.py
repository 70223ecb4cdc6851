"""An image after all the costly stages."""

from dataclasses import dataclass
from functools import cached_property

from segment.cues.photo import Photo
from segment.cutout.subject import SubjectSegmenter
from segment.errors import InputError
from segment.graph.graph import Graph
from segment.objects.builder import Objects
from segment.partition.flat import FlatPartition
from segment.partition.hierarchy import Hierarchy
from segment.partition.nested import NestedPartition
from segment.partition.scribbles import RandomWalker
from segment.recipes import Recipe
from segment.selection import Count, Given, Level, Request, Scribbles
from segment.spectral.spectrum import Spectrum

ANY_COUNT = 4  # for a request whose labels do not come from the cut
NO_LEVELS = (
    "this recipe cuts straight to k, so it has no levels or boundary strengths; "
    'use "photo", "intensity" or "deep"'
)


@dataclass(frozen=True)
class Plan:
    """All that a request decides about a solve, so that equal plans give equal results.

    `min_nodes` is the least number of nodes. `count` is that of a straight cut, or 0 to choose.
    """

    min_nodes: int
    count: int

    @classmethod
    def of(cls, recipe: Recipe, request: Request, axes: int, n_pixels: int) -> "Plan":
        if isinstance(request, Level) and not recipe.nests:
            raise InputError(NO_LEVELS)
        if isinstance(request, Scribbles) and isinstance(recipe.graph, Objects):
            raise InputError('the "objects" recipe takes no scribbles; correct its result instead')
        is_count = isinstance(request, Count)
        count = request.count if isinstance(request, Count) else ANY_COUNT
        min_nodes = recipe.graph.min_nodes(axes, n_pixels, count if is_count else 1)
        return cls(min_nodes, 0 if recipe.nests else count)


@dataclass(frozen=True, eq=False)
class Solved:
    """Plain arrays, from which labels can be read without the pixels."""

    recipe: Recipe
    seed: int
    plan: Plan
    spectrum: Spectrum
    partition: NestedPartition | FlatPartition

    @property
    def graph(self) -> Graph:
        return self.spectrum.graph

    @property
    def hierarchy(self) -> Hierarchy:
        if not isinstance(self.partition, NestedPartition):
            raise InputError(NO_LEVELS)
        return self.partition.hierarchy

    @cached_property
    def random_walker(self) -> RandomWalker:
        is_photo = isinstance(getattr(self.recipe.graph, "cues", None), Photo)
        leaning = self.segmenter.leaning if is_photo and self.recipe.nests else None
        return RandomWalker(self.partition.image_graph, self.partition.stroke_weights(), leaning)

    @cached_property
    def segmenter(self) -> SubjectSegmenter:
        if not isinstance(self.partition, NestedPartition):
            raise InputError(NO_LEVELS)
        return SubjectSegmenter(self.partition)

    def plan_for(self, request: Request) -> Plan:
        return Plan.of(self.recipe, request, self.graph.nodes.ndim, int(self.graph.sizes.sum()))

    def serves(self, request: Request) -> bool:
        """Whether a new solve would give the same labels. Strokes need only the graph."""
        plan = self.plan_for(request)
        if isinstance(request, Scribbles | Given):
            return plan.min_nodes == self.plan.min_nodes
        return plan == self.plan
