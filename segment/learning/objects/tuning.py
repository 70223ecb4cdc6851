"""Learns a user's kind of object from a few examples: its size, its channel, and its outline."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from segment import pipeline
from segment._runtime.arrays import Array
from segment.errors import InputError, needs
from segment.image.source import Image
from segment.learning.examples import UNMARKED, Example, Fit, HeldOutScore, Progress
from segment.learning.objects.marked import Marked, accuracy, marked, without_last_quarter
from segment.models.runtime import Weights
from segment.models.stored import quantized_path, save_weights
from segment.objects.builder import Objects
from segment.objects.normalization import Normalization
from segment.recipes import Recipe
from segment.selection import Count

STEPS = 600
SCORED_SHARE = 0.65  # of the steps, which come before the held-out parts are scored and join in
LEAST_OBJECTS = 5
SAME_SIZE = 2  # the factor within which the examples' diameters must lie, for one to be learned
ROUNDED = "8 bits"  # the entry of a fit's weights that holds the bytes of that graph


def tune_objects(
    examples: Sequence[Example], seed: int = 0, progress: Progress | None = None, effort: float = 1
) -> Fit:
    """Tune the objects network on examples, which may be labelled only in part.

    A quarter of each example is held out at first, to score the tuning, and then learned too.
    `effort` scales the number of steps.
    """
    parts = [part for part in map(marked, examples) if part]
    if (count := sum(part.count for part in parts)) < LEAST_OBJECTS:
        raise InputError(
            f"too few examples: they hold {count} object{'s' * (count != 1)}, and learning needs "
            f"at least {LEAST_OBJECTS}; a few dozen are better"
        )
    for module in ("torch", "onnx"):
        needs(module, "train", "learning objects needs")
    from segment.learning.objects.descent import Descent

    channel = _best_channel(parts)
    diameters = [part.diameter for part in parts if part.count]
    diameter = float(np.median(diameters))
    is_one_size = max(diameters) < SAME_SIZE * min(diameters)
    traits = {"diameter": round(diameter, 1) if is_one_size else None, "channel": channel}
    arrays = {name: np.array(value) for name, value in traits.items() if value is not None}
    arrays["tuned"] = np.array(True)
    widths = [diameter if is_one_size or not part.count else part.diameter for part in parts]
    scales = [
        Objects(width, channel=channel).fitted_to(part.image).scale
        for part, width in zip(parts, widths, strict=True)
    ]

    steps = max(round(STEPS * effort), 2)
    descent = Descent(scales, seed, steps, progress)
    first, held_out = zip(*map(without_last_quarter, parts), strict=True)
    before = _accuracy(held_out, Objects())
    descent.run(first, round(steps * SCORED_SHARE))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        save_weights(folder / "objects.npz", descent.weights() | arrays)
        after = _accuracy(held_out, Objects(folder=folder))
        descent.run(parts, steps - descent.steps_done)
        weights = descent.weights() | arrays
        weights[ROUNDED] = _rounded(weights, descent.inputs(parts))
    score = HeldOutScore("accuracy at IoU 0.5", before, after, "a quarter of each example")
    return Fit(weights, traits, score)


def write_tuned(fit: Fit, folder: Path) -> None:
    """Write tuned weights and their 8-bit graph into a folder, for `Objects(folder=...)`."""
    weights = dict(fit.weights)
    rounded = weights.pop(ROUNDED)
    save_weights(folder / "objects.npz", weights)
    quantized_path("object_maps", folder).write_bytes(rounded.tobytes())


def _rounded(weights: Weights, inputs: Array) -> Array:
    from segment.learning.networks.quantize import quantize

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        save_weights(folder / "objects.npz", weights)
        quantize("object_maps", folder, inputs)
        return np.fromfile(quantized_path("object_maps", folder), np.uint8)


def _count(image: Image, builder: Objects) -> Array:
    solved = pipeline.solve(image, Recipe(builder), 0, Count())
    return pipeline.select(solved, Count()).read()


def _accuracy(parts: Sequence[Marked], builder: Objects) -> float:
    return accuracy([(_count(part.image, builder), part.labels) for part in parts])


def _best_channel(parts: Sequence[Marked]) -> int | None:
    """Choose the channel in which the objects are found best untuned, and stand out most."""
    image = parts[0].image
    if image.colour or image.pixels.shape[-1] == 1:
        return None
    part = max(parts, key=lambda each: each.count).middle()
    is_known = part.labels != UNMARKED
    inside = part.labels[is_known] > 0

    def merit(channel: int) -> float:
        normalization = Normalization.options(part.image, (channel,))[0]
        values = normalization.values(part.image.pixels, part.image.mask, False)[..., 0]
        # Objects may differ from the ground in their tone, or only in their texture.
        detail = np.abs(values - ndimage.uniform_filter(values, 5))
        shown = max(
            _correlation(ndimage.uniform_filter(each, 5)[is_known], inside)
            for each in (values, detail)
        )
        return shown + _accuracy([part], Objects(part.diameter, channel=channel))

    return max(range(image.pixels.shape[-1]), key=merit)


def _correlation(first: Array, second: Array) -> float:
    spreads = first.std() * second.std()
    return float(abs(np.mean((first - first.mean()) * second)) / spreads) if spreads else 0.0
