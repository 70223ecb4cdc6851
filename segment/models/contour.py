"""The contour network: a U-Net for boundaries and texture, fitted by `training/contours.py`."""

import numpy as np

from segment._runtime.threads import map_threads
from segment.models.runtime import Model, run
from segment.models.u_net import padded

TEXTURE_STRIDE = 4


def network_input(features: np.ndarray) -> np.ndarray:
    """Scale Lab to values of about unit size."""
    scaled = np.divide(features, 20, dtype=np.float32)
    scaled[..., 0] -= 2.5
    return scaled


def contours(features: np.ndarray, model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Predict contours and texture in a (rows, columns, 3) Lab picture.

    Averaging the picture's maps with its mirror image's keeps near-equal photos' results close.

    Returns
    -------
    contour : (rows, columns) array
        The probability of a boundary.
    texture : (rows / 4, columns / 4, channels) array
        Vectors that lie close together where the texture is the same.
    """
    values = network_input(features)
    plain, mirrored = map_threads(lambda step: _predict(values[:, ::step], model), (1, -1))
    return (plain[0] + mirrored[0][:, ::-1]) / 2, (plain[1] + mirrored[1][:, ::-1]) / 2


def _predict(values: np.ndarray, model: Model) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = values.shape[:2]
    contour, texture = run(model, padded(values[None]))
    high, wide = (-(-side // TEXTURE_STRIDE) for side in (rows, columns))
    return contour[0, :rows, :columns], texture[0, :high, :wide]
