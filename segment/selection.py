"""Which labels are wanted of an image, and the edits made to them since. All is plain data."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from segment._runtime.arrays import Array
from segment.assay.steps import Assay
from segment.image.runs import Runs
from segment.image.windows import Window, between, whole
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
    """A request for the labels that strokes spread. `names` pairs labels with their classes."""

    strokes: Runs
    names: tuple[tuple[int, str], ...] = ()


@dataclass(frozen=True)
class Given:
    """Labels that cannot be derived from the image alone: a frame's, a file's or a joint cut's.

    `count` is the highest number in use, here or elsewhere. Those of a joint cut are `shared`,
    among the results that have the same `cut`. `numbers` pairs the classes of a file with theirs,
    and its `crowds` are the labels that each stand for many objects.
    """

    count: int
    shared: bool = False
    cut: str = ""
    numbers: tuple[tuple[str, int], ...] = ()
    crowds: tuple[int, ...] = ()


Request = Count | Level | Scribbles | Given


@dataclass(frozen=True, eq=False)
class Prediction:
    """The classes that regions have before any edit. No person gave them in this image.

    Attributes
    ----------
    labels, places : int array
        Regions, and the place of each one's class in `names`, from 1.
    names : tuple of str
    numbers : tuple of int
        Of all the classes, also of those that no region has.
    model : str
        The digest of the model, or "" for the names that joint labels got in other images.
    confidence : float or None
    is_doubtful : bool
    """

    labels: Array
    places: Array
    names: tuple[str, ...]
    numbers: tuple[int, ...]
    model: str = ""
    confidence: float | None = None
    is_doubtful: bool = False

    @cached_property
    def classes(self) -> Classes:
        pairs = zip(self.labels.tolist(), self.places.tolist(), strict=True)
        return {label: self.names[place - 1] for label, place in pairs}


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
            inherited = classes.get(self.parent, "")
            classes.update({label: classes.get(label) or inherited for label in painted})
        edited.update(painted, [self.parent])


@dataclass(frozen=True)
class AddCell(Repaint):
    """A repaint that makes a cell, with the patch that marks its `nucleus`."""

    nucleus: Runs = field(kw_only=True)


@dataclass(frozen=True)
class Keep(Repaint):
    """A repaint that brings back a person's regions over a new prediction. It corrects nothing."""


@dataclass(frozen=True)
class Confirm(Edit):
    """A person found all to be right, or all in a `box`: its first corner, and then its last.

    `model` is the digest of the one whose predictions were there to see, if any were.
    """

    box: tuple[int, ...] | None = None
    model: str = ""

    def window(self, shape: tuple[int, ...]) -> Window:
        return between(self.box[: len(shape)], self.box[len(shape) :]) if self.box else whole(shape)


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
        classes[self.fresh] = classes.get(self.fresh) or classes.get(self.label, "")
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
    prediction : Prediction or None
    """

    request: Request
    edits: tuple[Edit, ...] = ()
    fixed: int = 0
    chose_recipe: bool = False
    assay: Assay | None = None
    prediction: Prediction | None = None

    @property
    def is_shared(self) -> bool:
        """Whether the labels are those of a joint cut."""
        return isinstance(self.request, Given) and self.request.shared

    @property
    def crowds(self) -> tuple[int, ...]:
        """The imported labels that each stand for many objects."""
        return self.request.crowds if isinstance(self.request, Given) else ()

    @property
    def hints(self) -> Hints:
        return next((edit for edit in self.edits[::-1] if isinstance(edit, Hints)), Hints())

    @property
    def classes(self) -> Classes:
        """The class of each label that has one, whether or not it still occurs."""
        return self._outcome[0]

    @cached_property
    def named(self) -> Classes:
        """Those of `classes` that a person gave, and that were not predicted."""
        own = self._after_edits({})[0]
        return {label: name for label, name in own.items() if self.classes.get(label) == name}

    @property
    def first_classes(self) -> Classes:
        """The classes before any edit."""
        strokes = dict(self.request.names) if isinstance(self.request, Scribbles) else {}
        return strokes | (self.prediction.classes if self.prediction else {})

    def label_numbers(self, ids: Array) -> dict[int, int]:
        """If labels are classes, as those of strokes and joint cuts are, each of these regions'.

        A part that was split off a region has that region's number.
        """
        if not (self.is_shared or isinstance(self.request, Scribbles)):
            return {}
        first = {label: str(label) for label in ids.tolist()}
        for edit in self.edits:
            if parent := getattr(edit, "parent", 0):
                own = {parent: first.get(parent, str(parent))}
                edit.update(own, set())
                first |= own
            elif isinstance(edit, Recut):
                first = {label: name for label, name in first.items() if label in edit.kept}
        return {label: int(first[label]) for label in ids.tolist() if label in first}

    @property
    def worked_on(self) -> set[int]:
        """The labels of the regions that edits have made, changed or named."""
        return self._outcome[1] - {0}

    def then(self, edit: Edit) -> "Selection":
        return replace(self, edits=(*self.edits, edit))

    @cached_property
    def _outcome(self) -> tuple[Classes, set[int]]:
        return self._after_edits(self.first_classes)

    def _after_edits(self, classes: Classes) -> tuple[Classes, set[int]]:
        edited: set[int] = set()
        for edit in self.edits:
            edit.update(classes, edited)
        return {label: name for label, name in classes.items() if label and name}, edited
