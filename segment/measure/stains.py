"""Haematoxylin and DAB in stained tissue, by colour deconvolution (Ruifrok and Johnston, 2001)."""

import numpy as np
from skimage.color import hed_from_rgb, rgb2hed

from segment._runtime.arrays import Array
from segment.image.source import Image
from segment.image.values import WHITES, even_sample

STAINS = ("haematoxylin", "dab")
CHUNK = 1 << 20
DIM = 0.25  # of white; the usual pixel of a fluorescence picture is darker
TINTED = 0.15  # the optical density from which a pixel has a hue
GREEN = 0.04  # of white, by which green must exceed red and blue to be no stain's hue
MOST_GREEN = 0.02  # of the pixels
NEGATIVE = -0.35  # of a pixel's density; a hue that needs less of a stain than this is no mix
MOST_FOREIGN = 0.06  # of the tinted pixels
SKY = 0.15  # of white; a blue whose red is farther under its green is not haematoxylin's
LEAST_COUNTERSTAIN = 0.02  # of the pixels


def white_of_tissue(image: Image, is_count: bool) -> float | None:
    """Return the value that is white in a picture of stained tissue, or None for another image.

    Tissue is in colour, light, and nowhere green. Unless its objects were counted, its hues
    must also be mixes of the stains, and some be blue or purple, which tells it from most photos.
    """
    if not image.colour or not image.n_pixels:
        return None
    sample = image.pixels.reshape(-1, 3)[even_sample(image.shape, image.mask)].astype(float)
    top = float(sample.max())
    fitting = (white for white in WHITES if top <= white)
    white = 255 if image.pixels.dtype == np.uint8 else next(fitting, top)
    red, green, blue = (sample / white).T
    is_green = green > np.maximum(red, blue) + GREEN
    brightest = white if image.pixels.dtype == np.uint8 else top  # 16 bits may hold only 12
    if np.median(sample.max(axis=1)) < DIM * brightest or is_green.mean() > MOST_GREEN:
        return None
    if is_count:
        return white if np.ptp(sample, axis=1).any() else None
    densities = -np.log((sample / white).clip(1e-3, 1))
    lengths = np.linalg.norm(densities, axis=1)
    is_tinted = (lengths > TINTED) & (np.ptp(densities, axis=1) > TINTED * lengths)
    is_foreign = is_tinted & ((densities @ hed_from_rgb).min(axis=1) < NEGATIVE * lengths)
    is_counterstain = is_tinted & (blue > green + GREEN / 2) & (red > green - SKY)
    is_mix = is_foreign.sum() < MOST_FOREIGN * is_tinted.sum()
    return white if is_mix and is_counterstain.mean() > LEAST_COUNTERSTAIN else None


def stains_in(colours: Array, white: float) -> Array:
    """Return the `STAINS` of (n, 3) pixels as rows, in the units of scikit-image's `rgb2hed`."""
    found = np.empty((len(STAINS), len(colours)))
    for first in range(0, len(colours), CHUNK):
        part = slice(first, first + CHUNK)
        found[:, part] = rgb2hed(colours[part].astype(float) / white)[:, ::2].T
    return found
