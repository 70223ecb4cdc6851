"""Closed-form matting (Levin, Lischinski and Weiss, 2008), which fits alpha to the colours."""

import itertools

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import cg

from segment._runtime.arrays import Array

SMOOTHNESS = 1e-5  # Levin's ε
PULL = 0.3  # towards the given alpha


def refined(colours: Array, alpha: Array, band: Array) -> Array:
    """Solve within `band` for an alpha near the given one that is linear in the local colours."""
    if not band.any():
        return alpha
    stencil, neighbours = stencils(colours, band)
    stencil[:, 12] += PULL
    number = np.full(np.add(band.shape, 4), -1, np.int32)
    number[2:-2, 2:-2][band] = np.arange(len(stencil))
    columns, known = number.take(neighbours), np.pad(alpha * ~band, 2).take(neighbours)
    wanted = PULL * alpha[band] - np.einsum("ij,ij->i", stencil, known)
    stencil[columns < 0] = 0
    indptr = np.arange(0, stencil.size + 1, 25, dtype=np.int32)
    matrix = sparse.csr_array(
        (stencil.ravel(), columns.clip(0).ravel(), indptr), (len(wanted),) * 2
    )
    jacobi = sparse.diags_array(1 / stencil[:, 12])
    found = alpha.copy()
    found[band] = cg(matrix, wanted, alpha[band], rtol=1e-3, maxiter=100, M=jacobi)[0]
    return found


def stencils(colours: Array, band: Array) -> tuple[Array, Array]:
    """Return the band's rows of the matting Laplacian as 5×5 stencils, and their padded pixels."""
    width = band.shape[1] + 4
    is_centre = np.pad(ndimage.binary_dilation(band, np.ones((3, 3)))[1:-1, 1:-1], 3)
    own, centres = np.flatnonzero(np.pad(band, 2)), np.flatnonzero(is_centre)
    row = np.full((band.shape[0] + 4) * width, len(own))  # a spare row takes what is not wanted
    row[own] = np.arange(len(own))
    flat = np.pad(colours, ((2, 2), (2, 2), (0, 0))).reshape(-1, 3)
    offsets = np.array(list(itertools.product((-1, 0, 1), repeat=2)))
    stencil = np.zeros((len(own) + 1, 5, 5), np.float32)
    for first in range(0, len(centres), 1 << 14):
        pixels = centres[first : first + (1 << 14), None] + offsets @ (width, 1)
        windows = flat[pixels].astype(float)
        windows -= windows.mean(axis=1, keepdims=True)
        scatter = windows.swapaxes(1, 2) @ windows + 9 * SMOOTHNESS * np.eye(3)
        blocks = np.eye(9) - 1 / 9 - windows @ np.linalg.inv(scatter) @ windows.swapaxes(1, 2)
        for index, (down, right) in enumerate(offsets):
            span = np.s_[row[pixels[:, index]], 1 - down : 4 - down, 1 - right : 4 - right]
            stencil[span] += blocks[:, index].reshape(-1, 3, 3)
    around = (np.arange(-2, 3)[:, None] * width + np.arange(-2, 3)).ravel()
    return stencil[:-1].reshape(-1, 25), (own[:, None] + around).astype(np.int32)
