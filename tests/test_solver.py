from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.sparse.linalg import eigsh

import segment
from benchmarks.reference import affinity
from segment.choices import METHODS
from segment.spectral import solver
from segment.spectral.coarsening import galerkin_product, prolongation
from tests import hard_graphs
from tests.pictures import same_regions, sample

LAPLACIANS = ["random_walk", "symmetric", "unnormalized"]


@pytest.fixture
def never_dense(monkeypatch):
    monkeypatch.setattr(solver, "MOST_DENSE", 0)


def path(n):
    return sparse.diags_array([np.ones(n - 1)] * 2, offsets=[-1, 1]).tocsr()


def ring(n):
    return path(n) + sparse.csr_array(([1.0, 1.0], ([0, n - 1], [n - 1, 0])))


def random_graph(n, rng, density=0.01):
    upper = sparse.triu(sparse.random_array((n, n), density=density, rng=rng), 1) + path(n) * 0.01
    return (upper + upper.T).tocsr()


def dense_values(weights, count, laplacian="random_walk"):
    matrix = weights.toarray()
    degrees = np.diag(matrix.sum(axis=1))
    mass = None if laplacian == "unnormalized" else degrees
    return linalg.eigh(degrees - matrix, mass, eigvals_only=True)[:count]


def assert_values(found, expected, rtol=1e-7):
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=1e-9 * np.max(expected))


@pytest.mark.parametrize("n", [12, 2000])
@pytest.mark.parametrize("laplacian", LAPLACIANS)
def test_path_and_ring_match_closed_forms(n, laplacian):
    j = np.arange(8)
    on_ring = 1 - np.cos(2 * np.pi * ((j + 1) // 2) / n)
    on_path = 1 - np.cos(np.pi * j / (n - 1))
    if laplacian == "unnormalized":
        on_ring, on_path = 2 * on_ring, 2 - 2 * np.cos(np.pi * j / n)
    assert_values(segment.embed(path(n), 8, laplacian=laplacian).values, on_path)
    assert_values(segment.embed(ring(n), 8, laplacian=laplacian).values, on_ring)


@pytest.mark.parametrize(("side", "rtol"), [(40, 1e-7), (200, 3e-4)])
def test_square_grid_keeps_its_repeated_eigenvalues(side, rtol):
    line = 2 - 2 * np.cos(np.pi * np.arange(6) / side)
    spectrum = segment.embed(sparse.kronsum(path(side), path(side)), 10, laplacian="unnormalized")
    assert_values(spectrum.values, np.sort(np.add.outer(line, line).ravel())[:10], rtol)
    np.testing.assert_allclose(spectrum.vectors.T @ spectrum.vectors, np.eye(10), atol=1e-9)


@pytest.mark.parametrize("laplacian", LAPLACIANS[:2])
def test_torus_matches_its_normalised_closed_form(laplacian):
    line = 1 - np.cos(2 * np.pi * np.arange(30) / 30)
    found = segment.embed(sparse.kronsum(ring(30), ring(30)), 9, laplacian=laplacian).values
    assert_values(found, np.sort(np.add.outer(line, line).ravel())[:9] / 2)


@pytest.mark.parametrize("scale", [1, 1e-8, 1e30])
@pytest.mark.parametrize("laplacian", LAPLACIANS)
def test_random_graph_matches_a_dense_solve(scale, laplacian, rng, never_dense):
    weights = random_graph(1000, rng) * scale
    spectrum = segment.embed(weights, 8, laplacian=laplacian)
    assert spectrum.report.solver.startswith("lobpcg+amg")
    assert_values(spectrum.values, dense_values(weights, 8, laplacian))


def test_vectors_and_reported_residuals_are_what_they_claim(rng):
    weights = random_graph(600, rng) + sparse.eye_array(600)
    spectrum = segment.embed(weights, 5, tolerance=1e-4)
    degrees, u = weights.sum(axis=1)[:, None], spectrum.vectors
    residuals = np.linalg.norm(
        (degrees * u * (1 - spectrum.values) - weights @ u) / np.sqrt(degrees), axis=0
    )
    np.testing.assert_allclose(u.T @ (degrees * u), np.eye(5), atol=1e-6)
    np.testing.assert_allclose(spectrum.report.residuals, residuals, rtol=0.02, atol=1e-6)
    assert residuals.max() < 1e-2
    symmetric = segment.embed(weights, 5, laplacian="symmetric", tolerance=1e-4).vectors
    np.testing.assert_allclose(np.abs(symmetric), np.abs(u) * np.sqrt(degrees), atol=1e-9)


def test_full_size_photo_is_right_within_a_few_iterations():
    weights = affinity(sample("chelsea"), 1.5)
    degrees = sparse.diags_array(weights.sum(axis=1))
    exact = np.sort(eigsh((degrees - weights).tocsc(), 8, degrees, sigma=-1e-7, tol=1e-7)[0])
    spectrum = segment.embed(weights, 8)
    assert_values(spectrum.values, exact, 3e-4)
    assert spectrum.report.solver == "lobpcg+amg"
    assert spectrum.report.iterations <= 4


@pytest.mark.parametrize("seed", range(6))
def test_weights_over_many_orders_of_magnitude(seed):
    rng = np.random.default_rng(seed)
    upper = sparse.triu(sparse.kronsum(path(30), path(30))).tocsr()
    upper.data = 10 ** rng.uniform(-3 * (seed + 1), 0, upper.nnz)
    weights = upper + upper.T
    np.testing.assert_allclose(
        segment.embed(weights, 6, tolerance=3e-4).values,
        dense_values(weights, 6),
        rtol=3e-4,
        atol=1e-13,
    )


def test_a_barely_attached_speck_is_not_missed():
    weights = sparse.block_diag([sparse.kronsum(path(150), path(150)), path(2)]).tolil()
    weights[7000, -1] = weights[-1, 7000] = 1e-5
    assert segment.embed(weights, 4).values[1] == pytest.approx(5e-6, rel=3e-4)


@pytest.mark.parametrize(
    "weights",
    [np.ones((400, 400)) - np.eye(400), np.pad(np.zeros((399, 399)), (0, 1), constant_values=1)],
    ids=["complete", "star"],
)
def test_graphs_with_one_eigenvalue_many_times(weights):
    assert_values(segment.embed(weights, 5).values, dense_values(sparse.csr_array(weights), 5))


@pytest.mark.parametrize("laplacian", LAPLACIANS)
@pytest.mark.parametrize("method", METHODS)
def test_components_have_zero_eigenvalues_and_come_back_as_clusters(laplacian, method, rng):
    sizes = [300, 40, 1, 7]
    order = rng.permutation(sum(sizes))
    weights = sparse.block_diag([path(size) for size in sizes]).tocsr()[order][:, order]
    spectrum = segment.embed(weights, 6, laplacian=laplacian)
    assert (spectrum.values == 0).tolist() == [True] * 4 + [False] * 2
    assert same_regions(
        segment.discretize(spectrum, 4, method=method), np.repeat(range(4), sizes)[order]
    )
    assert len(set(segment.discretize(spectrum, 2, method=method))) == 2


def test_a_small_component_can_hold_most_of_the_low_eigenvalues(rng):
    weights = sparse.block_diag([random_graph(500, rng, 0.05), path(60)]).tocsr()
    assert_values(segment.embed(weights, 20).values, dense_values(weights, 20))


def test_stored_zeros_are_not_edges_and_the_callers_matrix_is_kept():
    weights = path(10)
    weights.data[8:10] = 0
    assert segment.embed(weights, 3).report.components == 2
    assert weights.nnz == 18


def test_the_solver_works_harder_before_it_gives_up(monkeypatch, rng, never_dense):
    weights = random_graph(500, rng)
    starved = [replace(effort, iterations=1) for effort in solver.SOLVER_CONFIGS]
    monkeypatch.setattr(solver, "SOLVER_CONFIGS", [*starved[:2], solver.SOLVER_CONFIGS[2]])
    spectrum = segment.embed(weights, 4)
    assert spectrum.report.solver == "lobpcg+lu"
    assert_values(spectrum.values, dense_values(weights, 4))
    monkeypatch.setattr(solver, "SOLVER_CONFIGS", starved)
    with pytest.raises(segment.ConvergenceError, match="did not converge"):
        segment.embed(weights, 4)


def test_coarse_level_is_the_galerkin_product(rng):
    weights = random_graph(700, rng, 0.004)
    prolong = prolongation(weights)
    expected = -(
        prolong.T @ (sparse.diags_array(weights.sum(axis=1)) - weights) @ prolong
    ).toarray()
    np.fill_diagonal(expected, 0)
    np.testing.assert_allclose(prolong.sum(axis=1), 1)
    np.testing.assert_allclose(
        galerkin_product(weights, prolong)[0].toarray(), expected, atol=1e-12
    )


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        ([[0, 1], [2, 0]], "not symmetric"),
        ([[0, -1], [-1, 0]], "negative"),
        ([[0, np.nan], [np.nan, 0]], "NaN"),
        (np.ones((2, 3)), "square"),
        ([[0.0]], "more than"),
    ],
)
def test_bad_affinities_are_named(matrix, cause):
    with pytest.raises(segment.InputError, match=cause):
        segment.embed(matrix, 2)


@pytest.mark.parametrize("family", hard_graphs.FAMILIES, ids=lambda family: family.__name__)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("may_go_dense", [False, True])
def test_tiny_and_large_eigenvalues_in_one_block(family, seed, may_go_dense, monkeypatch):
    if not may_go_dense:
        monkeypatch.setattr(solver, "MOST_DENSE", 0)
    rng = np.random.default_rng(seed)
    weights = sparse.csr_array(family(int(rng.integers(680, 800)), rng))
    exact = dense_values(weights, 100)
    for count, tolerance in ((2, 3e-4), (8, 1e-10), ((20, 50, 100)[seed], 3e-4)):
        found = segment.embed(weights, count, tolerance=tolerance).values
        np.testing.assert_allclose(found, exact[:count], rtol=tolerance, atol=1e-13)


def test_a_barbell_takes_few_iterations(never_dense):
    weights = linalg.block_diag(*[1 - np.eye(500)] * 2)
    weights[499, 500] = weights[500, 499] = 1
    spectrum = segment.embed(weights, 8)
    assert_values(spectrum.values, dense_values(sparse.csr_array(weights), 8))
    assert spectrum.report.iterations <= 10


def test_it_goes_dense_where_that_is_cheaper(rng):
    assert segment.embed(hard_graphs.blobs(700, rng), 40).report.solver == "dense"
    assert segment.embed(path(700), 2).report.solver.startswith("lobpcg")


def test_the_callers_matrix_can_be_reused():
    weights = path(40)
    spectrum = segment.embed(weights, 2)
    weights.data[:] = 0
    assert segment.cut_values(spectrum.graph, np.arange(40) < 20).ratio_cut == pytest.approx(0.1)


def test_a_graph_with_64_bit_indices_has_the_paths_spectrum():
    n = 8000
    ends = np.arange(n - 1, dtype=np.int64)
    path = sparse.csr_array((np.ones(2 * n - 2), (np.r_[ends, ends + 1], np.r_[ends + 1, ends])))
    assert path.indices.dtype == np.int64
    for graph in (path, segment.Graph(path, np.arange(n))):
        values = segment.embed(graph, 3, tolerance=1e-4).values
        assert np.allclose(values, 1 - np.cos(np.pi * np.arange(3) / (n - 1)), 1e-4, 1e-14)


def test_a_spectrum_keeps_its_own_copy_of_the_matrix(monkeypatch):
    monkeypatch.setattr("segment.graph.graph.COPIED", 50)
    path = sparse.diags_array([np.arange(1.0, 400)] * 2, offsets=(1, -1), format="csr")
    before, spectrum = path.toarray(), segment.embed(path, 3)
    path.data[:] = path.indices[:] = 0
    assert np.array_equal(spectrum.graph.weights.toarray(), before)
