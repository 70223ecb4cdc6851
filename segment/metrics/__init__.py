"""Scores of a segmentation against ground truth: of its regions, boundaries and objects.

The region and boundary scores follow Arbeláez, Maire, Fowlkes and Malik (2011).
"""

from segment.metrics.boundaries import BoundaryScore, boundary_score
from segment.metrics.objects import object_accuracy
from segment.metrics.regions import covering, rand_index, variation_of_information
from segment.metrics.scores import Score, pool_scores, score

__all__ = [
    "BoundaryScore",
    "Score",
    "boundary_score",
    "covering",
    "object_accuracy",
    "pool_scores",
    "rand_index",
    "score",
    "variation_of_information",
]
