"""The measures that no sum of moments gives: the convex hull, and ranks in every channel."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from segment._runtime.arrays import Array
from segment.image.runs import Runs, ranges
from segment.measure.histograms import Histograms
from segment.measure.hulls import Hull
from segment.measure.stains import stains_in


@dataclass(frozen=True, eq=False)
class Part:
    """What has been seen so far of a region that lies in several tiles."""

    hull: Hull | None
    histograms: list[Histograms]

    def joined(self, other: "Part") -> "Part":
        hull = self.hull and other.hull and self.hull.joined(other.hull)
        return Part(hull, list(map(Histograms.joined, self.histograms, other.histograms)))

    def row(self) -> Array:
        statistics = (each.statistics()[0] for each in self.histograms)
        return np.hstack([self.hull.area() if self.hull else np.nan, *statistics])


@dataclass(eq=False)
class Profiles:
    """By label, a row for each region that is complete, and the `parts` of the others.

    A row has the area of the convex hull, and then the `STATISTICS` of each channel in turn.
    """

    rows: dict[int, Array] = field(default_factory=dict)
    parts: dict[int, Part] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        labels: Array,
        pixels: Array,
        start: Array,
        shared: Array,
        white: float | None,
        with_hulls: bool = True,
    ) -> "Profiles":
        """Measure one tile, whose corner is at `start`. The labels `shared` go on in others.

        With a `white`, the stains follow the channels.
        """
        runs = Runs.of_rows(labels)
        order = np.flatnonzero(runs.values)
        order = order[np.argsort(runs.values[order], kind="stable")]
        if not len(order):
            return cls()
        starts, lengths = runs.starts[order], runs.lengths[order]
        ids, firsts = np.unique(runs.values[order], return_index=True)
        edges = np.append(firsts, len(order))
        bounds = np.append(0, lengths.cumsum())[edges]
        open_at = np.flatnonzero(np.isin(ids, shared)).tolist()
        parts = {index: Part(None, []) for index in open_at}

        areas = np.full(len(ids), np.nan)
        if with_hulls:
            ends = np.stack(np.unravel_index(np.c_[starts, starts + lengths - 1], labels.shape), -1)
            ends += start
            for index, (first, last) in enumerate(pairwise(edges.tolist())):
                hull = Hull.around(ends[first:last].reshape(-1, labels.ndim))
                if index in parts:
                    parts[index] = replace(parts[index], hull=hull)
                else:
                    areas[index] = hull.area()
        columns = [areas[:, None]]
        for values in _channels(pixels, ranges(starts, lengths), white):
            histograms = Histograms.of(values, bounds)
            columns.append(histograms.statistics())
            for index, part in parts.items():
                part.histograms.append(histograms.of_region(index))
        names = ids.tolist()
        rows = dict(zip(names, np.hstack(columns), strict=True))
        for index in parts:
            del rows[names[index]]
        return cls(rows, {names[index]: part for index, part in parts.items()})

    def add(self, other: "Profiles") -> None:
        """Take in the profiles of another tile."""
        self.rows |= other.rows
        for label, part in other.parts.items():
            self.parts[label] = self.parts[label].joined(part) if label in self.parts else part

    def take(self, ids: Array, width: int) -> Array:
        """Remove and return the rows of complete regions, with NaN for one that has no pixel."""
        found = np.full((len(ids), width), np.nan)
        for row, label in zip(found, ids.tolist(), strict=True):
            part = self.parts.pop(label, None)
            row[:] = part.row() if part else self.rows.pop(label, np.nan)
        return found


def _channels(pixels: Array, places: Array, white: float | None) -> Iterator[Array]:
    """Yield the values at some flat indices, in each channel and then in each stain."""
    flat = pixels.reshape(-1, pixels.shape[-1])
    for channel in flat.T:
        yield channel[places]
    if white:
        yield from stains_in(flat[places], white)
