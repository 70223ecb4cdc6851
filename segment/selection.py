"""Which labels are wanted of a solved image, and the edits made to them. All is plain data."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from segment.errors import InputError, check_count
from segment.image.runs import Runs


@dataclass(frozen=True)
class Count:
    """So many regions; 0 asks for the main ones."""

    count: int = 0


@dataclass(frozen=True)
class Level:
    """The regions whose borders are stronger than this."""

    level: float


@dataclass(frozen=True)
class Scribbles:
    strokes: Runs


@dataclass(frozen=True)
class Given:
    """Labels that cannot be derived from the image alone. `shared` ones are of a joint cut.

    `count` is how many there are, in all the images that share them.
    """

    labels: Runs
    count: int
    shared: bool = False


Request = Count | Level | Scribbles | Given


@dataclass(frozen=True)
class Merge:
    """These regions take the label `into`, which is 0 to clear them."""

    labels: tuple[int, ...]
    into: int

    def rename(self, labels: np.ndarray) -> np.ndarray:
        return np.where(np.isin(labels, self.labels), np.int32(self.into), labels)


@dataclass(frozen=True)
class Split:
    """The smaller side of the region `label` becomes `fresh`."""

    label: int
    fresh: int


@dataclass(frozen=True)
class Correct:
    strokes: Runs


@dataclass(frozen=True)
class Repaint:
    """Exactly these pixels take these labels. −1 leaves a pixel as it is."""

    labels: Runs


@dataclass(frozen=True)
class Recut:
    """The hierarchy's regions at `count`, around the background and the regions that are `kept`."""

    count: int
    kept: tuple[int, ...]


@dataclass(frozen=True)
class Classify:
    """These regions are of the class `name`, or of none if that is empty."""

    labels: tuple[int, ...]
    name: str


@dataclass(frozen=True)
class Hints:
    """Where a cut-out's subject is: (row, column) points, a box, and strokes. The last holds."""

    inside: tuple[tuple[int, int], ...] = ()
    outside: tuple[tuple[int, int], ...] = ()
    box: tuple[int, ...] | None = None
    strokes: Runs | None = None


Edit = Merge | Split | Correct | Repaint | Recut | Classify | Hints


@dataclass(frozen=True)
class Selection:
    request: Request
    edits: tuple[Edit, ...] = ()

    @property
    def is_shared(self) -> bool:
        return isinstance(self.request, Given) and self.request.shared

    @property
    def hints(self) -> Hints:
        return next((edit for edit in self.edits[::-1] if isinstance(edit, Hints)), Hints())

    @property
    def classes(self) -> dict[int, str]:
        """A merged region without a class takes one of its parts', and a split passes one on."""
        found: dict[int, str] = {}
        for edit in self.edits:
            if isinstance(edit, Classify):
                found |= dict.fromkeys(edit.labels, edit.name)
            elif isinstance(edit, Merge):
                names = [found.pop(label, "") for label in (edit.into, *edit.labels)]
                found[edit.into] = next(filter(None, names), "")
            elif isinstance(edit, Split):
                found[edit.fresh] = found.get(edit.label, "")
            elif isinstance(edit, Recut):
                found = {label: found.get(label, "") for label in edit.kept}
        return {label: name for label, name in found.items() if label and name}

    @property
    def worked_on(self) -> set[int]:
        """The labels of the regions that edits have made, changed or named."""
        found: set[int] = set()
        for edit in self.edits:
            match edit:
                case Merge(labels, into):
                    found = found - set(labels) | {into}
                case Split(label, fresh):
                    found |= {label, fresh}
                case Correct(marks) | Repaint(marks):
                    found |= set(marks.names().tolist())
                case Classify(labels):
                    found |= set(labels)
                case Recut(_, kept):
                    found = set(kept)
        return found - {0}

    def then(self, edit: Edit) -> "Selection":
        return Selection(self.request, (*self.edits, edit))


def as_request(
    n_segments: int | None, level: float | None, strokes: np.ndarray | None, n_pixels: int
) -> Request:
    """The checked request that a caller's arguments make."""
    if level is not None:
        if n_segments is not None or strokes is not None:
            raise InputError("give a level, or else a count or scribbles, not both")
        if isinstance(level, bool) or not isinstance(level, Real) or not 0 <= float(level) <= 1:
            raise InputError(f"level must be from 0 to 1, not {level!r}")
        return Level(float(level))
    if strokes is not None:
        return Scribbles(Runs.of(strokes))
    if n_segments is None:
        return Count()
    return Count(check_count(n_segments, "k (n_segments)", n_pixels, "pixels"))
