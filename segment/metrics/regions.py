"""Region scores. Every value of a label map, 0 included, names one region."""

from typing import Any

import numpy as np
from scipy import sparse

from segment._runtime.arrays import Array, as_numbers, size_text
from segment.errors import InputError
from segment.image.masks import as_labels


def _from_colours(truth: Array) -> Array:
    """Turn an array of colours into labels, as if it had been read from a file."""
    has_alpha = truth.shape[-1] in (2, 4)
    return as_labels(truth[..., :-1], truth[..., -1]) if has_alpha else as_labels(truth, None)


def as_maps(labels: Any, truths: Any) -> tuple[Array, list[Array]]:
    """Check that the labels and one or several true maps agree in shape, and list the maps."""
    labels = as_numbers(labels, "the labels")
    several = len(truths) and np.shape(truths[0])[: labels.ndim] == labels.shape
    several = several or (isinstance(truths, list | tuple) and np.ndim(truths[0]) == labels.ndim)
    maps = [as_numbers(truth, "the ground truth") for truth in (truths if several else [truths])]
    maps = [_from_colours(truth) if truth.shape[:-1] == labels.shape else truth for truth in maps]
    for truth in maps:
        if truth.shape != labels.shape or not labels.size:
            raise InputError(
                f"the labels are {size_text(labels.shape)}, "
                f"but the ground truth is {size_text(truth.shape)}"
            )
    return labels, maps


def overlaps(labels: Any, truths: Any) -> list[sparse.coo_array]:
    """Return each true map's contingency table, with its regions as rows and ours as columns."""
    labels, maps = as_maps(labels, truths)
    is_start = np.zeros(labels.size, bool)
    is_start[0] = True
    for flat in map(np.ravel, (labels, *maps)):
        is_start[1:] |= flat[1:] != flat[:-1]
    runs = np.flatnonzero(is_start)
    lengths = np.diff(runs, append=labels.size).astype(float)
    ours, *theirs = (np.unique(each.take(runs), return_inverse=True)[1] for each in (labels, *maps))
    return [sparse.csr_array((lengths, (rows, ours))).tocoo() for rows in theirs]


def table_scores(table: sparse.coo_array) -> tuple[float, float, float]:
    """Return the covering, Rand index and variation of information of one contingency table."""
    shared, n = table.data, table.data.sum()
    theirs, ours = np.bincount(table.row, shared), np.bincount(table.col, shared)
    best = np.zeros(len(theirs))
    np.maximum.at(best, table.row, shared / (theirs[table.row] + ours[table.col] - shared))
    disagreements = theirs @ theirs + ours @ ours - 2 * shared @ shared
    information = shared @ np.log2(theirs[table.row] * ours[table.col] / shared**2)
    return theirs @ best / n, 1 - disagreements / max(n * (n - 1), 1), information / n


def region_scores(labels: Any, truths: Any) -> list[float]:
    """Return the covering, Rand index and variation of information, averaged over the true maps."""
    return np.mean([table_scores(table) for table in overlaps(labels, truths)], axis=0).tolist()


def covering(labels: Any, truths: Any) -> float:
    """Compute the segmentation covering: each true region's best IoU, weighted by its area.

    Parameters
    ----------
    labels : array
        The segmentation's label map, in any number of dimensions.
    truths : array or sequence of arrays
        One or several ground-truth label maps of the same shape.

    Returns
    -------
    float
        From 0 to 1, averaged over the true maps. Higher is better.

    References
    ----------
    Arbeláez, Maire, Fowlkes and Malik, "Contour detection and hierarchical image segmentation",
    IEEE TPAMI, 2011.

    Examples
    --------
    >>> covering([[1, 1, 1, 1]], [[1, 1, 2, 2]])
    0.5
    """
    return region_scores(labels, truths)[0]


def rand_index(labels: Any, truths: Any) -> float:
    """Compute the probabilistic Rand index: the share of pixel pairs on which the maps agree.

    Parameters
    ----------
    labels : array
        The segmentation's label map, in any number of dimensions.
    truths : array or sequence of arrays
        One or several ground-truth label maps of the same shape.

    Returns
    -------
    float
        From 0 to 1, averaged over the true maps. Higher is better.

    References
    ----------
    Unnikrishnan, Pantofaru and Hebert, "Toward objective evaluation of image segmentation
    algorithms", IEEE TPAMI, 2007.

    Examples
    --------
    >>> rand_index([[1, 1, 1, 2]], [[1, 1, 2, 2]])
    0.5
    """
    return region_scores(labels, truths)[1]


def variation_of_information(labels: Any, truths: Any) -> float:
    """Compute the variation of information, H(labels | truth) + H(truth | labels).

    Parameters
    ----------
    labels : array
        The segmentation's label map, in any number of dimensions.
    truths : array or sequence of arrays
        One or several ground-truth label maps of the same shape.

    Returns
    -------
    float
        In bits, averaged over the true maps. Lower is better, and equal partitions give 0.

    References
    ----------
    Meilă, "Comparing clusterings: an information based distance", Journal of Multivariate
    Analysis, 2007.

    Examples
    --------
    >>> variation_of_information([[1, 1, 1, 1]], [[1, 1, 2, 2]])
    1.0
    """
    return region_scores(labels, truths)[2]
