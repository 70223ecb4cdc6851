"""Scores of objects matched one to one. Here 0 is the background, and no object."""

from typing import Any

import numpy as np

from segment.metrics.regions import as_maps, overlaps

THRESHOLDS = np.arange(10) * 0.05 + 0.5


def object_accuracies(labels: Any, truths: Any) -> np.ndarray:
    """Return TP / (TP + FP + FN) at each of `THRESHOLDS` of IoU, averaged over the true maps."""
    labels, maps = as_maps(labels, truths)
    found = []
    for truth, table in zip(maps, overlaps(labels, maps), strict=True):
        is_theirs, is_ours = (np.unique(each) != 0 for each in (truth, labels))
        theirs, ours = np.bincount(table.row, table.data), np.bincount(table.col, table.data)
        ious = table.data / (theirs[table.row] + ours[table.col] - table.data)
        ious = ious[is_theirs[table.row] & is_ours[table.col]]
        matched = np.count_nonzero(ious[:, None] > THRESHOLDS + 1e-12, axis=0)  # so, one to one
        objects = is_theirs.sum() + is_ours.sum()
        found.append(matched / (objects - matched) if objects else np.ones(len(THRESHOLDS)))
    return np.mean(found, axis=0)


def object_accuracy(labels: Any, truths: Any) -> float:
    """Score detected objects by TP / (TP + FP + FN), matching them above an IoU of 0.5.

    The label 0 is the background, and is no object.

    Parameters
    ----------
    labels : array
        The segmentation's label map, in any number of dimensions.
    truths : array or sequence of arrays
        One or several ground-truth label maps of the same shape.

    Returns
    -------
    float
        From 0 to 1, averaged over the true maps. It is 1 where neither map has an object.

    Examples
    --------
    >>> object_accuracy([[1, 1, 0, 0]], [[1, 1, 0, 2]])
    0.5
    """
    return float(object_accuracies(labels, truths)[0])
