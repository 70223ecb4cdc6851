"""The U-Net that the contour and object models share."""

from functools import partial

import numpy as np

from segment._runtime.kernels.simd import aligned
from segment.models.convolution import PaddedTensor, layer
from segment.models.network import Weights

DEPTH = 4


def u_net(
    values: np.ndarray, weights: Weights, edge: bool = True, finest: int = 0
) -> list[PaddedTensor]:
    """Return the U-Net's features of (planes, rows, columns, channels), at scales ½ to 1/16.

    The input is padded to a multiple of the coarsest. Levels under `finest` are not decoded.
    """
    planes, rows, columns, channels = values.shape
    high, wide = (side + -side % 2**DEPTH for side in (rows, columns))
    source = PaddedTensor.empty((planes, high, wide, channels))
    source.values[:, :rows, :columns] = values
    source.values[:, :rows, columns:] = values[:, :, -1:]
    source.values[:, rows:] = source.values[:, rows - 1 : rows]
    widths = [len(weights[f"encode.{level}.bias"]) for level in range(DEPTH)]
    sizes = [PaddedTensor.size(planes, high >> i, wide >> i, n) for i, n in enumerate(widths, 1)]
    # Two buffers for each level, in one block, which the allocator will keep for the next picture.
    memory = np.split(aligned(2 * sum(sizes), dtype=np.float32), np.repeat(sizes, 2).cumsum()[:-1])
    run = partial(layer, weights=weights, edge=edge)
    levels = []
    for level in range(DEPTH):
        shrunk = run(source, name=f"shrink.{level}", stride=2, memory=memory[2 * level])
        levels.append(source := run(shrunk, name=f"encode.{level}", memory=memory[2 * level + 1]))
    source.values[:] += run(source, name="context", memory=memory[-2]).values
    for level in reversed(range(finest, DEPTH - 1)):
        spare, fine = memory[2 * level], levels[level].values
        coarse = run(levels[level + 1], name=f"lift.{level}", rectify=False, memory=spare).values
        for down, right in np.ndindex(2, 2):
            fine[:, down::2, right::2] += coarse
        levels[level] = run(levels[level], name=f"decode.{level}", memory=spare)
    return levels
