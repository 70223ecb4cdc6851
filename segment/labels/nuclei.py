"""The labels of cells, seen only within their nuclei."""

from dataclasses import dataclass

from segment._runtime.arrays import Array
from segment.image.runs import Runs
from segment.image.windows import Window
from segment.labels.base import LabelMap


@dataclass(frozen=True, eq=False)
class NuclearLabels(LabelMap):
    """Each of the `cells` where the `mask` of all nuclei is above zero, and so through any edit.

    Its `ids` are the cells', of which one that was drawn by hand may have no nucleus.
    """

    cells: LabelMap
    mask: LabelMap

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape

    @property
    def ids(self) -> Array:
        return self.cells.ids

    def read(self, window: Window = ()) -> Array:
        return self.cells.read(window) * (self.mask.read(window) > 0)

    def merged(self, labels: tuple[int, ...], into: int) -> "NuclearLabels":
        return NuclearLabels(self.cells.merged(labels, into), self.mask)

    def repainted(self, patch: Runs) -> "NuclearLabels":
        return NuclearLabels(self.cells.repainted(patch), self.mask.repainted(patch))

    def blocks(self) -> list[Window]:
        return self.cells.blocks()

    def ids_near(self, window: Window) -> Array:
        return self.cells.ids_near(window)
