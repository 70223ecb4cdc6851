"""The first stage of a recipe: what turns an image into a graph."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from segment.graph.image_graph import ImageGraph
from segment.image.source import MAX_PIXELS, Image


class GraphBuilder(ABC):
    """The base of `Pixels`, `Superpixels`, `Alike` and `Objects`, which are frozen dataclasses.

    Attributes
    ----------
    has_borders : bool
        Whether its nodes are touching superpixels, which merge into nested regions.
    most_pixels : int
        The size to which the overview of a tiled image is reduced for it.
    own_stage : type or None
        The `PartitionStage` that its graphs need, if no other will do.
    superpixels : Superpixels or None
        The builder of the superpixels under its nodes, if there are any.
    """

    has_borders: ClassVar[bool] = False
    most_pixels: ClassVar[int] = MAX_PIXELS
    own_stage: ClassVar[Any] = None
    superpixels: Any = None

    @abstractmethod
    def build(self, image: Image, n_segments: int = 1) -> ImageGraph:
        """Build an image's graph.

        Parameters
        ----------
        image : Image
            From `read_image`.
        n_segments : int
            The number of segments that the graph must be fine enough for.

        Returns
        -------
        ImageGraph
            The `Graph`, with a descriptor of each node's appearance.
        """

    @abstractmethod
    def min_nodes(self, axes: int, n_pixels: int, n_segments: int) -> int:
        """The least number of nodes that `build` makes. Counts that agree in it share a graph.

        Parameters
        ----------
        axes, n_pixels : int
            The image's number of axes, and of pixels within its mask.
        n_segments : int

        Returns
        -------
        int
        """

    def suited_to(self, image: Image) -> "GraphBuilder":
        """Check that the builder can take an image, and adapt it to one that is too small.

        Parameters
        ----------
        image : Image

        Returns
        -------
        GraphBuilder
        """
        return self

    def fitted_to(self, image: Image) -> "GraphBuilder":
        """Fix what the builder estimates from an image, so that all tiles or frames agree.

        Parameters
        ----------
        image : Image
            A sample of the tiles or frames.

        Returns
        -------
        GraphBuilder
        """
        return self
