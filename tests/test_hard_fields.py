"""Counts in fields that are empty, framed, of two sizes, of several channels or of new kinds."""

import shutil
from dataclasses import replace
from io import BytesIO

import numpy as np
import PIL.Image
import pytest
from scipy import ndimage
from scipy.spatial import cKDTree

import segment
from segment.metrics import object_accuracy
from segment.models.stored import WEIGHTS_FOLDER
from segment.objects import survey
from segment.objects.confidence import DOUBTFUL
from segment.objects.normalization import Normalization
from segment.objects.survey import survey_field
from tests.pictures import field, photographed, sample
from training.objects import generated

TRUTH = field((200, 240), 22)
NUCLEI = photographed(TRUTH)


def with_objects(**options):
    return replace(segment.RECIPES["objects"], graph=segment.Objects(**options))


def as_jpeg(levels, quality):
    PIL.Image.fromarray(levels.round().astype(np.uint8)).save(
        file := BytesIO(), "JPEG", quality=quality
    )
    return np.array(PIL.Image.open(file))


def blurred_noise(rng, sigma):
    noise = ndimage.gaussian_filter(rng.normal(size=(256, 256)), sigma)
    return noise / noise.std()


EMPTY = {
    "jpeg": lambda rng: as_jpeg(rng.normal(20, 2, (256, 256)), 85),
    "jpeg blocks": lambda rng: as_jpeg(rng.normal(20, 2, (256, 256)), 50),
    "glass": lambda rng: as_jpeg(242 + 1.7 * np.dstack([blurred_noise(rng, 1) for _ in "rgb"]), 30),
    "smoothed": lambda rng: 1000 + 6 * blurred_noise(rng, 1),
    "enlarged": lambda rng: ndimage.zoom(rng.normal(20, 4, (128, 128)), 2, order=1),
    "haze": lambda rng: rng.poisson(120 + 6 * blurred_noise(rng, 8)),
}


@pytest.mark.parametrize("kind", EMPTY)
def test_an_empty_well_has_no_objects_and_does_not_outvote_full_ones(kind, rng):
    image = segment.read_image(EMPTY[kind](rng))
    assert segment.ncut(image, recipe="objects").n_segments == 0
    assert 10 * survey_field(image).evidence > -survey_field(segment.read_image(NUCLEI)).evidence


def test_a_mask_of_ones_on_a_grid_of_eight_is_not_taken_for_compression():
    mask = np.kron(field((40, 48), 5) > 0, np.ones((8, 8), np.uint8))
    assert Normalization.options(segment.read_image(mask))[0].reach == (1,)
    assert Normalization.options(segment.read_image(mask + 240))[0].reach[0] > 1000


def eyepiece(values):
    return np.pad(values, 70, "edge") * (np.hypot(*(np.indices((340, 380)).T - [170, 190]).T) < 165)


@pytest.mark.parametrize("frame", ["white", "black", "turned", "eyepiece"])
def test_a_flat_surround_does_not_change_the_count(frame):
    faint = 220 - NUCLEI // 5
    pixels = {
        "white": lambda: np.pad(NUCLEI // 3, 60, constant_values=255),
        "black": lambda: np.pad(faint, 60),
        "turned": lambda: ndimage.rotate(faint, 30, order=1),
        "eyepiece": lambda: eyepiece(faint),
    }[frame]()
    result = segment.ncut(pixels)
    assert (result.recipe.name, result.n_segments) == ("objects", TRUTH.max())


def test_the_ground_between_objects_in_rows_is_no_surround():
    for seed in range(4):
        image = segment.read_image(photographed(field((132, 132), 22, seed), seed=seed))
        assert not any(each.has_surround for each in Normalization.options(image))


def two_sizes(usual, other, n_others):
    """A field of one size, with a row of another size below it."""
    above = field((max(200, 4 * usual), 640), usual)
    below = field((round(1.7 * other) + 2, 640), other)
    below[below > n_others] = 0
    return np.vstack([above, np.where(below > 0, below + above.max(), 0)])


@pytest.mark.parametrize("tile", [None, 200])
@pytest.mark.parametrize(("usual", "other", "n_others"), [(16, 120, 2), (60, 6, 10)])
def test_objects_of_two_sizes_are_all_found_whole(usual, other, n_others, tile):
    truth = two_sizes(usual, other, n_others)
    result = segment.ncut(photographed(truth), tile=tile)
    assert result.n_segments == truth.max()
    assert object_accuracy(result.labels, truth) == 1


def test_a_finer_scale_is_added_only_for_what_the_main_one_misses():
    found = [
        segment.Objects().fitted_to(segment.read_image(photographed(two_sizes(*sizes)))).scale
        for sizes in ((60, 6, 10), (20, 7, 40))
    ]
    assert [each.small_diameter is None for each in found] == [False, True]


def test_small_objects_that_the_main_scale_sees_but_takes_for_specks_are_counted():
    apart = np.hypot(*(np.indices((400, 400)) % 100 - 50))
    is_small = np.hypot(*((np.indices((400, 400)) + 50) % 100 - 50)) < 5
    is_small[:20] = is_small[-20:] = is_small[:, :20] = is_small[:, -20:] = False
    truth = ndimage.label((apart < 29) | is_small)[0]
    assert object_accuracy(segment.ncut(photographed(truth)).labels, truth) == 1


def test_objects_that_grow_are_counted_in_every_frame():
    apart = np.hypot(*(np.indices((270, 270)) % 90 - 45))
    frames = np.stack([photographed(1 * (apart < radius)) for radius in (4, 10, 22, 36)])
    labels = segment.ncut(frames, frames=True, recipe="objects").labels
    assert [len(np.unique(each)) - 1 for each in labels] == [9] * 4


@pytest.mark.parametrize(("slices", "step"), [(3, 5), (8, 2), (14, 1)])
def test_a_thin_stack_keeps_its_objects(slices, step):
    truth = np.stack([TRUTH[:120, :120]] * slices)
    result = segment.ncut(photographed(truth), channel_axis=None, spacing=(step, 1, 1))
    assert object_accuracy(result.labels, truth) == 1


def test_tiles_keep_dim_objects_beside_bright_ones(rng):
    truth = field((256, 1024), 24)
    light = ndimage.gaussian_filter((truth > 0) * np.repeat([8000.0, 220.0], 512), 1)
    pixels = rng.normal(200 + light, 8).astype(np.uint16)
    assert segment.ncut(pixels, tile=512).n_segments >= 0.97 * truth.max()


def well(seed, truth=TRUTH):
    """Channels of a cytoplasm stain, of a marker in some nuclei, of all nuclei, and of nothing."""
    cells = ndimage.binary_dilation(truth > 0, iterations=12) & (truth == 0)
    parts = (1 * cells, truth * (truth % 3 == 0), truth, 0 * truth)
    return segment.read_image(
        np.stack([photographed(each, seed=seed) for each in parts]), channel_axis=0
    )


def test_the_channel_that_shows_objects_best_is_counted_and_named():
    result = segment.ncut(well(0))
    assert result.recipe.graph.channel == segment.Objects().build(well(0)).channel == 2
    assert object_accuracy(result.labels, TRUTH) == 1
    scores = [survey_field(each).channel_scores for each in (well(1), well(2, 0 * TRUTH))]
    assert np.mean(scores, axis=0).argmax() == 2


@pytest.mark.parametrize("tile", [None, 128])
def test_a_fixed_channel_is_used_and_stored(tile, tmp_path):
    pixels = np.moveaxis(well(0).pixels, -1, 0)
    result = segment.ncut(pixels, channel_axis=0, recipe=with_objects(channel=1), tile=tile)
    assert result.n_segments == TRUTH.max() // 3
    result.save(tmp_path)
    assert segment.load(tmp_path / "image.json").recipe.graph.channel == 1


def test_several_channels_can_be_combined():
    halves = np.stack([photographed(TRUTH * (part == TRUTH % 2), seed=part) for part in (0, 1)])
    result = segment.ncut(halves, channel_axis=0, recipe=with_objects(channel=(0, 1)))
    assert object_accuracy(result.labels, TRUTH) == 1


@pytest.mark.parametrize("channel", [-1, 1.5, "dapi", (), 4])
def test_a_channel_that_is_not_there_is_refused(channel):
    with pytest.raises(segment.InputError, match="channel"):
        segment.ncut(well(0), recipe=with_objects(channel=channel))


def test_confidence_falls_as_objects_sink_into_noise(rng):
    clear = segment.read_image(NUCLEI)
    murky = segment.read_image(ndimage.gaussian_filter(rng.normal(NUCLEI, 220), 1.5))
    assert object_accuracy(segment.ncut(murky, recipe="objects").labels, TRUTH) < 0.7
    assert (
        segment.Objects().build(murky).confidence
        < DOUBTFUL
        < 0.8
        < segment.Objects().build(clear).confidence
    )


def test_a_clear_photo_is_turned_away_without_the_full_survey(monkeypatch):
    monkeypatch.delattr(survey, "estimate_scale")
    assert survey_field(segment.read_image(sample("astronaut"))).evidence < -3


def test_cells_with_bright_walls_are_counted(rng):
    centres = 36 * (np.argwhere(np.ones((6, 6))) + rng.uniform(0.2, 0.8, (36, 2)))
    truth = cKDTree(centres).query(np.moveaxis(np.indices((216, 216)), 0, -1))[1] + 1
    walls = ndimage.maximum_filter(truth, 3) != ndimage.minimum_filter(truth, 3)
    assert object_accuracy(segment.ncut(photographed(1 * walls)).labels, truth) > 0.9


def test_sharp_things_of_a_strange_shape_are_not_put_down_to_noise():
    rows, columns = np.indices((240, 300))
    is_inside = np.abs((rows + 8 * np.sin(columns / 16)) % 40 - 20) < 5.5
    pixels = photographed(ndimage.label(is_inside & (np.abs(columns % 100 - 50) < 33))[0])
    assert survey.survey_objects(segment.read_image(pixels), None).estimate.count > 5


def rods(width, aspect, bend):
    """Twelve arcs of a circle, apart from each other, and each pixel's place along its own."""
    length, along = width * (aspect - 1), np.linspace(-0.5, 0.5, 200)
    cell = length + 3 * width
    angles = 0.9 * np.arange(12)[:, None] + bend * along
    steps = np.dstack([np.cos(angles), np.sin(angles)]).cumsum(axis=1) * length / len(along)
    points = steps - steps[:, [100]] + cell * (np.argwhere(np.ones((3, 4)))[:, None] + 0.5)
    grid = np.moveaxis(np.indices((3 * cell, 4 * cell)), 0, -1)
    apart, nearest = cKDTree(points.reshape(-1, 2)).query(grid, distance_upper_bound=width / 2)
    return (nearest // len(along) + 1) * np.isfinite(apart), nearest % len(along) / len(along)


@pytest.mark.parametrize(("width", "aspect", "bend"), [(8, 8, 0), (8, 12, 2), (6, 20, 1)])
def test_long_and_bent_cells_stay_whole(width, aspect, bend):
    truth = rods(width, aspect, bend)[0]
    assert object_accuracy(segment.ncut(photographed(truth)).labels, truth) == 1


def test_a_long_cell_stays_whole_across_tiles():
    truth = rods(8, 12, 1)[0]
    result = segment.ncut(photographed(truth), recipe="objects", tile=170)
    assert object_accuracy(result.labels, truth) == 1


@pytest.mark.parametrize(
    "colours",
    [[(90, 110, 120), (200, 30, 30), (240, 240, 235)], [(235,) * 3, (30, 60, 180), (240, 200, 40)]],
)
def test_a_capsule_of_two_colours_is_one_object(colours, rng):
    truth, along = rods(22, 3, 0)
    pixels = np.array(colours, float)[(truth > 0) * (1 + (along > 0.5))]
    pixels = ndimage.gaussian_filter(pixels, (0.8, 0.8, 0)) + rng.normal(0, 2, pixels.shape)
    labels = segment.ncut(pixels.clip(0, 255).astype(np.uint8), recipe="objects").labels
    assert object_accuracy(labels, truth) == 1


@pytest.mark.parametrize(("kind", "least"), [("rods", 0.85), ("long cells", 0.6), ("dish", 0.8)])
def test_fresh_pictures_of_the_generated_kinds(kind, least):
    rng = np.random.default_rng(77)
    pairs = [generated.field(rng, [], kind) for _ in range(4)]
    found = [object_accuracy(segment.ncut(a, recipe="objects").labels, b) for a, b in pairs]
    assert np.median(found) > least


def test_a_folder_with_one_network_for_both_jobs_still_counts(tmp_path):
    shutil.copy(WEIGHTS_FOLDER / "survey.npz", tmp_path / "objects.npz")
    assert object_accuracy(segment.ncut(NUCLEI, model=tmp_path).labels, TRUTH) > 0.95
