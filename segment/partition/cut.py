"""A solved graph, ready to be divided at any count or level."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from segment.errors import InputError, check_count
from segment.graph.graph import Graph
from segment.partition.connect import connect, share_labels
from segment.partition.count import region_count
from segment.partition.discretize import Method, as_method, discretize
from segment.partition.hierarchy import Hierarchy
from segment.partition.recursive import Recursive
from segment.partition.scribbles import Spreader
from segment.spectral.spectrum import Spectrum


@dataclass(frozen=True, eq=False)
class Cut:
    spectrum: Spectrum
    method: Method
    seed: int
    hierarchy: Hierarchy | None = None
    usual_count: int | None = None  # where none is asked for; None leaves it to the discretiser
    _found: dict[int | None, np.ndarray] = field(default_factory=dict)  # joint images share these

    @property
    def graph(self) -> Graph:
        return self.spectrum.graph

    def has_nodes_for(self, count: int) -> bool:
        """Whether the nodes are fine enough that `count` regions will not be mere superpixels."""
        return 2 * count <= self.graph.n_nodes or self.graph.sizes.max() == 1

    def has_vectors_for(self, count: int) -> bool:
        return (
            self.hierarchy is not None
            or count <= len(self.spectrum.values)
            or isinstance(as_method(self.method), Recursive)
        )

    def count_at(self, level: float) -> int:
        if not 0 <= level <= 1:
            raise InputError(f"level must be from 0 to 1, not {level!r}")
        return self.tree().count_at(level)

    def tree(self) -> Hierarchy:
        if self.hierarchy is None:
            raise InputError(
                "this recipe cuts straight to k, so it has no levels or boundary "
                'strengths; use "photo", "intensity" or "deep"'
            )
        return self.hierarchy

    def node_labels(self, count: int | None) -> np.ndarray:
        """One label per node, from 1 for the largest segment. None chooses the count."""
        if count is not None:
            check_count(count, "k (n_segments)", self.graph.n_nodes, "places that differ in looks")
        if (labels := self._found.get(count)) is None:
            labels = self._divide(count)
            order = np.argsort(-np.bincount(labels, self.graph.sizes), kind="stable")
            self._found.clear()
            labels = self._found[count] = (np.argsort(order) + 1).astype(np.int32)[labels]
        return labels

    def _divide(self, count: int | None) -> np.ndarray:
        graph, count = self.graph, count or self.usual_count
        if self.hierarchy is not None and count is not None:
            return share_labels(graph, self.hierarchy.cut(count), count, self.seed)
        if count is None and graph.spatial and not isinstance(as_method(self.method), Recursive):
            count = max(region_count(self.spectrum), self.spectrum.report.components)
        labels = discretize(self.spectrum, count, method=self.method, rng=self.seed)
        if not graph.spatial:
            return labels
        count = count or max(int(labels.max()) + 1, self.spectrum.report.components)
        return connect(graph, labels, count, self.seed)

    @cached_property
    def spreader(self) -> Spreader:
        return Spreader(self.graph, self.hierarchy)
