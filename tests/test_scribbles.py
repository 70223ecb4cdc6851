import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest

import segment
from segment.io.strokes import read_strokes
from tests.pictures import RECIPES, agreement, bands, discs, sample

TRUTH = discs()
IMAGE = np.uint8(np.where(TRUTH > 0, 190, 50))


@pytest.mark.parametrize("recipe", RECIPES)
def test_single_clicks_fill_their_regions_with_their_own_labels(recipe):
    strokes = np.zeros_like(TRUTH)
    strokes[[3, 48, 48], [3, 26, 70]] = [7, 300, 2]
    result = segment.ncut(IMAGE, recipe=recipe, scribbles=strokes)
    assert np.array_equal(result.labels, np.array([7, 300, 2])[TRUTH])
    assert result.n_segments == 3
    strokes[48, 70] = 7
    again = result.recut(scribbles=strokes)
    assert again.graph is result.graph
    assert np.array_equal(again.labels, np.array([7, 300, 7])[TRUTH])
    assert 0 <= again.ncut_value < 0.05


@pytest.mark.parametrize("recipe", RECIPES[1:])
def test_strokes_in_a_volume(recipe, rng):
    truth = np.broadcast_to(bands(20, 30), (10, 20, 30)) + 1
    strokes = np.zeros_like(truth)
    strokes[4, 10, [2, 15, 27]] = [1, 2, 3]
    result = segment.ncut(
        truth + rng.normal(0, 0.03, truth.shape),
        recipe=recipe,
        scribbles=strokes,
        channel_axis=None,
    )
    assert np.mean(result.labels == truth) > 0.99


@pytest.mark.parametrize("recipe", RECIPES)
def test_marked_pixels_keep_their_labels_even_side_by_side(recipe):
    strokes = np.zeros((100, 150), int)
    strokes[50], strokes[51], strokes[20, 20] = 1, 2, 3
    labels = segment.ncut(sample("coffee", 4), recipe=recipe, scribbles=strokes).labels
    assert np.array_equal(labels[strokes > 0], strokes[strokes > 0])
    assert np.mean(labels[52] == 2) > 0.8


@pytest.mark.parametrize("recipe", RECIPES)
def test_an_unmarked_piece_of_the_mask_takes_the_label_it_looks_like(recipe):
    pieces = np.kron([[1, 0, 2, 0, 1]], np.ones((20, 10), int))
    strokes = np.zeros_like(pieces)
    strokes[5, [5, 15, 25]] = [1, 9, 2]
    labels = segment.ncut(pieces * 90, recipe=recipe, mask=pieces > 0, scribbles=strokes).labels
    assert np.array_equal(labels, pieces)


def painted_layer(size):
    """Soft-edged red, green and blue strokes, the blue one a single click."""
    layer = PIL.Image.new("RGBA", (4 * size[0], 4 * size[1]))
    pen = PIL.ImageDraw.Draw(layer)
    pen.line([(400, 250), (700, 330)], "red", 22)
    pen.line([(60, 700), (90, 100), (200, 60)], (0, 200, 0), 22)
    pen.ellipse((1090, 390, 1112, 412), "blue")
    return layer.resize(size, PIL.Image.Resampling.HAMMING)


@pytest.mark.parametrize(
    "name",
    ["layer.png", "layer.webp", "copy.png", "copy.jpg", "white.png", "black.png", "white.gif"],
)
@pytest.mark.parametrize("grey", [False, True])
def test_strokes_from_a_paint_program(name, grey, tmp_path):
    photo = PIL.Image.fromarray(sample("coffee", 2)).convert("L" if grey else "RGB")
    layer, ground = painted_layer(photo.size), name.partition(".")[0]
    picture = layer
    if ground != "layer":
        picture = (
            photo.convert("RGB") if ground == "copy" else PIL.Image.new("RGB", photo.size, ground)
        )
        picture.paste(layer, mask=layer)
    picture.save(tmp_path / name, quality=90)
    strokes, paint = read_strokes(tmp_path / name, segment.read_image(photo)), np.asarray(layer)
    assert np.unique(strokes).tolist() == [0, 1, 2, 3]
    assert np.array_equal(strokes[strokes > 0], paint[strokes > 0][:, :3].argmax(axis=1) + 1)
    assert paint[strokes > 0][:, 3].min() > 0
    assert np.mean(strokes[paint[..., 3] == 255] > 0) > 0.5


@pytest.mark.parametrize("ground", [0, 255])
def test_soft_grey_strokes_are_two_labels(ground, tmp_path):
    canvas = PIL.Image.new("L", (384, 384), ground)
    pen = PIL.ImageDraw.Draw(canvas)
    pen.line([(80, 170), (130, 215)], 255 - ground, 20)
    pen.line([(20, 20), (350, 50)], 128, 20)
    canvas.resize(TRUTH.shape, PIL.Image.Resampling.HAMMING).save(tmp_path / "grey.png")
    strokes = read_strokes(tmp_path / "grey.png", segment.read_image(IMAGE))
    assert np.unique(strokes).tolist() == [0, 1, 2]
    assert {*strokes[TRUTH == 1]} - {0} == {1, 2} - {*strokes[TRUTH == 0]}


@pytest.mark.parametrize("mode", ["L", "P"])
def test_a_label_file_keeps_its_numbers(mode, tmp_path, rng):
    strokes = np.zeros(TRUTH.shape, np.uint8)
    strokes[5::10, 5::10] = rng.permutation(100).reshape(10, 10) + 1
    strokes[0], strokes[1] = 200, 201
    PIL.Image.fromarray(strokes).convert(mode).save(tmp_path / "labels.png")
    assert np.array_equal(read_strokes(tmp_path / "labels.png", segment.read_image(IMAGE)), strokes)


def test_the_command_cuts_out_a_disc(command, picture_file):
    copy = np.dstack([IMAGE] * 3)
    copy[48, 26], copy[5, 5:90], copy[40:55, 70] = (255, 0, 0), (0, 0, 255), (0, 0, 255)
    picture_file("a.png", IMAGE)
    assert command("a.png", "--scribbles", picture_file("strokes.png", copy))[:2] == (0, [])
    assert agreement(segment.read_labels("segmented/a.labels.png")[0], TRUTH == 1) == 1


@pytest.mark.parametrize(
    ("strokes", "count", "cause"),
    [
        (np.eye(5, dtype=int), None, "scribbles are 5×5"),
        (TRUTH == 1, None, "only one label"),
        (TRUTH * 0, None, "no strokes"),
        (TRUTH / 2, None, "whole numbers"),
        (-TRUTH, None, "from 0"),
        (TRUTH, 5, "have 2 labels"),
    ],
)
def test_bad_strokes_are_named(strokes, count, cause):
    with pytest.raises(segment.InputError, match=cause):
        segment.ncut(IMAGE, count, scribbles=strokes)
