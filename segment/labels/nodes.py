"""Labels held by node, so that changing them does not cost a pass over the pixels."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import best_of_each, count_labels, paint
from segment.graph.graph import Graph
from segment.image.runs import Runs

Array = np.ndarray


@dataclass(frozen=True, eq=False)
class Segments:
    """The labels that occur, in order, and a map that renumbers them from 1."""

    names: Array
    index: Array

    @classmethod
    def of(cls, labels: Runs) -> "Segments":
        names = labels.names()
        numbers = replace(labels, values=np.searchsorted(names, labels.values, "right"))
        return cls(names, numbers.array(np.min_scalar_type(len(names))))

    @cached_property
    def boxes(self) -> list[tuple[slice, ...]]:
        return ndimage.find_objects(self.index)

    def labels(self) -> Array:
        """The labels themselves, in the fewest bits that hold them."""
        if not len(self.names) or self.names[-1] == len(self.names):
            return self.index
        return np.append(0, self.names).astype(np.min_scalar_type(self.names[-1]))[self.index]


@dataclass(frozen=True, eq=False)
class NodeLabels:
    """A label for each node of `graph`, and the few `pixels`, in order, that have another."""

    graph: Graph
    of_nodes: Array
    pixels: Array = field(default_factory=lambda: np.empty(0, np.intp))
    of_pixels: Array = field(default_factory=lambda: np.empty(0, np.int32))

    @classmethod
    def by_size(cls, graph: Graph, clusters: Array) -> "NodeLabels":
        """From each node's cluster, numbered from 1 for the largest. −1 becomes 0."""
        order = np.argsort(-np.bincount(clusters + 1, graph.sizes)[1:], kind="stable")
        return cls(graph, paint(clusters, (np.argsort(order) + 1).astype(np.int32)))

    @classmethod
    def of(cls, graph: Graph, labels: Array) -> "NodeLabels":
        """From a label for each pixel. A node takes the commonest among its own."""
        nodes, flat = graph.nodes.reshape(-1), labels.reshape(-1)
        starts = np.flatnonzero(np.r_[True, (nodes[1:] != nodes[:-1]) | (flat[1:] != flat[:-1])])
        lengths = np.diff(starts, append=len(flat))
        of_nodes = np.zeros(graph.n_nodes, np.int32)
        voters, winners, _ = commonest(nodes[starts], flat[starts], lengths)
        of_nodes[voters] = winners
        pixels = np.flatnonzero(graph.paint(of_nodes) != labels)
        return cls(graph, of_nodes, pixels, flat[pixels].astype(np.int32))

    @cached_property
    def areas(self) -> tuple[Array, Array]:
        """The labels that occur, in order, and how many pixels have each."""
        labels = np.r_[self.of_nodes, self.of_pixels, self._of_hosts(self.pixels)]
        names, index = np.unique(labels, return_inverse=True)
        ones = np.ones(len(self.pixels))
        areas = np.bincount(index, np.r_[self.graph.sizes, ones, -ones])
        present = (names > 0) & (areas > 0)
        return names[present], areas[present]

    def paint(self, dtype: Any = np.int32) -> Array:
        labels = self.graph.paint(self.of_nodes.astype(dtype))
        labels.put(self.pixels, self.of_pixels)
        return labels

    def segments(self) -> Segments:
        names = self.areas[0]
        numbered = self.renamed(lambda labels: np.searchsorted(names, labels, "right"))
        return Segments(names, numbered.paint(np.min_scalar_type(len(names))))

    def at(self, pixels: Array) -> Array:
        """The labels of these flat pixel indices."""
        labels = self._of_hosts(pixels)
        if len(self.pixels):
            slots = np.searchsorted(self.pixels, pixels).clip(max=len(self.pixels) - 1)
            labels = np.where(self.pixels[slots] == pixels, self.of_pixels[slots], labels)
        return labels

    def renamed(self, rename: Callable[[Array], Array]) -> "NodeLabels":
        return replace(self, of_nodes=rename(self.of_nodes), of_pixels=rename(self.of_pixels))

    def with_nodes(self, nodes: Array, labels: Array | int) -> "NodeLabels":
        """These nodes relabelled. Their pixels that had a label of their own keep it."""
        of_nodes = self.of_nodes.copy()
        of_nodes[nodes] = labels
        return replace(self, of_nodes=of_nodes)

    def with_pixels(self, pixels: Array, labels: Array) -> "NodeLabels":
        """These flat pixel indices relabelled."""
        pixels, first = np.unique(np.r_[pixels, self.pixels], return_index=True)
        labels = np.r_[labels, self.of_pixels][first].astype(np.int32)
        own = labels != self._of_hosts(pixels)
        return replace(self, pixels=pixels[own], of_pixels=labels[own])

    def refilled(self, clusters: Array, kept: tuple[int, ...]) -> "NodeLabels":
        """With each node's cluster, by size, in place of all labels but 0 and those `kept`."""
        is_open, is_own = ~np.isin(self.of_nodes, (0, *kept)), np.isin(self.of_pixels, (0, *kept))
        ranks = self.by_size(self.graph, np.where(is_open, clusters, -1)).of_nodes
        free = np.setdiff1d(np.arange(len(kept) + ranks.max() + 1), kept).astype(np.int32)
        of_nodes = np.where(is_open, free[ranks], self.of_nodes)
        return NodeLabels(self.graph, of_nodes, self.pixels[is_own], self.of_pixels[is_own])

    def settled(self) -> "NodeLabels":
        """The same labels, with no node outvoted by its own pixels."""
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
    """The nodes from 0 that occur, the label with the most votes in each, and its votes."""
    kept = nodes >= 0
    keys, which = np.unique(nodes[kept].astype(np.int64) << 32 | labels[kept], return_inverse=True)
    totals = np.bincount(which, votes[kept])
    best = best_of_each(keys >> 32, totals) if len(keys) else keys
    return keys[best] >> 32, (keys[best] & 0xFFFFFFFF).astype(np.int32), totals[best]
