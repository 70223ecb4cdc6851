"""A guess at a graph's eigenvectors, from those of the frame before."""

from dataclasses import dataclass

import numpy as np

from segment.graph.graph import Graph
from segment.superpixels.borders import cells_under


@dataclass(frozen=True, eq=False)
class Start:
    """The eigenvectors of a like image, and their rows on a grid of any fineness over this one."""

    vectors: np.ndarray
    rows: np.ndarray

    def on(self, graph: Graph) -> np.ndarray:
        pixels = np.flatnonzero(graph.nodes >= 0)
        place = np.empty(graph.n_nodes, np.intp)
        place[graph.nodes.take(pixels)] = pixels
        return self.vectors[self.rows.take(cells_under(place, graph.nodes.shape, self.rows.shape))]
