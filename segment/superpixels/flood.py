"""Superpixels in any number of dimensions, by a compact watershed that also looks at colour.

Unlike SLIC it follows any elevation, costs no more under a mask, and gives connected regions, at
least as many as asked for.
"""

import numpy as np
from scipy import ndimage

from segment._runtime.arrays import Array
from segment._runtime.kernels import kernel
from segment._runtime.threads import together
from segment.image.values import neighbour_differences
from segment.image.view import View

BUCKETS = 2048
COST_UNIT = 800  # buckets per unit of elevation
COMPACTNESS = 0.03  # the cost of lying one cell from the seed
COLOUR_NOISE = 14.0  # colour counts once it differs by this many times the image's grain
MOST_PITS = 0.5  # extra seeds for each regular one
BLOCK, MOST_SPOTS = 8, 250
SPOT_CONTRAST, SPOT_VARIATION = 25.0, 12.0  # in Lab, summed over its channels
UNCLAIMED, WALL = -1, -2


def superpixels(view: View, elevation: Array, count: int) -> Array:
    """Divide a view into at least `count` superpixels, from 0, with −1 outside the mask."""
    inside = np.ones(view.shape, bool) if view.mask is None else view.mask
    cell = _cell_shape(view, np.count_nonzero(inside) / count)
    margins = [(1, 1)] * inside.ndim
    places, spots, grain, features = together(
        lambda: _seeds(elevation, inside, cell),
        lambda: _spots(view.features, inside),
        lambda: np.percentile(neighbour_differences(view.features, view.mask), 80),
        lambda: np.pad(view.features, [*margins, (0, 0)]),
    )
    labels = np.pad(np.where(inside, np.int32(UNCLAIMED), np.int32(WALL)), 1, constant_values=WALL)
    strides = np.array(labels.strides) // labels.itemsize
    seeds = np.unique((np.concatenate([places, spots]) + 1) @ strides)
    _flood(
        labels.reshape(-1),
        np.pad(elevation.astype(np.float32), margins).reshape(-1),
        features.reshape(labels.size, -1),
        seeds,
        strides,
        (COMPACTNESS / cell) ** 2,
        float(COLOUR_NOISE * grain + 0.5) ** 2,
        np.full(labels.size, BUCKETS, np.int16),
        *_empty_queue(labels.size),
        np.empty(np.count_nonzero(inside), np.int32),
        np.empty(inside.ndim),
    )
    return np.maximum(labels[(slice(1, -1),) * inside.ndim], -1)


def _cell_shape(view: View, volume: float) -> Array:
    """Return the most nearly cubic box of at most `volume` pixels."""
    cell = np.ones(len(view.shape), int)
    while True:
        can_grow = (cell < view.shape) & (cell.prod() // cell * (cell + 1) <= volume)
        axis = np.argmin(np.where(cell < view.shape, cell * view.steps, np.inf))
        if not can_grow[axis]:
            return cell
        cell[axis] += 1


def _lowest_in_cells(score: Array, cell: Array, pull: float) -> Array:
    """Locate each grid cell's lowest finite score, biased by `pull` towards the cell's centre."""
    padded = np.pad(
        score, [(0, short) for short in -np.array(score.shape) % cell], constant_values=np.inf
    )
    grid, axes = np.array(padded.shape) // cell, np.arange(score.ndim)
    cells = padded.reshape(np.c_[grid, cell].ravel()).transpose(*2 * axes, *2 * axes + 1)
    within = np.argwhere(np.ones(cell, bool))
    cells = cells.reshape(-1, len(within))
    cells += (pull * np.square((within + 0.5) / cell - 0.5).sum(axis=1)).astype(np.float32)
    best = cells.argmin(axis=1)
    places = np.argwhere(np.ones(grid, bool)) * cell + within[best]
    return places[np.isfinite(cells[np.arange(len(best)), best])]


def _seeds(elevation: Array, inside: Array, cell: Array) -> Array:
    """Seed the watershed at each cell's lowest point, and at the minima of small objects."""
    height = np.where(inside, elevation, np.float32(np.inf))
    regular = _lowest_in_cells(height, cell, pull=0.02)
    half = np.maximum(cell // 2, 1)
    is_pit = inside & (height == ndimage.minimum_filter(height, 3))
    depth = ndimage.uniform_filter(elevation, cell | 1) - elevation
    pits = _lowest_in_cells(np.where(is_pit & (depth > 0.01), -depth, np.float32(np.inf)), half, 0)
    taken = np.zeros(np.array(elevation.shape) // half + 1, bool)
    taken[tuple((regular // half).T)] = True
    pits = pits[~taken[tuple((pits // half).T)]]
    deepest = np.argsort(-depth[tuple(pits.T)], kind="stable")[: int(len(regular) * MOST_PITS)]
    return np.concatenate([regular, pits[deepest]])


def _spots(features: Array, inside: Array) -> Array:
    """Find extra seeds in high-contrast spots smaller than a cell, on a plain background."""
    if inside.ndim != 2 or min(inside.shape) < 3 * BLOCK:
        return np.empty((0, inside.ndim), int)
    grid = np.array(inside.shape) // BLOCK + 1
    corners = np.pad(features[::BLOCK, ::BLOCK], ((1, 2), (1, 2), (0, 0)), "reflect")
    around = np.stack(
        [corners[y : y + grid[0], x : x + grid[1]] for y in range(3) for x in range(3)]
    )
    ground = np.sort(around, axis=0)[4]
    variation = np.sort(np.abs(around - ground).sum(axis=-1), axis=0)[6]
    contrast, places = np.zeros(grid, np.float32), np.zeros((*grid, 2), int)
    _farthest_in_blocks(features, inside, ground, contrast, places)
    is_spot = contrast > SPOT_CONTRAST + SPOT_VARIATION * variation
    if is_spot.mean() > 0.25:  # salt, or a pattern
        return np.empty((0, 2), int)
    is_spot &= contrast == ndimage.maximum_filter(contrast, 3)  # and not a larger thing's fringe
    return places[is_spot][np.argsort(-contrast[is_spot], kind="stable")[:MOST_SPOTS]]


@kernel
def _farthest_in_blocks(
    features: Array, inside: Array, ground: Array, contrast: Array, places: Array
) -> None:
    for y in range(inside.shape[0]):
        for x in range(inside.shape[1]):
            row, column, apart = y // BLOCK, x // BLOCK, 0.0
            for channel in range(features.shape[2]):
                apart += abs(features[y, x, channel] - ground[row, column, channel])
            if inside[y, x] and apart > contrast[row, column]:
                contrast[row, column], places[row, column, 0], places[row, column, 1] = apart, y, x


def _empty_queue(size: int) -> tuple[Array, Array]:
    """Make a bucket queue: a circular list of pixels for each cost, with the heads at the end."""
    return np.arange(size + BUCKETS, dtype=np.int32), np.arange(size + BUCKETS, dtype=np.int32)


@kernel
def _flood(
    labels: Array,
    elevation: Array,
    features: Array,
    seeds: Array,
    strides: Array,
    stretch: Array,
    colour_scale: float,
    costs: Array,
    after: Array,
    before: Array,
    origins: Array,
    offset: Array,
) -> None:
    """Grow the seeds over the image in order of cost."""
    size, axes = len(labels), len(strides)
    count, bucket, scan = 0, BUCKETS, 0
    while True:
        while bucket < BUCKETS and after[size + bucket] == size + bucket:
            bucket += 1
        if count < len(seeds) or bucket == BUCKETS:
            if count < len(seeds):
                pixel = seeds[count]
            else:  # a component of the mask that no seed reached
                while scan < size and labels[scan] != UNCLAIMED:
                    scan += 1
                if scan == size:
                    return
                pixel = scan
            labels[pixel], origins[count] = count, pixel
            count += 1
        else:
            pixel = after[size + bucket]
        after[before[pixel]], before[after[pixel]] = after[pixel], before[pixel]
        costs[pixel] = -1
        label = labels[pixel]
        seed = np.uint32(origins[label])
        squares, here, there = 0.0, np.uint32(pixel), seed
        for axis in range(axes - 1):
            stride = np.uint32(strides[axis])
            offset[axis] = float(here // stride) - float(there // stride)
            here, there = np.uint32(here % stride), np.uint32(there % stride)
        offset[axes - 1] = float(here) - float(there)
        for axis in range(axes):
            squares += stretch[axis] * offset[axis] * offset[axis]
        for direction in range(2 * axes):
            axis, sign = direction >> 1, 2 * (direction & 1) - 1
            other = np.uint32(pixel + strides[axis] * sign)
            if costs[other] < 0 or labels[other] == WALL or labels[other] == label:
                continue
            contrast, distance = 0.0, squares + stretch[axis] * (2 * sign * offset[axis] + 1)
            for channel in range(features.shape[1]):
                change = features[other, channel] - features[seed, channel]
                contrast += change * change
            # Squared, so that colour settles a clean edge exactly but does not fray in texture.
            colour = (contrast / (contrast + colour_scale)) ** 2
            total = elevation[other] + colour + np.sqrt(abs(distance))
            cost = int(total * COST_UNIT) if total * COST_UNIT < BUCKETS else BUCKETS - 1
            if cost < costs[other]:
                after[before[other]], before[after[other]] = after[other], before[other]
                head = size + cost
                before[other], after[other] = before[head], head
                after[before[head]] = other
                before[head] = other
                costs[other], labels[other] = cost, label
                bucket = cost if cost < bucket else bucket
