"""Reads masks and label maps from pictures, ignoring antialiasing and compression artefacts."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import Array, axis_slices

FAINT = 1 / 16  # of the top value
SEE_THROUGH = 1 / 4
OPAQUE, MOSTLY_OPAQUE = (1, 255, 4095, 32767, 65535, 2**32 - 1), 0.7  # the rest may be feathered
BLENDED = 0.3
SPECK = 0.05  # of the solid area


def _is_two_toned(values: Array, top: float, floor: float) -> bool:
    """Tell whether most values above `floor` are near the top, as in a mask and not a photo."""
    return bool(2 * np.count_nonzero(values >= 0.85 * top) > np.count_nonzero(values > floor))


def _is_blended(values: Array, faint: Array) -> bool:
    """Tell whether `faint` pixels differ from their neighbours, as ringing does."""
    pairs = unequal = 0
    for here, there in map(axis_slices, range(values.ndim)):
        both = (faint[here] & (values[there] > 0)) | (faint[there] & (values[here] > 0))
        pairs += int(both.sum())
        unequal += int((both & (values[here] != values[there])).sum())
    return unequal > BLENDED * pairs


def is_soft_mask(values: Array) -> bool:
    """Tell whether an image is a binary mask with blurred or ringing edges."""
    top = float(values.max())
    faint = (values > 0) & (values <= top / 2)
    if top < 16 and np.array_equal(values, np.round(values)):  # numbers, not shades
        return False
    return bool(faint.any()) and _is_two_toned(values, top, top / 2) and _is_blended(values, faint)


def solid(values: Array, lossy: bool = False) -> Array:
    """Binarise a mask: the pixels above zero, less ringing and specks."""
    if values.dtype == bool:
        return values
    values = (
        np.nan_to_num(values, nan=0, posinf=1, neginf=0) if values.dtype.kind == "f" else values
    )
    top = float(values.max(initial=0))
    bright, inside = values > top / 2, values > 0
    if lossy or np.array_equal(bright, inside) or is_soft_mask(values):
        return bright & inside
    if np.any(inside & ~bright & (values > FAINT * top)):  # labels of all sizes
        return inside
    components = ndimage.label(inside & ~bright)[0]
    is_speck = np.bincount(components.ravel()) < SPECK * np.count_nonzero(bright)
    return bright if inside.all() else bright | (inside & ~is_speck[components])


def visible(alpha: Array) -> Array:
    """Tell which pixels an alpha channel shows. A cut-out's faintest ones do not count."""
    top = float(np.nanmax(alpha, initial=0))
    floor = SEE_THROUGH * top
    return alpha > (floor if _is_two_toned(alpha, top, floor) else 0)


def as_mask(pixels: Array, alpha: Array | None, lossy: bool = False) -> Array:
    """Read a mask from channels-last pixels. If all that show are black, they are the mask."""
    brightness = pixels.max(axis=-1)
    if alpha is None:
        return solid(brightness, lossy)
    painted = visible(alpha) & solid(alpha)
    inside = solid(brightness * painted, lossy)
    is_black = (
        brightness.dtype == np.uint8
        and pixels.shape[-1] > 1
        and 1 < brightness[painted].max(initial=0) < 32
    )
    return painted if not painted.all() and (is_black or not inside.any()) else inside


def as_labels(pixels: Array, alpha: Array | None) -> Array:
    """Read labels from a picture: grey values, or a number for each colour with 0 for black.

    Transparent pixels get 0 too.
    """
    shown = None if alpha is None else visible(alpha) & solid(alpha)
    if shown is not None and shown.all():
        shown = None
    if shown is None and (pixels.shape[-1] == 1 or (pixels == pixels[..., :1]).all()):
        grey = pixels[..., 0]
        is_soft = grey.dtype.kind in "uf" and is_soft_mask(grey)
        return (
            np.where(grey > grey.max() / 2, grey.max(), 0).astype(grey.dtype) if is_soft else grey
        )
    colours = np.ascontiguousarray(pixels)
    keys = colours.view(f"V{colours.itemsize * colours.shape[-1]}")[..., 0]
    labels = np.unique(keys, return_inverse=True)[1].reshape(keys.shape) + 1
    labels *= colours.any(axis=-1) if shown is None else shown
    numbers = np.unique(np.append(_unblended(labels), 0), return_inverse=True)[1]
    return numbers[:-1].reshape(keys.shape)


def _unblended(labels: Array) -> Array:
    """Give antialiased pixels the nearest area's label, if most colours occur only along edges."""
    flat = ndimage.maximum_filter(labels, 3) == ndimage.minimum_filter(labels, 3)
    fills = np.bincount(labels[flat], minlength=labels.max() + 1) > 0
    edges = ~fills[labels]
    if np.count_nonzero(~fills) <= 2 * np.count_nonzero(fills) or edges.mean() > 0.25:
        return labels
    return labels[tuple(ndimage.distance_transform_edt(edges, None, False, True))]


def is_all_or_nothing(parts: Iterable[Array]) -> bool:
    """Tell whether a band is opacity, and no measurement, by the first part that is not all 0.

    Nearly all of its values above 0 are then one value that stands for opaque.
    """
    for values in parts:
        if len(shown := values[values > 0]):
            return shown.max() in OPAQUE and bool(np.mean(shown == shown.max()) >= MOSTLY_OPAQUE)
    return True
