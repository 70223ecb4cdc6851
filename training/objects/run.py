"""Trains the objects network, or the smaller one that surveys an image."""

from collections.abc import Iterator, Sequence
from itertools import islice

import torch

from segment.learning.networks.layers import export, restore, thaw
from segment.learning.networks.optimiser import best_device
from segment.learning.objects.loss import loss_of
from segment.learning.objects.network import ObjectNetwork
from segment.models.runtime import Weights
from segment.objects.maps import network_input
from training.fitting import fit
from training.objects.batches import Pair, batches
from training.objects.textures import Array

STEPS, BATCH = 30_000, 128
RATE, RESUMED_RATE = 0.012, 0.008
PHOTO_SHARE = 0.09  # of the survey's crops, which show what is no field of objects
CALIBRATION_CROPS = 160


def object_examples(sets: Sequence[Sequence[Pair]], seed: int) -> Iterator[Array]:
    """Inputs of the network, from which to take the ranges of its 8-bit form."""
    few = [pairs[:: 1 + len(pairs) // 12] for pairs in sets]
    supply = batches(few, [], 16, seed, 0, torch.device("cpu"))
    for batch in islice(supply, CALIBRATION_CROPS // 16):
        yield from network_input(batch.maps[:, :3].permute(0, 2, 3, 1).numpy())


def train_objects(
    sets: Sequence[Sequence[Pair]],
    photos: Sequence[Array],
    effort: float,
    seed: int,
    start: Weights | None = None,
    is_survey: bool = False,
) -> dict[str, Array]:
    """Weights from sets of (pixels, labels): from nothing, or going on from `start`.

    `photos` lend their textures to the generated pictures.
    """
    torch.manual_seed(seed)
    device, network = best_device(), ObjectNetwork(is_survey)
    supply = batches(sets, photos, BATCH, seed, PHOTO_SHARE * is_survey, device)
    if start:
        restore(network, start)
    network.to(device, memory_format=torch.channels_last)
    if start:
        thaw(network, lambda: loss_of(network, next(supply)))
    steps, rate = max(2, round(STEPS * effort)), RESUMED_RATE if start else RATE
    fit(network, lambda: loss_of(network, next(supply)), steps, "objects", rate)
    return export(network)
