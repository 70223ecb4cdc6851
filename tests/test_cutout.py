"""Cut-outs: the subject, its soft edges, and their files."""

import os
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
from PIL.PngImagePlugin import PngInfo
from scipy import ndimage

import segment
from segment.cutout import laplacian, layer
from tests.pictures import DISC, RED_ON_BLUE, discs, iou, sample

TWO = discs(160, 24)
COLOURS = np.uint8([[120, 140, 125], [220, 40, 40], [30, 50, 210]])
LEFT, RIGHT = (80, 43), (80, 117)


@pytest.fixture(scope="module")
def pair():
    return segment.ncut(COLOURS[TWO], recipe="photo")


@pytest.mark.parametrize("recipe", ["photo", "intensity", "shi-malik", "objects"])
def test_with_no_help_it_finds_the_subject(recipe):
    cut = segment.ncut(RED_ON_BLUE, recipe=recipe).cutout()
    assert (cut.mask.dtype, cut.alpha.dtype, cut.rgba.dtype) == (bool, np.float32, np.uint8)
    assert iou(cut.mask, DISC) > 0.97 and np.abs(cut.alpha - DISC).mean() < 0.005
    assert np.array_equal(cut.rgba[48, 60], [*RED_ON_BLUE[48, 60], 255])
    assert not cut.rgba[cut.rgba[..., 3] == 0].any()


def test_one_click_a_box_or_strokes_choose_and_nothing_is_solved_again(pair, monkeypatch):
    monkeypatch.setattr("segment.pipeline.solve", None)
    strokes = np.zeros(TWO.shape, int)
    strokes[80, 110:120], strokes[80, 40:50] = 1, 2
    for hints, truth in (
        ({}, TWO > 0),
        ({"inside": [LEFT]}, TWO == 1),
        ({"inside": RIGHT}, TWO == 2),
        ({"inside": [LEFT, RIGHT]}, TWO > 0),
        ({"outside": [LEFT]}, TWO == 2),
        ({"box": (50, 10, 110, 75)}, TWO == 1),
        ({"box": (110, 500, 50, 85)}, TWO == 2),
        ({"box": (50, 10, 110, 75), "inside": [LEFT], "outside": [(52, 12)]}, TWO == 1),
        ({"strokes": strokes}, TWO == 2),
    ):
        assert iou(pair.cutout(**hints).mask, truth) > 0.95, hints


def test_nothing_outside_a_box_is_kept(coffee):
    cut = coffee.cutout(box=(30, 180, 250, 400))
    assert (
        cut.alpha[30:250, 180:400].sum() == pytest.approx(cut.alpha.sum())
        and cut.mask.mean() > 0.05
    )


def test_every_click_is_obeyed(coffee, rng):
    for count in (1, 2, 5, 40):
        points = rng.integers((399, 599), size=(count, 2))
        inside, outside = (
            points,
            np.vstack([points[::2] + 1, rng.integers((400, 600), size=(3, 2))]),
        )
        cut = coffee.cutout(inside, outside)
        assert cut.mask[tuple(inside.T)].all() and not cut.mask[tuple(outside.T)].any()
    assert (cut.alpha[tuple(inside.T)] == 1).all() and not cut.alpha[tuple(outside.T)].any()


@pytest.mark.parametrize(
    "pixels", [np.zeros((1, 1)), np.eye(2), np.full((50, 70), 9), np.arange(90.0)[None]]
)
def test_a_picture_with_no_subject_is_no_error(pixels):
    cut = segment.ncut(pixels).cutout(inside=[(0, 0)])
    assert cut.rgba.shape == (*pixels.shape, 4) and cut.alpha[0, 0] == 1


def test_what_was_transparent_stays_so():
    rgba = np.dstack([RED_ON_BLUE, np.full(DISC.shape, 255, np.uint8)])
    rgba[:, :55, 3] = 0
    result = segment.ncut(rgba)
    assert not result.cutout([(48, 70)]).rgba[:, :55].any()
    with pytest.raises(segment.InputError, match="masked out"):
        result.cutout([(48, 50)])


@pytest.mark.parametrize(
    ("hints", "cause"),
    [
        ({"inside": [(10, 160)]}, "not in the picture"),
        ({"outside": [(-1, 3)]}, "not in the picture"),
        ({"inside": [(np.nan, 3)]}, "not in the picture"),
        ({"inside": [1, 2, 3]}, "row, column"),
        ({"inside": [LEFT], "outside": [LEFT]}, "both inside and outside"),
        ({"box": (1, 2, 3)}, "top, left"),
        ({"box": (200, 0, 300, 50)}, "no pixel"),
        ({"strokes": TWO * 3}, "two labels"),
    ],
)
def test_wrong_hints_are_named(pair, hints, cause):
    with pytest.raises(segment.InputError, match=cause):
        pair.cutout(**hints)


def test_the_matting_laplacian_is_levins(rng):
    colours, band = rng.random((6, 7, 3), np.float32), rng.random((6, 7)) < 0.6
    index, dense = np.arange(42).reshape(6, 7), np.zeros((42, 42))
    for row, column in np.ndindex(4, 5):
        window = index[row : row + 3, column : column + 3].ravel()
        values = colours.reshape(-1, 3)[window].astype(float)
        spread = np.linalg.inv(np.cov(values.T, bias=True) + laplacian.SMOOTHNESS * np.eye(3))
        values -= values.mean(axis=0)
        dense[np.ix_(window, window)] += np.eye(9) - (1 + values @ spread @ values.T) / 9
    stencil, neighbours = laplacian.stencils(colours, band)
    alpha = rng.random((6, 7))
    found = (stencil * np.pad(alpha, 2).take(neighbours)).sum(axis=1)
    np.testing.assert_allclose(found, (dense @ alpha.ravel())[band.ravel()], atol=1e-4)


@pytest.mark.parametrize("most_scale", [3.2, 0.7])
def test_fur_is_soft_and_loses_the_backgrounds_tint(most_scale, monkeypatch):
    monkeypatch.setattr(layer, "MOST_SCALE", most_scale)
    y, x = np.indices((400, 500)) - np.array([200, 250])[:, None, None]
    truth = np.clip((125 + 7 * np.sin(60 * np.arctan2(y, x)) - np.hypot(y, x)) / 8, 0, 1)
    fur, green = np.array([200, 90, 50]), np.array([20, 200, 40])
    cut = segment.ncut(np.uint8(green + truth[..., None] * (fur - green)), recipe="photo").cutout()
    assert np.abs(cut.alpha - truth).sum() < 0.4 * np.abs(cut.mask - truth).sum()
    assert np.abs(cut.rgba[(truth > 0.3) & (truth < 0.8), :3] - fur).mean() < 10


def test_the_command_writes_one_png_under_one_name(command, picture_file):
    picture_file("a.png", COLOURS[TWO])
    path = Path("segmented/a.cutout.png")
    for hints, label in ((("--inside", "43,80"), 1), (("--box", "85,50,150,110"), 2)):
        status, errors, line = command("cutout", "a.png", "--recipe", "photo", *hints)
        assert (status, errors, os.listdir("segmented")) == (0, [], [path.name]) and str(
            path
        ) in line
        assert iou(np.asarray(PIL.Image.open(path))[..., 3] > 127, label == TWO) > 0.95
    assert (
        command("cutout", "a.png", "--recipe", "photo", "--background", "#102030", "--save-mask")[0]
        == 0
    )
    assert PIL.Image.open(path).getpixel((0, 0)) == (16, 32, 48)
    assert iou(np.asarray(PIL.Image.open("segmented/a.cutout.mask.png")) > 127, TWO > 0) > 0.95
    assert "no images" in command("segmented")[1][0]
    for wrong in (("--inside", "3"), ("--background", "nocolour"), ("--box", "1,2,3,nan")):
        assert command("cutout", "a.png", *wrong)[0] == 2


def test_it_replaces_nothing_of_the_users(command, picture_file):
    def cut(*arguments):
        return command("cutout", "--recipe", "photo", *arguments)

    source = picture_file("a.png", RED_ON_BLUE).read_bytes()
    assert cut("a.png")[0] == 0
    retouched = PIL.Image.open("segmented/a.cutout.png")
    retouched.putpixel((0, 0), (1, 2, 3, 4))
    texts = PngInfo()
    for key, text in retouched.text.items():
        texts.add_text(key, text)
    retouched.save("segmented/a.cutout.png", pnginfo=texts)
    assert "has been changed" in cut("a.png")[1][0]
    assert PIL.Image.open("segmented/a.cutout.png").getpixel((0, 0)) == (1, 2, 3, 4)

    assert cut("a.png", "-o", "a.png")[0] == 1 and Path("a.png").read_bytes() == source
    assert cut("a.png", "-o", "mine.png")[0] == cut("a.png", "-o", "mine.png")[0] == 0
    for name in ("x/b.png", "y/b.png"):
        assert cut(picture_file(name, RED_ON_BLUE[:, :: 1 if "x" in name else -1]))[0] == 0
    assert len(list(Path("segmented").glob("b.*"))) == 2


def test_a_folder_goes_on_past_a_bad_file(command, picture_file):
    picture_file("in/deeper/a.jpg", RED_ON_BLUE)
    Path("in/b.png").write_text("no picture")
    status, errors, _ = command("cutout", "in", "--recipe", "photo")
    assert status == 1 and "not an image" in errors[0]
    assert Path("segmented/deeper/a.cutout.png").exists()


def test_a_turned_photo_keeps_its_size_and_its_profile(command, picture_file):
    profile, exif = imagecodecs.cms_profile("adobergb"), PIL.Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "a camera"
    picture_file("a.png", np.rot90(RED_ON_BLUE), icc_profile=profile, exif=exif)
    assert command("cutout", "a.png", "--recipe", "photo")[0] == 0
    written = PIL.Image.open("segmented/a.cutout.png")
    assert written.info["icc_profile"] == profile and not written.getexif()
    core = ndimage.binary_erosion(DISC, iterations=6)
    assert np.array_equal(np.asarray(written)[core, :3], RED_ON_BLUE[core])
    segment.ncut("a.png").cutout().save("on.png", background=(20, 180, 60))
    assert segment.read_image("on.png").pixels[0, 0].tolist() == pytest.approx([20, 180, 60], abs=6)


def test_the_command_uses_deep(command, picture_file, dinov2):
    picture_file("a.png", sample("astronaut", 2))
    assert command("cutout", "a.png")[0] == 0
    expected = segment.ncut("a.png", recipe="deep").cutout()
    assert np.array_equal(PIL.Image.open("segmented/a.cutout.png"), expected.rgba)
    assert expected.mask[60, 110] and not expected.mask[10, 160]


@pytest.mark.parametrize(
    ("name", "inside", "outside"),
    [("astronaut", [(120, 220), (400, 150)], [(20, 320)]), ("chelsea", [(150, 230)], [(20, 440)])],
)
def test_a_subject_may_run_off_the_frame(name, inside, outside, dinov2):
    mask = segment.ncut(sample(name), recipe="deep").cutout().mask
    assert all(mask[point] for point in inside) and not any(mask[point] for point in outside)


def test_groups_join_where_the_hierarchy_joins_their_superpixels(coffee):
    groups, tree = coffee._state.solved.segmenter.coarse_graph, coffee._state.solved.hierarchy
    leaves = np.unique(groups.of, return_index=True)[1]
    pairs = np.array(np.triu_indices(len(leaves), 1))
    altitudes, areas = groups.merge_levels()
    assert np.array_equal(altitudes[tuple(pairs)], tree.joining_altitude(leaves[pairs]))
    assert areas.max() == pytest.approx(1) and np.all(areas >= groups.mass - 1e-12)


def test_clicks_on_small_holes_do_not_cost_the_subject():
    y, x = np.indices((240, 320))
    ball = np.hypot(y - 120, x - 160) < 90
    holes = [(80, 140), (120, 200), (150, 130), (110, 110), (170, 180)]
    pixels = np.where(ball[..., None], np.uint8([200, 140, 60]), np.uint8([70, 80, 90]))
    for row, column in holes:
        pixels[np.hypot(y - row, x - column) < 2] = 70, 80, 90
    assert iou(segment.ncut(pixels, recipe="photo").cutout(outside=holes).mask, ball) > 0.9


def test_hairs_that_the_mask_lacks_come_back_and_a_far_twin_does_not():
    y, x = np.indices((300, 400)) - np.array([150, 150])[:, None, None]
    radius, twin = np.hypot(y, x), np.hypot(y, x - 190) < 25
    hairs = (np.abs(np.sin(8 * np.arctan2(y, x))) * radius < 6) & (radius < 95)
    truth = ndimage.gaussian_filter(((radius < 80) | hairs).astype(float), 0.6)
    pixels = np.uint8(np.array([60, 120, 200]) + (truth + twin)[..., None] * [140, 30, -130])
    alpha = layer.layer_of(pixels, radius < 80, np.empty(0, int))[0]
    tips = hairs & (radius > 82)
    assert np.abs(alpha - truth)[tips].sum() < 0.4 * truth[tips].sum() and not alpha[twin].any()


def test_print_in_the_backgrounds_colour_is_no_hole():
    card = PIL.Image.new("RGB", (480, 320), (30, 25, 25))
    pen = PIL.ImageDraw.Draw(card)
    pen.rectangle((100, 70, 380, 250), (190, 170, 140))
    for line in range(5):
        pen.text((125, 90 + 28 * line), "The stroke of a pen", (30, 25, 25), font_size=22)
    mask = np.zeros((320, 480), bool)
    mask[70:251, 100:381] = True
    alpha = layer.layer_of(np.asarray(card), mask, np.empty(0, int))[0]
    assert alpha[75:246, 105:376].min() == 1


@pytest.mark.parametrize("background", [(15, 15, 15), (235, 235, 235)])
def test_spots_in_the_backgrounds_colour_deep_in_fur_are_no_holes(background):
    y, x = np.indices((300, 400)) - np.array([150, 200])[:, None, None]
    radius = np.hypot(y, x)
    fur = np.clip((110 + 9 * np.sin(50 * np.arctan2(y, x)) - radius) / 3, 0, 1)
    spots = np.min([np.hypot(y - 75 * np.sin(turn), x - 75 * np.cos(turn)) for turn in range(6)], 0)
    seen = (fur * (spots - 7).clip(0, 1))[..., None]
    pixels = np.uint8(seen * [190, 110, 50] + (1 - seen) * background)
    alpha = layer.layer_of(pixels, radius < 110, np.empty(0, int))[0]
    assert alpha[radius < 90].min() == 1 and alpha[(fur == 0) & (radius < 110)].mean() < 0.3


def test_a_click_on_the_outline_mends_only_that_place(pair):
    for hints in ({"inside": [(80, 18)]}, {"outside": [(80, 20)]}):
        assert iou(pair.cutout(**hints).mask, TWO > 0) > 0.9, hints


def test_a_webp_or_a_jpeg_is_written_as_named_and_replaces_only_its_like(command, picture_file):
    def cut(name):
        return command("cutout", "a.png", "--recipe", "photo", "-o", name)

    profile = imagecodecs.cms_profile("adobergb")
    picture_file("a.png", RED_ON_BLUE, icc_profile=profile)
    for name, kind in (("x.webp", "WEBP"), ("x.JPG", "JPEG")):
        assert cut(name)[0] == cut(name)[0] == 0
        with PIL.Image.open(name) as written:
            assert (written.format, written.info["icc_profile"]) == (kind, profile)
            pixels = np.asarray(written)
            written.rotate(3).save(name, xmp=written.info["xmp"])
        assert pixels[DISC, :3].mean(0) == pytest.approx(RED_ON_BLUE[DISC].mean(0), abs=5)
        assert iou(pixels[..., 3] > 127 if kind == "WEBP" else pixels[..., 1] < 150, DISC) > 0.95
        assert "has been changed" in cut(name)[1][0]
    picture_file("mine.jpg")
    assert "is not ours" in cut("mine.jpg")[1][0]
    assert ".png, .webp or .jpg" in cut("x.tif")[1][0] and not os.path.lexists("x.tif")


def test_crop_leaves_out_only_what_is_clear(command, picture_file):
    picture_file("a.png", RED_ON_BLUE)
    assert command("cutout", "a.png", "--recipe", "photo", "-o", "whole.png")[0] == 0
    assert command("cutout", "a.png", "--recipe", "photo", "--crop", "--save-mask")[0] == 0
    whole, cropped = PIL.Image.open("whole.png"), PIL.Image.open("segmented/a.cutout.png")
    assert cropped.width < whole.width and np.array_equal(cropped, whole.crop(whole.getbbox()))
    assert PIL.Image.open("segmented/a.cutout.mask.png").size == cropped.size


def test_a_batch_names_its_doubtful_cut_outs(command, picture_file, rng):
    clouds = ndimage.gaussian_filter(rng.normal(128, 200, (96, 128, 3)), (9, 9, 0))
    picture_file("in/clear.png", RED_ON_BLUE)
    picture_file("in/clouds.png", np.uint8(clouds))
    status, errors, _ = command("cutout", "in", "--recipe", "photo")
    named = [line for line in errors if "the cut-out is doubtful" in line]
    assert status == 0 and len(named) == 1 and "clouds.png" in named[0]
