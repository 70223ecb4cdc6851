"""Gathers the pictures that the objects network learns from, and trains it."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from segment.models.runtime import Weights
from segment.objects.maps import network_input
from training.fitting import export, progress, restore
from training.objects import generated
from training.objects.crops import crop
from training.objects.fields import Field, level, median_diameter, slices
from training.objects.network import ObjectNetwork, train
from training.objects.tissue import stained

Array = np.ndarray
Pool = tuple[list[Field], Array]

STEPS, RATE = 26_000, 0.012
TUNING_STEPS, TUNING_RATE = 1200, 0.0015
RESUMED_RATE = 0.007
GENERATED, STEPS_PER_PICTURE = 4000, 2
CALIBRATION_IMAGES = 96
LABELLED_SHARE, GENERATED_SHARE, PHOTO_SHARE = 0.51, 0.4, 0.09
RESTAINED = 0.15  # how often a light-on-dark picture is drawn as stained tissue instead


def _labelled_pool(
    pairs: Sequence[tuple[Array, Array]], photos: Sequence[Array], rng: np.random.Generator
) -> Pool:
    """Colour pictures are drawn more often, and so are those of a rare size, and so kind."""
    kinds = Counter(pixels.shape for pixels, _ in pairs)
    fields, odds = [], []
    for pixels, labels in progress(pairs, "preparing"):
        values, chance = (
            level(pixels),
            kinds[pixels.shape] ** -0.4 * (1 + 1.5 * (pixels.shape[-1] == 3)),
        )
        found = (
            [Field.of(values, labels)] if labels.ndim == 2 else list(slices(values, labels, rng))
        )
        fields += found
        odds += [chance / len(found)] * len(found)
        is_light = labels.any() and np.median(values[labels > 0]) > 0.1
        if labels.ndim == 2 and is_light and len(photos) and rng.random() < 0.5:
            nuclei = np.maximum(values.mean(axis=-1) / np.median(values[labels > 0]), 0) ** 0.8
            tissue = stained(rng, nuclei, labels, photos, median_diameter(labels))
            fields.append(Field.of(level(tissue), labels))
            odds.append(2 * RESTAINED * chance)
    return fields, np.array(odds) / sum(odds)


def object_examples(pairs: Sequence[tuple[Array, Array]], seed: int) -> Iterator[Array]:
    """Inputs of the network, from which to take the ranges of its 8-bit form."""
    rng = np.random.default_rng(seed)
    for index in rng.permutation(len(pairs))[:CALIBRATION_IMAGES]:
        pixels, labels = pairs[index]
        values = level(pixels)
        field = Field.of(values, labels) if labels.ndim == 2 else next(slices(values, labels, rng))
        for _ in range(-(-CALIBRATION_IMAGES // len(pairs))):
            yield network_input(crop(field, rng)[0][:3].permute(1, 2, 0).numpy())


def train_objects(
    sets: Sequence[Sequence[tuple[Array, Array]]],
    photos: Sequence[Array],
    effort: float,
    seed: int,
    start: Weights | None = None,
    resume: bool = False,
) -> dict[str, Array]:
    """Weights from sets of (pixels, labels): from nothing, or tuned briefly from `start`.

    To `resume` is to train from `start` for as long as from nothing. `photos` lend their
    textures, and show what is no field of objects.
    """
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    is_tuning = bool(start) and not resume
    steps = max(2, round((TUNING_STEPS if is_tuning else STEPS) * effort))
    shares = np.array([sum(labels.ndim - 1 for _, labels in pairs) for pairs in sets]) ** 0.36
    pools = [
        (fields, odds * share)
        for (fields, odds), share in zip(
            (_labelled_pool(pairs, photos, rng) for pairs in sets),
            LABELLED_SHARE * shares / shares.sum(),
            strict=True,
        )
    ]
    count = max(8, min(GENERATED, steps // (6 if is_tuning else STEPS_PER_PICTURE)))
    made = (generated.field(rng, photos) for _ in progress(range(count), "generating"))
    fields = [Field.of(level(values), labels) for values, labels in made]
    pools.append((fields, np.full(len(fields), GENERATED_SHARE / len(fields))))
    if len(photos):
        fields = [Field.of(level(each), np.zeros(each.shape[:2], int), False) for each in photos]
        pools.append((fields, np.full(len(fields), PHOTO_SHARE / len(fields))))
    network = ObjectNetwork().to(memory_format=torch.channels_last)
    if start:
        restore(network, start)
    rate = TUNING_RATE if is_tuning else RESUMED_RATE if resume else RATE
    train(network, pools, steps, rate, seed, thawed=resume)
    return export(network)
