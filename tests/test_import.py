"""`segment import`: our own exports come back, and other programs' files read as theirs do."""

import base64
import io
import json
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
import roifile
import supervision
import tifffile
from pycocotools import mask as coco_masks

import segment
from segment.annotations import label_files
from segment.image import windows
from segment.learning.examples import UNMARKED
from segment.store.class_list import read_classes
from segment.teaching.lessons import lessons_of
from tests.pictures import same_regions
from tests.quick import without_dinov2

pytestmark = pytest.mark.usefixtures("scratch")

SIZE = (40, 56)
PIXELS = np.random.default_rng(0).integers(90, 120, (*SIZE, 3), np.uint8)
TRIANGLE = [[5.3, 4.1], [30.7, 9.6], [12.2, 33.8]]
NAMES = {1: "ring", 3: "a “quoted”, class", 7: "ring", 9: "no"}


def awkward_labels():
    """Holes, islands, single pixels, hairlines, many parts, touching corners and gaps."""
    labels = np.zeros(SIZE, np.int32)
    labels[2:20, 2:20], labels[6:16, 6:16], labels[9:12, 9:12] = 1, 0, 3
    labels[0, 55] = 4
    labels[25, 3] = labels[25, 30] = labels[39, 0:9] = labels[30:34, 50:56] = 7
    labels[22:30, 10:20] = 8
    labels[4:12, 30:38] = 9 * (np.indices((8, 8)).sum(axis=0) % 2)
    return labels


def picture(name, pixels=PIXELS, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(pixels).save(name, **options)


def turned_photo(name):
    """A JPEG that is stored on its side, and shows at `SIZE`."""
    exif = PIL.Image.Exif()
    exif[274] = 6
    picture(name, np.rot90(PIXELS), exif=exif)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")


def result_with(labels, image, names=NAMES, **options):
    """A saved result that has these labels, as if its label file was corrected elsewhere."""
    segment.ncut(image, 2, recipe="intensity", **options).save("first")
    tifffile.imwrite(next(Path("first").glob("*.labels.*")), labels, photometric="minisblack")
    result = segment.load(next(Path("first").glob("[!.]*.json")))
    for label, name in names.items():
        result = result.classify(label, name)
    return result


def imported(command, *arguments, name="a"):
    status, errors, _ = command("import", *arguments, "-o", "out")
    assert status == 0, errors
    return segment.load(f"out/{name}.json")


def names_of(result):
    """Each pixel's class, by name."""
    return np.vectorize(lambda label: result.classes.get(label, ""))(result.labels)


def coco(annotations, name="a.png", size=SIZE):
    rows = [
        {"id": at, "image_id": 5, "category_id": 18} | each for at, each in enumerate(annotations)
    ]
    return {
        "images": [{"id": 5, "file_name": name, "height": size[0], "width": size[1]}],
        "categories": [{"id": 18, "name": "dog"}, {"id": 1, "name": "person"}],
        "annotations": rows,
    }


@pytest.mark.parametrize("is_turned", [False, True])
def test_every_export_of_a_picture_comes_back(command, is_turned):
    (turned_photo if is_turned else picture)("photos/a.jpg")
    result = result_with(labels := awkward_labels(), "photos/a.jpg")
    result.save("results", export=["coco", "geojson", "rois", "masks", "cutouts"])
    for part in ("coco.json", "regions.geojson", "rois.zip", "masks", "cutouts", "labels.png"):
        back = imported(command, f"results/a.{part}")
        assert np.array_equal(back.labels, labels), part
        assert back.classes == (NAMES if "json" in part else {})
        shutil.rmtree("out")
    for kind in ("coco", "coco-polygons", "labelme", "yolo", "masks"):
        assert command("export", "results", "--as", kind, "-o", kind)[0] == 0
        back = imported(command, kind, *["--images", "photos"] * (kind == "masks"))
        assert np.array_equal(names_of(back), names_of(result)), kind
        if kind == "masks":
            assert np.array_equal(back.class_map(), segment.read_labels("masks/a.png")[0])
        else:  # YOLO holds no numbers, but keeps their order
            ranks = np.searchsorted(np.unique(labels), labels)
            assert np.array_equal(back.labels, ranks if kind == "yolo" else labels), kind
        shutil.rmtree("out")


@pytest.mark.parametrize(
    ("axes", "parts"),
    [
        ("ZYX", ["rois.zip", "masks", "labels.tif"]),
        ("TYX", ["coco.json", "regions.geojson", "rois.zip", "masks", "cutouts", "labels.tif"]),
    ],
)
def test_volumes_and_time_lapses_come_back(command, axes, parts):
    tifffile.imwrite("a.tif", np.stack([PIXELS[..., 0]] * 2), imagej=True, metadata={"axes": axes})
    labels = np.stack([awkward_labels(), np.roll(awkward_labels(), 3, axis=1)])
    exports = [part.split(".")[-2 if "." in part else 0] for part in parts[:-1]]
    exports = [name.replace("regions", "geojson") for name in exports]
    result_with(labels, "a.tif", {}).save("results", export=exports)
    for part in parts:
        assert np.array_equal(imported(command, f"results/a.{part}").labels, labels), part
        shutil.rmtree("out")


def test_an_image_in_tiles_is_imported_block_by_block(command, monkeypatch):
    monkeypatch.setitem(windows.BLOCKS, 2, (24, 24))
    monkeypatch.setattr(label_files, "MAX_PIXELS", 100)
    tifffile.imwrite("a.tif", PIXELS, tile=(16, 16))
    result_with(awkward_labels(), "a.tif").save("results", export=["geojson"])
    back = imported(command, "results/a.regions.geojson", "--tile", 32)
    assert back.record()["pieces"] == "tiles" and back.classes == NAMES
    assert np.array_equal(back.labels, awkward_labels())
    assert command("import", "out/a.labels.ome.zarr", "-o", "again")[0] == 0
    assert np.array_equal(segment.load("again/a.json").labels, awkward_labels())


def test_coco_is_read_as_pycocotools_reads_it(command, rng):
    images, annotations, expected = [], [], []
    for index in range(4):
        rings = [rng.uniform(-4, 58, 12).round(index).tolist() for _ in range(2)]
        code = coco_masks.merge(coco_masks.frPyObjects(rings, *SIZE))
        expected.append(mask := coco_masks.decode(code))
        changes = np.flatnonzero(np.diff(mask.T.ravel(), prepend=0, append=2))
        lengths = {"size": SIZE, "counts": np.diff(changes, prepend=0).tolist()}
        outline = [rings, rings, lengths, code | {"counts": code["counts"].decode()}][index]
        picture(f"set/val2017/{index}.png")
        images.append({"id": index, "file_name": f"{index}.png"})
        annotations.append({"image_id": index, "category_id": 18, "segmentation": outline})
    write("set/annotations/instances_val2017.json", coco(annotations) | {"images": images})
    assert command("import", "set/annotations/instances_val2017.json", "-o", "out")[0] == 0
    for index, mask in enumerate(expected):
        assert np.array_equal(segment.load(f"out/{index}.json").class_map(), 18 * mask)
    assert list(read_classes(Path("out"))) == ["dog", "person"]


def test_small_objects_lie_over_large_ones_and_crowds_beneath(command):
    picture("a.png")
    boxes = [{"bbox": [8, 8, 4, 4]}, {"bbox": [5, 5, 30, 30], "segmentation": []}]
    write("a.json", coco([*boxes, {"bbox": [0, 0, 7, 7], "iscrowd": 1, "category_id": 1}]))
    expected = np.zeros(SIZE, int)
    expected[:7, :7], expected[5:35, 5:35], expected[8:12, 8:12] = 3, 2, 1
    result = imported(command, "a.json")
    assert np.array_equal(result.labels, expected) and result.classes[3] == "person"


def test_a_crowd_teaches_no_object_and_is_exported_as_a_crowd(command):
    picture("a.png")
    write("a.json", coco([{"bbox": [0, 0, 20, 9], "iscrowd": 1}, {"bbox": [8, 2, 4, 4]}]))
    result = imported(command, "a.json")
    expected = np.zeros(SIZE, int)
    expected[:9, :20], expected[2:6, 8:12] = UNMARKED, 2
    (lesson,) = lessons_of([result._state], "objects")
    assert np.array_equal(lesson.example.labels, expected)
    assert command("export", "out", "--as", "coco", "-o", "again.json")[0] == 0
    written = json.loads(Path("again.json").read_text())["annotations"]
    assert {each["area"]: each["iscrowd"] for each in written} == {164: 1, 16: 0}


def test_a_hidden_crowd_leaves_its_number_free_for_an_object(command):
    picture("a.png")
    write("a.json", coco([{"bbox": [0, 0, 20, 9]}, {"bbox": [8, 2, 4, 4], "iscrowd": 1}]))
    result = imported(command, "a.json")
    assert result.n_segments == 1 and not result._state.selection.crowds


def test_annotations_made_without_the_exif_turn_are_turned(command):
    turned_photo("a.jpg")
    write("coco.json", coco([{"bbox": [0, 0, 4, 10]}], "a.jpg", SIZE[::-1]))
    stored = np.zeros(SIZE[::-1], np.uint8)
    stored[:10, :4] = 1
    assert np.array_equal(imported(command, "coco.json").labels, np.rot90(stored, -1))


def as_base64(pixels):
    PIL.Image.fromarray(pixels).save(buffer := io.BytesIO(), "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


def test_labelme_shapes_are_filled_as_labelme_fills_them(command):
    def shape(kind, label, points, **more):
        return {"shape_type": kind, "label": label, "points": points, "group_id": None} | more

    shapes = [
        shape("polygon", "cat", TRIANGLE, group_id=4),
        shape("rectangle", "cat", [[50.5, 12.5], [40.2, 3.9]], group_id=4),
        shape("circle", "ball", [[44.5, 30.2], [48.1, 33.0]]),
        shape("mask", "leaf", [[20, 30], [22, 32]], mask=as_base64(np.eye(3, dtype=bool))),
        shape("rectangle", "_background_", [[10, 10], [12, 12]]),
        shape("linestrip", "wire", TRIANGLE),
    ]
    write(
        "a.json", {"shapes": shapes, "imagePath": "..\\gone\\a.png", "imageData": as_base64(PIXELS)}
    )
    pen = PIL.ImageDraw.Draw(canvas := PIL.Image.new("L", SIZE[::-1]))
    pen.polygon(list(map(tuple, TRIANGLE)), 1, 1)
    pen.rectangle([40.2, 3.9, 50.5, 12.5], 1, 1)
    radius = np.hypot(3.6, 2.8)
    pen.ellipse([44.5 - radius, 30.2 - radius, 44.5 + radius, 30.2 + radius], 2, 2)
    pen.point([20, 30, 21, 31, 22, 32], 3)
    pen.rectangle([10, 10, 12, 12], 0, 0)
    status, errors, _ = command("import", "a.json", "-o", "out")
    assert status == 0 and "cover no area" in errors[0]
    result = segment.load("out/a.json")
    assert np.array_equal(result.labels, canvas) and np.array_equal(result.image.pixels, PIXELS)
    assert result.classes == {1: "cat", 2: "ball", 3: "leaf"}


@pytest.mark.parametrize("named", ["set", "set/data.yaml", "set/valid/labels"])
def test_yolo_is_read_as_supervision_reads_it(command, named):
    picture("set/valid/images/a.png")
    shares = " ".join(map(str, (np.array(TRIANGLE) / SIZE[::-1]).ravel()))
    write("set/valid/labels/a.txt", f"1 {shares}\n")
    write("set/data.yaml", "val: ../valid/images\nnames:\r  0: 'no'\n  1: cat\n")
    write("set/README.roboflow.txt", "Made in 2024")
    folders = "set/valid/images", "set/valid/labels", "set/data.yaml"
    (theirs,) = supervision.DetectionDataset.from_yolo(*folders, True).annotations.values()
    write("set/valid/labels/a.txt", f"1 {shares} 0.93\r\n\r\n0 0.875 0.5 0.25 0.2\r\n")
    result = imported(command, named, name="a" if "labels" in named else "valid/a")
    expected = theirs.mask[0].astype(int)
    expected[16:24, 42:56] = 2
    assert np.array_equal(result.labels, expected) and result.classes == {1: "cat", 2: "no"}


def test_imagej_rectangles_and_ovals(command):
    picture("a.png")
    corners = {"left": 4, "top": 6, "right": 24, "bottom": 16}
    rois = [
        roifile.ImagejRoi(roitype=roifile.ROI_TYPE.RECT, name="0011-0014", **corners),
        roifile.ImagejRoi(roitype=roifile.ROI_TYPE.OVAL, name="0011-0014-1", **corners),
    ]
    roifile.roiwrite("a_RoiSet.zip", rois)
    rows, columns = np.indices(SIZE) + 0.5
    expected = 2 * (np.hypot((columns - 14) / 10, (rows - 11) / 5) < 1)
    expected[6:16, 4:24] = np.maximum(expected[6:16, 4:24], 1)
    assert np.array_equal(imported(command, "a_RoiSet.zip").labels, expected)


def test_label_images_of_numbers_palettes_and_colours(command):
    numbers = np.zeros(SIZE, np.uint8)
    numbers[:10], numbers[20:30, :9], numbers[20:30, 30:] = 2, 5, 5
    colours = np.zeros((6, 3), np.uint8)
    colours[2], colours[5] = (70, 130, 180), (0, 200, 0)
    palette = PIL.Image.fromarray(numbers).convert("P")
    palette.putpalette(colours.tobytes())
    forms = [
        (PIL.Image.fromarray(numbers), "2 sky\n5 tree\n"),
        (palette, "My classes\n\nNotes;Name;ID\nnew, 2 of them;sky;2,0\n;tree;5\n"),
        (palette, "background\nroad\nsky\ncar\nbus\ntree\n"),
        (PIL.Image.fromarray(colours[numbers]), "id,name,r,g,b\n2,sky,70,130,180\n5,tree,0,200,0"),
    ]
    picture("set/images/town/a.jpg")
    Path("set/labels/town").mkdir(parents=True)
    for labels, listed in forms:
        labels.save("set/labels/town/a.png")
        write("set/classes.txt", listed)
        result = imported(command, "set", name="town/a")
        assert np.array_equal(result.class_map(), numbers)
        assert result.classes == {2: "sky", 5: "tree"}
        shutil.rmtree("out")
    parts = imported(command, "set/labels", "--task", "objects", name="town/a")
    assert sorted(parts.classes.values()) == ["sky", "tree", "tree"]


def test_instances_keep_their_numbers_and_a_mask_can_be_parted(command):
    dots = np.zeros(SIZE, np.uint16)
    dots[5:9, 2:54] = (np.arange(52) // 4 % 2) * (np.arange(52) // 4 + 300)
    picture("a.png")
    picture("a_label.png", dots)
    result = imported(command, ".")
    assert np.array_equal(result.labels, dots) and not result.classes
    picture("a_label.png", dots > 0)
    assert imported(command, ".").n_segments == 1
    assert same_regions(imported(command, ".", "--task", "objects").labels, dots)


def test_a_mask_for_each_object_and_pictures_that_are_no_labels(command):
    picture("set/a/images/a.png")
    assert "only pictures" in command("import", "set")[1][0]
    labels = awkward_labels()
    for label in np.unique(labels)[1:]:
        picture(f"set/a/masks/{label}f0.png", labels == label)
    assert same_regions(imported(command, "set", name="a/a").labels, labels)


def test_a_batch_spares_an_import_and_an_import_spares_edits(command):
    picture("a.png")
    write("coco.json", coco([{"bbox": [5, 5, 9, 9]}]))
    assert command("a.png", "-o", "out", "-k", 2)[0] == 0
    assert imported(command, "coco.json").classes == {1: "dog"}
    write("coco.json", coco([{"bbox": [5, 5, 9, 9]}, {"bbox": [20, 20, 9, 9]}]))
    labels = imported(command, "coco.json").labels
    assert labels.max() == 2 and len(list(Path("out").glob("a*.json"))) == 1

    assert command("a.png", "-o", "out", "-k", 2, "--force")[0] == 0
    assert np.array_equal(segment.load("out/a.json").labels, labels)
    segment.load("out/a.json").split(1).remove(2).save()
    edited = segment.load("out/a.json").labels
    assert "1 there already" in command("import", "coco.json", "-o", "out")[2]
    write("coco.json", coco([{"bbox": [1, 1, 3, 3]}]))
    assert "a.json has edits" in command("import", "coco.json", "-o", "out")[1][-1]
    assert np.array_equal(segment.load("out/a.json").labels, edited)
    assert np.array_equal(segment.load("out/a.json").undo().undo().labels, labels)


def test_images_are_found_by_their_folders_or_not_at_all(command):
    for name in ("photos/x/a.png", "photos/y/a.png"):
        picture(name)
    write("notes/coco.json", coco([{"bbox": [5, 5, 9, 9]}], "y\\a.png"))
    assert "with --images" in command("import", "notes")[1][0]
    result = imported(command, "notes", "--images", "photos", name="y/a")
    assert result.record()["source_from_here"] == "photos/y/a.png"
    for name, cause in (("a.png", "could be"), ("z/a.png", "is not in")):
        write("notes/coco.json", coco([], name))
        status, errors, _ = command("import", "notes", "--images", "photos")
        assert status == 1 and cause in errors[0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '{"images": [], "annotations": [', "not valid JSON at line 1"),
        ("a.json", {"hello": 1}, "no annotations as COCO"),
        ("a.json", coco([], size=(80, 112)), "are for 80×112 pixels, but the image is 40×56"),
        ("a.json", coco([{"segmentation": [[1, 2, 3]]}]), "annotation 0 is not a list of x and y"),
        ("a.json", coco([{"segmentation": {"counts": "0"}}]), "do not fill its image"),
        ("a.json", coco([{"segmentation": [[0, 0, 9, 9, 1e11, 0]]}]), "lies far outside"),
        ("a.json", coco([{"bbox": [1, 1, 2, 2], "category_id": 3}]), "category 3, which is not"),
        ("a.json", coco([{"bbox": [1, 1, 2, 2], "image_id": 6}]), "image 6, which is not"),
        ("a.json", coco([{"segments_info": []}]), "panoptic"),
        ("a.json", {"shapes": [{"label": "x"}]}, "shape 1 lacks 'points'"),
        ("a.txt", "0 0.5 0.5 0.1 0.1\n0 20 20 5 5", "line 2 is not in shares"),
        ("a.txt", "cat 0.5 0.5 0.1 0.1", "line 1 has “cat”"),
        ("a.txt", "2 0.5 0.5 0.1 0.1", "class 2, which classes.txt lacks"),
    ],
)
def test_a_bad_file_gets_its_cause(command, name, content, cause):
    picture("a.png")
    write("classes.txt", "cat\ndog\n")
    write(name, content)
    status, errors, _ = command("import", name, "-o", "out")
    assert status == 1 and len(errors) == 1 and cause in errors[0] and name in errors[0]
    assert not Path("out").exists()


def test_one_bad_file_stops_no_other_and_two_formats_need_a_choice(command):
    for name in "ab":
        picture(f"set/{name}.png")
    write("set/a.json", {"shapes": [{"label": "cat", "points": TRIANGLE}], "imagePath": "a.png"})
    write("set/b.json", '{"shapes": [')
    status, errors, out = command("import", "set", "-o", "out")
    assert status == 1 and "b.json: not valid JSON" in errors[0] and "1 failed" in out
    assert segment.load("out/a.json").classes == {1: "cat"}
    write("set/b.json", coco([], "b.png"))
    assert "choose with --format" in command("import", "set")[1][0]
    assert imported(command, "set", "--format", "coco", name="b").n_segments == 0


def test_what_is_imported_is_learned_from_and_stays(command, monkeypatch):
    without_dinov2(monkeypatch)
    halves = np.repeat(np.uint8([[[200, 40, 40], [40, 60, 200]]]), 28, axis=1).repeat(40, axis=0)
    picture("a.png", halves)
    write(
        "coco.json", coco([{"bbox": [2, 2, 20, 30]}, {"bbox": [34, 2, 20, 30], "category_id": 1}])
    )
    labels = imported(command, "coco.json").labels
    assert command("learn", "out", "--task", "classes", "-o", "model")[0] == 0
    assert np.array_equal(segment.load("out/a.json").labels, labels)
    found = segment.ncut(halves[:, ::-1], model="model").class_map()
    assert (found[:, :24] == 1).all() and (found[:, 32:] == 18).all()
