"""Each size, time and value is the one that its file states, or there is none."""

import gzip
import shutil
from fractions import Fraction
from pathlib import Path

import av
import imagecodecs
import nibabel
import nrrd
import numpy as np
import PIL.Image
import pydicom
import pytest
import tifffile
import zarr
from pydicom import uid

import segment

pytestmark = pytest.mark.usefixtures("scratch")

HALVES = np.repeat(np.uint8([20, 200]), 16)[:, None].repeat(48, axis=1)
VOLUME = np.stack([HALVES] * 4)


def calibration(path, **options):
    image = segment.read_image(path, **options)
    return pytest.approx(image.spacing), image.unit


def cut(path, **options):
    """The result after it was saved and opened again."""
    return segment.load(segment.ncut(path, 2, recipe="intensity", **options).save()[-1])


def times_of(result):
    return pytest.approx(np.unique(result.regions()["time_s"]).tolist(), abs=1e-6)


def item(**values):
    data = pydicom.Dataset()
    data.update(values)
    return data


def write_dicom(path, pixels=HALVES, kind=uid.SecondaryCaptureImageStorage, **values):
    data = item(SOPClassUID=kind, SeriesInstanceUID="1.2", **values)
    data.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
    Path(path).parent.mkdir(exist_ok=True)
    data.save_as(path, enforce_file_format=True)
    return data


def region(centimetres, unit=3):
    units = {"PhysicalUnitsXDirection": unit, "PhysicalUnitsYDirection": 3}
    return item(PhysicalDeltaX=centimetres, PhysicalDeltaY=centimetres, **units)


@pytest.mark.parametrize(
    ("values", "spacing", "unit"),
    [
        ({}, (1, 1), None),
        ({"PixelSpacing": [0, 0], "PixelAspectRatio": [3, 2]}, (1.5, 1), None),
        ({"PixelSpacing": [0.5, 0.25], "ImagerPixelSpacing": [1, 1]}, (0.5, 0.25), "mm"),
        (
            {"ImagerPixelSpacing": [3, 3], "EstimatedRadiographicMagnificationFactor": 1.5},
            (2, 2),
            "mm",
        ),
        ({"SequenceOfUltrasoundRegions": [region(0.02), region(0.5, unit=4)]}, (0.2, 0.2), "mm"),
        ({"SequenceOfUltrasoundRegions": [region(0.02), region(0.04)]}, (1, 1), None),
    ],
)
def test_a_dicom_has_the_spacing_that_it_states(values, spacing, unit):
    write_dicom("a.dcm", **values)
    assert calibration("a.dcm") == (spacing, unit)
    header = nibabel.load(cut("a.dcm").save()[1]).header
    assert header.get_xyzt_units()[0] == (unit or "unknown")
    assert header.get_zooms()[:2] == pytest.approx(spacing[::-1])


def test_dicom_frames_are_times_or_slices_as_the_file_says():
    write_dicom("a.dcm", VOLUME, FrameTime=40, PixelSpacing=[2, 2])
    assert times_of(cut("a.dcm")) == [0, 0.04, 0.08, 0.12]
    header = nibabel.load("segmented/a.labels.nii.gz").header
    assert (header.get_zooms()[3], header.get_xyzt_units()) == (pytest.approx(0.04), ("mm", "sec"))
    write_dicom("b.dcm", VOLUME, FrameTimeVector=[0, 10, 50, 20])
    assert times_of(cut("b.dcm")) == [0, 0.01, 0.06, 0.08]
    write_dicom("c.dcm", VOLUME, PixelSpacing=[2, 2], SliceLocationVector=[0, 3, 6, 9])
    assert calibration("c.dcm") == ((3, 2, 2), "mm")
    write_dicom("c.dcm", VOLUME, TotalPixelMatrixRows=64)
    with pytest.raises(segment.InputError, match="slide"):
        segment.read_image("c.dcm")
    write_dicom("c.dcm", VOLUME, PixelSpacing=[2, 2], SliceThickness=5)
    assert not any("mm" in name or "unit" in name for name in cut("c.dcm").regions())
    for index, (depth, time) in enumerate([(0, 90), (3, 30), (0, 30), (3, 90)]):
        place = {"ImagePositionPatient": [0, 0, depth], "PixelSpacing": [1, 1]}
        write_dicom(f"heart/{index}.dcm", HALVES + index, TriggerTime=time, **place)
    image = segment.read_image("heart")
    assert image.pixels[..., 0, 0, 0].tolist() == [[22, 21], [20, 23]]
    assert (image.interval, image.spacing) == (pytest.approx(0.06), (3, 1, 1))


def test_each_slice_and_frame_has_its_own_rescale():
    rescales, frames = [(1, 0), (0.25, -3), (1000, 0), (1, -40000)], []
    for index, (slope, intercept) in enumerate(rescales):
        scale = {"RescaleSlope": slope, "RescaleIntercept": intercept}
        place = {"ImagePositionPatient": [0, index, -2 * index]}  # a tilted gantry's
        write_dicom(f"a/{index}.dcm", PixelSpacing=[1, 1], **scale, **place)
        frames.append(
            item(
                PixelValueTransformationSequence=[item(**scale)],
                PlanePositionSequence=[item(**place)],
            )
        )
    shared = [item(PixelMeasuresSequence=[item(PixelSpacing=[1, 1])])]
    write_dicom(
        "b.dcm",
        VOLUME,
        PerFrameFunctionalGroupsSequence=frames,
        SharedFunctionalGroupsSequence=shared,
    )
    for path in ("a", "b.dcm"):
        peaks = segment.read_image(path).pixels.max(axis=(1, 2, 3))
        assert peaks.tolist() == [200 * slope + intercept for slope, intercept in rescales[::-1]]
        assert calibration(path) == ((2, 1, 1), "mm")
    header = nrrd.read_header(str(cut("a").save()[0]))
    assert header["space directions"][2].tolist() == [0, -1, 2]
    assert header["space units"] == ["mm"] * 3


def test_a_dicom_that_pydicom_cannot_decode_is_read_all_the_same():
    data = write_dicom("a.dcm", RescaleSlope=2, RescaleIntercept=-5)
    data.PixelData = pydicom.encaps.encapsulate([imagecodecs.jpegls_encode(HALVES)])
    data.file_meta.TransferSyntaxUID, data.PhotometricInterpretation = (
        uid.JPEGLSLossless,
        "MONOCHROME1",
    )
    data.save_as("a.dcm")
    assert np.array_equal(
        segment.read_image("a.dcm").pixels[..., 0], 2 * (255 - HALVES.astype(int)) - 5
    )


def test_stills_slices_and_reports_in_one_folder(command):
    for index in range(2):
        write_dicom(f"exam/still{index}", HALVES + index)
        write_dicom(f"exam/slice{index}", ImagePositionPatient=[0, 0, index])
    report = item(SOPClassUID=uid.BasicTextSRStorage, SOPInstanceUID="1.3")
    report.save_as("exam/report.dcm", implicit_vr=True, enforce_file_format=True)
    status, errors, _ = command("exam", "-k", 2)
    assert status == 0 and errors[0].endswith("1 other file was left: 1 .dcm")
    assert sorted(path.stem for path in Path("segmented").glob("*.json")) == [
        "exam",
        "still0",
        "still1",
    ]


@pytest.mark.parametrize(
    ("units", "unit", "interval"),
    [(("micron", "msec"), "um", 0.8), (("mm", "hz"), "mm", None), ((None, None), None, None)],
)
def test_nifti_units_and_time_step(units, unit, interval):
    scan = nibabel.Nifti1Image(np.stack([VOLUME] * 2).T, np.diag([2, 2, 3, 1]))
    scan.header.set_xyzt_units(*units)
    scan.header.set_zooms((2, 2, 3, 800))
    nibabel.save(scan, "a.nii")
    assert ("time_s" in cut("a.nii").regions()) == bool(interval)
    image = segment.read_image("a.nii")
    assert (image.spacing, image.unit, image.interval) == ((3, 2, 2), unit, interval)
    header = nibabel.load("segmented/a.labels.nii.gz").header
    assert header.get_xyzt_units() == scan.header.get_xyzt_units()
    assert header.get_zooms() == (2, 2, 3, 800)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_nifti_labels_keep_both_transforms(kind):
    scanner, sheared = np.diag([2.0, 2, 3, 1]), np.diag([2.0, 1.6, 3, 1])
    sheared[0, 1], sheared[:3, 3] = 1.2, 30
    scan = kind(VOLUME.T, None)
    scan.set_qform(scanner, "scanner")
    scan.set_sform(sheared, "mni")
    Path("Zoë").mkdir()
    nibabel.save(scan, "Zoë/a.nii.gz")
    result = segment.ncut("Zoë/a.nii.gz", 2)
    assert result.regions()["volume_mm3"].sum() == pytest.approx(
        VOLUME.size * np.linalg.det(sheared)
    )
    labels = nibabel.load(result.save("Zoë")[0])
    for (found, code), expected in zip(
        (labels.get_qform(True), labels.get_sform(True)), ((scanner, 1), (sheared, 4)), strict=True
    ):
        assert np.allclose(found, expected[0]) and code == expected[1]
    segment.read_image("Zoë/a.nii.gz", mask="Zoë/a.labels.nii.gz")
    nibabel.save(kind(VOLUME.T, sheared @ np.diag([1.1, 1, 1, 1])), "mask.nii")
    for tile in (None, 32):
        with pytest.raises(segment.InputError, match="different grids"):
            segment.read_image("Zoë/a.nii.gz", mask="mask.nii", tile=tile)


DIRECTIONS = "space: RAS\nspace directions: (2,0,0) (0,2,0) (0,0,3)\n"


@pytest.mark.parametrize(
    ("fields", "unit"),
    [
        (DIRECTIONS + 'space units: "µm" "µm" "µm"\n', "um"),
        (DIRECTIONS.replace("3)", "0.3)") + 'space units: "mm" "mm" "cm"\n', "mm"),
        (DIRECTIONS, None),
        ('spacings: 2 2 3\nunits: "nm" "nm" "nm"\n', "nm"),
    ],
)
def test_nrrd_units(fields, unit):
    Path("Zoë").mkdir()
    header = f"NRRD0004\ntype: uint8\ndimension: 3\nsizes: 48 32 4\nencoding: gzip\n{fields}\n"
    Path("Zoë/a.nrrd").write_bytes(header.encode() + gzip.compress(VOLUME.tobytes()))
    result = segment.ncut("Zoë/a.nrrd", 2)
    assert result.regions()[f"volume_{unit or 'unit'}3"].sum() == pytest.approx(12 * VOLUME.size)
    assert calibration(result.save("Zoë")[0]) == ((3, 2, 2), unit)


def test_a_nrrd_with_time_and_channels():
    header = {"kinds": ["list", "space", "space", "time"], "spacings": [np.nan, 2, 2, 50]}
    nrrd.write("a.nrrd", np.stack([VOLUME] * 2, -1).T, header | {"units": ["", "mm", "mm", "ms"]})
    assert times_of(cut("a.nrrd")) == [0, 0.05, 0.1, 0.15]
    labels = segment.read_image("segmented/a.labels.nrrd")
    assert (labels.shape, labels.interval, labels.unit) == (VOLUME.shape, 0.05, "mm")


def test_a_folder_of_nrrd_frames_gives_labels_with_time():
    Path("a").mkdir()
    for name in "01":
        nrrd.write(f"a/{name}.nrrd", VOLUME.T, {"space": "RAS", "space directions": 2 * np.eye(3)})
    labels = segment.read_image(cut("a", frames=True).save()[0])
    assert (labels.is_timed, labels.shape, labels.spacing) == (True, (2, *VOLUME.shape), (2, 2, 2))


def test_a_stored_result_keeps_both_transforms_without_its_image():
    shutil.copytree(Path(__file__).parent / "formats/3/scan", "scan")
    with pytest.warns(segment.SegmentWarning, match="without the image"):
        labels = nibabel.load(segment.load("scan/a.json").save("out")[0])
    assert (labels.get_sform()[0].tolist(), labels.get_qform()[0].tolist()) == (
        [2, 1, 0, 30],
        [2, 0, 0, 0],
    )


@pytest.mark.parametrize("kind", ["ome", "imagej", "tiles", "zarr"])
def test_a_stack_with_no_slice_distance_has_no_volume(kind):
    path = "a.zarr" if kind == "zarr" else "a.tif"
    if kind == "zarr":
        axes = [{"name": "z"}, *({"name": name, "unit": "micrometer"} for name in "yx")]
        level = {"path": "0", "coordinateTransformations": [{"scale": [1, 0.25, 0.25]}]}
        group = zarr.open_group(
            path, attributes={"multiscales": [{"axes": axes, "datasets": [level]}]}
        )
        group.create_array("0", data=VOLUME)
    else:
        metadata = {"axes": "ZYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "unit": "um"}
        tifffile.imwrite(
            path,
            VOLUME,
            resolution=(4, 4),
            metadata=metadata,
            photometric="minisblack",
            **{"imagej" if kind == "imagej" else "ome": True},
        )
    result = cut(path, tile=32 if kind == "tiles" else None)
    assert not any(name.startswith("volume") for name in result.regions())
    assert calibration(result.save()[0]) == ((0.25,) * 3, None)
    with pytest.warns(segment.SegmentWarning, match="spacing="):
        assert segment.read_image(path, unit="um").unit is None
    assert calibration(path, spacing=(2, 1, 1), unit="um") == ((2, 1, 1), "um")


def test_imagej_leaves_a_slice_distance_of_one_out():
    notes = "ImageJ=1.54f\nimages=4\nslices=4\nunit=micron\n"
    tifffile.imwrite(
        "a.tif",
        VOLUME,
        resolution=(4, 4),
        description=notes,
        metadata=None,
        photometric="minisblack",
    )
    assert calibration("a.tif") == ((1, 0.25, 0.25), "micron")


def test_a_unit_converts_the_files_own():
    tifffile.imwrite("a.tif", HALVES, imagej=True, resolution=(4, 4), metadata={"unit": "um"})
    assert calibration("a.tif", unit="nm") == ((250, 250), "nm")
    with pytest.raises(segment.InputError, match="cannot be converted"):
        segment.read_image("a.tif", unit="furlong")
    with pytest.warns(segment.SegmentWarning, match="stays in pixels"):
        assert segment.read_image(HALVES, unit="um").unit is None


def test_ome_planes_have_their_own_times():
    planes = {"DeltaT": [500, 510, 1500, 1510, 4500, 4510], "DeltaTUnit": ["ms"] * 6}
    metadata = {"axes": "TZYX", "TimeIncrement": 1, "Plane": planes}
    tifffile.imwrite("a.ome.tif", np.stack([VOLUME[:2]] * 3), metadata=metadata)
    assert times_of(cut("a.ome.tif")) == [0, 1, 4]
    labels = segment.read_image("segmented/a.ome.labels.tif")
    assert (labels.times, labels.interval) == ((0, 1, 4), None)


@pytest.mark.parametrize("name", ["a.gif", "a.webp", "a.png"])
def test_an_animations_frames_have_their_own_times(name):
    first, *others = (PIL.Image.fromarray(HALVES + 9 * index) for index in range(3))
    first.save(name, save_all=True, append_images=others, duration=[100, 300, 50])
    assert segment.read_image(name).times == (0, 0.1, 0.4)


@pytest.mark.parametrize(("c0", "c1"), [(-32768, 1), (-10, 0.5)])
def test_imagejs_calibration_of_values(c0, c1):
    stored = np.uint16(HALVES) + 32700
    tifffile.imwrite("a.tif", stored, imagej=True, metadata={"cf": 0, "c0": c0, "c1": c1})
    assert np.array_equal(segment.read_image("a.tif").pixels[..., 0], c0 + c1 * stored.astype(int))


def write_video(path, frames, ticks=None, codec="libx264", form="yuv420p", matrix=None, **context):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=25)
        rows, columns = frames[0].shape[:2]
        context |= {"height": rows, "width": columns, "pix_fmt": form}
        for name, value in context.items():
            setattr(stream.codec_context, name, value)
        for tick, pixels in zip(ticks or range(len(frames)), frames, strict=True):
            if form == "yuv444p10le":
                frame = av.VideoFrame(columns, rows, form)
                for index, plane in enumerate(frame.planes):
                    plane.update(np.full(plane.buffer_size // 2, pixels[0, 0, index], np.uint16))
            else:
                frame = av.VideoFrame.from_ndarray(pixels, format="gray")
            frame.pts, frame.time_base = tick, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    if matrix:  # in the track's header, which comes after the movie's
        upright, turned = (
            np.array([a, b, 0, c, d, 0, 0, 0, 1 << 14], ">i4") * (1 << 16)
            for a, b, c, d in ((1, 0, 0, 1), matrix)
        )
        before, _, after = Path(path).read_bytes().rpartition(upright.astype(">i4").tobytes())
        Path(path).write_bytes(before + turned.astype(">i4").tobytes() + after)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.mts"])
def test_video_frames_have_their_own_times_in_any_order(name):
    ticks = [*range(20), 30, 45]
    write_video(
        name,
        [HALVES // 4 + 8 * index for index in range(22)],
        ticks,
        "libx264" if name != "a.avi" else "mpeg4",
        gop_size=5,
    )
    image = segment.read_image(Path(name).rename("clip"))
    assert (image.times, image.interval) == (pytest.approx(np.divide(ticks, 25)), None)
    for index in (17, 3, 21, 10, 0, 6):
        assert image.frame(index).pixels[0, 0, 0] == pytest.approx(5 + 8 * index, abs=3)


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), np.transpose),
        ((0, 1, -1, 0), lambda picture: np.rot90(picture, -1)),
    ],
)
def test_a_video_is_as_players_show_it(matrix, shown):
    picture = HALVES * (np.arange(48) < 16)
    write_video("a.mp4", [picture], matrix=matrix, sample_aspect_ratio=Fraction(2))
    found = segment.read_image("a.mp4").pixels[..., 0] > 110
    assert np.mean(found == shown(picture.repeat(2, axis=1) > 110)) > 0.98


@pytest.mark.parametrize(
    ("transfer", "signal"), [(16, (0.4137, 0.3335, 0.2588)), (18, (0.4648, 0.2948, 0.1827))]
)
def test_hdr_video_has_its_colours(transfer, signal):
    """The signals are those of sRGB (140, 70, 40) by BT.2100, with white at 203 cd/m²."""
    red, _, blue = signal
    luma = np.dot(signal, [0.2627, 0.678, 0.0593])
    stored = 64 + 876 * luma, 512 + 896 * (blue - luma) / 1.8814, 512 + 896 * (red - luma) / 1.4746
    tags = {"color_trc": transfer, "color_primaries": 9, "colorspace": 9, "color_range": 1}
    write_video(
        "a.mkv", [np.full((16, 16, 3), np.rint(stored))], None, "ffv1", "yuv444p10le", **tags
    )
    np.testing.assert_allclose(segment.read_image("a.mkv").pixels[8, 8], (140, 70, 40), atol=3)
