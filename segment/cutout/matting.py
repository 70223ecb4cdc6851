"""Alpha matting: a network redraws a band around a mask, and the matting Laplacian refines it.

`training/matting` fits the network.
"""

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import Array
from segment.cutout.laplacian import refined
from segment.image.zoom import zoomed
from segment.models.runtime import Model
from segment.models.u_net import predict_maps

# Lengths are in pixels of the view that the mask was cut in, which is `scale` times as coarse.
DOUBTFUL = 5.0  # the depth to which a side's colour is not trusted
OUTER_BAND, INNER_BAND = 36.0, 40.0
SHALLOW = 8.0  # the depth to which the network may open any gap
SOFT = 4.0  # the width of a gap's part-transparent rim
PLAIN_GAP, LIKE_BACK = 0.15, 0.3  # a deeper gap's most alpha, and most distance in `FROM_BACK`
HELD = 4.0  # the radius that follows a click
SURROUND, RAGGED = 50.0, 0.03  # a window, and the share of it that a ragged edge redraws
DARK = 0.25  # under this, an eye or a shadow cannot be told from a dark background
HAZE = 0.12
CLEAR = 0.03  # alpha this near to 0 or 1 is taken as that
DETAILS = 3  # the leading input channels, which hold the fine detail
FROM_BACK = slice(12, 15)  # those that hold four times the colour less the background's


def filled(values: Array, known: Array) -> Array:
    """Inpaint (rows, columns, channels) values from the nearest `known` pixels, by push-pull."""

    def spread(sums: Array) -> Array:
        if max(sums.shape[:2]) <= 2:
            total = sums.sum(axis=(0, 1))
            return np.broadcast_to(total / (total[-1] or 1), sums.shape)
        coarse = spread(
            np.minimum(4, 1 / (half := zoomed(sums, (0.5, 0.5)))[..., -1:].clip(1e-9)) * half
        )
        return sums + (1 - sums[..., -1:]) * zoomed(coarse, (2, 2), sums.shape[:2])

    return spread(np.dstack([values * known[..., None], known]))[..., :-1]


def signed_depth(mask: Array) -> Array:
    """Return the signed distance from a mask's outline, positive inside."""
    rim = mask != ndimage.minimum_filter(mask, 3)
    rim |= mask != ndimage.maximum_filter(mask, 3)
    distance = ndimage.distance_transform_edt(~rim).astype(np.float32) + 0.5
    return np.where(mask, distance, -distance)


def guides(colours: Array, depth: Array, scale: float) -> Array:
    """Build the matting network's input: fine detail, the mask, and colours against both sides'."""
    trust = (depth / np.float32(2 * DOUBTFUL * scale)).clip(-1, 1) ** 4
    front, back = (filled(colours, trust * side) for side in (depth > 0, depth < 0))
    detail = colours - ndimage.uniform_filter(colours, (5, 5, 1))
    variance = ndimage.uniform_filter(np.einsum("ijc,ijc->ij", detail, detail), 7)
    step, from_back = front - back, colours - back
    contrast = np.einsum("ijc,ijc->ij", step, step) + 0.003
    share = np.einsum("ijc,ijc->ij", from_back - step / 2, step) / contrast
    planes = [
        detail / np.sqrt(np.abs(variance) + 4e-4)[..., None],
        np.sign(depth),
        np.tanh(depth / np.float32(10 * scale)),
        np.full_like(depth, np.log(scale)),
        2 * colours - 1,
        4 * (colours - front),
        4 * from_back,
        2 * share.clip(-1, 1),
        np.log(10 * contrast) / 2,
    ]
    return np.dstack(planes)


def soft_alpha(colours: Array, mask: Array, pinned: Array, scale: float, model: Model) -> Array:
    """Matte a mask in float32 RGB, 0..1. Around `pinned` pixels, alpha keeps the mask's value."""
    if mask.all() or not mask.any():
        return mask.astype(np.float32)
    depth = signed_depth(mask)
    inputs = guides(colours, depth, scale)
    alpha = predict_maps(model, inputs[None], 1)[0, 0].clip(0, 1)
    is_like_back = np.linalg.norm(inputs[..., FROM_BACK], axis=-1) < LIKE_BACK
    is_like_back &= colours.max(axis=-1) > DARK
    band = np.where(mask, np.float32(INNER_BAND * scale), np.float32(OUTER_BAND * scale))
    freedom = (4 * (1 - np.abs(depth) / band)).clip(0, 1)
    if pinned.any():
        freedom *= (ndimage.distance_transform_edt(~pinned) / (HELD * scale)).clip(0, 1) ** 2
    alpha = _plausible(_cleared(mask + freedom * (alpha - mask)), depth, is_like_back, scale)
    is_mixed = ndimage.maximum_filter(alpha, 3) > 0
    is_mixed &= (ndimage.minimum_filter(alpha, 3) < 1) & ~pinned
    return _cleared(refined(colours, alpha, is_mixed))


def _plausible(alpha: Array, depth: Array, is_like_back: Array, scale: float) -> Array:
    """Remove holes deep inside the mask, and faint haze except near a ragged edge such as fur.

    They are more likely an eye or print in the background's colour, and the background's grain.
    A deep gap stays only if it is clear, has that colour, and opens onto the background.
    """
    mask, is_shallow = depth > 0, depth < SHALLOW * scale
    is_plain_gap = (alpha < PLAIN_GAP) & is_like_back
    pieces, count = ndimage.label(~mask | is_plain_gap | ((alpha < 0.5) & is_shallow))
    is_open = np.zeros(count + 1, bool)
    is_open[pieces[~mask]] = True
    reach = 1 + 2 * round(SOFT * scale)
    change = alpha - mask
    belief = np.where(
        depth < -scale,
        (alpha / HAZE - 1).clip(0, 1),
        ndimage.maximum_filter(is_open[pieces], reach),
    )
    redrawn = ndimage.uniform_filter(np.abs(change) * belief, round(SURROUND * scale))
    may_fray = ~mask | ndimage.maximum_filter((alpha < 0.5) & is_like_back & is_shallow, reach)
    return mask + change * np.maximum(belief, may_fray * (redrawn / RAGGED - 1).clip(0, 1))


def _cleared(alpha: Array) -> Array:
    return ((alpha - CLEAR) / (1 - 2 * CLEAR)).clip(0, 1)
