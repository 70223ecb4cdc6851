"""What a model learns from, and what a fit gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from segment._runtime.arrays import Array
from segment.image.source import Image

UNMARKED = -1  # in an example of objects, a pixel that may be object or background

Progress = Callable[[str, int, int], None]  # takes a stage's name, its steps done, and their total


@dataclass(frozen=True, eq=False)
class Example:
    """An image, and what a person marked in it.

    Attributes
    ----------
    image : Image
    labels : array
        For classes, each pixel's class number, with 0 unmarked. For objects, each pixel's object,
        with 0 for background and `UNMARKED` where neither is known.
    name : str
        What messages call the example.
    objects : array or None
        If the classes are those of counted objects, each pixel's object, with 0 for background.
    """

    image: Image
    labels: Array
    name: str = ""
    objects: Array | None = None


@dataclass(frozen=True)
class HeldOutScore:
    """How well the examples, or parts of them, were labelled by a fit that did not see them.

    Attributes
    ----------
    measure : str
        The score's name, such as "mean IoU".
    before, after : float
        Without the model and with it.
    held_out : str
        What was held out, in words, such as "each of 3 examples in turn".
    """

    measure: str
    before: float
    after: float
    held_out: str


@dataclass(frozen=True, eq=False)
class Fit:
    """What was learned: arrays, settings that JSON can hold, and a score if one was asked for."""

    weights: Mapping[str, Array]
    settings: Mapping[str, Any]
    score: HeldOutScore | None = None
