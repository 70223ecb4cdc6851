"""Random crops of fields: turned, stretched, rescaled, and under other stains and cameras."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from segment.learning.objects.crops import CROP, Atlas, Batch, turning
from training.objects.textures import Array, Rng

WORKING, ANY_SIZE = (12, 40), (2.2, 150)  # the objects' diameters in a crop
ANY_SIZE_SHARE, LARGE_SHARE, LONG_SHARE = 0.14, 0.07, 0.2
MARGIN_SHARE, DIM_SHARE = 0.07, 0.04


class _Draws:
    """Random numbers, one for each crop of a batch."""

    def __init__(self, rng: Rng, count: int) -> None:
        self.rng, self.count = rng, count

    def chance(self, share: Array | float) -> Array:
        return self.rng.random(self.count) < share

    def uniform(self, low: Array | float, high: Array | float) -> Array:
        return low + (high - low) * self.rng.random(self.count)

    def log_uniform(self, low: Array | float, high: Array | float) -> Array:
        return np.exp(self.uniform(np.log(low), np.log(high)))

    def normal(self, spread: float, *shape: int) -> Array:
        return self.rng.normal(0, spread, (self.count, *shape))

    def choice(self, options: list[float]) -> Array:
        return self.rng.choice(options, self.count)

    def angle(self, is_oblique: Array) -> Array:
        quarters = self.uniform(0, 4)
        return np.where(is_oblique, quarters, np.floor(quarters)) * np.pi / 2


def varied_crops(atlas: Atlas, fields: Array, rng: Rng) -> Batch:
    """Cut a random window of each field, in most of which the objects are at working size."""
    draw = _Draws(rng, len(fields))
    shapes, diameters = atlas.shapes[fields], atlas.diameters[fields]
    is_field, has_objects = atlas.is_field[fields], atlas.counts[fields] > 0

    is_mixed = atlas.objects(fields, np.zeros(len(fields)))[:, 2] > 3.5 * diameters
    is_largest = has_objects & draw.chance(np.where(is_mixed, 0.5, LARGE_SHARE))
    chosen = atlas.objects(fields, draw.uniform(0, 1) * ~is_largest)
    diameters = np.where(is_largest, chosen[:, 2], diameters)
    is_any_size = draw.chance(ANY_SIZE_SHARE)
    wanted = np.where(is_any_size, draw.log_uniform(*ANY_SIZE), draw.log_uniform(*WORKING))
    zooms = np.where(has_objects, wanted / diameters, draw.log_uniform(0.6, 3.3))
    zooms = np.clip(zooms, 0.5 * CROP / shapes.max(axis=1), np.where(is_any_size, 8, 3))
    least = np.minimum(0.8 * CROP / shapes.min(axis=1), 0.5)
    zooms = np.where(is_field, zooms, draw.log_uniform(least, draw.choice([0.5, 1.1])))

    stretches = np.exp(draw.normal(0.1)) * draw.choice([-1, 1])
    is_long = is_field & draw.chance(LONG_SHARE)  # as in stroma and muscle
    stretches *= np.where(is_long, draw.uniform(1.15, 1.6), 1)
    turns = turning(draw.angle(is_field & draw.chance(0.5)), stretches) @ turning(
        draw.angle(is_long)
    )
    beside = chosen[:, :2] + draw.normal(30, 2) / zooms[:, None]
    centres = np.where((has_objects & draw.chance(0.65))[:, None], beside, rng.uniform(0, shapes))
    is_working = ~has_objects | ((zooms * diameters > 8) & (zooms * diameters < 60))
    batch = atlas.crops(fields, centres, zooms, turns, is_working)

    values = _recoloured(batch.maps[:, :3], draw, is_field, atlas.is_grey[fields])
    values, is_covered = _with_margins(values, draw)
    is_dim = is_field & draw.chance(DIM_SHARE)  # as beside much brighter objects
    values = values * _each(np.where(is_dim, draw.log_uniform(0.025, 0.3), 1), values)
    batch.maps[:, :3] = values.clamp(-8, 8)
    batch.maps[:, 3].masked_fill_(is_covered, 0)
    batch.labels.masked_fill_(is_covered, 0)
    return batch


def _each(numbers: Array, like: Tensor) -> Tensor:
    """Shape a number, or three, for each crop so that it applies to all of its pixels."""
    tensor = torch.as_tensor(numbers, dtype=torch.float32).reshape(len(like), -1, 1, 1)
    return tensor.to(like.device, non_blocking=True)


def _with_margins(values: Tensor, draw: _Draws) -> tuple[Tensor, Tensor]:
    """Cover part of some crops with a flat margin, a corner, or the surround of a round field."""
    has_margin, angles = draw.chance(MARGIN_SHARE), draw.angle(draw.chance(0.6))
    columns = torch.arange(CROP, device=values.device) - CROP / 2
    cosines, sines = _each(np.cos(angles), values), _each(np.sin(angles), values)
    along = columns[:, None] * cosines + columns * sines - _each(draw.uniform(0, 55), values)
    across = columns * cosines - columns[:, None] * sines
    radii = _each(draw.log_uniform(55, 500), values)
    beyond = torch.lerp(
        torch.maximum(along, across - _each(draw.uniform(10, 120), values)),
        torch.hypot(along + radii, across) - radii,
        _each(draw.chance(0.4), values),
    )
    cover = (0.5 + beyond / _each(draw.choice([1, 1, 3, 8]), values)).clamp(0, 1)
    cover = cover * _each(has_margin, values)
    tones = draw.choice([0, -1, 1]) * draw.log_uniform(0.3, 4)
    grain = torch.randn_like(cover) * _each(draw.choice([0, 0, 0.02]), values)
    values = torch.lerp(values, _each(tones, values) + grain, cover)
    # The margin may then set the range of values, and perhaps their middle.
    tones = tones * has_margin * draw.chance(0.6)
    values = values - _each(tones * draw.chance(0.25), values)
    return values / _each(np.maximum(np.abs(tones), 1), values), cover[:, 0] >= 0.5


def _smooth_noise(like: Tensor, cells: int) -> Tensor:
    coarse = torch.randn(len(like), 1, cells, cells, device=like.device)
    return functional.interpolate(coarse, CROP, mode="bilinear", align_corners=True)


def _mixings(draw: _Draws, is_field: Array, is_grey: Array) -> Array:
    """Matrices that make crops grey, tint them, swap their channels, or mix them."""
    rng, identity = draw.rng, np.eye(3)
    is_greyed = draw.chance(np.where(is_field, 0.17, 0.35))
    is_grey = is_grey | is_greyed
    tints = np.where(
        is_grey[:, None], rng.random((draw.count, 3)) ** 2, np.exp(draw.normal(0.25, 3))
    )
    tinting = identity * (tints / tints.max(axis=1, keepdims=True))[:, None]
    swapping = identity[rng.random((draw.count, 3)).argsort()]
    is_tinted = is_field & draw.chance(np.where(is_grey, 0.2, 0.5))
    mixings = np.broadcast_to(identity, (draw.count, 3, 3))
    for is_taken, step in (
        (is_greyed, np.full((3, 3), 1 / 3)),
        (is_tinted, tinting),
        (is_tinted & draw.chance(np.where(is_grey, 0.3, 0.1)), swapping),
        (is_field & ~is_grey & draw.chance(0.6), identity + draw.normal(0.15, 3, 3)),
    ):
        mixings = np.where(is_taken[:, None, None], step @ mixings, mixings)
    return mixings


def _recoloured(values: Tensor, draw: _Draws, is_field: Array, is_grey: Array) -> Tensor:
    """Levelled values under other stains, lights and cameras. Photos change little."""

    def sometimes(share: Array | float, numbers: Array | float, otherwise: float = 0) -> Tensor:
        return _each(np.where(is_field & draw.chance(share), numbers, otherwise), values)

    rng = draw.rng
    mixings = _each(_mixings(draw, is_field, is_grey), values).view(-1, 3, 3, 1, 1)
    values = (mixings * values[:, None]).sum(2)
    values = values * values.abs().add(0.03).pow(sometimes(0.4, np.exp(draw.normal(0.3)) - 1))
    is_clipped, tops = is_field & draw.chance(0.12), draw.uniform(0.3, 0.8)
    limits = _each(np.where(is_clipped, 1, np.inf), values)
    values = (values / _each(np.where(is_clipped, tops, 1), values)).clamp(-limits, limits)
    values = values * (sometimes(0.35, 0.35) * _smooth_noise(values, rng.integers(2, 5))).exp()
    haze = _smooth_noise(values, rng.integers(2, 4)) * sometimes(0.35, draw.uniform(0, 0.3))
    values = values * sometimes(0.35, draw.uniform(0.4, 1), 1) + haze
    small = functional.interpolate(values, rng.integers(45, 102), mode="bilinear", antialias=True)
    values = values.lerp(functional.interpolate(small, CROP, mode="bilinear"), sometimes(0.2, 1))
    values = values * sometimes(np.where(is_grey, 0.13, 0.06), -1, 1)

    grain = _smooth_noise(values, int(CROP / rng.choice([1, 1, 1.5, 2.5])))
    grain = torch.lerp(grain, torch.randn_like(values), _each(draw.chance(0.2), values))
    strengths = draw.chance(np.where(is_field, 0.45, 0.15)) * 0.2 * draw.uniform(0, 1) ** 2
    grain = (
        grain * _each(strengths, values) * (1 + values.abs() * _each(draw.uniform(0, 1), values))
    )
    gains, offsets = np.exp(draw.normal(0.3)), draw.normal(0.04)
    return (values + grain) * _each(gains, values) + _each(offsets, values)
