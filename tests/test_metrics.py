import json
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial.distance import cdist
from sklearn.metrics import mutual_info_score, rand_score

from segment import metrics, read_image
from segment.metrics.matching import matched_pixels
from tests.pictures import bands, measure_regions, quadrants


def test_region_scores_by_hand():
    truth, labels = [[0, 0, 1, 1]], [[5, 5, 5, 9]]
    assert metrics.covering(labels, truth) == pytest.approx((2 / 3 + 1 / 2) / 2)
    assert metrics.rand_index(labels, truth) == pytest.approx(3 / 6)
    assert metrics.variation_of_information([[1, 1, 1, 1]], truth) == pytest.approx(1)
    assert metrics.covering(labels, [truth, labels]) == pytest.approx((7 / 12 + 1) / 2)


def test_region_scores_match_scikit_learn(rng):
    a, b = rng.integers(5, size=600), rng.integers(3, size=600)
    bits = (
        mutual_info_score(a, a) + mutual_info_score(b, b) - 2 * mutual_info_score(a, b)
    ) / np.log(2)
    assert metrics.rand_index(a.reshape(20, 30), b.reshape(20, 30)) == pytest.approx(
        rand_score(a, b)
    )
    assert metrics.variation_of_information(a, b) == pytest.approx(bits)


def test_boundaries_match_one_to_one_within_the_tolerance():
    x = np.indices((300, 300))[1]
    assert metrics.boundary_score(x > 102, x > 100).f == 1
    assert metrics.boundary_score(x > 105, x > 100).f == 0
    doubled = metrics.boundary_score(np.digitize(x, [100, 102]), x > 100)
    assert (doubled.precision, doubled.recall) == (0.5, 1)
    two_people = metrics.boundary_score(x > 100, [x > 100, x > 200])
    assert (two_people.precision, two_people.recall) == (1, 0.5)


@pytest.mark.parametrize("shape", [(90,), (1, 40), (37, 23), (3, 14, 11)])
@pytest.mark.parametrize("radius", [0, 1, 1.5, 2.3, 7, 100])
def test_the_matching_is_as_large_as_scipys(shape, radius, rng):
    for shares in rng.uniform(0.05, 0.6, (10, 2)):
        left, right = (rng.random(shape) < share for share in shares)
        near = sparse.csr_array(cdist(np.argwhere(left), np.argwhere(right)) <= radius)
        matched = matched_pixels(left, right, radius)
        assert matched.sum() == np.count_nonzero(maximum_bipartite_matching(near) >= 0)
        assert np.all(maximum_bipartite_matching(near[matched], "column") >= 0)


@pytest.mark.parametrize("pitch", [32, 8])
def test_scoring_a_crowded_field_takes_modest_memory(pitch):
    y, x = np.mgrid[:768, :768]
    is_disc = np.hypot(y % pitch - pitch // 2, x % pitch - pitch // 2) < pitch / 3
    labels = is_disc * (1 + y // pitch * 768 + x // pitch)
    shifted = np.roll(labels, 1, axis=0)
    metrics.score(shifted[:64, :64], labels[:64, :64])  # compiles the kernels
    tracemalloc.start()
    try:
        found = metrics.score(shifted, labels)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found.boundary.precision == 1
    assert peak / labels.size < 60


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64])
@pytest.mark.parametrize("shape", [(24, 30), (6, 12, 10)])
def test_the_largest_labels_score_and_measure_as_small_ones(dtype, shape, rng):
    small = np.indices(shape)[-1] * 4 // shape[-1]
    ids = np.array([0, 1, 2**31 - 2, 2**31 - 1], dtype)
    truth = np.roll(small, 1, axis=-1)
    assert metrics.score(ids[small], ids[truth]) == metrics.score(small, truth)
    image = read_image(rng.random(shape), channel_axis=None)
    expected = measure_regions(small, image) | {"label": ids[1:]}
    np.testing.assert_equal(measure_regions(ids[small], image), expected)


def test_covering_pools_by_annotator_and_pri_by_image():
    right, wrong = (
        metrics.score(quadrants(), [quadrants()] * 3),
        metrics.score(quadrants() * 0, quadrants()),
    )
    pooled = metrics.pool_scores([right, wrong])
    assert pooled.covering == pytest.approx((3 + 0.25) / 4)
    assert pooled.pri == pytest.approx((1 + wrong.pri) / 2)


def test_the_command_scores_files_and_folders(command, picture_file, tmp_path):
    picture_file("photos/a.png")
    picture_file("photos/b.png", np.uint8(bands() * 90))
    picture_file("truth/b.png", np.uint8(np.eye(3)[bands()] * 255))
    people = np.array(
        [[{"Segmentation": np.uint16(each)} for each in (quadrants(), quadrants() // 2)]]
    )
    savemat(tmp_path / "truth/a.mat", {"groundTruth": people})
    assert command("photos")[0] == 0
    status, _, out = command("score", "segmented", "truth", "--json")
    scores = json.loads(out)
    assert status == 0
    assert {name: row["covering"] for name, row in scores["images"].items()} == {
        "a.labels.png": 0.75,
        "b.labels.png": 1,
    }
    assert "0.750" in command("score", "segmented/a.labels.png", "truth/a.mat")[2]
    status, errors, _ = command("score", "segmented/b.labels.png", "truth/a.mat")
    assert (status, len(errors)) == (1, 1)
    assert "60×90" in errors[0]
