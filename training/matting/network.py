"""The matting network, and its fit."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from segment._runtime.blas import serial_blas
from segment.cutout.matting import DETAILS
from segment.learning.networks.layers import export
from segment.learning.networks.u_net import WIDTHS, UNet
from training.examples import Example
from training.fitting import fit, progress
from training.matting.scenes import SIDE, UNKNOWN, lesson

STEPS, STEPS_PER_SCENE = 24_000, 5
CROP, BATCH = 112, 8
GUIDES = 17  # the channels that `matting.guides` gives
COLOUR_GUIDES = (0, 6, 9, 12)  # where each run of red, green and blue starts


class MattingNetwork(UNet):
    def __init__(self) -> None:
        super().__init__(GUIDES, "zeros")
        self.alpha = nn.Conv2d(WIDTHS[0], 4 * (1 + DETAILS), 3, padding=1)
        nn.init.normal_(self.alpha.weight, std=0.002)

    def forward(self, inputs: Tensor) -> Tensor:
        terms = functional.pixel_shuffle(self.alpha(self.levels(inputs)[0]), 2).float()
        gained = (terms[:, 1:] * inputs[:, :DETAILS]).sum(1)
        return (inputs[:, DETAILS] > 0) + terms[:, 0] + gained

    def predict(self, inputs: Tensor) -> Tensor:
        """An unclipped alpha, from guides whose channels come last."""
        return self(inputs.permute(0, 3, 1, 2))[:, None]


def matting_examples(photos: Sequence[Example], seed: int) -> Iterator[np.ndarray]:
    """Inputs of the network, from which to take the ranges of its 8-bit form."""
    rng = np.random.default_rng(seed)
    return (lesson(photos, rng)[..., :GUIDES] for _ in range(min(4 * len(photos), 48)))


def train_matting(photos: Sequence[Example], effort: float, seed: int) -> dict[str, np.ndarray]:
    rng, steps = np.random.default_rng(seed), max(2, round(STEPS * effort))
    torch.manual_seed(seed)
    with serial_blas():
        scenes = progress(range(1 + steps // STEPS_PER_SCENE), "scenes")
        lessons = [torch.from_numpy(lesson(photos, rng)) for _ in scenes]
    network = MattingNetwork().to(memory_format=torch.channels_last)

    def crop() -> Tensor:
        top, left = rng.integers(SIDE - CROP + 1, size=2)
        part = lessons[rng.integers(len(lessons))][top : top + CROP, left : left + CROP]
        part = part.flip([axis for axis in (0, 1) if rng.random() < 0.5])
        return part.transpose(0, 1) if rng.random() < 0.5 else part

    def loss() -> Tensor:
        order, shuffle = np.arange(GUIDES), rng.permutation(3)
        for first in COLOUR_GUIDES:
            order[first : first + 3] = first + shuffle
        batch = torch.stack([crop() for _ in range(BATCH)]).float()
        inputs, target = batch @ torch.eye(GUIDES + 1)[:, order], batch[..., -1]
        with torch.autocast("cpu", torch.bfloat16):
            missed = network(inputs.permute(0, 3, 1, 2)) - target
        # Alpha is clipped afterwards, so to go past a wholly clear or solid target is no error.
        is_past = ((target < 0.004) & (missed < 0)) | ((target > 0.996) & (missed > 0))
        missed = missed * ~(is_past | (target == UNKNOWN))
        ripples = sum(missed.diff(dim=axis).abs().mean() for axis in (1, 2))
        return missed.abs().mean() + ripples / 2

    fit(network, loss, steps, "matting", rate=0.012, decay=0.06)
    return export(network)
