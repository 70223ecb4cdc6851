"""The reference eigenproblem on BSDS photos, beside peers at equal accuracy. Set-up is included.

Each peer runs at the loosest of its tolerances that keeps every eigenvalue within 0.1 %.
CHOLMOD comes with scikit-sparse, which must be built on a SuiteSparse that uses OpenBLAS.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyamg
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh, lobpcg
from sklearn.manifold import spectral_embedding
from sksparse.cholmod import cho_factor
from threadpoolctl import threadpool_limits

import segment
from benchmarks.reference import COUNT, affinity
from benchmarks.tools import arguments, load, table, timed, val_paths
from segment.spectral.direct import factorize

Array = np.ndarray
Solve = Callable[[float], Array]

CORRECT, REFERENCE_TOLERANCE = 1e-3, 1e-6
LANCZOS_TOLERANCES = 0.3, 0.1, 0.03, 0.01, 0.003, 0.001
OURS, EXACT = "segment.embed", "SciPy eigsh on CHOLMOD"


def _normalised(weights: sparse.csr_array) -> tuple[sparse.csr_array, Array]:
    root = np.sqrt(weights.sum(axis=1))
    scale = sparse.diags_array(1 / root)
    matrix = (1 + 1e-8) * sparse.eye_array(len(root)) - scale @ weights @ scale
    return matrix.tocsr(), root[:, None]


def _lanczos(solve: Callable[[Array], Array], root: Array) -> Solve:
    inverse = LinearOperator((len(root), len(root)), solve, dtype=float)
    start = np.random.default_rng(0).standard_normal(len(root))
    return lambda tolerance: eigsh(inverse, COUNT, tol=tolerance, v0=start)[1] / root


def superlu(weights: sparse.csr_array) -> Solve:
    matrix, root = _normalised(weights)
    return _lanczos(factorize(matrix).solve, root)


def cholmod(weights: sparse.csr_array) -> Solve:
    """With the ordering and the kind of factor that were quickest here."""
    matrix, root = _normalised(weights)
    factors = cho_factor(matrix.T, lower=True, order="amd", supernodal_mode="supernodal")
    return _lanczos(factors.solve, root)


def tuned_lobpcg(weights: sparse.csr_array) -> Solve:
    matrix, root = _normalised(weights)
    cycle = pyamg.smoothed_aggregation_solver(
        matrix,
        B=root,
        strength=("classical", {"theta": 0.25}),
        improve_candidates=None,
        smooth=("jacobi", {"filter_entries": True, "weighting": "local"}),
        max_coarse=500,
    ).aspreconditioner()
    start = np.random.default_rng(0).standard_normal((len(root), COUNT))
    start[:, :1] = root
    run = partial(lobpcg, M=cycle, maxiter=200, largest=False)
    return lambda tolerance: run(matrix, start.copy(), tol=tolerance)[1] / root


def scikit_learn(solver: str, weights: sparse.csr_array) -> Solve:
    options = {"n_components": COUNT, "eigen_solver": solver, "drop_first": False}
    return lambda tolerance: spectral_embedding(
        weights.copy(), eigen_tol=tolerance, random_state=0, **options
    )


@dataclass(frozen=True)
class Peer:
    """`tolerances` run from the loosest. Its set-up is timed once, and counts towards each."""

    set_up: Callable[[sparse.csr_array], Solve]
    tolerances: tuple[float, ...]


PEERS = {
    EXACT: Peer(cholmod, LANCZOS_TOLERANCES),
    "SciPy eigsh on splu": Peer(superlu, LANCZOS_TOLERANCES),
    "SciPy lobpcg with tuned PyAMG": Peer(
        tuned_lobpcg, (1e-4, 5e-5, 3e-5, 2e-5, 1e-5, 5e-6, 2e-6, 1e-6)
    ),
    "scikit-learn, ARPACK": Peer(partial(scikit_learn, "arpack"), (0.1, 0.01, 0.001)),
    "scikit-learn, AMG": Peer(partial(scikit_learn, "amg"), (1e-5, 1e-7)),
}


def ritz_values(weights: sparse.csr_array, vectors: Array) -> Array:
    """The non-trivial eigenvalues that the returned vectors really have."""
    weighed = weights.sum(axis=1)[:, None] * vectors
    return linalg.eigvalsh(vectors.T @ (weighed - weights @ vectors), vectors.T @ weighed)[1:]


def error_of(weights: sparse.csr_array, vectors: Array, exact: Array) -> float:
    return float(np.abs(ritz_values(weights, vectors) / exact - 1).max())


def race(photos: list[Array], radius: float, peers: dict[str, Peer]) -> None:
    """A peer's time on a photo is at the loosest tolerance that all the photos so far allow.

    Earlier photos are not timed again when it tightens, which favours the peer.
    """
    found: dict[str, list[tuple[float, float]]] = {name: [] for name in (OURS, *peers)}
    rungs = dict.fromkeys(peers, 0)
    for photo in photos:
        weights = affinity(photo, radius)
        spectrum, ours = timed(segment.embed, weights, COUNT)
        for name, peer in peers.items():
            solve, set_up = timed(peer.set_up, weights)
            if name == EXACT:
                exact = ritz_values(weights, solve(REFERENCE_TOLERANCE))
            while True:
                vectors, took = timed(solve, peer.tolerances[rungs[name]])
                error = error_of(weights, vectors, exact)
                if error <= CORRECT or rungs[name] == len(peer.tolerances) - 1:
                    break
                rungs[name] += 1
            found[name].append((set_up + took, error))
        found[OURS].append((ours, error_of(weights, spectrum.vectors, exact)))
    seconds, errors = (
        {name: np.array(rows)[:, index] for name, rows in found.items()} for index in (0, 1)
    )
    best = min(
        (name for name in peers if errors[name].max() <= CORRECT),
        key=lambda name: seconds[name].sum(),
    )
    ratios = seconds[best] / seconds[OURS]
    print(
        f"r = {radius}, {len(photos)} photos: {seconds[best].sum() / seconds[OURS].sum():.1f}× "
        f"{best} ({ratios.min():.1f}× to {ratios.max():.1f}× by photo)"
    )
    used = {OURS: "default"} | {
        name: f"{peers[name].tolerances[rung]:g}" for name, rung in rungs.items()
    }
    table(
        ["Solver", "Tolerance", "Mean seconds", "Worst eigenvalue error"],
        [[name, used[name], seconds[name].mean(), f"{errors[name].max():.1e}"] for name in found],
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--photos", type=int, default=20)
    parser.add_argument("--radii", type=float, nargs="+", default=[1.5, 3])
    parser.add_argument(
        "--skip", nargs="+", default=[], help="words in the names of peers to leave out"
    )
    parser.add_argument(
        "--peer-threads",
        type=int,
        default=1,
        help="on two cores, 1 is the quickest",
    )
    options = parser.parse_args()
    threadpool_limits(options.peer_threads)  # which does not limit ours
    warnings.simplefilter("ignore")
    peers = {
        name: peer
        for name, peer in PEERS.items()
        if name == EXACT or not any(word in name for word in options.skip)
    }
    photos = [load(path) for path in val_paths(options.data)[: options.photos]]
    small = affinity(photos[0][:150, :150], 1.5)
    segment.embed(small, COUNT)
    for peer in peers.values():
        peer.set_up(small)(peer.tolerances[0])
    for radius in options.radii:
        race(photos, radius, peers)


if __name__ == "__main__":
    main()
