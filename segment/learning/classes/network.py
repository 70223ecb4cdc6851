"""A perceptron with one hidden layer, fitted by Adam on rows of features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import softmax

from segment._runtime.arrays import Array

RATE, WARM_UP = 0.01, 10
MOMENTUM, SQUARES_MOMENTUM = 0.9, 0.99
NOISE_ROWS = 2048  # drawn once and reused, as drawing noise takes longer than a step
NEVER = -30.0  # the logit of a class that the rows do not have


@dataclass(frozen=True, eq=False)
class Network:
    """The logits are relu(features @ `hidden` + `hidden_bias`) @ `output` + `output_bias`."""

    hidden: Array
    hidden_bias: Array
    output: Array
    output_bias: Array

    @classmethod
    def stored_in(cls, weights: Mapping[str, Array]) -> "Network":
        return cls(*(np.asarray(weights[each.name], np.float32) for each in fields(cls)))

    def as_weights(self) -> dict[str, Array]:
        return {each.name: getattr(self, each.name).astype(np.float32) for each in fields(self)}

    def logits(self, rows: Array) -> Array:
        return np.maximum(rows @ self.hidden + self.hidden_bias, 0) @ self.output + self.output_bias

    def after(self, matrix: Array, centre: Array) -> "Network":
        """The network of raw rows, if this one takes (rows − `centre`) @ `matrix`."""
        hidden = matrix @ self.hidden
        return Network(hidden, self.hidden_bias - centre @ hidden, self.output, self.output_bias)


def weighted_sum(networks: Sequence[Network], weights: Sequence[float]) -> Network:
    """Return one wider network, whose logits are the weighted sum of the networks'."""
    used = list(zip(networks, weights, strict=True))
    return Network(
        np.hstack([each.hidden for each in networks]),
        np.hstack([each.hidden_bias for each in networks]),
        np.vstack([weight * each.output for each, weight in used]),
        np.sum([weight * each.output_bias for each, weight in used], axis=0),
    )


@dataclass(frozen=True, eq=False)
class Training:
    """How a network is fitted.

    Attributes
    ----------
    units, steps, batch : int
    decay : float
        The weight of the L2 penalty.
    noise : float or array
        The deviation of the Gaussian noise that is added to each feature.
    variations : (ways, features) array or None
        For each way in which images vary, how far one deviation moves each feature's logarithm.
    black : array or None
        The features of a black image, about which those scale them.
    """

    units: int
    steps: int
    batch: int
    decay: float
    noise: Array | float
    variations: Array | None = None
    black: Array | None = None


def train(
    rows: Array, targets: Array, odds: Array, classes: int, training: Training, seed: int
) -> Network:
    """Fit a network by cross-entropy, drawing each row in proportion to its `odds`."""
    rng = np.random.default_rng(seed)
    units, batch, width = training.units, training.batch, rows.shape[1]
    shapes = [(width, units), (units,), (units, classes), (classes,)]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    parameters, gradient, mean, squares = np.zeros((4, ends[-1]), np.float32)
    network, slopes = (
        Network(*map(np.reshape, np.split(flat, ends[:-1]), shapes))
        for flat in (parameters, gradient)
    )
    for matrix in (network.hidden, network.output):
        matrix[:] = rng.standard_normal(matrix.shape) / (2 * np.sqrt(len(matrix)))
    network.output_bias[np.bincount(targets, odds, classes) == 0] = NEVER

    gains = np.ones((NOISE_ROWS + batch, width), np.float32)
    noise = rng.standard_normal(gains.shape, np.float32) * np.float32(training.noise)
    if training.variations is not None and training.black is not None:
        deviations = rng.standard_normal((len(gains), len(training.variations)))
        gains[:] = np.exp(deviations @ training.variations)
        noise += (1 - gains) * training.black
    batches = rng.choice(len(rows), (training.steps, batch), p=odds / odds.sum())

    for step, chosen in enumerate(batches, 1):
        first = rng.integers(NOISE_ROWS)
        inputs = rows[chosen]
        inputs *= gains[first : first + batch]
        inputs += noise[first : first + batch]
        hidden = np.maximum(inputs @ network.hidden + network.hidden_bias, 0)
        errors = softmax(hidden @ network.output + network.output_bias, axis=1)
        errors[np.arange(batch), targets[chosen]] -= 1
        errors /= batch
        inner_errors = (errors @ network.output.T) * (hidden > 0)
        slopes.output[:] = hidden.T @ errors + training.decay * network.output
        slopes.output_bias[:] = errors.sum(axis=0)
        slopes.hidden[:] = inputs.T @ inner_errors + training.decay * network.hidden
        slopes.hidden_bias[:] = inner_errors.sum(axis=0)

        mean += (1 - MOMENTUM) * (gradient - mean)
        squares += (1 - SQUARES_MOMENTUM) * (gradient * gradient + 1e-20 - squares)
        rate = RATE * min(step / WARM_UP, 1 - (step - 1) / training.steps)
        rate *= (1 - SQUARES_MOMENTUM**step) ** 0.5 / (1 - MOMENTUM**step)
        parameters -= rate * mean / (np.sqrt(squares) + 1e-7)
        # Unused weights would decay to subnormal numbers, which are very slow.
        parameters[np.abs(parameters) < 1e-12] = 0
    return network


def class_means(rows: Array, targets: Array, classes: int) -> Array:
    """Return each class's mean row, and zeros for one that has none."""
    members = np.equal.outer(np.arange(classes), targets).astype(np.float32)
    return members @ rows / np.maximum(members.sum(axis=1, keepdims=True), 1)


def spread_within_classes(rows: Array, targets: Array, overall: Array, share: float) -> Array:
    """Return each feature's deviation within a class, with a `share` of its `overall` variance.

    In this unit, noise blurs what varies within the classes, and spares what tells them apart.
    """
    classes = int(targets.max()) + 1
    deviations = rows - class_means(rows, targets, classes)[targets]
    within = class_means(np.square(deviations), targets, classes)[np.unique(targets)].mean(axis=0)
    return np.sqrt((1 - share) * within + share * overall)
