"""Convex hulls of regions, as scikit-image's `convex_hull_image` draws them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull

from segment._runtime.arrays import Array

TOLERANCE = 1e-7  # in pixels; a pixel whose centre lies on the hull is within it
ROWS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Hull:
    """A convex hull by its `points`, and by each facet's corners among them and its plane."""

    points: Array
    facets: Array
    planes: Array

    @classmethod
    def around(cls, pixels: Array) -> "Hull":
        """The hull of the middles of the faces of (n, axes) pixels."""
        halves = np.eye(pixels.shape[1]) / 2
        points = pixels[:, None] + np.vstack([halves, -halves])
        return cls._of(points.reshape(-1, pixels.shape[1]))

    @classmethod
    def _of(cls, points: Array) -> "Hull":
        hull = ConvexHull(points)
        facets = np.searchsorted(kept := np.sort(hull.vertices), hull.simplices)
        return cls(points[kept], facets, hull.equations)

    def joined(self, other: "Hull") -> "Hull":
        """The hull of both."""
        return self._of(np.vstack([self.points, other.points]))

    def area(self) -> int:
        """Count the pixels within it, by where each row of them enters and leaves."""
        low = np.ceil(self.points.min(axis=0)[:-1]).astype(int)
        sides = (np.floor(self.points.max(axis=0)[:-1]).astype(int) - low + 1).tolist()
        heights = self.points[self.facets, 0]
        lowest, highest = heights.min(axis=1), heights.max(axis=1)
        total, count = 0, math.prod(sides)
        for first in range(0, count, ROWS_AT_ONCE):
            places = np.unravel_index(np.arange(first, min(first + ROWS_AT_ONCE, count)), sides)
            rows = np.transpose(places) + low
            planes = self.planes[(lowest <= rows[-1, 0]) & (highest >= rows[0, 0])]
            # A facet along the rows admits all of a row or none, as a very slight slope does.
            slopes = np.where(np.abs(planes[:, -2]) > 1e-12, planes[:, -2], 1e-30)
            ends = (TOLERANCE - rows @ planes[:, :-2].T - planes[:, -1]) / slopes
            lengths = np.floor(ends[:, slopes > 0].min(1)) - np.ceil(ends[:, slopes < 0].max(1))
            total += int((lengths + 1).clip(0).sum())
        return total
