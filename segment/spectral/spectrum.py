"""The eigenpairs of a graph's Laplacian, and the solver's report on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segment.graph.graph import Graph


@dataclass(frozen=True, eq=False)
class Report:
    """The eigensolver's diagnostics for one spectrum.

    Attributes
    ----------
    solver : str
        The method that converged, or that of each kind of component.
    iterations : int
        On the finest level of the slowest component.
    residuals : array
        ‖L u − λ M u‖ in the M⁻¹-norm, for each M-unit vector.
    errors : array
        The estimated relative error of each eigenvalue. None is above `tolerance`.
    """

    solver: str
    iterations: int
    residuals: np.ndarray
    errors: np.ndarray
    tolerance: float
    components: int
    seconds: float


@dataclass(frozen=True, eq=False)
class Part:
    """The eigenvectors of one connected component: its `nodes`, and their `columns` overall."""

    nodes: np.ndarray
    columns: np.ndarray
    vectors: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum:
    """The lowest eigenpairs of a graph's Laplacian, as `embed` returns them.

    Attributes
    ----------
    values : (n_vectors,) array
        The eigenvalues in ascending order, the trivial zeros included.
    parts : tuple of Part
        The eigenvectors of each connected component. `vectors` joins them in one array.
    laplacian : str
        Which Laplacian was solved.
    graph : Graph
        The graph that was solved.
    report : Report
        The solver's diagnostics.
    """

    values: np.ndarray
    parts: tuple[Part, ...]
    laplacian: str
    graph: Graph
    report: Report

    @cached_property
    def vectors(self) -> np.ndarray:
        """The eigenvectors, as the columns of a (nodes, n_vectors) array.

        For the random-walk Laplacian, (D − W) u = λ D u and uᵀDu = 1.
        """
        if self.parts and len(self.parts[0].nodes) == self.graph.n_nodes:
            return self.parts[0].vectors
        vectors = np.zeros((self.graph.n_nodes, len(self.values)))
        for part in self.parts:
            vectors[np.ix_(part.nodes, part.columns)] = part.vectors
        return vectors

    def __repr__(self) -> str:
        values = np.array2string(self.values, precision=3, threshold=10)
        return f"Spectrum({self.laplacian}, {self.graph.n_nodes:,} nodes, values={values})"
