"""Builds the object graph, with a node for each basin of the network's depth map.

Two basins are linked by the fourth power of the height along the saddle between them, and a
basin's loop weighs its own squared height over its object's width. So an eigenvalue is small where
a saddle is low, both in itself and against its basins, whatever their size.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from skimage.measure import label

from segment._runtime.arrays import Array, count_labels, linked, paint, sigmoid
from segment.graph.graph import Graph, symmetric
from segment.graph.image_graph import ObjectGraph
from segment.image.source import Image
from segment.image.windows import Window, between
from segment.image.zoom import NO_SHIFTS, zoomed, zoomed_labels
from segment.objects.ascent import basins
from segment.objects.maps import ObjectMaps
from segment.superpixels.borders import absorb, faces
from segment.superpixels.rag import RAG, summed_pairs

FLOOR = 0.02  # the height of the foreground's rim
# The height at which a saddle counts as its square. In a volume, sections blur and so raise it.
SADDLE = {2: 0.32, 3: 1.0}
LEVEL = 0.7  # a saddle this high, against the higher of its peaks, is a ripple on one ridge
LOOP = 20.0  # a node's loop, for each unit of its mass
CEILING = 0.27 / LOOP
NEGLIGIBLE = 0.03  # a link that would raise no eigenvalue by this share of the ceiling
MOST_LINKED = 200  # nodes in one component; in packed grains, weaker links go until that holds
SPECK = 0.05  # of the usual object's area
LEAST_CERTAINTY = 0.6  # a component's mean chance of foreground


def heights(maps: ObjectMaps) -> Array:
    """Return a height map: high in each object's middle, low where two meet, zero outside."""
    return (FLOOR + maps.depth * (1 - maps.border)) * (maps.foreground > 0)


def full_size(
    labels: Array, maps: ObjectMaps, zooms: Array, image: Image, shifts: Sequence[float] = NO_SHIFTS
) -> Array:
    """Resample labels from 0 to the image's grid, and redraw the foreground's outline there.

    The image starts `shifts` cells into the maps.
    """
    if np.any(zooms != 1):
        back = (1 / zooms).tolist()
        inside = zoomed(maps.foreground.clip(-4, 4), back, image.shape, shifts) > 0
        labels = zoomed_labels(labels.astype(np.int32, copy=False), back, inside, shifts)
    else:
        starts = np.array(shifts[: labels.ndim])
        labels = labels[between(starts, starts + image.shape)]
    return labels if image.mask is None else np.where(image.mask, labels, -1)


@dataclass(frozen=True, eq=False)
class Basins:
    """Sums over each basin and each saddle, which add up over an image's tiles.

    `area` and `certainty` are in the usual object's areas, and `sizes` in the image's pixels.
    `level` counts the cells of each saddle that are about as high as its peaks.
    """

    area: Array
    mass: Array
    certainty: Array
    sizes: Array
    pairs: Array
    links: Array
    level: Array

    @classmethod
    def together(cls, parts: Sequence["Basins"]) -> "Basins":
        """Concatenate the basins of several tiles."""
        firsts = np.cumsum([0, *(len(part.area) for part in parts)])
        moved = (
            replace(part, pairs=part.pairs + first)
            for part, first in zip(parts, firsts, strict=False)
        )
        nothing = cls(*np.empty((4, 0)), np.empty((2, 0), int), *np.empty((2, 0)))  # type: ignore[call-arg]
        return cls(
            *map(np.hstack, zip(*(vars(each).values() for each in (nothing, *moved)), strict=True))
        )

    def grouped(self, groups: Array) -> "Basins":
        """Merge the basins that share a number in `groups`, leaving out those with −1."""
        sums = [
            np.bincount(groups + 1, each, 1)[1:].astype(float)
            for each in (self.area, self.mass, self.certainty, self.sizes)
        ]
        pairs, links = summed_pairs(groups[self.pairs], self.links)
        level = summed_pairs(groups[self.pairs], self.level)[1]
        return Basins(sums[0], sums[1], sums[2], sums[3], pairs, links, level)

    def among(self, chosen: Array) -> "Basins":
        """Keep only the `chosen` basins."""
        return self.grouped(np.where(chosen, np.cumsum(chosen) - 1, -1))

    def image_graph(self, nodes: Array, n_segments: int = 1) -> ObjectGraph:
        """Build the graph, less specks and doubtful components. `nodes` has each pixel's basin.

        The ripples of a ridge make one node, unless `n_segments` needs more. As a chain of many,
        a long cell would have a low eigenvalue however strong its links.
        """
        ridges = linked(self.pairs[:, self.level > 0], len(self.area))
        if n_segments > 1 and ridges.max(initial=-1) + 1 < 2 * n_segments:
            ridges = np.arange(len(self.area))
        return self.grouped(ridges)._image_graph(ridges, nodes)

    def _image_graph(self, groups: Array, nodes: Array) -> ObjectGraph:
        component = linked(self.pairs, len(self.area))
        whole, sure = (
            np.bincount(component, each)[component] for each in (self.area, self.certainty)
        )
        is_kept = (whole > SPECK) & (sure > LEAST_CERTAINTY * whole)
        number = _numbered(self.pairs, self.links, self.sizes * (self.mass > 0), is_kept)
        kept = self.grouped(number)
        weights = _weights(kept.pairs, kept.links, kept.mass)
        graph = Graph(weights, paint(nodes, number[groups], -1), kept.sizes.astype(int))
        rag = RAG(kept.area, kept.pairs, kept.links, np.empty((len(kept.area), 0)))
        return ObjectGraph(graph, (kept.certainty / kept.area)[:, None], rag, CEILING)


def measure_basins(
    labels: Array, height: Array, maps: ObjectMaps, width: float, nodes: Array, core: Window = ()
) -> Basins:
    """Measure the basins in the window `core`, whose full-size basin map is `nodes`.

    The usual objects are `width` cells across.
    """
    count, axes = int(labels.max()) + 1, labels.ndim
    is_own = np.zeros(labels.shape, bool)
    is_own[core] = labels[core] >= 0
    inside = np.flatnonzero(is_own)
    own, chances = labels.take(inside), sigmoid(maps.foreground.take(inside))
    usual_area = (width / 2) ** axes * math.pi * (2 * axes - 2) / axes
    pixels = faces(labels)[0]
    pixels = pixels[:, is_own.take(pixels[0])]
    saddles, sides = height.take(pixels).min(axis=0), labels.take(pixels)
    links = saddles**4 / SADDLE[axes] ** 2
    peaks = np.zeros(count + 1, height.dtype)
    np.maximum.at(peaks, labels, height)
    is_level = saddles > LEVEL * peaks[sides].max(axis=0)
    widths = np.maximum(maps.size.take(inside), width)
    return Basins(
        np.bincount(own, minlength=count) / usual_area,
        np.bincount(own, height.take(inside) ** 2 / widths, count),
        np.bincount(own, chances, count) / usual_area,
        count_labels(nodes, count),
        *summed_pairs(sides, links),
        summed_pairs(sides, is_level)[1],
    )


def object_graph(
    image: Image, maps: ObjectMaps, zooms: Array, width: float, n_segments: int = 1
) -> ObjectGraph:
    """Build the graph of an image's basins, with enough nodes for `n_segments` objects."""
    height = heights(maps)
    labels = basins(height)
    if n_segments > 1 and labels.max() + 1 < 2 * n_segments:
        labels = _finer(labels, n_segments)
    nodes = full_size(labels, maps, zooms, image)
    return measure_basins(labels, height, maps, width, nodes).image_graph(nodes, n_segments)


def _finer(parts: Array, count: int) -> Array:
    """Dice the basins on a grid, so that there are enough for `count` objects."""
    side = max(1, int((np.count_nonzero(parts >= 0) / (4 * count)) ** (1 / parts.ndim)))
    cells = (np.indices(parts.shape, np.int32) // side).sum(axis=0) % 2
    diced = label(np.where(parts >= 0, 2 * parts + cells + 1, 0), connectivity=1)
    return (diced - 1).astype(np.int32)


def _numbered(pairs: Array, links: Array, sizes: Array, is_kept: Array) -> Array:
    """Return each basin's node, or −1. A basin with no pixel at full size joins a neighbour."""
    groups = np.arange(len(sizes))
    if not sizes.all():
        groups = absorb(pairs, links + 1e-30, sizes, sizes == 0)
    is_kept = np.bincount(groups, sizes * is_kept) > 0
    return np.where(is_kept, np.cumsum(is_kept) - 1, -1).astype(np.int32)[groups]


def _weights(pairs: Array, links: Array, mass: Array) -> sparse.csr_array:
    """Build the weight matrix without negligible links, so that its components are small."""
    pull, count = links / (LOOP * mass[pairs].min(axis=0)), len(mass)
    bar = np.full(len(pull), NEGLIGIBLE * CEILING)
    while count > MOST_LINKED:
        component = linked(pairs[:, pull > bar], count)
        if not (is_too_large := np.bincount(component)[component] > MOST_LINKED).any():
            break
        bar[is_too_large[pairs[0]]] *= 2
    return symmetric(pairs[:, pull > bar], links[pull > bar], count, loops=LOOP * mass)
