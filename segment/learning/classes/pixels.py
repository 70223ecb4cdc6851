"""Fits the classifier of pixels: a few experts, weighed by marks that they did not see.

Filter responses place borders and thin things, while DINOv2's features know kinds of thing under
any light. Which to trust depends on the images, so held-out marks decide.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from segment._runtime.arrays import Array
from segment._runtime.threads import map_threads
from segment.learning.classes.experts import Expert, experts_for, plenty_of
from segment.learning.classes.held_out import (
    SHARPNESSES,
    Folds,
    choose_folds,
    log_losses,
    mean_iou,
    score,
)
from segment.learning.classes.network import Network, weighted_sum
from segment.learning.classes.samples import Samples
from segment.learning.examples import HeldOutScore

# Powers on the classes' areas. At 1, mean IoU would suffer as rare classes are lost.
DRAWN_PRIOR_POWER = 0.4  # by which rows are drawn in training
PRIOR_POWERS = np.linspace(0.1, 1.1, 11)  # between which held-out marks choose
IOU_DOUBT = 0.002  # held-out scores that are this near are about as good
GUESSED_PRIOR_POWER = 0.3  # on areas that are only predicted
RARITY_POWER = 0.75  # a wrong pixel of a rare class costs more of the mean IoU
LEAST_AREA = 0.01
# With many marks the pixel expert sees DINOv2's features too. It then keeps a share, as it does
# better on images that are like an example than holding out that example can show.
MOST_PATCH_SHARE = (1.0, 0.75)
PATCH_SHARES = np.linspace(0, 1, 9)
EXTRA_SHARES = (0, 0.03, 0.1, 0.3, 0.6, 1)
LEAST_EVIDENCE = 4.0  # the gain in log-likelihood for which an extra expert is added
FAULTLESS_LEAD = 15  # in logits, of the colour expert if it gets every held-out mark right
MOST_INDEPENDENT = 100  # of the held-out parts, that count as separate evidence
MOST_TESTED = 4000
UNTESTED = {"pixel": 0.7, "patch": 0.3, "colour": 1.0}  # the weights if nothing can be held out


@dataclass(frozen=True, eq=False)
class Mixture:
    """Experts, and how held-out marks say to mix them.

    Attributes
    ----------
    samples : Samples
    experts : dict of str to Expert
    odds : array
        Each sample's odds of being drawn in training.
    weights : dict of str to float
        Of the logits of the experts that are used.
    offsets : array
        What is added to each class's logit.
    score : HeldOutScore or None
    """

    samples: Samples
    experts: dict[str, Expert]
    odds: Array
    weights: dict[str, float]
    offsets: Array
    score: HeldOutScore | None

    @property
    def patch_share(self) -> float:
        """The share of DINOv2's own expert."""
        return self.weights.get("patch", 0) / sum(self.weights.values())

    def fitted(self) -> tuple[Network, Array]:
        """Fit the experts to all the marks.

        Returns one network of raw features, and each class's rarity, whose mean over pixels is 1.
        """

        def fit(name: str) -> Network:
            expert = self.experts[name]
            return expert.fit(self.odds, False).after(expert.matrix, expert.centre)

        # The patch expert's units go last, where labelling takes a short cut.
        names = sorted(self.weights, key=lambda name: name == "patch")
        network = weighted_sum(map_threads(fit, names), [self.weights[name] for name in names])
        found = network.logits(self.samples.anywhere).argmax(axis=1)
        areas = np.bincount(found, minlength=len(self.offsets)) / len(found)
        prior = GUESSED_PRIOR_POWER * (1 - plenty_of(self.samples)) * np.log(areas + LEAST_AREA)
        rarities = (areas + LEAST_AREA) ** -RARITY_POWER
        network = replace(network, output_bias=network.output_bias + self.offsets + prior)
        return network, (rarities / (rarities @ areas)).astype(np.float32)


def choose_mixture(samples: Samples, channels: int, seed: int) -> Mixture:
    """Try the experts out. The samples' first `channels` features are the pixels' values."""
    experts, targets, plenty = experts_for(samples, seed), samples.targets, plenty_of(samples)
    # The sizes of a few strokes say nothing of the classes' areas.
    areas = np.bincount(targets, samples.weights)
    odds = samples.weights * areas[targets] ** (DRAWN_PRIOR_POWER * plenty - 1)
    folds = choose_folds(targets, samples.examples, samples.parts, "marks")
    if not folds:
        weights = {name: weight for name, weight in UNTESTED.items() if name in experts}
        return Mixture(samples, experts, odds, weights, np.zeros(len(areas)), None)
    logits = {name: np.zeros((len(targets), len(areas)), np.float32) for name in experts}

    def try_out(trial: tuple[str, Array, Array]) -> None:
        name, fitted, tested = trial
        network = experts[name].fit(odds * fitted, True)
        logits[name][tested] = network.logits(experts[name].rows[tested])

    map_threads(try_out, [(name, *fold) for name in experts for fold in folds])
    weights = _weigh(logits, samples, odds, np.flatnonzero(folds.is_testable))
    mixed = np.sum([weight * logits[name] for name, weight in weights.items()], axis=0)
    offsets = _prior_offsets(mixed, samples, plenty * np.log(areas), folds)
    held_out = score(folds, targets, samples.weights, mixed + offsets, samples.rows[:, :channels])
    return Mixture(samples, experts, odds, weights, offsets, held_out)


def _weigh(
    logits: dict[str, Array], samples: Samples, odds: Array, tested: Array
) -> dict[str, float]:
    """Weigh the experts by their held-out logits in the `tested` rows, so as to be calibrated."""
    tested = tested[:: len(tested) // MOST_TESTED + 1]
    logits = {name: own[tested] for name, own in logits.items()}
    independent = min(len(np.unique(samples.parts)), MOST_INDEPENDENT)

    def likelihoods(weights: dict[str, float]) -> Array:
        """The logarithm of the held-out likelihood, at each of `SHARPNESSES`."""
        mixed = np.sum([weight * logits[name] for name, weight in weights.items()], axis=0)
        return -independent * log_losses(mixed, samples.targets[tested], odds[tested])

    def blend(
        weights: dict[str, float], name: str, share: float, by: float = 1
    ) -> dict[str, float]:
        shares = {each: (1 - share) * weight for each, weight in weights.items()} | {name: share}
        return {each: float(by * weight) for each, weight in shares.items() if weight}

    # The patch expert's share is its posterior mean, so that a few marks move it little.
    most = np.interp(plenty_of(samples), (0, 1), MOST_PATCH_SHARE)
    shares = most * PATCH_SHARES if "patch" in logits else np.zeros(1)
    table = np.array([likelihoods(blend({"pixel": 1}, "patch", share)) for share in shares])
    posterior = np.exp(table - table.max()) / np.exp(table - table.max()).sum()
    sharpness = np.exp(posterior.sum(axis=0) @ np.log(SHARPNESSES))
    weights = blend({"pixel": 1}, "patch", posterior.sum(axis=1) @ shares, sharpness)

    # The others go far wrong on images unlike the examples, so they must earn any share at all.
    for name in ("colour", "sharp"):
        table = np.array([likelihoods(blend(weights, name, share)) for share in EXTRA_SHARES])
        if table.max() > table[0].max() + LEAST_EVIDENCE:
            row, column = np.unravel_index(table.argmax(), table.shape)
            weights = blend(weights, name, EXTRA_SHARES[row], SHARPNESSES[column])
    # Marks that all lie far from borders cannot show that colour places those best.
    if (
        "colour" not in weights
        and (logits["colour"].argmax(axis=1) == samples.targets[tested]).all()
    ):
        second, first = np.sort(logits["colour"])[:, -2:].T
        # Its own lead can be thousands, which would leave no doubt even about in-between colours.
        weights["colour"] = FAULTLESS_LEAD / max(float(np.median(first - second)), FAULTLESS_LEAD)
    return weights


def _prior_offsets(logits: Array, samples: Samples, log_areas: Array, folds: Folds) -> Array:
    """Return what to add to each class's logit for a better mean IoU in the `folds`.

    The fold that gains least counts most. What helps only some folds makes up for how those
    differ, and misleads on other images.
    """
    offsets = np.outer(PRIOR_POWERS - DRAWN_PRIOR_POWER, log_areas - log_areas.mean())

    def gains(tested: Array) -> Array:
        own, targets, weights = logits[tested], samples.targets[tested], samples.weights[tested]
        scores = [mean_iou(targets, (own + each).argmax(axis=1), weights) for each in (0, *offsets)]
        return np.subtract(scores[1:], scores[0])

    table = np.array([gains(tested) for _, tested in folds])
    return softmax((table.min(axis=0) + table.mean(axis=0)) / 2 / IOU_DOUBT) @ offsets
