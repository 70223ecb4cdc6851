"""Carries the labels of marked frames through a time-lapse, forwards and backwards."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from segment._runtime.array_cache import ArrayCache
from segment._runtime.arrays import Array, paint
from segment._runtime.executor import Executor
from segment.image.runs import Runs
from segment.image.windows import whole
from segment.labels.chunks import ChunkedLabels, put_chunk
from segment.labels.nodes import NodeLabels, commonest
from segment.partition.correct import correct
from segment.scale.frame_graph import FrameGraph, FrameGraphs
from segment.scale.memory import Memory, Sighting, costs_for

NEAREST_MARKED = 3  # how many marked frames a frame is linked to, beside the first


@dataclass(frozen=True, eq=False)
class Marks:
    """A user's marks on one frame.

    Attributes
    ----------
    strokes : Runs
        The pixels whose labels are certain. They correct the labels that were followed there.
    redraw : function, optional
        It takes those labels, and returns others to replace them all, or None.
    """

    strokes: Runs
    redraw: Callable[[Array], Array | None] = lambda followed: None


class Follower:
    """Follows the labels of one frame through the rest, and obeys the marks on any of them.

    A marked frame is corrected when it is first reached. The frames that were passed by then are
    labelled again on the way back, from their graphs on disk. With `keeps_graphs`, all graphs
    stay there for another run.
    """

    def __init__(
        self,
        graphs: FrameGraphs,
        marks: Mapping[int, Marks],
        cache: ArrayCache,
        keeps_graphs: bool = False,
    ) -> None:
        self._graphs, self._marks, self._cache = graphs, marks, cache
        self._keeps_graphs = keeps_graphs
        self._costs = costs_for(graphs)
        self._first = self._background = 0
        self._settled: set[int] = set()  # the marked frames that have been reached
        self._ids: dict[int, Array] = {}
        self._sighting = lru_cache(2 * NEAREST_MARKED)(self._marked_sighting)

    def follow(
        self, first: int, labels: Array, background: int, executor: Executor
    ) -> ChunkedLabels:
        """All frames' labels, given the `labels` of all pixels in the frame `first`.

        What is like nothing that was seen before gets the label `background`.
        """
        source, marked = self._graphs.source, {first, *self._marks}
        low, high, end = min(marked), max(marked), source.shape[0] - 1
        self._first, self._background = first, background
        sweeps = [(first, high), (high, 0), (low if low < first else high, end)]
        steps = first + sum(abs(stop - start) for start, stop in sweeps)
        with executor.progress(steps, "frames") as advance:
            for index in range(first):  # now, as many formats are slow to read backwards
                self._graphs.get(index, keep=True)
                advance()
            self._settle(first, labels)
            for start, stop in sweeps:
                self._sweep(start, stop, high, advance)
        self._sighting.cache_clear()
        ids = np.unique(np.concatenate(list(self._ids.values()))).astype(np.int32)
        return ChunkedLabels(self._cache, source.shape, source.block, source.block, ids)

    def _sweep(self, start: int, stop: int, high: int, advance: Callable[[], object]) -> None:
        """Label the frames after `start`, up to `stop`. Graphs up to `high` are needed again."""
        step = 1 if stop > start else -1
        nearest = min(self._settled, key=lambda index: abs(index - start))
        memory = self._memory(*self._marked_frame(nearest))
        revised: tuple[FrameGraph, Array, Array] | None = None
        for index in range(start + step, stop + step, step):
            graph = self._graphs.get(index, self._keeps_graphs or index <= high)
            if graph is None:
                self._put(index, np.zeros(self._graphs.source.space, np.int32))
            elif index in self._settled:
                if revised:
                    self._carry(*revised, index)
                memory, revised = self._memory(*self._marked_frame(index)), None
            else:
                marked = [self._sighting(each) for each in self._marked_near(index)]
                of_nodes = memory.labels(graph, marked)
                if index in self._marks:
                    self._correct(index, graph, of_nodes)
                    memory, revised = self._memory(*self._marked_frame(index)), None
                else:
                    if index in self._ids and index + step in self._settled:
                        revised = graph, on_nodes(graph, self._labels(index)), of_nodes
                    self._put(index, paint(graph.nodes, of_nodes))
                    memory.add(graph, of_nodes)
            advance()

    def _correct(self, index: int, graph: FrameGraph, followed: Array) -> None:
        """Apply a frame's marks, and pass what they change on to the other marked frames."""
        marks, others = self._marks[index], self._marked_near(index)
        labels = marks.redraw(paint(graph.nodes, followed))
        if labels is None:
            solved = self._graphs.solved(index)
            labelling = NodeLabels(solved.graph, followed)
            pixels, wanted = visible_marks(marks.strokes, graph.nodes >= 0).marked()
            # Marks that agree would compete for a whole region, which was not in question.
            is_new = labelling.at(pixels) != wanted
            if is_new.any():
                news = Runs.of_pixels(graph.nodes.shape, pixels[is_new], wanted[is_new])
                corrected = correct(solved.nested, labelling, news).of_nodes
                hosts, commonest_marks, _ = commonest(
                    graph.nodes.take(pixels), wanted, np.ones(len(pixels))
                )
                labelling = NodeLabels(solved.graph, corrected).with_nodes(hosts, commonest_marks)
            labels = labelling.paint()
        self._settle(index, labels)
        for other in others:
            self._carry(graph, followed, self._marked_frame(index)[1], other)

    def _carry(self, graph: FrameGraph, before: Array, after: Array, index: int) -> None:
        """Relabel the nodes of a marked frame that match those whose labels changed in `graph`.

        Only its strokes are certain, and the rest of it would otherwise undo a correction.
        """
        if np.array_equal(before, after):
            return
        target = self._marked_frame(index)[0]
        old, new = (
            self._memory(graph, each).labels(target, is_next=False) for each in (before, after)
        )
        changes = paint(target.nodes, np.where(old != new, new, 0))
        self._settle(index, np.where(changes > 0, changes, self._labels(index)))

    def _settle(self, index: int, labels: Array) -> None:
        """Fix a marked frame's labels, with its strokes on top."""
        if index in self._marks:
            strokes = self._marks[index].strokes.array()
            labels = np.where((strokes > 0) & (labels > 0), strokes, labels)
        self._put(index, labels)
        self._settled.add(index)
        self._sighting.cache_clear()

    def _marked_near(self, index: int) -> list[int]:
        nearest = sorted(self._settled, key=lambda each: (abs(each - index), each))
        return sorted({self._first, *nearest[:NEAREST_MARKED]})

    def _marked_frame(self, index: int) -> tuple[FrameGraph, Array]:
        graph = self._graphs.get(index, keep=True)
        assert graph is not None
        return graph, on_nodes(graph, self._labels(index))

    def _marked_sighting(self, index: int) -> Sighting:
        return Sighting.of(*self._marked_frame(index), self._background).as_marked()

    def _memory(self, graph: FrameGraph, of_nodes: Array) -> Memory:
        return Memory(graph, of_nodes, self._background, self._costs)

    def _put(self, index: int, labels: Array) -> None:
        self._ids[index] = put_chunk(self._cache, index, Runs.of(labels))

    def _labels(self, index: int) -> Array:
        source = self._graphs.source
        stored = ChunkedLabels(self._cache, source.shape, source.block, source.block, np.empty(0))
        return np.asarray(stored.read((slice(index, index + 1), *whole(source.space)))[0])


def on_nodes(graph: FrameGraph, labels: Array) -> Array:
    """Each node's commonest label. A thing too small to win any node takes its best one."""
    nodes, labels = graph.nodes.ravel(), labels.ravel()
    hosts, winners, _ = commonest(nodes, labels, np.ones(len(nodes)))
    of_nodes = np.zeros(len(graph), np.int32)
    of_nodes[hosts] = winners
    for label in np.setdiff1d(Runs.of(labels).ids(), winners):
        of_nodes[np.bincount(nodes[labels == label]).argmax()] = label
    return of_nodes


def background_of(labels: Array) -> int:
    """The label that has most of a frame's rim, or else most of the frame."""
    rim = np.concatenate([labels.take([0, -1], axis).ravel() for axis in range(labels.ndim)])
    names, counts = np.unique(rim[rim > 0] if rim.any() else labels[labels > 0], return_counts=True)
    return int(names[counts.argmax()])


def visible_marks(strokes: Runs, mask: Array | None) -> Runs:
    """Strokes less those on pixels that are masked out."""
    return strokes if mask is None else Runs.of(strokes.array() * mask)
