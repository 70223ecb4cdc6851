"""Block LOBPCG (Knyazev, 2001) for the lowest eigenpairs of a connected graph."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from segment.spectral import blocks
from segment.spectral.blocks import Array
from segment.spectral.multigrid import Pencil

Preconditioner = Callable[[Array], Array]

LEAST_GAP = 0.02


class Lobpcg:
    """The iteration's state: up to three blocks, and their small stiffness and mass matrices.

    The blocks are the Ritz vectors, the last step, and the preconditioned residuals. The first
    Ritz vector is always the exact constant.
    """

    def __init__(self, pencil: Pencil, start: Array) -> None:
        self.pencil = pencil
        self.width = start.shape[1]
        self._basis = blocks.new_block(3, *start.shape, dtype=start.dtype)
        self._image = blocks.new_block(*start.shape, dtype=start.dtype)
        self._grams = np.zeros((2, 0, 0))
        start[:, 0] = 1
        self.extend(start)
        self.values = np.zeros(self.width)

    @property
    def vectors(self) -> Array:
        return self._basis[0]

    def image(self) -> Array:
        """L times the Ritz vectors. The result is overwritten by the next step."""
        blocks.laplace(self.pencil.weights, self.vectors, self._image)
        return self._image

    def extend(self, block: Array) -> None:
        """Add a block to the search space."""
        known = self._grams.shape[1]
        basis = self._basis[: known // self.width + 1]
        basis[-1] = block
        blocks.laplace(self.pencil.weights, block, self._image)
        cross = blocks.inner_products(basis, block, self._image, self.pencil.mass)
        self._grams = np.pad(self._grams, ((0, 0), (0, self.width), (0, self.width)))
        self._grams[:, :, known:] = cross
        self._grams[:, known:, :] = cross.swapaxes(1, 2)
        self._grams[0, 0, :] = self._grams[0, :, 0] = 0

    def rayleigh_ritz(self, keep_step: bool = True) -> None:
        """Move to the best vectors in the search space."""
        stiffness, mass = self._grams
        # Corrections are rough: tiny in mass, but not in energy. Orthogonalising in an inner
        # product that counts both keeps them apart from the Ritz vectors in float32.
        shift = np.median(stiffness.diagonal()[1 : self.width] / mass.diagonal()[1 : self.width])
        energy = stiffness + (abs(shift) + 1e-12) * mass
        space = _orthonormal_complement(energy, 200 * np.finfo(self._basis.dtype).eps)
        if space.shape[1] < self.width - 1:
            raise linalg.LinAlgError("the search space has collapsed")
        weights, ritz = linalg.eigh(-space.T @ mass @ space, driver="evd")
        kept, rest = np.split(space @ ritz, [self.width - 1], axis=1)
        mix = np.zeros((len(mass), self.width * (1 + keep_step)))
        mix[0, 0] = mass[0, 0] ** -0.5
        mix[:, 1 : self.width] = kept / np.sqrt(-weights[: self.width - 1])
        if keep_step:
            # The step, made orthonormal to the new vectors in the small space (Hetmaniuk and
            # Lehoucq, 2006), which keeps the basis well conditioned.
            step = rest @ np.linalg.qr(rest.T @ energy[:, 1 : self.width])[0]
            mix[:, self.width : self.width + step.shape[1]] = step
        blocks.recombine(self._basis, mix)
        self._grams = mix.T @ self._grams @ mix
        self.values = np.maximum(self._grams[0].diagonal()[: self.width], 0)

    def search(self, precondition: Preconditioner, floor: float) -> tuple[Array, Array]:
        """The preconditioned residuals, and the relative error that they imply in each value.

        With T ≈ L⁻¹, rᵀTr over the relative gap to the end of the block estimates how far a Ritz
        value lies above its eigenvalue. Values under `floor` count as zero.
        """
        blocks.residual(
            self.pencil.weights, self.pencil.mass, self.vectors, self.values, self._image
        )
        directions = precondition(self._image)
        energy = np.abs(blocks.column_products(self._image, directions))
        values = np.maximum(self.values, floor)
        return directions, energy / values / np.maximum(1 - values / values[-1], LEAST_GAP)


def _orthonormal_complement(gram: Array, resolution: float) -> Array:
    """Coefficients of an orthonormal basis of the space, less its first vector."""
    lengths = np.sqrt(np.abs(gram.diagonal()[1:]))
    basis = np.vstack([-gram[0, 1:] / gram[0, 0], np.eye(len(lengths))])
    basis = basis[:, lengths > 0] / lengths[lengths > 0]
    spread, axes = linalg.eigh(basis.T @ gram @ basis, driver="evd")
    resolved = spread > resolution
    return basis @ (axes[:, resolved] / np.sqrt(spread[resolved]))
