"""Graphs that join parts of images by how they look, wherever they lie."""

from dataclasses import dataclass, field, replace

import numpy as np

from segment.graph.builder import GraphBuilder
from segment.graph.graph import Graph
from segment.graph.image_graph import ImageGraph
from segment.graph.point_input import as_points
from segment.graph.points import Knn, Similarity, join_nearest
from segment.graph.superpixels import Superpixels
from segment.image.source import Image


@dataclass(frozen=True)
class Alike(GraphBuilder):
    """A point graph over the superpixels' appearance, so that a label can span separate places.

    Parameters
    ----------
    superpixels : Superpixels
        Its cues describe each superpixel by a vector.
    similarity : Knn, MutualKnn, Epsilon, Full or Nystrom
        The graph over those vectors.
    """

    superpixels: Superpixels = field(default_factory=Superpixels)
    similarity: Similarity = field(default_factory=Knn)

    def suited_to(self, image: Image) -> "Alike":
        return replace(self, superpixels=self.superpixels.suited_to(image))

    def min_nodes(self, axes: int, n_pixels: int, n_segments: int) -> int:
        return self.superpixels.min_nodes(axes, n_pixels, n_segments)

    def build(self, image: Image, n_segments: int = 1) -> ImageGraph:
        image_graph = self.superpixels.build(image, n_segments)
        descriptors = as_points(image_graph.descriptors)
        step = 1e-3 * np.abs(descriptors).max() or 1  # so that a flat area's superpixels coincide
        points = as_points(np.round(descriptors / step) * step, self.similarity.metric)
        joined, anchors = self.similarity.over_distinct(points)
        nodes = image_graph.graph.paint(joined.nodes.astype(np.int32), -1)
        return ImageGraph(Graph(join_nearest(joined, anchors, 1).weights, nodes), anchors)
