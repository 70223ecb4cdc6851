"""The reference eigenproblem, built without `segment` so that every solver gets the same input."""

import itertools

import numpy as np
from scipy import ndimage, sparse
from skimage.color import rgb2lab

COUNT = 8


def affinity(photo: np.ndarray, radius: float) -> sparse.csr_array:
    """(exp(−‖ΔLab‖² / (3 + r)²) + 1e-4) · exp(−d² / 16) for pixels at distance d ≤ r."""
    lab = ndimage.gaussian_filter(rgb2lab(photo), (1, 1, 0))
    rows, columns = lab.shape[:2]
    index = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    reach = int(radius)
    parts = []
    for down, right in itertools.product(range(reach + 1), range(-reach, reach + 1)):
        squared = down**2 + right**2
        if (down, right) > (0, 0) and squared <= radius**2:
            here = np.s_[: rows - down, max(0, -right) : columns - max(0, right)]
            there = np.s_[down:, max(0, right) : columns - max(0, -right)]
            contrast = np.square(lab[here] - lab[there]).sum(axis=-1)
            weight = (np.exp(-contrast / (3 + radius) ** 2) + 1e-4) * np.exp(-squared / 16)
            parts.append((weight.ravel(), index[here].ravel(), index[there].ravel()))
    weights, first, second = map(np.concatenate, zip(*parts, strict=True))
    upper = sparse.csr_array((weights, (first, second)), shape=(index.size, index.size))
    return upper + upper.T
