"""The true size of a map's pixels, where its projection makes that change from place to place."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import Array


@dataclass(frozen=True, eq=False)
class Ground:
    """The metric of the ground at a lattice of points, from one corner of a map to the other.

    Attributes
    ----------
    metrics : (rows, columns, 2, 2) array
        A step `v`, in rows and columns of pixels, has the squared length `v @ metric @ v`.
    shape : tuple of int
        Of the map, in pixels.
    """

    metrics: Array
    shape: tuple[int, ...]

    def metrics_at(self, points: Array) -> Array:
        """The metric at each of (n, 2) pixels."""
        entries = [self._at(self.metrics[..., i, j], points) for i, j in np.ndindex(2, 2)]
        return np.transpose(entries).reshape(-1, 2, 2)

    def areas_at(self, points: Array) -> Array:
        """The area of each of (n, 2) pixels."""
        return self._at(np.sqrt(np.linalg.det(self.metrics).clip(0)), points)

    def lengths_of(self, steps: Array, points: Array) -> Array:
        """The lengths of (n, 2) short steps, each taken at its point."""
        return np.sqrt(np.einsum("ni,nij,nj->n", steps, self.metrics_at(points), steps).clip(0))

    def _at(self, values: Array, points: Array) -> Array:
        places = (points + 0.5) / self.shape * (np.array(values.shape) - 1)
        return ndimage.map_coordinates(values, places.T, order=1, mode="nearest")
