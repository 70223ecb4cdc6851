"""Users' own features and joint cuts, which need no extra."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from skimage.segmentation import slic

import segment
from segment.io.features import read_features
from tests.pictures import RECIPES, ROOT, agreement, bands, discs, quadrants, same_regions, sample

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


def patches_of(truth, rng):
    return rng.normal(size=(5, 384))[truth] + rng.normal(0, 0.3, (*truth.shape, 384))


@pytest.mark.parametrize(("grid", "leading"), [((12, 16), 0), ((16, 16), 1), ((18, 24), 5)])
def test_a_transformers_flat_tokens_are_put_on_their_grid(grid, leading, rng):
    truth = np.kron([[1, 2], [3, 4]], np.ones(np.array(grid) // 2, int))
    patches = patches_of(truth, rng)
    tokens = np.vstack([rng.normal(size=(leading, 384)), patches.reshape(-1, 384)])
    image = segment.read_image(np.zeros((90, 120)))
    for given in (tokens, tokens[None]):
        assert np.array_equal(read_features(given, image), patches)


def test_tokens_that_fit_no_grid_are_refused_and_a_smooth_map_is_no_row_of_tokens(rng):
    image = segment.read_image(np.zeros((90, 120)))
    with pytest.raises(segment.InputError, match="look like 211 tokens"):
        read_features(rng.normal(size=(211, 384)), image)
    depth = np.add.outer(np.arange(192.0), np.arange(384) // 100)
    assert np.array_equal(read_features(depth, image), depth[..., None])


def test_a_joint_cut_matches_things_by_their_features(command, picture_file, rng):
    kinds = np.kron([[1, 2, 3]], np.ones((9, 4), int))
    maps = np.split(patches_of(np.vstack([kinds, kinds[:, ::-1]]), rng), 2)
    blank = np.full((90, 120), 90, np.uint8)
    first, second = (each.labels for each in segment.ncut_joint([blank] * 2, 3, features=maps))
    assert len(set(first[45, 20::40])) == 3
    assert first[45, 20::40].tolist() == second[45, 100::-40].tolist()
    Path("maps").mkdir()
    for name, values in zip("ab", maps, strict=True):
        picture_file(f"in/{name}.png", blank)
        np.save(f"maps/{name}.npy", values)
    assert command("in", "--joint", "-k", 3, "--features", "maps")[0] == 0
    assert np.array_equal(segment.load("segmented/b.json").labels, second)
    for wrong, cause in ((maps[:1], "each of the 2"), ([maps[0], maps[1][..., :200]], "channels")):
        with pytest.raises(segment.InputError, match=cause):
            segment.ncut_joint([blank] * 2, 3, features=wrong)


@pytest.mark.parametrize("zoom", [1, 3])
def test_the_callers_superpixels_are_the_nodes(zoom, tmp_path):
    picture = sample("coffee", 2)
    nodes = slic(picture, 150, start_label=0).repeat(zoom, 0).repeat(zoom, 1)
    picture = picture.repeat(zoom, 0).repeat(zoom, 1)
    result = segment.ncut(picture, 6, superpixels=3 * nodes)
    assert (result.n_segments, result.graph.n_nodes) == (6, nodes.max() + 1)
    drink, saucer, table = result.labels[
        zoom * np.array([72, 150, 30]), zoom * np.array([142, 85, 30])
    ]
    assert len({drink, saucer, table}) == 3
    opened = segment.load(result.save(tmp_path)[-1])
    for labels in (result.labels, opened.recut(40).labels, opened.split(1).labels):
        assert len(np.unique(nodes * 100 + labels)) == nodes.max() + 1


def test_the_callers_superpixels_under_a_mask_and_wrong_ones():
    nodes, mask = np.arange(64).reshape(8, 8).repeat(8, 0).repeat(8, 1), quadrants() > 0
    labels = segment.ncut(quadrants() * 80, 3, mask=mask, superpixels=nodes).labels
    assert same_regions(labels, quadrants())
    for wrong, count, cause in (
        (nodes[1:], 2, "63×64"),
        (nodes / 2, 2, "whole"),
        (nodes, 65, "64"),
    ):
        with pytest.raises(segment.InputError, match=cause):
            segment.ncut(quadrants(), count, superpixels=wrong)


@pytest.mark.parametrize("shape", [(3, 40, 50), (1, 3, 40, 50), (40, 50, 3)])
def test_a_tensor_with_three_channels_is_a_colour_image(shape, rng):
    torch = pytest.importorskip("torch", reason='needs the extra "train"')
    values = rng.random(shape, np.float32)
    image = segment.read_image(torch.tensor(values, requires_grad=True))
    expected = values if shape[-1] == 3 else np.moveaxis(values.reshape(3, 40, 50), 0, -1)
    assert image.colour and np.array_equal(image.pixels, expected)
    if len(shape) == 3:
        assert segment.read_image(torch.tensor(values), channel_axis=None).shape == shape


def test_the_default_path_loads_no_heavy_library():
    code = (
        "import sys, numpy, segment; segment.ncut(numpy.eye(40)).overlay(); "
        "print({'torch', 'transformers', 'sklearn', 'dask', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_stored_result_keeps_the_callers_superpixels():
    opened = segment.load(ROOT / "tests/formats/3/superpixels/quadrants.json")
    finest = opened.recut(opened.graph.n_nodes).labels
    blocks = np.add.outer(
        *(np.arange(side) // 8 * step for side, step in zip(finest.shape, (99, 1), strict=True))
    )
    assert opened.n_segments == 4 and same_regions(finest, blocks)
