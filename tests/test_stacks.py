"""No page, series or frame is dropped or mistaken, and calibration survives."""

import logging
import uuid
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile

import segment
from segment.io import write
from tests.pictures import DISC, RED_ON_BLUE

STACK = np.random.default_rng(0).integers(1, 255, (12, 40, 48), dtype=np.uint8)
NAMESPACE = 'xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'

pytestmark = [pytest.mark.usefixtures("scratch"), pytest.mark.filterwarnings("ignore:.*RGB")]


def read(path, **options):
    return np.squeeze(segment.read_image(path, **options).pixels)


def write_set(images, companion=None):
    """A file for each plane. `images` lists each OME image's planes, as names and pixels."""
    ids = {name: uuid.uuid5(uuid.NAMESPACE_OID, name).urn for each in images for name, _ in each}
    body = "".join(
        f'<Image ID="Image:{n}"><Pixels ID="Pixels:{n}" DimensionOrder="XYZCT" Type="uint8" '
        f'SizeX="48" SizeY="40" SizeZ="{len(planes)}" SizeC="1" SizeT="1" PhysicalSizeX="{n + 1}">'
        + "".join(
            f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">'
            f'<UUID FileName="{name}">{ids[name]}</UUID></TiffData>'
            for z, (name, _) in enumerate(planes)
        )
        + "</Pixels></Image>"
        for n, planes in enumerate(images)
    )
    if companion:
        Path(companion).write_text(
            f'<?xml version="1.0"?><OME {NAMESPACE} UUID="urn:c">{body}</OME>'
        )
        body = f'<BinaryOnly MetadataFile="{companion}" UUID="urn:c"/>'
    for name, pixels in (plane for planes in images for plane in planes):
        xml = f'<?xml version="1.0"?><OME {NAMESPACE} UUID="{ids[name]}">{body}</OME>'
        tifffile.imwrite(name, pixels, description=xml, metadata=None, ome=False)


def planes(prefix, first):
    return [(f"{prefix}{z}.ome.tif", STACK[first + z]) for z in range(2)]


@pytest.mark.parametrize("companion", [None, "set.companion.ome"])
def test_each_position_of_a_set_is_its_own_image(companion):
    write_set([planes("a", 0), planes("b", 2)], companion)
    assert np.array_equal(read("b1.ome.tif"), STACK[2:4])
    assert np.array_equal(read("b1.ome.tif", series=0), STACK[:2])
    assert segment.read_image("b0.ome.tif").spacing[-1] == 2
    if companion:
        assert np.array_equal(read(companion, series=1), STACK[2:4])
    Path("a0.ome.tif").rename("renamed.ome.tif")
    assert np.array_equal(read("renamed.ome.tif"), STACK[:2])
    assert np.array_equal(read("b0.ome.tif"), STACK[2:4])
    with pytest.raises(segment.InputError, match=r"missing: a0\.ome\.tif"):
        read("a1.ome.tif")


def test_a_missing_companion_is_named():
    write_set([planes("a", 0)], "set.companion.ome")
    Path("set.companion.ome").unlink()
    with pytest.raises(segment.InputError, match=r"set\.companion\.ome, which is missing"):
        read("a0.ome.tif")


def test_a_change_to_another_file_of_a_set_redoes_the_work(command):
    write_set([planes("a", 0)])
    command("a0.ome.tif", "-k", 2)
    assert "up to date" in command("a0.ome.tif", "-k", 2)[2]
    write_set([[planes("a", 0)[0], planes("a", 5)[1]]])
    with pytest.warns(segment.SegmentWarning, match="has changed"):
        segment.load("segmented/a0.ome.json")
    assert "up to date" not in command("a0.ome.tif", "-k", 2)[2]


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}, {}, {"metadata": None}])
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("share", [0.3, 0.6, 0.85])
def test_a_cut_off_stack_is_refused_whatever_the_logging(options, compression, share, monkeypatch):
    tifffile.imwrite(
        "a.tif", STACK, compression=compression, **{"metadata": {"axes": "ZYX"}} | options
    )
    content = Path("a.tif").read_bytes()
    Path("a.tif").write_bytes(content[: int(share * len(content))])
    monkeypatch.setattr(logging.getLogger("tifffile"), "disabled", True)
    with pytest.raises(segment.InputError):
        read("a.tif")


@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize("metadata", [None, {}])
def test_a_leading_thumbnail_is_not_the_image(flag, metadata):
    with tifffile.TiffWriter("a.tif") as writer:
        writer.write(STACK[0, ::8, ::8], subfiletype=flag, metadata=metadata)
        writer.write(STACK[0], metadata=metadata)
    assert np.array_equal(read("a.tif"), STACK[0])


@pytest.mark.parametrize("options", [{"ome": True}, {"ome": False}])
def test_several_images_in_a_file_need_a_series(options, command):
    with tifffile.TiffWriter("a.tif", **options) as writer:
        writer.write(STACK[0])
        writer.write(STACK[1, :30])
    assert "--series" in command("a.tif")[1][0]
    assert np.array_equal(read("a.tif", series=1), STACK[1, :30])
    assert "no series 2" in command("a.tif", "--series", 2)[1][0]


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_an_animation_keeps_its_frames(suffix):
    first, *rest = map(PIL.Image.fromarray, STACK[:3])
    first.save(f"a.{suffix}", save_all=True, append_images=rest, lossless=True)
    assert np.array_equal(read(f"a.{suffix}")[..., 0], STACK[:3])
    assert np.array_equal(np.atleast_3d(read(f"a.{suffix}", time=2))[..., 0], STACK[2])


@pytest.mark.parametrize(
    "shape", [(96, 128, 2), (96, 128, 30), (2, 40, 48), (3, 40, 48), (4, 40, 48), (6, 40, 48)]
)
def test_a_tiff_with_unnamed_axes_follows_the_rule_for_arrays(shape, rng):
    values = rng.integers(900, size=shape, dtype=np.uint16)
    tifffile.imwrite("a.tif", values)
    for source in ("a.tif", values):
        with pytest.raises(segment.InputError, match="channel_axis="):
            read(source)
    for axis in (None, 0, -1):
        file, array = (segment.read_image(each, channel_axis=axis) for each in ("a.tif", values))
        assert np.array_equal(file.pixels, array.pixels)
        assert (file.colour, file.mask) == (array.colour, None)


def test_a_plain_stack_of_many_pages_is_a_volume():
    tifffile.imwrite("a.tif", STACK)
    assert np.array_equal(read("a.tif"), STACK)
    assert np.array_equal(read("a.tif", time=3), STACK[3])


def test_options_override_the_file(picture_file):
    infrared = np.dstack([RED_ON_BLUE, np.uint8(~DISC) * 150])
    tifffile.imwrite("a.tif", infrared, photometric="rgb", extrasamples=["unassalpha"])
    for path in ("a.tif", picture_file("a.png", infrared)):
        assert segment.read_image(path).mask is not None
        for options, count in (({"channel_axis": -1}, 4), ({"channels": [3, 0]}, 2)):
            image = segment.read_image(path, **options)
            assert (image.mask, image.colour, image.pixels.shape[-1]) == (None, False, count)
        assert not segment.read_image(path, colour=False).colour
    tifffile.imwrite("b.tif", STACK[:5], imagej=True, resolution=(2, 2))  # called channels
    volume = segment.read_image("b.tif", channel_axis=None)
    assert (volume.shape, volume.spacing[1:]) == ((5, 40, 48), (0.5, 0.5))


@pytest.mark.parametrize("kind", ["ome", "imagej"])
def test_channels_are_chosen_and_keep_their_numbers(kind, command):
    stored = STACK.reshape(2, 2, 3, 40, 48)
    tifffile.imwrite(
        "a.tif", stored, photometric="minisblack", metadata={"axes": "TZCYX"}, **{kind: True}
    )
    assert np.array_equal(
        read("a.tif", time=1, channels=(2, 0)), np.moveaxis(stored[1, :, ::-2], 1, -1)
    )
    assert segment.read_image("a.tif", time=0, colour=True).colour
    assert command("a.tif", "--time", 0, "--channels", "0,2", "--export", "csv")[0] == 0
    assert "mean_channel_0,mean_channel_2" in Path("segmented/a.regions.csv").read_text()
    assert "no channel 3" in command("a.tif", "--time", 0, "--channels", 3)[1][0]


def test_the_size_limit_counts_channels():
    tifffile.imwrite(
        "a.tif", shape=(40, 6000, 6000), dtype="u1", ome=True, metadata={"axes": "CYX"}
    )
    for source, axis in (("a.tif", ...), (np.broadcast_to(np.uint8(0), (40, 6000, 6000)), 0)):
        with pytest.raises(segment.InputError, match=r"40 channels, above the limit.*channels="):
            read(source, channel_axis=axis)
    assert read("a.tif", channels=7).shape == (6000, 6000)


def test_imagej_units_by_axis_and_escaped():
    metadata = {"axes": "ZYX", "unit": "nm", "zunit": "\\u00B5m", "yunit": "micron", "spacing": 0.3}
    tifffile.imwrite("a.tif", STACK, imagej=True, resolution=(0.01, 5), metadata=metadata)
    image = segment.read_image("a.tif")
    assert (image.spacing, image.unit) == (pytest.approx((300, 200, 100)), "nm")


@pytest.mark.parametrize("unit", ["µm", "nm", "Å", "dam", "in", "pc", "pixel"])
@pytest.mark.parametrize("size", [0.3, 1e-10, 4e12])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint32])
def test_every_unit_and_spacing_survives(unit, size, dtype):
    sizes = {
        f"PhysicalSize{axis}": size * factor for axis, factor in zip("ZYX", (3, 2, 1), strict=True)
    }
    units = {f"{key}Unit": unit for key in sizes}
    tifffile.imwrite("a.tif", STACK, ome=True, metadata={"axes": "ZYX", **sizes, **units})
    array = write.WindowedArray(STACK.astype(dtype).__getitem__, np.dtype(dtype))
    write.write_map(Path, "labels", array, segment.read_image("a.tif"))
    for image in map(segment.read_image, ("a.tif", "labels.tif")):
        assert image.spacing == pytest.approx(tuple(sizes.values()), rel=1e-6, abs=0)
        assert image.unit == {"µm": "um", "pixel": None}.get(unit, unit)


@pytest.mark.parametrize(
    ("options", "spacing"),
    [
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "um"}}, 0.25),
        ({"resolution": (20_000, 20_000), "resolutionunit": "centimeter"}, 0.5),
        ({"resolution": (300, 300), "resolutionunit": "inch"}, None),
    ],
)
def test_a_calibrated_picture_also_gets_a_calibrated_label_tiff(options, spacing):
    tifffile.imwrite("a.tif", np.uint8(DISC), **options)
    names = [path.name for path in segment.ncut("a.tif", 2).save()]
    assert "a.labels.png" in names
    assert ("a.labels.tif" in names) == bool(spacing)
    if spacing:
        labels = segment.read_image("segmented/a.labels.tif")
        assert (labels.spacing, labels.unit) == ((spacing, spacing), "um")
