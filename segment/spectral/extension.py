"""The Nyström extension: values known at a graph's nodes, carried to any other points."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.graph.neighbours import Neighbours
from segment.graph.nystrom import Nystrom
from segment.graph.point_input import as_points
from segment.graph.points import Similarity, own_scales

NEAREST = 10  # the kernel is cut off beyond this many nodes
CHUNK = 50_000


@dataclass(frozen=True, eq=False)
class Extension:
    """Extends node values by u(x) = Σ w(x, j) u(j) / Σ w(x, j), with nodes weighted by `sizes`."""

    anchors: Array
    sizes: Array
    similarity: Similarity

    @cached_property
    def _search(self) -> Neighbours:
        return Neighbours(self.anchors)

    @cached_property
    def _scales(self) -> Array:
        sigma = getattr(self.similarity, "sigma", None)
        if sigma or len(self.anchors) == 1:
            return np.full(len(self.anchors), sigma or 1.0)
        return own_scales(self._search)

    def steps(self, points: Any) -> Iterator[sparse.csr_array]:
        """Yield the random-walk transition probabilities from each chunk of points to the nodes."""
        points = as_points(points, self.similarity.metric, keep_float32=True)
        if points.shape[1] != self.anchors.shape[1]:
            raise InputError(
                f"the new points have {points.shape[1]} features, "
                f"but the clustered ones had {self.anchors.shape[1]}"
            )
        for start in range(0, len(points), CHUNK):
            distances, near = self._search.query(points[start : start + CHUNK], NEAREST)
            exponent = -0.5 * distances**2 / (self._scales[near] * self._scales[near[:, :1]])
            weights = np.exp(exponent - exponent.max(axis=1, keepdims=True)) * self.sizes[near]
            if not isinstance(self.similarity, Nystrom):
                weights[distances[:, 0] == 0, 1:] = 0  # a point that was clustered is its own node
            weights /= weights.sum(axis=1, keepdims=True)
            indptr = np.arange(0, near.size + 1, near.shape[1])
            yield sparse.csr_array(
                (weights.ravel(), near.ravel(), indptr), (len(near), len(self.anchors))
            )

    def values(self, points: Any, known: Array) -> Array:
        """Extend the nodes' `known` values to new points."""
        return np.concatenate([step @ known for step in self.steps(points)])

    def labels(self, points: Any, known: Array) -> Array:
        """Give each new point the cluster whose extended indicator is largest."""
        found = []
        for step in self.steps(points):
            shape = (step.shape[0], -1)
            labels, weights = known[step.indices].reshape(shape), step.data.reshape(shape)
            votes = np.einsum("ijk,ik->ij", labels[:, :, None] == labels[:, None, :], weights)
            found.append(labels[np.arange(len(labels)), votes.argmax(axis=1)])
        return np.concatenate(found)
