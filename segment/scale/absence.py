"""The frames of a time-lapse in which a label does not occur."""

from collections.abc import Sequence

import numpy as np

from segment.image.windows import whole
from segment.labels.base import LabelMap

MOST_SPANS = 8  # that a message lists


def absences(labels: LabelMap) -> dict[int, list[int]]:
    """For each label that some frames lack, those frames. Time is the labels' first axis."""
    found: dict[int, list[int]] = {}
    for index in range(labels.shape[0]):
        present = labels.ids_near((slice(index, index + 1), *whole(labels.shape[1:])))
        for label in np.setdiff1d(labels.ids, present).tolist():
            found.setdefault(label, []).append(index)
    return dict(sorted(found.items()))


def frames_text(frames: Sequence[int]) -> str:
    """Name ascending frames in a message.

    >>> frames_text([3, 4, 5, 9])
    'frames 3-5, 9'
    """
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1)
    spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs]
    text = f"frame{'s' * (len(frames) > 1)} {', '.join(spans[:MOST_SPANS])}"
    more = sum(map(len, runs[MOST_SPANS:]))
    return f"{text} and {more} more" if more else text
