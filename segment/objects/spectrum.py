"""The spectrum of a graph of many small components, by batched dense solves."""

import time

import numpy as np

from segment._runtime.arrays import Array
from segment.graph.graph import Graph, components
from segment.spectral.spectrum import Part, Report, Spectrum


def embed_components(
    graph: Graph, ceiling: float, count: int = 0, laplacian: str = "random_walk"
) -> Spectrum:
    """Find all the eigenpairs under `ceiling`, or else the `count` lowest.

    Components of a greater volume come first. The ceiling holds for the normalised problem, so
    with the unnormalized Laplacian it sets only how many vectors each component gives.
    """
    started = time.perf_counter()
    edges = graph.weights.tocoo()
    component = components(graph.weights) if graph.n_nodes else np.empty(0, int)
    sizes, order = np.bincount(component), np.argsort(component, kind="stable")
    firsts = sizes.cumsum() - sizes
    place = np.empty_like(order)
    place[order] = np.arange(len(order)) - firsts[component[order]]
    degrees = np.bincount(edges.row, edges.data, graph.n_nodes)

    solved: list[tuple[Array, Array]] = []
    keys = [np.empty((4, 0))]
    for size in np.unique(sizes).tolist():
        chosen = np.flatnonzero(sizes == size)
        nodes = order[firsts[chosen, None] + np.arange(size)]
        own = sizes[component[edges.row]] == size
        matrices = degrees[nodes][..., None] * np.eye(size)
        rows, columns, links = edges.row[own], edges.col[own], edges.data[own]
        matrices[np.searchsorted(chosen, component[rows]), place[rows], place[columns]] -= links
        root = np.sqrt(degrees[nodes])[..., None]
        values, vectors = np.linalg.eigh(matrices / root / root.swapaxes(1, 2))
        if laplacian == "unnormalized":
            vectors = np.linalg.eigh(matrices)[1]
        vectors = vectors / root if laplacian == "random_walk" else vectors
        vectors *= np.where(vectors.max(axis=1) >= -vectors.min(axis=1), 1, -1)[:, None]
        values[:, 0] = 0
        within, number = np.indices(values.shape)[::-1]
        volumes = np.broadcast_to(degrees[nodes].sum(axis=1, keepdims=True), values.shape)
        keys.append(np.reshape([len(solved) + number, -volumes, within, values.clip(0)], (4, -1)))
        solved += zip(nodes, vectors, strict=True)

    key = np.hstack(keys)
    owner, _, _, values = key[:, np.lexsort(key)]
    kept = count or int(np.searchsorted(values, ceiling))
    owner = owner[:kept].astype(int)
    columns = np.split(
        np.argsort(owner, kind="stable"), np.bincount(owner, minlength=len(solved)).cumsum()
    )
    parts = tuple(
        Part(solved[index][0], columns[index], solved[index][1][:, : len(columns[index])])
        for index in owner[: len(solved)].tolist()
    )
    exact = np.zeros(kept)
    report = Report("dense", 0, exact, exact, 0.0, len(sizes), time.perf_counter() - started)
    return Spectrum(values[:kept], parts, laplacian, graph, report)
