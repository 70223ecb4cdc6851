"""What every export is given: a result, to be read block by block."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from segment._runtime.arrays import Array
from segment._runtime.executor import Executor
from segment.image.runs import Runs
from segment.image.source import Source
from segment.image.windows import Window, widened, within
from segment.labels.base import LabelMap
from segment.state import ResultState

PAST_ALL_LABELS = 2**31


@dataclass(frozen=True, eq=False)
class Block:
    """A window of one frame, with its labels and those of any margin around it.

    `core` is where the window lies within `labels`. `nuclei` marks those of cells, if asked for.
    """

    window: Window
    frame: int
    labels: Runs
    core: Window
    nuclei: Runs | None = None


@dataclass(frozen=True, eq=False)
class Labelled:
    """A result with the name and overlay style of its files, and the executor for its tiles.

    A frame that stands for an image in a data set has its time-lapse's title as its `group`.
    """

    state: ResultState
    title: str = ""
    style: str = "fill"
    executor: Executor = field(default_factory=Executor)
    group: str = ""
    class_order: tuple[str, ...] = ()  # the classes of its folder, which number a data set's

    @property
    def source(self) -> Source:
        return self.state.source

    @cached_property
    def filled(self) -> list[tuple[Window, int]]:
        """The blocks that may hold labels, each with a number that no label in it is below."""
        found = ((block, self.state.labels.ids_near(block)) for block in self.state.labels.blocks())
        return [(block, int(ids[0])) for block, ids in found if len(ids)]

    def shared_ids(self) -> Array:
        """The labels that may lie in more than one block of a frame."""
        blocks = self.filled if self.source.kind == "tiles" else []
        found = (self.state.labels.ids_near(block) for block, _ in blocks)
        ids, counts = np.unique(np.concatenate([np.empty(0, np.int32), *found]), return_counts=True)
        return ids[counts > 1]

    def by_block(
        self, task: Callable[[Block], Any], margin: int = 0, with_nuclei: bool = False
    ) -> Iterator[tuple[int, Any, int]]:
        """Yield each block's frame, the task's result, and the label below which all is complete.

        A region is complete once no later block holds part of it. Each frame stands alone.
        """
        lowest = np.array([*(low for _, low in self.filled), PAST_ALL_LABELS])
        bounds = np.minimum.accumulate(lowest[::-1])[::-1][1:]
        executor = self.executor if self.source.kind == "tiles" else Executor()
        blocks = (self._block(block, margin, with_nuclei) for block, _ in self.filled)
        results = executor.map(task, blocks)
        for index, result in enumerate(executor.counted(results, len(bounds), "writing")):
            frame = self.source.in_space(self.filled[index][0])[1]
            yield frame, result, PAST_ALL_LABELS if self.source.is_timed else int(bounds[index])

    def by_region(
        self, task: Callable[[Block], Mapping[int, Any]]
    ) -> Iterator[tuple[int, int, list[Any]]]:
        """Yield each region's frame, label, and the task's result in each of its blocks."""
        waiting: dict[int, list[Any]] = defaultdict(list)
        for frame, found, bound in self.by_block(task):
            for label, part in found.items():
                waiting[label].append(part)
            for label in sorted(label for label in waiting if label < bound):
                yield frame, label, waiting.pop(label)

    def _block(self, block: Window, margin: int, with_nuclei: bool) -> Block:
        window, frame = self.source.in_space(block)
        around = widened(window, margin, self.source.space)

        def runs_of(label_map: LabelMap) -> Runs:
            labels = label_map.read((*block[: self.source.is_timed], *around))
            return Runs.of(labels[0] if self.source.is_timed else labels)

        nuclei = runs_of(self.state.nuclei) if with_nuclei and self.state.nuclei else None
        return Block(window, frame, runs_of(self.state.labels), within(window, around), nuclei)
