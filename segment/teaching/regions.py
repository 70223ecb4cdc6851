"""Labels an image by a classifier of pixels, and makes regions of the classes."""

import math
from dataclasses import dataclass

import numpy as np
from skimage.measure import label

from segment._runtime.array_cache import ArrayCache
from segment._runtime.arrays import Array, count_labels, linked
from segment._runtime.blas import serial_blas
from segment._runtime.executor import Executor
from segment.graph.image_graph import ImageGraph
from segment.image.runs import Runs
from segment.image.source import Image, Source
from segment.image.windows import Window, shape_of, shrunk, tiling, whole, widened, within
from segment.labels.base import ArrayLabels, LabelMap
from segment.labels.chunks import ChunkedLabels, put_chunk
from segment.learning.classes import FeatureCache, predict_classes, tile_halo
from segment.learning.examples import Fit
from segment.learning.inputs import Scale, resampled, resampled_labels
from segment.recipes import Recipe


@dataclass(frozen=True, eq=False)
class ClassRegions:
    """Labels, the place from 1 of each one's class in order of `labels.ids`, and a confidence."""

    labels: LabelMap
    places: Array
    confidence: float


@dataclass(frozen=True, eq=False)
class PixelLabeller:
    """Classes the pixels of a source. Those of the class at the place `blank` are in no region."""

    source: Source
    classifier: Fit
    scale: Scale
    recipe: Recipe
    blank: int

    def whole(self, graph: ImageGraph | None, features: FeatureCache | None) -> ClassRegions:
        """The connected parts of each class, from 1 for the largest."""
        classes, confidence, _ = self._classes((), 0, graph, features)
        parts, places = _connected_parts(classes)
        order = np.argsort(-count_labels(parts - 1, len(places)), kind="stable")
        numbers = np.append(0, np.argsort(order) + 1).astype(np.int32)
        return ClassRegions(ArrayLabels(Runs.of(numbers[parts])), places[order], confidence)

    def frames(self, cache: ArrayCache, executor: Executor) -> ClassRegions:
        """One label for each class, which so keeps its number from frame to frame."""
        source, found, scores = self.source, [], []
        for index in executor.counted(range(source.shape[0]), source.shape[0], "frames"):
            classes, *score = self._classes((), index)
            found.append(put_chunk(cache, index, Runs.of(classes)))
            scores.append(score)
        ids = np.unique(np.concatenate(found))
        labels = ChunkedLabels(cache, source.shape, source.block, source.block, ids)
        return ClassRegions(labels, ids, _mean(scores))

    def tiles(self, cache: ArrayCache, executor: Executor) -> ClassRegions:
        """The connected parts of each class, also across seams. Stored tiles are not done again."""
        source = self.source
        side = getattr(source, "tile", 0)
        tile = (side,) * len(source.shape) if side else source.block
        windows = list(enumerate(tiling(source.shape, tile)))
        waiting = [(cache, *each) for each in windows if not cache.has(f"tile-{each[0]}")]
        executor.map_all(self._store_tile, waiting, "tiles")

        places, pairs, firsts, scores = _across_seams(cache, source.shape, tile)
        groups = linked(pairs[:, places[pairs[0]] == places[pairs[1]]], len(places))
        for index, window in windows:
            stored = cache.get(f"tile-{index}")
            numbers = np.append(0, groups[firsts[index] : firsts[index + 1]] + 1)
            runs = Runs.of_lengths(shape_of(window), stored["lengths"], numbers[stored["values"]])
            put_chunk(cache, index, runs)
        members = np.unique(groups, return_index=True)[1]
        ids = np.arange(1, len(members) + 1, dtype=np.int32)
        labels = ChunkedLabels(cache, source.shape, tile, source.block, ids)
        return ClassRegions(labels, places[members], _mean(scores))

    def _store_tile(self, task: tuple[ArrayCache, int, Window]) -> None:
        cache, index, window = task
        classes, *score = self._classes(window, 0)
        parts, places = _connected_parts(classes)
        runs = Runs.of(parts)
        faces = {
            f"{name}{axis}": parts.take(at, axis)
            for axis in range(parts.ndim)
            for name, at in (("low", 0), ("high", -1))
        }
        stored = {"lengths": runs.lengths.astype(np.uint32), "values": runs.values}
        cache.put(f"tile-{index}", **stored, **faces, places=places, score=score)

    def _classes(
        self,
        window: Window,
        frame: int,
        graph: ImageGraph | None = None,
        features: FeatureCache | None = None,
    ) -> tuple[Array, float, int]:
        """The place of each pixel's class in a window, a confidence, and the unmasked area."""
        image = self.source.read(window, frame)
        if not image.n_pixels:
            return np.zeros(image.shape, np.int32), 0.0, 0
        if zooms := self.scale.zooms_for(self.source):
            classes, confidence = self._at_scale(window or whole(image.shape), frame, zooms)
        else:
            graph = graph or self._graph(image)
            source = self.source if window else image
            classes, confidence = predict_classes(source, self.classifier, graph, features, window)
        return np.where(classes == self.blank, np.int32(0), classes), confidence, image.n_pixels

    def _at_scale(
        self, window: Window, frame: int, zooms: tuple[float, ...]
    ) -> tuple[Array, float]:
        """Class the pixels of a window at the scale that was learned."""
        halo = math.ceil(tile_halo(self.classifier) / min(zooms))
        outer = widened(window, halo, self.source.space)
        image = self.source.read(outer, frame)
        scaled = resampled(image, zooms)
        classes, confidence = predict_classes(scaled, self.classifier, self._graph(scaled))
        back = tuple(1 / zoom for zoom in zooms)
        classes = resampled_labels(np.where(classes > 0, classes, -1), back, image)
        return classes[within(window, outer)], confidence

    def _graph(self, image: Image) -> ImageGraph:
        with serial_blas():
            return self.recipe.graph.suited_to(image).build(image)


def _connected_parts(classes: Array) -> tuple[Array, Array]:
    """Number the connected parts of each class from 1, and give the class of each."""
    parts, count = label(classes, connectivity=1, return_num=True)
    places = np.zeros(count + 1, np.int32)
    places[parts] = classes
    return parts.astype(np.int32, copy=False), places[1:]


def _across_seams(
    cache: ArrayCache, shape: tuple[int, ...], tile: tuple[int, ...]
) -> tuple[Array, Array, list[int], list[Array]]:
    """Of all tiles' parts: their classes, the pairs that meet, each tile's first, and its score."""
    grid = shape_of(shrunk(whole(shape), tile))
    places, pairs, firsts, scores = [], [np.empty((2, 0), int)], [0], []
    facing: dict[tuple[int, int], Array] = {}
    for index, position in enumerate(np.ndindex(grid)):
        stored, first = cache.get(f"tile-{index}"), firsts[-1]
        places.append(stored["places"])
        scores.append(stored["score"])
        firsts.append(first + len(stored["places"]))
        for axis in range(len(grid)):
            low, high = (
                np.where(face > 0, face.astype(int) + first - 1, -1).ravel()
                for face in (stored[f"low{axis}"], stored[f"high{axis}"])
            )
            if position[axis]:
                both = np.stack([facing.pop((index, axis)), low])
                pairs.append(np.unique(both[:, both.min(axis=0) >= 0], axis=1))
            if position[axis] + 1 < grid[axis]:
                facing[index + math.prod(grid[axis + 1 :]), axis] = high
    return np.concatenate(places), np.hstack(pairs), firsts, scores


def _mean(scores: list) -> float:
    """The mean of (confidence, area) pairs' confidences, by area."""
    confidences, areas = np.transpose(scores)
    return float(confidences @ areas / max(areas.sum(), 1))
