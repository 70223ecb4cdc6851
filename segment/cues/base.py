"""What a set of cues must provide."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from segment.image.source import Image
from segment.image.view import View
from segment.superpixels.rag import RAG, KWay, Means


@dataclass(frozen=True, eq=False)
class Maps:
    """Cues over a view. The mappings hold (*grid, channels) arrays, on grids of any fineness.

    `elevation`, 0..1, is high where superpixels should meet. `inside` is averaged over each region,
    and `along` over each border.
    """

    elevation: np.ndarray
    node_features: Means
    edge_features: Means = field(default_factory=dict)


class Cues(Protocol):
    """One way to tell how unlike two places are."""

    def main_level(self, altitudes: np.ndarray) -> float:
        """The strength above which borders divide the main regions, given all merges' in order."""

    def suited_to(self, image: Image) -> "Cues":
        """These cues, or plainer ones where the image is too small for them."""

    def measure(self, view: View) -> Maps: ...

    def weigh(self, rag: RAG) -> tuple[np.ndarray, RAG]:
        """Each superpixel border's affinity, 0..1, and the regions with what `strength` needs."""

    def strength(self, rag: RAG, kway: KWay) -> np.ndarray:
        """For each border, 0..1."""

    def contrast(self, rag: RAG) -> np.ndarray:
        """For each border, 0..1, how plainly its smaller side stands out, however small it is."""

    def appearance(self, rag: RAG) -> np.ndarray:
        """A vector for each region, close for regions that look alike."""
