"""Gives classes their numbers. A class that has no name goes by its number, as in "3"."""

from collections.abc import Iterable, Mapping
from itertools import count

# For each class's name: the number that it has in a label file, a model or strokes, if any.
Wishes = Mapping[str, int | None]

BACKGROUND = "background"  # with the number 0, the class of the pixels that are in no region


def is_bare(name: str, number: int | None) -> bool:
    """Tell whether a class is known only by its number, and so is any class that has it."""
    return name == str(number)


def joined(wishes: Iterable[Wishes]) -> dict[str, int | None]:
    """Return the classes of several images, each with the first number that it has in any."""
    found: dict[str, int | None] = {}
    for each in wishes:
        found |= {name: number for name, number in each.items() if found.get(name) is None}
    return found


def numbered(wishes: Wishes, fixed: Mapping[str, int] = {}) -> dict[str, int]:
    """Return the `fixed` numbers, and for each other class its wish or else the lowest free one."""
    numbers = dict(fixed)
    for name, wish in wishes.items():
        taken = {number for other, number in numbers.items() if not is_bare(other, number)}
        if wish is not None and (is_bare(name, wish) or wish not in taken):
            numbers.setdefault(name, wish)
    for name in wishes:
        if name not in numbers:
            numbers[name] = next(each for each in count(1) if each not in numbers.values())
    return numbers


def by_number(numbers: Mapping[str, int]) -> dict[int, str]:
    """Return the name of each number, in ascending order."""
    names: dict[int, str] = {}
    for name, number in sorted(numbers.items(), key=lambda each: (each[1], is_bare(*each))):
        names.setdefault(number, name)
    return names
