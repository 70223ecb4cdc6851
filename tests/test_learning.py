"""From examples to a model, and from a model to results that keep a person's work."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile
from skimage.measure import label

import segment
from segment.editing import edited
from segment.image import windows
from segment.image.runs import Runs
from segment.learning.inputs import Channels, Scale
from segment.learning.model import ModelState
from segment.models.stored import WEIGHTS_FOLDER
from segment.selection import Repaint
from segment.teaching.lessons import lessons_of
from segment.teaching.relabelling import relabelled
from tests.pictures import ROOT, same_regions
from tests.scenes import CLASSES, SHAPE, agreement, nuclei, scene, without_dinov2, write_examples

SAMPLES = ROOT / "tests/formats/3/learned"


@pytest.fixture(scope="module", autouse=True)
def quick_learner():
    with without_dinov2():
        yield


@pytest.fixture(scope="module")
def model():
    images, labels = zip(scene(0), scene(1), strict=True)
    return segment.learn(images, labels, classes=CLASSES)


@pytest.fixture(scope="module")
def swapped():
    """A model that takes ponds for roofs, and roofs for ponds."""
    image, labels = scene(0)
    return segment.learn(image, np.choose(labels, [0, 0, 2, 0, 0, 9, 0, 0, 0, 5]), classes=CLASSES)


def region_of(result, truth, number):
    return int(np.bincount(result.labels[truth == number]).argmax())


def taught(result):
    """The name of the class that each pixel of a result teaches, or ""."""
    (lesson,) = lessons_of([result._state], "classes")
    return np.array(["", *lesson.classes])[lesson.example.labels]


def painted(result, window, label):
    patch = np.full(result.labels.shape, -1)
    patch[window] = label
    return segment.Segmentation(edited(result._state, Repaint(Runs.of(patch))))


def again(result, model):
    return segment.Segmentation(relabelled(result._state, model._state))


def test_a_model_gives_the_labels_own_numbers_and_names(model):
    image, truth = scene(5)
    result = segment.ncut(image, model=model)
    assert model.classes == CLASSES and agreement(result.class_map(), truth) > 0.93
    assert result.classes[region_of(result, truth, 5)] == "pond"
    assert 0.5 < result.confidence <= 1 and result.record()["edits"] == []
    with pytest.raises(segment.InputError, match="no edit"):
        result.undo()


def test_regions_are_the_connected_parts_of_classes_in_tiles_too(model, monkeypatch):
    monkeypatch.setitem(windows.BLOCKS, 2, (32, 32))
    image, truth = scene(5)
    for tile in (None, 32):
        result = segment.ncut(image, model=model, tile=tile)
        assert same_regions(result.labels, label(result.class_map(), connectivity=1))
        assert agreement(result.class_map(), truth) > 0.93


def test_the_overlay_has_a_colour_for_each_class(model):
    image, truth = scene(5)
    result = segment.ncut(np.hstack([image, image]), model=model)
    tint = result.overlay().astype(float) - 0.6 * np.hstack([image, image])
    left, right = (np.median(half[truth == 5], axis=0) for half in np.hsplit(tint, 2))
    assert np.abs(left - right).max() < 2
    assert np.abs(left - np.median(tint[:, : SHAPE[1]][truth == 9], axis=0)).max() > 30


def test_only_a_persons_work_teaches(model):
    image, truth = scene(5)
    result = segment.ncut(image, model=model)
    with pytest.raises(segment.InputError, match="too few examples"):
        segment.learn([result])
    field, pond, roof = (region_of(result, truth, number) for number in CLASSES)
    assert np.array_equal(taught(result.classify(pond, "pond")) == "pond", result.labels == pond)
    with pytest.warns(segment.SegmentWarning, match="of the class “field”"):
        assert np.array_equal(taught(result.merge(field, roof)) == "field", result.labels == roof)

    brushed = taught(painted(result.split(field), np.s_[:3, :4], pond))
    assert set(brushed[:3, :4].flat) == {"pond"} and np.count_nonzero(brushed) == 12
    names = np.vectorize(CLASSES.get)(result.class_map())
    assert np.array_equal(taught(result.confirm()), names)
    part = taught(result.confirm((0, 0, 20, 30)))
    assert np.array_equal(part[:20, :30], names[:20, :30]) and np.count_nonzero(part) == 600


def test_strokes_teach_and_their_spread_does_not():
    image, truth = scene(0)
    strokes = np.zeros_like(truth)
    strokes[::4, ::4] = truth[::4, ::4]
    result = segment.ncut(image, scribbles=strokes).classify(5, "pond")
    assert np.array_equal(taught(result) != "", strokes > 0)
    assert np.array_equal(result.class_map(), result.labels)
    assert np.array_equal(result.split(2).class_map(), result.labels)
    assert segment.learn(result).classes == {2: "2", 5: "pond", 9: "9"}


def test_predictions_are_replaced_and_edits_are_not(model, swapped):
    image, truth = scene(5)
    result = segment.ncut(image, model=model)
    pond, roof = region_of(result, truth, 5), region_of(result, truth, 9)
    work = painted(painted(result.classify(pond, "lake"), np.s_[:3, :4], roof), np.s_[-2:], 0)
    first = again(work, swapped)
    expected = segment.ncut(image, model=swapped).class_map()
    assert agreement(expected[truth == 9], 5) > 0.9
    expected[result.labels == pond], expected[:3, :4], expected[-2:] = 1, 9, 0
    assert np.array_equal(first.class_map(), expected)
    assert np.array_equal(taught(first), taught(work))
    second = again(first, model)
    assert np.array_equal(second.class_map(), work.class_map())
    assert np.array_equal(taught(second), taught(work))
    assert np.array_equal(again(result.confirm(), swapped).class_map(), result.class_map())


def test_a_region_that_was_shaped_but_not_named_keeps_its_shape(model, swapped):
    image, truth = scene(5)
    cut = segment.ncut(image, 3)
    split = cut.split(region_of(cut, truth, 5))
    for learned, name in ((model, "pond"), (swapped, "roof")):
        split = result = again(split, learned)
        made = result.labels.max()
        assert np.array_equal(
            result.labels == made, cut.split(region_of(cut, truth, 5)).labels == 4
        )
        assert result.classes[made] == name and not lessons_of([result._state], "classes")


def test_counted_objects_are_classed_from_a_few_named_ones(scratch):
    image, is_brown = nuclei(0)
    count = segment.ncut(image, recipe="objects")
    brown = np.unique(count.labels[is_brown])[1:].tolist()
    blue = sorted(set(range(1, count.n_segments + 1)) - set(brown))
    named = count.classify(brown[:3], "positive").classify(blue[:3], "negative")
    model = segment.learn([named])
    image, is_brown = nuclei(1)
    result = segment.ncut(image, model=model.save("model"))
    assert np.array_equal(result.labels, segment.ncut(image, recipe="objects").labels)
    assert agreement(result.class_map()[is_brown & (result.labels > 0)], 2) == 1
    assert (
        list(result.classes.values()).count("positive")
        == len(np.unique(result.labels[is_brown])) - 1
    )

    wrong = named.classify(brown[3], "negative").remove(blue[3])
    kept = again(wrong, model)
    assert np.array_equal(kept.labels, wrong.labels) and len(kept.classes) == wrong.n_segments
    assert (kept.classes[brown[3]], kept.classes[brown[4]]) == ("negative", "positive")
    opened = segment.load(kept.save()[-1])
    assert (opened.classes, opened.confidence) == (kept.classes, kept.confidence)
    assert set(taught(again(count.confirm().classify(1, "a"), model)).flat) == {"", "a"}
    assert np.array_equal(taught(again(result.confirm(), model)) != "", result.labels > 0)


def test_a_corrected_count_is_an_example_throughout_unless_a_part_is_confirmed():
    count = segment.ncut(nuclei(0)[0], recipe="objects")
    assert not lessons_of([count._state, count.classify(1, "a")._state], "objects")
    (whole,) = lessons_of([count.remove(1)._state], "objects")
    assert np.array_equal(whole.example.labels, count.remove(1).labels)
    (part,) = lessons_of([count.remove(1).confirm((0, 0, 50, 500))._state], "objects")
    assert np.array_equal(part.example.labels[:50], whole.example.labels[:50])
    assert np.all(part.example.labels[50:] == -1)


@pytest.mark.parametrize(
    "labels, message",
    [
        (np.zeros(SHAPE, int), "too few examples"),
        ((scene(0)[1] == 5) * 1, "only one class, “1”.*background=True"),
        (np.ones((5, 5), int), "image 1: the labels are 5×5"),
        (scene(0)[1] / 4, "whole numbers"),
        (np.arange(SHAPE[0] * SHAPE[1]).reshape(SHAPE), "task= objects"),
    ],
)
def test_bad_examples_are_refused(labels, message):
    with pytest.raises(segment.InputError, match=message):
        segment.learn([scene(0)[0]], [labels])


def test_a_class_that_only_one_example_has_is_named():
    images, truths = zip(scene(0), scene(1), strict=True)
    with pytest.warns(segment.SegmentWarning, match="only one example has “5”, which the score"):
        segment.learn(images, [truths[0], truths[1] * (truths[1] != 5)])


def test_other_channels_or_axes_are_refused(model):
    image, truth = scene(0)
    with pytest.raises(segment.InputError, match="has 1 channel, but the model has colour"):
        segment.ncut(image[..., 0], model=model)
    with pytest.raises(segment.InputError, match="3-D, but the model learned from 2-D"):
        segment.ncut(np.stack([image] * 5), channel_axis=-1, model=model)
    with pytest.raises(segment.InputError, match="image 1: the image has colour, but image 2"):
        segment.learn([image, image[..., 0]], [truth, truth])
    with pytest.raises(segment.InputError, match="give no k"):
        segment.ncut(image, 3, model=model)


def test_grey_is_grey_however_it_was_saved():
    image, truth = scene(0)
    grey = image[..., 0]
    model = segment.learn([np.dstack([grey] * 3)], [truth])
    first, second = (segment.ncut(each, model=model) for each in (grey, np.dstack([grey] * 3)))
    assert np.array_equal(first.labels, second.labels)


def test_a_model_finds_its_channels_and_axes(scratch):
    image, truth = scene(0)
    bands = np.concatenate([image, image[..., :2] // 2], axis=-1).transpose(2, 0, 1)
    assert (
        agreement(segment.ncut(bands, model=segment.learn(bands, truth)).class_map(), truth) > 0.93
    )

    for name, order in (("a", [0, 1, 2]), ("b", [2, 0, 1])):
        about = {"axes": "CYX", "Channel": {"Name": [["x1", "x2", "x3"][at] for at in order]}}
        tifffile.imwrite(f"{name}.ome.tif", bands[order], photometric="minisblack", metadata=about)
    model = segment.learn([segment.read_image("a.ome.tif", channels=(0, 2))], [truth])
    assert agreement(segment.ncut("b.ome.tif", model=model).class_map(), truth) > 0.93


def test_an_image_of_another_pixel_size_is_labelled_at_the_models():
    image, truth = scene(0)
    model = segment.learn([segment.read_image(image, spacing=(2, 2), unit="um")], [truth])
    finer = image.repeat(3, 0).repeat(3, 1)
    result = segment.ncut(finer, model=model, spacing=(2000 / 3,) * 2, unit="nm")
    assert (
        agreement(result.class_map()[1::3, 1::3], segment.ncut(image, model=model).class_map())
        > 0.99
    )
    with pytest.raises(segment.InputError, match="too far from the 2 um"):
        segment.ncut(image, model=model, spacing=(30, 30), unit="m")


def test_a_masks_background_is_a_class_with_no_regions():
    image, truth = scene(0)
    model = segment.learn(image, truth == 5)
    result = segment.ncut(image, model=model)
    assert model.classes == {0: "background", 1: "1"}
    assert agreement(result.class_map(), truth == 5) > 0.93
    assert np.array_equal(result.labels > 0, result.class_map() > 0)


def test_a_saved_model_is_plain_data_and_gives_the_same(model, scratch):
    folder = model.save("model")
    assert sorted(path.name for path in folder.glob("[!.]*")) == ["classes.npz", "model.json"]
    record = json.loads((folder / "model.json").read_text())
    assert (record["format"], record["channels"]["count"]) == (3, 3)
    image = scene(5)[0]
    first, second = (segment.ncut(image, model=each) for each in (model, "model"))
    assert np.array_equal(first.labels, second.labels)
    assert first.record()["settings"] == second.record()["settings"]


def test_saving_replaces_only_our_own_model(model, swapped, scratch):
    model.save("model")
    Path("model/notes.txt").write_text("mine")
    swapped.save("model")
    assert Path("model/notes.txt").read_text() == "mine"
    assert segment.Model.load("model")._state.digest == swapped._state.digest
    for name in ("model.json", "classes.npz"):
        Path(name[:3]).mkdir()
        Path(name[:3], name).write_text("mine")
        with pytest.raises(segment.InputError, match="is not ours"):
            model.save(name[:3])
        assert [path.read_text() for path in Path(name[:3]).iterdir()] == ["mine"]


@pytest.mark.parametrize(
    "name, change, message",
    [
        ("model.json", lambda data: data[:40], "model.json in .* is damaged"),
        ("model.json", lambda data: data.replace(b'"format": 3', b'"format": 4'), "later release"),
        ("model.json", lambda data: data.replace(b'"number"', b'"n"'), "is damaged"),
        ("model.json", None, "has no model.json"),
        ("classes.npz", lambda data: data[:-9], "classes.npz has changed"),
        ("classes.npz", None, "classes.npz is missing"),
    ],
)
def test_a_damaged_or_later_model_is_named(model, scratch, name, change, message):
    path = model.save("model") / name
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(segment.InputError, match=message):
        segment.ncut(scene(0)[0], model="model")


def test_a_folder_of_weights_needs_no_recipe(scratch):
    Path("weights").mkdir()
    shutil.copy(WEIGHTS_FOLDER / "objects.npz", "weights")
    result = segment.ncut(nuclei(0)[0], model="weights")
    assert (result.recipe.name, result.recipe.graph.folder.name) == ("objects", "weights")
    with pytest.raises(segment.InputError, match="holds no model"):
        segment.ncut(nuclei(0)[0], model=".")


def test_the_command_learns_from_label_images(command):
    write_examples("set", 2)
    Path("set/classes.txt").write_text("2 field\n5 pond\n9 roof\n")
    status, _, out = command("learn", "set", "--task", "classes", "-o", "m")
    assert status == 0 and "3 classes (field, pond, roof) from 2 images" in out
    assert "before" in out and "after" in out
    PIL.Image.fromarray(scene(5)[0]).save("a.png")
    assert command("a.png", "--model", "m")[0] == 0
    assert agreement(segment.load("segmented/a.json").class_map(), scene(5)[1]) > 0.93
    assert command("a.png", "--model", "m", "-k", 3)[:2] == (
        2,
        ["segment: -k cannot be used with this model, which classes pixels (see segment --help)"],
    )


@pytest.fixture
def in_process(monkeypatch):
    """Runs a batch's jobs here, where the learner is the quick one."""
    from segment._runtime.executor import Executor

    monkeypatch.setattr("segment.cli.cut.make_executor", lambda *_, **__: Executor())


def test_correct_one_and_learn_and_the_folder_is_labelled(command, in_process, swapped):
    write_examples("set", 2)
    assert command("set/images", "-k", 3, "--export", "csv")[0] == 0
    assert "too few examples" in command("learn")[1][-1]
    first = segment.load("segmented/0.json")
    for number, name in CLASSES.items():
        first = first.classify(region_of(first, scene(0)[1], number), name)
    first.save()
    for seed in (2, 3):  # which have no result yet
        PIL.Image.fromarray(scene(seed)[0]).save(f"set/images/{seed}.png")

    status, lines, _ = command("learn")
    named = [line.split()[1] for line in lines if "confidence" in line]
    results = {f"set/images/{at}.png:": segment.load(f"segmented/{at}.json") for at in (1, 2, 3)}
    assert status == 0 and named == sorted(results, key=lambda name: results[name].confidence)
    assert len(list(Path("segmented").glob("*.regions.csv"))) == 4
    for seed, result in enumerate(results.values(), 1):
        assert agreement(np.choose(result.class_map(), [0, *CLASSES]), scene(seed)[1]) > 0.93
    assert np.array_equal(segment.load("segmented/0.json").class_map(), first.class_map())
    assert "0 done, 4 skipped" in command("set/images", "--model", "model")[1][-1]

    swapped.save("model")
    assert "4 done" in command("set/images", "--model", "model")[1][-1]
    assert len(list(Path("segmented").glob("[!.]*.json"))) == 4
    for seed, name in ((0, "pond"), (1, "roof")):
        result = segment.load(f"segmented/{seed}.json")
        assert result.classes[region_of(result, scene(seed)[1], 5)] == name


def test_corrections_add_to_the_examples_of_the_earlier_model(command):
    write_examples("set", 1)
    PIL.Image.fromarray(scene(5)[0]).save("a.png")
    assert command("learn", "set")[0] == command("a.png", "--model", "model")[0] == 0
    result = segment.load("segmented/a.json")
    result.classify(region_of(result, scene(5)[1], 5), "5").save()
    for _ in range(2):
        status, lines, out = command("learn")
        assert status == 0 and "3 classes (2, 5, 9) from 2 images" in out
        assert "learning from set too" in lines[0]
    assert "only one class" in command("learn", "--afresh")[1][-1]


@pytest.fixture
def counter():
    """An unsaved model of objects, with the package's own weights."""
    state = ModelState(Channels(3, True), Scale((1, 1), None), {})
    return segment.Model(
        state.with_own_network(partial(shutil.copy, WEIGHTS_FOLDER / "objects.npz"))
    )


def test_a_new_counter_keeps_what_was_checked_or_named(counter):
    count = segment.ncut(nuclei(0)[0], model=counter)
    top, low = int(count.labels[15, 15]), int(count.labels[105, 15])
    assert np.array_equal(again(count.remove(top), counter).labels, count.remove(top).labels)
    work = count.remove(top).confirm((0, 0, 30, 150)).classify(low, "odd")
    found = again(again(work, counter), counter)
    assert same_regions(found.labels, work.labels)
    assert found.classes == {found.labels[105, 15]: "odd"}
    (lesson,) = lessons_of([found._state], "objects")
    assert np.all(lesson.example.labels[30:] == -1)
    assert segment.ncut(nuclei(0)[0][..., 2], model=counter).n_segments == 20


def test_a_count_by_an_unsaved_model_keeps_that_model_beside_it(counter, scratch):
    result = segment.ncut(nuclei(0)[0], model=counter)
    result.save("out")
    shutil.rmtree(result.recipe.graph.folder)
    opened = segment.load(Path("out").rename("moved") / "image.json")
    assert np.array_equal(opened.recut().labels, result.labels)
    assert segment.Model.load(opened.recipe.graph.folder).task == "objects"


def test_a_stored_model_and_its_result_still_work(tmp_path):
    folder = shutil.copytree(SAMPLES, tmp_path / "moved")
    result = segment.ncut(folder / "scene.png", model=folder / "model")
    assert agreement(result.class_map(), scene(5)[1]) > 0.93
    opened = segment.load(folder / "segmented/scene.json")
    assert set(opened.classes.values()) == {"field", "lake", "roof"} and opened.confidence > 0.5
    assert np.array_equal(taught(opened) == "lake", opened.class_map() == 1)
    assert set(taught(opened)[:4, :4].flat) == {"field"}
    assert segment.load(folder / "segmented/second.json").classes == {1: "sky"}


def test_a_model_joins_the_files_of_channels_as_its_examples_were(command):
    for seed, folder in ((0, "set/images"), (5, "new")):
        Path(folder).mkdir(parents=True)
        for word, plane in zip(
            ("red", "blue"), scene(seed)[0].transpose(2, 0, 1)[::2], strict=True
        ):
            PIL.Image.fromarray(plane).save(f"{folder}/a_{word}.png")
    Path("set/labels").mkdir()
    PIL.Image.fromarray(scene(0)[1]).save("set/labels/a.png")
    assert command("learn", "set", "--channel-files", "red,blue")[0] == 0
    assert command("new", "--model", "model")[0] == 0
    for result in (segment.load("segmented/a.json"), segment.ncut("new/a_blue.png", model="model")):
        assert agreement(result.class_map(), scene(5)[1]) > 0.93


def test_results_that_python_saved_are_labelled_too(command, in_process):
    image, truth = scene(0)
    segment.ncut(image, scribbles=truth * (np.indices(SHAPE).sum(0) % 7 == 0)).save("out", "a")
    segment.ncut(scene(1)[0], 2).save("out", "b")
    assert command("learn", "out")[0] == 0
    assert agreement(segment.load("out/b.json").class_map(), scene(1)[1]) > 0.93
    assert np.array_equal(
        taught(segment.load("out/a.json")) != "", np.indices(SHAPE).sum(0) % 7 == 0
    )
