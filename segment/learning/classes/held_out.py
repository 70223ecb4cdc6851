"""Holds out examples or parts of them, to score a fit and to weigh its networks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from segment._runtime.arrays import Array
from segment.learning.classes.network import class_means
from segment.learning.examples import HeldOutScore

FOLDS = 3
MISLABELLED = 0.02  # added to each chance, so that one wrong stroke cannot outweigh the rest
SHARPNESSES = np.geomspace(0.25, 4, 9)


@dataclass(frozen=True, eq=False)
class Folds:
    """The fold of each row, whether other folds know its class, and the folds in words."""

    index: Array
    is_testable: Array
    words: str

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        """Give the rows to fit on and the rows to test on, as masks, for each fold in turn."""
        for fold in np.unique(self.index[self.is_testable]):
            yield self.index != fold, (self.index == fold) & self.is_testable


def choose_folds(targets: Array, examples: Array, parts: Array, what: str) -> Folds | None:
    """Hold out whole examples if most classes are in several, or else each class's `parts`.

    Parts with near numbers lie near each other. Returns None if two classes cannot be tested.
    """
    count = len(names := np.unique(examples))
    which = "each" if count <= FOLDS else "each third"
    by_example = _folds(
        np.searchsorted(names, examples) % FOLDS, targets, f"{which} of {count} examples in turn"
    )
    if by_example and 2 * len(np.unique(targets[by_example.is_testable])) > targets.max() + 1:
        return by_example
    index = np.zeros(len(targets), int)
    for target in np.unique(targets):
        own, rank = np.unique(parts[targets == target], return_inverse=True)
        index[targets == target] = rank * FOLDS // len(own)
    return _folds(index, targets, f"each third of the {what} in turn")


def _folds(index: Array, targets: Array, words: str) -> Folds | None:
    is_in = np.zeros((targets.max() + 1, FOLDS), bool)
    is_in[targets, index] = True
    is_shared = is_in.sum(axis=1) > 1
    return Folds(index, is_shared[targets], words) if is_shared.sum() > 1 else None


def mean_iou(targets: Array, found: Array, weights: Array) -> float:
    """Return the mean intersection over union of the classes in `targets`."""
    classes = max(targets.max(), found.max()) + 1
    both = np.bincount(targets, weights * (found == targets), classes)
    true = np.bincount(targets, weights, classes)
    either = true + np.bincount(found, weights, classes) - both
    return float(np.mean(both[true > 0] / either[true > 0]))


def score(
    folds: Folds, targets: Array, weights: Array, logits: Array, colours: Array
) -> HeldOutScore:
    """Score held-out logits, beside the class whose mean colour is nearest on the same folds."""
    nearest = np.zeros(len(targets), int)
    for fitted, tested in folds:
        known = np.unique(targets[fitted])
        means = class_means(colours[fitted], targets[fitted], known[-1] + 1)[known]
        closeness = colours[tested] @ means.T - np.square(means).sum(axis=1) / 2
        nearest[tested] = known[closeness.argmax(axis=1)]
    kept = folds.is_testable
    before, after = (
        mean_iou(targets[kept], found[kept], weights[kept])
        for found in (nearest, logits.argmax(axis=1))
    )
    return HeldOutScore("mean IoU", before, after, folds.words)


def log_losses(logits: Array, targets: Array, weights: Array) -> Array:
    """Return the mean cross-entropy of logits, when multiplied by each of `SHARPNESSES`."""
    # Classes come first, as NumPy is slow to reduce a short last axis.
    logits = np.ascontiguousarray((logits - logits.max(axis=1, keepdims=True)).T).clip(-20)
    own = logits[targets, np.arange(len(targets))]
    chances = np.array(
        [np.exp(by * own) / np.exp(by * logits).sum(axis=0) for by in SHARPNESSES.tolist()]
    )
    return np.average(-np.log(chances + MISLABELLED), axis=1, weights=weights)
