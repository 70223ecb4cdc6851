"""Converts contrast-stretched sRGB values to CIE Lab."""

from functools import cache

import numpy as np

from segment._runtime.threads import map_rows
from segment.image.values import TOP_LEVEL

SRGB_TO_XYZ = np.array(
    [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
)


@cache
def _linear_light() -> np.ndarray:
    value = np.linspace(0, 1, TOP_LEVEL + 1)
    linear = np.where(value > 0.04045, ((value + 0.055) / 1.055) ** 2.4, value / 12.92)
    return linear.astype(np.float32)


def _lab_curve(light: np.ndarray) -> np.ndarray:
    return np.where(light > 0.008856, np.cbrt(light), 7.787 * light + 16 / 116)


def to_lab(stretched: np.ndarray, colour: bool) -> np.ndarray:
    """Convert 12-bit colour to CIE Lab, or else each channel to its lightness, 0..100.

    The tables make this several times as fast as `skimage.color.rgb2lab`, in float32.
    """
    if not colour:
        return (116 * _lab_curve(_linear_light()) - 16)[stretched]
    to_xyz = (SRGB_TO_XYZ / SRGB_TO_XYZ.sum(axis=1, keepdims=True)).T.astype(np.float32)
    mixing = np.array([[0, 500, 0], [116, -500, 200], [0, 0, -200]], np.float32)
    flat = stretched.reshape(-1, 3)
    lab = np.empty(flat.shape, np.float32)

    def fill(start: int, stop: int) -> None:
        lab[start:stop] = _lab_curve(_linear_light().take(flat[start:stop]) @ to_xyz) @ mixing
        lab[start:stop, 0] -= 16

    map_rows(fill, len(flat), 1 << 15)
    return lab.reshape(stretched.shape)
