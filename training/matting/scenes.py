"""Subjects whose alpha is known, each with a mask as rough as the product's own."""

import io
from collections.abc import Sequence

import numpy as np
import PIL.Image
from scipy import ndimage

from segment.cues.photo import Photo
from segment.cutout.matting import filled, guides, signed_depth
from segment.image.values import stretch
from segment.image.view import WORKING_PIXELS, view_of
from segment.io.read import read_image
from segment.superpixels.flood import superpixels
from segment.superpixels.upsample import upsample
from training.examples import Example
from training.matting.hair import Array, Rng, between, fur, smooth_noise, thicket, twigs

SIDE = 192
SHAPE = (SIDE, SIDE)
SCALES = (0.9, 3.4)
UNTOUCHED = 0.2  # the share of scenes that are parts of photos as they are
UNKNOWN = -1  # in a target


def _blurred(values: Array, sigma: float) -> Array:
    return ndimage.gaussian_filter(values, sigma, axes=(0, 1))


def _window(values: Array, centre: Array, zoom: float, method: PIL.Image.Resampling) -> Array:
    extent = min(SIDE / zoom, *values.shape[:2])
    top, left = np.clip(centre - extent / 2, 0, np.array(values.shape[:2]) - extent)
    box = (left, top, left + extent, top + extent)
    return np.asarray(PIL.Image.fromarray(values).resize(SHAPE, method, box), np.float32) / 255


def _texture(photos: Sequence[Example], rng: Rng, zoom: float) -> Array:
    pixels = photos[rng.integers(len(photos))].pixels
    return _window(pixels, rng.random(2) * pixels.shape[:2], zoom, PIL.Image.Resampling.BICUBIC)


def _region(photos: Sequence[Example], rng: Rng, zoom: float) -> tuple[Array, Array]:
    """A window on the outline of some labelled region, and the region as smooth values."""
    photo = photos[rng.integers(len(photos))]
    truth = photo.truths[rng.integers(len(photo.truths))]
    areas = np.bincount(truth.ravel()) / truth.size
    odds = np.sqrt(areas) * (areas < 0.5) + 1e-9
    region = truth == rng.choice(len(areas), p=odds / odds.sum())
    rim = np.argwhere(region[1:] != region[:-1])
    centre = rim[rng.integers(len(rim))] if len(rim) else np.zeros(2)
    shape = _window(region * np.uint8(255), centre, zoom, PIL.Image.Resampling.BILINEAR)
    return _window(photo.pixels, centre, zoom, PIL.Image.Resampling.BICUBIC), _blurred(shape, zoom)


def _extended(colours: Array, core: Array) -> Array:
    """The core's colours, mirrored outwards where there is room."""
    nearest = ndimage.distance_transform_edt(~core, None, False, True)
    mirrored = tuple((2 * nearest - np.indices(SHAPE)).clip(0, SIDE - 1))
    share = _blurred(core[mirrored].astype(np.float32), 1)[..., None] ** 4
    return share * colours[mirrored] + (1 - share) * filled(colours, core)


def _subject(
    photos: Sequence[Example], rng: Rng, own: Array, shape: Array, scale: float
) -> tuple[Array, Array]:
    """Alpha and colours, from a region and its own picture."""
    inside, core = shape > 0.5, ndimage.minimum_filter(shape > 0.9, 5)
    if core.any() and rng.random() < 0.65:
        front = _extended(own, core)
    else:
        front = _texture(photos, rng, between(rng, 0.5, 3))
        front += (rng.random(3, np.float32) - front) * rng.uniform(0, 0.7)
    shape = shape + between(rng, 0.003, 0.12) * smooth_noise(rng, SHAPE, between(rng, 2, 12)) * (
        4 * shape * (1 - shape)
    )
    alpha = (0.5 + (shape - 0.5) / (np.hypot(*np.gradient(shape)) + 1e-3)).clip(0, 1)
    if rng.random() < 0.2:
        leaves, shade = thicket(rng, inside, scale)
        solid = (signed_depth(inside) - between(rng, 5, 60) * scale).clip(0, 1)
        alpha = np.maximum(leaves, solid)
        front = front * np.exp(rng.uniform(0, 1.2) * (shade - 0.6 * leaves))[..., None]
    if rng.random() < 0.25:
        alpha = np.maximum(alpha, twigs(rng, inside, scale))
    if rng.random() < 0.12:
        alpha *= 1 - twigs(rng, ~inside, scale)
    if rng.random() < 0.12:
        holes = smooth_noise(rng, SHAPE, size := between(rng, 3, 12) * scale)
        alpha *= ((rng.uniform(0.6, 2) - holes) * size / 2).clip(0, 1)
    if rng.random() < 0.4:  # a rounded thing is shaded, or lit from behind
        rim = 1 - _blurred(alpha, between(rng, 1, 8))
        front = front * np.exp(rng.normal(-0.2, 0.5) * rim)[..., None]
    mixed = front * alpha[..., None]
    for _ in range(rng.choice(3, p=[0.3, 0.4, 0.3])):
        cover, tint = fur(rng, inside, _blurred(front, 2).clip(0.02), scale)
        mixed += cover[..., None] * (tint.clip(0, 1) - mixed)
        alpha += cover * (1 - alpha)
    focus = between(rng, 0.3, 1) if rng.random() < 0.8 else between(rng, 1, 3.5)
    alpha = _blurred(alpha, focus)
    return alpha, (_blurred(mixed, focus) / (alpha[..., None] + 1e-6)).clip(0, 1)


def _composite(photos: Sequence[Example], rng: Rng, alpha: Array, front: Array) -> Array:
    back = _blurred(_texture(photos, rng, between(rng, 0.6, 4)), between(rng, 0.2, 3))
    if rng.random() < 0.3:
        back += (rng.random(3, np.float32) - back) * rng.uniform(0.5, 1)
    if rng.random() < 0.25:
        back += (np.average(front, (0, 1), alpha + 1e-6) - back.mean((0, 1))) * rng.uniform(0, 0.8)
    if rng.random() < 0.2:
        shadow = _blurred(ndimage.shift(alpha, rng.normal(0, 6, 2), order=0, mode="nearest"), 5)
        back *= 1 - rng.uniform(0, 0.7) * shadow[..., None]
    gamma = rng.choice([1, 1, 2.2])
    back, share = back.clip(0, 1), alpha[..., None]
    return (share * front**gamma + (1 - share) * back**gamma) ** (1 / gamma)


def _photographed(colours: Array, rng: Rng) -> Array:
    """As uint8, with a camera's sharpening, noise and compression."""
    if rng.random() < 0.3:
        colours = colours + rng.uniform(0, 0.7) * (colours - _blurred(colours, 1))
    if rng.random() < 0.06:
        colours = colours.mean(axis=-1, keepdims=True).repeat(3, axis=-1)
    noise = rng.normal(0, between(rng, 0.3, 5), (*SHAPE, rng.choice([1, 3])))
    pixels = np.rint(255 * colours + noise).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.35:
        PIL.Image.fromarray(pixels).save(
            file := io.BytesIO(), "JPEG", quality=int(rng.uniform(65, 96))
        )
        pixels = np.asarray(PIL.Image.open(file))
    return pixels


def _rough_mask(pixels: Array, alpha: Array, scale: float, rng: Rng) -> Array:
    """Whole superpixels, with thin parts lost, gaps closed and a few plain mistakes."""
    side = round(SIDE / max(scale, 1))
    small = PIL.Image.fromarray(pixels).resize((side, side), PIL.Image.Resampling.HAMMING)
    view = view_of(read_image(np.asarray(small)))[0]
    labels = superpixels(view, Photo().measure(view).elevation, 900 * side**2 // WORKING_PIXELS)
    if side < SIDE:
        labels = upsample(labels, view.levels, stretch(read_image(pixels)), None)[0]
    seen = _blurred(alpha, between(rng, 0.3, 5) * scale) if rng.random() < 0.6 else alpha
    if rng.random() < 0.25:
        astray = between(rng, 2, 9) * scale * smooth_noise(rng, SHAPE, 20 * scale)
        seen = signed_depth(seen > 0.5) + astray > 0
    shares = np.bincount(labels.ravel(), seen.ravel()) / np.bincount(labels.ravel())
    bar = rng.normal(0.5, 0.12) + rng.normal(0, rng.uniform(0, 0.25), len(shares))
    return (shares > bar.clip(0.04, 0.96))[labels]


def scene(photos: Sequence[Example], rng: Rng) -> tuple[Array, Array, Array, float]:
    """uint8 pixels, their alpha or `UNKNOWN`, a mask, and the scale of that mask."""
    scale = between(rng, *SCALES)
    own, shape = _region(photos, rng, zoom := scale * between(rng, 0.5, 1.1))
    if not 0.03 < np.mean(shape > 0.5) < 0.9:
        shape = _blurred(smooth_noise(rng, SHAPE, 90), zoom)
        shape = (0.5 + 20 * (shape - np.median(shape))).clip(0, 1)
    elif rng.random() < UNTOUCHED:
        pixels, alpha = _photographed(own, rng), (shape > 0.5).astype(np.float32)
        target = np.where(np.abs(shape - 0.5) < 0.42, UNKNOWN, alpha)
        return pixels, target, _rough_mask(pixels, alpha, scale, rng), scale
    alpha, front = _subject(photos, rng, own, shape, scale)
    pixels = _photographed(_composite(photos, rng, alpha, front), rng)
    hull = np.maximum(alpha, shape > 0.5) if rng.random() < 0.6 else alpha
    return pixels, alpha, _rough_mask(pixels, hull, scale, rng), scale


def lesson(photos: Sequence[Example], rng: Rng) -> Array:
    """(rows, columns, channels): a scene's guides, and then its target."""
    while True:
        pixels, target, mask, scale = scene(photos, rng)
        if mask.any() and not mask.all():
            inputs = guides(pixels / np.float32(255), signed_depth(mask), scale)
            return np.dstack([inputs, target]).astype(np.float16)
