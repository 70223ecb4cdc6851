"""Generated fields of cells, in a nuclear stain and a cytoplasm or membrane stain.

Cells are of unequal size, long and bent, with their nuclei off centre, so that neither a fixed
distance nor the nearest nucleus gives them. They differ in brightness and have texture and
vacuoles. Walls vary in strength and have gaps, and the light is uneven.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

LAYOUTS = ("apart", "colonies", "sheet")
STAINS = ("cytoplasm", "membrane")


@dataclass(frozen=True)
class Cells:
    """Two channels, nuclear stain first, on the last axis of `pixels`; and the true labels."""

    pixels: np.ndarray
    nuclei: np.ndarray
    cells: np.ndarray


def generate(
    layout: str,
    stain: str,
    seed: int,
    shape: tuple[int, ...] = (384, 384),
    spacing: tuple[float, ...] | None = None,
) -> Cells:
    """A field of one of `LAYOUTS` in one of `STAINS`."""
    rng = np.random.default_rng([seed, LAYOUTS.index(layout), STAINS.index(stain)])
    steps = np.array(spacing or [1.0] * len(shape))
    radius = rng.uniform(7, 12) if len(shape) == 2 else rng.uniform(6, 7)

    def texture(width: float) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), width / steps)
        return (field - field.mean()) / field.std()

    places = np.moveaxis(np.indices(shape, np.float32), 0, -1) * steps
    places += np.stack([texture(1.5 * radius) for _ in shape], -1) * 0.15 * radius
    nuclei, cells = _laid_out(layout, places, radius, rng)
    count = cells.max()
    dna = np.append(0, rng.uniform(0.6, 1.2, count))[nuclei] * (1 + 0.1 * texture(2))
    gains = np.append(0, rng.lognormal(0, 0.35, count))
    if stain == "cytoplasm":
        rim = ndimage.distance_transform_edt(_inner(cells), steps) / radius
        light = gains[cells] * (1 - rng.uniform(0, 0.5) * np.exp(-rim / 0.3))
        light *= (1 + rng.uniform(0.03, 0.15) * texture(2)) * np.where(texture(2.5) > 2.6, 0.2, 1)
        light[nuclei > 0] *= rng.uniform(0.2, 1.4)
    else:
        walls = ~_inner(cells) * gains[ndimage.maximum_filter(cells, 3)]
        light = 1.5 * walls * np.exp(0.3 * texture(4)) * (texture(3) < 2.2)
        light += rng.uniform(0, 0.2) * (cells > 0) * (nuclei == 0)
    shading = 1 + rng.uniform(0, 0.12) * texture(shape[-1] / 3)
    blur = rng.uniform(0.8, 1.5) / steps
    photons = 600, 10 ** rng.uniform(1.7, 3)
    channels = [
        rng.poisson((ndimage.gaussian_filter(each, blur).clip(0) + 0.15) * shading * most)
        for each, most in zip((dna, light), photons, strict=True)
    ]
    pixels = np.stack(channels, -1) + rng.normal(100, 3, (*shape, 2))
    return Cells(pixels.astype(np.uint16), nuclei, cells)


def _inner(cells: np.ndarray) -> np.ndarray:
    cross = ndimage.generate_binary_structure(cells.ndim, 1)
    lowest = ndimage.minimum_filter(cells, footprint=cross)
    return lowest == ndimage.maximum_filter(cells, footprint=cross)


def _laid_out(
    layout: str, places: np.ndarray, radius: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel goes to the ellipsoid in which it lies deepest. Returns nuclei and cells."""
    axes, extent = places.shape[-1], places.reshape(-1, places.shape[-1]).max(axis=0)
    apart = radius * {"apart": 7.5, "colonies": 3.8, "sheet": 4.0}[layout]
    hubs = rng.uniform(0, extent, (4, axes))
    centres: list[np.ndarray] = []
    for point in rng.uniform(radius, extent - radius, (3000, axes)):
        is_placed = layout != "colonies" or np.linalg.norm(hubs - point, axis=1).min() < 9 * radius
        if is_placed and (not centres or np.linalg.norm(centres - point, axis=1).min() > apart):
            centres.append(point)
    depths = np.full(places.shape[:-1], np.inf if layout == "sheet" else 1.0)
    cells, nuclei = np.zeros((2, *depths.shape), np.int32)
    for number, centre in enumerate(centres, 1):
        turn = np.linalg.qr(rng.normal(size=(axes, axes)))[0]
        stretch = np.append(long := rng.uniform(1, 1.5), [1 / long] * (axes - 1))
        offsets = (places - centre) @ turn
        size = radius * rng.uniform(1.9, 3.2)
        shift = rng.uniform(-0.3, 0.3, axes) * (size - radius) * stretch
        depth = np.linalg.norm((offsets - shift) / (size * stretch), axis=-1)
        cells[depth < depths] = number
        depths = np.minimum(depths, depth)
        own = radius * rng.uniform(0.85, 1.15) * np.sqrt(stretch)
        nuclei[np.linalg.norm(offsets / own, axis=-1) < 1] = number
    around = ndimage.maximum_filter(nuclei, 5)
    return nuclei, np.where(nuclei > 0, nuclei, np.where(around > 0, around, cells))
