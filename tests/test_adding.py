"""One click adds a missed object, in every kind of result."""

import numpy as np
import pytest
from scipy import ndimage

import segment
from tests.pictures import field, iou, photographed, quadrants

TRUTH = field((100, 130), 18)


def middle(inside):
    return tuple(np.rint(ndimage.center_of_mass(inside)).astype(int))


@pytest.mark.parametrize("kind", ["whole", "tiles", "frames", "volume"])
def test_a_click_gives_back_a_removed_object(kind, tmp_path):
    truth = field((24, 50, 50), 13) if kind == "volume" else TRUTH
    pixels, inside = photographed(truth), truth == 2
    options = {"tiles": {"tile": 64}, "volume": {"channel_axis": None}}.get(kind, {})
    if kind == "frames":
        pixels, inside = np.stack([pixels] * 2), np.stack([inside & False, inside])
        options = {"frames": True}
    result = segment.ncut(pixels, recipe="objects", **options)
    result = result.remove(result.labels[point := middle(inside)])
    added = result.add(point)
    label = added.labels[point]
    assert iou(added.labels == label, inside) > 0.75
    assert np.array_equal(np.where(added.labels == label, 0, added.labels), result.labels)
    strokes = np.zeros(inside.shape, int)
    strokes[point] = label
    assert np.array_equal(result.correct(strokes).labels, added.labels)
    loaded = segment.load(added.save(tmp_path)[-1], None if kind == "volume" else pixels)
    assert np.array_equal(loaded.labels, added.labels)
    assert np.array_equal(loaded.undo().labels, result.labels)


def test_an_object_that_the_recipe_never_saw_is_added():
    pixels = photographed(TRUTH * (TRUTH != 6))
    pixels[TRUTH == 6] += 5
    result = segment.ncut(pixels, recipe="objects")
    assert not result.labels[TRUTH == 6].any()
    assert iou(result.add(middle(TRUTH == 6)).labels != result.labels, TRUTH == 6) > 0.6


def test_a_dab_that_overlaps_a_neighbour_takes_nothing_of_it():
    rows, columns = np.indices(TRUTH.shape)
    row, column = middle(TRUTH == 6)
    beside = (np.hypot(rows - row, columns - column - 16) < 8) & (TRUTH == 0)
    result = segment.ncut(photographed(np.where(beside, 20, TRUTH)), recipe="objects")
    result = result.remove(result.labels[row, column])
    dab = np.hypot(rows - row, columns - column - 5) < 7
    assert result.labels[dab].any()
    after, others = result.correct(dab * 300).labels, result.labels > 0
    assert np.array_equal(after[others], result.labels[others])
    assert iou(after == 300, TRUTH == 6) > 0.7


def test_drawn_objects_stay_as_they_are_drawn():
    result = segment.ncut(photographed(TRUTH), recipe="objects")
    drawn = ndimage.grey_erosion(TRUTH, 3)
    assert np.array_equal(result.remove(*np.unique(result.labels)[1:]).correct(drawn).labels, drawn)


def test_a_long_stroke_swallows_no_object_that_it_grazes():
    result = segment.ncut(photographed(TRUTH), recipe="objects")
    strokes = np.zeros(TRUTH.shape, int)
    strokes[np.flatnonzero((result.labels == 1).any(axis=1))[0]] = 300
    assert np.array_equal(result.correct(strokes).labels, np.where(strokes, 300, result.labels))


def test_a_point_that_can_add_nothing_is_refused():
    result = segment.ncut(
        photographed(TRUTH), recipe="objects", mask=np.indices(TRUTH.shape)[0] > 0
    )
    causes = {(5,): "axes YX", (5, 130): "outside the image", (0, 5): "outside the mask"}
    for point, cause in (causes | {middle(TRUTH == 6): "already"}).items():
        with pytest.raises(segment.InputError, match=cause):
            result.add(point)
    with pytest.raises(segment.InputError, match='only with the "objects" recipe'):
        segment.ncut(quadrants() * 80, 4, tile=32).add((5, 5))


def test_a_merge_or_removal_can_keep_to_one_frame():
    film = segment.ncut(np.stack([quadrants() * 80] * 3), 4, frames=True, recipe="intensity")
    expected = film.labels.copy()
    expected[1][expected[1] == 2], expected[2][expected[2] == 3] = 1, 0
    edited = film.merge(1, 2, frame=1).remove(3, frame=2)
    assert np.array_equal(edited.labels, expected)
    with pytest.raises(segment.InputError, match="not in that frame"):
        edited.remove(3, frame=2)
