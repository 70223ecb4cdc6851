"""The graph with a node for each superpixel."""

import math
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from segment._runtime.arrays import count_labels
from segment._runtime.threads import together
from segment.cues.base import Cues, Maps
from segment.cues.intensity import Intensity
from segment.errors import check_count, check_positive
from segment.graph.builder import GraphBuilder
from segment.graph.graph import Graph, symmetric
from segment.graph.image_graph import SuperpixelGraph
from segment.image.source import Image
from segment.image.view import View, view_of
from segment.superpixels.borders import border_means, region_means
from segment.superpixels.flood import superpixels
from segment.superpixels.rag import RAG
from segment.superpixels.upsample import upsample

DEFAULT_COUNT = {2: 900, 3: 3000}
LEAST_AREA = 9
# Superpixels for each segment asked for: the fewest that will do, and how many are made if not.
FEWEST_PER_SEGMENT, PER_SEGMENT = 2, 4


@dataclass(frozen=True)
class Superpixels(GraphBuilder):
    """The graph that joins touching superpixels.

    The weight is border length × the cues' affinity × exp(−‖Xi − Xj‖² / σX²). Each node also has
    a loop that weighs its area, as the pixels within it would in a pixel graph.

    Parameters
    ----------
    cues : Intensity, Photo, Deep, Features, or your own cues
        What tells how unlike two superpixels are.
    count : int, optional
        The least number of superpixels. It doubles when very many segments are asked for.
    sigma_position : float
        σX, in widths of a superpixel.
    """

    cues: Cues = field(default_factory=Intensity)
    count: int | None = None
    sigma_position: float = 4.0

    has_borders: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_positive(self.sigma_position, "sigma_position")
        if self.count is not None:
            check_count(self.count, "the number of superpixels")

    @property
    def superpixels(self) -> "Superpixels":
        """This builder itself, as its nodes are the superpixels."""
        return self

    def suited_to(self, image: Image) -> "Superpixels":
        return replace(self, cues=self.cues.suited_to(image))

    def min_nodes(self, axes: int, n_pixels: int, n_segments: int) -> int:
        # It moves in steps, so that near counts share a graph.
        usual = min(DEFAULT_COUNT.get(axes, DEFAULT_COUNT[3]), max(n_pixels // LEAST_AREA, 256))
        count = self.count or usual
        if FEWEST_PER_SEGMENT * n_segments <= count or count >= n_pixels:
            return count
        return count << math.ceil(math.log2(PER_SEGMENT * n_segments / count))

    def build(self, image: Image, n_segments: int = 1) -> SuperpixelGraph:
        count = self.min_nodes(len(image.shape), image.n_pixels, n_segments)
        view, full = view_of(image, least_pixels=4 * LEAST_AREA * count)
        return self.join(*describe(view, full, self.cues.measure(view), count), view.steps)

    def join(
        self, nodes: np.ndarray, sizes: np.ndarray, rag: RAG, steps: np.ndarray
    ) -> SuperpixelGraph:
        """Weigh the borders of superpixels whose cues are already measured.

        Parameters
        ----------
        nodes, sizes, rag
            As `describe` returns them.
        steps : array
            The spacing, in units of the finest axis.

        Returns
        -------
        SuperpixelGraph
        """
        affinity, rag = self.cues.weigh(rag)
        width = (rag.area.mean() * steps.prod()) ** (1 / len(steps))
        apart = np.linalg.norm(rag.difference(rag.position) * steps, axis=1) / width
        nearness = np.exp(-np.minimum(np.square(apart / self.sigma_position), 10))
        links = rag.length * affinity * nearness
        weights = symmetric(rag.pairs, links, len(rag), loops=rag.area)
        graph, subject = Graph(weights, nodes, sizes), rag.node_features.get("subject")
        return SuperpixelGraph(graph, self.cues.appearance(rag), rag, subject=subject)


def describe(
    view: View, full: np.ndarray, maps: Maps, count: int
) -> tuple[np.ndarray, np.ndarray, RAG]:
    """The superpixel of every pixel of the image, their sizes, and the cues' means over them."""
    image = view.image
    labels = superpixels(view, maps.elevation, count)
    coarse, origin = labels, np.arange(labels.max() + 1)
    if full.shape != view.levels.shape:
        mask = None if image.mask is None else image.mask[view.window]
        labels, origin = upsample(labels, view.levels, full, mask)
    return measured(view, maps, labels, coarse, origin)


def measured(
    view: View, maps: Maps, labels: np.ndarray, coarse: np.ndarray, origin: np.ndarray
) -> tuple[np.ndarray, np.ndarray, RAG]:
    """The same for full-size `labels`. Each takes its means from its `origin` in `coarse`."""
    image = view.image
    # Areas and lengths are in working pixels, so that a picture's size does not change its cut.
    scale = np.divide(view.shape, labels.shape)
    (position, inside), (pairs, length, along), sizes = together(
        lambda: region_means(coarse, maps.node_features),
        lambda: border_means(labels, scale.prod() / scale / view.steps, maps.edge_features),
        lambda: count_labels(labels, len(origin)),
    )
    position = position[origin] * np.divide(view.shape, coarse.shape, dtype=np.float32)
    inside = {name: means[origin] for name, means in inside.items()}
    margins = [
        (span.start, side - span.stop) for span, side in zip(view.window, image.shape, strict=True)
    ]
    nodes = np.pad(labels, margins, constant_values=-1) if np.any(margins) else labels
    return nodes, sizes, RAG(sizes * math.prod(scale), pairs, length, position, inside, along)
