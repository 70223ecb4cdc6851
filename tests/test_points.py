from contextlib import nullcontext

import networkx
import numpy as np
import pytest
import skimage
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

import segment
from segment.choices import METHODS
from segment.graph.neighbours import Neighbours
from segment.graph.nystrom import farthest_points
from tests.pictures import quadrants, same_regions, sample

GRAPHS = ["knn", "mutual_knn", "epsilon", "full", "nystrom"]
every_graph = pytest.mark.parametrize("graph", GRAPHS)


def blobs(seed=0):
    return make_blobs(
        [100, 60, 140, 40],
        centers=[[0, 0], [10, 0], [0, 10], [12, 12]],
        cluster_std=[1, 0.2, 1.3, 0.6],
        random_state=seed,
    )


@every_graph
@pytest.mark.parametrize("seed", range(5))
def test_moons_and_circles(graph, seed):
    for points, truth in (
        make_moons(300, noise=0.05, random_state=seed),
        make_circles(300, noise=0.05, factor=0.5, random_state=seed),
    ):
        assert adjusted_rand_score(truth, segment.cluster(points, 2, graph=graph).labels) >= 0.97


@pytest.mark.parametrize("laplacian", ["random_walk", "symmetric", "unnormalized"])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("graph", ["knn", segment.Full(sigma=2.0)], ids=["apart", "connected"])
def test_blobs_with_every_laplacian_and_discretiser(laplacian, method, graph):
    points, truth = blobs()
    labels = segment.cluster(points, 4, graph=graph, laplacian=laplacian, method=method).labels
    assert adjusted_rand_score(truth, labels) >= 0.97


@every_graph
def test_the_number_of_clusters_is_found(graph):
    assert segment.cluster(blobs()[0], graph=graph).n_clusters == 4
    assert (
        segment.cluster(make_moons(300, noise=0.05, random_state=0)[0], graph=graph).n_clusters == 2
    )
    assert (
        segment.cluster(make_blobs(300, centers=1, random_state=0)[0], graph=graph).n_clusters == 1
    )


def test_the_eigengap_counts_linked_groups_and_not_the_modes_of_one_shape(rng):
    cliques = np.kron(np.eye(12), np.ones((10, 10))) + 0.04
    assert segment.eigengap(segment.embed(cliques, 20)) == 12
    for dimensions in (1, 2, 3, 5, 8):
        cloud = rng.normal(size=(1500, dimensions))
        if dimensions > 1:
            sphere = cloud / np.linalg.norm(cloud, axis=1, keepdims=True)
            assert segment.cluster(sphere, graph=segment.Full(0.4)).n_clusters == 1
        assert segment.cluster(cloud, graph=segment.Knn(40)).n_clusters == 1


@pytest.mark.parametrize("dimensions", [2, 30])
def test_graphs_with_given_settings_are_the_textbook_ones(dimensions, rng):
    points = rng.normal(size=(80, dimensions))
    distances = cdist(points, points)
    gaussian = np.exp(-(distances**2) / 18) - np.eye(80)
    near, radius = kneighbors_graph(points, 5).toarray(), np.quantile(distances, 0.1) + 1e-6
    for graph, expected in [
        (segment.Knn(5, sigma=3), np.maximum(near, near.T) * gaussian),
        (segment.MutualKnn(5, sigma=3), near * near.T * gaussian),
        (segment.Epsilon(radius), (distances <= radius) - np.eye(80)),
        (segment.Full(sigma=3), gaussian),
    ]:
        np.testing.assert_allclose(segment.point_graph(points, graph).weights.toarray(), expected)


def test_cosine_ignores_length(rng):
    truth = rng.integers(3, size=200)
    points = (np.eye(3)[truth] + rng.normal(0, 0.05, (200, 3))) * 10 ** rng.uniform(-2, 2, (200, 1))
    assert same_regions(
        segment.cluster(points, 3, graph=segment.Knn(metric="cosine")).labels, truth
    )


@every_graph
@pytest.mark.parametrize("laplacian", ["random_walk", "unnormalized"])
def test_duplicates_an_outlier_and_units_change_nothing(graph, laplacian):
    points, truth = make_moons(300, noise=0.05, random_state=1)
    messy = np.vstack([points, points[:3].repeat(40, axis=0), [[30, 30]]])
    labels = segment.cluster(messy * 1e-9, 2, graph=graph, laplacian=laplacian).labels
    assert same_regions(labels[:-1], np.r_[truth, truth[:3].repeat(40)])


@pytest.mark.parametrize("graph", GRAPHS[:4])
def test_a_point_graph_has_a_node_for_every_row(graph):
    points, truth = blobs()
    built = segment.point_graph(np.vstack([points, points[:50]]), graph)
    assert not built.weights.diagonal().any()
    assert same_regions(segment.discretize(segment.embed(built, 4), 4), np.r_[truth, truth[:50]])


@every_graph
def test_too_many_components_join_by_distance(graph):
    points, truth = make_blobs(
        400, centers=[[0, 0], [8, 0], [60, 0], [68, 0]], cluster_std=0.3, random_state=0
    )
    assert same_regions(segment.cluster(points, 2, graph=graph).labels, truth // 2)


@every_graph
def test_very_few_points(graph):
    assert segment.cluster([[1.0, 2.0]] * 5, graph=graph).labels.tolist() == [0] * 5
    assert same_regions(segment.cluster([[0], [1], [9]], 2, graph=graph).labels, [0, 0, 1])
    assert same_regions(segment.cluster([[0], [1], [9]], 3, graph=graph).labels, [0, 1, 2])


@pytest.mark.parametrize("graph", ["knn", "nystrom"])
def test_new_points_get_their_clusters_labels(graph):
    points, truth = make_moons(20_000, noise=0.05, random_state=0)
    result = segment.cluster(points[:15_000], 2, graph=graph)
    assert adjusted_rand_score(truth, np.r_[result.labels, result.predict(points[15_000:])]) > 0.99
    assert np.array_equal(result.predict(points[:15_000]), result.labels)
    assert result.transform(points[:9]).shape == (9, 2)


def test_own_affinities():
    points, truth = blobs()
    dense = np.exp(-(cdist(points, points) ** 2) / 4)
    assert same_regions(segment.cluster(dense, 4, graph="precomputed").labels, truth)
    assert same_regions(segment.cluster(sparse.coo_matrix(dense), 4).labels, truth)


@pytest.mark.parametrize(
    ("points", "options", "cause"),
    [
        (np.eye(3), {"n_clusters": 4}, "number of points"),
        (np.ones((9, 2)), {"n_clusters": 2}, "distinct"),
        ([[0, 1], [np.nan, 1]], {}, "NaN.*row 1"),
        (np.arange(5), {}, r"\(n, d\)"),
        (np.eye(3), {"graph": "ring"}, "unknown graph"),
        (np.eye(3), {"method": "x"}, "unknown method"),
        (np.tri(3), {"graph": "precomputed"}, "not symmetric"),
        (np.eye(3, k=1), {"graph": segment.Knn(metric="cosine")}, "all zero"),
        (np.arange(500_000.0)[:, None], {"graph": "full"}, "nystrom"),
    ],
)
def test_bad_input_is_named(points, options, cause):
    with pytest.raises(segment.InputError, match=cause):
        segment.cluster(points, **options)


@pytest.mark.parametrize("recipe", ["photo", "intensity"])
@every_graph
def test_all_the_coins_are_one_class(recipe, graph):
    labels = segment.ncut(sample("coins"), 2, recipe=segment.RECIPES[recipe].alike(graph)).labels
    coins = labels[np.ix_([52, 124, 196, 265], [45, 103, 155, 213, 274, 338])][:3]
    ground = labels[np.ix_([10, 90, 160, 228, 298], [12, 128, 243, 378])]
    assert np.mean(coins == 2) == 1
    assert np.mean(ground == 1) >= 0.9


def test_separated_blobs_on_the_full_graph():
    points, truth = make_blobs(400, 10, centers=3, cluster_std=1.5, random_state=1)
    assert same_regions(segment.cluster(points, graph="full").labels, truth)


@every_graph
def test_nearly_equal_points(graph, rng):
    points, truth = make_blobs(1200, centers=[[0, 0], [8, 0], [0, 8]], random_state=0)
    points = np.round(points) + rng.normal(0, 1e-9, points.shape)
    assert adjusted_rand_score(truth, segment.cluster(points, 3, graph=graph).labels) > 0.99


@pytest.mark.parametrize("mode", ["similarity", "distance", "boundary"])
def test_a_region_adjacency_graph_of_scikit_image(mode, rng):
    truth = quadrants()
    picture = np.uint8([[30, 30, 30], [70, 40, 40], [40, 70, 40], [40, 40, 70]])[truth]
    picture += rng.integers(8, size=picture.shape, dtype=np.uint8)
    nodes = rng.permutation(64).reshape(8, 8).repeat(8, 0).repeat(8, 1) + 1
    if mode == "boundary":
        rag = skimage.graph.rag_boundary(nodes, skimage.filters.sobel(picture).sum(axis=-1))
    else:
        rag = skimage.graph.rag_mean_color(picture, nodes, mode=mode)
    with nullcontext() if mode == "similarity" else pytest.warns(match="are differences"):
        found = segment.cluster(rag, 4)
    assert list(found.by_node()) == list(rag)
    assert same_regions(np.vectorize(found.by_node().get)(nodes), truth)


def test_a_networkx_graph_with_named_nodes_and_no_weights():
    barbell = networkx.relabel_nodes(networkx.barbell_graph(5, 0), dict(enumerate("jihgfedcba")))
    clusters = segment.cluster(barbell).by_node()
    assert len({clusters[name] for name in "abcde"}) == 1 and clusters["a"] != clusters["j"]
    with pytest.raises(segment.InputError, match="not symmetric"):
        segment.cluster(networkx.DiGraph([(0, 1), (1, 2)]), 2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("apart", [1, 1e5])
def test_neighbours_in_many_dimensions_are_exact_however_tight_the_clusters(apart, dtype, rng):
    points = (rng.normal(size=(700, 37)) + apart * (np.arange(700) % 3)[:, None]).astype(dtype)
    distances, indices = Neighbours(points).own(6)
    exact = cdist(points, points)
    np.testing.assert_allclose(distances, np.sort(exact)[:, 1:7])
    np.testing.assert_allclose(distances, np.take_along_axis(exact, indices, 1))


def test_the_search_by_cells_finds_most_neighbours_and_the_clusters(rng):
    truth = np.arange(6000) % 3
    points = (rng.normal(size=(6000, 5)) + 12 * np.eye(5)[truth]) @ rng.normal(size=(5, 40))
    exact, rough = (Neighbours(points).own(10, approximate)[1] for approximate in (False, True))
    assert 0.97 < (exact[:, :, None] == rough[:, None]).any(axis=2).mean() < 1
    assert same_regions(segment.cluster(points.astype(np.float32), 3).labels, truth)


def test_landmarks_are_each_the_farthest_from_those_before(rng):
    points = rng.normal(size=(900, 3))
    chosen = [0]
    for _ in range(59):
        chosen.append(cdist(points, points[chosen]).min(axis=1).argmax())
    assert np.array_equal(farthest_points(points, 60), points[chosen])
    assert len(farthest_points(np.tile(points[:7], (20, 1)), 60)) == 7
