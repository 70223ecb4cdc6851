"""A colour for each region: unlike its neighbours', and steady as the count changes."""

import colorsys
from functools import cache

import numpy as np

from segment._runtime.arrays import Array
from segment.graph.graph import symmetric
from segment.image.lab import to_lab
from segment.labels.base import Segments
from segment.partition.hierarchy import Hierarchy
from segment.superpixels.borders import touching

PALETTE = np.array(
    [
        [0, 130, 255],
        [255, 140, 0],
        [30, 200, 60],
        [240, 30, 60],
        [160, 70, 255],
        [255, 235, 0],
        [0, 225, 225],
        [255, 80, 200],
        [170, 255, 110],
        [30, 40, 200],
        [0, 130, 110],
        [255, 170, 170],
    ],
    np.uint8,
)
FAR_ENOUGH = 60  # in Lab, between the colours of neighbours
CLASH = 25  # nearer than this, a region gives up the colour that it would like
GOLDEN = 0.6180339887498949
GRID = 5


def _lab(colours: Array) -> Array:
    return to_lab(colours.astype(np.uint16) * 16, colour=True)


@cache
def _palette_distances() -> Array:
    lab = _lab(PALETTE)
    return np.minimum(np.linalg.norm(lab[:, None] - lab, axis=-1), FAR_ENOUGH)


def by_number(ids: Array) -> Array:
    """Colours that follow from the labels alone, to match across images."""
    colours = PALETTE[(ids - 1) % len(PALETTE)]
    for row in np.flatnonzero(ids > len(PALETTE)):
        name = int(ids[row])
        shade = (1 - 0.25 * (name % 3), 1 - 0.3 * (name // 3 % 2))
        colours[row] = np.multiply(colorsys.hsv_to_rgb(name * GOLDEN % 1, *shade), 255)
    return colours


def by_place(segments: Segments) -> Array:
    """Colours that follow from where regions lie, for cuts that do not nest."""
    middles = [[(span.start + span.stop) / 2 for span in box] for box in segments.boxes]
    shape = segments.index.shape
    cells = (np.reshape(middles, (-1, len(shape))) * GRID / shape).astype(int)
    return PALETTE[cells @ (1 + 4 * np.arange(len(shape))) % len(PALETTE)]


def diverging(values: Array) -> Array:
    """Blue at −1, through white, to red at 1."""
    ends = np.array([[40, 90, 200], [245, 245, 245], [215, 50, 50]]).T
    return np.stack([np.interp(values, (-1, 0, 1), each) for each in ends], -1).astype(np.uint8)


def descent(tree: Hierarchy, pairs: Array, sizes: Array, count: int) -> Array:
    """Each leaf's place in the palette at `count` regions. `pairs` are the leaves that touch.

    From the top down, the larger part of each split keeps its colour, and the smaller takes one
    that is far from its neighbours'. Regions only shrink, so no later split makes a clash.
    """
    places, areas = tree.spans[0, : tree.n_leaves], tree.totals(sizes)
    near = symmetric(places[pairs], np.ones(pairs.shape[1]), tree.n_leaves)
    roots = np.flatnonzero(tree.parents == np.arange(len(areas)))
    splits = tree.children[:, max(tree.n_leaves - count, 0) :][:, ::-1]
    smaller = np.where(areas[splits[0]] < areas[splits[1]], splits[0], splits[1])
    chosen, uses = np.full(tree.n_leaves, -1), np.zeros(len(PALETTE))
    for item in np.r_[roots[np.argsort(-areas[roots], kind="stable")], smaller]:
        start, stop = tree.spans[:, item]
        chosen[start:stop] = -1
        around = chosen[near.indices[near.indptr[start] : near.indptr[stop]]]
        room = _palette_distances()[around[around >= 0]].min(axis=0, initial=FAR_ENOUGH)
        chosen[start:stop] = best = np.argmax(room - uses / (uses.sum() + 1))
        uses[best] += 1
    return chosen[places]


def apart(segments: Segments, wishes: Array, yielding: Array) -> Array:
    """Each region's wish, unless a neighbour has it. Those marked `yielding` choose last."""
    pairs = touching(segments.index.astype(np.int32) - 1)
    near = symmetric(pairs, np.ones(pairs.shape[1]), len(wishes))
    colours, lab, palette = wishes.copy(), _lab(wishes), _lab(PALETTE)
    clashing = np.linalg.norm(lab[pairs[0]] - lab[pairs[1]], axis=1) < CLASH
    doubtful = np.unique(pairs[:, clashing])
    settled = np.ones(len(wishes), bool)
    settled[doubtful] = False
    for region in doubtful[np.argsort(yielding[doubtful], kind="stable")]:
        others = near.indices[near.indptr[region] : near.indptr[region + 1]]
        settled[region] = True
        if np.any(np.linalg.norm(lab[others[settled[others]]] - lab[region], axis=1) < CLASH):
            best = np.linalg.norm(lab[others, None] - palette, axis=-1).min(axis=0).argmax()
            colours[region], lab[region] = PALETTE[best], palette[best]
    return colours
