"""The second stage of a recipe: from a graph to its partition, by eigenvectors and merging."""

from dataclasses import dataclass
from typing import Any, ClassVar

from segment._runtime.arrays import Array
from segment.graph.builder import GraphBuilder
from segment.graph.graph import contract
from segment.graph.image_graph import ImageGraph, SpatialGraph
from segment.partition.connect import connect, join_greedily
from segment.partition.count import region_count
from segment.partition.discretize import Method, as_method, discretize
from segment.partition.flat import FlatPartition
from segment.partition.merging import k_way, merge
from segment.partition.necks import with_necks
from segment.partition.nested import NestedPartition
from segment.partition.recursive import Recursive
from segment.spectral.eigengap import eigengap, eigengap_reach
from segment.spectral.embed import LARGE_TOLERANCE, embed
from segment.spectral.spectrum import Spectrum

Partition = NestedPartition | FlatPartition


@dataclass(frozen=True)
class PartitionStage:
    """Cuts straight to one count. Other stages override its steps, which `pipeline.solve` calls.

    With more `pieces` than the count, it cuts into those and joins them greedily, as Shi and
    Malik do. Everywhere, a `count` of 0 leaves the choice to the stage. Its `kind` is a key of
    `segment.support`, which says what it cannot do.
    """

    builder: GraphBuilder
    laplacian: str
    method: Method
    pieces: int
    seed: int

    kind: ClassVar[str] = "direct"
    tolerance: ClassVar[float] = LARGE_TOLERANCE

    def embed(self, image_graph: Any, count: int, start: Array | None = None) -> Spectrum:
        """The lowest eigenpairs, as many as the cut needs. `start` is a guess at them."""
        graph = image_graph.graph
        wanted = min(max(self.pieces, count or eigengap_reach(graph)), graph.n_nodes)
        options: dict[str, Any] = {"laplacian": self.laplacian, "tolerance": self.tolerance}
        return embed(graph, wanted, start=start, rng=self.seed, **options)

    def choose_count(self, image_graph: ImageGraph, spectrum: Spectrum, count: int) -> int:
        """The number of regions, or 0 if the discretiser will decide it."""
        if count or isinstance(as_method(self.method), Recursive):
            return min(count, image_graph.graph.n_nodes)
        if isinstance(image_graph, SpatialGraph):
            return max(region_count(image_graph, spectrum), spectrum.report.components)
        return eigengap(spectrum)

    def discretize(self, spectrum: Spectrum, count: int) -> Array:
        """Each node's cluster in the k-way cut."""
        first = count and min(max(count, self.pieces), spectrum.graph.n_nodes)
        return discretize(spectrum, first or None, method=self.method, rng=self.seed)

    def merge(self, image_graph: Any, spectrum: Spectrum, clusters: Array, count: int) -> Partition:
        """The partition that the clusters give, once they are joined into regions."""
        if isinstance(image_graph, SpatialGraph):
            count = count or max(int(clusters.max()) + 1, spectrum.report.components)
            clusters = connect(image_graph, clusters, count, self.seed)
        elif count and clusters.max() >= count:
            clusters, pairs = image_graph.fragments(clusters)
            totals = contract(image_graph.graph.weights, clusters).tocsr()
            clusters = join_greedily(totals, pairs, count)[clusters]
        return FlatPartition(image_graph.bare(), clusters)


class NestedCut(PartitionStage):
    """Cuts superpixels into a fixed number of pieces, and merges them into nested regions."""

    kind = "nested"
    tolerance = 1e-3  # on each eigenvalue, which is far finer than merging can tell

    def embed(self, image_graph: Any, count: int, start: Array | None = None) -> Spectrum:
        return super().embed(image_graph, self.pieces, start)

    def choose_count(self, image_graph: ImageGraph, spectrum: Spectrum, count: int) -> int:
        return len(spectrum.values)

    def discretize(self, spectrum: Spectrum, count: int) -> Array:
        # One start will do, as the pieces only guide the merging.
        return discretize(spectrum, count, method=self.method, starts=1, rng=self.seed)

    def merge(self, image_graph: Any, spectrum: Spectrum, clusters: Array, count: int) -> Partition:
        rag, cues = image_graph.rag, self.builder.superpixels.cues
        hierarchy = merge(rag, k_way(rag, spectrum, clusters), cues.strength, cues.contrast)
        level = cues.main_level(hierarchy.altitudes)
        if cues.judges_by in ("colour", "texture"):
            sees_texture = cues.judges_by == "texture"
            hierarchy = with_necks(hierarchy, rag, image_graph.graph.nodes, sees_texture, self.seed)
        return NestedPartition(image_graph.bare(), hierarchy, level)
