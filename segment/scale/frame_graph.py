"""Each frame's graph of superpixels, as following an object needs it. It depends on no labels."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from segment import pipeline
from segment._runtime.array_cache import ArrayCache
from segment._runtime.arrays import Array
from segment.cues.temporal import Matching, is_semantic
from segment.graph.graph import symmetric
from segment.image.source import Image, Source
from segment.recipes import RECIPES, Recipe
from segment.scale.motion import CoarseFrame, grid_under
from segment.selection import Count
from segment.solved import Solved

STEEPNESS = 6.0  # of the fall in a border's weight with its altitude


@dataclass(frozen=True, eq=False)
class FrameGraph:
    """A frame's superpixels, their borders and their looks.

    Attributes
    ----------
    nodes : int array
        The node of each pixel, or −1.
    area : (nodes,) array
        Relative to the mean.
    position : (nodes, axes) array
        In units of the frame's mean side.
    descriptors : (nodes, channels) array
    pairs, borders : arrays over the edges
        The two nodes of each, and its weight.
    coarse_values : array
        The frame on the grid where motion is measured.
    """

    nodes: Array
    area: Array
    position: Array
    descriptors: Array
    pairs: Array
    borders: Array
    coarse_values: Array

    @classmethod
    def of(cls, frame: Image, solved: Solved) -> "FrameGraph":
        image_graph = solved.nested.image_graph
        rag, axes = image_graph.rag, len(frame.shape)
        altitude = solved.hierarchy.joining_altitude(rag.pairs) if len(rag.length) else 0
        face = rag.area.mean() ** (1 - 1 / axes)
        steps = frame.steps / frame.steps.prod() ** (1 / axes)
        return cls(
            solved.graph.nodes,
            rag.area / rag.area.mean(),
            (rag.position * steps / rag.area.sum() ** (1 / axes)).astype(np.float32),
            image_graph.descriptors.astype(np.float16),
            rag.pairs,
            rag.length / face * np.exp(-STEEPNESS * altitude),
            CoarseFrame.of(frame).values.astype(np.float16),
        )

    def __len__(self) -> int:
        return len(self.area)

    @cached_property
    def weights(self) -> sparse.csr_array:
        return symmetric(self.pairs, self.borders, len(self))

    @cached_property
    def coarse_frame(self) -> CoarseFrame:
        under = grid_under(self.nodes.shape, self.coarse_values.shape[:-1])
        return CoarseFrame(self.coarse_values.astype(np.float32), under)

    @cached_property
    def coarse_nodes(self) -> Array:
        return self.nodes[self.coarse_frame.under]


class FrameGraphs:
    """Makes the graphs of a source's frames, and keeps on disk those that are needed again.

    A recipe that has no nested regions lends its superpixels, or else "intensity" does.
    """

    def __init__(
        self,
        source: Source,
        recipe: Recipe,
        seed: int,
        value_range: tuple[float, float] | None,
        cache: ArrayCache,
    ) -> None:
        self.source, self._seed, self._range, self._cache = source, seed, value_range, cache
        if not recipe.nests:
            recipe = Recipe(recipe.graph.superpixels or RECIPES["intensity"].graph)
        cues = recipe.superpixels.cues.suited_to(self.frame(0))
        self.is_semantic = is_semantic(cues)
        self._recipe = recipe.with_cues(Matching(cues))
        self._kept: set[int] = set()
        self._latest: tuple[int, Solved] | None = None

    def frame(self, index: int) -> Image:
        return replace(self.source.frame(index), value_range=self._range)

    def solved(self, index: int) -> Solved:
        """A frame's whole solve, which has the hierarchy that a correction needs."""
        if self._latest and self._latest[0] == index:
            return self._latest[1]
        return self._solve(index, self.frame(index))

    def get(self, index: int, keep: bool) -> FrameGraph | None:
        """A frame's graph, or None if all its pixels are masked out."""
        if index in self._kept:
            return FrameGraph(**self._cache.get(f"graph-{index}"))
        if not (frame := self.frame(index)).n_pixels:
            return None
        graph = FrameGraph.of(frame, self._solve(index, frame))
        if keep:
            arrays = {each.name: getattr(graph, each.name) for each in fields(graph)}
            self._cache.put(f"graph-{index}", **arrays)
            self._kept.add(index)
        return graph

    def clear(self) -> None:
        """Delete the graphs that were kept."""
        while self._kept:
            self._cache.take(f"graph-{self._kept.pop()}")

    def _solve(self, index: int, frame: Image) -> Solved:
        self._latest = index, pipeline.solve(frame, self._recipe, self._seed, Count())
        return self._latest[1]
