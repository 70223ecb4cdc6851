"""Solves one connected graph: the coarse start, the stopping test, and what to try on failure."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg, sparse

from segment.compute import map_rows
from segment.errors import ConvergenceError
from segment.lanes import WIDTH
from segment.spectral import blocks
from segment.spectral.blocks import Array
from segment.spectral.direct import factorize
from segment.spectral.lobpcg import Lobpcg, Preconditioner
from segment.spectral.multigrid import COARSEST, Multigrid, Pencil

COARSE_TOLERANCE = 0.003
COARSE_ITERATIONS = 4
MOST_DOUBT = 100


@dataclass(frozen=True)
class Effort:
    """One way to run LOBPCG. `shift` keeps the preconditioner finite on a near-split graph."""

    name: str
    dtype: type
    shift: float
    guards: int
    iterations: int
    factorize: bool = False


EFFORTS = (
    Effort("lobpcg+amg", np.float32, 1e-9, 4, 60),
    Effort("lobpcg+amg/float64", np.float64, 1e-12, 8, 400),
    Effort("lobpcg+lu", np.float64, 1e-12, 24, 400, factorize=True),
)


@dataclass(frozen=True, eq=False)
class Solution:
    """Eigenpairs with M-orthonormal vectors, and the evidence that they have converged."""

    values: Array
    vectors: Array
    residuals: Array
    errors: Array
    solver: str
    iterations: int = 0


def solve(pencil: Pencil, count: int, tolerance: float, seed: int) -> Solution:
    """The `count` lowest eigenpairs, each value within the relative `tolerance`."""
    n = len(pencil)
    if count == 1:
        constant = np.full((n, 1), pencil.mass.sum() ** -0.5)
        return Solution(np.zeros(1), constant, np.zeros(1), np.zeros(1), "exact")
    if n <= max(COARSEST, 5 * _width(count, EFFORTS[0])):
        values, vectors = pencil.dense_solve(count)
        image = pencil.degrees[:, None] * vectors - pencil.weights @ vectors
        misfit = _misfit(pencil.mass, vectors, image, values)
        return Solution(values, vectors, np.sqrt(misfit), np.zeros(count), "dense")
    worst, iterations = np.inf, 0
    for effort in EFFORTS:
        resolution = np.finfo(effort.dtype)
        if effort.dtype is np.float32 and (
            tolerance < 100 * resolution.eps or pencil.mass.min() < 1e-12 * pencil.mass.max()
        ):
            continue
        try:
            with np.errstate(all="ignore"):
                solution = _attempt(pencil, count, tolerance, effort, seed, iterations)
        except (linalg.LinAlgError, ValueError):  # a breakdown, or non-finite numbers from one
            continue
        if solution.errors.max() <= tolerance:
            return solution
        worst, iterations = min(worst, solution.errors.max()), solution.iterations
    raise ConvergenceError(
        f"the eigenvalues did not converge in {iterations} iterations: "
        f"relative error {worst:.1e}, tolerance {tolerance:.1e}"
    )


def _width(count: int, effort: Effort) -> int:
    """Guard vectors above the wanted ones speed up the last of them, and catch a late arrival."""
    return -(-(count + max(effort.guards, count // 6)) // WIDTH) * WIDTH


def _attempt(
    pencil: Pencil, count: int, tolerance: float, effort: Effort, seed: int, spent: int
) -> Solution:
    # Scaled so that the eigenvalues lie in 0..2, whatever the units of the weights.
    mass_unit = pencil.mass.max()
    value_unit = (pencil.degrees / pencil.mass).max()
    data = np.empty(pencil.weights.nnz, effort.dtype)
    map_rows(
        lambda start, stop: np.divide(
            pencil.weights.data[start:stop], mass_unit * value_unit, out=data[start:stop]
        ),
        len(data),
        1 << 17,
    )
    weights = sparse.csr_array(
        (data, pencil.weights.indices, pencil.weights.indptr), pencil.weights.shape
    )
    scaled = Pencil(weights, (pencil.mass / mass_unit).astype(effort.dtype))

    multigrid = Multigrid(scaled, _width(count, effort), effort.shift)
    state = _coarse_start(multigrid, count, _width(count, effort), effort, seed)
    precondition = _factorized(scaled, effort.shift) if effort.factorize else multigrid.cycle
    errors, iterations = _iterate(state, precondition, count, tolerance, effort, effort.iterations)
    if effort.dtype is np.float32 and state.values[1] < effort.shift:
        errors[:] = np.inf  # below what float32 resolves

    values, vectors, misfit = _verify(state, count, pencil.mass / mass_unit)
    drift = np.abs(values - state.values[:count]) - 50 * np.finfo(float).eps
    errors = np.maximum(errors, drift / np.maximum(values, effort.shift))
    vectors /= np.sqrt(mass_unit)
    return Solution(
        values * value_unit,
        vectors,
        np.sqrt(misfit) * value_unit,
        np.nan_to_num(errors, nan=np.inf),
        effort.name,
        spent + iterations,
    )


def _iterate(
    state: Lobpcg,
    precondition: Preconditioner,
    count: int,
    tolerance: float,
    effort: Effort,
    limit: int,
) -> tuple[Array, int]:
    for iteration in range(limit + 1):
        directions, errors = state.search(precondition, effort.shift)
        # The estimate trusts the preconditioner, and slow progress shows how far it falls short.
        errors *= min(max(1, (iteration / 3) ** 2), MOST_DOUBT)
        if iteration == limit or errors[:count].max() <= tolerance:
            break
        state.extend(directions)
        state.rayleigh_ritz()
    return errors[:count], iteration


def _coarse_start(
    multigrid: Multigrid, count: int, width: int, effort: Effort, seed: int
) -> Lobpcg:
    """Solve the coarsest level exactly, then interpolate up, improving at each level."""
    rng = np.random.default_rng(seed)
    exact = multigrid.coarsest_vectors[:, :width]
    vectors: Array = np.zeros((len(exact), width), effort.dtype)
    vectors[:, : exact.shape[1]] = exact
    known = exact.shape[1]
    for depth in reversed(range(len(multigrid.prolong))):
        level = multigrid.levels[depth]
        start = blocks.new_block(len(level), width, dtype=vectors.dtype)
        blocks.transfer(multigrid.prolong[depth], vectors, start)
        vectors = start
        if depth and len(level) < 4 * width:
            continue
        start[:, known:] = rng.standard_normal((len(level), width - known))
        known = width
        state = Lobpcg(level, start)
        if depth:
            state.extend(_loose_nodes(level, width))
        state.rayleigh_ritz(keep_step=False)
        if depth:
            _iterate(
                state,
                partial(multigrid.cycle, depth=depth),
                count,
                COARSE_TOLERANCE,
                effort,
                COARSE_ITERATIONS,
            )
            vectors = state.vectors
    return state


def _loose_nodes(level: Pencil, width: int) -> Array:
    """Indicators of the most weakly held nodes: eigenvectors that the next level cannot see."""
    block = np.zeros((len(level), width), level.weights.dtype)
    block[np.argpartition(level.degrees / level.mass, width)[:width], np.arange(width)] = 1
    return block


def _factorized(pencil: Pencil, shift: float) -> Preconditioner:
    """The exact inverse, for graphs on which multigrid stalls."""
    matrix = sparse.diags_array(pencil.degrees + shift * pencil.mass) - pencil.weights
    factors = factorize(matrix)

    def invert(rhs: Array) -> Array:
        solved = factors.solve(rhs)
        return np.ascontiguousarray(solved - pencil.mass @ solved / pencil.mass.sum())

    return invert


def _misfit(mass: Array, vectors: Array, image: Array, values: Array) -> Array:
    """The squared M⁻¹-norm of each L u − λ M u."""
    return mass @ np.square(image / mass[:, None] - vectors * values)


def _verify(state: Lobpcg, count: int, mass: Array) -> tuple[Array, Array, Array]:
    """Values, orthonormal vectors and squared residuals, taken afresh in float64."""
    image = state.image()
    vectors = np.empty((len(mass), count))

    def measure(start: int, stop: int) -> Array:
        x, lx = (block[start:stop, :count].astype(float) for block in (state.vectors, image))
        weight = mass[start:stop, None]
        return np.stack([x.T @ lx, x.T @ (weight * x), lx.T @ (lx / weight)])

    least = 50_000 // count
    stiffness, overlap, squares = np.sum(map_rows(measure, len(mass), least), axis=0)
    stiffness[0] = stiffness[:, 0] = 0
    stiffness[0, 0] = -1  # keeps the constant apart from values that round to zero
    mix = linalg.eigh(stiffness + stiffness.T, overlap)[1]
    values = np.r_[0, np.maximum((mix.T @ stiffness @ mix).diagonal()[1:], 0)]
    map_rows(
        lambda start, stop: np.matmul(
            state.vectors[start:stop, :count].astype(float), mix, out=vectors[start:stop]
        ),
        len(mass),
        least,
    )
    return values, vectors, np.abs((mix.T @ squares @ mix).diagonal() - values**2)
