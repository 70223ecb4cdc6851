import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
from scipy import ndimage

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
    with pytest.warns(segment.SegmentWarning, match="label 9 lie outside"):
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


def strokes_in(picture, name, image, tmp_path, **options):
    picture.save(tmp_path / name, **options)
    return read_strokes(tmp_path / name, segment.read_image(image))


@pytest.mark.parametrize("ground", ["white", "copy", "layer"])
@pytest.mark.parametrize("width", [1, 5])
def test_a_thin_stroke_that_touches_a_thick_one(ground, width, tmp_path):
    photo = sample("chelsea", 3)
    truth = np.zeros(photo.shape[:2], int)
    truth[40:56, 45:90], truth[5:10, 5:80], truth[46 : 46 + width, 90:124] = 1, 2, 3
    paint = np.vstack([[0, 0, 0], 255 * np.eye(3)])[truth]
    beneath = np.where(truth[..., None], paint, photo if ground == "copy" else 255)
    picture = np.dstack([paint, 255 * (truth > 0)]) if ground == "layer" else beneath
    found = strokes_in(PIL.Image.fromarray(np.uint8(picture)), "a.png", photo, tmp_path)
    assert np.array_equal(found, truth)


@pytest.mark.parametrize("name", ["coffee", "astronaut", "coins"])
@pytest.mark.parametrize("form", ["q75.jpg", "q40.jpg", "q80.webp", "once a JPEG.png", "white.jpg"])
@pytest.mark.parametrize("width", [4, 10])
def test_a_lossy_copy_gains_and_loses_no_label(name, form, width, tmp_path):
    photo = sample(name)
    copy = PIL.Image.fromarray(np.full_like(photo, 255) if "white" in form else photo).convert(
        "RGB"
    )
    truth = PIL.Image.new("L", copy.size)
    for number, colour in enumerate(("red", "yellow", "lime", "blue"), 1):
        line = [(30, 60 * number), (200, 60 * number + 25), (350, 60 * number - 10)]
        PIL.ImageDraw.Draw(copy).line(line, colour, width)
        PIL.ImageDraw.Draw(truth).line(line, number, width + 4)
    if "once" in form:
        copy.save(tmp_path / "first.jpg")
        copy = PIL.Image.open(tmp_path / "first.jpg")
    quality = int(form[1:3]) if form[0] == "q" else 75
    found = strokes_in(copy, form, photo, tmp_path, quality=quality)
    assert np.unique(found).tolist() == [0, 1, 2, 3, 4]
    assert np.mean(found[found > 0] == np.asarray(truth)[found > 0]) > 0.995


def test_see_through_paint_on_a_photo_is_refused(tmp_path):
    photo = sample("astronaut")
    copy = photo.copy()
    copy[100:130, 20:490] = 0.6 * copy[100:130, 20:490] + [100, 0, 0]
    copy[400:430, 20:490] = 0.6 * copy[400:430, 20:490] + [0, 0, 100]
    with pytest.raises(segment.InputError, match="solid"):
        strokes_in(PIL.Image.fromarray(copy), "a.png", photo, tmp_path)


@pytest.mark.parametrize("mode", ["L", "P"])
def test_labels_that_cover_most_of_the_picture(mode, tmp_path):
    values = np.ones(TRUTH.shape, np.uint8)
    values[15:80, 25:90], values[35:60, 45:75], values[:, :8] = 0, 2, 3
    picture = PIL.Image.fromarray(values)
    if mode == "P":
        picture.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0])
    assert np.array_equal(strokes_in(picture, "a.png", IMAGE, tmp_path), values)


@pytest.mark.parametrize("band", [2, 30])
def test_a_trimap_marks_white_and_black(band, tmp_path):
    inside, outside = (
        discs(96, 10) == 1,
        np.hypot(*(np.indices((96, 96)).T - [48, 26]).T) > 10 + band,
    )
    trimap = np.uint8(np.select([inside, outside], [255, 0], 128))
    expected = inside + 2 * outside
    assert np.array_equal(
        strokes_in(PIL.Image.fromarray(trimap), "a.png", IMAGE, tmp_path), expected
    )
    assert np.array_equal(read_strokes(trimap, segment.read_image(IMAGE)), expected)


def test_255_is_void_as_a_ground_or_a_rim_and_else_a_label():
    image, rim = segment.read_image(IMAGE), (discs(96, 17) > 0) & (TRUTH == 0)
    assert np.array_equal(read_strokes(np.where(TRUTH, TRUTH, 255), image), TRUTH)
    with pytest.warns(segment.SegmentWarning, match="read as unmarked"):
        assert np.array_equal(read_strokes(TRUTH + 255 * rim, image), TRUTH)
    with pytest.warns(segment.SegmentWarning, match="0 becomes 2"):
        assert np.array_equal(read_strokes(np.take([255, 1, 0], TRUTH), image), TRUTH)
    for names in ([0, 1, 255], [0, 128, 255]):
        assert np.array_equal(read_strokes(np.take(names, TRUTH), image), np.take(names, TRUTH))


def test_two_labels_give_the_same_border_whichever_marks_the_subject(coffee):
    strokes = np.zeros(coffee.labels.shape, int)
    strokes[150, 220:360], strokes[10:390, 10], strokes[10:390, 590] = 1, 2, 2
    plain = coffee.recut(scribbles=strokes).labels
    assert np.array_equal(coffee.recut(scribbles=(3 - strokes) % 3).labels, 3 - plain)
    assert plain[110, 290] == 1 and plain[380, 40] == 2


def test_strokes_on_a_scene_reach_far_and_small_patches_of_their_kind(rng, tmp_path):
    truth = np.ones((120, 160), int)
    truth[:, 110:], truth[5:30, 5:30] = 2, 3
    truth[50::9, 10:100:11], truth[100:103, :110], truth[60:70, 140:150] = 3, 2, 3
    spectra = np.array([[0] * 6, [3, 4, 3, 9, 5, 3], [5, 4, 3, 1, 1, 1], [6, 6, 7, 6, 9, 8]])
    scene = spectra[truth] + rng.normal(0, 0.3, (*truth.shape, 6))
    strokes = np.zeros_like(truth)
    strokes[15, 10:25], strokes[40, 50:70], strokes[20, 120:140] = 3, 1, 2
    result = segment.ncut(scene, scribbles=strokes, channel_axis=-1)
    assert np.array_equal(result.labels, truth)
    result.save(tmp_path, "scene")
    reopened = segment.load(tmp_path / "scene.json")
    assert np.array_equal(reopened.recut(scribbles=strokes).labels, truth)


@pytest.mark.parametrize("brightness", [(1, 1), (1, 0.5)])
def test_like_things_in_many_channels_keep_their_own_strokes(brightness, rng):
    levels = ndimage.gaussian_filter(np.array([0, *brightness], float)[TRUTH], 1)
    image = levels[..., None] * [1, 0.5, 0.8, 0.3] + rng.normal(0, 0.02, (*TRUTH.shape, 4))
    strokes = np.zeros_like(TRUTH)
    strokes[3, 5:90], strokes[48, 20:32], strokes[48, 64:76] = 1, 2, 3
    labels = segment.ncut(image, scribbles=strokes, channel_axis=-1).labels
    assert np.mean(labels == TRUTH + 1) > 0.98
    assert not np.any(labels[:, :48] == 3) and not np.any(labels[:, 48:] == 2)
