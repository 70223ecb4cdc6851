"""All the scores of one image, and of a set of images."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from segment.metrics.boundaries import BoundaryScore, boundary_score
from segment.metrics.regions import as_maps, region_scores


@dataclass(frozen=True)
class Score:
    """`area` is pixels × true maps, the weight of this covering among others."""

    covering: float
    pri: float
    vi: float
    boundary: BoundaryScore
    area: int

    def as_dict(self) -> dict[str, float]:
        return {
            "covering": self.covering,
            "pri": self.pri,
            "vi": self.vi,
            "precision": self.boundary.precision,
            "recall": self.boundary.recall,
            "f": self.boundary.f,
        }


def score(labels: Any, truths: Any) -> Score:
    """Score a label map against one true map, or a sequence of them."""
    labels, maps = as_maps(labels, truths)
    covering, pri, vi = region_scores(labels, maps)
    return Score(covering, pri, vi, boundary_score(labels, maps), labels.size * len(maps))


def pool_scores(scores: Sequence[Score]) -> Score:
    """Covering and boundaries pool over all images and true maps; PRI and VI average by image."""
    areas = [each.area for each in scores]
    counts = np.sum([astuple(each.boundary) for each in scores], axis=0).tolist()
    return Score(
        float(np.average([each.covering for each in scores], weights=areas)),
        float(np.mean([each.pri for each in scores])),
        float(np.mean([each.vi for each in scores])),
        BoundaryScore(*counts),
        sum(areas),
    )
