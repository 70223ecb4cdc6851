"""Cuts a time-lapse frame by frame, each solve starting from the last."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from segment import pipeline
from segment._runtime.arrays import best_of_each, paint
from segment.cues.temporal import TemporalPrior
from segment.errors import InputError
from segment.graph.start import Start
from segment.image.runs import Runs
from segment.image.source import Image, LazyImage
from segment.image.values import value_range
from segment.image.windows import whole
from segment.labels.nodes import commonest
from segment.objects.builder import FittedObjects, Objects
from segment.partition.objectives import cut_values
from segment.recipes import Recipe, default_recipe
from segment.scale.executor import ArrayCache, Executor
from segment.scale.labels import Shelved, put_tile
from segment.scale.motion import CoarseFrame, Motion
from segment.scale.piecewise import NO_FINDINGS, Found
from segment.scale.tracks import Tracks, by_overlap
from segment.selection import Count, Request, Scribbles, Selection
from segment.solved import Plan, Solved
from segment.store import account

Array = np.ndarray

SAMPLED_FRAMES, SAMPLE_PIXELS = 5, 400_000
SURE = 0.75  # the share of a node that must be known to have had one label, for it to keep that


def sampled_frames(source: LazyImage) -> Iterator[Image]:
    """A few from all along, less those that are wholly hidden."""
    picks = np.unique(np.linspace(0, source.shape[0] - 1, SAMPLED_FRAMES).astype(int))
    return (frame for frame in map(source.frame, picks.tolist()) if frame.n_pixels)


@dataclass(frozen=True, eq=False)
class Last:
    """What a frame leaves for the next: on the coarse grid, its labels and its nodes."""

    coarse_frame: CoarseFrame
    labels: Array
    nodes: Array
    vectors: Array


class Tracker:
    """Fits the recipe and the values once, and then takes the frames in turn."""

    def __init__(
        self, source: LazyImage, recipe: Recipe | None, request: Request, seed: int
    ) -> None:
        self._source, self._request, self._seed = source, request, seed
        busiest, spread, ranges = None, -1.0, []
        for frame in sampled_frames(source):
            ranges.append(value_range(frame.pixels, frame.mask))
            own = float(
                np.nanstd(
                    frame.pixels.reshape(-1)[:: 1 + frame.pixels.size // SAMPLE_PIXELS].clip(
                        *ranges[-1]
                    ),
                    dtype=float,
                )
            )
            busiest, spread = (frame, own) if own > 1.2 * spread else (busiest, spread)
        if busiest is None:
            raise InputError(
                "no pixels to segment: all are masked out, transparent, NaN or no-data"
            )
        self._range = (
            (float(np.min(ranges)), float(np.max(ranges)))
            if busiest.is_picture or busiest.colour
            else None
        )
        self.recipe = recipe or default_recipe(busiest, request == Count())
        Plan.of(self.recipe, request, len(busiest.shape), busiest.n_pixels)
        self._working = self.recipe
        if isinstance(objects := self.recipe.graph, Objects):
            self._working = replace(
                self.recipe,
                graph=FittedObjects(objects.diameter, objects.folder, objects.sight(busiest)),
            )
        self._last: Last | None = None
        self._sightings: Tracks | None = None
        self._names: set[int] = set()
        self._findings = NO_FINDINGS

    def cut(self, cache: ArrayCache, executor: Executor) -> Found:
        """From the first frame with strokes on, and then back from there."""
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

        turning: tuple[Image, Last | None] | None = None
        for index in executor.in_turn([*range(first, shape[0]), *reversed(range(first))], "frames"):
            if turning and index < first:
                stored = cache.take(f"frame-{index}")
                mask = stored["mask"] if stored["mask"].size else None
                frame = replace(turning[0], pixels=stored["pixels"], mask=mask)
                self._last = turning[1] if index == first - 1 else self._last
            else:
                frame = self._source.frame(index)
            put_tile(
                cache, index, labels := self._labels(index, replace(frame, value_range=self._range))
            )
            self._names.update(Runs.of(labels).names().tolist())
            turning = turning or (frame, self._last)
        names = np.array(sorted(self._names), np.int32)
        return Found(Shelved(cache, shape, (1, *shape[1:])), names, self._findings)

    def _labels(self, index: int, frame: Image) -> Array:
        if not frame.n_pixels:
            return np.zeros(frame.shape, np.int32)
        if isinstance(self._working.graph, Objects):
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
            names = by_overlap(labels[coarse_frame.under], int(labels.max()), earlier, motion.known)
            names = np.where(names > 0, names, self._first_free() + np.cumsum(names == 0) - 1)
            labels = paint(labels - 1, names.astype(np.int32))
        self._last = Last(coarse_frame, labels[coarse_frame.under], nodes, solved.spectrum.vectors)
        return labels

    def _strokes(self, strokes: Runs, index: int, is_first: bool) -> Array:
        space = self._source.shape[1:]
        if strokes.shape != space:
            return strokes.part((slice(index, index + 1), *whole(space)))[0]
        return strokes.array() * is_first

    def _selected(self, solved: Solved, request: Request) -> Array:
        if isinstance(request, Scribbles) and not request.strokes.values.any():
            return np.zeros(solved.graph.nodes.shape, np.int32)  # another scene, with no strokes
        labelling = pipeline.select(solved, Selection(request))
        if self._findings is NO_FINDINGS and solved.graph.n_nodes:
            ncut = cut_values(solved.graph, labelling.of_nodes).ncut
            self._findings = {"ncut_value": ncut, **account.of_spectrum(solved.spectrum)}
        return labelling.paint()

    def _first_free(self) -> int:
        return max(self._names, default=0) + 1

    def _objects(self, frame: Image) -> Array:
        labels = self._selected(
            pipeline.solve(frame, self._working, self._seed, self._request), self._request
        )
        seen = Tracks.of(labels, frame.steps)
        if self._sightings is None:
            self._sightings = seen
            return labels
        names, self._sightings = self._sightings.followed(seen, self._first_free())
        return paint(labels - 1, names.astype(np.int32))


def _with_carried(
    strokes: Array, solved: Solved, coarse_frame: CoarseFrame, earlier: Array, known: Array
) -> Array:
    """The strokes, and a mark in each other node that surely had one label in the last frame."""
    graph = solved.graph
    nodes, pixels = (
        graph.nodes[coarse_frame.under].ravel(),
        np.ravel_multi_index(np.broadcast_arrays(*coarse_frame.under), strokes.shape).ravel(),
    )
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
