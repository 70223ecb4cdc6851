"""Users' own features and joint cuts, which need no extra."""

import subprocess
import sys

import numpy as np
import pytest

import segment
from tests.pictures import RECIPES, agreement, bands, discs, quadrants, same_regions

COLOURS = np.uint8([[20, 60, 170], [230, 40, 30], [240, 220, 60]])


@pytest.mark.parametrize("recipe", RECIPES[:2])
def test_coarse_features_choose_the_regions_and_the_image_draws_the_borders(recipe, rng):
    truth = discs(192, 40)
    coarse = rng.normal(size=(2, 200))[(truth[8::16, 8::16] == 1).astype(int)]
    for features in (coarse, np.moveaxis(coarse, -1, 0)[None]):
        labels = segment.ncut((truth > 0) * 200, 2, recipe=recipe, features=features).labels
        assert same_regions(labels, truth == 1)


def test_features_divide_what_the_image_does_not(command, picture_file):
    np.save("map.npy", np.eye(3)[bands(10, 15)])
    picture_file("a.png", np.full((120, 180), 90, np.uint8))
    assert command("a.png", "--features", "map.npy")[:2] == (0, [])
    assert agreement(segment.read_labels("segmented/a.labels.png")[0], bands(120, 180)) > 0.9


@pytest.mark.parametrize(
    ("features", "cause"), [(np.ones(5), "shape"), (np.full((4, 4, 2), np.nan), "NaN")]
)
def test_bad_features_are_named(features, cause):
    with pytest.raises(segment.InputError, match=cause):
        segment.ncut(quadrants(), features=features)


@pytest.mark.parametrize("recipe", RECIPES[:2])
@pytest.mark.parametrize("noise", [0, 4])
def test_a_joint_cut_gives_a_colour_one_label_in_every_image(recipe, noise, rng):
    truths = [discs(), bands(), np.minimum(discs(80), 1)]
    results = segment.ncut_joint(
        [COLOURS[truth] + rng.normal(0, noise, (*truth.shape, 3)) for truth in truths],
        3,
        recipe=recipe,
    )
    labels, truth = (
        np.concatenate([each.ravel() for each in maps])
        for maps in ([result.labels for result in results], truths)
    )
    assert agreement(labels, truth) > 0.97
    assert results[1].recut(5).labels.shape == bands().shape


@pytest.mark.parametrize("recipe", RECIPES[:2])
@pytest.mark.parametrize("graph", ["knn", "mutual_knn", "epsilon", "full", "nystrom"])
@pytest.mark.parametrize("noise", [0, 3])
def test_clean_edges_do_not_make_a_look_of_their_own(recipe, graph, noise, rng):
    image = quadrants() * 80 + rng.normal(0, noise, (64, 64))
    labels = segment.ncut(image, 4, recipe=segment.RECIPES[recipe].alike(graph)).labels
    assert agreement(labels, quadrants()) > 0.98


def test_without_k_a_joint_cut_counts_the_kinds():
    results = segment.ncut_joint([COLOURS[np.minimum(discs(), 1)], COLOURS[bands()]])
    assert same_regions(results[1].labels, bands())
    assert results[0].recut().n_segments == 3
    assert segment.ncut_joint([np.full((30, 40), 7), np.full((50, 20), 7)])[0].n_segments == 1


def test_a_joint_cut_keeps_grey_levels_comparable():
    first, second = segment.ncut_joint(
        [np.uint8([20, 120, 120])[bands()], np.uint8([120, 220, 220])[bands()]], 3
    )
    assert first.labels[30, 60] == second.labels[30, 10]
    assert len({first.labels[30, 10], first.labels[30, 60], second.labels[30, 60]}) == 3


def test_a_joint_cut_from_the_command(command, picture_file):
    picture_file("in/a.png", COLOURS[bands()])
    picture_file("in/b.png", COLOURS[2 - bands()])
    status, errors, _ = command("in/a.png", "in/b.png", "in/absent.png", "--joint", "-k", 3)
    assert (status, len(errors)) == (1, 2)
    first, second = (segment.read_labels(f"segmented/{name}.labels.png")[0] for name in "ab")
    assert same_regions(first, bands())
    assert np.array_equal(first, second[:, ::-1])


def test_the_default_path_loads_no_heavy_library():
    code = (
        "import sys, numpy, segment; segment.ncut(numpy.eye(40)).overlay(); "
        "print({'torch', 'transformers', 'sklearn', 'dask', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
