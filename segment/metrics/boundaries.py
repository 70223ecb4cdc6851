"""Boundary precision and recall, by maximum one-to-one matching of border pixels.

The Berkeley benchmark thins its borders and solves a minimum-cost assignment. This does neither,
so its figures are not to be set beside published F values.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from segment._runtime.arrays import axis_slices
from segment.errors import InputError
from segment.metrics.matching import matched_pixels
from segment.metrics.regions import as_maps


@dataclass(frozen=True)
class BoundaryScore:
    """The counts of a boundary matching, with their precision, recall and F-measure.

    Attributes
    ----------
    ours : int
        The segmentation's boundary pixels.
    ours_matched : int
        How many of those have a partner in at least one true map.
    true : int
        The true boundary pixels, summed over the true maps.
    true_matched : int
        How many of those have a partner.
    """

    ours: int
    ours_matched: int
    true: int
    true_matched: int

    @property
    def precision(self) -> float:
        """The share of the segmentation's boundary pixels that match, or 1 if it has none."""
        return self.ours_matched / self.ours if self.ours else 1.0

    @property
    def recall(self) -> float:
        """The share of the true boundary pixels that match, or 1 if there are none."""
        return self.true_matched / self.true if self.true else 1.0

    @property
    def f(self) -> float:
        """The F-measure: the harmonic mean of precision and recall."""
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)


def _border_pixels(labels: np.ndarray) -> np.ndarray:
    border = np.zeros(labels.shape, bool)
    for here, there in map(axis_slices, range(labels.ndim)):
        border[here] |= labels[here] != labels[there]
    return border


def boundary_score(labels: Any, truths: Any, tolerance: float = 0.0075) -> BoundaryScore:
    """Match a segmentation's boundary pixels one to one with those of each true map.

    Parameters
    ----------
    labels : array
        The segmentation's label map, in any number of dimensions.
    truths : array or sequence of arrays
        One or several ground-truth label maps of the same shape.
    tolerance : float
        The farthest that partners may lie apart, as a share of the image's diagonal.

    Returns
    -------
    BoundaryScore
        The counts of a maximum matching, and the precision, recall and F-measure.

    References
    ----------
    Martin, Fowlkes and Malik, "Learning to detect natural image boundaries using local
    brightness, color, and texture cues", IEEE TPAMI, 2004.

    Examples
    --------
    >>> x = np.indices((300, 300))[1]
    >>> boundary_score(x > 102, x > 100).f
    1.0
    """
    labels, maps = as_maps(labels, truths)
    if not 0 <= tolerance < math.inf:
        raise InputError(f"tolerance must be a number from 0, not {tolerance!r}")
    radius = tolerance * math.hypot(*labels.shape) + 1e-9
    ours = _border_pixels(labels)
    matched = np.array([matched_pixels(ours, _border_pixels(truth), radius) for truth in maps])
    true = sum(int(_border_pixels(truth).sum()) for truth in maps)
    return BoundaryScore(int(ours.sum()), int(matched.any(axis=0).sum()), true, int(matched.sum()))
