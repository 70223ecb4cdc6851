"""Fits the classifier of pixels: two small networks, weighed by marks that they did not see.

The pixel network sees filter responses, which place borders and thin things. The patch network
sees only DINOv2's features, which know kinds of thing under any light. Which of them to trust
depends on the images, so held-out marks decide.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from segment._runtime.arrays import Array
from segment._runtime.threads import map_threads
from segment.learning.classes.filters import BRIGHTNESS, ORIENTED
from segment.learning.classes.held_out import SHARPNESSES, Folds, choose_folds, log_losses, score
from segment.learning.classes.network import (
    Network,
    Training,
    spread_within_classes,
    train,
    weighted_sum,
)
from segment.learning.classes.samples import Samples
from segment.learning.examples import HeldOutScore, Progress

COMPONENTS = 128  # of DINOv2's features
FEW_CELLS, MANY_CELLS = 1000, 12_000  # that a few dabs mark, and that a few label images do
OVERALL_SHARE, LEAST_SPREAD = 0.05, 0.003
MOST_EXPOSURE = 0.3
MIXES = np.linspace(0, 1, 11)
# With many marks the pixel network sees DINOv2's features too. It then keeps a share, as it does
# better on images that are like an example than holding out that example can show.
MOST_MIX = (1.0, 0.6)
MOST_INDEPENDENT = 100  # the held-out parts that count as separate evidence
MOST_TESTED = 6000
HELD_OUT_STEPS = 200

# Each setting with few marks, and with many.
PIXEL_STEPS, PIXEL_DECAY, PIXEL_NOISE = (100, 800), (0.2, 0.0015), (1.3, 0.5)
PATCH_STEPS, PATCH_DECAY, PATCH_NOISE = (100, 300), (0.15, 0.008), (1.3, 1.0)
BATCH = (128, 256)
PIXEL_UNITS, PATCH_UNITS, PATCH_NOISE_IN_PIXELS = 64, 48, 0.6
PRIOR_POWER = 0.7  # on the classes' areas. At 1, mean IoU would suffer as rare classes are lost
GUESSED_PRIOR_POWER = 0.3  # on areas that are only predicted


@dataclass(frozen=True, eq=False)
class PixelFit:
    """A `network` of raw features, the patch network's `mix` in it, and its held-out `score`."""

    network: Network
    mix: float
    score: HeldOutScore | None


@dataclass(frozen=True, eq=False)
class _Learner:
    """One network's `training`, on `rows` that are (raw features − a centre) @ `matrix`."""

    rows: Array
    matrix: Array
    training: Training


def fit_pixels(samples: Samples, channels: int, seed: int, progress: Progress) -> PixelFit:
    """Fit both networks to samples whose first `channels` features are the pixels' own values."""
    targets, classes = samples.targets, int(samples.targets.max()) + 1
    plenty = float(np.interp(math.log(samples.cells), np.log([FEW_CELLS, MANY_CELLS]), [0, 1]))
    centre = samples.anywhere.mean(axis=0)
    learners = _learners(samples, centre, plenty)
    # The sizes of a few strokes say nothing of the classes' areas.
    areas = np.bincount(targets, samples.weights)
    odds = samples.weights * areas[targets] ** (PRIOR_POWER * plenty - 1)
    folds = choose_folds(targets, samples.examples, samples.parts, "marks")

    splits = [(np.ones(len(targets), bool), None), *(folds or [])]
    jobs = [(learner, *split) for split in splits for learner in learners]

    def fit(job: tuple[_Learner, Array, Array | None]) -> Network:
        learner, fitted, tested = job
        training = learner.training
        if tested is not None:
            training = replace(training, steps=min(training.steps, HELD_OUT_STEPS))
        return train(learner.rows, targets, odds * fitted, classes, training, seed)

    progress("fitting", 0, 1)
    networks = map_threads(fit, jobs)
    logits = np.zeros((len(learners), len(targets), classes), np.float32)
    for index, (network, (learner, _, tested)) in enumerate(zip(networks, jobs, strict=True)):
        if tested is not None:
            logits[index % len(learners), tested] = network.logits(learner.rows[tested])
    mix, sharpness = _choose_mix(logits, samples, odds, folds, _between(MOST_MIX, plenty))
    shares = [1 - mix, mix][: len(learners)]
    raw = [
        net.after(learner.matrix, centre) for net, learner in zip(networks, learners, strict=False)
    ]
    network = weighted_sum(raw, shares)

    found = np.bincount(network.logits(samples.anywhere).argmax(axis=1), minlength=classes)
    prior = GUESSED_PRIOR_POWER * (1 - plenty) * np.log(found / found.sum() + 0.01)
    network = weighted_sum([replace(network, output_bias=network.output_bias + prior)], [sharpness])
    progress("fitting", 1, 1)
    if folds is None:
        return PixelFit(network, mix, None)
    mixed, colours = np.tensordot(shares, logits, 1), samples.rows[:, :channels]
    return PixelFit(network, mix, score(folds, targets, samples.weights, mixed, colours))


def _between(ends: tuple[float, float], plenty: float) -> float:
    """Interpolate a setting geometrically, from few marks at 0 to many at 1."""
    return float(ends[0] * (ends[1] / ends[0]) ** plenty)


def _learners(samples: Samples, centre: Array, plenty: float) -> list[_Learner]:
    """Prepare the pixel network and, if the samples have DINOv2's features, the patch network."""
    filters = len(samples.kinds)
    responses = samples.rows[:, :filters]
    overall = samples.anywhere[:, :filters].var(axis=0)
    spread = spread_within_classes(responses, samples.targets, overall, OVERALL_SHARE)
    # A few dabs cannot tell which directions matter, nor how the two kinds of feature interact.
    scale = np.where(samples.kinds == ORIENTED, plenty, 1) / np.maximum(spread, LEAST_SPREAD)
    directions = _principal_directions(samples.anywhere[:, filters:] - centre[filters:])
    patches = samples.rows[:, filters:] @ directions - centre[filters:] @ directions
    beside = directions.shape[1] if plenty else 0

    noise = np.full(filters + beside, plenty * PATCH_NOISE_IN_PIXELS)
    noise[:filters] = _between(PIXEL_NOISE, plenty)
    exposure = _exposure(samples) * np.where(samples.kinds == BRIGHTNESS, 1, 0.5)
    batch = round(_between(BATCH, plenty))
    pixel = _Learner(
        np.hstack(
            [(responses - centre[:filters]) * scale, plenty * patches[:, :beside]], dtype=np.float32
        ),
        block_diag(np.diag(scale), plenty * directions[:, :beside]),
        Training(
            PIXEL_UNITS,
            round(_between(PIXEL_STEPS, plenty)),
            batch,
            _between(PIXEL_DECAY, plenty),
            noise,
            np.pad(exposure, (0, beside)),
            np.pad(-centre[:filters] * scale, (0, beside)),
        ),
    )
    if not directions.size:
        return [pixel]
    noise = np.full(directions.shape[1], _between(PATCH_NOISE, plenty))
    training = Training(
        PATCH_UNITS,
        round(_between(PATCH_STEPS, plenty)),
        batch,
        _between(PATCH_DECAY, plenty),
        noise,
    )
    return [pixel, _Learner(patches, np.pad(directions, ((filters, 0), (0, 0))), training)]


def _principal_directions(centred: Array) -> Array:
    """Return the leading principal directions, scaled so that their mean variance is 1."""
    if not centred.size:
        return np.zeros((0, 0), np.float32)
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    return directions[:, -COMPONENTS:] / np.sqrt(variances[-COMPONENTS:].mean() + 1e-9)


def _exposure(samples: Samples) -> float:
    """Return the deviation of the logarithm of a class's brightness from example to example.

    Training varies exposure by as much. In calibrated scans that is nothing, so slight
    differences of level can still tell classes apart.
    """
    classes = int(samples.targets.max()) + 1
    groups = samples.examples * classes + samples.targets
    size = (int(samples.examples.max()) + 1) * classes
    counts = np.bincount(groups, minlength=size).reshape(-1, classes)
    totals = np.bincount(groups, np.abs(samples.rows[:, 0]), size).reshape(-1, classes)
    levels = np.log(totals / np.maximum(counts, 1) + 0.02)
    deviations = [
        np.std(level[count > 0], ddof=1)
        for level, count in zip(levels.T, counts.T, strict=True)
        if np.count_nonzero(count) > 1
    ]
    return min(float(np.median(deviations)), MOST_EXPOSURE) if deviations else 0.0


def _choose_mix(
    logits: Array, samples: Samples, odds: Array, folds: Folds | None, most: float
) -> tuple[float, float]:
    """Return the patch network's share of the logits, and the factor that calibrates them.

    The share is the posterior mean under the held-out likelihood, so few marks move it little.
    """
    mixes = most * MIXES if len(logits) > 1 else MIXES[:1]
    if folds is None:
        return float(mixes.mean() / 2), 1.0
    rows = np.flatnonzero(folds.is_testable)
    rows = rows[:: len(rows) // MOST_TESTED + 1]
    pixel, patch = logits[0, rows], logits[-1, rows]
    losses = np.array(
        [
            log_losses(pixel + mix * (patch - pixel), samples.targets[rows], odds[rows])
            for mix in mixes.tolist()
        ]
    )
    independent = min(len(np.unique(samples.parts)), MOST_INDEPENDENT)
    posterior = np.exp(-independent * (losses - losses.min()))
    posterior /= posterior.sum()
    mix = float(posterior.sum(axis=1) @ mixes)
    return mix, float(np.exp(posterior.sum(axis=0) @ np.log(SHARPNESSES)))
