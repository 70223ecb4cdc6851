"""Discretises a spectral embedding into one cluster label for each node."""

import numpy as np

from segment._runtime.blas import serial_blas
from segment._runtime.seeds import Seed, as_seed
from segment.choices import METHODS
from segment.errors import InputError, check_choice, check_count
from segment.partition import rotation
from segment.partition.recursive import Recursive
from segment.spectral.eigengap import eigengap
from segment.spectral.spectrum import Spectrum

Method = str | Recursive


def as_method(method: Method) -> Method:
    """Check a discretisation method, and turn "recursive" into a `Recursive`."""
    if not isinstance(method, Recursive):
        check_choice(method, METHODS, "method")
    return Recursive() if method == "recursive" else method


def discretize(
    spectrum: Spectrum,
    n_clusters: int | None = None,
    *,
    method: Method = "axis_align",
    starts: int | None = None,
    rng: Seed = 0,
) -> np.ndarray:
    """Turn a graph's eigenvectors into a cluster label for each node.

    Parameters
    ----------
    spectrum : Spectrum
        From `embed`, with at least `n_clusters` eigenvectors unless the method is recursive.
    n_clusters : int, optional
        By default the eigengap's estimate, or where the recursive cut stops.
    method : {"axis_align", "quick_kway", "kmeans", "qr", "recursive"} or Recursive
        Yu and Shi's rotation, spherical k-means, k-means, a column-pivoted QR factorisation, or
        Shi and Malik's recursive two-way cut.
    starts : int, optional
        For the methods that keep the best of several: by default 3 for "axis_align", and 5 for
        "kmeans".
    rng : int, Generator or None
        The seed of the random starts.

    Returns
    -------
    (n_nodes,) int array
        Labels that use each of 0..n_clusters−1.

    Notes
    -----
    Each component of the graph is cut on its own, into as many clusters as it has eigenvalues
    among the lowest `n_clusters`. If there are more components than that, the smallest share the
    last label.

    References
    ----------
    Yu and Shi, "Multiclass spectral clustering", ICCV, 2003.

    Damle, Minden and Ying, "Simple, direct and efficient multi-way spectral clustering",
    Information and Inference, 2019.

    Examples
    --------
    >>> import segment
    >>> cliques = np.kron(np.eye(2), np.ones((3, 3))) + 0.01
    >>> labels = segment.discretize(segment.embed(cliques, 2), 2)
    >>> labels == labels[0]
    array([ True,  True,  True, False, False, False])
    """
    if not isinstance(spectrum, Spectrum):
        raise InputError("discretize takes the Spectrum that embed returns")
    method = as_method(method)
    seed = as_seed(rng)
    graph = spectrum.graph
    if starts is not None:
        check_count(starts, "starts")
    if n_clusters is not None:
        check_count(n_clusters, "n_clusters", graph.n_nodes, "nodes")
    if isinstance(method, Recursive):
        return method.cut(graph, n_clusters, spectrum.laplacian, seed)
    count = check_count(
        n_clusters or eigengap(spectrum),
        "n_clusters",
        len(spectrum.values),
        "eigenvectors in the spectrum",
    )
    labels, used = np.full(graph.n_nodes, count - 1), 0
    with serial_blas():
        for part in spectrum.parts[:count]:
            vectors = part.vectors[:, : np.count_nonzero(part.columns < count)]
            labels[part.nodes] = used + _cluster(
                vectors, graph.sizes[part.nodes], method, spectrum.laplacian, starts, seed
            )
            used += vectors.shape[1]
    return labels


def _cluster(
    vectors: np.ndarray,
    sizes: np.ndarray,
    method: str,
    laplacian: str,
    starts: int | None,
    seed: int,
) -> np.ndarray:
    n, count = vectors.shape
    if count in (1, n):
        return np.arange(n) % count
    if method == "qr":
        return rotation.pivoted_qr(rotation.unit_rows(vectors))
    if method == "kmeans":  # Ng, Jordan and Weiss normalise the rows; the other two do not
        rows = rotation.unit_rows(vectors) if laplacian == "symmetric" else vectors
        return rotation.kmeans(
            rows, count, sizes, starts=starts or rotation.KMEANS_STARTS, rng=seed
        )
    if method == "quick_kway":
        return rotation.quick_kway(vectors, sizes, rng=seed).labels
    return rotation.axis_align(
        vectors, sizes, starts=starts or rotation.ALIGN_STARTS, rng=seed
    ).labels
