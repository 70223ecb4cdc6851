"""The learned recipe: its hierarchy, its model, and pictures unlike those it learned from."""

from itertools import pairwise

import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
from scipy import ndimage

import segment
from tests.pictures import (
    agreement,
    assert_connected_regions,
    border_of,
    discs,
    same_regions,
    sample,
)


def test_it_is_the_default_for_pictures_alone(coffee):
    assert coffee.recipe.name == "photo"
    assert segment.ncut(np.zeros((20, 20, 2)), channel_axis=-1).recipe.name == "intensity"


def test_the_main_regions_of_the_coffee(coffee):
    drink, saucer, table, other_side = coffee.labels[[145, 300, 60, 200], [285, 170, 60, 560]]
    assert len({drink, saucer, table}) == 3
    assert other_side not in (drink, saucer)
    assert 3 <= coffee.n_segments <= 15


def test_recuts_nest_and_reuse_the_solve(coffee):
    cuts = [coffee.recut(count) for count in (200, 30, 7, 2, 1)]
    for fine, coarse in pairwise(cuts):
        assert_connected_regions(fine.labels, fine.n_segments)
        assert len(np.unique(fine.labels * 1000 + coarse.labels)) == fine.n_segments
        assert fine.spectrum is coffee.spectrum
    assert np.array_equal(cuts[2].labels, segment.ncut(sample("coffee"), 7).labels)
    assert coffee.recut(3000).n_segments == 3000


def test_levels_are_thresholds_of_the_boundary_map(coffee):
    strength = coffee.boundaries()
    for level in (0.05, 0.4):
        assert np.array_equal(strength > level, border_of(coffee.recut(level=level).labels))
    assert coffee.recut(level=1).n_segments == 1
    assert coffee.recut(level=0).n_segments == coffee.graph.n_nodes


def test_recut_without_a_hierarchy():
    result = segment.ncut(sample("coins", 4), 4, recipe="shi-malik")
    assert result.recut(4).spectrum is result.spectrum
    assert result.recut(9).graph is result.graph
    assert_connected_regions(result.recut(9).labels, 9)
    with pytest.raises(segment.InputError, match="no levels"):
        result.recut(level=0.5)


def test_texture_alone_divides_regions(rng):
    y, x = np.indices((200, 300))
    truth = np.hypot(y - 100, x - 150) < 70
    grain = np.where(truth, rng.normal(0, 35, truth.shape), rng.normal(0, 2, truth.shape))
    assert agreement(segment.ncut(128 + grain, 2).labels, truth) > 0.93


def test_a_line_drawing_is_cut_along_its_lines():
    drawing = PIL.Image.new("L", (300, 200), 255)
    pen = PIL.ImageDraw.Draw(drawing)
    pen.ellipse((20, 40, 130, 150), outline=0, width=2)
    pen.rectangle((170, 50, 270, 160), outline=0, width=2)
    labels = segment.ncut(drawing).labels
    assert labels.max() == 3
    assert (
        agreement(labels, ndimage.label(ndimage.binary_fill_holes(np.asarray(drawing) == 0))[0])
        > 0.88
    )


def test_grey_is_the_same_in_one_channel_or_three():
    grey = sample("coins")
    assert (
        segment.metrics.covering(
            segment.ncut(np.dstack([grey] * 3)).labels, segment.ncut(grey).labels
        )
        > 0.97
    )


def test_a_thumbnail_has_the_photos_regions(coffee):
    small = segment.ncut(sample("coffee", 4), 4).labels
    assert segment.metrics.rand_index(small, coffee.recut(4).labels[2::4, 2::4]) > 0.8


@pytest.mark.parametrize("recipe", ["photo", "intensity"])
def test_a_large_image_has_borders_on_its_own_pixels(recipe):
    truth = discs(1500, 260)
    colours = np.uint8([[40, 90, 160], [230, 180, 40], [230, 180, 40]])
    assert same_regions(segment.ncut(colours[truth], 3, recipe=recipe).labels, truth)


def test_a_large_photo_keeps_regions_connected():
    large = PIL.Image.fromarray(sample("chelsea")).resize((1804, 1200))
    assert_connected_regions(segment.ncut(large, 40).labels, 40)
