import itertools

import numpy as np
import pytest
from scipy.stats import ortho_group

import segment
from segment.partition.hierarchy import Hierarchy
from segment.partition.merging import merge
from segment.partition.rotation import kmeans
from segment.superpixels.rag import RAG, KWay
from tests.pictures import same_regions


def cliques(sizes, bridge=0.01):
    labels = np.repeat(range(len(sizes)), sizes)
    return np.where(labels[:, None] == labels, 1, bridge) - np.eye(len(labels)), labels


@pytest.mark.parametrize("align", [segment.axis_align, segment.quick_kway])
def test_rotated_indicators_are_recovered(align, rng):
    truth = rng.integers(5, size=400)
    vectors = (np.eye(5)[truth] + rng.normal(0, 0.05, (400, 5))) @ ortho_group.rvs(
        5, random_state=1
    )
    found = align(vectors * rng.uniform(0.1, 10, (400, 1)))
    assert same_regions(found.labels, truth)
    assert np.array_equal((vectors @ found.rotation).argmax(axis=1), found.labels)
    assert np.all(np.diff(found.history) <= 1e-9)


def test_the_rotation_is_orthogonal_and_the_objective_is_the_misfit(rng):
    rows = rng.normal(size=(200, 4))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    found = segment.axis_align(rows)
    np.testing.assert_allclose(found.rotation.T @ found.rotation, np.eye(4), atol=1e-12)
    misfit = np.square(np.eye(4)[found.labels] - rows @ found.rotation).sum()
    assert found.history[-1] == pytest.approx(misfit, rel=1e-4)


def test_empty_clusters_are_repaired():
    rows = np.repeat(np.eye(4)[:2], 10, axis=0)
    for labels in (
        segment.axis_align(rows).labels,
        segment.quick_kway(rows).labels,
        kmeans(rows, 4),
    ):
        assert set(labels) == {0, 1, 2, 3}


def test_heavy_nodes_pull_harder():
    points = np.array([[0.0], [4.0], [10.0]])
    assert same_regions(kmeans(points, 2), [0, 0, 1])
    assert same_regions(kmeans(points, 2, np.array([100, 100, 1])), [0, 1, 1])


def test_cut_values_by_hand():
    weights = np.diag([2.0, 1.0, 4.0], 1)
    values = segment.cut_values(weights + weights.T, ["a", "a", "b", "b"])
    assert values.ncut == pytest.approx(1 / 5 + 1 / 9)
    assert values.ratio_cut == pytest.approx(1 / 2 + 1 / 2)
    assert values.min_max_cut == pytest.approx(1 / 4 + 1 / 8)


def test_the_two_way_cut_finds_the_least_ncut_of_a_chain(rng):
    weights = np.diag(rng.uniform(0.1, 1, 9), 1)
    weights += weights.T
    best = min(
        segment.cut_values(weights, (0, *rest)).ncut
        for rest in itertools.product([0, 1], repeat=9)
        if any(rest)
    )
    labels = segment.discretize(segment.embed(weights, 2), 2, method="recursive")
    assert segment.cut_values(weights, labels).ncut == pytest.approx(best)


def test_the_recursive_cut_stops_at_its_threshold_and_at_unstable_splits():
    weights, truth = cliques([10, 14, 20], bridge=1e-4)
    spectrum = segment.embed(weights, 2)
    assert same_regions(segment.discretize(spectrum, method="recursive"), truth)
    assert not segment.discretize(spectrum, method=segment.Recursive(threshold=1e-6)).any()
    chain = segment.embed(np.eye(200, k=1) + np.eye(200, k=-1), 2)
    assert not segment.discretize(chain, method=segment.Recursive(threshold=0.02)).any()
    assert segment.discretize(chain, method=segment.Recursive(0.02, stability=1)).max() == 1


def test_eigengap_counts_cliques():
    assert segment.eigengap(segment.embed(cliques([10, 14, 20, 9])[0], 10)) == 4


def test_a_hand_worked_hierarchy():
    tree = Hierarchy.from_merges(np.array([[2, 0, 1], [3, 1, 2]]), np.array([0.2, 0.1, 0.7]), 4)
    assert tree.parents.tolist() == [4, 4, 5, 5, 6, 6, 6]
    assert same_regions(tree.cut(3), [0, 0, 1, 2])
    assert [tree.count_at(level) for level in (0, 0.2, 0.5, 1)] == [4, 2, 2, 1]
    assert tree.joining_altitude(np.array([[0, 3, 3], [1, 2, 0]])).tolist() == [0.1, 0.2, 0.7]


def test_merging_crosses_the_weakest_border_first_and_the_k_way_cut_last():
    edges = {"edge": np.array([[0.03], [0.01], [0.02]])}
    pairs = np.array([[0, 1, 2], [1, 2, 3]])
    regions = RAG(np.ones(4), pairs, np.ones(3), np.zeros((4, 1)), edge_features=edges)

    def halves(taken):
        kway = KWay(np.zeros((4, 1)), np.array(taken, float), np.zeros(3))
        return merge(
            regions, kway, lambda regions, _: regions.edge_features["edge"][:, 0], lambda _: 0
        ).cut(2)

    assert same_regions(halves([0, 0, 0]), [0, 1, 1, 1])
    assert same_regions(halves([0, 1, 0]), [0, 0, 1, 1])


@pytest.mark.parametrize("align", [segment.axis_align, segment.quick_kway])
@pytest.mark.parametrize(
    ("vectors", "sizes", "cause"),
    [
        ([[1, 0], [np.nan, 1]], None, "NaN"),
        (np.ones(4), None, "shape"),
        (np.ones((2, 3)), None, "more than"),
        (np.eye(2), np.array([1, 0]), "positive"),
    ],
)
def test_bad_vectors_are_refused(align, vectors, sizes, cause):
    with pytest.raises(segment.InputError, match=cause):
        align(vectors, sizes)
