import json

import numpy as np
import pytest
from scipy.io import savemat
from sklearn.metrics import mutual_info_score, rand_score

from segment import metrics
from tests.pictures import bands, quadrants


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
