"""Labels drawn over their image."""

import numpy as np
import PIL.Image

from segment._runtime.arrays import Array, label_sums
from segment.choices import STYLES
from segment.errors import check_choice
from segment.image.display import enlarged, montage, some_slices, to_rgb
from segment.image.source import Image

OPACITY = 0.4
OUTLINE = {"fill": (255, 255, 255), "outline": (255, 235, 0)}


def _outlines(labels: Array) -> Array:
    """One pixel wide, or wider on a picture that screens show reduced."""
    width = max(1, max(labels.shape[-2:]) // 1400 + 1)
    lines = np.zeros(labels.shape, bool)
    lines[..., :-1, :] = labels[..., :-1, :] != labels[..., 1:, :]
    lines[..., :-1] |= labels[..., :-1] != labels[..., 1:]
    for step in range(1, width):
        near, far = (slice(None, -1), slice(1, None))[:: 1 if step % 2 == 0 else -1]
        lines[..., near, :] |= lines[..., far, :]
        lines[..., near] |= lines[..., far]
    return lines


def overlay(
    image: Image, labels: Array, colours: Array, style: str = "fill", outlined: bool = True
) -> Array:
    """A (rows, columns, 3) uint8 picture; for a volume, a grid of slices.

    `labels` run from 1 to len(`colours`). Where they are 0, the image is left clear, or is
    dimmed if it is masked out.
    """
    check_choice(style, STYLES, "overlay style")
    axes = labels.ndim

    def planes_of(values: Array) -> Array:
        return some_slices(values, axes) if axes > 2 else values[(None,) * (3 - axes)]

    planes, mask = planes_of(labels), None if image.mask is None else planes_of(image.mask)
    rgb = to_rgb(
        planes_of(image.pixels), image.colour, None if mask is None or not mask.any() else mask
    )
    if axes > 2:
        planes, rgb = enlarged(planes), enlarged(rgb)
        mask = mask if mask is None else enlarged(mask)
    if style == "mean":
        sums = label_sums(planes, rgb, len(colours) + 1)
        means = sums[:, 1:] / np.maximum(sums[:, :1], 1)
        drawn = np.rint(means).astype(np.uint8).take(planes, axis=0)
    elif style == "fill":
        table = np.vstack([np.zeros((1, 3), np.uint8), colours])
        drawn = np.stack([_tinted(*plane, table) for plane in zip(rgb, planes, strict=True)])
    else:
        drawn = rgb.copy()
    if not planes.all():
        np.copyto(drawn, rgb, where=(planes == 0)[..., None])
    if mask is not None:
        np.copyto(drawn, rgb // 2, where=~mask[..., None])
    if outlined and style in OUTLINE:
        drawn[_outlines(planes)] = OUTLINE[style]
    return montage(drawn) if axes > 2 else drawn[0]


def _tinted(rgb: Array, labels: Array, colours: Array) -> Array:
    tinted = np.empty(rgb.shape, np.uint8)
    for top in range(0, len(rgb), 256):
        band = slice(top, top + 256)
        photo, fill = map(PIL.Image.fromarray, (rgb[band], colours.take(labels[band], axis=0)))
        tinted[band] = np.asarray(PIL.Image.blend(photo, fill, OPACITY))
    return tinted
