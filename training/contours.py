"""Fits the contour and texture network of `segment.models.contour`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import PIL.Image
import torch
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

from segment.image.lab import to_lab
from segment.image.values import TOP_LEVEL
from segment.learning.networks.layers import export
from segment.learning.networks.u_net import WIDTHS, UNet
from segment.models.contour import TEXTURE_STRIDE, network_input
from training.examples import Example, drawing
from training.fitting import fit, same_region_loss

Array = np.ndarray
Rng = np.random.Generator

BLUR = 0.6
CROP = 160
BATCH = 8
ZOOMS = (0.45, 1.3)
DRAWN, PASTED = 0.04, 0.3  # the shares of crops that are drawings, and that get a pasted object


class ContourNetwork(UNet):
    def __init__(self) -> None:
        super().__init__(3, "replicate")
        self.contour = nn.Conv2d(WIDTHS[0], 4, 3, padding=1, padding_mode="replicate")
        self.texture = nn.Conv2d(WIDTHS[1], 12, 1)

    def forward(self, values: Tensor) -> tuple[Tensor, Tensor]:
        half, quarter, *_ = self.levels(values)
        return functional.pixel_shuffle(self.contour(half), 2)[:, 0], self.texture(quarter)

    def predict(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The chance of a contour, and the texture vectors. Channels come last."""
        contour, texture = self(values.permute(0, 3, 1, 2))
        return contour.sigmoid(), texture.permute(0, 2, 3, 1)


def _window(example: Example, borders: Array, rng: Rng, zoom: float) -> list[Array]:
    """The pixels, border map and one label map of a random window, mirrored or turned."""
    shape = np.array(example.pixels.shape[:2])
    extent = np.minimum(CROP / zoom * np.exp(rng.normal(0, 0.08, 2)), shape)
    top, left = rng.uniform(0, shape - extent)
    box, size = (left, top, left + extent[1], top + extent[0]), (CROP, CROP)
    truth = example.truths[rng.integers(len(example.truths))]
    parts = [
        np.asarray(PIL.Image.fromarray(values).resize(size, method, box))
        for values, method in (
            (example.pixels, PIL.Image.Resampling.BICUBIC),
            (borders, PIL.Image.Resampling.BILINEAR),
            (truth, PIL.Image.Resampling.NEAREST),
        )
    ]
    turns, mirror = rng.choice(4, p=[0.7, 0.1, 0.1, 0.1]), rng.choice([1, -1])
    pixels, edges, labels = (np.rot90(part, turns)[:, ::mirror] for part in parts)
    return [pixels.astype(np.float32), edges * np.float32(1 / 255), labels.astype(np.int32)]


def _pasted(ground: list[Array], other: list[Array], rng: Rng) -> list[Array]:
    """With one of the other window's regions laid over it: a border whose place is exact."""
    inside = other[2] == other[2][tuple(rng.integers(CROP, size=2))]
    if not 0.01 < inside.mean() < 0.6:
        return ground
    inside = ndimage.minimum_filter(inside, 3)
    cover = ndimage.gaussian_filter(inside.astype(np.float32), rng.uniform(0.5, 1))
    pixels = other[0] + (ground[0].mean((0, 1)) - other[0].mean((0, 1))) * rng.random()
    rim = ndimage.gaussian_filter(Example(pixels, inside[None]).borders(), BLUR)
    deep = ndimage.minimum_filter(inside, 7)
    return [
        ground[0] + cover[..., None] * (pixels - ground[0]),
        np.maximum(np.where(inside, other[1] * deep, ground[1]), rim),
        np.where(inside, -1, ground[2]),
    ]


def _recoloured(pixels: Array, rng: Rng) -> Array:
    """The network's input, under another light and camera."""
    if rng.random() < 0.2:
        pixels = pixels + rng.standard_normal((CROP, CROP, 1), np.float32) * rng.uniform(0, 8)
    levels = (pixels.clip(0, 255) / 255) ** np.float32(np.exp(rng.normal(0, 0.2))) * TOP_LEVEL
    values = network_input(to_lab(levels.astype(np.uint16), colour=True))
    hue = rng.normal(0, 0.5)
    saturation = np.exp(rng.normal(-0.1, 0.3)) * (rng.random() > 0.12)
    tint = np.diag([np.exp(rng.normal(-0.05, 0.2)), 1, 1]).astype(np.float32)
    tint[1:, 1:] = saturation * np.array([[np.cos(hue), -np.sin(hue)], [np.sin(hue), np.cos(hue)]])
    return values @ tint + rng.normal(0, [0.3, 0.15 * saturation, 0.15 * saturation]).astype(
        np.float32
    )


def contour_examples(photos: list[Example]) -> Iterator[Array]:
    """Inputs of the network, from which to take the ranges of its 8-bit form."""
    for photo in photos[:: 1 + len(photos) // 24]:
        levels = photo.pixels * np.float32(TOP_LEVEL / 255)
        yield network_input(to_lab(levels.astype(np.uint16), colour=True))


def train_contours(photos: list[Example], steps: int, seed: int) -> dict[str, Array]:
    """The network's weights, after `steps` batches of crops of photos and drawings."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    drawings = [drawing(rng, CROP, CROP) for _ in range(2 * len(photos))]
    pool, drawn = (
        [(each, np.uint8(255 * ndimage.gaussian_filter(each.borders(), BLUR))) for each in examples]
        for examples in (photos, drawings)
    )
    network = ContourNetwork().to(memory_format=torch.channels_last)

    def window(among: list[Any]) -> list[Array]:
        return _window(*among[rng.integers(len(among))], rng, np.exp(rng.uniform(*np.log(ZOOMS))))

    def crop() -> tuple[Array, ...]:
        parts = window(drawn if rng.random() < DRAWN else pool)
        pixels, borders, labels = (
            _pasted(parts, window(pool), rng) if rng.random() < PASTED else parts
        )
        centres = np.s_[TEXTURE_STRIDE // 2 :: TEXTURE_STRIDE]
        return _recoloured(pixels, rng), borders, labels[centres, centres]

    def loss() -> Tensor:
        crops = zip(*(crop() for _ in range(BATCH)), strict=True)
        values, borders, truth = (torch.from_numpy(np.stack(part)) for part in crops)
        with torch.autocast("cpu", torch.bfloat16):
            contour, texture = network(values.permute(0, 3, 1, 2))
        missed = functional.binary_cross_entropy_with_logits(
            contour.float(), borders, pos_weight=torch.tensor(3.0)
        )
        return missed + 0.25 * same_region_loss(texture.float(), truth)

    fit(network, loss, steps, "contours", rate=0.015, decay=0.06)
    return export(network)
