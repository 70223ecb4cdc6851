import numpy as np
import pytest
from scipy.spatial.distance import cdist
from skimage.color import rgb2lab
from skimage.measure import label

import segment
from segment._runtime import memory
from segment.image.lab import to_lab
from segment.superpixels.borders import border_means, region_means
from tests.pictures import sample


def test_lab_matches_scikit_image(rng):
    levels = rng.integers(0, 4096, (20, 20, 3)).astype(np.uint16)
    np.testing.assert_allclose(to_lab(levels, True), rgb2lab(levels / 4095), atol=0.05)


@pytest.mark.parametrize(("shape", "spacing"), [((6, 7), (1, 1)), ((3, 4, 4), (2, 1, 1))])
def test_pixel_weights_follow_the_formula(shape, spacing, rng):
    image = np.linspace(0, 1, np.prod(shape) * 3).reshape(*shape, 3) ** [1, 2, 0.5]
    mask = rng.random(shape) > 0.2
    mask.flat[[0, -1]] = True
    graph = segment.pixel_graph(
        image,
        radius=2.3,
        sigma_intensity=30,
        sigma_position=3,
        mask=mask,
        spacing=spacing,
        channel_axis=-1,
    )
    places, lab = np.argwhere(mask) * spacing, rgb2lab(image)[mask]
    apart = cdist(places, places)
    expected = (np.exp(-(cdist(lab, lab) ** 2) / 900) + 1e-4) * np.exp(-(apart**2) / 9)
    assert graph.weights.format == "csr"
    np.testing.assert_allclose(
        graph.weights.toarray(), expected * (apart > 0) * (apart <= 2.3), atol=5e-3
    )
    assert (graph.nodes >= 0).tolist() == mask.tolist()


def test_coarse_slices_stay_joined():
    graph = segment.pixel_graph(np.zeros((4, 5, 5)), channel_axis=None, spacing=(10, 1, 1))
    assert segment.embed(graph, 2).report.components == 1


def test_superpixels_are_connected_and_fill_the_mask(rng):
    image = sample("astronaut")
    mask = np.kron(rng.random((16, 16)) > 0.3, np.ones((32, 32), bool))
    graph = segment.superpixel_graph(image, mask=mask, count=500)
    assert np.array_equal(graph.nodes >= 0, mask)
    assert label(graph.nodes + 1, connectivity=1).max() == graph.n_nodes >= 500
    assert (graph.weights != graph.weights.T).nnz == 0


def test_borders_and_means_of_a_hand_worked_map():
    labels = np.array([[0, 0, 1], [2, 2, 1], [-1, 2, 1]])
    values = {"x": np.arange(9, dtype=np.float32).reshape(3, 3, 1)}
    pairs, length, along = border_means(labels, np.array([1.0, 10.0]), values)
    assert pairs.T.tolist() == [[0, 1], [0, 2], [1, 2]]
    assert length.tolist() == [10, 2, 20]
    assert along["x"].ravel().tolist() == [2, 3.5, 6.5]
    np.testing.assert_allclose(region_means(labels, values)[1]["x"].ravel(), [0.5, 5, 14 / 3])


def test_a_pixel_graph_too_large_for_memory_names_another_recipe(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**9)
    with pytest.raises(segment.InputError, match=r"needs about .* GB.*intensity"):
        segment.ncut(np.zeros((3000, 4000), np.uint8), 4, recipe="shi-malik")
