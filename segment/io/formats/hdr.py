"""Takes high-dynamic-range video to sRGB, by the curves and primaries of ITU-R BT.2100."""

import numpy as np

from segment._runtime.arrays import Array

PQ, HLG = 16, 18  # their codes among the transfer characteristics of ITU-T H.273
WHITE = 203  # cd/m², of a sheet of paper (ITU-R BT.2408)
HLG_PEAK, HLG_GAMMA = 1000, 1.2
LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
TO_SRGB_PRIMARIES = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
KNEE = 0.6  # of white; brighter light is squeezed into what is left


def _light(signal: Array, transfer: int) -> Array:
    """For PQ in cd/m², and for HLG as a share of the scene's peak."""
    if transfer == PQ:
        root = signal ** (32 / 2523)
        return 10_000 * ((root - 107 / 128).clip(0) / ((2413 - 2392 * root) / 128)) ** (8192 / 1305)
    upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, upper)


def tone_mapped(signal: Array, transfer: int) -> Array:
    """8-bit sRGB from 16-bit RGB in PQ or HLG."""
    light = _light(np.linspace(0, 1, 1 << 16), transfer).astype(np.float32)[signal]
    if transfer == HLG:
        light *= HLG_PEAK * (light @ LUMINANCE)[..., None] ** (HLG_GAMMA - 1)
    linear = (light @ (TO_SRGB_PRIMARIES.T / WHITE)).clip(0)
    top = np.maximum(linear.max(axis=-1, keepdims=True), KNEE)  # scaling all three keeps the hue
    linear *= (KNEE + (1 - KNEE) * (top - KNEE) / (top + 1 - 2 * KNEE)) / top
    encoded = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return np.rint(255 * encoded).astype(np.uint8)
