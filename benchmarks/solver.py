"""The reference eigenproblem on BSDS photos, beside four peers. Set-up is included."""

import warnings
from collections.abc import Callable

import numpy as np
import pyamg
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh, lobpcg, splu
from sklearn.manifold import spectral_embedding

import segment
from benchmarks.reference import COUNT, affinity
from benchmarks.tools import arguments, load, table, timed, val_paths

CORRECT = 1e-3
OURS, EXACT = "segment.embed", "SciPy eigsh on splu"


def _normalised(weights: sparse.csr_array, shift: float) -> tuple[sparse.csr_array, np.ndarray]:
    root = np.sqrt(weights.sum(axis=1))
    scale = sparse.diags_array(1 / root)
    return ((1 + shift) * sparse.eye_array(len(root)) - scale @ weights @ scale).tocsr(), root[
        :, None
    ]


def shift_invert(weights: sparse.csr_array) -> np.ndarray:
    matrix, root = _normalised(weights, 1e-8)
    factors = splu(
        matrix.tocsc(),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
    )
    return (
        eigsh(LinearOperator(matrix.shape, factors.solve, dtype=float), COUNT, tol=1e-6)[1] / root
    )


def tuned_lobpcg(weights: sparse.csr_array) -> np.ndarray:
    matrix, root = _normalised(weights, 1e-8)
    hierarchy = pyamg.smoothed_aggregation_solver(
        matrix,
        B=root,
        strength=("classical", {"theta": 0.25}),
        improve_candidates=None,
        smooth=("jacobi", {"filter_entries": True, "weighting": "local"}),
        max_coarse=500,
    )
    start = np.random.default_rng(0).standard_normal((len(root), COUNT))
    start[:, :1] = root
    return (
        lobpcg(matrix, start, M=hierarchy.aspreconditioner(), tol=1e-6, maxiter=200, largest=False)[
            1
        ]
        / root
    )


def scikit_learn(solver: str) -> Callable[[sparse.csr_array], np.ndarray]:
    return lambda weights: spectral_embedding(
        weights, n_components=COUNT, eigen_solver=solver, drop_first=False, random_state=0
    )


SOLVERS = {
    EXACT: shift_invert,
    "SciPy lobpcg with tuned PyAMG": tuned_lobpcg,
    "scikit-learn, ARPACK": scikit_learn("arpack"),
    "scikit-learn, AMG": scikit_learn("amg"),
    OURS: lambda weights: segment.embed(weights, COUNT).vectors,
}


def ritz_values(weights: sparse.csr_array, vectors: np.ndarray) -> np.ndarray:
    """The non-trivial eigenvalues that the returned vectors really have."""
    weighed = weights.sum(axis=1)[:, None] * vectors
    return linalg.eigvalsh(vectors.T @ (weighed - weights @ vectors), vectors.T @ weighed)[1:]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--photos", type=int, default=20)
    parser.add_argument("--radii", type=float, nargs="+", default=[1.5, 3])
    parser.add_argument(
        "--skip", nargs="+", default=[], help="words in the names of peers to leave out"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    solvers = {
        name: solver
        for name, solver in SOLVERS.items()
        if name in (OURS, EXACT) or not any(word in name for word in options.skip)
    }
    photos = [load(path) for path in val_paths(options.data)[: options.photos]]
    for solver in solvers.values():
        solver(affinity(photos[0][:120, :120], 1.5))
    for radius in options.radii:
        seconds: dict[str, list[float]] = {name: [] for name in solvers}
        errors = dict.fromkeys(solvers, 0.0)
        for photo in photos:
            weights, values = affinity(photo, radius), {}
            for name, solver in solvers.items():
                vectors, took = timed(solver, weights.copy())
                seconds[name].append(took)
                values[name] = ritz_values(weights, vectors)
                errors[name] = max(errors[name], np.abs(values[name] / values[EXACT] - 1).max())
        peer = min(
            (name for name in solvers if name != OURS and errors[name] <= CORRECT),
            key=lambda name: sum(seconds[name]),
        )
        ratios = np.divide(seconds[peer], seconds[OURS])
        print(
            f"r = {radius}, {len(photos)} photos: {sum(seconds[peer]) / sum(seconds[OURS]):.1f}× "
            f"{peer} ({ratios.min():.1f}× to {ratios.max():.1f}× by photo)"
        )
        table(
            ["Solver", "Mean seconds", "Worst eigenvalue error"],
            [[name, np.mean(seconds[name]), f"{errors[name]:.1e}"] for name in solvers],
        )


if __name__ == "__main__":
    main()
