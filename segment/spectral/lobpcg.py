"""Block LOBPCG (Knyazev, 2001) for the lowest eigenpairs of a connected graph."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import linalg

from segment._runtime.arrays import Array
from segment._runtime.kernels.simd import WIDTH, aligned
from segment.spectral import blocks, products
from segment.spectral.multigrid import Pencil

# Takes a block, a shift and a pair of blocks, and puts about (L + shift M)⁻¹ of it in their first.
Preconditioner = Callable[[Array, float, Array], object]

LEAST_GAP = 0.02
LEAST_SPREAD = 1e-3
MOST_CLEANINGS = 2
PAGE_BYTES, PAGES = 4096, 512
SHIFT_SHARE = 0.03  # of the block's highest value


class Lobpcg:
    """The state of LOBPCG: up to three blocks, and their small stiffness and mass matrices.

    The blocks are the Ritz vectors, the last step, and the preconditioned residuals. The first
    Ritz vector is always the exact constant.
    """

    def __init__(self, pencil: Pencil, width: int) -> None:
        self.pencil, self.width = pencil, width
        self._memory = aligned(5, len(pencil), width, dtype=pencil.weights.dtype)
        self._image, self._basis = self._memory[0], self._memory[1:]
        self._grams = np.zeros((2, 0, 0))
        self._pending: Array | None = None  # the recombination that `rayleigh_ritz` chose
        self.values = np.zeros(width)

    def first_touches(self) -> list[Callable[[], None]]:
        """Return tasks that fault in the blocks' pages, which costs more than a sweep over them."""
        pages = self._memory.reshape(-1)[:: PAGE_BYTES // self._memory.itemsize]
        return [partial(pages[at : at + PAGES].fill, 0) for at in range(0, len(pages), PAGES)]

    @property
    def vacancy(self) -> Array:
        """The next two free blocks: the one that `extend` adds, and a scratch block."""
        self._recombine()
        return self._basis[self._grams.shape[1] // self.width :][:2]

    @property
    def vectors(self) -> Array:
        self._recombine()
        return self._basis[0]

    def finish(self, count: int) -> tuple[Array, Array]:
        """Form only the first `count` Ritz vectors, and return them and L times them.

        The result is padded to whole SIMD lanes, and the state can take no further step.
        """
        shape = len(self.pencil), -(-count // WIDTH) * WIDTH
        vectors, image = (
            block.reshape(-1)[: shape[0] * shape[1]].reshape(shape)
            for block in (self._image, self._basis[-1])
        )
        mix = np.eye(self.width) if self._pending is None else self._pending
        products.recombine(self._basis, mix[:, : shape[1]], vectors[None])
        blocks.laplace(self.pencil.weights, vectors, image)
        return vectors, image

    def _recombine(self) -> None:
        if self._pending is not None:
            products.recombine(self._basis, self._pending, self._basis)
            self._pending = None

    def extend(self) -> None:
        """Add the first block of `vacancy` to the search space."""
        known = self._grams.shape[1]
        basis = self._basis[: known // self.width + 1]
        if not known:
            basis[0, :, 0] = 1
        earlier, self._grams = self._grams, np.empty((2, known + self.width, known + self.width))
        self._grams[:, :known, :known] = earlier
        for attempt in range(MOST_CLEANINGS + 1):
            blocks.laplace(self.pencil.weights, basis[-1], self._image)
            cross = products.inner_products(basis, basis[-1], self._image, self.pencil.mass)
            self._grams[:, :, known:] = cross
            self._grams[:, known:, :] = cross.swapaxes(1, 2)
            self._grams[0, 0, :] = self._grams[0, :, 0] = 0
            if not known or attempt == MOST_CLEANINGS or not self._clean(basis):
                return

    def _clean(self, basis: Array) -> bool:
        """Orthonormalise the last block against the others, if it lies nearly in their span.

        Left to the small matrices, that cancellation would magnify their rounding at every step.
        """
        energy, known = self._energy(), (len(basis) - 1) * self.width
        lengths = np.sqrt(np.abs(energy.diagonal()))
        scale = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
        gram = energy * scale * scale[:, None]
        old = gram[:known, :known] + np.diag(1e-12 + (lengths[:known] == 0))
        shadow = np.linalg.solve(old, gram[:known, known:])
        new = gram[known:, known:] - gram[known:, :known] @ shadow + np.diag(lengths[known:] == 0)
        if _exceeds(new, LEAST_SPREAD):
            return False
        spread, axes = linalg.eigh(new, driver="evd")
        axes /= np.sqrt(np.maximum(spread, np.finfo(basis.dtype).eps))
        mix = scale[:, None] * np.vstack([-shadow @ axes, axes])
        products.recombine(basis, mix, basis[-1:])
        return True

    def _energy(self) -> Array:
        """Return the Gram matrix of L + shift M, which keeps corrections distinct in float32."""
        stiffness, mass = self._grams
        quotients = stiffness.diagonal()[1 : self.width] / mass.diagonal()[1 : self.width]
        shift = max(np.median(quotients), SHIFT_SHARE * quotients.max())
        return stiffness + (abs(shift) + 1e-12) * mass

    def rayleigh_ritz(self, keep_step: bool = True) -> None:
        """Choose the best vectors in the search space. They are formed when next needed."""
        mass, energy = self._grams[1], self._energy()
        space = _orthonormal_complement(energy, 200 * np.finfo(self._basis.dtype).eps)
        if space.shape[1] < self.width - 1:
            raise linalg.LinAlgError("the search space has collapsed")
        weights, ritz = linalg.eigh(-space.T @ mass @ space, driver="evd")
        kept, rest = np.split(space @ ritz, [self.width - 1], axis=1)
        mix = np.zeros((len(mass), self.width * (1 + keep_step)))
        mix[0, 0] = mass[0, 0] ** -0.5
        mix[:, 1 : self.width] = kept / np.sqrt(-weights[: self.width - 1])
        is_first_step = len(mass) == 2 * self.width
        if keep_step and is_first_step:
            # With the new vectors, the last block as it stands spans the same space as the step.
            mix[self.width :, self.width :] = np.eye(self.width)
        elif keep_step:
            # The step, made orthonormal to the new vectors in the small space (Hetmaniuk and
            # Lehoucq, 2006), which keeps the basis well conditioned.
            step = rest @ np.linalg.qr(rest.T @ energy[:, 1 : self.width])[0]
            mix[:, self.width : self.width + step.shape[1]] = step
        self._pending = mix[:, : self.width] if is_first_step else mix
        self._grams = mix.T @ self._grams @ mix
        self.values = np.maximum(self._grams[0].diagonal()[: self.width], 0)

    def search(self, precondition: Preconditioner, floor: float) -> Array:
        """Put the preconditioned residuals in `vacancy`, and give the error that they imply.

        With T ≈ L⁻¹, rᵀTr over the relative gap to the end of the block estimates how far a Ritz
        value lies above its eigenvalue. The shift is at least `floor`.
        """
        blocks.residual(
            self.pencil.weights, self.pencil.mass, self.vectors, self.values, self._image
        )
        precondition(self._image, self._shift(floor), self.vacancy)
        energy = np.abs(products.column_products(self._image, self.vacancy[0]))
        gaps = np.maximum(1 - self.values / max(self.values[-1], floor), LEAST_GAP)
        return energy / gaps

    def _shift(self, floor: float) -> float:
        """Choose the preconditioner's shift, as a power of four so that it seldom changes.

        Unshifted, L⁻¹ would amplify a residual's rounding along the lowest eigenvectors.
        """
        return float(4.0 ** np.floor(np.log2(max(SHIFT_SHARE * self.values[-1], floor)) / 2))


def _exceeds(gram: Array, least: float) -> bool:
    """Tell by a Cholesky factorisation whether every eigenvalue is above `least`."""
    return bool(linalg.lapack.dpotrf(gram - least * np.eye(len(gram)))[1] == 0)


def _orthonormal_complement(gram: Array, resolution: float) -> Array:
    """Return the coefficients of an orthonormal basis of the space, less its first vector."""
    lengths = np.sqrt(np.abs(gram.diagonal()[1:]))
    basis = np.vstack([-gram[0, 1:] / gram[0, 0], np.eye(len(lengths))])
    basis = basis[:, lengths > 0] / lengths[lengths > 0]
    gram = basis.T @ gram @ basis
    if _exceeds(gram, resolution):
        return linalg.blas.dtrsm(1.0, linalg.lapack.dpotrf(gram)[0], basis, side=1)
    spread, axes = linalg.eigh(gram, driver="evd")
    resolved = spread > resolution
    return basis @ (axes[:, resolved] / np.sqrt(spread[resolved]))
