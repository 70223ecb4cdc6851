"""Each export is read back by its own community's library."""

import json
from pathlib import Path

import numpy as np
import pandas
import PIL.Image
import PIL.ImageDraw
import pytest
import rasterio.features
import roifile
import shapely
import supervision
from pycocotools.coco import COCO
from scipy import ndimage
from skimage.measure import regionprops

import segment
from segment.export.outlines import polygons, through_pixels
from segment.export.split import Split
from tests.pictures import discs, field, iou, photographed, quadrants, sample

pytestmark = pytest.mark.usefixtures("scratch")


def filled(rings, shape):
    canvas = PIL.Image.new("1", shape[::-1])
    for ring in rings:
        points = [tuple(point) for point in ring]
        PIL.ImageDraw.Draw(canvas).polygon(points * (1 + (len(points) < 2)), 1, 1)
    return np.asarray(canvas)


@pytest.mark.parametrize("seed", range(12))
def test_outlines_of_random_shapes_are_exact_and_valid(seed):
    rng = np.random.default_rng(seed)
    inside = ndimage.gaussian_filter(rng.normal(size=(30, 40)), seed % 3 * 0.6) > -0.1
    shape = shapely.MultiPolygon([(rings[0], rings[1:]) for rings in polygons(inside)])
    assert shape.is_valid
    assert shape.area == inside.sum()
    assert np.array_equal(rasterio.features.rasterize([shape], inside.shape), inside)
    assert np.array_equal(filled(through_pixels(inside), inside.shape), inside)


def test_geojson_and_rois_give_the_labels_back(coffee):
    result = coffee.recut(30).merge(29, 30)
    result.save(export=["geojson", "rois"])
    features = json.loads(Path("segmented/image.regions.geojson").read_text())["features"]
    shapes = [(each["geometry"], each["properties"]["label"]) for each in features]
    assert np.array_equal(rasterio.features.rasterize(shapes, result.labels.shape), result.labels)
    rois = roifile.roiread("segmented/image.rois.zip")
    assert {roi.composite for roi in rois} == {False, True}
    for roi, name in zip(rois, range(1, 30), strict=True):
        rings = map(shapely.Polygon, roi.coordinates(multi=True))
        drawn = sum(rasterio.features.rasterize([ring], result.labels.shape) for ring in rings)
        assert np.array_equal(drawn % 2, result.labels == int(roi.name))
        assert roi.name == str(name)


def test_a_volumes_rois_name_their_slices():
    volume = np.pad(np.ones((2, 5, 6)), ((3, 1), (4, 4), (4, 4)))
    segment.ncut(volume, 2, channel_axis=None).remove(1).save(export="rois")
    found = [
        (roi.name, roi.position, roi.left) for roi in roifile.roiread("segmented/image.rois.zip")
    ]
    assert found == [("2-4", 4, 4), ("2-5", 5, 4)]


def test_the_table_is_scikit_images_in_pixels_and_in_the_files_unit():
    photo = sample("coffee", 4)
    result = segment.ncut(segment.read_image(photo, spacing=(0.5, 0.5), unit="µm"), 5)
    table = pandas.DataFrame(result.regions())
    pandas.testing.assert_frame_equal(
        pandas.read_csv(result.save(export="csv")[2]), table, rtol=1e-6, check_dtype=False
    )
    for suffix, spacing in (("", 1), ("_um", 0.5)):
        for region, row in zip(
            regionprops(result.labels, photo, spacing=spacing),
            table.to_dict("records"),
            strict=True,
        ):
            assert row[f"area{suffix and '_um2'}"] == region.area
            assert row["std_green"] == pytest.approx(region.intensity_std[1])
            assert row[f"equivalent_diameter{suffix}"] == pytest.approx(
                region.equivalent_diameter_area
            )
            for name in ("perimeter", "axis_major_length", "axis_minor_length"):
                assert row[name + suffix] == pytest.approx(region[name])


@pytest.mark.parametrize("spacing", [(2, 1), (2, 0.5, 0.5)])
def test_a_ball_at_unequal_spacing_measures_as_a_ball(spacing):
    axes = len(spacing)
    places = np.moveaxis(np.indices([int(60 / step) for step in spacing]), 0, -1) * spacing
    ball = np.linalg.norm(places - 30, axis=-1) < 22.2
    image = segment.read_image(ball, channel_axis=None, spacing=spacing, unit="nm", mask=ball)
    row = {name: values[0] for name, values in segment.ncut(image, 1).regions().items()}
    for name in ("equivalent_diameter", "axis_major_length", "axis_minor_length"):
        assert row[f"{name}_nm"] == pytest.approx(44.4, rel=0.03)
    outline = row["perimeter_nm"] if axes == 2 else row["surface_nm2"]
    assert outline == pytest.approx(np.pi * 44.4 ** (axes - 1), rel=0.05)


@pytest.fixture
def results(command, picture_file):
    """The true labels of a folder of results, one edited and one corrected by hand."""
    turned = PIL.Image.Exif()
    turned[274] = 6
    picture_file("in/a/f.png", sample("coffee", 3))
    picture_file("in/b/f.png", np.uint8(discs(64, 5) * 100))
    picture_file("in/b/f.jpg", sample("chelsea", 3), exif=turned)
    picture_file("in/g.tif", np.uint16(quadrants() * 900))
    assert command("in", "-k", 4, "--export", "coco")[0] == 0
    names = [
        json.loads(path.read_text())["images"][0]["file_name"]
        for path in Path().rglob("*.coco.json")
    ]
    assert sorted(names) == ["a/f.png", "b/f.jpg", "b/f.png", "g.tif"]
    segment.load("segmented/a/f.json").merge(1, 2).save()
    PIL.Image.fromarray(np.uint8(discs(64, 9))).save("segmented/g.labels.png")
    bases = {"a/f.png": "a/f", "b/f.png": "b/f.jpg", "b/f.png.png": "b/f.png", "g.png": "g"}
    return {
        name: segment.read_labels(f"segmented/{base}.labels.png")[0] for name, base in bases.items()
    }


def masks_of(labels):
    return [labels == name for name in np.unique(labels[labels > 0])]


def test_a_coco_data_set(results, command):
    assert command("export", "segmented", "--as", "coco", "-o", "set")[:2] == (0, [])
    coco = COCO("set/annotations.json")
    assert len(coco.anns) == sum(len(masks_of(labels)) for labels in results.values())
    assert {image["file_name"] for image in coco.imgs.values()} == set(results)
    for number, image in coco.imgs.items():
        assert PIL.Image.open(f"set/images/{image['file_name']}").size == (
            image["width"],
            image["height"],
        )
        found = [coco.annToMask(each) for each in coco.imgToAnns[number]]
        assert np.array_equal(found, masks_of(results[image["file_name"]]))


def test_a_yolo_data_set(results, command):
    assert command("export", "segmented", "--as", "yolo", "-o", "set")[:2] == (0, [])
    seen = 0
    for folder in ("a", "b", ""):
        data = supervision.DetectionDataset.from_yolo(
            f"set/images/{folder}", f"set/labels/{folder}", "set/data.yaml", force_masks=True
        )
        for path, _, found in data:
            expected = masks_of(results[Path(path).relative_to("set/images").as_posix()])
            assert min(iou(*pair) for pair in zip(found.mask, expected, strict=True)) >= 0.97
            seen += 1
    assert seen == len(results)


def test_a_labelme_data_set(results, command):
    assert command("export", "segmented", "--as", "labelme", "-o", "set")[:2] == (0, [])
    for name, labels in results.items():
        content = json.loads(Path("set", name).with_suffix(".json").read_text())
        assert Path("set", name).with_name(content["imagePath"]).exists()
        for label in np.unique(labels[labels > 0]):
            rings = [shape["points"] for shape in content["shapes"] if shape["group_id"] == label]
            assert iou(filled(rings, labels.shape), labels == label) >= 0.99


def test_an_export_replaces_only_its_own_files(command, picture_file):
    for name in "ab":
        command(picture_file(f"{name}.png"), "-k", "2,4")
    arguments = ("export", "segmented", "--as", "yolo", "-o", "set")
    assert "of 2 results for its image" in command(*arguments)[1][0]
    for path in Path("segmented").glob("b.*"):
        path.unlink()
    assert command(*arguments)[0] == 0
    assert [path.name for path in Path("set/labels").iterdir()] == ["a.txt"]
    for path, again in (
        ("set/labels/a.txt", arguments),
        ("mine.json", (*arguments[:3], "coco", "-o", "mine.json")),
    ):
        Path(path).write_text("mine")
        status, errors, _ = command(*again)
        assert (status, Path(path).read_text()) == (1, "mine")
        assert "not ours, or has been changed" in errors[-1]


def test_coco_polygons_fill_the_very_pixels(results, command):
    assert command("export", "segmented", "--as", "coco-polygons", "-o", "set")[:2] == (0, [])
    coco = COCO("set/annotations.json")
    for number, image in coco.imgs.items():
        assert all(isinstance(each["segmentation"], list) for each in coco.imgToAnns[number])
        found = [coco.annToMask(each) for each in coco.imgToAnns[number]]
        assert np.array_equal(found, masks_of(results[image["file_name"]]))


def test_yolo_is_split_and_its_labels_lie_where_ultralytics_looks(command, picture_file):
    for name in ("images/a", "images_/a", "x/images/b", "c", "d/e"):
        path = picture_file(f"in/{name}.png")
        segment.ncut(path, 2, recipe="intensity").save("segmented", name=name)

    def split(*options):
        assert command("export", "segmented", "--as", "yolo", "-o", "set", *options)[0] == 0
        return [Path("set", name).read_text().split() for name in ("train.txt", "val.txt")]

    train, val = split()
    assert (len(train), len(val), len({*train, *val})) == (4, 1, 5)
    assert "train: train.txt\nval: val.txt\n" in Path("set/data.yaml").read_text()
    for name in (*train, *val):
        before, _, after = name.rpartition("/images/")
        assert Path("set", name).is_file()
        assert Path("set", before, "labels", after).with_suffix(".txt").is_file()
    assert split() == [train, val] != split("--seed", 1)
    assert list(map(len, split("--val", 0.4))) == [3, 2]


def test_a_split_keeps_the_frames_of_a_video_together():
    frames = {f"{video}/{frame}": video for video in "ab" for frame in range(5)}
    assert [{name[0] for name in side} for side in Split().of(frames)] in (
        [{"a"}, {"b"}],
        [{"b"}, {"a"}],
    )
    assert Split().of(dict.fromkeys("01234", "a")) == (list("0123"), ["4"])


@pytest.mark.parametrize(
    ("recipe", "role"), [("objects", "detection"), ("intensity", "annotation")]
)
def test_counted_objects_are_detections_for_qupath(recipe, role, tmp_path):
    segment.ncut(photographed(field((80, 80), 16)), recipe=recipe).save(tmp_path, export="geojson")
    features = json.loads((tmp_path / "image.regions.geojson").read_text())["features"]
    assert {each["properties"]["objectType"] for each in features} == {role}
