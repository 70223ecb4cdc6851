"""Exact solves, for systems that are small or that multigrid cannot handle."""

from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu


def factorize(matrix: sparse.sparray) -> SuperLU:
    """Factorise a positive definite matrix. Symmetric ordering without pivots limits the fill."""
    return splu(
        matrix.tocsc(),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
    )
