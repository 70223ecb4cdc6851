"""Who works on the pieces of an image, and where they leave what they find."""

import os
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from segment.store.state import Arrays, read_arrays, write_arrays


class Executor:
    """This process alone. `batch.crews` has those of several.

    A task reads its own pixels and writes to a `ArrayCache`, so only small values come back.
    """

    def map(self, task: Callable[[Any], Any], items: Iterable[Any], title: str = "") -> list[Any]:
        return [task(item) for item in items]

    def in_turn(self, items: Sequence[Any], title: str) -> Iterator[Any]:
        """For steps that each need the last."""
        return iter(items)

    def run(self, task: Callable[..., Any], *arguments: Any) -> Any:
        return self.map(_call, [(task, arguments)])[0]


def _call(work: tuple[Callable[..., Any], tuple[Any, ...]]) -> Any:
    return work[0](*work[1])


@dataclass(frozen=True)
class ArrayCache:
    """A folder of arrays by name. Each is there whole or not at all, so a run can resume."""

    folder: Path

    @classmethod
    def temporary(cls) -> "ArrayCache":
        """It goes when nothing uses it any longer."""
        cache = cls(Path(tempfile.mkdtemp(prefix="segment-")))
        weakref.finalize(cache, _clear, cache.folder, os.getpid())
        return cache

    def has(self, name: str) -> bool:
        return (self.folder / f"{name}.npz").exists()

    def get(self, name: str) -> Arrays:
        return read_arrays(self.folder / f"{name}.npz")

    def take(self, name: str) -> Arrays:
        arrays = self.get(name)
        (self.folder / f"{name}.npz").unlink()
        return arrays

    def put(self, name: str, **arrays: Any) -> None:
        draft = self.folder / f"{uuid.uuid4().hex}.draft"
        write_arrays(draft, {key: np.asarray(value) for key, value in arrays.items()})
        os.replace(draft, self.folder / f"{name}.npz")


def _clear(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        shutil.rmtree(folder, ignore_errors=True)
