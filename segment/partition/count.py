"""Estimates an image's number of regions from its spectrum, where there is no hierarchy."""

import numpy as np

from segment.graph.image_graph import SpatialGraph
from segment.spectral.eigengap import eigengap
from segment.spectral.spectrum import Spectrum

FAR_BELOW = 0.25


def region_count(image_graph: SpatialGraph, spectrum: Spectrum) -> int:
    """Return the eigengap's estimate or, if there is no gap, count the very low eigenvalues.

    Photos seldom have a gap. Their edges push eigenvalues far below the Rayleigh quotient of a
    ramp across the image, which is close to λ₂ where there are no edges.
    """
    graph, count = spectrum.graph, eigengap(spectrum)
    if count > 1 or graph.n_nodes == 1:
        return count
    places, degrees = image_graph.places(), graph.weights.sum(axis=1)
    mass = np.ones(graph.n_nodes) if spectrum.laplacian == "unnormalized" else degrees
    ramps = places - np.average(places, axis=0, weights=mass)
    energy = np.sum(ramps * (degrees[:, None] * ramps - graph.weights @ ramps), axis=0)
    smoothest = np.min((energy + 1e-12 * mass.sum()) / (mass @ ramps**2 + 1e-24 * mass.sum()))
    return max(1, int(np.count_nonzero(spectrum.values < FAR_BELOW * smoothest)))
