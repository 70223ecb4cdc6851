"""Values on cells that are larger than pixels, and their linear interpolation."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from segment._runtime.arrays import Array
from segment.image.windows import Window, between, corners, shape_of
from segment.image.zoom import zoomed


@dataclass(frozen=True, eq=False)
class Grid:
    """A part of a grid that starts at an image's corner.

    Attributes
    ----------
    values : (*cells, channels) array
    first : int array
        The place of its first cell in the whole grid.
    cell : array
        A cell's size along each axis, in pixels.
    """

    values: Array
    first: Array
    cell: Array

    def projected(self, matrix: Array) -> "Grid":
        """The same grid, with each cell's channels multiplied by a matrix."""
        rows = self.values.reshape(-1, len(matrix)) @ matrix
        return replace(self, values=rows.reshape(*self.values.shape[:-1], -1))

    def at(self, points: Array) -> Array:
        """Interpolate at (count, axes) pixels of the image."""
        shape = self.values.shape[:-1]
        places = (points + 0.5) / self.cell - 0.5 - self.first
        before = np.floor(places).astype(int)
        beyond = (places - before).astype(np.float32)
        cells, weights = [], []
        for corner in itertools.product((0, 1), repeat=len(shape)):
            cells.append(np.ravel_multi_index(tuple((before + corner).T), shape, mode="clip"))
            weights.append(np.where(corner, beyond, 1 - beyond).prod(axis=1))
        starts = len(cells) * np.arange(len(points) + 1)
        matrix = sparse.csr_array(
            (np.stack(weights, 1).ravel(), np.stack(cells, 1).ravel(), starts),
            (len(points), math.prod(shape)),
        )
        return matrix @ self.values.reshape(math.prod(shape), -1)

    def under(self, window: Window) -> "Grid":
        """The part of it that a window of the image is interpolated from."""
        starts, stops = corners(cells_under(window, self.cell))
        starts = np.maximum(starts, self.first)
        part = self.values[between(starts - self.first, stops - self.first)]
        return Grid(part, starts, self.cell)

    def over(self, window: Window) -> Array:
        """Interpolate at every pixel in a window of the image."""
        shifts = corners(window)[0] / self.cell - self.first
        return zoomed(self.values, self.cell.tolist(), shape_of(window), shifts.tolist())

    def on_cells_of(self, other: "Grid") -> Array:
        """Interpolate at the centres of another grid's cells."""
        window = between(other.first, other.first + other.values.shape[:-1])
        return replace(self, cell=self.cell / other.cell).under(window).over(window)


def cells_under(window: Window, cell: Array) -> Window:
    """Return the cells that a window's pixels are interpolated from. Some may lie past the end."""
    starts, stops = corners(window)
    first = np.floor((starts + 0.5) / cell - 0.5)
    last = np.floor((stops - 0.5) / cell - 0.5) + 1
    return between(np.maximum(first, 0), last + 1)
