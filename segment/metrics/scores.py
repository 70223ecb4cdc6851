"""All the scores of one image, and of a set of images."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from segment.metrics.boundaries import BoundaryScore, boundary_score
from segment.metrics.objects import object_accuracies
from segment.metrics.regions import as_maps, region_scores


@dataclass(frozen=True)
class Score:
    """`area` is pixels × true maps, the weight of this covering among others.

    `accuracy` is of objects matched at an IoU of 0.5, and `mean_accuracy` its mean up to 0.95.
    """

    covering: float
    pri: float
    vi: float
    boundary: BoundaryScore
    area: int
    accuracy: float
    mean_accuracy: float

    def as_dict(self) -> dict[str, float]:
        return {
            "covering": self.covering,
            "pri": self.pri,
            "vi": self.vi,
            "precision": self.boundary.precision,
            "recall": self.boundary.recall,
            "f": self.boundary.f,
            "accuracy": self.accuracy,
            "mean_accuracy": self.mean_accuracy,
        }


def score(labels: Any, truths: Any) -> Score:
    """Score a label map against one true map, or a sequence of them."""
    labels, maps = as_maps(labels, truths)
    covering, pri, vi = region_scores(labels, maps)
    area = labels.size * len(maps)
    matched = object_accuracies(labels, maps)
    boundary = boundary_score(labels, maps)
    return Score(covering, pri, vi, boundary, area, float(matched[0]), float(matched.mean()))


def pool_scores(scores: Sequence[Score]) -> Score:
    """Covering and boundaries pool over all images and true maps; the rest average by image."""
    areas = [each.area for each in scores]
    counts = np.sum([astuple(each.boundary) for each in scores], axis=0).tolist()
    return Score(
        float(np.average([each.covering for each in scores], weights=areas)),
        float(np.mean([each.pri for each in scores])),
        float(np.mean([each.vi for each in scores])),
        BoundaryScore(*counts),
        sum(areas),
        float(np.mean([each.accuracy for each in scores])),
        float(np.mean([each.mean_accuracy for each in scores])),
    )
