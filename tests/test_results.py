"""One answer to one question: labels follow from the image, the settings and the seed."""

import json
from dataclasses import replace

import numpy as np
import pytest

import segment
from segment.render.preview import region_colours
from tests.pictures import RECIPES, ROOT, bands, discs, quadrants, same_regions, sample

SMALL = sample("coffee", 4)
PHOTO = segment.RECIPES["photo"]


@pytest.mark.parametrize(
    "recipe",
    [*RECIPES, PHOTO.alike(), replace(PHOTO, merging=None), replace(PHOTO, method="recursive")],
    ids=[*RECIPES, "alike", "straight", "recursive"],
)
def test_labels_do_not_depend_on_earlier_calls(recipe):
    direct = {count: segment.ncut(SMALL, count, recipe=recipe) for count in (None, 3, 30)}
    for earlier in direct.values():
        for count, expected in direct.items():
            assert np.array_equal(earlier.recut(count).labels, expected.labels)


def test_nor_do_they_across_finer_superpixels():
    usual, fine = segment.ncut(SMALL), segment.ncut(SMALL, 700)
    assert fine.graph.n_nodes > 2 * usual.graph.n_nodes
    assert np.array_equal(usual.recut(700).labels, fine.labels)
    assert np.array_equal(fine.recut().labels, usual.labels)
    assert np.array_equal(fine.recut(level=0.2).labels, segment.ncut(SMALL, level=0.2).labels)
    strokes = np.zeros(SMALL.shape[:2], int)
    strokes[40, 70], strokes[5, 5] = 1, 2
    assert np.array_equal(
        fine.recut(scribbles=strokes).labels, segment.ncut(SMALL, scribbles=strokes).labels
    )


def test_nor_in_a_joint_cut():
    images = [SMALL, sample("chelsea", 4)]
    recut = segment.ncut_joint(images, 2)[1].recut(9)
    assert np.array_equal(recut.labels, segment.ncut_joint(images, 9)[1].labels)


def test_nor_on_the_other_counts_of_a_command(command, picture_file):
    picture_file("a.png", SMALL)
    assert command("a.png", "-k", "6,60,700")[0] == 0
    for count in (6, 60, 700):
        found = segment.read_labels(f"segmented/a.k{count}.labels.png")[0]
        assert np.array_equal(found, segment.ncut(SMALL, count).labels)


def test_arrays_can_be_reused():
    image, mask, features = SMALL.copy(), np.ones(SMALL.shape[:2], bool), SMALL[::9, ::9] / 255
    mask[:9] = False
    result = segment.ncut(image, 4, mask=mask, features=features)
    before = result.overlay(), result.recut(700).labels
    image[:], mask[:], features[:], result.labels[:] = 0, True, 0, 1
    assert np.array_equal(before[0], result.overlay())
    assert np.array_equal(before[1], result.recut(700).labels)


@pytest.mark.parametrize(
    "convert",
    [lambda a: a * np.uint16(257), lambda a: a / 255, np.float32, np.int64, np.uint16],
    ids=["16-bit", "0..1", "0..255", "64-bit", "8 bits in 16"],
)
def test_a_joint_cut_ignores_the_types(convert):
    first, second = np.uint8([20, 120, 120])[bands()], np.uint8([120, 220, 220])[bands()]
    expected = segment.ncut_joint([first, second], 3)
    for images in ([first, convert(second)], [convert(first), second / np.float16(255)]):
        for found, wanted in zip(segment.ncut_joint(images, 3), expected, strict=True):
            assert np.array_equal(found.labels, wanted.labels)


def test_a_recut_keeps_its_scribbles_or_says_why_not():
    strokes = np.zeros((96, 96), int)
    strokes[48, 26], strokes[3, 3] = 5, 9
    result = segment.ncut(discs() > 0, scribbles=strokes)
    for same in (result.recut(), result.recut(2)):
        assert np.array_equal(same.labels, result.labels)
    for options in ({"n_segments": 3}, {"level": 0.5}):
        with pytest.raises(segment.InputError, match="scribbles=False"):
            result.recut(**options)
    assert same_regions(result.recut(3, scribbles=False).labels, discs())


def test_a_misspelt_cue_is_refused():
    with pytest.raises(segment.InputError, match=r"unknown cue 'color'.*colour"):
        segment.Photo(without=("color",))
    assert segment.Photo(without="colour").without == ("colour",)


@pytest.mark.parametrize("graph", [segment.Pixels(), segment.Alike()])
def test_a_recipes_merging_is_carried_out(graph):
    assert segment.Recipe(graph).merging is None
    result = segment.ncut(quadrants(), 4, recipe=segment.Recipe(graph, merging=segment.Merging(12)))
    assert len(result.spectrum.values) == min(12, result.graph.n_nodes)
    assert same_regions(result.labels, quadrants())


@pytest.mark.parametrize(
    "recipe",
    [
        *segment.RECIPES.values(),
        replace(PHOTO.alike(segment.Knn(5, metric="cosine")), method=segment.Recursive(0.2)),
        PHOTO.with_cues(segment.Photo(ROOT, without=("shape",))),
    ],
)
def test_a_recipe_is_plain_data(recipe):
    assert segment.Recipe.from_dict(json.loads(json.dumps(recipe.to_dict()))) == recipe


def test_a_region_keeps_its_colour_as_the_count_grows(coffee):
    def colours(count):
        result = coffee.recut(count)
        return result.labels, region_colours(result._state, result._state.labels.segments())

    coarse, before = colours(6)
    for count in (7, 12, 40):
        fine, after = colours(count)
        for label in range(1, 7):
            parts = np.unique(fine[coarse == label])
            assert (after[parts - 1] == before[label - 1]).all(axis=1).any()


@pytest.mark.parametrize("names", [(1, 13), (2, 26), (13, 10**9)])
def test_touching_stroke_labels_differ_in_colour(names):
    strokes = np.zeros((60, 90), int)
    strokes[:, 5], strokes[:, 85] = names
    drawn = segment.ncut(np.full((60, 90), 128, np.uint8), scribbles=strokes).overlay()
    assert np.abs(drawn[30, 5].astype(int) - drawn[30, 85]).max() > 20
