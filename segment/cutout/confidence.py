"""How far a cut-out can be trusted, from how undecided its subject was."""

import numpy as np

from segment._runtime.arrays import Array
from segment.cutout.coarse_graph import CoarseGraph

DOUBTFUL = 0.8  # the confidence under which a cut-out should be checked by eye
UNSUPPORTED = 0.75  # the share of its confidence that a cut-out keeps if nothing else bears it out


def confidence_of(graph: CoarseGraph, chosen: Array, chance: Array, other: Array | None) -> float:
    """Estimate the IoU of the `chosen` superpixels, given each one's `chance` of being the subject.

    The estimate falls as far as an `other` choice differs, or with none, as the outline is faint.
    """
    is_outline = np.not_equal(*chosen[graph.pairs])
    if not is_outline.any():
        return 0.0
    if other is None:
        support = np.average(graph.altitude[is_outline], weights=graph.length[is_outline])
    else:
        support = _expected_iou(graph, chosen, other)
    return _expected_iou(graph, chosen, chance) * float(
        np.interp(support, (0, 1), (UNSUPPORTED, 1))
    )


def _expected_iou(graph: CoarseGraph, chosen: Array, chance: Array) -> float:
    return float(graph.area @ (chosen * chance) / (graph.area @ np.maximum(chosen, chance)))
