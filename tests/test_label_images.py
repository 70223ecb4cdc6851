"""Label images and their lists of classes, as people save them."""

from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile

import segment
from segment.learning.class_lists import ListedClass, class_list_near
from segment.learning.label_images import ClassNumbering, read_objects
from segment.learning.labelled_images import Pair, lessons_from
from tests.pictures import same_regions
from tests.scenes import nuclei, scene

pytestmark = [
    pytest.mark.filterwarnings("error::segment.SegmentWarning"),
    pytest.mark.usefixtures("scratch"),
]

FIRST = np.zeros((40, 60), np.uint8)
FIRST[4:16, 4:30], FIRST[22:36, 10:28], FIRST[8:34, 38:54] = 1, 2, 3
TRUTHS = [FIRST, np.where(FIRST == 1, 0, FIRST)]  # of which the second lacks a class
COLOURS = np.array([[0, 0, 0], [0, 0, 200], [0, 180, 0], [220, 0, 0]], np.uint8)
NAMES = {1: "water", 2: "tall tree", 3: "zone 2"}


def palette(truth, order=(0, 1, 2, 3)):
    picture = PIL.Image.fromarray(np.argsort(order).astype(np.uint8)[truth])
    picture.putpalette(COLOURS[list(order)].tobytes())
    return picture


def read_set(pictures, listed=(), suffix="png", **options):
    paths = [Path(f"{index}.{suffix}") for index in range(len(pictures))]
    for path, picture in zip(paths, pictures, strict=True):
        (picture if hasattr(picture, "save") else PIL.Image.fromarray(picture)).save(path)
    numbering = ClassNumbering.of(paths, listed, **options)
    return dict(numbering.names), [numbering.read(path) for path in paths]


@pytest.mark.parametrize(
    "form",
    [
        lambda truth: truth,
        lambda truth: truth.astype(np.uint16),
        lambda truth: np.dstack([truth] * 3),
        lambda truth: COLOURS[truth],
        lambda truth: np.dstack(
            [np.where(truth[..., None], COLOURS[truth], 255), 255 * truth.clip(0, 1)]
        ),
        palette,
        lambda truth: palette(truth, (0, 1, 2, 3) if 1 in truth else (3, 0, 2, 1)),
    ],
    ids=["grey", "16 bits", "grey as RGB", "colours", "layer", "palette", "own palettes"],
)
def test_a_set_has_one_numbering(form):
    names, found = read_set(list(map(form, TRUTHS)))
    assert list(names) == [1, 2, 3] and np.array_equal(found, TRUTHS)


@pytest.mark.parametrize(
    "form, suffix",
    [
        (lambda mask: mask, "png"),
        *((lambda mask: mask * np.uint8(255), each) for each in ("png", "jpg")),
    ],
)
def test_a_mask_has_a_background(form, suffix):
    names, found = read_set([form(truth > 0) for truth in TRUTHS], suffix=suffix)
    assert len(names) == 2 and names[0] == "background"
    assert np.array_equal(np.greater(found, 0), np.greater(TRUTHS, 0))


def test_void_and_no_data_are_unmarked():
    with pytest.warns(segment.SegmentWarning, match="255"):
        names, found = read_set([np.where(FIRST == 3, 255, FIRST)])
    assert list(names) == [1, 2] and np.array_equal(found[0], FIRST % 3)
    tifffile.imwrite("a.tif", np.where(FIRST == 3, np.nan, FIRST).astype(np.float32))
    numbering = ClassNumbering.of(["a.tif"], background=True)
    assert np.array_equal(numbering.places("a.tif"), (FIRST + 1) % 4)


def test_strokes_on_a_white_canvas_or_on_the_image():
    image, truth = scene(0)
    strokes = np.zeros_like(truth)
    strokes[2:5, 5:35], strokes[50:53, 5:35] = 1, 3
    with pytest.warns(segment.SegmentWarning, match="white"):
        found = read_set([np.where(strokes[..., None], COLOURS[strokes], 255)])[1][0]
    assert same_regions(found, strokes) and not found[strokes == 0].any()
    painted = np.where(strokes[..., None], COLOURS[strokes], image)
    (lesson,) = lessons_from([Pair(segment.read_image(image), painted, "a")], "classes")
    assert np.array_equal(lesson.example.labels, found)


def test_lossy_colours_are_refused():
    with pytest.raises(segment.InputError, match="lossy"):
        read_set([COLOURS[FIRST]], suffix="jpg")


@pytest.mark.parametrize(
    "name, text",
    [
        ("classes.txt", "1 water\n2 tall tree\n3 zone 2\n"),
        ("classes.txt", "water\r\ntall tree\r\n\r\nzone 2"),
        ("class_names.txt", "\ufeffunlabelled\nwater\ntall tree\nzone 2\n"),
        ("classes.csv", 'Land cover;\nid;name\n3;"zone 2"\n1;water\n2;tall tree\n;\n'),
        ("classes.csv", "Class_Name,Note,Value\nwater,5,1.0\ntall tree,,2.0\nzone 2,x,3.0\n"),
        ("classes.csv", "name,id\nwater,1\ntall tree,2\nzone 2,3\n"),
        ("a.ctbl", "# Slicer\n1 water 0 0 200 255\n2 tall tree 0 180 0 255\n3 zone 2 220 0 0 255"),
        (
            "labels.txt",
            '1 0 0 9 1 1 1 "water"\n2 0 9 0 1 1 1 "tall tree"\n3 9 0 0 0.5 1 1 "zone 2"',
        ),
        ("classes.json", '{"3": "zone 2", "1": "water", "2": "tall tree"}'),
        ("classes.csv", "name,value\nwater,1\ntall tree,2\nzone 2,3\nTotal,6\n"),
        ("dataset.json", '{"name": "x", "labels": {"water": 1, "tall tree": 2, "zone 2": 3}}'),
    ],
)
def test_a_list_names_numbers(name, text):
    Path("labels").mkdir()
    Path(name).write_text(text, "utf-8")
    names, found = read_set(TRUTHS, class_list_near(Path("labels")))
    assert names == NAMES and np.array_equal(found, TRUTHS)


@pytest.mark.parametrize(
    "name, text",
    [
        ("label_colors.txt", "220 0 0\tzone 2\n0 0 0\tVoid\n0 180 0\ttall tree\n0 0 200\twater\n"),
        ("class_dict.csv", "name,r,g,b\nzone 2,220,0,0\ntall tree,0,180,0\nwater,0,0,200\n"),
        ("classes.csv", "A\nB\nb;g;r;name\n0;0;220;zone 2\n0;180;0;tall tree\n200;0;0;water\n"),
        ("labelmap.txt", "# label:rgb\nzone 2:220,0,0::\ntall tree:0,180,0::\nwater:0,0,200::\n"),
        (
            "classes.json",
            '{"classes": [{"title": "zone 2", "color": "#DC0000"}, '
            '{"title": "tall tree", "color": "#00B400"}, {"title": "water", "color": "#0000C8"}]}',
        ),
    ],
)
def test_a_list_names_and_orders_colours(name, text):
    Path(name).write_text(text)
    names, found = read_set([COLOURS[each] for each in TRUTHS], class_list_near(Path()))
    assert names == {4 - number: name for number, name in NAMES.items()}
    assert np.array_equal(found, (4 - np.array(TRUTHS)) % 4)


@pytest.mark.parametrize("text", ["id,name\n1,a\nn/a,b", "1 a\nb\n3 c", "1 a\n1 b"])
def test_an_uneven_list_is_refused(text):
    Path("classes.txt").write_text(text)
    with pytest.raises(segment.InputError, match=r"classes\.txt"):
        class_list_near(Path())


def test_bare_names_are_paired_or_refused():
    def listed(*names):
        return list(map(ListedClass, names))

    assert read_set([FIRST], listed("_background_", "a", "b", "c"))[0] == dict(
        enumerate(["background", "a", "b", "c"])
    )
    assert read_set([FIRST * 80], listed("a", "b", "c"))[0] == {80: "a", 160: "b", 240: "c"}
    with pytest.warns(segment.SegmentWarning, match="counted from 0"):
        assert read_set([FIRST], listed("a", "b", "c", "d"))[0] == dict(enumerate("abcd"))
    with pytest.raises(segment.InputError, match="the number 3, but their list has 2"):
        read_set([FIRST], listed("a", "b"))


@pytest.mark.parametrize(
    "form", [lambda truth: truth, lambda truth: truth > 0, COLOURS.__getitem__]
)
def test_objects_are_connected_parts(form):
    found = read_objects(form(FIRST), segment.read_image(FIRST))
    assert same_regions(found, FIRST) and np.array_equal(found > 0, FIRST > 0)


def test_a_part_that_has_no_labels_but_has_objects_is_unmarked():
    image = segment.read_image(nuclei(0)[0])
    labels = segment.ncut(image, recipe="objects").labels.copy()
    labels[:, 60:] = 0
    with pytest.warns(segment.SegmentWarning, match="labelled in part"):
        (lesson,) = lessons_from([Pair(image, labels, "a")], "objects")
    assert np.all(lesson.example.labels[:, 60:] == -1)
    assert np.array_equal(lesson.example.labels > 0, labels > 0)

    blank = np.where(np.arange(150)[:, None] < 60, image.pixels, 235).astype(np.uint8)
    (lesson,) = lessons_from([Pair(segment.read_image(blank), labels, "a")], "objects")
    assert lesson.example.labels.min() == 0
