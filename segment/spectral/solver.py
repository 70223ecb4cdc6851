"""The eigensolver for a connected graph: its coarse start, stopping test and fallbacks."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy import linalg, sparse

from segment._runtime.arrays import Array
from segment._runtime.kernels.simd import WIDTH
from segment._runtime.threads import in_background, map_rows
from segment.errors import ConvergenceError
from segment.spectral.direct import factorize
from segment.spectral.lobpcg import Lobpcg, Preconditioner
from segment.spectral.multigrid import COARSEST, Multigrid, Pencil
from segment.spectral.products import mix_precisely, precise_products

COARSE_TOLERANCE = 0.009
COARSE_ITERATIONS = 4
SAFETY, PREDICTION_SAFETY, MOST_DOUBT = 3, 1.5, 100
LEAST_LEFT, CALM = 0.2, 0.02
# A small graph is cheap to solve to a tighter tolerance, and its multigrid has little to go by.
SMALL, SMALL_MARGIN = 10_000, 2
FLOAT32_NOISE = 1e-10  # in each value of a block, as a share of its highest
ROUNDING = 1e-14  # as a share of the spectrum's range, an error that any eigenvalue may have

# Costs, in the time of one multiplication of a sparse matrix's entry by a vector's.
DENSE_COST, BLOCK_COST, SMALL_COST, STEP_COST = 1.0, 12, 200, 5e6
LEAST_STEPS = 10
MOST_DENSE = 6000


@dataclass(frozen=True)
class SolverConfig:
    """Settings for a LOBPCG run. `shift` keeps the preconditioner finite on a near-split graph."""

    name: str
    dtype: type
    shift: float
    guards: int
    iterations: int
    factorize: bool = False


SOLVER_CONFIGS = (
    SolverConfig("lobpcg+amg", np.float32, 1e-9, 4, 60),
    SolverConfig("lobpcg+amg/float64", np.float64, 1e-12, 8, 400),
    SolverConfig("lobpcg+lu", np.float64, 1e-12, 24, 400, factorize=True),
)


@dataclass(frozen=True, eq=False)
class Solution:
    """Eigenpairs with M-orthonormal vectors, their residuals and their estimated errors."""

    values: Array
    vectors: Array
    residuals: Array
    errors: Array
    solver: str
    iterations: int = 0


def lowest_eigenpairs(
    pencil: Pencil, count: int, tolerance: float, seed: int, guess: Array | None = None
) -> Solution:
    """Find a connected graph's `count` lowest eigenpairs, to the relative `tolerance`.

    It iterates until that has cost more than a dense solve would, and then goes dense.
    """
    n = len(pencil)
    if count == 1:
        constant = np.full((n, 1), pencil.mass.sum() ** -0.5)
        return Solution(np.zeros(1), constant, np.zeros(1), np.zeros(1), "exact")
    if n <= max(COARSEST, 5 * _width(count, SOLVER_CONFIGS[0])):
        return _dense(pencil, count, 0)
    worst, iterations = np.inf, 0
    budget = dense_cost(n)
    for config in SOLVER_CONFIGS:
        if config.dtype is np.float32 and (
            tolerance < 100 * np.finfo(np.float32).eps
            or pencil.mass.min() < 1e-12 * pencil.mass.max()
        ):
            continue
        cost = _step_cost(pencil, _width(count, config))
        if budget < LEAST_STEPS * cost or (config.factorize and budget < np.inf):
            break
        config = replace(config, iterations=int(min(config.iterations, budget / cost)))
        try:
            with np.errstate(all="ignore"):
                solution = _attempt(pencil, count, tolerance, config, seed, iterations, guess)
        except (linalg.LinAlgError, ValueError):  # a breakdown, or non-finite numbers from one
            continue
        if solution.errors.max() <= tolerance:
            return solution
        budget -= (solution.iterations - iterations) * cost
        worst, iterations = min(worst, solution.errors.max()), solution.iterations
    if budget < np.inf:
        return _dense(pencil, count, iterations)
    raise ConvergenceError(
        f"the eigenvalues did not converge in {iterations} iterations: "
        f"relative error {worst:.1e}, tolerance {tolerance:.1e}"
    )


def dense_cost(n: int) -> float:
    return DENSE_COST * n**3 if n <= MOST_DENSE else np.inf


def _step_cost(pencil: Pencil, width: int) -> float:
    products = 4 * pencil.weights.nnz * width + BLOCK_COST * len(pencil) * width**2
    return float(products + SMALL_COST * width**3 + STEP_COST)


def _dense(pencil: Pencil, count: int, spent: int) -> Solution:
    values, vectors = pencil.dense_solve(count)
    vectors *= _signs(vectors)
    image = pencil.degrees[:, None] * vectors - pencil.weights @ vectors
    misfit = _misfit(pencil.mass, vectors, image, values)
    return Solution(values, vectors, np.sqrt(misfit), np.zeros(count), "dense", spent)


def _width(count: int, config: SolverConfig) -> int:
    """Return the block's width. Guard vectors speed convergence, and catch missed eigenvalues."""
    return -(-(count + max(config.guards, count // 6)) // WIDTH) * WIDTH


def _attempt(
    pencil: Pencil,
    count: int,
    tolerance: float,
    config: SolverConfig,
    seed: int,
    spent: int,
    guess: Array | None,
) -> Solution:
    """Run LOBPCG with one configuration, and check its answer in float64."""
    # Scaled so that the eigenvalues lie in 0..2, whatever the units of the weights.
    mass_unit = pencil.mass.max()
    value_unit = (pencil.degrees / pencil.mass).max()
    data = np.empty(pencil.weights.nnz, config.dtype)

    def convert(start: int, stop: int) -> None:
        np.divide(pencil.weights.data[start:stop], mass_unit * value_unit, out=data[start:stop])

    map_rows(convert, len(data), 1 << 17)
    weights = sparse.csr_array(
        (data, pencil.weights.indices, pencil.weights.indptr), pencil.weights.shape
    )
    mass, degrees = pencil.mass / mass_unit, pencil.degrees / (mass_unit * value_unit)
    scaled = Pencil(weights, mass.astype(config.dtype), degrees.astype(config.dtype))

    state, multigrid = _coarse_start(scaled, count, config, seed)
    if guess is not None:  # beside the coarse start, so that a wrong one can do no harm
        (block := state.vacancy[0])[:] = 0
        block[:, : guess.shape[1]] = guess[:, : state.width] / (np.abs(guess).max() or 1)
        state.extend()
        state.rayleigh_ritz(keep_step=False)
    precondition = _factorized(scaled) if config.factorize else multigrid.cycle
    aim = tolerance / SMALL_MARGIN if len(pencil) <= SMALL else tolerance
    steps = range(min(2, config.iterations), config.iterations + 1)
    errors, iterations = _iterate(state, precondition, count, aim, config, steps)
    least = max(config.shift, FLOAT32_NOISE * state.values[-1] / tolerance)
    if config.dtype is np.float32 and state.values[1] < least:
        errors[:] = np.inf  # below what float32 resolves

    del multigrid, precondition  # so that the result can take their memory
    values, vectors, misfit = _verify(state, count, mass, mass_unit)
    drift = np.abs(values - state.values[:count])
    errors = np.maximum(errors, drift / np.maximum(values, ROUNDING / tolerance))
    return Solution(
        values * value_unit,
        vectors,
        np.sqrt(misfit) * value_unit,
        np.nan_to_num(errors, nan=np.inf),
        config.name,
        spent + iterations,
    )


def _iterate(
    state: Lobpcg,
    precondition: Preconditioner,
    count: int,
    tolerance: float,
    config: SolverConfig,
    steps: range,
) -> tuple[Array, int]:
    """Run LOBPCG for a number of steps in `steps`, and return the errors and that number."""
    previous, is_calm = 0.0, not steps.start
    for taken in range(steps.stop):
        estimates = state.search(precondition, config.shift)
        before, scales = state.values, np.maximum(state.values, ROUNDING / tolerance)
        estimates = (estimates / scales)[:count]
        # The estimate trusts the preconditioner, and slow progress shows how far it falls short.
        doubt = min(max(1, (taken / 3) ** 2), MOST_DOUBT)
        if taken == steps[-1] or (is_calm and SAFETY * doubt * estimates.max() <= tolerance):
            break
        state.extend()
        state.rayleigh_ritz()
        falls = (before - state.values) / scales
        # A guard that is still falling fast may be a low eigenvector that multigrid had hidden.
        is_calm = taken + 1 >= steps.start and falls[: count + 2].max() < CALM
        # A step leaves about the share of its error that the last one did, which spares a cycle.
        left = max(SAFETY * estimates.max() / previous, LEAST_LEFT) if previous else 1
        errors = PREDICTION_SAFETY * doubt * left * np.maximum(estimates, falls[:count])
        if is_calm and left < 1 and errors.max() <= tolerance:
            return errors, taken + 1
        previous = estimates.max()
    return SAFETY * doubt * estimates, taken


def _coarse_start(
    pencil: Pencil, count: int, config: SolverConfig, seed: int
) -> tuple[Lobpcg, Multigrid]:
    """Solve the coarsest level exactly, then interpolate up, improving at each level."""
    rng = np.random.default_rng(seed)
    width = _width(count, config)

    def begin(state: Lobpcg, depth: int) -> None:
        multigrid.interpolate(vectors, values, state.vacancy, depth)
        if not len(values):
            state.vacancy[0, :, known:] = rng.standard_normal((len(state.pencil), width - known))
        state.extend()

    finest = Lobpcg(pencil, width)
    with in_background(finest.first_touches()):
        multigrid = Multigrid(pencil, width)
        known = min(len(multigrid.levels[-1]), width)
        values = np.empty(0)
        vectors: Array = np.zeros((len(multigrid.levels[-1]), width), config.dtype)
        vectors[:, :known] = multigrid.coarsest_vectors[:, :known]
        for depth in reversed(range(1, len(multigrid.prolong))):
            state = Lobpcg(multigrid.levels[depth], width)
            if len(state.pencil) < 4 * width:
                multigrid.interpolate(vectors, values, state.vacancy, depth)
            else:
                begin(state, depth)
                _mark_loose_nodes(state.pencil, state.vacancy[0])
                state.extend()
                state.rayleigh_ritz(keep_step=False)
                cycle = partial(multigrid.cycle, depth=depth)
                # In a small graph, a step costs nearly as much here as on the finest level.
                steps = range((1 if len(pencil) <= SMALL else COARSE_ITERATIONS) + 1)
                _iterate(state, cycle, count, COARSE_TOLERANCE, config, steps)
                values = state.values
            vectors = state.vectors
    begin(finest, 0)
    finest.rayleigh_ritz(keep_step=False)
    return finest, multigrid


def _mark_loose_nodes(level: Pencil, block: Array) -> None:
    """Fill a block with indicators of the most weakly joined nodes, which coarser levels miss."""
    width = block.shape[1]
    block[:] = 0
    block[np.argpartition(level.degrees / level.mass, width)[:width], np.arange(width)] = 1


def _factorized(pencil: Pencil) -> Preconditioner:
    """Return the exact inverse as a preconditioner, for graphs on which multigrid stalls."""

    @lru_cache(maxsize=1)
    def factors(shift: float) -> Any:
        return factorize(sparse.diags_array(pencil.degrees + shift * pencil.mass) - pencil.weights)

    def invert(rhs: Array, shift: float, pair: Array) -> None:
        solved = factors(shift).solve(rhs)
        pair[0] = solved - pencil.mass @ solved / pencil.mass.sum()

    return invert


def _signs(vectors: Array, mix: Array | None = None) -> Array:
    """Return signs that make each vector's largest entry positive, so that plots do not flip."""
    sample = vectors[:: 1 + len(vectors) // 4096]
    sample = sample if mix is None else sample[:, : len(mix)] @ mix
    return np.where(sample.max(axis=0) >= -sample.min(axis=0), 1, -1)


def _misfit(mass: Array, vectors: Array, image: Array, values: Array) -> Array:
    """Return the squared M⁻¹-norm of each residual L u − λ M u."""
    return mass @ np.square(image / mass[:, None] - vectors * values)


def _verify(state: Lobpcg, count: int, mass: Array, unit: float) -> tuple[Array, Array, Array]:
    """Recompute the eigenvalues, eigenvectors and squared residuals in float64.

    The vectors are orthonormal under `unit` × `mass`.
    """
    block, image = state.finish(count)
    stiffness, overlap = precise_products(block, image, mass, count)
    stiffness[0] = stiffness[:, 0] = 0
    stiffness[0, 0] = -1  # keeps the constant apart from values that round to zero
    mix = linalg.eigh(stiffness + stiffness.T, overlap)[1]
    values = np.r_[0, np.maximum((mix.T @ stiffness @ mix).diagonal()[1:], 0)]
    mix *= _signs(block, mix)  # here it costs no pass over the vectors
    vectors, misfit = mix_precisely(block, image, mass, mix / np.sqrt(unit), values)
    return values, vectors, misfit * unit
