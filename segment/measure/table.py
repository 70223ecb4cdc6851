"""The size, shape and brightness of each region, as scikit-image's `regionprops` defines them."""

import re
from collections.abc import Sequence

import numpy as np

from segment._runtime.arrays import Array
from segment.image.ground import Ground
from segment.image.source import Image
from segment.image.units import metres_in, symbol
from segment.measure.moments import Moments

Columns = dict[str, Array]


def channel_names(image: Image) -> list[str]:
    """Return the name that each channel has in the table's columns."""
    count = image.pixels.shape[-1]
    if image.colour:
        return ["red", "green", "blue"]
    numbered = [f"channel_{channel}" for channel in image.channels or range(count)]
    if not any(names := [_as_word(name) for name in image.channel_names]):
        return ["intensity"] if count == 1 else numbered
    return [
        name if name and names.count(name) == 1 else f"{number}_{name}".strip("_")
        for name, number in zip(names, numbered, strict=True)
    ]


def _as_word(text: str) -> str:
    return re.sub(r"\W+", "_", text).strip("_")


def columns_from(moments: Moments, image: Image, ground: Ground | None = None) -> Columns:
    """Turn moments into the region table's columns, in pixels and in the image's unit if any.

    On a map's `ground`, sizes are those where each region lies.
    """
    axes, area = len(image.shape), moments.area
    channels = channel_names(image)
    letters, centroids = "zyx"[-axes:], moments.means[:, :axes]
    variances = moments.squares / area[:, None]
    covariance = variances[:, : axes**2].reshape(-1, axes, axes)

    def named(prefix: str, names: Sequence[str], values: Array, suffix: str = "") -> Columns:
        return {
            f"{prefix}_{name}{suffix}": each for name, each in zip(names, values.T, strict=True)
        }

    def sizes(metrics: Array, extent: Array, outlines: Array) -> Columns:
        """Under the metric of all regions, or of each, in which they have this area or volume."""
        values, vectors = np.linalg.eigh(metrics)
        roots = vectors * np.sqrt(values.clip(0))[..., None, :]
        spreads = np.linalg.eigvalsh(roots.swapaxes(-1, -2) @ covariance @ roots).clip(0)
        lengths = 2 * np.sqrt((axes + 2) * spreads)
        return {
            "perimeter" if axes == 2 else "surface": outlines,
            "equivalent_diameter": (2 * axes * extent / np.pi) ** (1 / axes),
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
        **sizes(np.eye(axes), area, moments.outlines[:, 0]),
        **named("std", channels, np.sqrt(variances[:, axes**2 :])),
    }
    if image.is_calibrated or ground:
        spacing = np.array(image.spacing)
        unit = _as_word(symbol(image.unit or "unit").replace("µ", "u"))
        metrics, extent = np.diag(spacing**2), area * spacing.prod()
        outlines = moments.outlines[:, 1]
        if ground:
            if not metres_in(image.unit):  # degrees, of which the squares are no area
                columns[f"area_{unit}2"] = extent
                columns |= named("centroid", letters, centroids * spacing, f"_{unit}")
                unit = "m"
            metrics, extent = ground.metrics_at(centroids), moments.ground_area
        columns[f"{'area' if axes == 2 else 'volume'}_{unit}{axes}"] = extent
        for name, values in sizes(metrics, extent, outlines).items():
            columns[f"{name}_{unit}{'2' * (name == 'surface')}"] = values
        if not ground or metres_in(image.unit):
            columns |= named("centroid", letters, centroids * spacing, f"_{unit}")
    return columns
