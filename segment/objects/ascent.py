"""Divides a height map into basins of attraction, by steepest ascent to each peak."""

import numpy as np

from segment._runtime.arrays import Array
from segment._runtime.kernels import kernel


@kernel
def _climb(height: Array, strides: Array, labels: Array) -> int:
    """Label each pixel above zero by the peak it ascends to. Ties go to the earlier pixel."""
    count = 0
    for pixel in range(len(height)):
        labels[pixel] = -1
        if height[pixel] > 0:
            best = pixel
            for direction in range(2 * len(strides)):
                other = pixel + strides[direction >> 1] * (2 * (direction & 1) - 1)
                if height[other] > height[best] or (height[other] == height[best] and other < best):
                    best = other
            labels[pixel] = -2 - best if best != pixel else count
            count += best == pixel
    for pixel in range(len(height)):
        top = pixel
        while labels[top] < -1:
            top = -2 - labels[top]
        step = pixel
        while labels[step] < -1:
            following = -2 - labels[step]
            labels[step] = labels[top]
            step = following
    return count


def basins(height: Array) -> Array:
    """Label each peak's connected basin from 0, with −1 where `height` is not above zero."""
    padded = np.pad(height.astype(np.float32, copy=False), 1)
    labels = np.empty(padded.shape, np.int32)
    _climb(padded.reshape(-1), np.array(padded.strides) // padded.itemsize, labels.reshape(-1))
    return np.ascontiguousarray(labels[(slice(1, -1),) * height.ndim])
