"""The one list of classes that the results in a folder share, in the order that a user set.

A class is given a number when one is first needed, and then keeps it.
"""

import json
import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from segment.errors import InputError
from segment.learning.numbers import BACKGROUND, Wishes, is_bare, joined, numbered
from segment.store.record import parse
from segment.store.transaction import replace_file

NAME = ".classes.json"

Colours = dict[str, int]  # each class's place in the palette, in the order of the classes


def read_classes(folder: Path) -> Colours:
    """A folder's classes. There are none if its list is missing or damaged."""
    with suppress(OSError, TypeError, KeyError, ValueError, OverflowError):
        listed = parse((folder / NAME).read_bytes())["classes"]
        return {str(each["name"]): abs(int(each["colour"])) for each in listed}
    return {}


def read_numbers(folder: Path) -> dict[str, int]:
    """The numbers that a folder's classes have been given."""
    with suppress(OSError, TypeError, KeyError, ValueError, OverflowError):
        listed = parse((folder / NAME).read_bytes())["classes"]
        given = (each for each in listed if "number" in each)
        return {str(each["name"]): abs(int(each["number"])) for each in given}
    return {}


def settled_numbers(folder: Path | None, wishes: Iterable[Wishes]) -> dict[str, int]:
    """The numbers of a folder's classes and of some more, which from now on keep theirs."""
    return ClassList(folder).number(joined(wishes))


def numbers_in(folder: Path | None) -> dict[str, int]:
    """The numbers that a folder's classes have, or would be given now. It changes nothing."""
    return numbered(_unnumbered(read_classes(folder)), read_numbers(folder)) if folder else {}


def _is_listed(name: str, number: int | None) -> bool:
    """Whether a class needs the list to keep its number."""
    return not is_bare(name, number) and (name, number) != (BACKGROUND, 0)


def _unnumbered(names: Iterable[str]) -> Wishes:
    """Listed classes, less those that may go by their number, which only a result can tell."""
    return dict.fromkeys(name for name in names if not name.isdecimal())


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
        self._numbers: dict[str, int] = {}
        self.revision, self.failure = 0, ""

    @property
    def numbers(self) -> dict[str, int]:
        """The numbers that its classes have been given."""
        return (read_numbers(self._folder) if self._folder else {}) | self._numbers

    def number(self, wishes: Wishes) -> dict[str, int]:
        """List some classes, and give every class that has no number one for good.

        That is its wish if it is free, and else the lowest free number. Returns them all.
        """
        with self._lock:
            named = [name for name, wish in wishes.items() if _is_listed(name, wish)]
            self.add(named)
            given = self.numbers
            numbers = numbered({**_unnumbered(self._latest()), **wishes}, given)
            new = {name: numbers[name] for name in numbers.keys() - given.keys()}
            if new := {name: at for name, at in new.items() if _is_listed(name, wishes.get(name))}:
                self._numbers |= new
                self._keep(self._latest())
            return numbers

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
            self._numbers.pop(name, None)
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
        numbers = self.numbers
        listed = [
            {"name": name, "colour": colour}
            | ({"number": numbers[name]} if name in numbers else {})
            for name, colour in colours.items()
        ]
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            replace_file(self._folder / NAME, json.dumps({"classes": listed}, indent=2) + "\n")
        except OSError as error:
            self.failure = str(error.strerror)
