"""Trains both models of clicks: for plain descriptors, and for those of `deep`."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np

import segment
from segment._runtime.blas import serial_blas
from segment.partition.nested import NestedPartition
from training.clicks.network import fit_clicks
from training.clicks.targets import Array, targets
from training.clicks.user import Picture
from training.device import CORES
from training.examples import drawing
from training.fitting import progress
from training.subjects.run import scene_size
from training.subjects.scenes import Scenes
from training.subjects.wholes import UNSURE

PICTURES, STEPS = 1500, 4500
DRAWINGS, SMALL = 0.08, 0.1  # shares of the pictures
UNLEARNED = 0.12  # the share of rich cuts with no subject's chances, as from `Features`

Job = tuple[Array, Array, Array, list[int]]  # pixels, their subject, their wholes, and a seed


def _cut(pixels: Array, recipe: str) -> NestedPartition:
    partition = segment.ncut(pixels, recipe=recipe)._state.solved.partition
    assert isinstance(partition, NestedPartition)
    return partition


def _jobs(scenes: Scenes, count: int, seed: int) -> Iterator[Job]:
    rng = np.random.default_rng(seed)
    for index in range(count):
        width, height = scene_size(rng)
        if rng.random() < SMALL:
            width, height = width // 2, height // 2
        if rng.random() < DRAWINGS:
            example = drawing(rng, height, width)
            yield example.pixels, np.zeros((height, width), bool), example.truths[0], [seed, index]
        else:
            scene = scenes.draw(rng, (width, height))
            wholes = np.asarray(scene.numbers) % UNSURE
            yield np.asarray(scene.picture), np.asarray(scene.alpha) > 127, wholes, [seed, index]


def _pictures(job: Job) -> tuple[Picture, Picture]:
    """A picture's plain cut and its rich one, with the same targets."""
    pixels, subject, wholes, seed = job
    rng = np.random.default_rng(seed)
    plain, rich = _cut(pixels, "photo"), _cut(pixels, "deep")
    with serial_blas():
        wanted = targets(subject, wholes, rich, rng)
    if rng.random() < UNLEARNED:
        rich = replace(rich, image_graph=replace(rich.image_graph, subject=None))
    return Picture(plain, wanted), Picture(rich, wanted)


def train_clicks(scenes: Scenes, effort: float, seed: int) -> dict[str, Array]:
    count, steps = max(round(PICTURES * effort), 2), round(STEPS * effort)
    weights: dict[str, Array] = {}
    with ProcessPoolExecutor(min(CORES, count), multiprocessing.get_context("spawn")) as pool:
        cut = progress(pool.map(_pictures, _jobs(scenes, count, seed)), "cutting")
        pairs = [pair for pair in cut if pair[0].targets]
        for name, pictures in zip(("plain", "rich"), zip(*pairs, strict=True), strict=True):
            weights |= fit_clicks(pictures, name, steps, seed, pool)
    return weights
