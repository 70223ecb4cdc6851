"""Generated photos of colonies in a Petri dish, whose rim, glare and writing are no objects."""

from collections.abc import Sequence

import numpy as np
import PIL.Image
import PIL.ImageDraw
from scipy import ndimage

from training.objects.textures import Array, Rng, clouds, each_object, log_uniform

SIDE = 352
# The colour of an agar and of its colonies.
MEDIA = np.array(
    [
        [[0.62, 0.52, 0.25], [0.9, 0.85, 0.65]],
        [[0.55, 0.08, 0.08], [0.8, 0.7, 0.62]],
        [[0.14, 0.14, 0.13], [0.8, 0.8, 0.72]],
        [[0.85, 0.8, 0.6], [0.5, 0.42, 0.25]],
        [[0.85, 0.85, 0.88], [0.35, 0.2, 0.6]],
        [[0.75, 0.45, 0.4], [0.6, 0.12, 0.3]],
        [[0.4, 0.38, 0.3], [0.62, 0.6, 0.5]],
    ]
)


def _colonies(rng: Rng, centre: Array, reach: float) -> tuple[Array, Array]:
    """Each pixel's colony, and its thickness there."""
    labels, thickness = np.zeros((SIDE, SIDE), np.int32), np.zeros((SIDE, SIDE))
    radius, spread = log_uniform(rng, 3.2, 9), rng.choice([0.08, 0.2, 0.4])
    placed = np.empty((0, 3))
    for _ in range(int((reach / radius) ** 2 * log_uniform(rng, 0.02, 0.3)) + 4):
        size, turn = max(radius * np.exp(rng.normal(0, spread)), 2.2), rng.uniform(0, 2 * np.pi)
        place = centre + (reach - size) * rng.random() ** 0.5 * np.array(
            [np.cos(turn), np.sin(turn)]
        )
        if (np.hypot(*(placed[:, :2] - place).T) < 0.65 * (placed[:, 2] + size)).any():
            continue
        placed = np.vstack([placed, [*place, size]])
        window = tuple(
            slice(max(int(at - size), 0), min(max(int(at + size) + 2, 0), SIDE)) for at in place
        )
        rows, columns = np.ogrid[window]
        own = np.sqrt(
            np.maximum(1 - ((rows - place[0]) ** 2 + (columns - place[1]) ** 2) / size**2, 0)
        )
        is_shown = own > thickness[window]
        labels[window][is_shown], thickness[window][is_shown] = len(placed), own[is_shown]
    return labels, thickness


def _writing(rng: Rng) -> Array:
    layer = PIL.Image.new("L", (SIDE, SIDE))
    text = "".join(rng.choice(list("ABCDEKLMPTamp 0123456789-/"), rng.integers(3, 10)))
    place = SIDE * rng.uniform(0.2, 0.5), SIDE * rng.uniform(0.1, 0.25)
    PIL.ImageDraw.Draw(layer).text(place, text, 255, font_size=int(rng.integers(14, 34)))
    return np.asarray(layer.rotate(rng.uniform(0, 360), PIL.Image.Resampling.BILINEAR)) / 255


def dish(rng: Rng, photos: Sequence[Array]) -> tuple[Array, Array]:
    """A dish on a bench, whole or with its rim partly out of view."""
    centre, reach = SIDE * rng.normal(0.5, 0.02, 2), SIDE * rng.uniform(0.38, 0.6)
    rows, columns = np.indices((SIDE, SIDE)) - centre[:, None, None]
    outside, angle = np.hypot(rows, columns) - reach, np.arctan2(rows, columns)
    agar, colony = MEDIA[rng.integers(len(MEDIA))] * np.exp(rng.normal(0, 0.08, (2, 3)))
    labels, thickness = _colonies(rng, centre, reach - 5)
    cover = thickness ** rng.uniform(0.1, 1) * (labels > 0) * each_object(rng, labels, 0.12)
    cover *= 1 + (thickness > 0.85) * rng.choice([0, 0, -0.25, 0.25])
    is_other = rng.random(labels.max() + 1) < rng.choice([0, 0, 0.3])
    paint = np.where(is_other[labels][..., None], colony * rng.uniform(0.3, 1.2, 3), colony)
    values = agar + (paint - agar) * cover[..., None] * rng.uniform(0.5, 1)
    slope = np.gradient(ndimage.gaussian_filter(thickness, 1))[rng.integers(2)]
    values += slope[..., None] * rng.choice([0, 0.2, 0.6])
    bench = rng.choice([0.03, 0.1, 0.5, 0.95]) * np.exp(rng.normal(0, 0.1, 3))
    bench = bench * (1 + clouds(rng, rng.uniform(2, 40), SIDE) * rng.choice([0, 0.05]))[..., None]
    values = np.where(outside[..., None] > 0, bench, values)
    for _ in range(rng.integers(2, 5)):  # the walls of the dish and of its lid
        ring = np.exp(-(((outside - rng.uniform(-3, 14)) / rng.uniform(0.7, 3)) ** 2))
        glints = np.cos(angle * rng.integers(1, 5) + rng.uniform(0, 7)) * rng.uniform(0, 0.5)
        glints += clouds(rng, 8, SIDE) * rng.uniform(0, 0.15)
        values += (rng.choice([0.1, 0.9, 1]) - values) * (ring * (0.5 + glints).clip(0, 1))[
            ..., None
        ]
    if rng.random() < 0.4:
        values += (rng.uniform(0, 0.3, 3) - values) * _writing(rng)[..., None] * rng.uniform(0.4, 1)
    glare = np.clip(clouds(rng, 70, SIDE) - 1, 0, 1) * rng.choice([0, 0.25])
    light = np.exp(clouds(rng, 200, SIDE) * rng.uniform(0, 0.15))
    return (values + glare[..., None]) * light[..., None], labels
