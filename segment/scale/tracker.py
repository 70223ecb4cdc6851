"""Cuts a time-lapse frame by frame, each solve starting from the last."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage

from segment import pipeline
from segment._runtime.array_cache import ArrayCache
from segment._runtime.arrays import Array, best_of_each, paint
from segment._runtime.executor import Executor
from segment.assay.tally import Tally
from segment.cues.temporal import TemporalPrior
from segment.graph.start import Start
from segment.image.runs import Runs
from segment.image.source import Image, Source
from segment.image.windows import whole
from segment.labels.chunks import ChunkedLabels, put_chunk
from segment.labels.nodes import commonest
from segment.recipes import Recipe, default_recipe
from segment.scale.motion import CoarseFrame, Motion
from segment.scale.sample import busiest_frame
from segment.scale.tracks import Tracks, by_overlap
from segment.selection import Count, Request, Scribbles
from segment.solved import Plan, Solved, solver_report

SURE = 0.75  # the share of a node that must be known to have had one label, for it to keep that


@dataclass(frozen=True, eq=False)
class PreviousFrame:
    """What a frame leaves for the next: on the coarse grid, its labels and its nodes."""

    coarse_frame: CoarseFrame
    labels: Array
    nodes: Array
    vectors: Array


class Tracker:
    """Cuts the frames in turn, with one recipe and range of values, and keeps regions' numbers.

    `recipe` is the one given or chosen, and `report` is that of the first frame's solve.
    """

    def __init__(self, source: Source, recipe: Recipe | None, request: Request, seed: int) -> None:
        self._source, self._request, self._seed = source, request, seed
        busiest, self._range = busiest_frame(source)
        self.recipe = recipe or default_recipe(busiest, request == Count())
        Plan.of(self.recipe, request, len(busiest.shape), busiest.n_pixels)  # refuses it early
        self._working = replace(self.recipe, graph=self.recipe.graph.fitted_to(busiest))
        self._last: PreviousFrame | None = None
        self._tracks: Tracks | None = None
        self._ids: set[int] = set()
        self._tallies: list[Tally] = []
        self.report: dict[str, Any] | None = None

    @property
    def tally(self) -> Tally | None:
        """For objects, the mean confidence of the frames that were cut, and their channel."""
        if not self._tallies:
            return None
        confidence = float(np.mean([each.confidence for each in self._tallies]))
        return replace(self._tallies[0], confidence=confidence)

    def cut(self, cache: ArrayCache, executor: Executor) -> ChunkedLabels:
        """All frames' labels, cut from the first with strokes on, and then back from there."""
        shape, first = self._source.shape, 0
        if isinstance(self._request, Scribbles) and self._request.strokes.shape == shape:
            strokes = self._request.strokes
            first = int(strokes.starts[strokes.values > 0][0] // np.prod(shape[1:]))
        for index in range(first):  # as many formats are slow to read backwards
            frame = self._source.frame(index)
            cache.put(
                f"frame-{index}",
                pixels=frame.pixels,
                mask=frame.mask if frame.mask is not None else (),
            )

        turning: tuple[Image, PreviousFrame | None] | None = None
        order = [*range(first, shape[0]), *reversed(range(first))]
        for index in executor.counted(order, len(order), "frames"):
            if turning and index < first:
                stored = cache.take(f"frame-{index}")
                mask = stored["mask"] if stored["mask"].size else None
                frame = replace(turning[0], pixels=stored["pixels"], mask=mask)
                self._last = turning[1] if index == first - 1 else self._last
            else:
                frame = self._source.frame(index)
            labels = self._labels(index, replace(frame, value_range=self._range))
            self._ids.update(put_chunk(cache, index, Runs.of(labels)).tolist())
            turning = turning or (frame, self._last)
        ids = np.array(sorted(self._ids), np.int32)
        return ChunkedLabels(cache, shape, self._source.block, self._source.block, ids)

    def _labels(self, index: int, frame: Image) -> Array:
        if not frame.n_pixels:
            return np.zeros(frame.shape, np.int32)
        if self.recipe.kind == "objects":
            return self._objects(frame)
        coarse_frame, last, recipe, start = CoarseFrame.of(frame), self._last, self._working, None
        if last:
            motion = Motion.between(last.coarse_frame, coarse_frame)
            earlier = last.labels[motion.origins]
            start = Start(last.vectors, last.nodes[motion.origins])
            if recipe.nests:
                recipe = recipe.with_cues(
                    TemporalPrior(recipe.superpixels.cues, earlier, motion.known * (earlier > 0))
                )
        solved = pipeline.solve(frame, recipe, self._seed, self._request, start=start)
        nodes, request = solved.graph.nodes[coarse_frame.under], self._request
        if isinstance(request, Scribbles):
            strokes = self._strokes(request.strokes, index, last is None)
            if last:
                strokes = _with_carried(strokes, solved, coarse_frame, earlier, motion.known)
            request = Scribbles(Runs.of(strokes * (solved.graph.nodes >= 0)))
        labels = self._selected(solved, request)
        if last and not isinstance(request, Scribbles):
            ids = by_overlap(labels[coarse_frame.under], int(labels.max()), earlier, motion.known)
            ids = np.where(ids > 0, ids, self._first_free() + np.cumsum(ids == 0) - 1)
            labels = paint(labels - 1, ids.astype(np.int32))
        self._last = PreviousFrame(
            coarse_frame, labels[coarse_frame.under], nodes, solved.spectrum.vectors
        )
        return labels

    def _strokes(self, strokes: Runs, index: int, is_first: bool) -> Array:
        space = self._source.shape[1:]
        if strokes.shape != space:
            return strokes.crop((slice(index, index + 1), *whole(space))).array()[0]
        return strokes.array() * is_first

    def _selected(self, solved: Solved, request: Request) -> Array:
        if isinstance(request, Scribbles) and not request.strokes.values.any():
            return np.zeros(solved.graph.nodes.shape, np.int32)  # another scene, with no strokes
        labelling = pipeline.select(solved, request)
        if self.report is None and solved.graph.n_nodes:
            self.report = solver_report(solved.spectrum, labelling.of_nodes)
        return labelling.paint()

    def _first_free(self) -> int:
        return max(self._ids, default=0) + 1

    def _objects(self, frame: Image) -> Array:
        solved = pipeline.solve(frame, self._working, self._seed, self._request)
        self._tallies += filter(None, [Tally.of(solved.partition.image_graph, frame)])
        labels = self._selected(solved, self._request)
        seen = Tracks.of(labels, frame.steps)
        if self._tracks is None:
            self._tracks = seen
            return labels
        ids, self._tracks = self._tracks.followed(seen, self._first_free())
        return paint(labels - 1, ids.astype(np.int32))


def _with_carried(
    strokes: Array, solved: Solved, coarse_frame: CoarseFrame, earlier: Array, known: Array
) -> Array:
    """The strokes, and a mark in each other node that surely had one label in the last frame."""
    graph = solved.graph
    nodes = graph.nodes[coarse_frame.under].ravel()
    pixels = np.ravel_multi_index(np.broadcast_arrays(*coarse_frame.under), strokes.shape).ravel()
    is_inner = ndimage.minimum_filter(earlier, 3) == ndimage.maximum_filter(earlier, 3)
    weights = known * np.where(is_inner, 1, 0.6) * (earlier > 0)
    voters, labels, votes = commonest(nodes, earlier.ravel(), weights.ravel())
    shares = votes / np.bincount(nodes + 1)[voters + 1]
    is_sure = shares > SURE
    if len(voters):  # a small or thin thing keeps its best node
        best = best_of_each(labels, shares)
        is_sure[best[shares[best] > 0.3]] = True
    is_sure &= ~np.isin(voters, graph.nodes[strokes > 0])
    place = np.zeros(graph.n_nodes + 1, np.intp)
    place[nodes] = pixels
    marks = strokes.copy()
    marks.flat[place[voters[is_sure]]] = labels[is_sure]
    return marks
