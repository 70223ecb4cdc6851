"""Where borders say nothing, the eigenvectors decide."""

import numpy as np
import pytest
from scipy import ndimage

import segment
from segment.metrics.objects import object_accuracy
from tests.pictures import assert_connected_regions, same_regions

RECIPES = ["photo", "intensity"]


def touching_circles():
    rows, columns = np.indices((100, 100))
    truth = np.zeros((100, 100), int)
    places = [(28, 24, 16), (40, 50, 14), (67, 58, 15), (24, 70, 14)]
    for label, (row, column, radius) in enumerate(places, 1):
        truth[np.hypot(rows - row, columns - column) < radius] = label
    return truth


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("noise", [0, 0.2])
def test_touching_circles_part_at_their_necks(noise, recipe, rng):
    truth = touching_circles()
    picture = (truth > 0) + rng.normal(1, noise, truth.shape)
    masked = segment.ncut(picture, 4, mask=truth > 0, recipe=recipe)
    assert object_accuracy(masked.labels, truth) == 1
    assert object_accuracy(segment.ncut(picture, 5, recipe=recipe).labels, truth + 1) == 1
    assert segment.ncut(np.float32(truth > 0), recipe=recipe).n_segments == 2


def test_touching_balls_and_a_long_chain_of_discs(rng):
    places = np.moveaxis(np.indices((24, 24, 60)), 0, -1)
    balls = (np.linalg.norm(places % [24, 24, 20] - [11.5, 11.5, 9.5], axis=-1) < 11) * (
        1 + places[..., 2] // 20
    )
    volume = rng.normal(1, 0.2, balls.shape)
    labels = segment.ncut(volume, 3, mask=balls > 0, channel_axis=None).labels
    assert object_accuracy(labels, balls) == 1
    rows, columns = np.indices((24, 400))
    chain = (np.hypot(rows - 11.5, columns % 20 - 9.5) < 10.6) * (1 + columns // 20)
    assert object_accuracy(segment.ncut(chain * 0, 20, mask=chain > 0).labels, chain) == 1


@pytest.mark.parametrize("recipe", RECIPES)
def test_specks_of_noise_do_not_use_up_the_count_but_a_true_spot_counts(recipe, rng):
    picture = rng.normal(100, 8, (120, 160))
    picture[30:38, 40:48] += 120
    result = segment.ncut(picture, 6, recipe=recipe)
    assert_connected_regions(result.labels, 6)
    spot, *others = np.sort(np.bincount(result.labels.ravel())[1:])
    assert 55 < spot < 75 and min(others) > 1000


def test_where_most_steps_are_true_borders_they_are_not_taken_for_noise():
    assert segment.ncut([[0, 9, 9, 9]], 2).labels.tolist() == [[2, 1, 1, 1]]
    nodes = np.arange(144).reshape(12, 12).repeat(8, 0).repeat(8, 1)
    picture = np.uint8(10 * ((nodes // 12 + nodes) % 2) + 30 * (nodes % 12 < 2))
    labels = segment.ncut(picture, 2, superpixels=nodes, recipe="intensity").labels
    assert same_regions(labels, nodes % 12 < 2)


def test_the_slivers_of_a_blurred_edge_do_not_use_up_the_count(rng):
    truth = touching_circles().repeat(3, 0).repeat(3, 1)
    picture = ndimage.gaussian_filter(60 + 120.0 * (truth > 0), 1) + rng.normal(0, 2, truth.shape)
    assert object_accuracy(segment.ncut(picture, 5).labels, truth + 1) == 1
