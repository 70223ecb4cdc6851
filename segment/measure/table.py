"""The size, shape and brightness of each region, as scikit-image's `regionprops` defines them."""

from collections.abc import Sequence

import numpy as np

from segment._runtime.arrays import Array
from segment.image.channels import as_word, numbered_names
from segment.image.ground import Ground
from segment.image.source import Image
from segment.image.units import metres_in, symbol
from segment.measure.histograms import STATISTICS
from segment.measure.moments import Moments

Columns = dict[str, Array]

# How the names of some columns start.
EXTENTS = ("area", "volume")
SHAPES = ("centroid", "perimeter", "surface", "equivalent_diameter", "axis")


def columns_from(moments: Moments, image: Image, ground: Ground | None = None) -> Columns:
    """Turn moments into the region table's columns, in pixels and in the image's unit if any.

    On a map's `ground`, sizes are those where each region lies.
    """
    axes, area = len(image.shape), moments.area
    channels = numbered_names(image)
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
        unit = as_word(symbol(image.unit or "unit").replace("µ", "u"))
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


def width_of_profiles(channels: Sequence[str]) -> int:
    """Return the length of a row of `Profiles` over these channels."""
    return 1 + len(STATISTICS) * len(channels)


def shape_columns(moments: Moments, profiles: Array, shape: Sequence[int]) -> Columns:
    """Return each region's solidity, and whether it touches the edge of an image of this shape."""
    return {
        "solidity": moments.area / profiles[:, 0],
        "touches_edge": touches_edge(moments.low, moments.high, shape).astype(np.int64),
    }


def touches_edge(low: Array, high: Array, shape: Sequence[int]) -> Array:
    """Tell which inclusive boxes reach a face of an image. An axis of one pixel has none."""
    last = np.array(shape) - 1
    return (((low == 0) | (high == last)) & (last > 0)).any(axis=1)


def intensity_columns(profiles: Array, channels: Sequence[str], whole_numbers: int) -> Columns:
    """Name the statistics in rows of `Profiles`. Some first channels hold `whole_numbers`."""
    values = profiles[:, 1:].reshape(len(profiles), len(channels), len(STATISTICS))
    columns = {
        f"{statistic}_{channel}": values[:, at, place]
        for place, statistic in enumerate(STATISTICS)
        for at, channel in enumerate(channels)
    }
    for at, channel in enumerate(channels):
        sums = np.nan_to_num(columns[f"sum_{channel}"])
        columns[f"sum_{channel}"] = sums.round().astype(np.int64) if at < whole_numbers else sums
    return columns


def compartment_columns(
    cells: Columns, nuclei: Columns, profiles: Array, in_nuclei: Columns, in_cytoplasm: Columns
) -> Columns:
    """Return the columns of the cells' nuclei and cytoplasm.

    `cells` and `nuclei` are as `columns_from` gives them, and a cell may lack a nucleus. The
    nuclei's `profiles` and both sets of intensities have a row for each cell.
    """
    rows, nucleus = np.searchsorted(cells["label"], nuclei["label"]), {}
    for name, values in nuclei.items():
        if name.startswith(EXTENTS + SHAPES):
            blank = 0 if name.startswith(EXTENTS) else np.nan
            nucleus[name] = np.full(len(cells["label"]), blank, values.dtype)
            nucleus[name][rows] = values
    rest = {name: cells[name] - nucleus[name] for name in cells if name.startswith(EXTENTS)}
    nucleus["solidity"] = nucleus["area"] / profiles[:, 0]
    compartments = {"nucleus": nucleus | in_nuclei, "cytoplasm": rest | in_cytoplasm}
    return {
        f"{compartment}_{name}": values
        for compartment, columns in compartments.items()
        for name, values in columns.items()
    }
