"""Generated fields of every kind, with their true objects."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import PIL.Image
import PIL.ImageDraw
from scipy import ndimage
from skimage.measure import label

from training.objects.cells import long_cells, rods, sheet, spindles
from training.objects.dishes import dish
from training.objects.optics import as_saved
from training.objects.particles import particles
from training.objects.stacks import optical_section
from training.objects.textures import SIDE, Array, Rng, clouds, log_uniform, spots

LEAST_AREA = 14  # in pixels; a smaller piece is a glimpse of an object between others


def empty(rng: Rng, photos: Sequence[Array]) -> tuple[Array, Array]:
    """An empty well or bare glass: a camera's noise, haze and uneven light, as files hold them."""
    planes = rng.standard_normal((SIDE, SIDE, rng.choice([1, 1, 3])))
    kind = rng.choice(["white", "smoothed", "enlarged", "photons"], p=[0.35, 0.35, 0.2, 0.1])
    if kind == "smoothed":
        planes = ndimage.gaussian_filter(planes, (*[log_uniform(rng, 0.5, 3)] * 2, 0))
    elif kind == "enlarged":
        planes = clouds(rng, rng.uniform(1.3, 4))[..., None]
    elif kind == "photons":
        planes = rng.poisson(log_uniform(rng, 0.02, 2), planes.shape)
    haze = ndimage.gaussian_filter(clouds(rng, 1), log_uniform(rng, 3, 16), mode="wrap")
    light = haze / haze.std() * log_uniform(rng, 0.2, 3) * (rng.random() < 0.5)
    light += clouds(rng, rng.uniform(60, 300)) * log_uniform(rng, 0.5, 20) * (rng.random() < 0.5)
    light += rng.normal(0, 0.7, (SIDE, 1)) * (rng.random() < 0.1)  # a sensor's rows
    light += (rng.random(light.shape) < 3e-4) * rng.choice([0, 0, 0, 30])  # hot pixels
    values = np.broadcast_to(planes / planes.std() + light[..., None], (SIDE, SIDE, 3))
    if rng.random() < 0.6:
        ground = rng.choice([2, 20, 128, 242]) + rng.random(planes.shape[-1])
        values = as_saved(rng, ground + values * log_uniform(rng, 0.3, 5), 0.8)
    return values, np.zeros((SIDE, SIDE), np.int32)


KINDS = {
    "particles": (particles, 0.22),
    "tissue": (partial(particles, look="stained"), 0.24),
    "spindles": (spindles, 0.08),
    "rods": (rods, 0.21),
    "sheet": (sheet, 0.05),
    "long cells": (long_cells, 0.04),
    "dish": (dish, 0.05),
    "optical section": (optical_section, 0.05),
    "empty": (empty, 0.06),
}


def _annotated(rng: Rng, values: Array, labels: Array) -> tuple[Array, Array]:
    """With a scale bar or a caption, which are no objects."""
    layer = PIL.Image.new("L", (SIDE, SIDE))
    pen, size = PIL.ImageDraw.Draw(layer), int(log_uniform(rng, 8, 48))
    left, top = rng.integers(0, SIDE - 40, 2)
    letters = "".join(rng.choice(list("abcdefgABCDOSUkVx0068.  "), rng.choice([1, 1, 12])))
    length = f"{rng.choice([1, 2, 5, 20, 50, 100, 200, 500])} {rng.choice(['nm', 'um'])}"
    text = rng.choice([length, length, letters, f"({letters[0]})"])
    if rng.random() < 0.3:
        pen.rectangle((left - 4, top - 2, left + 0.7 * size * len(text), top + 1.7 * size), 1)
    if text == length:
        bottom = top + size * rng.uniform(1.35, 1.6)
        pen.rectangle((left, top + 1.3 * size, left + size * rng.uniform(1.5, 5), bottom), 255)
    pen.text((left, top), text, 255, font_size=size, stroke_width=int(size * rng.random() / 15))
    ink = np.asarray(layer)
    ends = rng.permutation([values.min(), values.max()])
    ends += (ends - ends.mean()) * rng.choice([0, 0.5])
    values = np.where(ink[..., None] == 1, ends[0], values)
    values = values + (ends[1] - values) * (ink / 255)[..., None]
    return values, labels * (ink != 1)


def field(rng: Rng, photos: Sequence[Array], kind: str | None = None) -> tuple[Array, Array]:
    """A picture of three channels and its labels, of one of the `KINDS`."""
    kind = kind or rng.choice(list(KINDS), p=[share for _, share in KINDS.values()])
    values, labels = KINDS[kind][0](rng, photos)
    if kind == "empty":
        if rng.random() < 0.2:
            values = _annotated(rng, *_annotated(rng, values, labels))[0]
        return values.astype(np.float32), labels
    values = ndimage.gaussian_filter(values, (*[rng.choice([0, 0.5, 0.7, 1])] * 2, 0))
    for _ in range(rng.choice([0, 0, 0, 2, 3]) if kind == "particles" else 0):
        values, labels = _annotated(rng, values, labels)
    if kind in ("rods", "long cells") and rng.random() < 0.3:  # dust
        values = values * (1 - rng.uniform(0.1, 0.5) * spots(rng, 2, 2.9))[..., None]
    if rng.random() < 0.4:
        levels = (values - values.min()) / (np.ptp(values) + 1e-9) * log_uniform(rng, 40, 240)
        noise = rng.normal(0, rng.uniform(0, 2.5), (*labels.shape, 1))
        values = as_saved(rng, levels + 8 + noise, 0.8)
    pieces = label(labels, connectivity=1)
    pieces[np.bincount(pieces.ravel())[pieces] < LEAST_AREA] = 0
    return values.astype(np.float32), pieces
