"""A Gaussian blur in float32, several times as fast as SciPy's, which works in float64."""

import math
from collections.abc import Sequence

import numpy as np

from segment._runtime.arrays import Array
from segment._runtime.kernels import kernel

TRUNCATE = 3  # deviations


def blurred(values: Array, sigmas: Sequence[float]) -> Array:
    """Blur along each axis by its σ, with the edges reflected, as `gaussian_filter` does."""
    for axis, sigma in enumerate(sigmas):
        if radius := int(TRUNCATE * sigma + 0.5):
            weights = np.exp(-0.5 * np.square(np.arange(-radius, radius + 1) / sigma))
            weights = (weights / weights.sum())[radius:].astype(np.float32)
            lines = values.reshape(math.prod(values.shape[:axis]), values.shape[axis], -1)
            padded = np.pad(lines, [(0, 0), (radius, radius), (0, 0)], "symmetric")
            out = np.empty((len(lines), lines[0].size), np.float32)
            _convolve(padded.reshape(len(lines), -1), weights, lines.shape[2], out)
            values = out.reshape(values.shape)
    return values


@kernel
def _convolve(padded: Array, weights: Array, stride: int, out: Array) -> None:
    """Convolve rows with symmetric `weights`, given from the centre on and `stride` apart."""
    for line in range(len(out)):
        for start in range(0, out.shape[1], 2048):  # so that the sums stay in the cache
            sums = out[line, start : start + 2048]
            centre = start + (len(weights) - 1) * stride
            middle = padded[line, centre:]
            for at in range(len(sums)):
                sums[at] = weights[0] * middle[at]
            for tap in range(1, len(weights)):
                before = padded[line, centre - tap * stride :]
                after, weight = padded[line, centre + tap * stride :], weights[tap]
                for at in range(len(sums)):
                    sums[at] += weight * (before[at] + after[at])
