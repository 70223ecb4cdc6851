"""Contours and texture, from a small U-Net. `training/contours.py` fits it."""

import numpy as np

from segment._runtime.threads import map_threads
from segment.models.convolution import layer
from segment.models.network import Weights, dense, sigmoid, unfold
from segment.models.u_net import u_net

TEXTURE_STRIDE = 4


def network_input(features: np.ndarray) -> np.ndarray:
    """Lab, or lightness alone, as three channels of about unit size."""
    scaled = np.zeros((*features.shape[:-1], 3), np.float32)
    scaled[..., : features.shape[-1]] = features / 20
    scaled[..., 0] -= 2.5
    return scaled


def contours(features: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the network's maps of a (rows, columns, 1 or 3) Lab picture and its mirror image.

    That is steadier than either: most of what changes between two near-equal photos starts here.

    Returns
    -------
    contour : (rows, columns) array
        How likely a border is to be drawn here, 0..1.
    texture : (rows / 4, columns / 4, channels) array
        Vectors that lie close together where the surface looks the same.
    """
    values = network_input(features)
    plain, mirrored = map_threads(lambda step: run(values[:, ::step], weights), (1, -1))
    return (plain[0] + mirrored[0][:, ::-1]) / 2, (plain[1] + mirrored[1][:, ::-1]) / 2


def run(values: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = values.shape[:2]
    half, quarter, *_ = u_net(values[None], weights)
    odds = layer(half, weights, "contour", rectify=False).values[0, ..., :4]
    contour = sigmoid(unfold(odds, 2)[:rows, :columns, 0])
    seen = quarter.values[0, : -(-rows // TEXTURE_STRIDE), : -(-columns // TEXTURE_STRIDE)]
    return contour, dense(seen, weights, "texture")
