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
    """The region, boundary and object scores of one segmentation, or of a pooled set.

    Attributes
    ----------
    covering : float
        The segmentation covering.
    pri : float
        The probabilistic Rand index.
    vi : float
        The variation of information, in bits.
    boundary : BoundaryScore
        The boundary matching, with its precision, recall and F-measure.
    area : int
        Pixels × true maps, which weighs this covering when scores are pooled.
    accuracy : float
        TP / (TP + FP + FN) of objects matched at an IoU of 0.5.
    mean_accuracy : float
        The mean of that accuracy over the IoU thresholds 0.5, 0.55, …, 0.95.
    """

    covering: float
    pri: float
    vi: float
    boundary: BoundaryScore
    area: int
    accuracy: float
    mean_accuracy: float

    def as_dict(self) -> dict[str, float]:
        """Flatten the scores for a table or for JSON.

        Returns
        -------
        dict of str to float
            "covering", "pri", "vi", "precision", "recall", "f", "accuracy" and "mean_accuracy".
        """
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
    """Compute every region, boundary and object score of a segmentation.

    Parameters
    ----------
    labels : array
        The segmentation's label map, in any number of dimensions.
    truths : array or sequence of arrays
        One or several ground-truth label maps of the same shape.

    Returns
    -------
    Score
        The scores, which `pool_scores` can combine over images.

    References
    ----------
    Arbeláez, Maire, Fowlkes and Malik, "Contour detection and hierarchical image segmentation",
    IEEE TPAMI, 2011.

    Examples
    --------
    >>> found = score([[1, 1, 1, 1]], [[1, 1, 2, 2]])
    >>> found.covering, found.vi
    (0.5, 1.0)
    """
    labels, maps = as_maps(labels, truths)
    covering, pri, vi = region_scores(labels, maps)
    area = labels.size * len(maps)
    matched = object_accuracies(labels, maps)
    boundary = boundary_score(labels, maps)
    return Score(covering, pri, vi, boundary, area, float(matched[0]), float(matched.mean()))


def pool_scores(scores: Sequence[Score]) -> Score:
    """Combine the scores of several images into those of the data set.

    Parameters
    ----------
    scores : sequence of Score
        One for each image.

    Returns
    -------
    Score
        Covering and boundaries pool over all images and true maps; the rest average by image.
    """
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
