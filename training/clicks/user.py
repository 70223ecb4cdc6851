"""A simulated user, who marks the largest error each time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from segment.cutout.saliency import Guesses
from segment.cutout.subject import SubjectSegmenter
from segment.partition.nested import NestedPartition
from training.clicks.targets import STRIDE, Array, Rng

CLICKS = 6
CORRECTED = 0.5  # the share of subjects on which the user starts from the guess
BOXED, CARELESS, STROKED = 0.16, 0.25, 0.06  # shares of the tasks, and of the marks


@dataclass(frozen=True, eq=False)
class Picture:
    """A cut, and its `targets`."""

    cut: NestedPartition
    targets: list[tuple[Array, bool]]

    def tasks(self) -> list["Task"]:
        """Made when needed, as a finder is large."""
        segmenter = SubjectSegmenter(self.cut)
        cells = segmenter.coarse_graph.of[self.cut.image_graph.graph.nodes[::STRIDE, ::STRIDE]]
        return [Task(segmenter, cells, *each) for each in self.targets]


@dataclass(frozen=True, eq=False)
class Task:
    """`cells` holds the coarse node under each pixel of the `target`."""

    segmenter: SubjectSegmenter
    cells: Array
    target: Array
    is_subject: bool

    def share(self, pixels: Array) -> Array:
        count = len(self.segmenter.coarse_graph)
        held = np.bincount(self.cells.ravel(), minlength=count)
        return np.bincount(self.cells[pixels], minlength=count) / np.maximum(held, 1)


def _box(task: Task, rng: Rng) -> Array:
    box, slack = np.zeros_like(task.target), rng.uniform(0, 0.4) ** 2
    spans = []
    for span in ndimage.find_objects(task.target.view(np.uint8))[0]:
        before, after = np.rint(rng.random(2) * slack * (span.stop - span.start)).astype(int)
        spans.append(slice(max(span.start - before, 0), span.stop + after))
    box[tuple(spans)] = True
    return task.share(box)


def _mark(task: Task, mask: Array, rng: Rng) -> tuple[int, Array]:
    """0 for inside or 1 for outside, and the nodes that a click or a stroke marks."""
    errors = np.pad([task.target & ~mask, mask & ~task.target], ((0, 0), (1, 1), (1, 1)))
    depths = np.array([ndimage.distance_transform_edt(each)[1:-1, 1:-1] for each in errors])
    if rng.random() < CARELESS:
        depths *= rng.random(depths.shape) ** 0.5
        depths = np.minimum(depths, 0.5 * depths.max() * (1 + 0.1 * rng.random(depths.shape)))
    side, *position = np.unravel_index(depths.argmax(), depths.shape)
    path = np.array([position])
    if rng.random() < STROKED:
        angles = rng.uniform(0, 7) + rng.normal(0, 0.2, rng.integers(10, 120)).cumsum()
        steps = np.c_[np.sin(angles), np.cos(angles)].cumsum(axis=0)
        path = np.r_[path, (position + steps).astype(int).clip(0, np.subtract(mask.shape, 1))]
    is_right = np.cumprod(task.target[tuple(path.T)] != side) > 0
    return int(side), task.cells[tuple(path[is_right].T)]


def attempts(task: Task, choose: Callable[[Array], Array], rng: Rng) -> Iterator[Array]:
    """The features after each hint. `choose` turns features into the nodes of a cut-out."""
    segmenter, marked = task.segmenter, [np.empty(0, int), np.empty(0, int)]
    guesses, mask = segmenter.unaided, np.zeros_like(task.target)
    if rng.random() < BOXED:
        guesses = Guesses(segmenter.coarse_graph, _box(task, rng))
        yield (features := segmenter.click_model.node_features(guesses, *marked))
        mask = choose(features)[task.cells]
    elif task.is_subject and rng.random() < CORRECTED:
        mask = guesses.best[task.cells] > 0
    for _ in range(CLICKS):
        if np.count_nonzero(mask != task.target) < 0.02 * np.count_nonzero(task.target):
            return
        side, touched = _mark(task, mask, rng)
        marked[side] = np.union1d(marked[side], touched)
        yield (features := segmenter.click_model.node_features(guesses, *marked))
        chosen = choose(features)
        chosen[marked[0]], chosen[marked[1]] = True, False
        mask = chosen[task.cells]
