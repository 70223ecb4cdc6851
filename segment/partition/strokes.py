"""Takes a map of strokes apart, and tells where each one lies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from skimage.measure import label as connected

from segment._runtime.arrays import Array
from segment.image.runs import Runs
from segment.labels.base import LabelMap

LEAST_FILL = 1 / 3  # of the square around it, for a stroke to be a dab


@dataclass(frozen=True, eq=False)
class Stroke:
    """Connected marks of one label.

    Attributes
    ----------
    label : int
    points : (marks, axes) int array
    under : int array
        The label that each of those pixels has now.
    """

    label: int
    points: Array
    under: Array

    @cached_property
    def _middle(self) -> int:
        return int(np.square(self.points - self.points.mean(axis=0)).sum(axis=1).argmin())

    @property
    def middle(self) -> Array:
        """The mark that is nearest to the stroke's centroid."""
        return np.asarray(self.points[self._middle])

    @property
    def host(self) -> int:
        """The label under its middle."""
        return int(self.under[self._middle])

    @property
    def extent(self) -> Array:
        return np.asarray(np.ptp(self.points, axis=0) + 1)

    @property
    def is_dab(self) -> bool:
        return bool(len(self.points) >= LEAST_FILL * self.extent.max() ** 2)

    def on(self, *labels: int) -> "Stroke":
        """The part of it that lies on these labels."""
        kept = np.isin(self.under, labels)
        return replace(self, points=self.points[kept], under=self.under[kept])


def separate(strokes: Runs, labels: LabelMap) -> Iterator[Stroke]:
    """Each connected stroke in a map of them."""
    pixels, values = strokes.marked()
    points = np.stack(np.unravel_index(pixels, strokes.shape), axis=1)
    # Gaps shrink to one pixel, so that strokes far apart in a huge image need no huge array.
    places = []
    for coordinates in points.T:
        lines, index = np.unique(coordinates, return_inverse=True)
        places.append(np.append(0, np.diff(lines).clip(max=2).cumsum())[index])
    canvas = np.zeros([each.max() + 1 for each in places], np.int32)
    canvas[tuple(places)] = np.unique(values, return_inverse=True)[1] + 1
    pieces, under = connected(canvas)[tuple(places)], labels.at(pixels)
    order = np.argsort(pieces, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(pieces[order])) + 1):
        yield Stroke(int(values[own[0]]), points[own], under[own])


def joined(strokes: Sequence[Stroke], shape: tuple[int, ...], blank: int = 0) -> Runs:
    """The map of some strokes. Where they overlap, the first holds."""
    points = np.concatenate([np.empty((0, len(shape)), int), *(each.points for each in strokes)])
    labels = np.array([each.label for each in strokes], np.int32)
    values = labels.repeat(np.array([len(each.points) for each in strokes], int))
    pixels, first = np.unique(np.ravel_multi_index(tuple(points.T), shape), return_index=True)
    return Runs.of_pixels(shape, pixels, values[first], blank)
