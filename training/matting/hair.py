"""Generated fur, hair, twigs and foliage for the edge of a shape."""

import numpy as np
import PIL.Image
import PIL.ImageDraw
from scipy import ndimage

from segment.image.zoom import zoomed

Array = np.ndarray
Rng = np.random.Generator

MOST_POINTS = 200_000


def between(rng: Rng, low: float, high: float) -> float:
    """A number that is uniform in its logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_noise(rng: Rng, shape: tuple[int, ...], size: float) -> Array:
    """About standard normal, and varying over `size` pixels."""
    coarse = rng.standard_normal([int(side / size) + 2 for side in shape])
    return 2 * ndimage.gaussian_filter(zoomed(coarse, (size, size), shape), min(size / 4, 3)) / 1.3


def _roots(rng: Rng, inside: Array, count: int, depth: float) -> tuple[Array, Array]:
    """Places within `depth` of the outline, and the outward direction there, as complex numbers."""
    places = np.argwhere(inside & (ndimage.distance_transform_edt(inside) <= depth))
    places = places[rng.integers(len(places), size=count)]
    down, right = np.gradient(ndimage.gaussian_filter(inside.astype(np.float32), 6))
    outward = -(down + 1j * right)[tuple(places.T)] + 1e-6
    return (places + rng.random((count, 2))) @ (1, 1j), outward / np.abs(outward)


def _splat(points: Array, amounts: list[Array], shape: tuple[int, ...]) -> Array:
    """The sums of each of the `amounts`, from a grid twice as fine."""
    rows, columns = (np.floor(2 * part).astype(int) for part in (points.real, points.imag))
    shown = (rows >= 0) & (rows < 2 * shape[0]) & (columns >= 0) & (columns < 2 * shape[1])
    cells, size = (rows * 2 * shape[1] + columns)[shown], 4 * shape[0] * shape[1]
    sums = [np.bincount(cells, each[shown], size).reshape(2 * shape[0], -1) for each in amounts]
    return zoomed(4 * np.dstack(sums), (0.5, 0.5))


def fur(rng: Rng, inside: Array, colours: Array, scale: float) -> tuple[Array, Array]:
    """The alpha and colours of strands that grow in tufts from near the outline."""
    length, shape = between(rng, 3, 50) * scale, inside.shape
    steps = np.arange(0, 1, 0.6 / length)
    count = min(int(between(rng, 150, 12_000)), MOST_POINTS // len(steps))
    tufts = max(count // int(between(rng, 1, 40)), 1)
    roots, outward = _roots(rng, inside, tufts, 2 + 0.5 * length * rng.random())
    at = roots.real.astype(int), roots.imag.astype(int)
    lean = rng.normal(0, 0.5) + rng.uniform(0, 0.7) * smooth_noise(rng, shape, 50)[at]
    bend = rng.normal(0, between(rng, 0.2, 2), tufts)
    reach = (0.7 + rng.uniform(0, 0.5) * smooth_noise(rng, shape, 60)[at]).clip(0.05, 1)
    reach *= rng.uniform(0.4, 1, tufts)
    lean += rng.normal(0, rng.uniform(0.05, 0.5), tufts)

    tuft, unruly = rng.integers(tufts, size=count), between(rng, 0.03, 0.5)
    angles = (lean[tuft] + rng.normal(0, unruly, count))[:, None]
    angles = angles + np.outer(bend[tuft] + rng.normal(0, 2 * unruly, count), steps)
    wave = rng.uniform(0, 7, tufts)[tuft, None] + steps * length / between(rng, 2, 12)
    angles += between(rng, 0.03, 0.9) * np.sin(wave)
    aside = rng.normal(0, between(rng, 0.5, 4), (count, 2)) @ (1, 1j)
    points = roots[tuft, None] + np.outer(aside, 1 - rng.random() * steps)
    points += np.cumsum(0.6 * outward[tuft, None] * np.exp(1j * angles), axis=1)
    own = reach[tuft] * rng.uniform(0.4, 1, count) * np.where(rng.random(count) < 0.02, 2, 1)
    cover = (3 * (1 - steps / own[:, None])).clip(0, 1) * rng.uniform(0.3, 1, (count, 1))
    cover *= 0.6 * between(rng, 0.25, 2)
    shade = rng.normal(0, 1, count) + rng.normal(0, 1, tufts)[tuft]
    tints = colours[at][tuft] * np.exp(between(rng, 0.02, 0.25) * shade)[:, None]
    tips = 1 + rng.normal(0.05, 0.2) * steps
    sums = _splat(points, [cover, *(cover * np.outer(tint, tips) for tint in tints.T)], shape)
    sums = ndimage.gaussian_filter(sums, (*[between(rng, 0.2, 0.9)] * 2, 0))
    return 1 - np.exp(-sums[..., 0]), sums[..., 1:] / (sums[..., :1] + 1e-9)


def _stalks(rng: Rng, shape: tuple[int, ...], starts: Array, steps: Array, width: float) -> Array:
    """The alpha and shade of bent stalks and leaves, each sixteen of its `steps` long."""
    canvas = PIL.Image.new("LA", (3 * shape[1], 3 * shape[0]))
    pen, along = PIL.ImageDraw.Draw(canvas), np.linspace(0, 1, 16)
    profiles = (1 - along, np.ones(16), 0.2 + 2 * np.sin(np.pi * along**2))
    for start, step in zip(starts, steps, strict=True):
        turns = step * np.exp(1j * (rng.normal(0, 0.6) + rng.normal(0, 0.7) * along))
        path = 3 * (start + np.cumsum(turns))
        side = 1.5j * width * rng.uniform(0.4, 1) * profiles[rng.integers(3)] * turns / abs(step)
        corners = [(at.imag, at.real) for at in np.r_[path + side, (path - side)[::-1]]]
        pen.polygon(corners, (int(rng.integers(256)), 255))
    return np.moveaxis(np.asarray(canvas.reduce(3), np.float32)[..., ::-1], -1, 0) / 255


def twigs(rng: Rng, inside: Array, scale: float) -> Array:
    """The alpha of stalks, limbs and leaves that start at the outline."""
    roots, outward = _roots(rng, inside, int(between(rng, 1, 25)), 3)
    lengths = scale * np.exp(rng.uniform(np.log(6), np.log(40), len(roots)))
    return _stalks(rng, inside.shape, roots, outward * lengths / 16, between(rng, 1, 5) * scale)[0]


def thicket(rng: Rng, inside: Array, scale: float) -> Array:
    """The alpha and shade of foliage or a tangle that fills a shape, with gaps in it."""
    length, width = between(rng, 5, 60) * scale, between(rng, 1, 6) * scale
    count = min(int(between(rng, 0.7, 4) * inside.sum() / (length * width)) + 1, 500)
    roots, _ = _roots(rng, inside, count, np.inf)
    steps = length / 16 * np.exp(1j * rng.uniform(0, 2 * np.pi, count))
    return _stalks(rng, inside.shape, roots - 8 * steps, steps, width)
