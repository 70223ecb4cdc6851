"""Contours and texture, from a small U-Net. `training/contours.py` fits it."""

import numpy as np
from scipy.special import expit

from segment.cues.network import Weights, convolve, dense, unfold

DEPTH = 4
TEXTURE_STRIDE = 4


def network_input(features: np.ndarray) -> np.ndarray:
    """Lab, or lightness alone, as three channels of about unit size."""
    scaled = np.zeros((*features.shape[:-1], 3), np.float32)
    scaled[..., : features.shape[-1]] = features / 20
    scaled[..., 0] -= 2.5
    return scaled


def contours(features: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """Run the network on a (rows, columns, 1 or 3) Lab picture.

    Returns
    -------
    contour : (rows, columns) array
        How likely people are to draw a border here, 0..1.
    texture : (rows / 4, columns / 4, channels) array
        Vectors that lie close together where the surface looks the same.
    """
    rows, columns = features.shape[:2]
    margins = ((0, -rows % 2**DEPTH), (0, -columns % 2**DEPTH), (0, 0))
    values = np.pad(network_input(features), margins, mode="edge")
    skips = []
    for level in range(DEPTH):
        values = convolve(values, weights, f"shrink.{level}", stride=2)
        values = convolve(values, weights, f"encode.{level}")
        skips.append(values)
    values = values + convolve(values, weights, "context")
    for level in reversed(range(DEPTH - 1)):
        coarse = dense(values, weights, f"lift.{level}").repeat(2, axis=0).repeat(2, axis=1)
        values = skips[level] = convolve(coarse + skips[level], weights, f"decode.{level}")
    contour = expit(unfold(convolve(values, weights, "contour", rectify=False), 2))
    texture = dense(
        skips[1][: -(-rows // TEXTURE_STRIDE), : -(-columns // TEXTURE_STRIDE)], weights, "texture"
    )
    return np.ascontiguousarray(contour[:rows, :columns]), texture
