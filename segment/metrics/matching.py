"""Maximum bipartite matching of nearby pixels, by Hopcroft and Karp's (1973) algorithm.

The edges are never stored, as each pixel can have hundreds. Right pixels are numbered in raster
order, so those within reach of a left pixel form one range of numbers in each row of its disc.
"""

import numpy as np

from segment._runtime.arrays import Array
from segment._runtime.kernels import kernel


def matched_pixels(left: Array, right: Array, radius: float) -> Array:
    """Match the true pixels of two boolean maps, and tell which left ones have a partner."""
    reach = np.minimum(int(radius), np.array(left.shape) - 1)
    padding = [(0, 0), *((0, side) for side in reach[1:])]  # so that no disc wraps around
    left, right = np.pad(left, padding), np.pad(right, padding)
    rows = np.argwhere(np.ones(2 * reach[:-1] + 1, bool)) - reach[:-1]
    spare = radius**2 - np.square(rows).sum(axis=1)
    half = np.minimum(np.sqrt(spare[spare >= 0]).astype(int), reach[-1])
    centres = rows[spare >= 0] @ np.array(left.strides[:-1], int)
    disc = np.column_stack([centres - half, centres + half + 1])

    pixels = np.flatnonzero(left)
    rank = np.zeros(right.size + 1, np.int32)  # how many right pixels precede each position
    np.cumsum(right, out=rank[1:])
    partner = np.full(rank[-1], -1, np.int32)  # of each right pixel
    is_matched = np.zeros(len(pixels), bool)
    scratch = np.empty((2, len(pixels) + 1), np.int32)
    while True:
        free = np.flatnonzero(~is_matched)
        layer = np.full(len(partner), -1, np.int32)
        graph = pixels, disc, rank, partner, free, layer
        last = _layer(*graph, np.arange(len(partner) + 1, dtype=np.int32), scratch[0])
        if last < 0:
            return is_matched
        _augment(*graph, np.arange(len(partner) + 1, dtype=np.int32), *scratch, last, is_matched)


@kernel
def _rank_at(rank: Array, position: int) -> int:
    return rank[0 if position < 0 else position if position < len(rank) else len(rank) - 1]


@kernel
def _unvisited(skip: Array, node: int) -> int:
    """Return the first unvisited right pixel from `node` on, by union-find with path halving."""
    while skip[node] != node:
        skip[node] = skip[skip[node]]
        node = skip[node]
    return node


@kernel
def _layer(
    pixels: Array,
    disc: Array,
    rank: Array,
    partner: Array,
    free: Array,
    layer: Array,
    skip: Array,
    queue: Array,
) -> int:
    """Layer the right pixels breadth first. Return the first layer with a free one, or −1."""
    for index in range(len(free)):
        queue[index] = free[index]
    start, end, depth, found = 0, len(free), 0, False
    while start < end and not found:
        first, start = start, end
        for index in range(first, start):
            for row in range(len(disc)):
                stop = _rank_at(rank, pixels[queue[index]] + disc[row, 1])
                node = _unvisited(skip, _rank_at(rank, pixels[queue[index]] + disc[row, 0]))
                while node < stop:
                    layer[node], skip[node] = depth, node + 1
                    if partner[node] < 0:
                        found = True
                    else:
                        queue[end] = partner[node]
                        end += 1
                    node = _unvisited(skip, node)
        depth += 1
    return depth - 1 if found else -1


@kernel
def _augment(
    pixels: Array,
    disc: Array,
    rank: Array,
    partner: Array,
    free: Array,
    layer: Array,
    skip: Array,
    path: Array,
    rows: Array,
    last: int,
    is_matched: Array,
) -> None:
    """Flip a maximal set of disjoint shortest augmenting paths, found depth first."""
    for root in free:
        depth, rows[0] = 0, 0
        while depth >= 0:
            if rows[depth] == len(disc):
                depth -= 1
                continue
            pixel = pixels[partner[path[depth - 1]] if depth else root]
            stop = _rank_at(rank, pixel + disc[rows[depth], 1])
            node = _unvisited(skip, _rank_at(rank, pixel + disc[rows[depth], 0]))
            while node < stop and layer[node] != depth:
                node = _unvisited(skip, node + 1)
            if node >= stop:
                rows[depth] += 1
                continue
            path[depth], skip[node] = node, node + 1
            if partner[node] < 0:
                for step in range(depth, 0, -1):
                    partner[path[step]] = partner[path[step - 1]]
                partner[path[0]], is_matched[root] = root, True
                break
            if depth < last:
                depth += 1
                rows[depth] = 0
