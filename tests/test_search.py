"""A batch cuts every file that it can, and tells of the rest."""

from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile

import segment
from segment.batch.plan import plan
from segment.batch.settings import Settings

pytestmark = pytest.mark.usefixtures("scratch")

HALVES = np.repeat(np.uint8([20, 200]), 16)[:, None].repeat(40, axis=1)


def planned(*inputs):
    left = []
    jobs, failures = plan(list(map(Path, inputs)), Path("out"), Settings(), left=left)
    assert not failures
    return sorted(path.name for job in jobs for path in job.targets), sorted(
        path.name for path in left
    )


def test_files_are_found_by_their_content():
    for name in ("a.scn", "b.qptiff", "c.tf8", "d", "a.scn.ovr", "e.nef"):
        tifffile.imwrite(name, HALVES)
    for name, kind in (("f.pcx", "PCX"), ("g.download", "JPEG")):
        PIL.Image.fromarray(HALVES).save(name, kind)
    Path("notes.txt").write_text("BMW P1 " + "G" * 2000)
    Path("code.ts").write_text("let a = 1")
    Path("song.m4a").write_bytes(b"\0\0\0\x18ftypmp42" + bytes(40))
    assert planned(".") == (
        ["a.scn", "b.qptiff", "c.tf8", "d", "f.pcx", "g.download"],
        ["a.scn.ovr", "code.ts", "e.nef", "notes.txt", "song.m4a"],
    )


def test_what_is_left_is_counted_and_a_known_format_is_named(command, picture_file):
    picture_file("a.png")
    for name in ("b.oib", "c.OIB", "notes.txt"):
        Path(name).write_bytes(b"something")
    for _ in range(2):  # the second time beside the results, which are not counted
        status, errors, _ = command(".", "-k", 2, "-o", ".", "--export", "csv")
        assert (status, errors[1]) == (0, "segment: 3 other files were left: 2 .oib, 1 .txt")
        assert "Olympus" in errors[0] and "bfconvert" in errors[0]
    status, errors, _ = command("b.oib")
    assert status == 1 and "bfconvert" in errors[0]


@pytest.mark.parametrize("has_preview", [False, True])
def test_a_raw_photo_is_refused_under_any_name(has_preview):
    with tifffile.TiffWriter("a.tif") as file:
        if has_preview:
            file.write(np.dstack([HALVES] * 3), subifds=1, metadata=None)
        file.write(np.uint16(HALVES), photometric="cfa", metadata=None)
    with pytest.raises(segment.InputError, match=r"raw file.*develop"):
        segment.read_image("a.tif")


def test_patterns_are_expanded_where_the_shell_does_not(picture_file):
    for name in ("[x]/a.png", "[x]/b.png", "[x]/c.jpg"):
        picture_file(name)
    assert planned("[x]/*.png")[0] == ["a.png", "b.png"]
    assert planned("[x]/?.jpg", "*.gif")[0] == ["*.gif", "c.jpg"]


@pytest.mark.parametrize("shape", [(32, 40), (30, 40, 3), (33, 9, 4), (2, 32, 40, 3), (2, 32, 40)])
@pytest.mark.parametrize("is_boxed", [False, True])
def test_jpeg_xl(shape, is_boxed, monkeypatch):
    values = np.random.default_rng(0).integers(60_000, 65_535, shape, np.uint16)
    content = imagecodecs.jpegxl_encode(values, lossless=True, effort=1, usecontainer=is_boxed)
    Path("a.jxl").write_bytes(content)
    image = segment.read_image("a.jxl")
    assert image.is_timed == (shape[0] == 2)
    assert np.array_equal(np.squeeze(image.pixels), values[..., :3] if shape[-1] == 4 else values)
    monkeypatch.setattr("segment.image.source.MAX_PIXELS", 100)
    monkeypatch.setattr(imagecodecs, "jpegxl_decode", None)
    with pytest.raises(segment.InputError, match=rf"{image.space[0]}\D+{image.space[1]}, above"):
        segment.read_image("a.jxl")
