"""`segment export --as masks`, and the numbers of classes."""

import json
from pathlib import Path

import numpy as np
import PIL.Image

import segment
from tests.pictures import quadrants

PICTURE = (quadrants() * 80).astype(np.uint8)


def exported(command, name="a.png", output="masks"):
    assert command("export", "out", "--as", "masks", "-o", output)[:2] == (0, [])
    return np.array(PIL.Image.open(f"{output}/{name}")), Path(output, "classes.txt").read_text()


def test_classes_keep_their_numbers_when_more_come(command):
    result = segment.ncut(PICTURE, 4)
    result.classify(1, "zebra").classify([2, 3], "lion").save("out", "a")
    first, listed = exported(command)
    assert listed == "1 lion\n2 zebra\n"
    assert np.array_equal(first, np.array([0, 2, 1, 1, 0])[result.labels])

    segment.ncut(PICTURE[::-1], 4).classify(1, "ape").classify(2, "zebra").save("out", "0")
    second, listed = exported(command, output="elsewhere")
    assert listed == "1 lion\n2 zebra\n3 ape\n" and np.array_equal(first, second)
    assert np.array_equal(segment.load("out/0.json").class_map(), exported(command, "0.png")[0])


def test_categories_keep_their_places_too(command):
    def categories():
        assert command("export", "out", "--as", "coco", "-o", "a.json")[0] == 0
        return [each["name"] for each in json.loads(Path("a.json").read_text())["categories"]]

    segment.ncut(PICTURE, 1).classify(1, "lion").save("out", "a")
    assert categories() == ["lion"]
    segment.ncut(PICTURE[::-1], 1).classify(1, "ape").save("out", "b")
    assert categories() == ["lion", "ape"]


def test_stroke_labels_are_classes_before_and_after_they_are_named(command):
    strokes = np.zeros(PICTURE.shape, int)
    strokes[3, 3], strokes[-3, -3] = 4, 300
    result = segment.ncut(PICTURE, scribbles=strokes)
    for each, listed in ((result, "4 4\n"), (result.classify(4, "sea"), "4 sea\n")):
        each.save("out", "a")
        found, text = exported(command)
        assert np.array_equal(found, result.labels) and text == listed + "300 300\n"


def test_a_joint_labels_name_holds_in_every_image_until_it_is_undone(command, picture_file):
    picture_file("in/a.png", PICTURE)
    picture_file("in/deep/b.png", PICTURE[::-1])
    assert command("in", "--joint", "-k", 4, "-o", "out")[0] == 0
    segment.ncut_joint([PICTURE.T, PICTURE], 4)[0].save("out", "other")
    segment.load("out/a.json").classify(2, "sky").save()
    named = segment.load("out/deep/b.json")
    assert named.classes == {2: "sky"} and not named.record()["edits"]
    assert segment.load("out/other.json").classes == {}
    found, listed = exported(command, "deep/b.png")
    assert np.array_equal(found, named.labels) and listed == "1 1\n2 sky\n3 3\n4 4\n"
    named.save()
    segment.load("out/a.json").undo().save()
    assert segment.load("out/deep/b.json").classes == {}


def test_results_without_classes_are_refused(command):
    segment.ncut(PICTURE, 4).save("out")
    status, lines, _ = command("export", "out", "--as", "masks", "-o", "masks")
    assert status == 1 and "no region has a class" in lines[0]
    assert not list(Path("masks").iterdir())
