"""The multigrid hierarchy of a connected graph, and its V-cycle."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from segment._runtime.arrays import Array
from segment._runtime.kernels.simd import aligned
from segment.spectral import blocks
from segment.spectral.coarsening import galerkin_product, prolongation

COARSEST = 250


@dataclass(frozen=True, eq=False)
class Pencil:
    """The eigenproblem L u = λ M u, for the Laplacian L of loop-free `weights` and diag(`mass`)."""

    weights: sparse.csr_array
    mass: Array
    degrees: Array

    @classmethod
    def of(cls, weights: sparse.csr_array, mass: Array) -> "Pencil":
        return cls(weights, mass, weights @ np.ones(len(mass), weights.dtype))

    def __len__(self) -> int:
        return len(self.mass)

    def dense_solve(self, count: int) -> tuple[Array, Array]:
        """Return the lowest eigenpairs by a dense solve, the exact constant one first."""
        weights = self.weights.toarray().astype(float)
        weights = (weights + weights.T) / 2
        root = np.sqrt(self.mass.astype(float))
        matrix = (np.diag(weights.sum(axis=1)) - weights) / root / root[:, None]
        constant = root / np.linalg.norm(root)
        # Moved below the rest, the constant cannot mix with eigenvalues that round to zero.
        matrix -= (np.abs(matrix).max() or 1) * np.outer(constant, constant)
        subset = (0, count - 1) if 5 * count < len(self) else None
        values, vectors = linalg.eigh(
            matrix, subset_by_index=subset, driver="evr" if subset else "evd"
        )
        vectors[:, 0] = constant
        return np.maximum(values[:count], 0), vectors[:, :count] / root[:, None]


class Multigrid:
    """A multigrid preconditioner: about (L + shift M)⁻¹ on whole blocks, at any level."""

    def __init__(self, pencil: Pencil, width: int) -> None:
        self.levels = [pencil]
        self.prolong: list[sparse.csr_array] = []
        self._restrict: list[sparse.csr_array] = []
        while len(pencil) > COARSEST:
            prolong = prolongation(pencil.weights)
            weights, restrict = galerkin_product(pencil.weights, prolong)
            pencil = Pencil.of(weights, restrict @ pencil.mass)
            self.levels.append(pencil)
            self.prolong.append(prolong)
            self._restrict.append(restrict)
        dtype = pencil.weights.dtype
        self._values, self.coarsest_vectors = pencil.dense_solve(len(pencil))
        self._modes = self.coarsest_vectors[:, 1:]
        self._shift = 0.0
        # For each coarser level: a right-hand side, and the pair of blocks that solves for it.
        self._scratch = [aligned(3, len(level), width, dtype=dtype) for level in self.levels[1:]]
        self._sweeps: dict[int, tuple[Array, Array]] = {}

    def cycle(self, rhs: Array, shift: float, pair: Array, depth: int = 0) -> Array:
        """Run one V(1,1) cycle into the first of a `pair` of blocks. The second is scratch."""
        if shift != self._shift:
            self._shift, self._sweeps = shift, {}
        if depth == len(self.prolong):
            pair[0] = self._modes @ (self._modes.T @ rhs / (self._values[1:, None] + shift))
            return pair[0]
        weights = self.levels[depth].weights
        steps, excess = self._sweep(depth)
        coarse_rhs, coarse_pair = self._scratch[depth][0], self._scratch[depth][1:]
        blocks.sweep_forward(weights, steps, excess, rhs, pair[1], defect=pair[0])
        blocks.transfer(self._restrict[depth], pair[0], coarse_rhs)
        correction = self.cycle(coarse_rhs, shift, coarse_pair, depth + 1)
        blocks.transfer(self.prolong[depth], correction, pair[1], add=True)
        blocks.sweep_backward(weights, steps, rhs, pair)
        return pair[0]

    def interpolate(self, vectors: Array, values: Array, pair: Array, depth: int) -> None:
        """Interpolate the next coarser level's vectors to `depth`, into the first of `pair`.

        Given their `values`, it smooths them by a sweep on L u = λ M u. That costs a tenth of an
        iteration, and usually spares one.
        """
        blocks.transfer(self.prolong[depth], vectors, pair[int(len(values) > 0)])
        if len(values):
            level = self.levels[depth]
            blocks.relax(level.weights, self._sweep(depth)[0], level.mass, values, pair)

    def _sweep(self, depth: int) -> tuple[Array, Array]:
        """Return each node's relaxation step, and its diagonal's excess over its degree."""
        if depth not in self._sweeps:
            level = self.levels[depth]
            excess = self._shift * level.mass - 2 * level.degrees.clip(max=0)
            self._sweeps[depth] = 1 / (level.degrees + excess), excess
        return self._sweeps[depth]
