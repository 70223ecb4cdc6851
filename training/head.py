"""Fits `segment.models.head` on frozen DINOv2 features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import PIL.Image
import torch
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

from segment.cues.base import Maps
from segment.image.view import resize
from segment.learning.networks.layers import Block, export
from segment.models.head import (
    CONTOUR_FINENESS,
    GUIDE_FINENESS,
    differences,
    guide,
)
from training.contours import BLUR
from training.examples import Example
from training.fitting import fit, same_region_loss

WIDTH, FINE_WIDTH = 64, 32
BLOCKS = 2
OUTLINE_FINENESS = 4  # outline pixels per patch, each way
COMPONENTS = 48
CROP = 24  # patches
BATCH = 8
DROPOUT = 0.3
FINENESSES = (1, 1, GUIDE_FINENESS, CONTOUR_FINENESS, 1)  # of a lesson's parts


class Head(nn.Module):
    def __init__(self, tokens: int, differences: int, guides: int) -> None:
        super().__init__()

        def planes(inputs: int, factor: int) -> nn.Conv2d:
            return nn.Conv2d(inputs, factor**2, 3, padding=1, padding_mode="replicate")

        self.project, self.compare = nn.Linear(tokens, WIDTH), nn.Linear(differences, WIDTH)
        self.blocks = nn.ModuleList(Block(WIDTH, WIDTH) for _ in range(BLOCKS))
        self.outline, self.objects = planes(WIDTH, OUTLINE_FINENESS), nn.Conv2d(WIDTH, 16, 1)
        self.lift = nn.Conv2d(WIDTH, FINE_WIDTH * GUIDE_FINENESS**2, 1)
        self.guide = Block(guides, FINE_WIDTH)
        self.decode = nn.ModuleList(Block(FINE_WIDTH, FINE_WIDTH) for _ in range(BLOCKS))
        self.contour = planes(FINE_WIDTH, CONTOUR_FINENESS // GUIDE_FINENESS)

    def _coarse(self, tokens: Tensor, apart: Tensor) -> Tensor:
        kept = functional.dropout2d(tokens.permute(0, 3, 1, 2), DROPOUT, self.training)
        values = self.project(kept.permute(0, 2, 3, 1)) + self.compare(apart)
        values = functional.relu(values).permute(0, 3, 1, 2)
        for block in self.blocks:
            values = values + block(values)
        return values

    def _outline(self, values: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.outline(values), OUTLINE_FINENESS)

    def _contour(self, values: Tensor, guides: Tensor) -> Tensor:
        fine = functional.pixel_shuffle(self.lift(values), GUIDE_FINENESS)
        fine = fine + self.guide(guides.permute(0, 3, 1, 2))
        for block in self.decode:
            fine = fine + block(fine)
        return functional.pixel_shuffle(self.contour(fine), CONTOUR_FINENESS // GUIDE_FINENESS)

    def forward(self, tokens: Tensor, apart: Tensor, guides: Tensor) -> tuple[Tensor, ...]:
        """The outline's log odds, the objects' vectors, and the contour's log odds.

        The inputs' channels come last.
        """
        values = self._coarse(tokens, apart)
        return self._outline(values), self.objects(values), self._contour(values, guides)

    def predict_outline(self, tokens: Tensor, apart: Tensor) -> tuple[Tensor, ...]:
        """The chance of an outline, the objects' vectors, and the input of `predict_contour`."""
        values = self._coarse(tokens, apart)
        return self._outline(values).sigmoid(), self.objects(values).permute(0, 2, 3, 1), values

    def predict_contour(self, values: Tensor, guides: Tensor) -> Tensor:
        """The chance of a sharp contour."""
        return self._contour(values, guides).sigmoid()


@dataclass(frozen=True)
class Lesson:
    """A picture's tokens, their differences, its guide, its borders and its label maps."""

    parts: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, example: Example, tokens: np.ndarray, maps: Maps) -> "Lesson":
        grid = tokens.shape[:2]
        borders = ndimage.gaussian_filter(example.borders(), BLUR)[..., None]
        fine = tuple(side * CONTOUR_FINENESS for side in grid)
        planes = (
            tokens.reshape(*grid, -1),
            differences(tokens.astype(np.float32)),
            guide(maps.elevation, maps.node_features["texture"], grid),
            resize(borders, fine, PIL.Image.Resampling.BILINEAR),
        )
        labels = resize(np.moveaxis(example.truths, 0, -1), grid, PIL.Image.Resampling.NEAREST)
        return cls((*(each.astype(np.float16, copy=False) for each in planes), labels))

    def crop(self, rng: np.random.Generator) -> list[Tensor]:
        """Of each part, with one of the label maps."""
        top, left = (rng.integers(max(side - CROP, 0) + 1) for side in self.parts[0].shape[:2])
        found = []
        for part, scale in zip(self.parts, FINENESSES, strict=True):
            part = part[top * scale : (top + CROP) * scale, left * scale : (left + CROP) * scale]
            short = [(0, CROP * scale - side) for side in part.shape[:2]]
            found.append(np.pad(part, [*short, (0, 0)], "edge") if np.any(short) else part)
        found[-1] = found[-1][..., rng.integers(found[-1].shape[-1])]
        return [torch.from_numpy(part) for part in found]


def train_head(lessons: Sequence[Lesson], steps: int, seed: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    # Bfloat16, so that what is folded into the weights is what was trained with.
    scalings = {}
    for index, name in enumerate(("project", "compare")):
        deviation, mean = torch.std_mean(_sample([each.parts[index] for each in lessons]), 0)
        scalings[name] = mean.bfloat16(), (1 / (deviation + 1e-6)).bfloat16()
    network = Head(*(part.shape[-1] for part in lessons[0].parts[:3]))
    network.to(memory_format=torch.channels_last)

    def loss() -> Tensor:
        crops = (lessons[index].crop(rng) for index in rng.choice(len(lessons), BATCH))
        *inputs, borders, truth = map(torch.stack, zip(*crops, strict=True))
        inputs = [each.bfloat16() for each in inputs]
        for values, (mean, gain) in zip(inputs, scalings.values(), strict=False):
            values.sub_(mean).mul_(gain)
        with torch.autocast("cpu", torch.bfloat16):
            found = network(*inputs)
        outline, objects, contour = (each.float() for each in found)
        borders = borders.float().permute(0, 3, 1, 2)
        coarse = 2 * functional.avg_pool2d(borders, CONTOUR_FINENESS // OUTLINE_FINENESS)
        surprise = functional.binary_cross_entropy_with_logits
        return (
            surprise(outline, coarse.clamp(max=1))
            + surprise(contour, borders, pos_weight=torch.tensor(3.0))
            + 0.4 * same_region_loss(objects, truth)
        )

    fit(network, loss, steps, "head", rate=0.01, decay=0.45)
    weights = export(network)
    for name, (mean, gain) in scalings.items():
        matrix = weights[f"{name}.weight"] * gain.float().numpy()[:, None]
        weights[f"{name}.weight"] = matrix
        weights[f"{name}.bias"] = weights[f"{name}.bias"] - mean.float().numpy() @ matrix
    return {f"head.{name}": value for name, value in weights.items()}


def _sample(grids: Sequence[np.ndarray]) -> Tensor:
    return torch.cat([torch.from_numpy(grid[::4, ::4]).flatten(0, 1) for grid in grids]).float()


def principal_components(tokens: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """The layer that keeps the features' main directions of variation."""
    sample = _sample(tokens).flatten(1).numpy()
    axes = np.linalg.eigh(np.cov(sample.T))[1][:, : -COMPONENTS - 1 : -1].astype(np.float32)
    return {"head.tokens.weight": axes, "head.tokens.bias": -sample.mean(axis=0) @ axes}
