"""Graphs that join superpixels by how they look, wherever they lie and in whichever image."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from segment.cues.intensity import on_one_scale
from segment.errors import InputError
from segment.graph.graph import Graph
from segment.graph.neighbours import as_points
from segment.graph.points import Knn, Similarity, join_nearest
from segment.graph.superpixels import Superpixels
from segment.image import Image


@dataclass(frozen=True)
class Alike:
    """A point graph over the superpixels' appearance, so that a label can span separate places."""

    superpixels: Superpixels = field(default_factory=Superpixels)
    similarity: Similarity = field(default_factory=Knn)

    def build(self, image: Image, n_segments: int = 1) -> Graph:
        graph = self.build_joint([image], n_segments)
        return Graph(graph.weights, graph.nodes.reshape(image.shape), graph.appearance)

    def build_joint(self, images: Sequence[Image], n_segments: int = 1) -> Graph:
        """One graph whose `nodes` run through the pixels of each image in turn."""
        maps, looks = [], []
        for image in on_one_scale(images) if len(images) > 1 else images:
            graph = self.superpixels.build(image, n_segments)
            assert graph.appearance is not None
            maps.append(graph.nodes.reshape(-1))
            looks.append(graph.appearance)
        if len({look.shape[1] for look in looks}) > 1:
            raise InputError(
                "images that are cut together need the same channels, and must all "
                "be larger than 16×16 pixels"
            )
        points = as_points(np.concatenate(looks), self.similarity.metric)
        joined, anchors = self.similarity.over_distinct(points)
        joined = join_nearest(joined, anchors, 1)
        tables = np.split(joined.nodes, np.cumsum([len(look) for look in looks])[:-1])
        nodes = [
            np.append(table, -1).astype(np.int32)[each]
            for table, each in zip(tables, maps, strict=True)
        ]
        return Graph(joined.weights, np.concatenate(nodes), anchors)
