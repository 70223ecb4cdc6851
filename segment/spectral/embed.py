"""The spectral embedding of a graph, solved for each connected component in turn."""

import time
from typing import Any

import numpy as np
from scipy import sparse

from segment._runtime.blas import serial_blas
from segment._runtime.memory import check_fits
from segment._runtime.seeds import Seed, as_seed
from segment._runtime.threads import in_background
from segment.choices import LAPLACIANS
from segment.errors import InputError, check_choice, check_count, check_positive
from segment.graph.graph import Graph, as_graph, components, degrees_and_loops, later_copy
from segment.spectral.multigrid import Pencil
from segment.spectral.solver import Solution, lowest_eigenpairs
from segment.spectral.spectrum import Part, Report, Spectrum

SMALL_GRAPH = 10_000
SMALL_TOLERANCE, LARGE_TOLERANCE = 1e-10, 3e-4


def embed(
    graph: Any,
    n_vectors: int = 8,
    *,
    laplacian: str = "random_walk",
    tolerance: float | None = None,
    start: np.ndarray | None = None,
    rng: Seed = 0,
) -> Spectrum:
    """Compute the lowest eigenpairs of a graph's Laplacian.

    Parameters
    ----------
    graph : Graph or (n, n) sparse or dense matrix
        Symmetric, non-negative affinities W.
    n_vectors : int
        How many eigenpairs to find, the trivial ones included.
    laplacian : {"random_walk", "symmetric", "unnormalized"}
        "random_walk" solves (D − W) u = λ D u, "symmetric" takes I − D^-½ W D^-½, and
        "unnormalized" takes D − W. Each component, even an isolated node, has one zero
        eigenvalue; those of larger components come first.
    tolerance : float, optional
        The relative error allowed in each eigenvalue: by default 1e-10 up to 10,000 nodes, and
        3e-4 above.
    start : (n, any) array, optional
        A guess at the eigenvectors, such as those of a similar graph.
    rng : int, Generator or None
        The seed of the solver's random starting vectors.

    Returns
    -------
    Spectrum
        The eigenvalues in ascending order, their vectors, and the solver's report.

    Raises
    ------
    ConvergenceError
        If no method reaches the tolerance.

    References
    ----------
    Shi and Malik, "Normalized cuts and image segmentation", IEEE TPAMI, 2000.

    Knyazev, "Toward the optimal preconditioned eigensolver: locally optimal block preconditioned
    conjugate gradient method", SIAM Journal on Scientific Computing, 2001.

    Examples
    --------
    >>> path = np.eye(3, k=1) + np.eye(3, k=-1)
    >>> embed(path, 3, laplacian="unnormalized").values.round(6)
    array([0., 1., 3.])
    """
    started = time.perf_counter()
    check_choice(laplacian, LAPLACIANS, "laplacian")
    check_positive(tolerance, "tolerance")
    is_borrowed = not isinstance(graph, Graph)
    graph = as_graph(graph, borrow=True)
    seed = as_seed(rng)
    count = check_count(n_vectors, "n_vectors", graph.n_nodes, "nodes")
    tolerance = tolerance or (SMALL_TOLERANCE if graph.n_nodes <= SMALL_GRAPH else LARGE_TOLERANCE)

    weights = graph.weights
    component = components(weights)
    degrees, loops = degrees_and_loops(weights)
    mass = np.where(degrees > 0, degrees, degrees.max() or 1)
    if laplacian == "unnormalized":
        mass = np.ones(graph.n_nodes)
    whole = Pencil(weights, mass, degrees)
    if loops.any():
        whole = Pencil.of((weights - sparse.diags_array(loops)).tocsr(), mass)
    members = _largest_components(component, graph.sizes, count)
    pencils = [_restricted(whole, nodes) for nodes in members]
    if start is not None and (np.ndim(start) != 2 or len(start) != graph.n_nodes):
        raise InputError(f"start has a row for each node, so not shape {np.shape(start)}")
    starts = [None if start is None else np.asarray(start)[nodes] for nodes in members]
    graph, copying = later_copy(graph) if is_borrowed else (graph, [])
    with serial_blas(), in_background(copying):
        solutions = _solve_components(pencils, starts, count, tolerance, seed)

    values = np.concatenate([solution.values for solution in solutions])
    within = np.concatenate([np.arange(len(solution.values)) for solution in solutions])
    order = np.lexsort((within > 0, values))
    columns = np.split(np.argsort(order), np.flatnonzero(within == 0)[1:])
    parts = []
    for nodes, column, solution in zip(members, columns, solutions, strict=True):
        vectors = solution.vectors[:, : np.count_nonzero(column < count)]
        if laplacian == "symmetric":
            vectors *= np.sqrt(mass[nodes, None])
        parts.append(Part(nodes, np.sort(column[column < count]), vectors))
    kept = order[:count]
    report = Report(
        ", ".join(sorted({solution.solver for solution in solutions})),
        max(solution.iterations for solution in solutions),
        np.concatenate([solution.residuals for solution in solutions])[kept],
        np.concatenate([solution.errors for solution in solutions])[kept],
        tolerance,
        int(component.max()) + 1,
        time.perf_counter() - started,
    )
    return Spectrum(values[kept], tuple(parts), laplacian, graph, report)


def _largest_components(component: np.ndarray, sizes: np.ndarray, most: int) -> list[np.ndarray]:
    if not component.any():
        return [np.arange(len(component))]
    order = np.argsort(component, kind="stable")
    bounds = np.r_[0, np.bincount(component).cumsum()]
    ranked = np.lexsort((order[bounds[:-1]], -np.bincount(component, sizes)))[:most]
    return [order[bounds[index] : bounds[index + 1]] for index in ranked]


def _restricted(whole: Pencil, nodes: np.ndarray) -> Pencil:
    if len(nodes) == len(whole):
        return whole
    rows = whole.weights[nodes]
    position = np.empty(len(whole), np.int32)  # only the component's own entries are touched
    position[nodes] = np.arange(len(nodes))
    weights = sparse.csr_array((rows.data, position[rows.indices], rows.indptr), (len(nodes),) * 2)
    return Pencil(weights, whole.mass[nodes], whole.degrees[nodes])


def _solve_components(
    pencils: list[Pencil], starts: list[np.ndarray | None], count: int, tolerance: float, seed: int
) -> list[Solution]:
    """Find enough eigenpairs of each component to be sure of the `count` lowest overall."""
    sizes = np.array([len(pencil) for pencil in pencils])
    spare = count - len(pencils)
    most = np.minimum(sizes, spare + 1)
    wanted = np.minimum(most, np.ceil(1.5 * spare * sizes / sizes.sum()).astype(int) + 3)
    solutions: dict[int, Solution] = {}
    pending = np.arange(len(pencils))
    while len(pending):
        check_fits(
            48.0 * (sizes * wanted).max(),
            f"finding {count:,} eigenvectors",
            "ask for fewer, or use a graph with fewer nodes",
        )
        for index in pending.tolist():
            solutions[index] = lowest_eigenpairs(
                pencils[index], int(wanted[index]), tolerance, seed, starts[index]
            )
        values = np.sort(np.concatenate([solution.values for solution in solutions.values()]))
        cutoff = values[count - 1] if len(values) >= count else np.inf
        highest = np.array([solution.values[-1] for solution in solutions.values()])
        pending = np.flatnonzero((wanted < most) & (highest < cutoff))
        wanted[pending] = np.minimum(most, 2 * wanted)[pending]
    return list(solutions.values())
