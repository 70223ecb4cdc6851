"""Fits the classifier of pixels: a few experts, weighed by marks that they did not see.

Filter responses place borders and thin things, while DINOv2's features know kinds of thing under
any light. Which to trust depends on the images, so held-out marks decide.
"""

from dataclasses import dataclass, replace

import numpy as np

from segment._runtime.arrays import Array
from segment._runtime.threads import map_threads
from segment.learning.classes.experts import experts_for, plenty_of
from segment.learning.classes.held_out import SHARPNESSES, choose_folds, log_losses, score
from segment.learning.classes.network import Network, weighted_sum
from segment.learning.classes.samples import Samples
from segment.learning.examples import HeldOutScore, Progress

PRIOR_POWER = 0.7  # on the classes' areas. At 1, mean IoU would suffer as rare classes are lost
GUESSED_PRIOR_POWER = 0.3  # on areas that are only predicted
# With many marks the pixel expert sees DINOv2's features too. It then keeps a share, as it does
# better on images that are like an example than holding out that example can show.
MOST_PATCH_SHARE = (1.0, 0.6)
PATCH_SHARES = np.linspace(0, 1, 9)
EXTRA_SHARES = (0, 0.03, 0.1, 0.3, 0.6, 1)
LEAST_EVIDENCE = 4.0  # the gain in log-likelihood for which an extra expert is added
MOST_INDEPENDENT = 100  # of the held-out parts, that count as separate evidence
MOST_TESTED = 4000
UNTESTED = {"pixel": 0.7, "patch": 0.3, "colour": 1.0}  # the weights if nothing can be held out


@dataclass(frozen=True, eq=False)
class PixelFit:
    """A `network` of raw features, the share in it of DINOv2's own expert, and its `score`."""

    network: Network
    patch_share: float
    score: HeldOutScore | None


def fit_pixels(samples: Samples, channels: int, seed: int, progress: Progress) -> PixelFit:
    """Fit and mix the experts. The samples' first `channels` features are the pixels' values."""
    progress("fitting", 0, 2)
    experts, targets, plenty = experts_for(samples, seed), samples.targets, plenty_of(samples)
    # The sizes of a few strokes say nothing of the classes' areas.
    areas = np.bincount(targets, samples.weights)
    odds = samples.weights * areas[targets] ** (PRIOR_POWER * plenty - 1)

    weights = {name: weight for name, weight in UNTESTED.items() if name in experts}
    held_out = None
    if folds := choose_folds(targets, samples.examples, samples.parts, "marks"):
        logits = {name: np.zeros((len(targets), len(areas)), np.float32) for name in experts}

        def try_out(trial: tuple[str, Array, Array]) -> None:
            name, fitted, tested = trial
            network = experts[name].fit(odds * fitted, True)
            logits[name][tested] = network.logits(experts[name].rows[tested])

        map_threads(try_out, [(name, *fold) for name in experts for fold in folds])
        weights = _weigh(logits, samples, odds, np.flatnonzero(folds.is_testable))
        mixed = np.sum([weight * logits[name] for name, weight in weights.items()], axis=0)
        held_out = score(folds, targets, samples.weights, mixed, samples.rows[:, :channels])
    progress("fitting", 1, 2)

    def fit(name: str) -> Network:
        return experts[name].fit(odds, False).after(experts[name].matrix, experts[name].centre)

    network = weighted_sum(map_threads(fit, weights), list(weights.values()))
    found = np.bincount(network.logits(samples.anywhere).argmax(axis=1), minlength=len(areas))
    prior = GUESSED_PRIOR_POWER * (1 - plenty) * np.log(found / found.sum() + 0.01)
    network = replace(network, output_bias=network.output_bias + prior)
    progress("fitting", 2, 2)
    return PixelFit(network, weights.get("patch", 0) / sum(weights.values()), held_out)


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
    return weights
