"""The object network's foreground, border and depth maps. `training/objects` fits it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segment._runtime.arrays import Array, sigmoid
from segment.image.zoom import zoomed
from segment.models.runtime import Model
from segment.models.u_net import predict_maps

DIAMETER = 24  # in pixels, the size against which the network states objects' sizes
SECTION_STEP = 3  # of a volume's sections along each axis, the network sees one in so many
LEAST_SLICES = 28  # in a thinner volume, sections through its depth show no whole objects


def channel_medians(sample: Array) -> Array:
    """Return each channel's median of (pixels, channels). Sorting is quicker than `np.median`."""
    ordered, count = np.sort(np.ascontiguousarray(sample.T)), len(sample)
    return (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2


def farthest(sample: Array, other: Array) -> Array:
    """Return the Chebyshev distance of each row of (pixels, channels) from `other`."""
    return np.abs(np.subtract(sample.T, np.atleast_2d(other).T, order="C")).max(axis=0)


def centre_and_reach(sample: Array) -> tuple[Array, float]:
    """Return each channel's median of (pixels, channels), and how far objects stand from it."""
    apart = farthest(sample, middle := channel_medians(sample))
    return middle, float(max(np.percentile(apart, 99.8), apart.max() / 4)) or 1.0


def network_input(values: Array) -> Array:
    """Compress normalised values so that dim objects show too, and give them three channels."""
    return np.broadcast_to(np.arcsinh(4 * values) / 2, (*values.shape[:-1], 3))


@dataclass(frozen=True, eq=False)
class ObjectMaps:
    """The object network's predictions, on the working grid.

    Attributes
    ----------
    foreground : array
        The log odds that a pixel lies in an object.
    border : array
        The chance that two objects meet there.
    depth : array
        From 0 at an object's rim to 1 in its middle.
    size : array
        The width in cells of the object that lies there, where one does.
    """

    foreground: Array
    border: Array
    depth: Array
    size: Array


def object_maps(values: Array, model: Model, start: Sequence[int] = (0, 0, 0)) -> ObjectMaps:
    """Predict the maps of a normalised 2-D image or volume at working size.

    A volume is predicted in sections along each axis. A tile that lies at `start` gets the same
    sections as the whole volume would.
    """
    if values.ndim == 3:
        foreground, border, depth, size = predict_maps(model, network_input(values[None]), 4)[:, 0]
        return ObjectMaps(foreground, sigmoid(border), sigmoid(depth), DIAMETER * np.exp(size))
    views, step = (3, SECTION_STEP) if len(values) >= LEAST_SLICES else (1, 1)
    total = np.zeros((4, *values.shape[:-1]), np.float32)
    for axis in range(views):
        sections = np.moveaxis(values, axis, 0)
        phase = start[axis] % step
        seen = (np.arange(-phase, len(sections), step) + step // 2).clip(0, len(sections) - 1)
        chances = predict_maps(model, network_input(sections[seen]), 4)
        chances[:3] = sigmoid(chances[:3])
        chances[2:] *= chances[0]
        total += np.moveaxis(
            zoomed(chances, (1, step), (4, len(sections)), (0, phase / step)), 1, axis + 1
        )
    total /= views
    inside, border, depth, size = total
    size = DIAMETER * np.exp(size / (inside + 1e-4))
    return ObjectMaps(np.log((inside + 1e-4) / (1 - inside + 1e-4)), border, depth, size)
