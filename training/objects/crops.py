"""Batches of turned, rescaled and recoloured crops."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.objects.fields import Field
from training.objects.textures import log_uniform

Rng = np.random.Generator

CROP = 128
WORKING, ANY_SIZE = (12, 40), (2.2, 150)  # the objects' diameters in a crop
ANY_SIZE_SHARE, LARGE_SHARE = 0.17, 0.07
MARGIN_SHARE, DIM_SHARE = 0.09, 0.04


def crop(field: Field, rng: Rng) -> tuple[Tensor, Tensor, bool]:
    """The maps and the labels of a random window, and whether its objects are at working size."""
    is_working = rng.random() > ANY_SIZE_SHARE
    shape, diameter = np.array(field.labels.shape), field.diameter
    chosen = field.centres[rng.integers(len(field.centres))] if len(field.centres) else None
    is_mixed = chosen is not None and field.centres[:, 2].max() > 3.5 * diameter
    if chosen is not None and rng.random() < (0.5 if is_mixed else LARGE_SHARE):
        chosen = field.centres[field.centres[:, 2].argmax()]
        diameter = chosen[2]
    zoom = log_uniform(rng, *(WORKING if is_working else ANY_SIZE)) / diameter
    zoom = log_uniform(rng, 0.6, 3.3) if chosen is None else zoom
    zoom = float(np.clip(zoom, 0.5 * CROP / shape.max(), 3 if is_working else 8))
    if not field.is_field:
        zoom = log_uniform(rng, min(0.8 * CROP / shape.min(), 0.5), rng.choice([0.5, 1.1]))
    turn = (
        rng.uniform(0, 2 * np.pi)
        if rng.random() < 0.5 and field.is_field
        else rng.integers(4) * np.pi / 2
    )
    stretch = np.exp(rng.normal(0, 0.1))
    turning = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    turning = turning * [rng.choice([-1, 1]), 1] @ np.diag([stretch, 1 / stretch])
    centre = rng.uniform(0, shape)
    if chosen is not None and rng.random() < 0.65:
        centre = chosen[:2] + rng.normal(0, 30 / zoom, 2)
    margin = np.minimum(0.45 * CROP / zoom, shape / 2)
    centre = np.clip(centre, margin, shape - margin)

    mapping = np.c_[turning * CROP / zoom, 2 * centre - shape] / shape[:, None]
    theta = torch.from_numpy(mapping[::-1][:, [1, 0, 2]].copy()).float()[None]
    grid = functional.affine_grid(theta, [1, 1, CROP, CROP], align_corners=False)
    depth = int(np.clip(np.floor(-np.log2(zoom) + 0.3), 0, len(field.levels) - 1))
    source = field.levels[depth]
    sides = np.array(source.shape[1:])
    reach = np.abs(mapping[:, :2]).sum(axis=1) * sides / 2 + 2
    middle = (mapping[:, 2] + 1) * sides / 2
    low = np.maximum(middle - reach, 0).astype(int)
    high = np.minimum(middle + reach + 1, sides).astype(int)
    window = source[:, low[0] : high[0], low[1] : high[1]].float()[None]
    gain, shift = sides / (high - low), (sides - high - low) / (high - low)
    local = (
        grid * torch.tensor(gain[::-1].copy()).float() + torch.tensor(shift[::-1].copy()).float()
    )
    maps = functional.grid_sample(window, local, "bilinear", "border", False)[0]
    maps = functional.pad(maps, (0, 0, 0, 0, 0, 9 - len(maps)))
    labels = functional.grid_sample(
        field.labels[None, None].float(), grid, "nearest", "border", False
    )[0]

    maps[4:8] /= maps[3].clamp(min=0.05)
    maps[5:7] = torch.einsum(
        "ij,jyx->iyx", torch.from_numpy(np.linalg.inv(turning)).float(), maps[5:7]
    )
    maps[7] += np.log(zoom)
    maps[8] = (grid[0].abs() <= 1).all(-1)
    maps[:3] = _recoloured(maps[:3], rng, field.is_field)
    if rng.random() < MARGIN_SHARE:
        _add_margin(maps, labels, rng)
    if field.is_field and rng.random() < DIM_SHARE:  # as beside much brighter objects
        maps[:3] *= log_uniform(rng, 0.025, 0.3)
    return maps, labels, chosen is None or 8 < zoom * diameter < 60


def _add_margin(maps: Tensor, labels: Tensor, rng: Rng) -> None:
    """Cover part of a crop with a flat margin, a corner, or the surround of a round field."""
    rows, columns = np.indices((CROP, CROP), np.float32) - CROP / 2
    turn = rng.uniform(0, 2 * np.pi) if rng.random() < 0.6 else rng.integers(4) * np.pi / 2
    along = rows * np.cos(turn) + columns * np.sin(turn) - rng.uniform(0, 55)
    across = columns * np.cos(turn) - rows * np.sin(turn)
    beyond = np.maximum(along, across - rng.uniform(10, 120))
    if rng.random() < 0.4:
        radius = log_uniform(rng, 55, 500)
        beyond = np.hypot(along + radius, across) - radius
    cover = torch.from_numpy(np.clip(0.5 + beyond / rng.choice([1, 1, 3, 8]), 0, 1)).float()
    tone = rng.choice([0, -1, 1]) * log_uniform(rng, 0.3, 4)
    maps[:3] += (tone + torch.randn(CROP, CROP) * rng.choice([0, 0, 0.02]) - maps[:3]) * cover
    if rng.random() < 0.6:  # the margin then sets the range of values, and perhaps their middle
        maps[:3] = (maps[:3] - tone * (rng.random() < 0.25)) / max(abs(tone), 1)
    maps[3] *= cover < 0.5
    labels *= cover < 0.5


def _smooth_noise(cells: int) -> Tensor:
    return functional.interpolate(
        torch.randn(1, 1, cells, cells), CROP, mode="bilinear", align_corners=True
    )[0]


def _recoloured(values: Tensor, rng: Rng, is_field: bool) -> Tensor:
    """Levelled values under other stains, lights and cameras."""
    is_grey = bool(torch.equal(values[0], values[1]))
    if rng.random() < (0.17 if is_field else 0.35):
        values, is_grey = values.mean(0, keepdim=True).expand(3, -1, -1), True
    if is_field:
        if rng.random() < (0.2 if is_grey else 0.5):
            tint = torch.from_numpy(
                rng.uniform(0, 1, 3) ** 2 if is_grey else np.exp(rng.normal(0, 0.25, 3))
            )
            values = values * (tint / tint.max()).float()[:, None, None]
            values = (
                values[torch.randperm(3)] if rng.random() < (0.3 if is_grey else 0.1) else values
            )
        if not is_grey and rng.random() < 0.6:
            mixing = np.eye(3) + rng.normal(0, 0.15, (3, 3))
            values = torch.einsum("ij,jyx->iyx", torch.from_numpy(mixing).float(), values)
        if rng.random() < 0.4:
            values = values * values.abs().add(0.03).pow(np.exp(rng.normal(0, 0.3)) - 1)
        if rng.random() < 0.12:
            values = values.clamp(-(top := rng.uniform(0.3, 0.8)), top) / top
        if rng.random() < 0.35:
            values = values * (0.35 * _smooth_noise(rng.integers(2, 5))).exp()
        if rng.random() < 0.35:
            values = values * rng.uniform(0.4, 1) + _smooth_noise(rng.integers(2, 4)) * rng.uniform(
                0, 0.3
            )
        if rng.random() < 0.2:
            small = functional.interpolate(
                values[None], scale_factor=rng.uniform(0.35, 0.8), mode="bilinear", antialias=True
            )
            values = functional.interpolate(small, CROP, mode="bilinear")[0]
        values = values * (-1 if rng.random() < (0.13 if is_grey else 0.04) else 1)
    if rng.random() < (0.45 if is_field else 0.15):
        grain = _smooth_noise(int(CROP / rng.choice([1, 1, 1.5, 2.5])))
        grain = grain if rng.random() < 0.8 else torch.randn(3, CROP, CROP)
        values = values + grain * 0.2 * rng.random() ** 2 * (1 + values.abs() * rng.random())
    return values * np.exp(rng.normal(0, 0.3)) + rng.normal(0, 0.04)
