"""Workers for the tiles of one image: this process, local ones, or a Dask cluster."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property, partial
from importlib import import_module
from itertools import islice
from typing import Any

from segment._runtime.threads import one_thread
from segment.batch.executors import DIED, THREAD_SETTINGS, connected
from segment.errors import InputError, needs
from segment.scale.executor import Executor

Progress = Callable[[int, str], AbstractContextManager[Callable[[], object]]]

AHEAD = 256  # tasks that the scheduler is told of at a time
LOCAL_SETTINGS: dict[str, Any] = {
    # No status pages, which TLS does not cover.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Not Dask's eager trimming of memory, under which every large array takes fresh pages.
    "distributed.nanny.pre-spawn-environ": {},
}


def _alone(task: Callable[[Any], Any], item: Any) -> Any:
    with one_thread():
        return task(item)


class Workers(Executor):
    """Each uses one core. Dask gives a dead worker's tile to another."""

    def __init__(
        self, count: int, scheduler: str | None, progress: Progress, held: ExitStack
    ) -> None:
        self._count, self._scheduler, self._progress, self._held = count, scheduler, progress, held

    def in_turn(self, items: Sequence[Any], title: str) -> Iterator[Any]:
        with self._progress(len(items), title) as advance:
            for item in items:
                yield item
                advance()

    def map(self, task: Callable[[Any], Any], items: Iterable[Any], title: str = "") -> list[Any]:
        items = list(items)
        if self._count == 1 and not self._scheduler:
            return [_alone(task, item) for item in (self.in_turn(items, title) if title else items)]
        dask, client = needs("distributed", "tiles", "--jobs needs"), self._client
        results: list[Any] = [None] * len(items)
        waiting, running = enumerate(items), dask.as_completed(loop=client.loop)
        places: dict[Any, int] = {}

        def feed() -> None:
            for index, item in islice(waiting, AHEAD - len(places)):
                places[future := client.submit(partial(_alone, task, item), pure=False)] = index
                running.add(future)

        feed()
        for _ in self.in_turn(items, title) if title else items:
            future = next(running)
            try:
                results[places.pop(future)] = future.result()
            except dask.KilledWorker:
                raise InputError(f"{DIED}; give a smaller --tile") from None
            feed()
        return results

    @cached_property
    def _client(self) -> Any:
        if self._scheduler:
            return self._held.enter_context(connected(self._scheduler))
        return self._held.enter_context(_local_cluster(self._count))


@contextmanager
def _local_cluster(count: int) -> Iterator[Any]:
    """Over TLS with keys of its own, or any user of this machine could run code in it."""
    dask = needs("distributed", "tiles", "--jobs needs")
    needs("cryptography", "tiles", "--jobs needs")
    with (
        import_module("dask.config").set(LOCAL_SETTINGS),
        dask.LocalCluster(
            n_workers=count,
            threads_per_worker=1,
            host="127.0.0.1",
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # or it takes port 8787
            memory_limit=0,
            silence_logs=logging.CRITICAL,
            env=dict.fromkeys(THREAD_SETTINGS, "1"),
        ) as cluster,
        dask.Client(cluster, set_as_default=False) as client,
    ):
        yield client
