"""Which labels are wanted of an image, and the edits made to them since. All is plain data."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from segment.assay.steps import Assay
from segment.image.runs import Runs
from segment.labels.base import LabelMap
from segment.labels.nodes import NodeLabels
from segment.partition.correct import correct
from segment.partition.split import split
from segment.partition.stages import Partition

Classes = dict[int, str]


@dataclass(frozen=True)
class Count:
    """A request for so many regions, or with 0 for the image's main ones."""

    count: int = 0


@dataclass(frozen=True)
class Level:
    """A request for the regions whose borders are stronger than `level`."""

    level: float


@dataclass(frozen=True)
class Scribbles:
    """A request for the labels that strokes spread."""

    strokes: Runs


@dataclass(frozen=True)
class Given:
    """Labels that cannot be derived from the image alone: a frame's, a file's or a joint cut's.

    `count` is the highest number in use, here or elsewhere. Those of a joint cut are `shared`.
    """

    count: int
    shared: bool = False


Request = Count | Level | Scribbles | Given


class Edit:
    """A change that a person made. Each method does nothing unless an edit overrides it."""

    def apply(self, labels: LabelMap) -> LabelMap:
        """The labels after the edit."""
        return labels

    def update(self, classes: Classes, edited: set[int]) -> None:
        """Bring the regions' classes, and the set of regions that were worked on, up to date."""


class GraphEdit(Edit, ABC):
    """An edit whose outcome the graph decides. `editing.edited` resolves it."""

    parent = 0  # the region whose class the new ones take, if any

    @abstractmethod
    def resolve(self, partition: Any, labels: NodeLabels, seed: int) -> NodeLabels:
        """The labels after the edit."""


@dataclass(frozen=True)
class Merge(Edit):
    """The regions `labels` take the label `into`, which is 0 to clear them."""

    labels: tuple[int, ...]
    into: int

    def apply(self, labels: LabelMap) -> LabelMap:
        return labels.merged(self.labels, self.into)

    def update(self, classes: Classes, edited: set[int]) -> None:
        names = [classes.pop(label, "") for label in (self.into, *self.labels)]
        classes[self.into] = next(filter(None, names), "")
        edited.difference_update(self.labels)
        edited.add(self.into)


@dataclass(frozen=True)
class Repaint(Edit):
    """Pixels take the labels of a patch, in which −1 leaves a pixel as it is.

    If it splits a `parent` region, the new labels take that region's class.
    """

    labels: Runs
    parent: int = 0

    def apply(self, labels: LabelMap) -> LabelMap:
        return labels.repainted(self.labels)

    def update(self, classes: Classes, edited: set[int]) -> None:
        painted = self.labels.ids().tolist()
        if self.parent:
            classes.update(dict.fromkeys(painted, classes.get(self.parent, "")))
        edited.update(painted, [self.parent])


@dataclass(frozen=True)
class AddCell(Repaint):
    """A repaint that makes a cell, with the patch that marks its `nucleus`."""

    nucleus: Runs = field(kw_only=True)


@dataclass(frozen=True)
class Classify(Edit):
    """The regions `labels` are of the class `name`, or of none if that is empty."""

    labels: tuple[int, ...]
    name: str

    def update(self, classes: Classes, edited: set[int]) -> None:
        classes.update(dict.fromkeys(self.labels, self.name))
        edited.update(self.labels)


@dataclass(frozen=True)
class Hints(Edit):
    """Where a cut-out's subject is: (row, column) points, a box, and strokes. The last holds."""

    inside: tuple[tuple[int, int], ...] = ()
    outside: tuple[tuple[int, int], ...] = ()
    box: tuple[int, ...] | None = None
    strokes: Runs | None = None


@dataclass(frozen=True)
class Split(GraphEdit):
    """The region `label` is divided, and its smaller side becomes `fresh`."""

    label: int
    fresh: int

    @property
    def parent(self) -> int:  # type: ignore[override]
        return self.label

    def resolve(self, partition: Partition, labels: NodeLabels, seed: int) -> NodeLabels:
        return split(partition, labels, self.label, self.fresh, seed)

    def update(self, classes: Classes, edited: set[int]) -> None:
        classes[self.fresh] = classes.get(self.label, "")
        edited.update([self.label, self.fresh])


@dataclass(frozen=True)
class Correct(GraphEdit):
    """Strokes take over parts of the regions that they touch."""

    strokes: Runs

    def resolve(self, partition: Partition, labels: NodeLabels, seed: int) -> NodeLabels:
        return correct(partition, labels, self.strokes)

    def update(self, classes: Classes, edited: set[int]) -> None:
        edited.update(self.strokes.ids().tolist())


@dataclass(frozen=True)
class Recut(GraphEdit):
    """The hierarchy's regions at `count` replace all but the background and the regions `kept`."""

    count: int
    kept: tuple[int, ...]

    def resolve(self, partition: Any, labels: NodeLabels, seed: int) -> NodeLabels:
        return labels.refilled(partition.hierarchy.cut(self.count), self.kept)

    def update(self, classes: Classes, edited: set[int]) -> None:
        for label in set(classes) - set(self.kept):
            del classes[label]
        edited.clear()
        edited.update(self.kept)


@dataclass(frozen=True)
class Selection:
    """A request, and the edits made to its labels.

    Attributes
    ----------
    fixed : int
        How many edits the earliest labels that were kept already hold.
    chose_recipe : bool
        Whether the caller left the recipe to be chosen, as a recut then does too.
    assay : Assay or None
        What was done to the objects that were found, before any edit.
    """

    request: Request
    edits: tuple[Edit, ...] = ()
    fixed: int = 0
    chose_recipe: bool = False
    assay: Assay | None = None

    @property
    def is_shared(self) -> bool:
        """Whether the labels are those of a joint cut."""
        return isinstance(self.request, Given) and self.request.shared

    @property
    def hints(self) -> Hints:
        return next((edit for edit in self.edits[::-1] if isinstance(edit, Hints)), Hints())

    @property
    def classes(self) -> Classes:
        """The class of each label that was given one, whether or not it still occurs."""
        return {label: name for label, name in self._outcome[0].items() if label and name}

    @property
    def worked_on(self) -> set[int]:
        """The labels of the regions that edits have made, changed or named."""
        return self._outcome[1] - {0}

    def then(self, edit: Edit) -> "Selection":
        return replace(self, edits=(*self.edits, edit))

    @cached_property
    def _outcome(self) -> tuple[Classes, set[int]]:
        outcome: tuple[Classes, set[int]] = {}, set()
        for edit in self.edits:
            edit.update(*outcome)
        return outcome
