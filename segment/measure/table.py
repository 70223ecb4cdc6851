"""The size, shape and brightness of each region, as scikit-image's `regionprops` defines them."""

import re
from collections.abc import Sequence

import numpy as np

from segment._runtime.arrays import Array
from segment.image.source import Image
from segment.image.units import symbol
from segment.measure.moments import Moments

Columns = dict[str, Array]


def channel_names(image: Image) -> list[str]:
    """Return the name that each channel has in the table's columns."""
    count = image.pixels.shape[-1]
    if image.colour:
        return ["red", "green", "blue"]
    if count == 1:
        return ["intensity"]
    return [f"channel_{channel}" for channel in image.channels or range(count)]


def columns_from(moments: Moments, image: Image) -> Columns:
    """Turn moments into the region table's columns, in pixels and in the image's unit if any."""
    axes, area = len(image.shape), moments.area
    channels = channel_names(image)
    letters, centroids = "zyx"[-axes:], moments.means[:, :axes]
    variances = moments.squares / area[:, None]
    covariance = variances[:, : axes**2].reshape(-1, axes, axes)

    def named(prefix: str, names: Sequence[str], values: Array, suffix: str = "") -> Columns:
        return {
            f"{prefix}_{name}{suffix}": each for name, each in zip(names, values.T, strict=True)
        }

    def sizes(spacing: Array, outlines: Array) -> Columns:
        spreads = np.linalg.eigvalsh(covariance * spacing * spacing[:, None]).clip(0)
        lengths = 2 * np.sqrt((axes + 2) * spreads)
        return {
            "perimeter" if axes == 2 else "surface": outlines,
            "equivalent_diameter": (2 * axes * area * spacing.prod() / np.pi) ** (1 / axes),
            "axis_major_length": lengths[:, -1],
            "axis_minor_length": lengths[:, 0],
        }

    columns = {
        "label": moments.ids.astype(np.int64),
        "area": area.astype(np.int64),
        **named("min", letters, moments.low),
        **named("max", letters, moments.high),
        **named("centroid", letters, centroids),
        **named("mean", channels, moments.means[:, axes:]),
        **sizes(np.ones(axes), moments.outlines[:, 0]),
        **named("std", channels, np.sqrt(variances[:, axes**2 :])),
    }
    if image.is_calibrated:
        spacing = np.array(image.spacing)
        unit = re.sub(r"\W+", "_", symbol(image.unit or "unit").replace("µ", "u"))
        columns[f"{'area' if axes == 2 else 'volume'}_{unit}{axes}"] = area * spacing.prod()
        for name, values in sizes(spacing, moments.outlines[:, 1]).items():
            columns[f"{name}_{unit}{'2' * (name == 'surface')}"] = values
        columns |= named("centroid", letters, centroids * spacing, f"_{unit}")
    return columns
