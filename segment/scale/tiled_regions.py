"""Regions of a large image: one cut of its overview, whose borders tiles move to full size."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from skimage.measure import label

from segment import pipeline
from segment._runtime.arrays import Array, axis_slices, best_of_each, count_labels, paint
from segment._runtime.executor import Executor
from segment.image import windows
from segment.image.display import channel_ranges
from segment.image.runs import Runs
from segment.image.values import neighbour_differences
from segment.labels.chunks import ChunkedLabels, put_chunk
from segment.recipes import Recipe
from segment.scale.overview import Overview, factors_of, halvings, pyramid
from segment.selection import Request
from segment.solved import solver_report
from segment.superpixels.borders import absorb, border_means

HALO = 4  # pixels of the overview
SPREAD = 0.8


@dataclass(frozen=True)
class RegionTiles:
    """Cuts the overview of a large image, and refines its borders in each tile."""

    overview: Overview
    recipe: Recipe
    request: Request
    seed: int

    @property
    def _steps(self) -> list[tuple[int, ...]]:
        source = self.overview.source
        steps = halvings(source.shape, source.spacing, self.recipe.graph.most_pixels)
        return max(steps, self.overview.steps, key=len)

    def cut(self, executor: Executor) -> tuple[ChunkedLabels, dict[str, Any]]:
        """The labels, and the report of the overview's solve."""
        source: Any = self.overview.source
        report = executor.run(self._cut_overview)
        tile = (source.tile,) * len(source.shape) if source.tile else source.block
        found = executor.map_all(
            self._refine, list(enumerate(windows.tiling(source.shape, tile))), "tiles"
        )
        ids = np.unique(np.concatenate(found))
        return ChunkedLabels(self.overview.cache, source.shape, tile, source.block, ids), report

    def _cut_overview(self) -> dict[str, Any]:
        image, is_whole = self.overview.image(), self.overview.is_whole()
        image = image.masked(np.ones(image.shape, bool))  # which refuses one that is all hidden
        if more := self._steps[len(self.overview.steps) :]:
            pixels, cover = pyramid(image, more)[-1]
            spacing = tuple((factors_of(more, len(image.shape)) * image.spacing).tolist())
            is_whole = np.full(pixels.shape[:-1], is_whole.all())
            mask = None if cover is None else cover[..., 0] > 0
            image = replace(image, pixels=pixels, mask=mask, spacing=spacing)
        solved = pipeline.solve(image, self.recipe, self.seed, self.request)
        labelling = pipeline.select(solved, self.request)
        spans = np.ptp(channel_ranges(image.pixels, image.colour, image.mask), axis=1)
        spans = np.where(spans, spans, 1).astype(np.float32).repeat(3 if image.colour else 1)
        grain = np.percentile(neighbour_differences(image.pixels / spans, image.mask), 60) + 0.01
        self.overview.cache.put(
            "regions", labels=labelling.paint(), is_whole=is_whole, scales=spans * grain
        )
        return solver_report(solved.spectrum, labelling.of_nodes)

    def _refine(self, numbered: tuple[int, windows.Window]) -> Array:
        """Store a tile's full-size labels, unless an earlier run has. Returns those that occur."""
        index, tile = numbered
        source, cache = self.overview.source, self.overview.cache
        if cache.has(f"chunk-{index}"):
            values = cache.get(f"chunk-{index}")["values"]
            return np.unique(values[values > 0])
        found = cache.get("regions")
        factors = factors_of(self._steps, len(tile))
        small = windows.widened(windows.shrunk(tile, factors), HALO, found["labels"].shape)
        labels = anchors = found["labels"][small]
        if not labels.any() or (np.ptp(labels) == 0 and found["is_whole"][small].all()):
            return put_chunk(
                cache, index, Runs(windows.shape_of(tile), np.zeros(1, int), labels.flat[:1])
            )
        first, last = windows.corners(small)
        window = windows.between(first * factors, np.minimum(last * factors, source.shape))
        levels = pyramid(source.read(window), self._steps)
        for axes, (fine, cover), (coarse, _) in zip(
            self._steps[::-1], levels[-2::-1], levels[:0:-1], strict=True
        ):
            labels = _doubled(labels, coarse, fine, axes, found["scales"])
            labels = labels if cover is None else labels * (cover[..., 0] > 0)
        if self._steps:
            labels = _without_specks(labels, anchors, factors)
        return put_chunk(cache, index, Runs.of(labels[windows.within(tile, window)]))


def _doubled(
    labels: Array, coarse: Array, fine: Array, axes: tuple[int, ...], scales: Array
) -> Array:
    """Joint bilateral upsampling (Kopf et al., 2007) by two along some axes, at the borders."""
    factors = factors_of([axes], labels.ndim)
    is_border = np.zeros(labels.shape, bool)
    for here, there in map(axis_slices, range(labels.ndim)):
        differs = labels[here] != labels[there]
        is_border[here] |= differs
        is_border[there] |= differs
    doubled = labels
    for axis in axes:
        doubled = doubled.repeat(2, axis)
    doubled = np.ascontiguousarray(doubled[tuple(map(slice, fine.shape[:-1]))])
    offsets = np.array(list(itertools.product((-1, 0, 1), repeat=labels.ndim)))
    borders = np.argwhere(is_border)
    for parents in np.array_split(borders, 1 + len(borders) // 20_000):
        around = tuple(
            np.moveaxis((parents[:, None] + offsets).clip(0, np.array(labels.shape) - 1), -1, 0)
        )
        voters, descriptors = labels[around], coarse[around] / scales
        agree = (voters[:, :, None] == voters[:, None]).astype(np.float32)
        for child in np.ndindex(*factors):
            places = tuple(np.minimum(parents * factors + child, np.array(doubled.shape) - 1).T)
            apart = np.square(offsets - ((np.array(child) + 0.5) / factors - 0.5)).sum(axis=1)
            contrast = 1 + np.square(descriptors - fine[places][:, None] / scales).sum(axis=-1)
            votes = np.exp(-apart / (2 * SPREAD**2)) / contrast**2 * (voters > 0)
            best = np.einsum("ijk,ik->ij", agree, votes.astype(np.float32)).argmax(axis=1)
            doubled[places] = voters[np.arange(len(best)), best]
    return doubled


def _without_specks(labels: Array, anchors: Array, factors: Array) -> Array:
    """Pieces that the votes cut off join a neighbour. Each piece of `anchors` keeps its largest."""
    pieces, count = label(labels, connectivity=1, return_num=True)
    if not count:
        return labels
    pieces = pieces.astype(np.int32) - 1
    own, sizes = np.zeros(count + 1, np.int32), count_labels(pieces, count)
    own[pieces] = labels
    middles = np.ix_(
        *(
            np.minimum(np.arange(cells) * step + step // 2, side - 1)
            for cells, step, side in zip(anchors.shape, factors, labels.shape, strict=True)
        )
    )
    under, is_true = pieces[middles], (labels[middles] == anchors) & (anchors > 0)
    is_minor, under = sizes < 4 * factors.prod(), under[is_true]
    if len(under):
        is_minor[under[best_of_each(label(anchors, connectivity=1)[is_true], sizes[under])]] = False
    if not is_minor.any():
        return labels
    pairs, length, _ = border_means(pieces, np.ones(labels.ndim), {})
    groups = absorb(pairs, length, sizes, is_minor)
    return paint(pieces, own[best_of_each(groups, ~is_minor, sizes)][groups])
