"""Converts contrast-stretched sRGB values to CIE Lab."""

from functools import cache, partial

import numpy as np

from segment._runtime.kernels import kernel
from segment._runtime.threads import map_rows
from segment.image.values import TOP_LEVEL

CURVE_STEPS = 1 << 14  # of the table of cube roots, which is interpolated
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
    to_xyz = (SRGB_TO_XYZ / SRGB_TO_XYZ.sum(axis=1, keepdims=True)).astype(np.float32)
    flat = stretched.reshape(-1, 3)
    lab = np.empty(flat.shape, np.float32)
    convert = partial(_convert, flat, _linear_light(), to_xyz * CURVE_STEPS, _curve_table(), lab)
    map_rows(convert, len(flat), 1 << 15)
    return lab.reshape(stretched.shape)


@cache
def _curve_table() -> np.ndarray:
    return _lab_curve(np.arange(CURVE_STEPS + 2) / CURVE_STEPS).astype(np.float32)


@kernel
def _curve_at(
    table: np.ndarray, to_xyz: np.ndarray, axis: int, r: float, g: float, b: float
) -> float:
    place = to_xyz[axis, 0] * r + to_xyz[axis, 1] * g + to_xyz[axis, 2] * b
    step = np.uint32(place)
    return table[step] + (place - np.float32(step)) * (table[step + np.uint32(1)] - table[step])


@kernel
def _convert(
    levels: np.ndarray,
    light: np.ndarray,
    to_xyz: np.ndarray,
    table: np.ndarray,
    lab: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        r, g, b = light[levels[row, 0]], light[levels[row, 1]], light[levels[row, 2]]
        x, y = _curve_at(table, to_xyz, 0, r, g, b), _curve_at(table, to_xyz, 1, r, g, b)
        z = _curve_at(table, to_xyz, 2, r, g, b)
        lab[row, 0], lab[row, 1], lab[row, 2] = 116 * y - 16, 500 * (x - y), 200 * (y - z)
