"""Generated planes of a stack of crowded nuclei, with the blur of those above and below."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from training.objects.textures import GRID, SIDE, Array, Rng, clouds, log_uniform, warp

PLANES = (-1.5, -0.75, 0, 0.75, 1.5)  # in spreads of the blur in depth


def _packed_centres(rng: Rng, radius: float) -> Array:
    """Points in a slab about the plane of focus, at which balls would at most be squeezed."""
    half = np.array([2.5 * radius, SIDE / 2 + radius, SIDE / 2 + radius])
    tries = int(half.prod() / radius**3 * log_uniform(rng, 0.6, 8))
    centres = rng.uniform(-half, half, (tries, 3)) + np.array([0, SIDE / 2, SIDE / 2])
    is_kept = np.ones(tries, bool)
    for first, second in sorted(cKDTree(centres).query_pairs(radius * rng.uniform(1.7, 2.3))):
        is_kept[second] &= ~is_kept[first]
    return centres[is_kept]


def optical_section(rng: Rng, photos: Sequence[Array]) -> tuple[Array, Array]:
    """Glowing nuclei in an embryo or an organoid, cut at every height."""
    radius = log_uniform(rng, 6.5, 14)
    tree = cKDTree(_packed_centres(rng, radius))
    radii = radius * np.exp(rng.normal(0, 0.13, tree.n))
    tones = np.exp(rng.normal(0, rng.choice([0.15, 0.35]), tree.n))
    places = GRID + warp(rng, 2 * radius, radius * rng.uniform(0.05, 0.25))
    spread, blur = radius * rng.uniform(0.1, 0.6), radius * log_uniform(rng, 0.06, 0.25)
    values = np.zeros((SIDE, SIDE))
    for depth in PLANES:
        apart, nearest = tree.query(np.dstack([np.full((SIDE, SIDE), depth * spread), places]))
        thickness = np.sqrt(1 - np.minimum(apart / radii[nearest], 1) ** 2)
        glow = thickness**0.5 * tones[nearest] * (1 + clouds(rng, radius / 3) * 0.15)
        values += np.exp(-(depth**2) / 2) * ndimage.gaussian_filter(
            glow, blur * (1 + abs(depth) / 2)
        )
        if depth == 0:
            labels = (nearest + 1) * (thickness > 0.2)
    values += ndimage.gaussian_filter(values, radius) * rng.uniform(0, 1)
    values += rng.normal(0, values.std() * log_uniform(rng, 0.03, 0.4), values.shape)
    return values[..., None].repeat(3, axis=-1), labels
