"""Turns SAM's overlapping masks into label maps, from coarse to fine, as people might draw them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.measure import label

Array = np.ndarray

SAME_MASK = 0.75  # IoU
LEAST_COMPONENT = 0.001


@dataclass(frozen=True)
class Style:
    """Which masks one label map takes.

    A mask needs this `quality`, `stability` and share of the photo's `area`. One that is a part
    of another needs the quality `part`.
    """

    quality: float
    stability: float
    area: float
    part: float


STYLES = (
    Style(0.4, 0.6, 0.002, 0.8),
    Style(0.5, 0.7, 0.001, 0.0),
    Style(0.5, 0.7, 0.004, 0.92),
    Style(0.7, 0.6, 0.002, 0.7),
    Style(0.55, 0.78, 0.002, 0.85),
)


def _chosen(masks: Array, quality: Array, stability: Array, style: Style) -> list[int]:
    """The masks that a style takes, less near-duplicates, the largest first."""
    small = masks[:, ::3, ::3].reshape(len(masks), -1).astype(np.float32)
    shared = small @ small.T
    areas = shared.diagonal()
    fits = (quality > style.quality) & (stability > style.stability)
    fits &= (areas > style.area * small.shape[1]) & (areas < 0.97 * small.shape[1])
    kept: list[int] = []
    for index in np.argsort(-quality * stability, kind="stable"):
        unions = areas[kept] + areas[index] - shared[index, kept]
        if fits[index] and np.all(shared[index, kept] < SAME_MASK * unions):
            kept.append(index)
    kept.sort(key=lambda index: -areas[index])
    return [
        index
        for rank, index in enumerate(kept)
        if quality[index] > style.part or np.all(shared[index, kept[:rank]] < 0.8 * areas[index])
    ]


def label_map(masks: Array, quality: Array, stability: Array, style: Style) -> Array:
    """Small masks over large ones. Slivers and crumbs between them go to the nearest region."""
    painted = np.ones(masks.shape[1:], np.int32)
    for number, index in enumerate(
        _chosen(masks, quality, stability, style) if len(masks) else (), 2
    ):
        painted[masks[index]] = number
    components = label(painted, connectivity=1)
    is_inner = ndimage.minimum_filter(components, 5) == ndimage.maximum_filter(components, 5)
    areas = np.bincount(components.ravel())
    inner = np.bincount(components[is_inner], minlength=len(areas))
    is_gap = np.zeros(len(areas), bool)
    is_gap[components[painted == 1]] = True
    is_kept = (areas > LEAST_COMPONENT * components.size) & (
        inner > np.where(is_gap, 0.4, 0.2) * areas
    )
    # What no mask took runs on in thin seams between the masks, which are no region.
    is_seam = (painted == 1) & ~ndimage.maximum_filter(is_inner & (painted == 1), 5)
    doubtful = ~is_kept[components] | is_seam
    if doubtful.all():
        return np.ones(components.shape, np.int32)
    nearest = ndimage.distance_transform_edt(doubtful, None, False, True)
    regions = np.where(
        painted == 1, -label(np.where(doubtful, 0, painted == 1), connectivity=1), painted
    )
    return np.unique(regions[tuple(nearest)], return_inverse=True)[1].reshape(components.shape) + 1
