"""Each kind of file reads as viewers show it."""

import struct
import sys
import zlib

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageOps
import pillow_heif
import pytest
import tifffile

import segment
from tests.pictures import quadrants, same_regions, sample

PHOTO = sample("chelsea", 10)
GREY = PHOTO[..., 1]


def read(path, **options):
    return segment.read_image(path, **options).pixels


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp"])
def test_every_orientation_for_image_and_mask(orientation, suffix, picture_file):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    stored = PIL.Image.fromarray(PHOTO)
    stored.info["exif"] = exif.tobytes()
    upright = np.asarray(PIL.ImageOps.exif_transpose(stored)).astype(int)
    path = (
        picture_file(f"a.{suffix}", PHOTO, exif=exif, quality=100, lossless=True, subsampling=0)
        if (suffix != "tif")
        else picture_file("a.tif", PHOTO, exif=exif)
    )
    mask = picture_file("mask.png", GREY > 110, exif=exif)
    image = segment.read_image(path, mask=mask)
    assert np.abs(image.pixels - upright).max() <= (4 if suffix == "jpg" else 0)
    assert np.array_equal(image.mask, upright[..., 1] > 110)
    with path.open("rb") as file:
        assert np.array_equal(read(PIL.Image.open(file)), image.pixels)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_an_icc_profile_is_applied(suffix, picture_file):
    linear = imagecodecs.cms_profile(
        "rgb",
        gamma=1.0,
        whitepoint=(0.3127, 0.329, 1),
        primaries=(0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1),
    )
    grey = np.full((4, 4, 3), 55, np.uint8)
    assert np.abs(read(picture_file(f"a.{suffix}", grey, icc_profile=linear)) - 128.0).max() <= 1
    assert np.array_equal(read(picture_file(f"b.{suffix}", grey, icc_profile=b"broken")), grey)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        ("CMYK", "jpg"),
        ("CMYK", "tif"),
        ("LAB", "tif"),
        ("YCbCr", "tif"),
        ("P", "png"),
        ("P", "gif"),
        ("P", "tif"),
        ("P", "bmp"),
    ],
)
def test_other_colour_spaces_and_palettes(mode, suffix, tmp_path):
    picture = PIL.Image.fromarray(PHOTO)
    (picture.quantize() if mode == "P" else picture.convert(mode)).save(
        tmp_path / f"a.{suffix}", **({"quality": 98} if suffix == "jpg" else {})
    )
    assert np.abs(read(tmp_path / f"a.{suffix}") - PHOTO.astype(int)).mean() < 3


@pytest.mark.parametrize(
    "pixels",
    [
        GREY > 110,
        GREY.astype(np.uint16) * 257,
        PHOTO.astype(np.uint16) + 900,
        GREY / np.float32(7),
        GREY.astype(np.int16) - 99,
    ],
    ids=["1-bit", "16-bit", "16-bit colour", "float", "signed"],
)
def test_every_depth_keeps_its_values(pixels, tmp_path):
    np.save(tmp_path / "a.npy", pixels)
    tifffile.imwrite(
        tmp_path / "a.tif",
        pixels,
        compression="zlib",
        photometric="rgb" if pixels.ndim == 3 else "minisblack",
    )
    if pixels.dtype == np.uint16:
        (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    for path in tmp_path.iterdir():
        assert np.array_equal(read(path), np.atleast_3d(pixels))


def test_tiff_layouts(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(
        path,
        np.moveaxis(PHOTO, -1, 0),
        photometric="rgb",
        planarconfig="separate",
        compression="lzw",
        tile=(16, 16),
    )
    assert np.array_equal(read(path), PHOTO)
    tifffile.imwrite(path, 255 - GREY, photometric="miniswhite")
    assert np.array_equal(read(path)[..., 0], GREY)
    tifffile.imwrite(
        path,
        np.uint8([[[50, 25, 0, 51], [9, 9, 9, 255]]]),
        photometric="rgb",
        extrasamples=["assocalpha"],
    )
    assert read(path).tolist() == [[[250, 125, 0], [9, 9, 9]]]


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("RGBA", "png"), ("LA", "png"), ("RGBA", "webp"), ("RGBA", "tif"), ("RGBA", "gif")],
)
def test_transparent_pixels_are_masked_out(mode, suffix, tmp_path):
    alpha = np.uint8(np.indices(GREY.shape)[1] > 9) * 255
    path = tmp_path / f"a.{suffix}"
    PIL.Image.fromarray(np.dstack([PHOTO, alpha])).convert(mode).save(path)
    assert np.array_equal(segment.ncut(path, 3).labels > 0, alpha > 0)


def test_masks_as_people_save_them(picture_file):
    inside = quadrants() == 1
    white = np.uint8(inside) * 255
    for path in (
        picture_file("soft.jpg", white, quality=60),
        picture_file("ones.png", np.uint8(inside)),
        picture_file("red.png", np.dstack([white, white * 0, white * 0])),
        picture_file("ink.png", np.dstack([white * 0] * 3 + [white])),
    ):
        assert np.array_equal(segment.read_image(quadrants(), mask=path).mask, inside)


def test_heic_and_the_extra_it_needs(tmp_path, monkeypatch):
    pillow_heif.from_pillow(PIL.Image.fromarray(PHOTO)).save(tmp_path / "a.heic", quality=95)
    assert np.abs(read(tmp_path / "a.heic") - PHOTO.astype(int)).mean() < 4
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(segment.InputError, match=r"\[heic\]"):
        read(tmp_path / "a.heic")


@pytest.mark.parametrize("kind", ["ome", "imagej"])
def test_scientific_stacks_keep_channels_slices_and_spacing(kind, tmp_path, rng):
    data, path = rng.integers(900, size=(2, 5, 3, 6, 7), dtype=np.uint16), tmp_path / "a.tif"
    sizes = {
        "PhysicalSizeZ": 2000,
        "PhysicalSizeZUnit": "nm",
        "PhysicalSizeY": 0.5,
        "PhysicalSizeX": 0.25,
    }

    def write(values, axes):
        tifffile.imwrite(
            path,
            values,
            photometric="minisblack",
            resolution=(4, 2),
            **{kind: True},
            metadata={"axes": axes} | (sizes if kind == "ome" else {"spacing": 2, "unit": "um"}),
        )

    write(data, "TZCYX")
    assert np.array_equal(segment.read_image(path).pixels, np.moveaxis(data, 2, -1))
    image = segment.read_image(path, time=1)
    assert np.array_equal(image.pixels, np.moveaxis(data[1], 1, -1))
    assert (image.spacing, image.colour) == ((2, 0.5, 0.25), False)
    write(data[:, 0, 0], "TYX")
    assert segment.read_image(path).shape == (2, 6, 7)
    write(data[0, 0], "CYX")
    assert read(path).shape == (6, 7, 3)


def test_stacks_that_do_not_name_their_axes(tmp_path, rng):
    data = rng.integers(255, size=(5, 2, 6, 7), dtype=np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", data, photometric="minisblack")
    np.save(tmp_path / "a.npy", data)
    for name in ("a.tif", "a.npy"):
        with pytest.raises(segment.InputError, match=r"ambiguous.*channel_axis="):
            read(tmp_path / name)
        assert np.array_equal(read(tmp_path / name, channel_axis=1), np.moveaxis(data, 1, -1))
    for plane in data[:, 0]:
        tifffile.imwrite(tmp_path / "b.tif", plane, append=True)
    assert np.array_equal(read(tmp_path / "b.tif")[..., 0], data[:, 0])


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.npy"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_cut_off_files_are_refused(name, share, picture_file, tmp_path):
    path = tmp_path / name
    if name == "a.npy":
        np.save(path, PHOTO)
    elif name == "a.tif":
        first, *rest = [PIL.Image.fromarray(GREY)] * 6
        first.save(path, save_all=True, append_images=rest)
    else:
        picture_file(name, PHOTO)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(segment.InputError, match=name):
        read(path)


def test_oversize_files_are_refused_from_their_headers(picture_file, tmp_path):
    png = picture_file("a.png")
    content = png.read_bytes()
    header = b"IHDR" + struct.pack(">II", 20000, 20000) + content[24:29]
    png.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    tifffile.imwrite(tmp_path / "a.tif", shape=(700, 700, 700), dtype=np.uint8)
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, (20000, 20000))
    for path in tmp_path.iterdir():
        with pytest.raises(segment.InputError, match=r"above the limit of 2\^28"):
            read(path)
        path.unlink()


def test_content_decides_the_format_and_the_suffix_does_not(picture_file):
    assert same_regions(segment.ncut(picture_file("a.tif", format="PNG"), 4).labels, quadrants())
