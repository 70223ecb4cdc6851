"""The one list of classes that the results in a folder share, in the order that a user set."""

import json
import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from segment.errors import InputError
from segment.store.record import parse
from segment.store.transaction import sync

NAME = ".classes.json"

Colours = dict[str, int]  # each class's place in the palette, in the order of the classes


def read_classes(folder: Path) -> Colours:
    """A folder's classes. There are none if its list is missing or damaged."""
    with suppress(OSError, TypeError, KeyError, ValueError, OverflowError):
        listed = parse((folder / NAME).read_bytes())["classes"]
        return {str(each["name"]): abs(int(each["colour"])) for each in listed}
    return {}


class ClassList:
    """The classes of a `folder`, or with None of no folder. Any thread may change them.

    Attributes
    ----------
    colours : dict
    revision : int
        Grows with each change.
    failure : str
        Why the latest change is not on disk, or "".
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._lock = folder, threading.RLock()
        self.colours = read_classes(folder) if folder else {}
        self.revision, self.failure = 0, ""

    def add(self, names: Iterable[str]) -> bool:
        """Put new names last, each with the first free colour. Returns whether any was new."""
        with self._lock:
            if not (new := [name for name in names if name not in self.colours]):
                return False
            colours = self._latest()
            for name in new:
                colours.setdefault(name, next(at for at in count() if at not in colours.values()))
            self._keep(colours)
            return True

    def move(self, name: str, step: int) -> None:
        """Move a class so many places towards the end."""
        with self._lock:
            names = list(colours := self._latest(name))
            place = names.index(name)
            names.insert(max(place + step, 0), names.pop(place))
            self._keep({each: colours[each] for each in names})

    def remove(self, name: str) -> None:
        with self._lock:
            self._keep({each: at for each, at in self._latest(name).items() if each != name})

    def retry(self) -> None:
        with self._lock:
            if self.failure:
                self._keep(self.colours)

    def _latest(self, needed: str | None = None) -> Colours:
        """With the changes that another explorer of this folder has made."""
        stored = read_classes(self._folder) if self._folder and not self.failure else {}
        colours = stored or dict(self.colours)
        if needed is not None and needed not in colours:
            raise InputError(f"there is no class “{needed}”")
        return colours

    def _keep(self, colours: Colours) -> None:
        self.colours, self.failure = colours, ""
        self.revision += 1
        if self._folder is None:
            return
        listed = [{"name": name, "colour": colour} for name, colour in colours.items()]
        draft = self._folder / f"{NAME}.{os.getpid()}"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            draft.write_text(json.dumps({"classes": listed}, indent=2) + "\n")
            sync([draft])
            os.replace(draft, self._folder / NAME)
        except OSError as error:
            self.failure = str(error.strerror)
