"""Cuts a time-lapse frame by frame, each solve starting from the last."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from segment import pipeline
from segment._runtime.array_cache import ArrayCache
from segment._runtime.arrays import Array, paint
from segment._runtime.executor import Executor
from segment.assay.tally import Tally
from segment.cues.temporal import TemporalPrior
from segment.errors import InputError, warn
from segment.graph.start import Start
from segment.image.runs import Runs
from segment.image.source import Image, Source
from segment.image.windows import whole
from segment.labels.chunks import ChunkedLabels, put_chunk
from segment.recipes import Recipe, default_recipe
from segment.scale.absence import absences, frames_text
from segment.scale.follower import Follower, Marks, background_of, visible_marks
from segment.scale.frame_graph import FrameGraphs
from segment.scale.motion import CoarseFrame, Motion
from segment.scale.sample import busiest_frame
from segment.scale.tracks import Tracks, by_overlap
from segment.selection import Count, Request, Scribbles
from segment.solved import Plan, Solved, solver_report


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
        """All frames' labels."""
        if isinstance(self._request, Scribbles):
            return self._followed(self._request.strokes, cache, executor)
        shape = self._source.shape
        for index in executor.counted(range(shape[0]), shape[0], "frames"):
            labels = self._labels(self._frame(index))
            self._ids.update(put_chunk(cache, index, Runs.of(labels)).tolist())
        ids = np.array(sorted(self._ids), np.int32)
        return ChunkedLabels(cache, shape, self._source.block, self._source.block, ids)

    def _frame(self, index: int) -> Image:
        return replace(self._source.frame(index), value_range=self._range)

    def _followed(self, strokes: Runs, cache: ArrayCache, executor: Executor) -> ChunkedLabels:
        """Cut the first frame that has the most labels as a still image, and follow those."""
        marked = strokes_by_frame(strokes, self._source.space)
        for index in sorted(marked, key=lambda index: -len(marked[index].ids())):
            frame = self._frame(index)
            if (visible := visible_marks(marked[index], frame.mask)).values.any():
                break
        else:
            raise InputError("the scribbles lie wholly on pixels that are masked out")
        request = Scribbles(visible)
        labels = self._selected(pipeline.solve(frame, self._working, self._seed, request), request)
        graphs = FrameGraphs(self._source, self._working, self._seed, self._range, cache)
        marks = {index: Marks(own) for index, own in marked.items()}
        background = background_of(labels)
        followed = Follower(graphs, marks, cache).follow(index, labels, background, executor)
        graphs.clear()
        for label, frames in absences(followed).items():
            warn(f"label {label} is absent from {frames_text(frames)}")
        return followed

    def _labels(self, frame: Image) -> Array:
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
        labels = self._selected(solved, self._request)
        if last:
            ids = by_overlap(labels[coarse_frame.under], int(labels.max()), earlier, motion.known)
            ids = np.where(ids > 0, ids, self._first_free() + np.cumsum(ids == 0) - 1)
            labels = paint(labels - 1, ids.astype(np.int32))
        nodes = solved.graph.nodes[coarse_frame.under]
        self._last = PreviousFrame(
            coarse_frame, labels[coarse_frame.under], nodes, solved.spectrum.vectors
        )
        return labels

    def _selected(self, solved: Solved, request: Request) -> Array:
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


def strokes_by_frame(strokes: Runs, space: tuple[int, ...]) -> dict[int, Runs]:
    """The strokes of each frame that has any. Those with no time axis are the first frame's."""
    if strokes.shape == space:
        return {0: strokes}
    ends = np.array([strokes.starts, strokes.starts + strokes.lengths - 1])[:, strokes.values > 0]
    spans = np.unique(ends // math.prod(space), axis=1).T.tolist()
    frames = sorted({index for first, last in spans for index in range(first, last + 1)})
    return {
        index: replace(strokes.crop((slice(index, index + 1), *whole(space))), shape=space)
        for index in frames
    }
