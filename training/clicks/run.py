"""Trains both models of clicks: for plain descriptors, and for those of `deep`."""

from collections.abc import Sequence

import numpy as np

import segment
from segment._runtime.blas import serial_blas
from segment.partition.nested import NestedPartition
from training.clicks.network import fit_clicks
from training.clicks.targets import Array, targets
from training.clicks.user import Picture
from training.examples import Example
from training.fitting import progress

STEPS = 9000


def _cut(example: Example, recipe: str) -> NestedPartition:
    partition = segment.ncut(example.pixels, recipe=recipe)._state.solved.partition
    assert isinstance(partition, NestedPartition)
    return partition


def pictures_of(examples: Sequence[Example], seed: int) -> dict[str, list[Picture]]:
    rng = np.random.default_rng(seed)
    pictures: dict[str, list[Picture]] = {"plain": [], "rich": []}
    for example in progress(examples, "cutting"):
        cuts = {"plain": _cut(example, "photo"), "rich": _cut(example, "deep")}
        with serial_blas():
            wanted = targets(example, cuts["rich"], rng)
        for name, cut in cuts.items():
            pictures[name].append(Picture(cut, wanted))
    return pictures


def train_clicks(examples: Sequence[Example], effort: float, seed: int) -> dict[str, Array]:
    weights: dict[str, Array] = {}
    for name, pictures in pictures_of(examples, seed).items():
        weights |= fit_clicks(pictures, name, round(STEPS * effort), seed)
    return weights
