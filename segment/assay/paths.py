"""Gives each pixel the label of the seed from which its shortest path on the pixel graph starts.

The graph is never built: SciPy's Dijkstra would need it as a matrix, at over ten times the memory.
"""

import itertools

import numpy as np

from segment._runtime.arrays import Array
from segment._runtime.kernels import kernel

BLOCKED = -1


@kernel
def _dijkstra(
    values: Array,
    heights: Array,
    jumps: Array,
    lengths: Array,
    labels: Array,
    distances: Array,
    heap: Array,
    places: Array,
) -> int:
    """Spread the labels above 0 over the pixels whose label is 0. `places` index the `heap`."""
    size = 0
    for pixel in range(len(labels)):
        distances[pixel] = np.inf if labels[pixel] == 0 else 0
        places[pixel] = -1
        if labels[pixel] > 0:
            heap[size] = pixel
            places[pixel] = size
            size += 1
    while size:
        pixel = heap[0]
        size -= 1
        last, at = heap[size], 0
        while 2 * at + 1 < size:
            child = 2 * at + 1
            if child + 1 < size and distances[heap[child + 1]] < distances[heap[child]]:
                child += 1
            if distances[heap[child]] >= distances[last]:
                break
            heap[at] = heap[child]
            places[heap[at]] = at
            at = child
        heap[at] = last
        places[last] = at
        for direction in range(len(jumps)):
            other = pixel + jumps[direction]
            step, length = values[other] - values[pixel], lengths[direction]
            height = (heights[other] + heights[pixel]) / 2
            distance = distances[pixel] + length * (1 + height * height) + step * step / length
            if distance < distances[other]:
                distances[other] = distance
                labels[other] = labels[pixel]
                at = places[other]
                if at < 0:
                    at = size
                    size += 1
                while at > 0 and distances[heap[(at - 1) >> 1]] > distance:
                    heap[at] = heap[(at - 1) >> 1]
                    places[heap[at]] = at
                    at = (at - 1) >> 1
                heap[at] = other
                places[other] = at
    return 0


def nearest_seeds(
    seeds: Array,
    is_open: Array,
    steps: Array,
    values: Array | float = 0,
    heights: Array | float = 0,
) -> Array:
    """Spread labelled `seeds` over the pixels that are open, and leave 0 where none arrives.

    Pixels are joined across their faces and edges. Take two that lie d apart, by `steps`, whose
    `values` differ by Δ, and whose `heights` have the mean h. Their affinity is
    1 / (1 + (Δ / d)² + h²), and the step between them has the length d over that.
    """
    axes = seeds.ndim
    labels = np.where(seeds > 0, seeds, np.where(is_open, 0, BLOCKED)).astype(np.int32)
    labels = np.pad(labels, 1, constant_values=BLOCKED)
    offsets = np.array(list(itertools.product((-1, 0, 1), repeat=axes)))
    offsets = offsets[np.isin(np.count_nonzero(offsets, axis=1), (1, 2))]

    def padded(field: Array | float) -> Array:
        return np.pad(np.broadcast_to(np.asarray(field, np.float32), seeds.shape), 1).reshape(-1)

    _dijkstra(
        padded(values),
        padded(heights),
        offsets @ (np.array(labels.strides) // labels.itemsize),
        np.linalg.norm(offsets * steps, axis=1).astype(np.float32),
        labels.reshape(-1),
        np.empty(labels.size, np.float32),
        np.empty(labels.size, np.int32),
        np.empty(labels.size, np.int32),
    )
    return labels[(slice(1, -1),) * axes].clip(0)
