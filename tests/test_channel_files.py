"""A file for each channel, joined into one image."""

import os
from pathlib import Path

import numpy as np
import pytest
import tifffile

import segment
from segment.io.channel_sets import channel_set
from tests.pictures import quadrants

DAPI, GFP = np.uint8(quadrants() * 80), np.uint16(quadrants().T * 1000)
WORDS = ["dapi", "gfp"]


@pytest.mark.parametrize(
    ("words", "names", "shared"),
    [
        ("dapi,gfp", ["A01_DAPI_s1.tif", "A01_Gfp_s1.tif"], "A01_s1.tif"),
        ("d0,d2", ["D03f00d0.tif", "D03f00d2.tif"], "D03f00.tif"),
        ("gfp,egfp", ["a-gfp.png", "a-egfp.png"], "a.png"),
        ("w1,w10", ["a_w1.tif", "a_w10.tif"], "a.tif"),
        ("dapi,gfp", ["gfp_dapi.tif", "gfp_gfp.tif"], "gfp.tif"),
        ("dapi,gfp", ["dapi.tif", "gfp.tif"], "dapi.tif"),
        ("dapi,gfp", ["DAPI/a.tif", "GFP/a.tif"], "a.tif"),
        ("dapi,gfp", ["dapi/a_dapi.tif", "gfp/a_gfp.tif"], "a.tif"),
    ],
)
def test_any_file_leads_to_its_set(words, names, shared, tmp_path):
    files = tuple(tmp_path / name for name in names)
    for file in files:
        file.parent.mkdir(exist_ok=True)
        file.touch()
    for file in files:
        found = channel_set(file, words.split(","))
        assert (found.files, found.name.name) == (files, shared)


def test_files_join_in_the_order_of_the_words(picture_file, scratch):
    picture_file("a_dapi.tif", np.uint8(DAPI[..., None] * [0, 0, 1]))  # as exported, in blue
    tifffile.imwrite("a_gfp.tif", GFP, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    for tile in (None, 32):
        image = segment.read_image("a_gfp.tif", channel_files=WORDS, tile=tile)
        assert np.array_equal(image.pixels, np.dstack([DAPI, GFP]))
        assert (image.channel_names, image.spacing, image.unit) == (
            ("dapi", "gfp"),
            (0.5, 0.5),
            "um",
        )
    record = segment.ncut("a_gfp.tif", 4, channel_files=WORDS, channels=0).save()[-1]
    assert record.name == "a.json"
    assert sorted(segment.load(record).regions()["median_gfp"]) == [0, 1000, 2000, 3000]

    tifffile.imwrite("a_gfp.tif", GFP[:10])
    with pytest.raises(segment.InputError, match=r"a_gfp\.tif is 10.64, but a_dapi"):
        segment.read_image("a_dapi.tif", channel_files=WORDS)
    for source, words, cause in [
        (DAPI, WORDS, "needs the path"),
        ("a_dapi.tif", ["dapi"], "two or more"),
        ("a_dapi.tif", ["dapi", "rfp"], r"missing: a_rfp\.tif"),
        ("a_dapi.tif", ["w1", "w2"], "none of the words"),
    ]:
        with pytest.raises(segment.InputError, match=cause):
            segment.read_image(source, channel_files=words)


def test_volumes_and_frames_join_too(picture_file, scratch):
    for axes in ("ZYX", "TYX"):
        for word, plane in zip(WORDS, (DAPI, GFP), strict=True):
            tifffile.imwrite(
                f"{word}.tif", np.stack([plane] * 3), imagej=True, metadata={"axes": axes}
            )
        image = segment.read_image("dapi.tif", channel_files=WORDS)
        assert image.axes == axes and np.array_equal(image.pixels[2], np.dstack([DAPI, GFP]))
    for frame in (2, 10):
        picture_file(f"lapse/t{frame}_dapi.png", DAPI)
        picture_file(f"lapse/t{frame}_gfp.png", GFP + frame)
    lapse = segment.read_image("lapse", channel_files=WORDS, frames=True)
    assert lapse.pixels[:, 0, 0].tolist() == [[0, 2], [0, 10]]


def test_a_batch_cuts_each_set_once_and_again_when_any_file_changes(command, picture_file):
    for well in "ab":
        picture_file(f"in/{well}_dapi.png", DAPI)
        picture_file(f"in/{well}_gfp.png", GFP)
        picture_file(f"masks/{well}.png", quadrants() >= 0)
    picture_file("in/c_gfp.png", GFP)
    picture_file("in/a_phase.png", GFP)
    arguments = "in", "--channel-files", "dapi,gfp", "-k", 4, "--mask", "masks"
    status, errors, _ = command(*arguments)
    assert status == 1 and "missing: c_dapi.png" in errors[0]
    assert "2 done" in errors[1] and "1 other file was left" in errors[1]
    assert {name.partition(".")[0] for name in os.listdir("segmented")} == {"a", "b"}
    Path("in/c_gfp.png").unlink()
    picture_file("in/b_gfp.png", GFP + 1)
    assert "1 done, 1 skipped" in command(*arguments)[1][0]
