"""The numbers and names of an image's channels."""

import re

from segment.errors import InputError, warn
from segment.image.source import Image, Source

COLOURS = ("red", "green", "blue")
TAKEN = ("x", "y", "z")  # as max_x is a column of the table already


def numbered_names(image: Image) -> list[str]:
    """Return each channel's name by its colour or number, whatever its file calls it."""
    count = image.pixels.shape[-1]
    if image.colour:
        return list(COLOURS)
    return ["intensity"] if count == 1 else _by_number(image)


def channel_names(image: Image) -> list[str]:
    """Return the name that each channel has in the table's columns."""
    names = [as_word(name) for name in image.channel_names]
    if image.colour or not any(names):
        return numbered_names(image)
    numbered = _by_number(image)

    def is_clear(name: str, number: str) -> bool:
        is_anothers = name != number and re.fullmatch(r"channel_\d+", name)
        return bool(name) and names.count(name) == 1 and name not in TAKEN and not is_anothers

    return [
        name if is_clear(name, number) else f"{number}_{name}".strip("_")
        for name, number in zip(names, numbered, strict=True)
    ]


def channel_numbers(image: Image) -> tuple[int, ...]:
    """Return the number that each channel has in its file or array."""
    return image.channels or tuple(range(image.pixels.shape[-1]))


def find_channel(image: Image, wanted: int | str) -> int:
    """Return the place among an image's channels of one that is given by its number or name."""
    count, names = image.pixels.shape[-1], channel_names(image)
    if isinstance(wanted, int):
        if wanted >= count:
            raise InputError(f"there is no channel {wanted}: it has {count}, from 0")
        return wanted
    for known in (image.channel_names, names):
        if (folded := [name.casefold() for name in known]).count(wanted.casefold()) == 1:
            return folded.index(wanted.casefold())
    raise InputError(f"there is no channel {wanted!r}: it has {', '.join(names)}")


def to_measure(source: Source) -> Source:
    """Return a source with all its channels or, with a warning, those that can still be had."""
    try:
        return source.with_every_channel()
    except InputError as error:
        warn(f"only the chosen channels are measured, as the others cannot be read: {error}")
        return source


def as_word(text: str) -> str:
    """Return text as a part of a column's name."""
    return re.sub(r"\W+", "_", text).strip("_")


def _by_number(image: Image) -> list[str]:
    return [f"channel_{number}" for number in channel_numbers(image)]
