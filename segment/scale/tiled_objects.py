"""Objects at full size, tile by tile.

Each tile cuts the pieces of foreground that lie within it. Those that reach a seam go into one
graph for the whole image, so an object across a seam is cut as any other is.
"""

from dataclasses import dataclass, fields

import numpy as np

from segment._runtime.arrays import best_of_each, linked
from segment._runtime.blas import serial_blas
from segment.errors import check_count
from segment.image.mosaic import NOISE, PEAK, cell_shape
from segment.image.source import LazyImage
from segment.image.windows import (
    Window,
    between,
    corners,
    shape_of,
    shrunk,
    tiling,
    whole,
    widened,
    within,
)
from segment.image.zoom import zoomed
from segment.objects.ascent import basins
from segment.objects.basins import Basins, full_size, heights, measure_basins
from segment.objects.builder import Objects, ObjectScale
from segment.objects.maps import object_maps
from segment.pipeline import count_objects
from segment.recipes import Recipe
from segment.scale.executor import ArrayCache, Executor
from segment.scale.labels import Shelved, put_tile

Array = np.ndarray

# In cells of the network's grid: a tile's own sides, and what it sees beyond them.
SIDES, HALOS = {2: (2048, 2048), 3: (96, 192, 192)}, {2: 96, 3: 64}
ALIGNMENT = 16  # the network's coarsest step
FAINT, NOISY = 0.03, 1.5  # a cell is blank if nothing stands out by more, against reach and noise


@dataclass(frozen=True)
class ObjectTiles:
    source: LazyImage
    cache: ArrayCache
    recipe: Recipe
    objects: Objects
    sight: ObjectScale
    count: int
    seed: int

    @property
    def zooms(self) -> Array:
        return self.sight.zooms(self._steps)

    @property
    def _steps(self) -> Array:
        return np.divide(self.source.spacing, min(self.source.spacing))

    @property
    def tile(self) -> tuple[int, ...]:
        sides = np.minimum(
            SIDES[len(self.zooms)] / self.zooms, 4096 if len(self.zooms) == 2 else 512
        )
        if self.source.tile:
            sides = self.source.tile * self._steps[-1] / self._steps
        elif len(sides) == 2:
            sides = 2 ** np.floor(np.log2(sides) + 0.3)  # to match a file's own tiles
        return tuple(np.ceil(np.maximum(sides, 2 / self.zooms)).astype(int).tolist())

    def cut(self, executor: Executor) -> tuple[Shelved, int]:
        """The labels, and how many there are."""
        waiting = [
            each
            for each in enumerate(tiling(self.source.shape, self.tile))
            if not self.cache.has(f"seams-{each[0]}")
        ]
        executor.map(self._cut_tile, waiting, "tiles")
        return Shelved(self.cache, self.source.shape, self.tile, is_numbered=True), executor.run(
            self._join
        )

    def note_blanks(self, cells: Array) -> None:
        levels = np.maximum(FAINT * np.array(self.sight.levels.reach), NOISY * cells[..., NOISE, :])
        self.cache.put("blank", cells=(cells[..., PEAK, :] <= levels).all(axis=-1))

    def _cut_tile(self, numbered: tuple[int, Window]) -> None:
        index, tile = numbered
        if self.cache.get("blank")["cells"][shrunk(tile, cell_shape(len(tile)))].all():
            self.cache.put(f"tile-{index}", lengths=[np.prod(shape_of(tile))], values=[-1])
            return self.cache.put(f"seams-{index}", count=0)
        with serial_blas():
            hills, nodes, faces = self._hills(tile)
            piece = linked(hills.pairs, len(hills.area))
            on_seams = np.concatenate([np.full(1, -1), *(each.ravel() for each in faces.values())])
            is_open = np.isin(piece, piece[on_seams[on_seams >= 0]]) | bool(self.count)
            clusters = np.full(len(piece), -1, np.int32)
            clusters[~is_open] = self._clusters(hills.among(~is_open), 0)
        number = np.append(np.cumsum(is_open) - 1, -1).astype(np.int32)
        put_tile(self.cache, index, nodes, clusters=clusters, is_open=is_open)
        seams = {name: number[each] for name, each in faces.items()} | vars(hills.among(is_open))
        self.cache.put(f"seams-{index}", count=clusters.max(initial=-1) + 1, **seams)

    def _hills(self, tile: Window) -> tuple[Basins, Array, dict[str, Array]]:
        """Their measures within the tile, its pixels' hills, and the two layers at each seam."""
        zooms, shape = self.zooms, np.array(self.source.shape)
        grid, (first, last) = np.ceil(shape * zooms - 1e-9).astype(int), corners(tile)
        own = between(np.rint(first * zooms), np.where(last == shape, grid, np.rint(last * zooms)))
        start, stop = corners(widened(own, HALOS[len(zooms)], grid))
        start = start // ALIGNMENT * ALIGNMENT
        read = widened(
            between(start / zooms, np.ceil(stop / zooms)), np.ceil(1 / zooms + 1).astype(int), shape
        )
        image = self.source.part(read)
        values = self.sight.levels.values(image.pixels, image.mask, image.colour)
        values = zoomed(
            values,
            zooms.tolist(),
            (stop - start).tolist(),
            (start / zooms - corners(read)[0]).tolist(),
        )
        maps, core = (
            object_maps(values, self.objects.weights, start.tolist()),
            within(own, between(start, stop)),
        )
        del values
        height = heights(maps)
        labels = basins(height)
        nodes = full_size(
            labels, maps, zooms, image.part(within(tile, read)), (first * zooms - start).tolist()
        )
        faces = {}
        for axis, span in enumerate(core):
            for side, at, is_seam in (
                ("low", span.start, first[axis] > 0),
                ("high", span.stop, last[axis] < shape[axis]),
            ):
                if is_seam:
                    layers = (*core[:axis], slice(at - 1, at + 1), *core[axis + 1 :])
                    faces[f"{side}{axis}"] = labels[layers]
        width = self.sight.width(self._steps)
        return measure_basins(labels, height, maps, width, nodes, core), nodes, faces

    def _clusters(self, hills: Basins, count: int) -> Array:
        """Each hill's object, from 0, or −1."""
        image_graph = hills.image_graph(np.arange(len(hills.area)))
        if count:
            check_count(
                count, "k (n_segments)", image_graph.graph.n_nodes, "places that can be told apart"
            )
        return image_graph.graph.paint(
            count_objects(image_graph, self.recipe, count, self.seed)[1].labels, -1
        )

    def _join(self) -> int:
        """Cut the graph of all that reaches a seam, and number the objects tile by tile."""
        grid = shape_of(shrunk(whole(self.source.shape), self.tile))
        parts, same, counts, firsts = [], [np.empty((2, 0), int)], [], [0]
        facing: dict[tuple[int, int], Array] = {}
        for index in range(int(np.prod(grid))):
            stored, first = self.cache.get(f"seams-{index}"), firsts[-1]
            counts.append(int(stored["count"]))
            firsts.append(first + len(stored.get("area", ())))
            for axis in range(len(grid)):
                theirs = facing.pop((index, axis), None)
                if theirs is not None and f"low{axis}" in stored:
                    same.append(
                        _same_hills(
                            theirs,
                            np.where(stored[f"low{axis}"] < 0, -1, stored[f"low{axis}"] + first),
                        )
                    )
                if (high := stored.get(f"high{axis}")) is not None:
                    facing[index + int(np.prod(grid[axis + 1 :])), axis] = np.where(
                        high < 0, -1, high + first
                    )
            if "area" in stored:
                parts.append(Basins(*(stored[each.name] for each in fields(Basins))))
        clusters = np.empty(0, int)
        if firsts[-1] or self.count:
            groups = linked(np.hstack(same), firsts[-1])
            with serial_blas():
                clusters = self._clusters(Basins.together(parts).grouped(groups), self.count)[
                    groups
                ]
        labels, total = np.zeros(clusters.max(initial=-1) + 2, np.int32), 0
        for index, count in enumerate(counts):
            stored, own = (
                self.cache.get(f"tile-{index}"),
                clusters[firsts[index] : firsts[index + 1]],
            )
            fresh = np.unique(own[(own >= 0) & (labels[own] == 0)])
            labels[fresh] = total + count + 1 + np.arange(len(fresh))
            numbers = stored.get("clusters", np.empty(0, np.int32))
            numbers = np.where(numbers < 0, 0, numbers + total + 1)
            numbers[stored.get("is_open", own)] = labels[own]
            self.cache.put(f"numbers-{index}", labels=numbers)
            total += count + len(fresh)
        return total


def _same_hills(first: Array, second: Array) -> Array:
    """Pairs of hills that are one, from two tiles' views of the same cells.

    The views may differ by a cell along a valley, so each hill takes only its best match.
    """
    both = (first >= 0) & (second >= 0)
    pairs, overlaps = np.unique(np.stack([first[both], second[both]]), axis=1, return_counts=True)
    if not len(overlaps):
        return pairs
    return pairs[:, np.concatenate([best_of_each(side, overlaps) for side in pairs])]
