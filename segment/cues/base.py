"""The protocol that every set of cues implements."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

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
    node_features, edge_features : mapping of str to (..., channels) array
        Maps of any resolution, to be averaged over each region and along each border.
    """

    elevation: np.ndarray
    node_features: Means
    edge_features: Means = field(default_factory=dict)


class Cues(ABC):
    """A way to turn an image into affinities and boundary strengths between its regions.

    Your own cues subclass this or one of ours, or have the same methods.

    Attributes
    ----------
    level : float
        The boundary strength above which borders divide the main regions.
    judges_by : "features", "colour" or "texture"
        What the borders come from. Under the last two, which `Intensity` and `Photo` have, a
        nearly flat image loses the borders that those do not show. So a subclass that draws
        borders from other features must set "features".
    """

    level: float = 0.5
    judges_by: ClassVar[str] = "features"

    def main_level(self, altitudes: np.ndarray) -> float:
        """Choose the threshold that gives an image's main regions.

        Parameters
        ----------
        altitudes : array
            The strength of every merge, ascending.

        Returns
        -------
        float
        """
        return self.level

    def suited_to(self, image: Image) -> "Cues":
        """Check that the cues can take an image.

        Parameters
        ----------
        image : Image

        Returns
        -------
        Cues
            These, or simpler ones if the image is too small for them.
        """
        return self

    @abstractmethod
    def measure(self, view: View) -> Maps:
        """Compute the dense cue maps of an image.

        Parameters
        ----------
        view : View
            The image at its working size.

        Returns
        -------
        Maps
        """

    @abstractmethod
    def weigh(self, rag: RAG) -> tuple[np.ndarray, RAG]:
        """Compute the graph's affinities.

        Parameters
        ----------
        rag : RAG
            The regions and their borders, with the mean of each of the cues' maps.

        Returns
        -------
        affinities : (edges,) array
            From 0 to 1.
        rag : RAG
            With any more features that `strength` needs.
        """

    @abstractmethod
    def strength(self, rag: RAG, kway: KWay) -> np.ndarray:
        """Compute the boundary strengths by which regions are merged.

        Parameters
        ----------
        rag : RAG
            The regions and their borders, with the mean of each of the cues' maps.
        kway : KWay
            What the k-way cut says of them.

        Returns
        -------
        (edges,) array
            From 0 to 1.
        """

    @abstractmethod
    def contrast(self, rag: RAG) -> np.ndarray:
        """Measure how far each edge's smaller region stands out, whatever its size.

        Parameters
        ----------
        rag : RAG
            The regions and their borders, with the mean of each of the cues' maps.

        Returns
        -------
        (edges,) array
            From 0 to 1.
        """

    @abstractmethod
    def appearance(self, rag: RAG) -> np.ndarray:
        """Describe each region by a vector, which is close for regions that look alike.

        Parameters
        ----------
        rag : RAG
            The regions and their borders, with the mean of each of the cues' maps.

        Returns
        -------
        (regions, any) array
        """
