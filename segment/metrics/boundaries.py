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
    """Counts of border pixels, ours and the true ones, and how many of each found a partner."""

    ours: int
    ours_matched: int
    true: int
    true_matched: int

    @property
    def precision(self) -> float:
        return self.ours_matched / self.ours if self.ours else 1.0

    @property
    def recall(self) -> float:
        return self.true_matched / self.true if self.true else 1.0

    @property
    def f(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)


def _border_pixels(labels: np.ndarray) -> np.ndarray:
    border = np.zeros(labels.shape, bool)
    for here, there in map(axis_slices, range(labels.ndim)):
        border[here] |= labels[here] != labels[there]
    return border


def boundary_score(labels: Any, truths: Any, tolerance: float = 0.0075) -> BoundaryScore:
    """Match our border with each true map's, within `tolerance` times the image's diagonal.

    One of our pixels counts as right if it has a partner in any of the maps.
    """
    labels, maps = as_maps(labels, truths)
    if not 0 <= tolerance < math.inf:
        raise InputError(f"tolerance must be a number from 0, not {tolerance!r}")
    radius = tolerance * math.hypot(*labels.shape) + 1e-9
    ours = _border_pixels(labels)
    matched = np.array([matched_pixels(ours, _border_pixels(truth), radius) for truth in maps])
    true = sum(int(_border_pixels(truth).sum()) for truth in maps)
    return BoundaryScore(int(ours.sum()), int(matched.any(axis=0).sum()), true, int(matched.sum()))
