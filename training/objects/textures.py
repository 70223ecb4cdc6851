"""Noise, grain and streaks, of which the generated pictures are made."""

from collections.abc import Sequence

import numpy as np
import PIL.Image
from scipy import ndimage

Array = np.ndarray
Rng = np.random.Generator

SIDE = 192
GRID = np.moveaxis(np.indices((SIDE, SIDE), np.float32), 0, -1)


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def each_object(rng: Rng, labels: Array, spread: float) -> Array:
    """A factor near 1 that is the same all over each object."""
    return np.exp(rng.normal(0, spread, labels.max() + 1))[labels]


def spots(rng: Rng, width: float, rarity: float, side: int = SIDE) -> Array:
    """Specks from 0 to 1, where noise exceeds `rarity` times its spread."""
    return np.clip(3 * (clouds(rng, width, side) - rarity), 0, 1)


def clouds(rng: Rng, scale: float, side: int = SIDE) -> Array:
    """Noise of unit spread, smooth over about `scale` pixels."""
    cells = max(2, round(side / max(scale, 1)))
    coarse = PIL.Image.fromarray(rng.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize((side, side), PIL.Image.Resampling.BICUBIC))


def warp(rng: Rng, scale: float, reach: float) -> Array:
    """Smooth shifts of about `reach` pixels, to add to `GRID`."""
    return np.stack([clouds(rng, scale), clouds(rng, scale)], -1) * reach


def texture(rng: Rng, photos: Sequence[Array], scale: float) -> Array:
    """Grain finer than `scale`, of about unit spread: from noise, or from a photo."""
    if not len(photos) or rng.random() < 0.5:
        layers = [clouds(rng, scale / 2**octave) * rng.random() for octave in range(3)]
        values = np.sum(layers, axis=0)
    else:
        picture = PIL.Image.fromarray(photos[rng.integers(len(photos))]).convert("F")
        values = np.asarray(picture.resize((SIDE, SIDE), PIL.Image.Resampling.BILINEAR))
        values = values - ndimage.gaussian_filter(values, scale / 2)
    return np.tanh(values / (2 * values.std() + 1e-6)) * 2


def fibres(rng: Rng, width: float) -> Array:
    """Wavy streaks of about unit spread, as in stroma."""
    turn, (rows, columns) = rng.uniform(0, np.pi), np.indices((SIDE, SIDE))
    along, across = (
        rows * np.cos(turn) + columns * np.sin(turn),
        columns * np.cos(turn) - rows * np.sin(turn),
    )
    across = across + clouds(rng, 12 * width) * 2 * width
    places = [along / (width * rng.uniform(3, 10)), across / width]
    return 1.4 * ndimage.map_coordinates(
        rng.standard_normal((64, 64)), places, order=1, mode="grid-wrap"
    )
