"""Arrays on disk: `.npz` files, and folders of them for work that does not fit in memory."""

import os
import shutil
import tempfile
import uuid
import weakref
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]

PREFIX = ".ncut-segment-"


def write_arrays(path: Path, arrays: Iterable[tuple[str, Any]], sync: bool = False) -> None:
    """Write named arrays one by one as an `.npz`, with light compression where that pays."""
    with open(path, "wb") as file:
        with zipfile.ZipFile(file, "w") as archive:
            for name, values in arrays:
                np.save(buffer := BytesIO(), array := np.asarray(values), allow_pickle=False)
                method = zipfile.ZIP_STORED if array.dtype.kind == "f" else zipfile.ZIP_DEFLATED
                archive.writestr(zipfile.ZipInfo(f"{name}.npy"), buffer.getbuffer(), method, 1)
        if sync:
            file.flush()
            os.fsync(file.fileno())


def read_arrays(path: Path) -> Arrays:
    with np.load(path, allow_pickle=False) as stored:
        return dict(stored)


@dataclass(frozen=True)
class ArrayCache:
    """A folder of named groups of arrays. Each is there whole or not at all, so a run can resume.

    One that `is_durable` also outlives a power cut.
    """

    folder: Path
    is_durable: bool = False
    _outer: "ArrayCache | None" = field(default=None, compare=False)  # which must outlive this

    @classmethod
    def temporary(cls) -> "ArrayCache":
        """A cache that is deleted once nothing uses it."""
        held = ExitStack()
        cache = cls(held.enter_context(temporary_folder(Path(tempfile.gettempdir()))))
        weakref.finalize(cache, held.close)
        return cache

    def within(self, name: str) -> "ArrayCache":
        """A cache with names of its own, in a folder of this one."""
        (self.folder / name).mkdir(exist_ok=True)
        return ArrayCache(self.folder / name, self.is_durable, self)

    def has(self, name: str) -> bool:
        return (self.folder / f"{name}.npz").exists()

    def get(self, name: str) -> Arrays:
        return read_arrays(self.folder / f"{name}.npz")

    def take(self, name: str) -> Arrays:
        """Read a group and delete it."""
        arrays = self.get(name)
        (self.folder / f"{name}.npz").unlink()
        return arrays

    def put(self, name: str, **arrays: Any) -> None:
        draft = self.folder / f"{uuid.uuid4().hex}.draft"
        write_arrays(draft, arrays.items(), self.is_durable)
        os.replace(draft, self.folder / f"{name}.npz")


@contextmanager
def temporary_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder that is deleted at the end or, after a kill, when the next is made."""
    import portalocker

    for marker in parent.glob(f"{PREFIX}*/in-use"):
        with suppress(OSError, portalocker.LockException):
            with open(marker, "r+b") as file:
                portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
                is_abandoned = file.read()  # an empty marker is about to be locked
            if is_abandoned:
                shutil.rmtree(marker.parent)
    folder, owner = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent)), os.getpid()
    try:
        with open(folder / "in-use", "wb", buffering=0) as held:
            portalocker.lock(held, portalocker.LOCK_EX)
            held.write(b"locked")
            yield folder
    finally:
        if os.getpid() == owner:  # and not a fork of it
            shutil.rmtree(folder, ignore_errors=True)
