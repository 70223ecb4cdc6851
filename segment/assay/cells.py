"""Grows nuclei into cells by shortest paths on the pixel graph of a cytoplasm or membrane stain.

The idea of the metric is that of Jones, Carpenter and Golland, "Voronoi-based segmentation of
cells on image manifolds", 2005: a step is long where the stain changes.
"""

import numpy as np
from scipy import ndimage
from skimage.measure import label

from segment._runtime.arrays import Array
from segment.assay.paths import nearest_seeds
from segment.assay.stain import COLLAR, Field, Stain

SHARP_EDGE = 0.5  # where it drops to the background at once, the share at which blur leaves an edge
EDGE = 0.3  # a cell ends where its stain has fallen to this share of its level
FAINTEST = 0.08  # of the usual contrast, under which nothing is cytoplasm
WALL = 0.2  # of the usual wall's contrast, from which a ridge is a wall
FOOT = 0.04  # and the height at which a step's length doubles
GAP = 0.15  # of a nucleus's diameter: half the widest gap in a wall that still closes it
LEAKY = 2.2  # an enclosure that is so many times as wide as usual, for each nucleus, is open
TEXTURE, LEAST_SLOPE = 1.5, 0.01  # the slope at which a step's length doubles, over the median


def grow_cells(field: Field, stain: Stain) -> Array:
    """Return the cell of each nucleus under its label, and 0 for the background."""
    values = field.blurred(stain.blur)
    cells = (_within_walls if stain.is_membrane else _over_cytoplasm)(field, stain, values)
    if field.mask is not None:
        cells *= field.mask
    cells = _filled(_joined_to(cells, field.nuclei))
    return cells if field.mask is None else cells * field.mask


def _over_cytoplasm(field: Field, stain: Stain, values: Array) -> Array:
    """Share out all that is stained, and then end each cell by its own brightness."""
    if stain.has_background:
        # An opening follows the troughs of the noise.
        ground = field.opened(values, 2 * field.reach) + 3 * stain.noise
        values = values - ground.clip(stain.darkest, stain.lightest)
    else:
        values = values - min(stain.darkest - stain.contrast, 0)
    floor = max(3 * stain.noise, FAINTEST * stain.contrast)
    distances, owners = field.nearest
    levels = np.nan_to_num(field.levels(values))
    is_collar = (distances <= COLLAR) & (levels[owners] > floor)
    is_open = field.outside & (distances <= field.reach) & (is_collar | (values > floor))
    # The nucleus's own rim is no border between cells.
    even = np.where(distances <= COLLAR, levels.astype(np.float32)[owners], values)
    cells = nearest_seeds(
        field.nuclei, is_open, field.steps, values=_in_slopes(even, is_open, stain)
    )
    own, sides = levels.astype(np.float32)[cells], field.sides(4 * stain.blur)
    is_rim = ndimage.minimum_filter(values, sides) < EDGE * own
    halfway = SHARP_EDGE * np.minimum(ndimage.maximum_filter(values, sides), own)
    is_stained = values > np.maximum(EDGE * own, halfway * is_rim)
    is_inner = (field.nuclei > 0) | is_collar
    return cells * (is_inner | _is_broad(cells * (is_inner | is_stained), field.sides(2)))


def _is_broad(cells: Array, sides: tuple[int, ...]) -> Array:
    """Tell the pixels in a box that one cell fills. The others are threads along a blurred rim."""
    is_core = ndimage.minimum_filter(cells, sides) == ndimage.maximum_filter(cells, sides)
    return ndimage.maximum_filter(is_core & (cells > 0), sides)


def _within_walls(field: Field, stain: Stain, values: Array) -> Array:
    """Let the nuclei compete with the enclosures that have none, which are background."""
    ridges = values - field.opened(values, field.diameter)
    distances = field.nearest[0]
    is_wall = ridges > max(WALL * stain.contrast, 6 * stain.noise)
    depths = ndimage.distance_transform_edt(~is_wall, field.steps)
    enclosures, count = ndimage.label(depths > max(GAP * field.diameter, 1.5))
    is_ground = (enclosures > 0) & (distances > _extents(field, enclosures, count)[enclosures])
    is_ground |= distances > field.reach
    ground = field.nuclei.max() + 1
    seeds = np.where(is_ground & field.outside, ground, field.nuclei)
    heights = (ridges - 3 * stain.noise).clip(0) / (FOOT * stain.contrast)
    cells = nearest_seeds(seeds, field.outside, field.steps, heights=heights)
    return cells * (cells != ground)


def _extents(field: Field, enclosures: Array, count: int) -> Array:
    """How far from a nucleus the cells reach in each enclosure.

    That is nowhere in one with no nucleus, and as far as is usual in one that leaks.
    """
    is_nuclear = (field.nuclei > 0) & (enclosures > 0)
    stride = np.int64(field.nuclei.max() + 1)
    pairs = np.unique(enclosures[is_nuclear] * stride + field.nuclei[is_nuclear])
    nuclei = np.bincount(pairs // stride, minlength=count + 1)
    extents = np.zeros(count + 1, np.float32)
    np.maximum.at(extents, enclosures.ravel(), field.nearest[0].ravel())
    widths = (np.bincount(enclosures.ravel()) / np.maximum(nuclei, 1)) ** (1 / enclosures.ndim)
    is_closed, usual = (nuclei > 0) & (extents < field.reach), field.diameter
    if is_closed.any():
        is_closed &= widths < LEAKY * np.median(widths[is_closed])
        usual = max(float(np.median(extents[is_closed])), field.diameter / 2)
    return np.where(is_closed, np.inf, 1.5 * usual * (nuclei > 0))


def _in_slopes(values: Array, is_inner: Array, stain: Stain) -> Array:
    """The stain's log over its usual slope. In a log, dim and bright cells' borders are alike."""
    logs = np.log(values.clip(0) + max(stain.contrast / 5, 5 * stain.noise))
    slopes = np.abs(np.diff(logs))[is_inner[..., 1:] & is_inner[..., :-1]]
    usual = float(np.median(slopes)) if len(slopes) else 0
    return logs / max(TEXTURE * usual, LEAST_SLOPE)


def _joined_to(cells: Array, nuclei: Array) -> Array:
    """Drop the pieces of cells that hold no part of their nucleus."""
    pieces = label(cells)
    is_kept = np.bincount(pieces[nuclei > 0], minlength=pieces.max() + 1) > 0
    return cells * is_kept[pieces]


def _filled(cells: Array) -> Array:
    """Fill the holes that one cell surrounds, such as vacuoles."""
    holes, count = ndimage.label(cells == 0)
    lowest, highest = np.full(count + 1, np.iinfo(np.int32).max), np.zeros(count + 1, int)
    padded = np.pad(cells, 1, constant_values=-1)
    for axis in range(cells.ndim):
        for shift in (slice(None, -2), slice(2, None)):
            window = [slice(1, -1)] * cells.ndim
            window[axis] = shift
            beside = padded[tuple(window)]
            is_rim = (holes > 0) & (beside != 0)
            np.minimum.at(lowest, holes[is_rim], beside[is_rim])
            np.maximum.at(highest, holes[is_rim], beside[is_rim])
    return cells + np.where(lowest == highest, highest, 0).astype(cells.dtype)[holes]
