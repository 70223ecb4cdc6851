"""The partition of a field of objects, from the eigenvalues of each component of its foreground."""

import numpy as np

from segment.graph.image_graph import ObjectGraph
from segment.objects.basins import SPECK
from segment.partition.discretize import Method, discretize
from segment.partition.flat import FlatPartition
from segment.spectral.spectrum import Spectrum

LEAST_CERTAINTY = 0.75  # an object's mean chance of foreground


def cut_objects(
    image_graph: ObjectGraph, spectrum: Spectrum, is_counted: bool, method: Method, seed: int
) -> FlatPartition:
    """A cluster for each eigenvector, or −1 for the background.

    If the count was given, components that have no eigenvector are background. If not, specks and
    doubtful objects are.
    """
    clusters = np.full(image_graph.graph.n_nodes, -1)
    if not spectrum.parts:
        return FlatPartition(image_graph, clusters)
    kept = np.concatenate([part.nodes for part in spectrum.parts])
    clusters[kept] = discretize(spectrum, len(spectrum.values), method=method, rng=seed)[kept]
    if not is_counted:
        own = image_graph.rag.area
        area = np.bincount(clusters, own)
        certainty = np.bincount(clusters, own * image_graph.descriptors[:, 0]) / area
        is_object = (area > SPECK) & (certainty > LEAST_CERTAINTY)
        clusters = np.where(is_object, np.cumsum(is_object) - 1, -1)[clusters]
    return FlatPartition(image_graph, clusters)
