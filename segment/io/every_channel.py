"""Keeps the way back to all of an image's channels, when only some were chosen to be cut."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from segment.errors import InputError
from segment.image.source import Image, LazyImage, Origin, Source

Chosen = Image | LazyImage
Read = Callable[..., Chosen]


def with_every_channel(image: Chosen, given: Any, options: dict[str, Any], read: Read) -> Chosen:
    """Add the way to the channels that `read(given, **options)` left out of an image.

    A file is read again when they are wanted. An array is read now, as its owner may change it.
    """
    options = {name: value for name, value in options.items() if name != "channels"}
    if "colour" in options:  # which told of the chosen channels, in their order
        options["colour"] = False
    if image.kind == "tiles":
        options.setdefault("tile", 0)
    if image.origin.digest:
        return replace(image, every_channel=partial(_read_again, read, image.origin, options))
    try:
        return replace(image, every_channel=partial(replace, read(given, **options)))
    except InputError as error:
        return replace(image, every_channel=partial(_refuse, str(error)))


def _read_again(read: Read, origin: Origin, options: dict[str, Any]) -> Source:
    found = read(origin.path, **options)
    if (found.origin.digest, found.origin.companions) != (origin.digest, origin.companions):
        raise InputError(f"{origin.path} has changed since it was read")
    return found


def _refuse(cause: str) -> Source:
    raise InputError(cause)
