"""The simple classifiers of pixels that a fit mixes. Each ends as a `Network` of raw features."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from segment._runtime.arrays import Array
from segment.learning.classes.filters import BRIGHTNESS, ORIENTED
from segment.learning.classes.network import (
    Network,
    Training,
    class_means,
    spread_within_classes,
    train,
)
from segment.learning.classes.samples import Samples

COMPONENTS = 192  # of DINOv2's features
FEW_CELLS, MANY_CELLS = 1000, 12_000  # that a few dabs mark, and that a few label images do
OVERALL_SHARE, LEAST_SPREAD = 0.05, 0.003
MOST_EXPOSURE = 0.3
# Focus, noise and compression differ between images, and so does the strength of fine detail.
FOCUS, FOCUS_SIGMA = 0.6, 1.1  # the deviation of its logarithm, and the σ at which that halves
HELD_OUT_STEPS = 200
PIXEL_UNITS, PATCH_UNITS, SHARP_UNITS = 48, 32, 32
SHARP_DECAY, PATCH_NOISE_IN_PIXELS = 0.0005, 0.6

# Each setting with few marks, and with many.
PIXEL_STEPS, PIXEL_DECAY, PIXEL_NOISE = (100, 1000), (0.2, 0.0015), (1.3, 0.4)
PATCH_STEPS, PATCH_DECAY, PATCH_NOISE = (100, 400), (0.15, 0.008), (1.5, 0.9)
SHARP_STEPS, SHARP_NOISE = (120, 400), (0.6, 0.1)
BATCH, SHRINKAGE = (128, 256), (0.1, 0.01)


@dataclass(frozen=True, eq=False)
class Expert:
    """A way to classify `rows`, which are (raw features − `centre`) @ `matrix`.

    `fit` takes each row's odds of being drawn, and whether the fit is only a trial.
    """

    rows: Array
    centre: Array
    matrix: Array
    fit: Callable[[Array, bool], Network]


def plenty_of(samples: Samples) -> float:
    """Return how much is marked, from 0 for a few dabs to 1 for whole label images."""
    return float(np.interp(math.log(samples.cells), np.log([FEW_CELLS, MANY_CELLS]), [0, 1]))


def experts_for(samples: Samples, seed: int) -> dict[str, Expert]:
    """Prepare the experts.

    - "pixel" sees the filters' responses, and DINOv2's features too if much is marked.
    - "patch" sees only DINOv2's, and is absent without them.
    - "sharp" sees only the responses, and is free to fit them closely.
    - "colour" is a linear discriminant of the smoothed channels.
    """
    plenty, targets, filters = plenty_of(samples), samples.targets, len(samples.filters)
    classes, centre = int(targets.max()) + 1, samples.anywhere.mean(axis=0)

    def setting(ends: tuple[float, float]) -> float:
        return float(ends[0] * (ends[1] / ends[0]) ** plenty)

    def trained(rows: Array, matrix: Array, training: Training) -> Expert:
        def fit(odds: Array, is_trial: bool) -> Network:
            steps = min(training.steps, HELD_OUT_STEPS) if is_trial else training.steps
            return train(rows, targets, odds, classes, replace(training, steps=steps), seed)

        return Expert(rows, centre, matrix, fit)

    raw, overall = samples.rows[:, :filters], samples.anywhere[:, :filters].var(axis=0)
    spread = np.maximum(spread_within_classes(raw, targets, overall, OVERALL_SHARE), LEAST_SPREAD)
    # A few dabs cannot tell which directions matter, nor how the two kinds of feature interact.
    scale = (np.where(samples.filters["kind"] == ORIENTED, plenty, 1) / spread).astype(np.float32)
    responses = (raw - centre[:filters]) * scale
    directions = _principal_directions(samples.anywhere[:, filters:] - centre[filters:])
    patches = samples.rows[:, filters:] @ directions - centre[filters:] @ directions
    beside = directions.shape[1] if plenty else 0
    of_responses = np.eye(len(centre), filters) * scale

    batch, is_brightness = round(setting(BATCH)), samples.filters["kind"] == BRIGHTNESS
    noise = np.repeat([setting(PIXEL_NOISE), plenty * PATCH_NOISE_IN_PIXELS], [filters, beside])
    # All responses but brightness are square roots, and so move by half as much.
    exposure = _exposure(samples) * np.where(is_brightness, 1, 0.5)
    focus = (
        FOCUS
        * np.where(is_brightness, 0, 0.5)
        / (1 + (samples.filters["sigma"] / FOCUS_SIGMA) ** 2)
    )
    pixel = Training(
        PIXEL_UNITS,
        round(setting(PIXEL_STEPS)),
        batch,
        setting(PIXEL_DECAY),
        noise,
        variations=np.pad([exposure, focus], ((0, 0), (0, beside))),
        black=np.pad(-centre[:filters] * scale, (0, beside)),
    )
    sharp = Training(
        SHARP_UNITS, round(setting(SHARP_STEPS)), batch, SHARP_DECAY, setting(SHARP_NOISE)
    )
    colours = responses[:, is_brightness]
    experts = {
        "pixel": trained(
            np.hstack([responses, plenty * patches[:, :beside]]),
            block_diag(np.diag(scale), plenty * directions[:, :beside]),
            pixel,
        ),
        "sharp": trained(responses, of_responses, sharp),
        "colour": Expert(
            colours,
            centre,
            of_responses[:, is_brightness],
            lambda odds, _: _discriminant(colours, targets, odds, setting(SHRINKAGE)),
        ),
    }
    if directions.size:
        steps, decay = round(setting(PATCH_STEPS)), setting(PATCH_DECAY)
        patch = Training(PATCH_UNITS, steps, batch, decay, setting(PATCH_NOISE))
        experts["patch"] = trained(patches, np.pad(directions, ((filters, 0), (0, 0))), patch)
    return experts


def _discriminant(rows: Array, targets: Array, odds: Array, shrinkage: float) -> Network:
    """Fit Gaussians with one covariance, which resolve steps far finer than the image's range."""
    totals = np.bincount(targets, odds)
    rows, targets, odds = (each[odds > 0] for each in (rows, targets, odds))
    means = class_means(rows, targets, len(totals))
    deviations = (rows - means[targets]) * np.sqrt(odds / odds.sum())[:, None]
    covariance = deviations.T @ deviations
    # Without variation to go by, as from single clicks, all the features count alike.
    covariance += np.diag(shrinkage * covariance.diagonal() + 0.01 + 10 / len(rows))
    weights = np.linalg.solve(covariance, means.T)
    bias = np.log(totals / totals.sum() + 1e-30) - (means * weights.T).sum(axis=1) / 2
    # z = relu(z) − relu(−z)
    hidden, output = np.hstack([weights, -weights]), np.kron([[1], [-1]], np.diag(totals > 0))
    arrays = hidden, np.append(bias, -bias), output, np.where(totals > 0, 0, -1e6)
    return Network(*(each.astype(np.float32) for each in arrays))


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
