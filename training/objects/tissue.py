"""Generated sections of tissue, stained with haematoxylin and with eosin or DAB."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from training.objects.textures import (
    GRID,
    SIDE,
    Array,
    Rng,
    clouds,
    each_object,
    fibres,
    log_uniform,
    spots,
    texture,
    warp,
)

# Each stain's optical density in red, green and blue.
PURPLE, BLUE = np.array([0.62, 0.8, 0.36]), np.array([0.75, 0.55, 0.27])
PINK, RED = np.array([0.14, 0.9, 0.3]), np.array([0.08, 1.0, 0.65])
BROWN, YELLOW = np.array([0.33, 0.57, 0.78]), np.array([0.25, 0.25, 0.8])


def chromatin(
    rng: Rng, labels: Array, thickness: Array, radius: float, photos: Sequence[Array]
) -> Array:
    """The nuclei's density. Small ones are dense; large ones may be pale within a rim."""
    inside, areas = labels > 0, np.bincount(labels.ravel())
    size = np.log(areas.clip(1) / (np.pi * radius**2)).clip(-1.5, 1.5)
    openness = rng.uniform(-0.6, 0.65) + 0.3 * size + rng.normal(0, 0.25, len(areas))
    openness = openness.clip(0, 0.8)[labels]
    clumps = texture(rng, photos, radius / 2) * rng.uniform(0.03, 0.25)
    clumps += clouds(rng, rng.uniform(1.3, 3)) * rng.uniform(0.03, 0.25)
    nucleoli = spots(rng, radius * rng.uniform(0.2, 0.4), 1.4) * rng.uniform(0, 1.3)
    rim = (1 - thickness**2) ** rng.uniform(2, 5) * rng.uniform(0.7, 1.6)
    rim *= 1 + 0.35 * clouds(rng, radius / 2)
    density = 1 + clumps * (0.6 + openness) + openness * (rim + nucleoli - 1)
    density = inside * each_object(rng, labels, 0.22) * density.clip(0.05)
    blurred = ndimage.gaussian_filter(density, radius / 7)
    return np.where(each_object(rng, labels, 1) > 2.5, blurred, density)  # some are out of focus


def _spread(values: Array, shape: tuple[int, ...]) -> Array:
    margins = [(0, max(0, side - SIDE)) for side in shape]
    return np.pad(values, margins, "symmetric")[: shape[0], : shape[1]]


def _stroma(rng: Rng, inside: Array, photos: Sequence[Array], diameter: float) -> Array:
    """The density of all that lies between the nuclei."""
    apart = ndimage.distance_transform_edt(~inside)
    near = np.exp(-((apart / (diameter * rng.uniform(0.2, 0.7))) ** 2))
    extent = clouds(rng, diameter * rng.uniform(2, 6)) + 0.4 * texture(rng, photos, diameter)
    extent = _spread(extent, inside.shape) + rng.uniform(-0.8, 2.2) + 3 * near * rng.random()
    grain = texture(rng, photos, diameter * rng.uniform(0.3, 1.5)) * rng.uniform(0.05, 0.3)
    grain += clouds(rng, rng.uniform(1.3, 3)) * rng.uniform(0, 0.15)
    streaks = fibres(rng, max(1.3, diameter * rng.uniform(0.06, 0.3))) * rng.choice([0, 0.2, 0.4])
    grain = _spread(grain, inside.shape) + _spread(streaks, inside.shape) * (1 - 0.7 * near)
    density = np.clip(extent * rng.uniform(0.5, 3), 0, 1) * np.maximum(1 + grain, 0)
    if rng.random() < 0.35:  # membranes or clefts, midway between the nuclei
        ridges = np.clip(-ndimage.gaussian_laplace(apart, 1), 0, 0.6) * (apart > 1)
        density = np.maximum(density + ridges * rng.uniform(-2.5, 3), 0)
    if rng.random() < 0.6:  # vacuoles
        holes = spots(rng, diameter * rng.uniform(0.25, 1), rng.uniform(0.2, 1.5))
        density *= 1 - _spread(holes, inside.shape) * rng.uniform(0.6, 1)
    if rng.random() < 0.25:  # clear cytoplasm
        density *= 1 - near**4 * rng.uniform(0.4, 0.9)
    return density


def stained(
    rng: Rng, nuclei: Array, labels: Array, photos: Sequence[Array], diameter: float
) -> Array:
    """Light through a section whose `nuclei` have about unit density."""

    def varied(stain: Array) -> Array:
        return stain * np.exp(rng.normal(0, 0.13, 3))

    def patches(width: float, rarity: float) -> Array:
        return _spread(spots(rng, width, rarity), labels.shape)[..., None]

    inside = labels > 0
    cover = ndimage.gaussian_filter(1.0 * inside, 0.7)[..., None]
    around = _stroma(rng, inside, photos, diameter)[..., None] * (1 - rng.uniform(0.1, 1) * cover)
    if rng.random() < 0.72:
        nuclear = varied(PURPLE + (BLUE - PURPLE) * rng.uniform(-0.2, 0.7))
        strength = log_uniform(rng, 0.7, 3.4)
        cytoplasm = rng.uniform(0.03, 0.33) + rng.uniform(0, 0.15) * patches(3 * diameter, 0)
        density = nuclear * strength * (nuclei[..., None] + cytoplasm * around)
        counterstain = rng.choice([0, 1, 1, 1, 1.7]) * rng.uniform(0.15, 1.1)
        density += varied(PINK) * around * counterstain
        density += varied(YELLOW) * around * (counterstain == 0) * rng.uniform(0, 0.4)
        if rng.random() < 0.45:  # red blood cells
            drops = patches(diameter * rng.uniform(0.4, 1.4), 1) * patches(4 * diameter, 0)
            density += varied(RED) * drops * (1 - cover) * rng.uniform(0.5, 1.6)
    else:
        nuclear, marker = varied(BLUE), varied(BROWN)
        strength = log_uniform(rng, 0.3, 1.2)
        is_positive = rng.random(labels.max() + 1) < rng.choice([0, 0.15, 0.4, 0.8])
        taken = is_positive[labels] * each_object(rng, labels, 0.55) * log_uniform(rng, 0.8, 3.5)
        density = nuclear * strength * (nuclei[..., None] + rng.uniform(0.03, 0.3) * around)
        density += marker * ndimage.gaussian_filter(taken * nuclei, 0.7)[..., None]
        unspecific = rng.uniform(0.02, 0.15) + rng.choice([0, 0, 0.7]) * patches(4 * diameter, 0)
        density += marker * around * unspecific
    if rng.random() < 0.3:  # granules, and slivers of nuclei above the section
        density += nuclear * strength * patches(diameter * 0.15, 2.2) * rng.uniform(0.2, 0.7)
    return np.exp(-density)


def section(
    rng: Rng, labels: Array, thickness: Array, radius: float, photos: Sequence[Array]
) -> tuple[Array, Array]:
    """Nuclei as a section shows them, squeezed and dented: stained, or glowing in a hazy tissue."""
    places = GRID + warp(rng, 1.8 * radius, radius * rng.uniform(0.05, 0.3))
    places += warp(rng, 0.6 * radius, radius * rng.uniform(0, 0.08))
    rows, columns = np.moveaxis(places.round().clip(0, SIDE - 1).astype(int), -1, 0)
    labels, thickness = labels[rows, columns], thickness[rows, columns]
    nuclei = chromatin(rng, labels, thickness, radius, photos)
    nuclei *= 1 - (1 - thickness) ** 2 * rng.uniform(0, 0.7)
    nuclei = ndimage.gaussian_filter(nuclei, radius * rng.uniform(0, 0.1))
    if rng.random() < 0.76:
        return stained(rng, nuclei, labels, photos, 2 * radius), labels
    glow = nuclei * each_object(rng, labels, rng.choice([0.3, 0.6]))
    glow += ndimage.gaussian_filter(glow, 2 * radius) * rng.uniform(0, 1.5)
    glow += _stroma(rng, labels > 0, photos, 2 * radius) * rng.uniform(0, 0.25)
    glow += clouds(rng, 120).clip(0) * rng.uniform(0, 1)
    return glow[..., None].repeat(3, axis=-1), labels
