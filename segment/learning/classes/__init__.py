"""Learns the classes of pixels, or of counted objects, from a few marked examples."""

from segment.learning.classes.features import FeatureCache
from segment.learning.classes.fitting import fit_classes
from segment.learning.classes.objects import predict_object_classes
from segment.learning.classes.predicting import DOUBTFUL, predict_classes, tile_halo

__all__ = [
    "DOUBTFUL",
    "FeatureCache",
    "fit_classes",
    "predict_classes",
    "predict_object_classes",
    "tile_halo",
]
