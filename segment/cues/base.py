"""The protocol that every set of cues implements."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from segment.image.source import Image
from segment.image.view import View
from segment.superpixels.rag import RAG, KWay, Means


@dataclass(frozen=True, eq=False)
class Maps:
    """Dense cue maps of an image, from which its superpixels and their RAG are built.

    Attributes
    ----------
    elevation : array
        The watershed's surface, 0..1, high where superpixels should meet.
    node_features, edge_features : mapping of str to (*grid, channels) array
        Maps of any resolution, to be averaged over each region and along each border.
    """

    elevation: np.ndarray
    node_features: Means
    edge_features: Means = field(default_factory=dict)


class Cues(Protocol):
    """A way to turn an image into affinities and boundary strengths between its regions."""

    def main_level(self, altitudes: np.ndarray) -> float:
        """Return the threshold that gives the main regions, from the ascending merge altitudes."""

    def suited_to(self, image: Image) -> "Cues":
        """Return the cues to use on an image: these, or simpler ones if it is too small."""

    def measure(self, view: View) -> Maps:
        """Compute the dense cue maps of a view."""

    def weigh(self, rag: RAG) -> tuple[np.ndarray, RAG]:
        """Return each edge's affinity, 0..1, and the RAG with the features `strength` needs."""

    def strength(self, rag: RAG, kway: KWay) -> np.ndarray:
        """Return each edge's boundary strength, 0..1, by which regions are merged."""

    def contrast(self, rag: RAG) -> np.ndarray:
        """Return how far each edge's smaller region stands out, 0..1, whatever its size."""

    def appearance(self, rag: RAG) -> np.ndarray:
        """Return a descriptor for each region, close for regions that look alike."""
