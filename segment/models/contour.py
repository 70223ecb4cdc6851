"""The contour network: a U-Net for boundaries and texture, fitted by `training/contours.py`."""

import numpy as np

from segment._runtime.threads import map_threads
from segment.models.convolution import layer
from segment.models.network import Weights, dense, sigmoid, unfold
from segment.models.u_net import u_net

TEXTURE_STRIDE = 4


def network_input(features: np.ndarray) -> np.ndarray:
    """Scale Lab, or lightness alone, to three channels of about unit size."""
    scaled = np.zeros((*features.shape[:-1], 3), np.float32)
    scaled[..., : features.shape[-1]] = features / 20
    scaled[..., 0] -= 2.5
    return scaled


def contours(features: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """Predict contours and texture in a (rows, columns, 1 or 3) Lab picture.

    Averaging the picture's maps with its mirror image's keeps near-equal photos' results close.

    Returns
    -------
    contour : (rows, columns) array
        The probability of a boundary.
    texture : (rows / 4, columns / 4, channels) array
        Vectors that lie close together where the texture is the same.
    """
    values = network_input(features)
    plain, mirrored = map_threads(lambda step: run(values[:, ::step], weights), (1, -1))
    return (plain[0] + mirrored[0][:, ::-1]) / 2, (plain[1] + mirrored[1][:, ::-1]) / 2


def run(values: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """Run the contour network once, and return its contour and texture maps."""
    rows, columns = values.shape[:2]
    half, quarter, *_ = u_net(values[None], weights)
    odds = layer(half, weights, "contour", rectify=False).values[0, ..., :4]
    contour = sigmoid(unfold(odds, 2)[:rows, :columns, 0])
    seen = quarter.values[0, : -(-rows // TEXTURE_STRIDE), : -(-columns // TEXTURE_STRIDE)]
    return contour, dense(seen, weights, "texture")
