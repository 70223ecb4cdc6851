"""The interface for running tasks over images, tiles or blocks, and its in-process form."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from operator import call
from typing import Any

Task = Callable[[Any], Any]
# Takes the number of steps and a title, and gives the function to call after each step.
Progress = Callable[[int, str], AbstractContextManager[Callable[[], object]]]


class Executor:
    """Runs tasks in this process. `batch.executors` has those for processes and Dask clusters.

    Tasks, items and results must pickle, so tasks read their own pixels and return little.
    """

    def __init__(self, progress: Progress = lambda total, title: nullcontext(lambda: None)) -> None:
        self.progress = progress

    def as_completed(
        self, task: Task, items: Iterable[Any], retries: int = 0
    ) -> Iterator[tuple[int, Any]]:
        """Yield each item's index with its result, or with the exception that a worker met.

        An item whose worker dies is tried up to `retries` more times.
        """
        return enumerate(map(task, items))

    def map(self, task: Task, items: Iterable[Any]) -> Iterator[Any]:
        """Yield the results in order, taking items only as workers become free."""
        early: dict[int, Any] = {}
        following = 0
        for index, result in self.as_completed(task, items, retries=1):
            if isinstance(result, Exception):
                raise result
            early[index] = result
            while following in early:
                yield early.pop(following)
                following += 1

    def map_all(self, task: Task, items: Sequence[Any], title: str) -> list[Any]:
        """All the results in order, with progress shown under `title`."""
        return list(self.counted(self.map(task, items), len(items), title))

    def run(self, task: Callable[..., Any], *arguments: Any) -> Any:
        """The result of one call, made by a worker."""
        (result,) = self.map(call, [partial(task, *arguments)])
        return result

    def counted(self, items: Iterable[Any], total: int, title: str) -> Iterator[Any]:
        """Yield the items, with progress shown under `title`."""
        with self.progress(total, title) as advance:
            for item in items:
                yield item
                advance()

    def close(self) -> None:
        """Stop any workers."""
