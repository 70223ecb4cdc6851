"""What every recipe promises, including the faults that users report in other tools."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import segment
from segment.choices import METHODS
from tests.pictures import (
    RECIPES,
    ROOT,
    agreement,
    assert_connected_regions,
    bands,
    discs,
    quadrants,
    same_regions,
    sample,
)

every_recipe = pytest.mark.parametrize("recipe", RECIPES)
untrained = pytest.mark.parametrize("recipe", RECIPES[1:])


@every_recipe
@pytest.mark.parametrize(
    "truth",
    [
        [[0, 1, 1]] * 3,
        [[0, 0, 0], [0, 0, 0], [1, 1, 1]],
        [[0, 0, 1], [0, 0, 1], [1, 1, 1]],
        [[0] * 7 + [1] * 13],
    ],
)
def test_tiny_two_tone_images_split_exactly(recipe, truth):
    assert same_regions(segment.ncut(np.uint8(truth) * 200 + 20, 2, recipe=recipe).labels, truth)


@every_recipe
def test_degenerate_sizes(recipe, rng):
    assert segment.ncut([[5]], recipe=recipe).labels.tolist() == [[1]]
    assert np.all(segment.ncut(rng.random((40, 30)), 1, recipe=recipe).labels == 1)
    assert_connected_regions(segment.ncut(rng.random((1, 3000)), 5, recipe=recipe).labels, 5)
    assert_connected_regions(segment.ncut(rng.random((16, 17)), 272, recipe=recipe).labels, 272)


@every_recipe
@pytest.mark.parametrize("fault", ["none", "faint noise", "salt", "hot pixel"])
@pytest.mark.parametrize("size", [(64, 9), (200, 30)])
def test_identical_discs_are_separate_regions(recipe, fault, size, rng):
    truth = discs(*size)
    image = np.where(truth > 0, 180.0, 60.0)
    if fault == "faint noise":
        image += rng.normal(0, 3, image.shape)
    elif fault == "salt":
        image[rng.random(image.shape) < 0.05] = 255
    elif fault == "hot pixel":
        image = image.astype(np.uint16)
        image[5, 5] = 65535
    labels = segment.ncut(image, 3, recipe=recipe).labels
    assert_connected_regions(labels, 3)
    assert agreement(labels, truth) >= (0.93 if fault == "salt" else 1)


@every_recipe
@pytest.mark.parametrize("count", range(4, 13))
def test_flat_bands_give_exactly_k_without_crossing_an_edge(recipe, count):
    labels = segment.ncut(bands() * 100, count, recipe=recipe).labels
    assert_connected_regions(labels, count)
    assert len(np.unique(labels * 3 + bands())) == count
    assert np.bincount(labels.ravel())[1:].min() >= 50


@every_recipe
@pytest.mark.parametrize("side", [20, 64, 300])
def test_without_k_it_chooses(recipe, side, rng):
    truth = quadrants(side)
    colours = np.uint8([[220, 30, 30], [30, 200, 40], [40, 40, 230], [240, 230, 60]])
    for image in (truth * 60, colours[truth]):
        assert same_regions(segment.ncut(image, recipe=recipe).labels, truth)
    for flat in (
        np.full((side, side), 7),
        np.full((side, side, 3), [200, 40, 90], np.uint8),
        rng.normal(100, 1, (side, side)),
    ):
        assert segment.ncut(flat, recipe=recipe).n_segments == 1


@every_recipe
@pytest.mark.parametrize("name", ["coffee", "astronaut"])
def test_without_k_a_photo_gets_several_regions(recipe, name):
    assert 3 <= segment.ncut(sample(name, 2), recipe=recipe).n_segments <= 30


@every_recipe
def test_type_range_and_axis_order_do_not_matter(recipe):
    photo = sample("chelsea", 3)
    expected = segment.ncut(photo, 5, recipe=recipe).labels
    for variant in (
        photo.astype(np.uint16) * 257,
        photo / 255,
        photo.astype(np.float32) / 255,
        photo.astype(">u2"),
        np.dstack([photo, np.full(photo.shape[:2], 255, np.uint8)]),
    ):
        assert np.array_equal(segment.ncut(variant, 5, recipe=recipe).labels, expected)
    first = segment.ncut(np.moveaxis(photo, -1, 0), 5, recipe=recipe, channel_axis=0)
    assert np.array_equal(first.labels, expected)


@untrained
@pytest.mark.parametrize("noise", [0, 0.03])
def test_an_edge_in_the_fifth_of_six_channels(recipe, noise, rng):
    truth = np.indices((48, 64)).sum(axis=0) > 40
    image = rng.normal(0.5, noise, (48, 64, 6))
    image[..., 4] += 0.3 * truth
    assert agreement(segment.ncut(image, 2, recipe=recipe, channel_axis=-1).labels, truth) > 0.98


@every_recipe
def test_masks_and_nan(recipe):
    truth = discs()
    image = np.where(truth > 0, 0.8, 0.2)
    mask = np.ones(truth.shape, bool)
    mask[:12] = False
    mask[3, 3] = True
    labels = segment.ncut(image, 4, recipe=recipe, mask=mask).labels
    expected = np.where(mask, truth + 1, 0)
    expected[3, 3] = 4
    assert same_regions(labels, expected)
    assert np.array_equal(labels > 0, mask)
    assert np.array_equal(
        segment.ncut(image, 4, recipe=recipe, mask=np.uint8(mask) * 255).labels, labels
    )
    assert np.array_equal(
        segment.ncut(np.where(mask, image, np.nan), 4, recipe=recipe).labels, labels
    )
    assert np.array_equal(
        segment.ncut(np.ma.array(image, mask=~mask), 4, recipe=recipe).labels, labels
    )


@every_recipe
def test_more_pieces_than_labels_share_by_likeness(recipe):
    pieces = np.kron([[1, 0, 2, 0, 2, 0, 1, 0, 2]], np.ones((20, 10), int))
    labels = segment.ncut(pieces * 100, 2, recipe=recipe, mask=pieces > 0).labels
    assert same_regions(labels, pieces)


@every_recipe
@pytest.mark.parametrize("count", [2, 6, 25])
def test_a_photo_gets_k_connected_regions_and_no_specks(recipe, count):
    result = segment.ncut(sample("astronaut", 3), count, recipe=recipe)
    assert_connected_regions(result.labels, count)
    assert np.bincount(result.labels.ravel())[1:].min() >= 12


@every_recipe
@pytest.mark.parametrize("seed", range(4))
def test_random_masks_keep_the_promises(recipe, seed):
    rng = np.random.default_rng(seed)
    image = sample("coffee", 6)
    mask = np.kron(rng.random((7, 10)) > 0.45, np.ones((10, 10), bool))[: len(image)]
    count = int(rng.integers(15, 40))
    labels = segment.ncut(image, count, recipe=recipe, mask=mask).labels
    assert_connected_regions(labels, count)
    assert np.array_equal(labels > 0, mask)


def test_superpixels_grow_with_k():
    result = segment.ncut(sample("chelsea"), 1500)
    assert_connected_regions(result.labels, 1500)
    assert result.graph.n_nodes > 6000


@every_recipe
def test_ncut_value_is_that_of_the_labels(recipe):
    result = segment.ncut(sample("coins", 6), 4, recipe=recipe)
    labels = np.zeros(result.graph.n_nodes, int)
    labels[result.graph.nodes] = result.labels
    weights = result.graph.weights
    expected = sum(
        weights[labels == k][:, labels != k].sum() / weights[labels == k].sum() for k in range(1, 5)
    )
    assert result.ncut_value == pytest.approx(expected)


@pytest.mark.parametrize("recipe", ["photo", "shi-malik"])
def test_labels_are_the_same_in_another_process_on_one_thread(recipe, tmp_path):
    path = ROOT / "images" / "chelsea.png"
    code = (
        f"import numpy, segment; numpy.save({str(tmp_path / 'labels')!r}, "
        f"segment.ncut({str(path)!r}, 7, recipe={recipe!r}, rng=3).labels)"
    )
    threads = {"NUMBA_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | threads)
    assert np.array_equal(
        np.load(tmp_path / "labels.npy"), segment.ncut(path, 7, recipe=recipe, rng=3).labels
    )


def test_concurrent_calls_agree_and_leave_the_input_alone():
    photo = sample("coffee", 2).astype(np.float32)
    photo.flags.writeable = False
    with ThreadPoolExecutor(3) as pool:
        first, *rest = pool.map(lambda _: segment.ncut(photo, 5).labels, range(3))
    assert all(np.array_equal(first, labels) for labels in rest)


@pytest.mark.parametrize("laplacian", ["random_walk", "symmetric", "unnormalized"])
@pytest.mark.parametrize("method", METHODS)
@untrained
def test_every_stage_can_be_swapped(recipe, method, laplacian):
    recipe = replace(segment.RECIPES[recipe], method=method, laplacian=laplacian)
    assert same_regions(segment.ncut(quadrants(40), 4, recipe=recipe).labels, quadrants(40))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_segments": 0}, "at least 1"),
        ({"n_segments": 2.5}, "whole number"),
        ({"n_segments": 37}, "number of pixels"),
        ({"mask": np.ones((5, 6))}, "mask is 5×6"),
        ({"mask": np.zeros((6, 6))}, "no pixels"),
        ({"recipe": "best"}, "unknown recipe"),
        ({"spacing": (1, 0)}, "spacing"),
        ({"rng": -1}, "seed"),
        ({"channel_axis": 4}, "channel_axis"),
        ({"image": np.zeros((6, 6, 6))}, "channel_axis"),
        ({"image": np.zeros((0, 4))}, "empty"),
        ({"image": "absent.png"}, "absent.png: no such file"),
        ({"image": [["a"]]}, "real numbers"),
        ({"image": np.zeros((6, 6, 6)), "channel_axis": None, "recipe": "photo"}, "intensity"),
        ({"image": np.broadcast_to(0, (2**14, 2**14 + 1))}, "above the limit"),
    ],
)
def test_bad_input_is_named(options, cause):
    with pytest.raises(segment.InputError, match=cause):
        segment.ncut(**{"image": np.eye(6)} | options)


@every_recipe
def test_very_many_pieces_share_labels_by_likeness(recipe):
    shades = np.random.default_rng(0).permutation(np.arange(40).repeat(3)).reshape(10, 12) + 1
    pieces = np.kron(shades, np.pad(np.ones((6, 6), int), 1))
    labels = segment.ncut(pieces * 5 + 40, 40, recipe=recipe, mask=pieces > 0).labels
    assert np.unique(labels).tolist() == list(range(41))
    assert segment.metrics.covering(labels, pieces) > (0.999 if recipe != "photo" else 0.9)
