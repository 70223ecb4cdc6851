"""Steadies a video's alpha mattes, each of which was made from its own frame alone.

A matte is compared with its neighbours, moved by the optical flow, wherever the picture bears
that motion out. The median of the three drops what lasts one frame, and a running mean smooths
the rest.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import Array
from segment.cutout.matting import filled
from segment.image.source import Image
from segment.image.windows import Window
from segment.image.zoom import zoomed
from segment.scale.motion import CoarseFrame, Motion

INERTIA = 0.7  # the last matte's share, where the picture is unchanged
MISFIT = 14.0  # in 8-bit levels, at which a pixel is no longer surely the same
MARGIN = 0.15  # around the subject, as a share of its size
CLEAR = 0.02  # alpha this near to 0 or 1 is taken as that, and a change this small is none
CORE = 5  # the cells of the flow's grid over which the outline blurs it


@dataclass(frozen=True, eq=False)
class Matte:
    """A frame's uint8 `rgb`, its float32 `alpha`, and the subject's own `colours`.

    At the flat indices `pinned`, the user has fixed the alpha.
    """

    rgb: Array
    alpha: Array
    colours: Array
    pinned: Array

    @cached_property
    def blurred(self) -> Array:
        """The picture without its noise."""
        return ndimage.uniform_filter(self.rgb, (3, 3, 1))


def steadied(mattes: Iterable[Matte]) -> Iterator[Matte]:
    """Yield the mattes without their flicker. It holds three at a time."""
    last = None
    for matte, following in pairwise(chain(mattes, [None])):
        assert matte is not None
        last = _steadied(last, matte, following)
        yield last


def _steadied(last: Matte | None, matte: Matte, following: Matte | None) -> Matte:
    if not matte.alpha.any():
        return matte
    window = bounds(matte.alpha > 0, MARGIN)
    own = matte.alpha[window]
    (before, trust), (after, _) = (_moved(each, matte, window) for each in (last, following))
    median = own.clip(np.minimum(before, after), np.maximum(before, after))
    smooth = median + INERTIA * trust * (before - median)
    alpha = matte.alpha.copy()
    alpha[window] = np.where(np.abs(smooth - 0.5) > 0.5 - CLEAR, np.rint(smooth), smooth)
    alpha.flat[matte.pinned] = matte.alpha.flat[matte.pinned]
    return replace(matte, alpha=alpha)


def _moved(other: Matte | None, matte: Matte, window: Window) -> tuple[Array, Array]:
    """Another frame's alpha in this one's window, and how far it is trusted, from 0 to 1.

    Where it is not trusted, it is this frame's own.
    """
    own = matte.alpha[window]
    found, trust = own.copy(), np.ones_like(own)
    if other is None or not other.alpha[window].any():
        return found, 0 * trust
    grid = np.mgrid[window].astype(np.float32)
    places = [grid + flow for flow in _flows(other, matte, window)]
    alphas = [_sampled(other.alpha, each) for each in places]
    differs = np.any([np.abs(each - own) > CLEAR for each in alphas], axis=0)
    seen = matte.blurred[window][differs]
    channels = np.moveaxis(other.blurred, -1, 0)
    moved = [[_sampled(plane, each[:, differs]) for plane in channels] for each in places]
    misfits = np.square(np.array(moved) - seen.T).mean(axis=1)
    best = np.choose(misfits.argmin(axis=0), [each[differs] for each in alphas])
    trust[differs] = np.exp(-np.square(misfits.min(axis=0) / MISFIT**2))
    found[differs] += trust[differs] * (best - own[differs])
    return found, trust


def _flows(other: Matte, matte: Matte, window: Window) -> list[Array]:
    """The (2, rows, columns) steps to another frame: by the flow, the subject's, and its median.

    Near the outline the flow mixes two motions, so the subject's is filled in from its core.
    """
    old, new = (
        CoarseFrame.of(Image(each.rgb[window], True, (1.0, 1.0), value_range=(0, 255)))
        for each in (other, matte)
    )
    flow, shape = np.moveaxis(Motion.between(old, new).flow, 0, -1), matte.alpha[window].shape
    core = ndimage.minimum_filter(matte.alpha[window][new.under], 2 * CORE + 1) > 0.5
    zooms = np.divide(shape, core.shape)
    flows = [flow, filled(flow, core)] if core.any() else [flow]
    flows = [zoomed(each * zooms, zooms.tolist(), shape) for each in flows]
    alpha = matte.alpha[window]
    rigid = np.median(flows[-1][alpha > alpha.max() / 2], axis=0)
    return [*(np.moveaxis(each, -1, 0) for each in flows), rigid[:, None, None]]


def _sampled(plane: Array, places: Array) -> Array:
    return ndimage.map_coordinates(plane, places, np.float32, order=1, mode="nearest")


def bounds(mask: Array, margin: float) -> Window:
    """The window around a mask that is not empty, wider by a share of its size."""
    box = ndimage.find_objects(mask.view(np.uint8))[0]
    room = 4 + round(margin * max(span.stop - span.start for span in box))
    return tuple(
        slice(max(span.start - room, 0), min(span.stop + room, side))
        for span, side in zip(box, mask.shape, strict=True)
    )
