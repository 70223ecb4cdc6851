"""Microscopes' own files: their pixels, channels, scenes and calibration."""

import sys
from pathlib import Path

import imagecodecs
import mrcfile
import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr

import segment
from tests.microscopes import write_czi, write_lif, write_nd2

pytestmark = pytest.mark.usefixtures("scratch")

HALVES = np.repeat(np.uint8([20, 200]), 16)[:, None].repeat(40, axis=1)
CZI_XML = """<Metadata><Scaling><Items><Distance Id="X"><Value>2e-7</Value></Distance>
<Distance Id="Y"><Value>2e-7</Value></Distance><Distance Id="Z"><Value>{}</Value></Distance></Items>
</Scaling><Information><Image><Dimensions><Channels><Channel Name="DAPI"/><Channel Name="AF 488"/>
</Channels><S><Scenes><Scene Index="1" Name="B2"/></Scenes></S></Dimensions></Image></Information>
</Metadata>"""


def noise(*shape):
    return np.random.default_rng(0).integers(0, 4000, shape, np.uint16)


def assert_refused_if_cut_off(path, **options):
    Path(path).write_bytes(Path(path).read_bytes()[:-700])
    with pytest.raises(segment.InputError):
        segment.read_image(path, **options).read((), 0)


@pytest.mark.parametrize("compression", [0, 5, 6])
def test_czi_scenes_channels_slices_and_times(compression):
    values = noise(2, 3, 2, 2, 8, 10)
    stamps = [f"2020-01-01T10:00:0{second}.5000000Z" for second in (1, 2, 7)]
    tiles = [
        (values[s, t, c, z], {"X": 500 * s, "Z": z, "C": c, "T": t, "S": s}, stamps[t])
        for s, t, c, z in np.ndindex(values.shape[:4])
    ]
    write_czi("a.czi", tiles, CZI_XML.format(1e-6), compression)
    with pytest.raises(segment.InputError, match=r"2 scenes.*1 is B2"):
        segment.read_image("a.czi")
    image = segment.read_image("a.czi", series=1)
    assert np.array_equal(image.pixels, np.moveaxis(values[1], 1, -1))
    assert (image.spacing, image.unit) == (pytest.approx((1, 0.2, 0.2)), "um")
    assert (image.channel_names, image.times, image.interval) == (
        ("DAPI", "AF 488"),
        (0, 1, 6),
        None,
    )
    one = segment.read_image("a.czi", series=0, time=2, channels=1)
    assert np.array_equal(one.pixels[..., 0], values[0, 2, 1]) and one.channel_names == ("AF 488",)
    write_czi("b.czi", tiles[:4], CZI_XML.format(0))
    assert segment.read_image("b.czi").unit is None
    write_czi("b.czi", tiles[:3])
    with pytest.raises(segment.InputError, match="never taken"):
        segment.read_image("b.czi")
    assert_refused_if_cut_off("a.czi", series=1)


def test_a_czi_mosaic_is_put_together_without_its_pyramid(monkeypatch):
    rgb = np.dstack([HALVES, HALVES // 2, 255 - HALVES])
    tiles = [(rgb, {"X": -40 + 36 * m, "Y": 100 + 4 * m, "C": 0, "M": m}) for m in (1, 0)]
    write_czi("a.czi", [*tiles, (rgb[::2, ::2] * 0, {"X": -40, "Y": 100, "C": 0, "M": 2}, "", 2)])
    expected = np.zeros((36, 76, 3), np.uint8)
    expected[:32, :40], expected[4:, 36:] = rgb, rgb
    image = segment.read_image("a.czi")
    assert image.colour and np.array_equal(image.pixels, expected)
    assert np.array_equal(image.mask, expected.any(axis=-1))
    window = np.s_[10:30, 30:50]
    assert np.array_equal(
        segment.read_image("a.czi", tile=32).read(window).pixels, expected[window]
    )


def test_channels_names_and_units_reach_the_table_and_a_reopened_result(command):
    write_czi("a.czi", [(HALVES + c, {"C": c}) for c in (0, 1)], CZI_XML.format(0))
    assert command(".", "-k", 2)[:2] == (0, [])
    table = segment.load("segmented/a.json").regions()
    assert table["area_um2"] == pytest.approx([16 * 40 * 0.04] * 2)
    assert sorted(table["mean_AF_488"]) == [21, 201]
    assert segment.read_image("segmented/a.labels.tif").spacing == pytest.approx((0.2, 0.2))


def test_the_results_of_one_scene_do_not_replace_anothers(command):
    write_czi("a.czi", [(HALVES + scene, {"S": scene}) for scene in (0, 1)])
    outputs = [command("a.czi", "-k", 2, "--series", scene)[2] for scene in (0, 1, 0, 1)]
    assert ["up to date" in each for each in outputs] == [False, False, True, True]
    assert [
        segment.load(f"segmented/{name}.json").image.pixels.min() for name in ("a", "a.s1")
    ] == [20, 21]


def test_a_slides_scan_does_not_take_the_pixel_size_of_its_overview():
    with tifffile.TiffWriter("a.scn") as file:
        for pixels, dots in ((HALVES.T, 2000), (HALVES, 20_000)):
            file.write(pixels, resolution=(dots, dots), resolutionunit="centimeter", metadata=None)
    assert segment.read_image("a.scn", series=1).spacing == (0.5, 0.5)


def test_nd2_positions_channels_slices_and_times():
    values = noise(3, 2, 2, 8, 10, 2)
    write_nd2("a.nd2", values, ["DAPI", "GFP"], 0.3, 2, [500, 1500, 2500])
    with pytest.raises(segment.InputError, match="2 positions"):
        segment.read_image("a.nd2")
    image = segment.read_image("a.nd2", series=1)
    assert np.array_equal(image.pixels, values[:, 1])
    assert (image.spacing, image.unit, image.interval) == ((2, 0.3, 0.3), "um", 1)
    assert image.channel_names == ("DAPI", "GFP")
    write_nd2("b.nd2", values, ["DAPI", "GFP"], 0, 2, [0, 1, 2], taken=10)  # stopped early
    images = [segment.read_image("b.nd2", series=series) for series in (0, 1)]
    assert [(each.shape[0], each.unit) for each in images] == [(3, None), (2, None)]
    write_nd2("c.nd2", colours := noise(1, 1, 1, 8, 10, 3), ["Brightfield"], 0.3, 0, [0])
    image = segment.read_image("c.nd2")
    assert image.colour and np.array_equal(image.pixels, colours[0, 0, 0, ..., ::-1])
    del image, images
    assert_refused_if_cut_off("a.nd2", series=0)


def test_lif_images_tiles_and_dyes():
    lapse, mosaic = noise(3, 2, 2, 8, 10), noise(2, 1, 20, 20)
    plane = [(2, 4e-7, "m"), (1, 5e-7, "m")]
    write_lif(
        "a.lif",
        [
            (lapse, ["DAPI", "Cy5"], [(4, 2.5, "s"), (3, -2e-6, "m"), *plane]),
            (mosaic, [""], [(10, 1, ""), (2, 1, ""), (1, 1, "")]),
        ],
    )
    with pytest.raises(segment.InputError, match=r"3 images.*2 is Series1 M=1"):
        segment.read_image("a.lif")
    image = segment.read_image("a.lif", series=0)
    assert np.array_equal(image.pixels, np.moveaxis(lapse, 2, -1))
    assert (image.spacing, image.unit) == (pytest.approx((2, 0.4, 0.5)), "um")
    assert (image.interval, image.channel_names) == (2.5, ("DAPI", "Cy5"))
    tile = segment.read_image("a.lif", series=2)
    assert np.array_equal(tile.pixels[..., 0], mosaic[1, 0]) and tile.unit is None
    assert_refused_if_cut_off("a.lif", series=2)


@pytest.mark.parametrize(("name", "compression"), [("a.rec", None), ("a.map.gz", "gzip")])
def test_mrc_sizes_follow_the_order_of_its_axes(name, compression, command):
    values = np.float32([HALVES] * 4)
    with mrcfile.new(name, values, compression) as file:
        file.header.mapc, file.header.mapr, file.header.maps = 2, 3, 1
        file.voxel_size = 1.5, 2, 3
    image = segment.read_image(name)
    assert np.array_equal(image.pixels[..., 0], values)
    assert (image.spacing, image.unit) == ((1.5, 3, 2), "Å")
    assert command(".", "-k", 2, "--unit", "nm")[:2] == (0, [])
    assert segment.read_image("segmented/a.labels.tif").spacing == pytest.approx((0.15, 0.3, 0.2))


def test_an_mrc_stack_of_images_is_no_volume_unless_the_user_says_so():
    with mrcfile.new("a.mrc", np.int8([HALVES // 2] * 4)) as file:
        file.set_image_stack()
    assert segment.read_image("a.mrc").is_timed and segment.read_image("a.mrc").unit is None
    assert not segment.read_image("a.mrc", channel_axis=None).is_timed
    content = bytearray(Path("a.mrc").read_bytes())
    content[152:156], content[-1] = b"IMOD", 200  # whose bytes are unsigned
    Path("b.mrc").write_bytes(content)
    assert segment.read_image("b.mrc").pixels.max() == 200
    assert_refused_if_cut_off("b.mrc")


def test_without_the_extra_each_format_names_it(command, monkeypatch):
    write_czi("a.czi", [(HALVES, {})])
    monkeypatch.setitem(sys.modules, "czifile", None)
    assert '".[microscopy]"' in command("a.czi")[1][0]


FEI = "[Scan]\r\nPixelWidth=2.5e-008\r\nPixelHeight=2.5e-008\r\n[Image]\r\nResolutionY=64\r\n"
ZEISS = "0\r\nAP_PIXEL_SIZE\r\nPixel Size = 50 nm\r\n"
ZEISS += "DP_IMAGE_STORE\r\nStore resolution = 2048 * 1536\r\n"
NEWER_ZEISS = (
    ZEISS.replace("2048", "1024") + "AP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 0.025 µm\r\n"
)


@pytest.mark.parametrize(("tag", "notes"), [(34682, FEI), (34118, ZEISS), (34118, NEWER_ZEISS)])
def test_an_electron_microscopes_pixel_size_is_read_and_its_bar_left_out(tag, notes):
    pixels = np.uint8(noise(80, 96) // 20)
    tags = [(tag, "s", 0, notes.encode("cp1252"))]
    tifffile.imwrite("plain.tif", pixels[:64], extratags=tags, metadata=None)
    pixels[64:78], pixels[68:74, 8:60:3] = 255, 0
    tifffile.imwrite("a.tif", pixels, extratags=tags, metadata=None, tile=(32, 32))
    assert segment.read_image("plain.tif").mask is None
    image = segment.read_image("a.tif")
    assert (image.spacing, image.unit) == (pytest.approx((0.025, 0.025)), "um")
    assert image.mask[:64].all() and not image.mask[64:].any()
    part = segment.read_image("a.tif", tile=32).read(np.s_[60:70, 0:9])
    assert np.array_equal(part.mask, image.mask[60:70, :9])


@pytest.mark.parametrize("has_transform", [False, True])
def test_aperios_jpeg_2000_is_converted_from_ycbcr_once(has_transform):
    rgb = np.full((32, 32, 3), (200, 30, 40), np.uint8)
    stored = rgb if has_transform else np.asarray(PIL.Image.fromarray(rgb).convert("YCbCr"))
    tile = imagecodecs.jpeg2k_encode(stored, codecformat="j2k", mct=has_transform, reversible=True)
    form = {"shape": rgb.shape, "dtype": rgb.dtype, "tile": (32, 32), "photometric": "rgb"}
    tifffile.imwrite("a.svs", iter([tile]), compression=33003, metadata=None, **form)
    np.testing.assert_allclose(segment.read_image("a.svs").pixels, rgb, atol=3)


@pytest.mark.parametrize("version", [2, 3])
def test_a_plate_is_cut_field_by_field(version, command):
    def describe(group, **attributes):
        group.attrs.update({"ome": attributes | {"version": "0.5"}} if version == 3 else attributes)

    plate = zarr.open_group("in/p.ome.zarr", mode="w", zarr_format=version)
    describe(plate, plate={"wells": [{"path": "A/1"}, {"path": "B/2"}]})
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [2, 2]}]}
    fields = ["A/1/0", "A/1/1", "B/2/0"]
    for number, path in enumerate(fields):
        plate.require_group(path).create_array("0", data=HALVES + number)
        describe(plate[path], multiscales=[{"axes": axes, "datasets": [level]}])
        describe(
            plate[path[:3]],
            well={"images": [{"path": "0"}, {"path": path[-1]}][: int(path[-1]) + 1]},
        )
    assert command("in", "-k", 2, "-o", "in")[0] == 0
    for number, path in enumerate(fields):
        table = segment.load(f"in/p/{path}.json").regions()
        assert min(table["mean_intensity"]) == 20 + number and table["area_um2"][0] == 16 * 40 * 4
    assert "3 skipped" in command("in", "-k", 2, "-o", "in")[1][-1]
    assert segment.read_image("in/p.ome.zarr", series=2).pixels.min() == 22
    assert segment.read_image("in/p.ome.zarr/A/1", series=1).pixels.min() == 21
    with pytest.raises(segment.InputError, match=r"3 fields.*2 is B/2/0"):
        segment.read_image("in/p.ome.zarr")
