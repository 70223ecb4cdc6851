"""Fits the subject network on fresh scenes, with DINOv2 frozen."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from segment.learning.networks.layers import export
from segment.models.dino import DEVIATION, MEAN, PATCHES
from segment.models.hub import DEFAULT_MODEL
from segment.models.subject import COLOUR_FINENESS
from training.device import CORES, DEVICE, half_precision
from training.fitting import fit
from training.subjects.network import SubjectNetwork
from training.subjects.scenes import Scenes

STEPS, BATCH = 1220, 32
ASPECTS = (2 / 3, 3 / 4, 1, 4 / 3, 3 / 2)
CELL = 10  # a patch's side in a scene, in pixels: about as in the product's working view


def scene_size(rng: np.random.Generator) -> tuple[int, int]:
    """A width and a height, of whole patches."""
    aspect = rng.choice(ASPECTS)
    width, height = (CELL * round(math.sqrt(PATCHES * each)) for each in (aspect, 1 / aspect))
    return width, height


class _Batches(Dataset[Tensor]):
    """Each is (scenes, rows, columns, 5) uint8: RGB, the alpha, and where that is known."""

    def __init__(self, scenes: Scenes, seed: int) -> None:
        self.scenes, self.seed = scenes, seed

    def __getitem__(self, index: int) -> Tensor:
        rng = np.random.default_rng([self.seed, index])
        size = scene_size(rng)
        drawn = (self.scenes.draw(rng, size) for _ in range(BATCH))
        layers = [np.dstack([each.picture, each.alpha, each.known]) for each in drawn]
        return torch.from_numpy(np.stack(layers))


@cache
def _dino() -> Any:
    from transformers import Dinov2Model

    return Dinov2Model.from_pretrained(DEFAULT_MODEL).eval().to(DEVICE)


@torch.no_grad()
def _tokens(pictures: Tensor, grid: list[int]) -> Tensor:
    """What `segment.models.dino.patch_features` gives, for a batch."""
    size = [side * _dino().config.patch_size for side in grid]
    mean, deviation = (torch.tensor(each).to(DEVICE)[:, None, None] for each in (MEAN, DEVIATION))
    pictures = (functional.interpolate(pictures, size, mode="bicubic") - mean) / deviation
    with half_precision():
        layers = _dino()(pictures, output_hidden_states=True).hidden_states
    thirds = torch.stack([layer[:, 1:] for layer in layers[4::4]], 2).float()
    return functional.normalize(_dino().layernorm(thirds), dim=-1).unflatten(1, grid)


def lessons(scenes: Scenes, steps: int, seed: int) -> Iterator[tuple[Tensor, ...]]:
    """For each step, the network's two inputs, its target, and the weight of each place."""
    workers = CORES - 1 if DEVICE == "cuda" else 0
    for batch in DataLoader(
        _Batches(scenes, seed), None, sampler=range(steps), num_workers=workers
    ):
        layers = batch.to(DEVICE).permute(0, 3, 1, 2) / 255
        pictures, grid = layers[:, :3], [side // CELL for side in layers.shape[2:]]
        grain = 0.02 * torch.rand_like(pictures[:, :1, :1, :1]) ** 3
        pictures = pictures + grain * torch.randn_like(pictures)
        colours, truth = (
            functional.interpolate(
                each, [side * factor for side in grid], mode="bilinear", antialias=True
            )
            for each, factor in ((pictures, COLOUR_FINENESS), (layers[:, 3:], COLOUR_FINENESS // 2))
        )
        yield _tokens(pictures, grid), colours.permute(0, 2, 3, 1), *truth.chunk(2, 1)


def loss_of(odds: Tensor, alpha: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy, less a soft IoU, so that small subjects count as much as large ones."""
    chance, target = odds.sigmoid() * known, alpha * known
    shared = (chance * alpha).sum((1, 2, 3))
    overlap = shared / ((chance + target).sum((1, 2, 3)) - shared + 1)
    return 2 * functional.binary_cross_entropy_with_logits(odds, alpha, known) - overlap.mean()


def train_subjects(scenes: Scenes, effort: float, seed: int) -> dict[str, np.ndarray]:
    torch.manual_seed(seed)
    steps = max(2, round(STEPS * effort))
    network, batches = SubjectNetwork().to(DEVICE), lessons(scenes, steps, seed)

    def loss() -> Tensor:
        tokens, colours, alpha, known = next(batches)
        with half_precision():
            coarse, fine = network(tokens, colours)
        return loss_of(fine, alpha, known) + loss_of(coarse, alpha, known) / 2

    fit(network, loss, steps, "subjects", rate=0.012, decay=0.1)
    return export(network)
