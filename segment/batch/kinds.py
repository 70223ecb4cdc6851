"""Sorts a batch's images into kinds, and chooses one recipe and one channel for each kind."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from segment.batch.appearance import distances
from segment.batch.jobs import Choice, Survey

AT_ONCE = 1500  # images that are clustered together; any others join the kinds among those
NO_EVIDENCE = 0.1  # as that of an empty well, which has no say
LEAST_MEAN = -2.5  # of a large kind's evidence; few single photos have as much
NO_OBJECTS = 0.5  # the score of a best channel that shows none


def kinds_of(surveys: Sequence[Survey]) -> list[list[int]]:
    """Return the places of the images of each kind: of one form, and alike on average."""
    by_form = defaultdict(list)
    for index, survey in enumerate(surveys):
        by_form[survey.form, survey.names].append(index)
    return [kind for members in by_form.values() for kind in _clusters(surveys, members)]


def _clusters(surveys: Sequence[Survey], members: list[int]) -> Iterator[list[int]]:
    while len(members) > 1:
        step = 1 + (len(members) - 1) // AT_ONCE
        sample, rest = members[::step], [each for at, each in enumerate(members) if at % step]
        known = [surveys[index] for index in sample]
        tree = linkage(squareform(distances(known, known), checks=False), "average")
        numbers = fcluster(tree, 1, "distance") - 1
        kinds: list[list[int]] = [[] for _ in range(numbers.max() + 1)]
        for index, number in zip(sample, numbers, strict=True):
            kinds[number].append(index)
        means, members = np.eye(len(kinds))[numbers] / np.bincount(numbers), []
        for first in range(0, len(rest), AT_ONCE):
            some = rest[first : first + AT_ONCE]
            apart = distances([surveys[index] for index in some], known) @ means
            for index, row in zip(some, apart, strict=True):
                (kinds[row.argmin()] if row.min() <= 1 else members).append(index)
        yield from kinds
    if members:
        yield members


def choice_for(kind: Sequence[Survey]) -> Choice:
    """Choose by what the kind's earlier images got, or else by the mean of all their surveys."""
    # That an image alone was not counted is no precedent, as the mean is there to correct that.
    earlier = [each for each in kind if each.choice and (is_bound(each) or each.choice.counts)]
    counts = _precedent(earlier, "counts", _is_field([each.evidence for each in kind]))
    if not counts or not kind[0].scores:
        return Choice(counts)
    best = int(np.mean([each.scores for each in kind], axis=0).argmax())
    counted = [each for each in earlier if each.choice and each.choice.channel is not None]
    showing = [each for each in counted if max(each.scores) > NO_OBJECTS]
    return Choice(True, _precedent(showing, "channel", best))


def _is_field(evidence: Sequence[float]) -> bool:
    """Whether like images are fields of objects: one is taken for a field, and the mean allows it.

    Fields are missed more often than photos are mistaken, so several need less than one alone.
    """
    telling = [each for each in evidence if abs(each) > NO_EVIDENCE] or evidence
    return max(telling) > 0 and bool(np.mean(telling) > LEAST_MEAN * (1 - 1 / len(telling)))


def is_bound(survey: Survey) -> bool:
    """Whether what an image got stays, as it was no mere guess for an empty or lone image."""
    is_empty = abs(survey.evidence) <= NO_EVIDENCE or max(survey.scores, default=1) <= NO_OBJECTS
    return not survey.was_alone and not is_empty


def _precedent(earlier: Sequence[Survey], name: str, otherwise: Any) -> Any:
    """The commonest value of one field of the earlier choices, among the bound ones if any are."""
    voters = [each for each in earlier if is_bound(each)] or earlier
    votes = Counter(getattr(each.choice, name) for each in voters)
    return max(votes, key=lambda each: (votes[each], each == otherwise), default=otherwise)
