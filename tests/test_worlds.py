"""Labels lie where their image does, as each field's own library reads them."""

import gzip
import json
import sys
from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
import rasterio
import rasterio.features
import rasterio.warp
import shapely
from pydicom import uid

import segment
from tests.pictures import DISC, field, photographed, same_regions

pytestmark = pytest.mark.usefixtures("scratch")

BOX = np.pad(np.ones((3, 8, 12), np.int16), ((1, 2), (5, 7), (3, 9)))
TILTED = np.array([[0, -0.8, 0, 12], [0.6, 0, -1.6, -7], [0.8 * 1.0, 0, 1.2, 30], [0, 0, 0, 1]])


def write_geotiff(crs="EPSG:32633", turn=0, **options):
    grid = rasterio.Affine(30, 0, 500_000, 0, -30, 4_000_000) * rasterio.Affine.rotation(turn)
    ring = DISC & ~np.pad(np.ones((10, 10), bool), ((43, 43), (55, 63)))
    with rasterio.open("a.tif", "w", "GTiff", 128, 96, 5, crs, grid, "uint16", **options) as file:
        file.write(np.uint16([ring * 900 + 50] * 5))
    return grid


@pytest.mark.parametrize("crs", ["EPSG:32633", "+proj=laea +lat_0=12 +lon_0=9 +datum=WGS84"])
@pytest.mark.parametrize("turn", [0, 25])
def test_a_geotiff_gives_labels_on_its_grid_and_polygons_on_earth(crs, turn, command):
    grid = write_geotiff(crs, turn)
    assert command("a.tif", "-k", 3, "--export", "geojson,csv")[:2] == (0, [])
    with rasterio.open("a.tif") as image, rasterio.open("segmented/a.labels.tif") as file:
        assert (file.crs, file.transform) == (image.crs, image.transform)
        labels = file.read(1)
    features = json.loads(Path("segmented/a.regions.geojson").read_text())["features"]
    shapes = [
        (
            rasterio.warp.transform_geom("EPSG:4326", crs, each["geometry"]),
            each["properties"]["label"],
        )
        for each in features
    ]
    assert np.array_equal(rasterio.features.rasterize(shapes, labels.shape, transform=grid), labels)
    assert all(shapely.geometry.shape(each["geometry"]).exterior.is_ccw for each in features)
    assert segment.load("segmented/a.json").regions()["area_m2"][2] == pytest.approx(100 * 900)


def test_gdals_own_mask_is_masked_out():
    write_geotiff()
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open("a.tif", "r+") as file:
        file.write_mask(DISC)
        file.build_overviews([2])
    with rasterio.open(segment.ncut("a.tif", 2).save()[1]) as file:
        assert np.array_equal(file.read_masks(1) > 0, DISC)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_nifti_keeps_its_affine_and_nothing_else(name, command):
    scan = nibabel.Nifti1Image(BOX.T * 500, TILTED)
    scan.header["descrip"] = b"Jane Doe"
    nibabel.save(scan, name)
    assert command(".", "-k", 2)[:2] == (0, [])
    labels = nibabel.load("segmented/a.labels.nii.gz")
    np.testing.assert_allclose(labels.affine, TILTED, atol=1e-5)
    assert np.array_equal(labels.get_fdata(), BOX.T + 1)
    assert np.array_equal(segment.read_labels("segmented/a.labels.nii.gz")[0], BOX + 1)
    assert b"Jane" not in gzip.decompress(Path("segmented/a.labels.nii.gz").read_bytes())
    assert "up to date" in command(".", "-k", 2)[2]
    assert segment.load("segmented/a.json").image.spacing == pytest.approx((2, 0.8, 1))

    nibabel.save(nibabel.Nifti1Image(BOX.T, np.eye(4)), "mask.nii")
    assert "different grids" in command(name, "--mask", "mask.nii")[1][0]
    Path(name).write_bytes(Path(name).read_bytes()[:-40])
    assert command(name)[0] == 1


def test_a_nifti_with_time_is_a_time_lapse_unless_a_time_point_is_chosen():
    nibabel.save(nibabel.Nifti1Image(np.stack([BOX.T * 0, BOX.T], -1), TILTED), "a.nii")
    assert segment.ncut("a.nii", 2).labels.shape == (2, *BOX.shape)
    labels = nibabel.load(segment.ncut("a.nii", 2, time=1).save()[0])
    np.testing.assert_allclose(labels.affine, TILTED, atol=1e-5)
    assert np.array_equal(labels.get_fdata(), BOX.T + 1)


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr"])
def test_nrrd_keeps_its_geometry(name, command):
    header = {
        "space": "left-posterior-superior",
        "space directions": TILTED[:3, :3].T,
        "space origin": TILTED[:3, 3],
    }
    nrrd.write(name, BOX.T, header | {"patient": "Jane Doe"})
    assert command(".", "-k", 2)[:2] == (0, [])
    labels, found = nrrd.read("segmented/a.labels.nrrd")
    assert np.array_equal(labels, BOX.T + 1)
    assert "patient" not in found
    for key in ("space directions", "space origin"):
        np.testing.assert_allclose(found[key], header[key], atol=1e-9)
    assert "up to date" in command(".", "-k", 2)[2]


def write_dicom(folder, slices=range(6), series=1):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for index in slices:
        scan = pydicom.Dataset()
        scan.SOPClassUID, scan.SOPInstanceUID = uid.CTImageStorage, f"1.2.{series}.{index + 1}"
        scan.PatientName, scan.PatientID, scan.Modality = "Doe^Jane", "SECRET7", "CT"
        scan.StudyInstanceUID, scan.SeriesInstanceUID = "1.2", f"1.2.{series}"
        scan.ImagePositionPatient, scan.PixelSpacing = [10, 20, 3 * index], [0.5, 0.25]
        scan.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        scan.RescaleIntercept, scan.RescaleSlope = -1000, 1
        scan.set_pixel_data(BOX[index] * 500, "MONOCHROME2", 16, generate_instance_uid=False)
        scan.save_as(Path(folder, f"IM{series}{(index * 5) % 7}"), enforce_file_format=True)


def test_a_dicom_series_is_one_image_and_no_patient_field_leaves_it(command):
    write_dicom("in/scan")
    assert command("in", "-k", 2, "--export", "csv,rois")[:2] == (0, [])
    labels = nibabel.load("segmented/scan.labels.nii.gz")
    assert np.array_equal(labels.get_fdata(), BOX.T + 1)
    expected = [[-0.25, 0, 0, -10], [0, -0.5, 0, -20], [0, 0, 3, 0], [0, 0, 0, 1]]
    np.testing.assert_allclose(labels.affine, expected, atol=1e-6)
    with np.load("segmented/scan.state.npz") as arrays:
        stored = [array.tobytes() for array in arrays.values()]
    stored += [path.read_bytes() for path in Path("segmented").iterdir()]
    stored += [gzip.decompress(Path("segmented/scan.labels.nii.gz").read_bytes())]
    assert not any(word in content for content in stored for word in (b"Jane", b"SECRET"))
    assert "up to date" in command("in/scan", "-k", 2, "--export", "csv,rois")[2]

    one = segment.ncut("in/scan/IM13", 2)
    assert (one.recipe.name, one.image.pixels.max()) == ("photo", -500)
    assert nibabel.load(one.save()[1]).affine[2, 3] == 6


def test_dicom_folders_that_are_not_one_whole_series(command):
    write_dicom("gap", [0, 1, 2, 4, 5])
    assert "not evenly spaced" in command("gap")[1][0]
    write_dicom("two")
    write_dicom("two", range(3), series=2)
    assert "2 DICOM series; choose one with --series" in command("two")[1][0]
    assert same_regions(segment.ncut("two", 2, series=1).labels, BOX[:3])
    for series in (1, 2):
        write_dicom("single", [2], series)
    assert "2 done" in command("single", "-k", 2)[1][-1]


def test_without_its_extra_a_format_gets_one_line(command, monkeypatch):
    write_dicom("scan")
    write_geotiff()
    for module in ("pydicom", "rasterio"):
        monkeypatch.setitem(sys.modules, module, None)
    assert command("a.tif")[:2] == (0, [])
    assert "sizes have no unit" in command("a.tif", "--export", "csv")[1][0]
    for arguments, extra in ((["scan"], "medical"), (["a.tif", "--export", "geojson"], "geo")):
        status, errors, _ = command(*arguments)
        assert (status, len(errors)) == (1, 1)
        assert f'".[{extra}]"' in errors[0]


def test_a_scan_keeps_its_regions_though_it_looks_like_a_field():
    voxels = photographed(field((40, 70, 70), 12))
    nibabel.save(nibabel.Nifti1Image(voxels.T.astype(np.float32), np.eye(4)), "scan.nii")
    assert segment.ncut(voxels, channel_axis=None).recipe.name == "objects"
    assert segment.ncut("scan.nii").recipe.name == "intensity"
