"""Grows an image's nuclei into cells window by window, so that its size does not matter."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from skimage.segmentation import expand_labels

from segment._runtime.array_cache import ArrayCache
from segment._runtime.arrays import Array
from segment._runtime.executor import Executor
from segment.assay.cells import grow_cells
from segment.assay.census import Census
from segment.assay.stain import Field, Stain
from segment.assay.steps import Assay
from segment.errors import warn
from segment.image.channels import channel_names, find_channel
from segment.image.ground import Ground
from segment.image.runs import Runs
from segment.image.source import Source
from segment.image.windows import Window, shape_of, shrunk, tiling, whole, widened, within
from segment.labels.base import LabelMap, Segments
from segment.labels.chunks import ChunkedLabels, put_chunk

REACH = 4  # how far a cell may extend from its nucleus, in the usual nucleus's diameters
TILES = {2: (2048, 2048), 3: (96, 384, 384)}


@dataclass(frozen=True, eq=False)
class Growth:
    """How the nuclei of one image or frame grow.

    Attributes
    ----------
    source : Source
        The image that was cut, for its mask.
    steps : array
        The spacing, in units of the finest axis. `diameter` and `reach` are in those too.
    channels : Source or None
        All its channels, of which `channel` is the `stain`. None to grow by distance alone.
    """

    source: Source
    steps: Array
    diameter: float
    reach: float
    channels: Source | None = None
    channel: int = 0
    stain: Stain | None = None

    @classmethod
    def fit(
        cls, assay: Assay, source: Source, nuclei: LabelMap, census: Census, ground: Ground | None
    ) -> "Growth":
        """Fit to the nuclei of a source, of which there is at least one."""
        spacing, axes = np.array(source.spacing), len(source.space)
        if ground:
            spacing = np.sqrt(ground.metrics_at(np.array([source.space]) / 2)[0].diagonal())
        steps = spacing / spacing.min()
        diameter = float(2 * axes * np.median(census.pixels) * steps.prod() / np.pi) ** (1 / axes)
        reach = REACH * diameter
        if assay.expand is not None:
            reach = assay.expand / (spacing.min() if source.is_calibrated or ground else 1)
        growth = cls(source, steps, diameter, min(reach, math.hypot(*(source.space * steps))))
        if assay.cell_channel is None:
            return growth
        channels = source.with_every_channel()
        channel = find_channel(channels.corner(), assay.cell_channel)
        growth = replace(growth, channels=channels, channel=channel)
        busiest = _busiest_tile(census, source.space)
        field = growth._field(busiest, Segments.of(Runs.of(nuclei.read(busiest))).index)
        if stain := Stain.fit(field):
            return replace(growth, stain=stain)
        name = channel_names(channels.corner())[channel]
        warn(f"{name} shows no stain around the nuclei, so they have no cytoplasm")
        return replace(growth, reach=0, channels=None)

    @property
    def margin(self) -> Array:
        """How many pixels beyond a window can affect its cells, along each axis."""
        distance = self.reach + (2 * self.diameter if self.stain else 1)
        return np.ceil(distance / self.steps).astype(int)

    def cells_in(self, window: Window, nuclei: Array) -> Array:
        """Grow the `nuclei` of a window."""
        if not nuclei.any():
            return nuclei
        if self.stain is None:
            cells = expand_labels(nuclei, self.reach * (1 + 1e-9), self.steps)
            mask = self.source.read(window).mask
            return cells if mask is None else cells * mask
        segments = Segments.of(Runs.of(nuclei))
        cells = grow_cells(self._field(window, segments.index), self.stain)
        return np.append(np.int32(0), segments.ids)[cells]

    def cells(self, nuclei: ChunkedLabels, cache: ArrayCache, executor: Executor) -> ChunkedLabels:
        """Grow all the nuclei. Tiles that an earlier run left in the cache are kept."""
        shape = self.source.space
        tile = tuple(map(min, TILES[len(shape)], shape))
        waiting = [
            (index, window, nuclei, cache)
            for index, window in enumerate(tiling(shape, tile))
            if not cache.has(f"chunk-{index}")
        ]
        executor.map_all(self._grow_tile, waiting, "cells")
        return ChunkedLabels(cache, shape, tile, nuclei.block, nuclei.ids)

    def _grow_tile(self, task: tuple[int, Window, ChunkedLabels, ArrayCache]) -> None:
        index, window, nuclei, cache = task
        around = widened(window, self.margin, self.source.space)
        cells = self.cells_in(around, nuclei.read(around))
        put_chunk(cache, index, Runs.of(cells[within(window, around)]))

    def _field(self, window: Window, nuclei: Array) -> Field:
        assert self.channels
        values: Any = self.channels.read(window).pixels[..., self.channel].astype(np.float32)
        mask, is_finite = self.source.read(window).mask, np.isfinite(values)
        if not is_finite.all():
            values[~is_finite] = 0
            mask = (is_finite | (nuclei > 0)) & (True if mask is None else mask)
        reach = self.reach if self.stain else REACH * self.diameter
        return Field(values, nuclei.astype(np.int32), mask, self.steps, self.diameter, reach)


def _busiest_tile(census: Census, shape: tuple[int, ...]) -> Window:
    """The tile in which the most objects have their middle."""
    tile = TILES[len(shape)]
    middles = (census.low + census.high) // 2 // tile
    places = np.ravel_multi_index(tuple(middles.T), shape_of(shrunk(whole(shape), tile)))
    return tiling(shape, tile)[np.bincount(places).argmax()]
