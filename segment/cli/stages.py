"""Shows the progress of learning, whose stages tell their own lengths."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from segment.cli.terminal import complain, progress

SECONDS_BETWEEN_LINES = 15


class Stages:
    """A bar for each stage in a terminal, and elsewhere a line now and then."""

    def __init__(self, bars: ExitStack) -> None:
        self._bars, self._stage, self._done, self._told = bars, "", 0, 0.0
        self._advance: Callable[[], object] = lambda: None

    def __call__(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage or done < self._done:
            self._bars.close()
            self._advance = self._bars.enter_context(progress(total, stage, "step"))
            self._stage, self._done, self._told = stage, 0, -SECONDS_BETWEEN_LINES
        for _ in range(done - self._done):
            self._advance()
        self._done = done
        if not sys.stderr.isatty() and time.monotonic() - self._told >= SECONDS_BETWEEN_LINES:
            complain(f"{stage}: {done} of {total}" if done else f"{stage}…")
            self._told = time.monotonic()


@contextmanager
def stages() -> Iterator[Stages]:
    """Give the function to call with a stage's name, its steps done, and their total."""
    with ExitStack() as bars:
        yield Stages(bars)
