"""A cut-out's full-size alpha matte, and its foreground colours without the background's tint."""

import math

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import Array
from segment.cutout.matting import OUTER_BAND, filled, soft_alpha
from segment.image.view import WORKING_PIXELS
from segment.image.zoom import zoomed
from segment.models.stored import load_model

MOST_SCALE = 3.2  # matting works this many times as finely as the cut did, each way
CHUNK = 1 << 18
LEAST_CONTRAST = 0.15  # between the two sides, for full-size detail to count


def layer_of(rgb: Array, mask: Array, pinned: Array) -> tuple[Array, Array]:
    """Return a mask's alpha, 0..1, and uint8 foreground. The flat indices `pinned` stay hard."""
    alpha, front = mask.astype(np.float32), rgb.copy()
    if mask.all() or not mask.any() or min(mask.shape) < 3:
        return alpha, front
    scale = max(math.sqrt(mask.size / WORKING_PIXELS), 1)
    zoom = min(MOST_SCALE / scale, 1)
    margin = round(1.5 * OUTER_BAND * scale)
    box = ndimage.find_objects(mask.view(np.uint8))[0]
    window = tuple(slice(max(span.start - margin, 0), span.stop + margin) for span in box)
    held = np.zeros(mask.shape, bool)
    held.flat[pinned] = True
    colours, inside, fixed = (zoomed(each[window], (zoom, zoom)) for each in (rgb, mask, held))
    colours = colours / 255
    soft = soft_alpha(colours, inside > 0.5, fixed > 0, scale * zoom, load_model("matting"))
    _draw_band(rgb[window], colours, soft, zoom, alpha[window], front[window])
    alpha.flat[pinned] = mask.flat[pinned]
    return alpha, front


def _draw_band(
    rgb: Array, colours: Array, soft: Array, zoom: float, alpha: Array, front: Array
) -> None:
    """Upsample the working-size matte into `alpha` and `front`, around the outline."""
    sides = [filled(colours, each > 0.98) for each in (soft, 1 - soft)]
    coarse = np.dstack([soft, colours, *sides])
    is_near = ndimage.maximum_filter(soft, 3) - ndimage.minimum_filter(soft, 3) > 0
    is_near |= (soft > 0) & (soft < 1)
    under = np.ix_(*(((np.arange(side) + 0.5) * zoom).astype(int) for side in alpha.shape))
    alpha[:] = soft[under]
    band = np.flatnonzero(is_near[under])
    for first in range(0, len(band), CHUNK):
        places = np.unravel_index(band[first : first + CHUNK], alpha.shape)
        share, blurred, near, far = np.split(_bilinear(coarse, places, zoom), [1, 4, 7], axis=1)
        seen, step = rgb[places] / np.float32(255), near - far
        contrast = np.square(step).sum(axis=1, keepdims=True) + LEAST_CONTRAST**2
        detail = ((seen - blurred) * step).sum(axis=1, keepdims=True) / contrast
        share = (share + detail * np.minimum(8 * share * (1 - share), 1)).clip(0, 1)
        # The least change to both sides' colours that makes their mix the pixel's own.
        misfit = seen - far - share * step
        own = near + misfit * share / (share**2 + (1 - share) ** 2)
        alpha[places], front[places] = share[:, 0], np.rint(255 * own.clip(0, 1))


def _bilinear(values: Array, places: tuple[Array, ...], zoom: float) -> Array:
    """Sample the working-size `values` bilinearly at full-size pixels."""
    y, x = (
        ((at + 0.5) * zoom - 0.5).clip(0, side - 1)
        for at, side in zip(places, values.shape, strict=False)
    )
    top, left = y.astype(int), x.astype(int)
    down, across = ((each % 1).astype(np.float32)[:, None] for each in (y, x))
    bottom, right = top + (y > top), left + (x > left)
    upper = values[top, left] + across * (values[top, right] - values[top, left])
    lower = values[bottom, left] + across * (values[bottom, right] - values[bottom, left])
    return upper + down * (lower - upper)
