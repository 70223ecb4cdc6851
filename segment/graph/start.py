"""A warm start for a video frame's eigensolver, from the previous frame's eigenvectors."""

from dataclasses import dataclass

import numpy as np

from segment.graph.graph import Graph
from segment.superpixels.borders import cells_under


@dataclass(frozen=True, eq=False)
class Start:
    """A similar image's eigenvectors, and a map of any resolution of their `rows` on this one."""

    vectors: np.ndarray
    rows: np.ndarray

    def on(self, graph: Graph) -> np.ndarray:
        """Sample the eigenvectors at one pixel of each of a graph's nodes."""
        pixels = np.flatnonzero(graph.nodes >= 0)
        place = np.empty(graph.n_nodes, np.intp)
        place[graph.nodes.take(pixels)] = pixels
        return self.vectors[self.rows.take(cells_under(place, graph.nodes.shape, self.rows.shape))]
