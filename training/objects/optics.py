"""How microscopes, lamps and files turn generated objects into pictures."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
import PIL.Image
from scipy import ndimage

from training.objects.textures import Array, Rng, fibres, log_uniform, texture


def as_saved(rng: Rng, levels: Array, jpeg_share: float) -> Array:
    """Grey levels as an 8-bit file gives them back, which may be a JPEG."""
    picture = PIL.Image.fromarray(levels.clip(0, 255).round().astype(np.uint8))
    if rng.random() < jpeg_share:
        picture.save(file := BytesIO(), "JPEG", quality=int(rng.integers(25, 96)))
        picture = PIL.Image.open(file)
    return np.asarray(picture, np.float32)


def phase_contrast(rng: Rng, thickness: Array, radius: float) -> Array:
    """Dark objects in bright halos, whose crowds fade towards the ground's grey."""
    sharp = ndimage.gaussian_filter(thickness, rng.uniform(0.4, 0.9))
    halo = ndimage.gaussian_filter(thickness, radius * log_uniform(rng, 0.6, 3))
    near = ndimage.gaussian_filter(thickness, radius * rng.uniform(0.5, 1.2))
    halo += (near - halo) * rng.uniform(0, 0.6)
    return np.exp((rng.uniform(0.65, 1.25) * halo - sharp) * rng.uniform(0.6, 3.2))


def relief(rng: Rng, thickness: Array) -> Array:
    """Objects lit from one side, as under differential interference contrast."""
    rows, columns = np.gradient(ndimage.gaussian_filter(thickness, 0.8))
    turn = rng.uniform(0, 2 * np.pi)
    return 1 + rows * np.cos(turn) + columns * np.sin(turn) - thickness * rng.uniform(0, 0.1)


def bright_field(rng: Rng, thickness: Array) -> Array:
    """Clear objects a little out of focus, which show by the fringes at their rims."""
    fringes = ndimage.gaussian_laplace(thickness, blur := rng.uniform(0.9, 1.6)) * blur**2
    return 1 + fringes * rng.choice([-1, 1]) - thickness * rng.uniform(0, 0.2)


def colours(rng: Rng, labels: Array) -> Array:
    """A colour for each object, from a palette of one to six."""
    palette = rng.uniform(0.05, 1, (rng.choice([1, 1, 2, 6]), 3))
    palette += (palette.mean(axis=1, keepdims=True) - palette) * rng.random() ** 2
    count = labels.max() + 1
    chosen = palette[rng.integers(len(palette), size=count)]
    return (chosen * np.exp(rng.normal(0, 0.08, (count, 1))))[labels]


def on_a_table(
    rng: Rng, paint: Array, thickness: Array, radius: float, photos: Sequence[Array]
) -> Array:
    """Rounded, painted objects with highlights and shadows, on paper, cloth or wood."""
    inside = thickness > 0
    slopes = np.gradient(ndimage.gaussian_filter(thickness * radius * rng.uniform(0.3, 1), 0.7))
    light = rng.normal(0, 0.5, 2)
    facing = 1 + light[0] * slopes[0] + light[1] * slopes[1]
    facing = facing.clip(0) / np.sqrt((1 + light @ light) * (1 + slopes[0] ** 2 + slopes[1] ** 2))
    ambient = rng.uniform(0.3, 0.8)
    is_flat = rng.random() < 0.35  # under diffuse light, or drawn
    lit = paint * (ambient + (1 - ambient) * facing)[..., None]
    lit += facing[..., None] ** 60 * rng.choice([0, 0.2, 0.6])
    grain = fibres(rng, rng.uniform(1, 4)) if rng.random() < 0.3 else texture(rng, photos, 6)
    shadow = ndimage.shift(1.0 * inside, light * radius * 0.7, order=0)
    shadow = 1 - rng.uniform(0, 0.6) * ndimage.gaussian_filter(shadow, radius * 0.3)
    table = log_uniform(rng, 0.1, 1.2) * np.exp(rng.normal(0, rng.choice([0.03, 0.35]), 3))
    ground = table * (shadow * (1 + grain * rng.choice([0, 0.03, 0.08])))[..., None]
    return np.where(inside[..., None], *((paint, table) if is_flat else (lit, ground)))
