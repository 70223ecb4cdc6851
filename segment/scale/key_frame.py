"""Chooses the frame whose own cut-out best shows a video's subject."""

from collections.abc import Mapping

import numpy as np

from segment._runtime.arrays import Array
from segment.cutout.hints import INSIDE, OUTSIDE
from segment.scale.follower import on_nodes
from segment.scale.frame_graph import FrameGraphs
from segment.scale.memory import Memory, costs_for

CANDIDATES = 5


def candidates(count: int) -> list[int]:
    """A few frames, spread evenly but away from the ends, which often fade."""
    return np.unique(((np.arange(CANDIDATES) + 0.5) * count / CANDIDATES).astype(int)).tolist()


def best_frame(graphs: FrameGraphs, cuts: Mapping[int, tuple[Array, float]]) -> int:
    """The frame whose subject, when sought in the others, agrees best with their own.

    `cuts` has each candidate's labels, and the confidence in them.
    """
    seen = {}
    for index, (labels, confidence) in cuts.items():
        graph = graphs.get(index, keep=True)
        assert graph is not None
        seen[index] = graph, on_nodes(graph, labels), confidence

    def support(index: int) -> float:
        own_graph, own_labels, own_confidence = seen[index]
        memory, total = Memory(own_graph, own_labels, OUTSIDE, costs_for(graphs)), 0.0
        for graph, labels, confidence in seen.values():
            found, theirs = memory.labels(graph, is_next=False) == INSIDE, labels == INSIDE
            total += confidence * (graph.area @ (found & theirs)) / (graph.area @ (found | theirs))
        return own_confidence * total

    return max(seen, key=support)
