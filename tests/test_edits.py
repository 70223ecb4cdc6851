from dataclasses import replace

import numpy as np
import pytest
from skimage.measure import label

import segment
from tests.pictures import RECIPES, agreement, bands, discs, quadrants, same_regions, sample

every_recipe = pytest.mark.parametrize("recipe", RECIPES)


def stroke(shape, *marks):
    strokes = np.zeros(shape, int)
    for place, name in marks:
        strokes[place] = name
    return strokes


@every_recipe
def test_a_merge_keeps_the_first_number_and_a_split_undoes_it(recipe):
    result = segment.ncut(quadrants() * 60, 4, recipe=recipe)
    first, second = result.labels[0, 0], result.labels[0, -1]
    merged = result.merge(second, first)
    assert np.array_equal(merged.labels, np.where(result.labels == first, second, result.labels))
    assert (merged.n_segments, result.n_segments) == (3, 4)
    assert same_regions(merged.split(second).labels, quadrants())
    assert np.array_equal(merged.undo().labels, result.labels)


@every_recipe
def test_separate_places_merge_and_part_again(recipe):
    result = segment.ncut(discs() > 0, 3, recipe=recipe)
    assert same_regions(result.merge(2, 3).split(2).labels, discs())
    assert np.array_equal(result.remove(1).labels, np.where(discs() > 0, result.labels, 0))


@pytest.mark.parametrize("recipe", RECIPES[:2])
def test_a_split_is_the_hierarchys_next_step(recipe):
    result = segment.ncut(sample("coffee", 3), 5, recipe=recipe)
    finer = result.recut(6).labels
    parent = next(name for name in range(1, 6) if len(np.unique(finer[result.labels == name])) > 1)
    assert same_regions(result.split(parent).labels, finer)


@pytest.mark.parametrize(
    "recipe", [*RECIPES, replace(segment.RECIPES["intensity"], merging=None)], ids=str
)
@pytest.mark.parametrize("seed", range(2))
def test_random_edits_are_local_and_replay(recipe, seed):
    rng = np.random.default_rng(seed)
    mask = np.ones((100, 150), bool)
    mask[:7, :40] = False
    result = segment.ncut(sample("coffee", 4), 7, recipe=recipe, mask=mask)
    for kind in rng.permutation(["merge", "split", "correct"] * 4):
        before, names = result.labels, np.unique(result.labels)[1:]
        touched = rng.choice(names, 2 if kind == "merge" else 1, replace=False)
        if kind == "correct":
            row, column = rng.integers(10, 90), rng.integers(0, 120)
            name = rng.choice([touched[0], names[-1] + 3])
            strokes = stroke(mask.shape, (np.s_[row : row + 3, column : column + 25], name))
            after, touched = result.correct(strokes), np.unique(before[strokes > 0])
            assert np.all(after.labels[strokes > 0] == name)
            assert set(after.labels[after.labels != before]) <= {name}
        else:
            after = getattr(result, kind)(*touched)
            assert after.n_segments == len(names) + (1 if kind == "split" else -1)
        others = ~np.isin(before, touched)
        assert np.array_equal(after.labels[others], before[others])
        assert np.array_equal(after.undo().labels, before)
        result = after


@every_recipe
def test_both_sides_of_a_split_are_connected(recipe):
    result = segment.ncut(sample("astronaut", 4), 4, recipe=recipe)
    for name in range(1, 5):
        assert label(result.split(name).labels, connectivity=1).max() == 5


def test_a_single_superpixel_splits_and_a_single_pixel_cannot():
    result = segment.ncut(sample("coffee", 2), level=0)
    halves = result.split(1).labels[result.labels == 1]
    assert set(halves) == {1, result.n_segments + 1}
    with pytest.raises(segment.InputError, match="single pixel"):
        segment.ncut([[0, 9]], 2).split(1)


@every_recipe
@pytest.mark.parametrize("size", [(96, 14), (300, 60)])
def test_one_click_takes_an_enclosed_part(recipe, size, rng):
    truth = discs(*size)
    result = segment.ncut((truth > 0) * 150 + rng.normal(50, 2, truth.shape), 1, recipe=recipe)
    clicked = result.correct(stroke(truth.shape, ((size[0] // 2, size[0] // 4), 8)))
    assert agreement(clicked.labels, truth == 1) > 0.97
    assert set(np.unique(clicked.labels)) == {1, 8}


@every_recipe
def test_a_stroke_in_a_flat_region_takes_little_more_than_it_covers(recipe):
    result = segment.ncut(bands(120, 180) * 100, 3, recipe=recipe)
    strokes = stroke((120, 180), (np.s_[55:62, 50:70], result.labels[0, 0]))
    changed = result.correct(strokes).labels != result.labels
    assert 70 <= changed.sum() < 400


def test_a_stroke_that_grazes_a_neighbour_takes_only_those_pixels():
    result = segment.ncut(discs(300, 60) > 0, 3)
    strokes = stroke((300, 300), (np.s_[130:170, 5:23], 1))
    assert np.array_equal(result.correct(strokes).labels, np.where(strokes, 1, result.labels))


@every_recipe
def test_with_a_stroke_for_the_region_itself_the_labels_compete(recipe):
    result = segment.ncut(np.full((40, 120), 9), 1, recipe=recipe)
    labels = result.correct(stroke((40, 120), (np.s_[:, 3], 1), (np.s_[:, 116], 2))).labels
    assert agreement(labels, np.indices((40, 120))[1] >= 60) > 0.85


def test_edits_in_a_volume():
    truth = np.broadcast_to(bands(20, 30), (8, 20, 30))
    result = segment.ncut(truth, 1, channel_axis=None).split(1)
    assert same_regions(result.split(1).labels, truth)


def test_an_edit_of_a_joint_cut_takes_a_number_that_no_image_has():
    first, _ = segment.ncut_joint([np.uint8([20, 120, 120])[bands()], quadrants() * 80], 5)
    assert first.split(first.labels[0, -1]).labels.max() == 6


def test_other_regions_keep_their_colours(coffee):
    kept = ~np.isin(coffee.labels, (1, 2, 3)) & (coffee.overlay() != 255).any(axis=-1)
    assert np.array_equal(coffee.merge(1, 2).split(3).overlay()[kept], coffee.overlay()[kept])


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda result: result.merge(1, 99), "no region 99"),
        (lambda result: result.merge(1, 1), "two different"),
        (lambda result: result.split(0), "no region 0"),
        (lambda result: result.split(1.5), "no region 1.5"),
        (lambda result: result.correct(np.zeros((400, 600), int)), "no strokes"),
        (lambda result: result.undo(), "no edit"),
    ],
)
def test_bad_edits_are_named(edit, cause, coffee):
    with pytest.raises(segment.InputError, match=cause):
        edit(coffee)


def test_a_recut_says_that_it_leaves_the_edits(coffee):
    with pytest.warns(segment.SegmentWarning, match="without the edits"):
        assert np.array_equal(coffee.merge(1, 2).recut().labels, coffee.labels)


def test_classes_follow_merges_splits_and_undo(coffee):
    named = coffee.recut(6).classify([2, 3], " cup ").classify(4, "table")
    assert named.classes == {2: "cup", 3: "cup", 4: "table"}
    with pytest.warns(segment.SegmentWarning, match="of the class “table”, not “cup”"):
        assert named.merge(4, 2).classes == {3: "cup", 4: "table"}
    assert named.merge(1, 2).classes == {1: "cup", 3: "cup", 4: "table"}
    assert named.split(4).classes == named.classes | {7: "table"}
    assert named.remove(3).classify(2, "").classes == {4: "table"}
    assert named.undo().classes == {2: "cup", 3: "cup"}
    assert named.regions()["class"].tolist() == ["", "cup", "cup", "table", "", ""]
    with pytest.raises(segment.InputError, match="one line"):
        named.classify(1, "a\nb")
