"""The partition stage of the "objects" recipe, in which the eigenvalues decide the count."""

import numpy as np

from segment._runtime.arrays import Array
from segment.graph.image_graph import ImageGraph, ObjectGraph
from segment.objects.basins import SPECK
from segment.objects.spectrum import embed_components
from segment.partition.discretize import discretize
from segment.partition.flat import FlatPartition
from segment.partition.stages import PartitionStage
from segment.spectral.spectrum import Spectrum

LEAST_CERTAINTY = 0.75  # an object's mean chance of foreground


def is_object(area: Array, certainty: Array) -> Array:
    """Tell objects from specks and doubtful patches, by areas as shares of the usual object's."""
    return (area > SPECK) & (certainty > LEAST_CERTAINTY)


class CountingCut(PartitionStage):
    """Gives each component of the foreground as many objects as it has low eigenvalues.

    The cluster −1 is the background. If the count is given, that is the components with no
    eigenvector. If not, it is the specks and the doubtful objects.
    """

    kind = "objects"

    def embed(self, image_graph: ObjectGraph, count: int, start: Array | None = None) -> Spectrum:
        return embed_components(image_graph.graph, image_graph.ceiling, count, self.laplacian)

    def choose_count(self, image_graph: ImageGraph, spectrum: Spectrum, count: int) -> int:
        return count

    def discretize(self, spectrum: Spectrum, count: int) -> Array:
        clusters = np.full(spectrum.graph.n_nodes, -1)
        if spectrum.parts:
            kept = np.concatenate([part.nodes for part in spectrum.parts])
            found = discretize(spectrum, len(spectrum.values), method=self.method, rng=self.seed)
            clusters[kept] = found[kept]
        return clusters

    def merge(
        self, image_graph: ObjectGraph, spectrum: Spectrum, clusters: Array, count: int
    ) -> FlatPartition:
        if spectrum.parts and not count:
            areas, chances = image_graph.rag.area, image_graph.descriptors[:, 0]
            area = np.bincount(clusters, areas)
            certainty = np.bincount(clusters, areas * chances) / area
            is_kept = is_object(area, certainty)
            clusters = np.where(is_kept, np.cumsum(is_kept) - 1, -1)[clusters]
        return FlatPartition(image_graph, clusters)
