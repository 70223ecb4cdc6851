"""Teaching in the explorer: marks, Learn, the labelled folder, and the saved model."""

import json
import threading
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import segment
from segment.explorer import learner
from segment.explorer.labelling import Labeller
from segment.learning.examples import HeldOutScore
from segment.learning.inputs import Channels, Scale
from segment.learning.model import ModelState
from segment.objects.builder import Objects
from tests.browser import saved
from tests.quick import without_dinov2
from tests.scenes import nuclei
from tests.test_explorer import Tab

pytestmark = pytest.mark.usefixtures("scratch")

RED, BLUE = (200, 50, 40), (40, 70, 200)
LEFT, RIGHT = [(10, 8), (50, 12)], [(10, 84), (50, 88)]


@pytest.fixture(autouse=True)
def folder(picture_file, monkeypatch, rng):
    """Red on the left and blue on the right; the reverse; and colours between the two."""
    without_dinov2(monkeypatch)
    sides = {"a": (RED, BLUE), "b": (BLUE, RED), "c": ((125, 60, 115), (115, 60, 125))}
    for name, colours in sides.items():
        pixels = np.repeat([colours], 48, axis=1) + rng.normal(0, 3, (64, 96, 3))
        picture_file(f"photos/{name}.png", pixels.astype(np.uint8))


def class_at(result, point):
    return result.classes.get(result.labels[point])


def mark(tab, name, points, action="mark"):
    tab.edit(action, name=name, points=points, radius=3, plane=0)


def learn(tab, task="classes"):
    assert "error" not in tab.ask("learn", task=task)
    tab.explorer.learner.wait()
    return tab.explorer.learner.status


def marked_tab():
    tab = Tab("photos")
    mark(tab, "red", LEFT)
    mark(tab, "blue", RIGHT)
    return tab


def test_paint_learn_check_and_save(visit):
    user = visit(["photos"], (64, 96)).ready()
    problem, tiles = user.page.locator(".problem"), user.page.locator("nav button")
    user.button("Teach").click()
    user.button("Learn").click()
    expect(problem).to_contain_text("Nothing is marked yet")
    user.name("red")
    with user.editing():
        user.drag(*LEFT)
    user.press("l")
    expect(problem).to_contain_text("Only “red” is marked")
    user.name("blue")
    user.drag(*RIGHT)
    user.press("l")
    expect(user.page.locator(".outcome")).to_contain_text("Learned 2 classes from 1 image")
    expect(tiles).to_contain_text(["c.png", "b.png", "a.png"])
    expect(tiles.first).to_contain_text(f"{round(100 * saved('c').confidence)}%")
    assert [class_at(saved("b"), (30, at)) for at in (20, 70)] == ["blue", "red"]
    expect(user.page.locator(".stage[data-drawn$=' 3']")).to_have_count(1)
    marks, fills = user.overlay_at((30, 10)), user.overlay_at((30, 30))
    assert np.allclose(marks[:3], fills[:3], atol=3) and marks[3] > fills[3] > 0

    user.button("Save the model").click()
    expect(user.page.locator("aside code")).to_have_text("segment IMAGES --model segmented/model")
    again = segment.ncut("photos/b.png", model="segmented/model")
    assert np.array_equal(
        again.class_map() == again.class_map()[0, 0], saved("b").labels == saved("b").labels[0, 0]
    )
    user.button("Go to the least sure").click()
    expect(user.page.locator("h1")).to_have_text("c.png")
    with user.ready().editing():
        user.press("y")
    expect(tiles.first).to_have_attribute("data-work", "labelled")


def test_learning_again_replaces_predictions_and_never_marks():
    tab = marked_tab()
    tab.edit("classify", labels=[tab.result.labels[60, 40]], name="red")
    assert learn(tab)["error"] == ""
    mark(tab, "blue", [(60, 40)])  # a tab that has not heard of the model's labels may paint on
    assert class_at(saved(), (60, 40)) == "blue"
    digest = saved("b").record()["settings"]["model"]
    learn(tab)
    assert saved("b").record()["settings"]["model"] != digest
    assert [class_at(saved(), point) for point in ((60, 40), (60, 30))] == ["blue", "red"]
    assert "The model has just" in tab.try_edit("remove", labels=[1])["error"]
    assert sorted(path.name for path in Path("segmented").glob("[!.]*.json")) == [
        "a.json",
        "b.json",
        "c.json",
    ]

    reopened = Tab("photos").ask("list")["entries"]
    assert [each["title"] for each in sorted(reopened, key=lambda each: each["rank"])][
        -1
    ] == "a.png"
    assert [each["work"] for each in reopened] == ["labelled", "", ""]


def test_a_mark_that_is_rubbed_out_teaches_nothing():
    tab = marked_tab()
    before = tab.result.labels
    mark(tab, "green", [(30, 30)])
    learn(tab)
    assert class_at(tab.result, (30, 30)) == "green"
    tab.edit("unmark", points=[(30, 30)], radius=6, plane=0)
    assert (
        "no mark of yours" in tab.try_edit("unmark", points=[(2, 50)], radius=2, plane=0)["error"]
    )
    assert "2 classes" in learn(tab)["learned"] and class_at(saved(), (30, 30)) == "red"
    tab.reply = tab.ask("show")
    for _ in range(4):
        tab.edit("undo")
    assert np.array_equal(saved().labels, before)


def test_the_shown_image_is_labelled_first_and_the_rest_can_be_stopped(monkeypatch):
    tab, order = marked_tab(), []
    fresh = Labeller.fresh

    def stopping(labeller, source, settings):
        order.append(Path(source.origin.path).stem)
        tab.ask("stop_learning")
        return fresh(labeller, source, settings)

    monkeypatch.setattr(Labeller, "fresh", stopping)
    tab.ask("learn", task="classes", item=2)
    tab.explorer.learner.wait()
    assert order == ["c"] and "Stopped after" in tab.explorer.learner.status["notes"][-1]
    assert saved("c").confidence is not None and saved().confidence is None


def test_an_import_is_corrected_and_outlasts_learning(command):
    shapes = [
        {"label": name, "shape_type": "rectangle", "points": [[left, 5], [left + 30, 40]]}
        for name, left in (("red", 5), ("blue", 60))
    ]
    Path("photos/a.json").write_text(json.dumps({"shapes": shapes, "imagePath": "a.png"}))
    assert command("import", "photos")[0] == 0
    tab = Tab("photos")
    assert not tab.reply["state"]["canUndo"] and np.array_equal(tab.drawn(), saved().labels)
    tab.edit("split", labels=[1])
    labels = saved().labels
    assert "2 classes" in learn(tab)["learned"] and np.array_equal(saved().labels, labels)
    assert class_at(saved("b"), (30, 20)) == "blue"


def test_a_saved_model_replaces_no_earlier_one():
    assert "no model yet" in Tab("photos").ask("save_model")["error"]
    for folder in ("model", "model-2"):
        learn(tab := marked_tab())
        assert tab.ask("save_model")["folder"] == tab.ask("save_model")["folder"]
        assert Path(tab.ask("save_model")["folder"]) == Path("segmented", folder)


def test_counted_objects_are_classed_by_clicks_and_tuning_shows_progress(
    visit, picture_file, monkeypatch
):
    pixels, is_brown = nuclei(0)
    monkeypatch.setattr(learner, "find_spec", lambda _: True)
    user = visit([picture_file("n.png", pixels)], is_brown.shape, recipe="objects")
    user.ready().press("l")
    user.button("Tune the counter").click()
    expect(user.page.locator(".problem")).to_contain_text("No count is checked yet")
    labels, table = saved("n").labels, saved("n").regions()
    middles = np.c_[table["centroid_y"], table["centroid_x"]].astype(int)
    truth = np.where(is_brown[tuple(middles.T)], "positive", "negative")
    for name in ("negative", "positive"):
        user.name(name)
        for point in middles[truth == name][:2]:
            with user.editing():
                user.click(point)
    user.press("l")
    expect(user.page.locator(".outcome")).to_contain_text("2 classes of objects")
    expect(user.button("positive").locator("small")).to_have_text(str(np.sum(truth == "positive")))
    assert len(truth) > 8 and list(saved("n").classes.values()) == truth.tolist()
    assert np.array_equal(saved("n").labels, labels)

    def endless(results, task, seed, progress, *_):
        while not threading.Event().wait(0.02):
            progress("tuning", 30, 100)

    monkeypatch.setattr(learner, "model_from", endless)
    user.button("Looks right").click()
    user.button("Tune the counter").click()
    expect(user.page.locator(".doing")).to_have_text("Tuning")
    expect(user.page.locator(".running progress")).to_have_attribute("value", "30")
    user.button("Stop").click()
    expect(user.button("Tune the counter")).to_be_enabled()


def test_a_counter_that_scores_far_worse_changes_no_count(picture_file, monkeypatch):
    score = HeldOutScore("accuracy", 0.9, 0.2, "a quarter")
    worse = ModelState(Channels(3, True), Scale((1, 1), ""), {}, counter=Objects(80), score=score)
    monkeypatch.setattr(learner.Learner, "_fit", lambda *_: worse)
    tab = Tab(picture_file("n.png", nuclei(0)[0]), recipe="objects")
    before = tab.explorer.entries[0].result()
    assert "from 0.90 to 0.20: it counts far worse" in learn(tab, "objects")["error"]
    assert tab.explorer.entries[0].result() is before and tab.explorer.learner.model is None
