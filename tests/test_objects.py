"""The objects recipe, on fields whose objects are known."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import tifffile
from scipy import ndimage, sparse

import segment
from segment.graph.graph import as_graph
from segment.metrics import object_accuracy
from segment.metrics.objects import object_accuracies
from segment.objects.ascent import basins
from segment.objects.spectrum import embed_components
from tests.pictures import field, photographed, same_regions, sample, sky_with_discs


def count(pixels, *arguments, **options):
    return segment.ncut(pixels, *arguments, recipe="objects", **options)


@pytest.fixture(scope="module")
def nuclei():
    truth = field((200, 240), 22)
    return photographed(truth), truth


def test_clean_discs_are_counted_with_no_arguments():
    cell = np.hypot(*(np.indices((32, 32)) - 15.5)) < 10
    truth = np.kron(np.arange(1, 257).reshape(16, 16), cell)
    result = segment.ncut(np.uint8(truth > 0) * 200)
    assert (result.recipe.name, result.n_segments) == ("objects", 256)
    assert object_accuracies(result.labels, truth)[7] == 1  # at an IoU of 0.85


@pytest.mark.parametrize("diameter", [4, 8, 30, 90, 200])
def test_it_finds_their_size(diameter):
    truth = field((max(5 * diameter, 90), max(6 * diameter, 120)), diameter)
    assert object_accuracy(count(photographed(truth, min(diameter / 10, 1))).labels, truth) > 0.9


LOOKS = {
    "dark": lambda pixels: 255 - pixels,
    "stained": lambda pixels: np.uint8([235, 200, 220] - pixels[..., None] * [0.6, 0.7, 0.35]),
    "blue": lambda pixels: pixels[..., None] * np.uint8([0, 0, 1]),
    "uneven": lambda pixels: pixels * np.linspace(0.3, 1, 240) + np.linspace(90, 0, 200)[:, None],
    "12 bits": lambda pixels: pixels.astype(np.uint16) * 3 + 900,
    "glare": lambda pixels: np.where(np.hypot(*np.indices(pixels.shape)) < 9, 1e6, pixels),
    "hot pixels": lambda pixels: np.where(
        np.arange(pixels.size).reshape(pixels.shape) % 4999, pixels.astype(np.uint16), 65535
    ),
}


@pytest.mark.parametrize("look", LOOKS)
def test_light_or_dark_grey_or_colour(nuclei, look):
    result = segment.ncut(LOOKS[look](nuclei[0]))
    assert result.recipe.name == "objects"
    assert object_accuracy(result.labels, nuclei[1]) > 0.95


def test_touching_objects_are_split_and_long_ones_are_not():
    y, x = np.indices((180, 240))
    truth = np.zeros(y.shape, int)
    for index, (row, column) in enumerate(np.mgrid[30:180:60, 30:240:60].reshape(2, -1).T):
        if index % 2:
            truth[np.hypot((y - row) / 9, (x - column) / 19) < 1] = 2 * index + 1
        else:
            for side in (0, 1):
                disc = np.hypot(y - row, x - column + 10.5 - 21 * side) < 12
                truth[disc & ((x > column) == side)] = 2 * index + 1 + side
    assert ndimage.label(truth)[1] == 12
    assert object_accuracies(count(photographed(truth)).labels, truth)[4] == 1


@pytest.mark.parametrize("kind", ["black", "grey", "normal", "uniform", "colour", "volume", "dot"])
def test_blanks_and_noise_have_no_objects(kind, rng, tmp_path):
    pixels = {
        "black": np.zeros((90, 120), np.uint8),
        "grey": np.full((300, 200), 0.4),
        "normal": rng.normal(100, 10, (256, 256)),
        "uniform": rng.integers(256, size=(200, 300), dtype=np.uint8),
        "colour": rng.integers(256, size=(128, 128, 3), dtype=np.uint8),
        "volume": rng.poisson(5, (20, 64, 64)),
        "dot": np.ones((1, 1)),
    }[kind]
    result = count(pixels, channel_axis=None if kind == "volume" else ...)
    assert result.n_segments == result.labels.max() == len(result.regions()["label"]) == 0
    exports = ["csv", "masks"] + ["geojson", "coco", "rois", "cutouts"] * (kind != "volume")
    result.save(tmp_path, export=exports)
    assert not segment.load(tmp_path / "image.json").labels.any()


@pytest.mark.parametrize("depth_step", [1, 2, 3])
def test_a_volume_with_unequal_spacing(depth_step):
    truth = field((54, 90, 90), 16)
    pixels, truth = photographed(truth)[::depth_step], truth[::depth_step]
    result = segment.ncut(pixels, channel_axis=None, spacing=(depth_step, 1, 1))
    assert result.recipe.name == "objects"
    assert object_accuracy(result.labels, truth) > 0.95


def test_a_mask_bounds_the_objects_and_hides_what_it_covers(nuclei):
    pixels, truth = nuclei
    mask = ndimage.binary_dilation(np.isin(truth, truth[:, :90]) & (truth > 0), iterations=2)
    mask[:, :90] = True
    found = count(np.where(mask, pixels, 255), mask=mask).labels
    assert not found[~mask].any()
    assert object_accuracy(found, truth * mask) > 0.9
    assert object_accuracy(count(pixels, mask=truth > 0).labels, truth) == 1


def test_a_chosen_channel(nuclei):
    other = field((200, 240), 12, seed=1)
    stack = np.stack([photographed(other), nuclei[0]])
    for channel, truth in enumerate((other, nuclei[1])):
        found = segment.ncut(stack, channel_axis=0, channels=[channel]).labels
        assert object_accuracy(found, truth) > 0.95


@pytest.mark.parametrize("more", [-5, 0, 3, 100])
def test_a_given_count(nuclei, more):
    pixels, truth = nuclei
    wanted = truth.max() + more
    labels = count(pixels, wanted).labels
    assert np.unique(labels).tolist() == list(range(wanted + 1))
    assert np.mean(labels[truth == 0] > 0) < 0.03
    if more < 10:
        assert object_accuracy(labels, truth) >= (truth.max() - abs(more)) / max(
            wanted, truth.max()
        )


def test_k_alone_and_photos_keep_their_regions(nuclei):
    assert segment.ncut(nuclei[0], 5).recipe.name == "photo"
    assert segment.ncut(nuclei[0], level=0.4).recipe.name == "photo"
    for name in ("astronaut", "chelsea", "coffee"):
        assert segment.ncut(sample(name)).recipe.name == "photo"
    counted = segment.ncut(nuclei[0])
    assert np.array_equal(counted.recut(5).labels, segment.ncut(nuclei[0], 5).labels)
    assert np.array_equal(counted.recut(5).recut().labels, counted.labels)


def test_a_given_diameter_chooses_between_two_sizes():
    small, large = field((400, 400), 7), np.zeros((400, 400), int)
    large[:] = field((400, 400), 70)
    pixels = 20 + 90 * (large > 0) + 60 * (small > 0) * (large > 0)
    recipe = replace(segment.RECIPES["objects"], graph=segment.Objects(diameter=70))
    assert object_accuracy(segment.ncut(pixels, recipe=recipe).labels, large) > 0.9
    recipe = replace(recipe, graph=segment.Objects(diameter=7))
    assert segment.ncut(pixels, recipe=recipe).n_segments > 5 * large.max()


def test_edits_survive_saving(nuclei, tmp_path):
    result = count(nuclei[0])
    strokes = np.zeros(nuclei[1].shape, int)
    missed = tuple(np.argwhere(ndimage.distance_transform_edt(nuclei[1] == 0) > 5)[0])
    strokes[missed] = 500
    edited = result.merge(2, 3).remove(4).split(1).correct(strokes)
    assert edited.n_segments == result.n_segments
    assert edited.labels[missed] == 500 and not result.labels[edited.labels == 500].any()
    assert len(np.unique(edited.labels[result.labels == 1])) == 2
    edited.save(tmp_path)
    loaded = segment.load(tmp_path / "image.json")
    assert np.array_equal(loaded.labels, edited.labels)
    assert np.array_equal(loaded.undo().undo().undo().undo().labels, result.labels)
    assert same_regions(result.merge(2, 3).split(2).labels, result.labels)


@pytest.mark.parametrize("style", ["fill", "outline", "mean"])
def test_overlays_leave_the_background_clear(nuclei, style):
    result = count(nuclei[0])
    far = ndimage.distance_transform_edt(result.labels == 0) > 2
    assert np.array_equal(result.overlay(style)[far][:, 1], nuclei[0][far])


def test_the_command_counts_and_measures_in_microns(nuclei, command):
    pixels, truth = nuclei
    tifffile.imwrite("a.tif", pixels, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    status, errors, line = command("a.tif", "--export", "csv")
    assert (status, errors) == (0, [])
    assert f"{truth.max()} objects" in line and "objects recipe" in line
    record = json.loads(Path("segmented/a.json").read_text())
    assert record["settings"]["recipe"]["name"] == "objects"
    with open("segmented/a.regions.csv", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == truth.max()
    assert sum(float(row["area_um2"]) for row in rows) == pytest.approx(
        (truth > 0).sum() / 4, rel=0.1
    )

    assert command("a.tif", "--diameter", 20, "-o", "given")[0] == 0
    assert segment.load("given/a.json").recipe.graph.diameter == 20
    assert command("a.tif", "--diameter", 20, "--recipe", "photo")[0] == 2
    assert "objects.npz" in command("a.tif", "--recipe", "objects", "--model", ".")[1][-1]


def test_what_does_not_apply_is_refused(nuclei):
    with pytest.raises(segment.InputError, match="no levels"):
        count(nuclei[0], level=0.5)
    with pytest.raises(segment.InputError, match="no scribbles"):
        count(nuclei[0], scribbles=nuclei[1])
    with pytest.raises(segment.InputError, match="diameter"):
        segment.Objects(diameter=0)


def test_each_piece_has_the_eigenvalues_of_a_dense_solve(rng):
    blocks = [rng.random((side, side)) ** 8 for side in (1, 2, 2, 3, 5, 9, 40)]
    weights = sparse.block_diag([block + block.T for block in blocks]).toarray()
    order = rng.permutation(len(weights))
    weights = weights[order][:, order]
    degrees = np.diag(weights.sum(axis=1))
    expected = scipy.linalg.eigh(degrees - weights, degrees, eigvals_only=True)
    graph = replace(as_graph(sparse.csr_array(weights)), weights=sparse.csr_array(weights))
    found = embed_components(graph, 0.6, 0, "random_walk")
    np.testing.assert_allclose(found.values, expected[expected < 0.6], atol=1e-9)
    vectors = found.vectors
    np.testing.assert_allclose(
        (degrees - weights) @ vectors, degrees @ vectors * found.values, atol=1e-9
    )


def test_basins_by_hand():
    height = np.float32([[1, 3, 2, 0, 1, 4, 2, 1, 5]])
    labels = basins(height)
    assert labels[0, 3] == -1
    assert same_regions(labels, [[0, 0, 0, -1, 1, 1, 1, 2, 2]])


def test_object_accuracy_by_hand():
    truth = np.array([[1, 1, 1, 1, 0, 2, 2, 2, 0, 3, 0, 0]])
    found = np.array([[7, 7, 7, 0, 0, 4, 5, 6, 0, 0, 0, 0]])
    assert object_accuracy(found, truth) == pytest.approx(1 / 6)  # 1 match, 3 extra, 2 missed
    assert object_accuracies(found, truth) == pytest.approx([1 / 6] * 5 + [0] * 5)
    assert object_accuracy(0 * truth, 0 * truth) == 1


@pytest.mark.parametrize("noise", [0, 6])
def test_small_things_in_a_large_photo_come_before_flat_areas_divide(rng, noise):
    pixels, truth = sky_with_discs(rng, noise=noise)
    labels = segment.ncut(pixels, 21).labels
    sky = np.bincount(labels.ravel()).argmax()
    assert object_accuracy(np.where(labels == sky, 0, labels), truth) >= 18 / 22
