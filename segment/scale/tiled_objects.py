"""Objects at full size, tile by tile.

Each tile cuts the pieces of foreground that lie within it. Those that reach a seam go into one
graph for the whole image, so an object across a seam is cut as any other is.
"""

from dataclasses import dataclass, fields

import numpy as np

from segment._runtime.array_cache import ArrayCache
from segment._runtime.arrays import Array, best_of_each, linked, paint
from segment._runtime.blas import serial_blas
from segment._runtime.executor import Executor
from segment.errors import check_count
from segment.image.mosaic import NOISE, PEAK, cell_shape
from segment.image.runs import Runs
from segment.image.source import LazyImage
from segment.image.windows import (
    Window,
    between,
    corners,
    shape_of,
    shrunk,
    tiling,
    whole,
    within,
)
from segment.labels.chunks import ChunkedLabels, put_chunk
from segment.objects import ascent
from segment.objects.basins import Basins, full_size, heights, measure_basins
from segment.objects.builder import FittedObjects
from segment.objects.confidence import confidence_of, doubts
from segment.objects.levels import grid_shape, with_context
from segment.objects.normalization import of_channels
from segment.recipes import Recipe

# In cells of the network's grid: a tile's own sides, and what it sees beyond them.
SIDES, HALOS = {2: (2048, 2048), 3: (96, 192, 192)}, {2: 128, 3: 64}
# A cell is blank if nothing in it stands out by more than its own noise allows, or than the
# network could see: this share of the values' reach.
NOISY, FAINT = 1.5, 0.005


@dataclass(frozen=True)
class ObjectTiles:
    """Finds the objects in each tile, and joins those that cross a seam."""

    source: LazyImage
    cache: ArrayCache
    recipe: Recipe
    objects: FittedObjects
    count: int
    seed: int

    @property
    def zooms(self) -> Array:
        return self.objects.scale.zooms(self._steps)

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

    def cut(self, executor: Executor) -> ChunkedLabels:
        """The labels. Tiles that an earlier run left in the cache are not cut again."""
        tiles = enumerate(tiling(self.source.shape, self.tile))
        waiting = [each for each in tiles if not self.cache.has(f"seams-{each[0]}")]
        executor.map_all(self._cut_tile, waiting, "tiles")
        ids = np.arange(1, executor.run(self._join) + 1, dtype=np.int32)
        return ChunkedLabels(self.cache, self.source.shape, self.tile, self.source.block, ids)

    def confidence(self) -> float:
        """The accuracy to expect of the count, as `ObjectGraph.confidence`, once it is `cut`."""
        tiles = range(len(tiling(self.source.shape, self.tile)))
        found = [self.cache.get(f"seams-{index}").get("doubts", np.zeros(3)) for index in tiles]
        return min(confidence_of(np.sum(found, axis=0)), self.objects.scale.most_confidence)

    def note_blanks(self, cells: Array) -> None:
        """Mark the cells that need no look, given their `cell_measures`."""
        normalization = self.objects.scale.normalization
        cells = of_channels(cells, normalization.channels)
        levels = np.maximum(FAINT * np.array(normalization.reach), NOISY * cells[..., NOISE, :])
        self.cache.put("blank", cells=(cells[..., PEAK, :] <= levels).all(axis=-1))

    def _cut_tile(self, numbered: tuple[int, Window]) -> None:
        index, tile = numbered
        if self.cache.get("blank")["cells"][shrunk(tile, cell_shape(len(tile)))].all():
            self.cache.put(f"tile-{index}", lengths=[np.prod(shape_of(tile))], values=[-1])
            return self.cache.put(f"seams-{index}", count=0)
        with serial_blas():
            basins, nodes, faces, doubt = self._basins(tile)
            piece = linked(basins.pairs, len(basins.area))
            on_seams = np.concatenate([np.full(1, -1), *(each.ravel() for each in faces.values())])
            is_open = np.isin(piece, piece[on_seams[on_seams >= 0]]) | bool(self.count)
            clusters = np.full(len(piece), -1, np.int32)
            clusters[~is_open] = self._clusters(basins.among(~is_open), 0)
        number = np.append(np.cumsum(is_open) - 1, -1).astype(np.int32)
        runs = Runs.of(nodes)
        stored = {"lengths": runs.lengths.astype(np.uint32), "values": runs.values}
        self.cache.put(f"tile-{index}", **stored, clusters=clusters, is_open=is_open)
        seams = {name: number[each] for name, each in faces.items()} | vars(basins.among(is_open))
        self.cache.put(f"seams-{index}", count=clusters.max(initial=-1) + 1, doubts=doubt, **seams)

    def _basins(self, tile: Window) -> tuple[Basins, Array, dict[str, Array], Array]:
        """A tile's basins, each pixel's basin, the two layers at each seam, and its `doubts`."""
        zooms, shape = self.zooms, np.array(self.source.shape)
        grid, (first, last) = grid_shape(self.source, zooms), corners(tile)
        own = between(np.rint(first * zooms), np.where(last == shape, grid, np.rint(last * zooms)))
        seen = with_context(own, HALOS[len(zooms)], grid)
        maps = self.objects.scale.maps_within(self.source, seen, self.objects.network)
        core = within(own, seen)
        height = heights(maps)
        labels = ascent.basins(height)
        shifts = (first * zooms - corners(seen)[0]).tolist()
        nodes = full_size(labels, maps, zooms, self.source.read(tile), shifts)
        faces = {}
        for axis, span in enumerate(core):
            for side, at, is_seam in (
                ("low", span.start, first[axis] > 0),
                ("high", span.stop, last[axis] < shape[axis]),
            ):
                if is_seam:
                    layers = (*core[:axis], slice(at - 1, at + 1), *core[axis + 1 :])
                    faces[f"{side}{axis}"] = labels[layers]
        width = self.objects.scale.width(self._steps)
        basins = measure_basins(labels, height, maps, width, nodes, core)
        return basins, nodes, faces, doubts(maps, width, core)

    def _clusters(self, basins: Basins, count: int) -> Array:
        """Each basin's object, from 0, or −1."""
        image_graph = basins.image_graph(np.arange(len(basins.area)), count)
        if count:
            check_count(
                count, "k (n_segments)", image_graph.graph.n_nodes, "places that can be told apart"
            )
        stage = self.recipe.stage(self.seed)
        spectrum = stage.embed(image_graph, count)
        partition = stage.merge(image_graph, spectrum, stage.discretize(spectrum, count), count)
        return image_graph.graph.paint(partition.clusters(count, self.seed), -1)

    def _join(self) -> int:
        """Cut the graph of all that reaches a seam, and number the objects tile by tile."""
        grid = shape_of(shrunk(whole(self.source.shape), self.tile))
        parts, same, counts, firsts = [], [np.empty((2, 0), int)], [], [0]
        facing: dict[tuple[int, int], Array] = {}
        for index in range(int(np.prod(grid))):
            stored, first = self.cache.get(f"seams-{index}"), firsts[-1]
            counts.append(int(stored["count"]))
            firsts.append(first + len(stored.get("area", ())))
            seams = (name for name in stored if name.startswith(("low", "high")))
            sides = {name: np.where(stored[name] < 0, -1, stored[name] + first) for name in seams}
            for axis in range(len(grid)):
                theirs = facing.pop((index, axis), None)
                if theirs is not None and f"low{axis}" in sides:
                    same.append(_same_basins(theirs, sides[f"low{axis}"]))
                if f"high{axis}" in sides:
                    facing[index + int(np.prod(grid[axis + 1 :])), axis] = sides[f"high{axis}"]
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
        tiles = tiling(self.source.shape, self.tile)
        for index, count in enumerate(counts):
            stored = self.cache.get(f"tile-{index}")
            own = clusters[firsts[index] : firsts[index + 1]]
            fresh = np.unique(own[(own >= 0) & (labels[own] == 0)])
            labels[fresh] = total + count + 1 + np.arange(len(fresh))
            numbers = stored.get("clusters", np.empty(0, np.int32))
            numbers = np.where(numbers < 0, 0, numbers + total + 1)
            numbers[stored.get("is_open", own)] = labels[own]
            values = paint(stored["values"], numbers)
            runs = Runs.of_lengths(shape_of(tiles[index]), stored["lengths"], values)
            put_chunk(self.cache, index, runs)
            total += count + len(fresh)
        return total


def _same_basins(first: Array, second: Array) -> Array:
    """Pairs of basins that are one, from two tiles' views of the same cells.

    The views may differ by a cell along a saddle, so each basin takes only its best match.
    """
    both = (first >= 0) & (second >= 0)
    pairs, overlaps = np.unique(np.stack([first[both], second[both]]), axis=1, return_counts=True)
    if not len(overlaps):
        return pairs
    return pairs[:, np.concatenate([best_of_each(side, overlaps) for side in pairs])]
