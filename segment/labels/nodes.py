"""Labels on a graph's nodes, which can be edited without a pass over the pixels."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from segment._runtime.arrays import Array, best_of_each, count_labels, paint
from segment.graph.graph import Graph
from segment.image.runs import Runs
from segment.image.windows import Window, corners
from segment.labels.base import LabelMap, Segments, renumbered


@dataclass(frozen=True, eq=False)
class NodeLabels(LabelMap):
    """A label for each node of `graph`, and for the few pixels whose label is not their node's.

    `pixels` holds the ascending flat indices of those, and `of_pixels` their labels.
    """

    graph: Graph
    of_nodes: Array
    pixels: Array = field(default_factory=lambda: np.empty(0, np.intp))
    of_pixels: Array = field(default_factory=lambda: np.empty(0, np.int32))

    @classmethod
    def by_size(cls, graph: Graph, clusters: Array) -> "NodeLabels":
        """Number the nodes' clusters from 1 for the largest. The cluster −1 becomes 0."""
        order = np.argsort(-np.bincount(clusters + 1, graph.sizes)[1:], kind="stable")
        return cls(graph, paint(clusters, (np.argsort(order) + 1).astype(np.int32)))

    @classmethod
    def of(cls, graph: Graph, label_map: LabelMap) -> "NodeLabels":
        """Any label map on a graph's nodes. A node takes the commonest label among its pixels."""
        if isinstance(label_map, cls) and label_map.graph is graph:
            return label_map
        labels = label_map.read()
        nodes, flat = graph.nodes.reshape(-1), labels.reshape(-1)
        starts = np.flatnonzero(np.r_[True, (nodes[1:] != nodes[:-1]) | (flat[1:] != flat[:-1])])
        lengths = np.diff(starts, append=len(flat))
        of_nodes = np.zeros(graph.n_nodes, np.int32)
        voters, winners, _ = commonest(nodes[starts], flat[starts], lengths)
        of_nodes[voters] = winners
        pixels = np.flatnonzero(graph.paint(of_nodes) != labels)
        return cls(graph, of_nodes, pixels, flat[pixels].astype(np.int32))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.graph.nodes.shape

    @cached_property
    def ids(self) -> Array:
        own, gains = _collapsed(self.of_pixels, np.ones(len(self.pixels)))
        hosts, losses = _collapsed(self._of_hosts(self.pixels), np.ones(len(self.pixels)))
        ids, index = np.unique(np.r_[self.of_nodes, own, hosts], return_inverse=True)
        areas = np.bincount(index, np.r_[self.graph.sizes, gains, -losses])
        return ids[(ids > 0) & (areas > 0)]

    def read(self, window: Window = ()) -> Array:
        if not window:
            return self.paint()
        labels = paint(self.graph.nodes[window], self.of_nodes)
        first, last = corners(window)
        points = np.array(np.unravel_index(self.pixels, self.shape)).T
        is_within = np.all((points >= first) & (points < last), axis=1)
        labels[tuple((points[is_within] - first).T)] = self.of_pixels[is_within]
        return labels.astype(np.int32, copy=False)

    def merged(self, labels: tuple[int, ...], into: int) -> "NodeLabels":
        return self._mapped(lambda values: renumbered(values, labels, into))

    def repainted(self, patch: Runs) -> "NodeLabels":
        return self.with_pixels(*patch.marked(blank=-1)).settled()

    def paint(self, dtype: Any = np.int32) -> Array:
        labels = self.graph.paint(self.of_nodes.astype(dtype))
        labels.put(self.pixels, self.of_pixels)
        return labels

    def segments(self, window: Window = ()) -> Segments:
        numbered = self._mapped(lambda labels: np.searchsorted(self.ids, labels, "right"))
        return Segments(self.ids, numbered.paint(np.min_scalar_type(len(self.ids)))[window])

    def at(self, pixels: Array) -> Array:
        labels = self._of_hosts(pixels)
        if len(self.pixels):
            slots = np.searchsorted(self.pixels, pixels).clip(max=len(self.pixels) - 1)
            labels = np.where(self.pixels[slots] == pixels, self.of_pixels[slots], labels)
        return labels

    def _mapped(self, rename: Callable[[Array], Array]) -> "NodeLabels":
        return replace(self, of_nodes=rename(self.of_nodes), of_pixels=rename(self.of_pixels))

    def with_nodes(self, nodes: Array, labels: Array | int) -> "NodeLabels":
        """Relabel some nodes. Pixels that have a label of their own keep it."""
        of_nodes = self.of_nodes.copy()
        of_nodes[nodes] = labels
        return replace(self, of_nodes=of_nodes)

    def with_pixels(self, pixels: Array, labels: Array) -> "NodeLabels":
        """Relabel some pixels, given by their flat indices."""
        pixels, first = np.unique(np.r_[pixels, self.pixels], return_index=True)
        labels = np.r_[labels, self.of_pixels][first].astype(np.int32)
        own = labels != self._of_hosts(pixels)
        return replace(self, pixels=pixels[own], of_pixels=labels[own])

    def refilled(self, clusters: Array, kept: tuple[int, ...]) -> "NodeLabels":
        """Give the nodes their `clusters`, numbered by size, except those labelled 0 or `kept`."""
        is_open, is_own = ~np.isin(self.of_nodes, (0, *kept)), np.isin(self.of_pixels, (0, *kept))
        ranks = self.by_size(self.graph, np.where(is_open, clusters, -1)).of_nodes
        free = np.setdiff1d(np.arange(len(kept) + ranks.max() + 1), kept).astype(np.int32)
        of_nodes = np.where(is_open, free[ranks], self.of_nodes)
        return NodeLabels(self.graph, of_nodes, self.pixels[is_own], self.of_pixels[is_own])

    def settled(self) -> "NodeLabels":
        """The same map, with each node relabelled whose label most of its pixels lack."""
        nodes, sizes = self.graph.nodes.reshape(-1), self.graph.sizes
        hosts = nodes.take(self.pixels)
        is_outvoted = np.append(2 * count_labels(hosts, len(sizes)) > sizes, False)
        if not is_outvoted.any():
            return self
        # Their other pixels lie near, so a widening search spares a pass over the image.
        strays, reach, own = self.pixels[is_outvoted[hosts]], 1 << 16, self.pixels[:0]
        while len(own) < sizes[is_outvoted[:-1]].sum():
            start, reach = max(strays[0] - reach, 0), 4 * reach
            own = start + np.flatnonzero(is_outvoted[nodes[start : strays[-1] + reach // 4]])
        labels = self.at(own)
        voters, winners, _ = commonest(nodes[own], labels, np.ones(len(own)))
        return self.with_nodes(voters, winners).with_pixels(own, labels)

    def _of_hosts(self, pixels: Array) -> Array:
        return paint(self.graph.nodes.take(pixels), self.of_nodes)


def commonest(nodes: Array, labels: Array, votes: Array) -> tuple[Array, Array, Array]:
    """Count votes for labels by node. Returns the nodes from 0, their winners and its votes."""
    kept = nodes >= 0
    keys, votes = _collapsed(nodes[kept].astype(np.int64) << 32 | labels[kept], votes[kept])
    keys, which = np.unique(keys, return_inverse=True)
    totals = np.bincount(which, votes)
    best = best_of_each(keys >> 32, totals) if len(keys) else keys
    return keys[best] >> 32, (keys[best] & 0xFFFFFFFF).astype(np.int32), totals[best]


def _collapsed(keys: Array, weights: Array) -> tuple[Array, Array]:
    """Each run of equal keys once, with its total weight. Pixels in raster order have long runs."""
    starts = np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))
    return keys[starts], np.add.reduceat(weights, starts)
