"""In a real Chromium: what the page shows is stored, and a folder has one list of classes."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import segment
from segment.explorer import autosaver
from tests.browser import SQUARES, A, B, C, D, saved
from tests.pictures import sample


@pytest.fixture
def folder(picture_file):
    for turns, name in enumerate("abc"):
        picture_file(f"in/{name}.png", np.rot90(SQUARES, turns))
    return "in"


def classes_at(result, *points):
    return [result.classes.get(result.labels[point]) for point in points]


def test_a_slow_server_loses_no_edit_to_another_image_or_a_reload(visit, folder):
    user = visit([folder]).ready()
    user.server.gate.clear()
    user.click(A)
    user.name("cat")
    user.click(B)
    user.name("dog")
    user.click(C)
    user.click(D, "Shift")
    user.press("m", "1")
    expect(user.status).to_have_text("Saving")
    user.press("ArrowRight")
    user.ready().settled().click(A)
    user.press("2")
    user.page.reload()
    assert not saved().classes
    user.server.gate.set()
    user.ready().press("ArrowLeft")
    expect(user.total).to_have_text("3 regions")
    assert classes_at(saved(), A, B, C, D) == ["cat", "dog", "cat", "cat"]
    assert classes_at(saved("b"), A, B) == ["dog", None]


def test_a_failing_disk_is_shown_for_its_image_until_a_retry_works(visit, folder, monkeypatch):
    monkeypatch.setattr(autosaver, "RETRY_SECONDS", 1e4)
    user = visit([folder]).ready().settled()
    os.rename("segmented", "away")
    Path("segmented").touch()
    user.click(A)
    user.press("Delete")
    expect(user.status).to_have_text("Not saved")
    user.button("Try again").click()
    expect(user.notes).to_contain_text("a.png still cannot be saved")
    os.remove("segmented")
    os.rename("away", "segmented")

    user.press("ArrowRight")
    user.ready().settled()
    expect(user.page.locator(".warning")).to_contain_text("Not saved: a.png")
    expect(user.button("a.png")).to_have_attribute("data-work", "not saved")
    user.press("ArrowLeft")
    expect(user.ready().status).to_have_text("Not saved")
    assert saved().labels[A]
    user.button("Try again").click()
    user.settled()
    assert not saved().labels[A]
    expect(user.page.locator(".warning")).to_be_hidden()


def test_dropped_images_come_back_once_each_and_a_data_set_says_what_it_holds(
    visit, folder, picture_file
):
    dropped = picture_file("d.png", SQUARES[::-1]).read_bytes()
    user = visit([folder]).ready()
    user.drop("notes.txt", b"words")
    expect(user.notes).to_contain_text("notes.txt was not added")
    user.drop("d.png", dropped)
    expect(user.page.locator("h1")).to_have_text("d.png")
    user.ready().click(A)
    user.name("cat")
    user.drop("copy.bmp", picture_file("copy.bmp", SQUARES[::-1]).read_bytes())
    expect(user.notes).to_contain_text("copy.bmp is here already, as d.png")
    user.drop("e.png", picture_file("e.png", SQUARES[:, ::-1]).read_bytes())
    expect(user.page.locator("h1")).to_have_text("e.png")
    user.ready().button("Remove this image").click()
    expect(user.page.locator("nav button:visible")).to_have_count(4)
    user.server.close()
    assert os.listdir("segmented/uploads") == ["d.png"] and not Path("segmented/e.json").exists()

    user = visit([folder]).ready()
    expect(user.button("d.png")).to_have_attribute("data-work", "labelled")
    user.click(A)
    user.press("Delete")
    expect(user.button("a.png")).to_have_attribute("data-work", "edited")
    user.button("Download").click()
    expect(user.page.locator(".holds")).to_have_text(
        "2 of 4 images: 1 labelled, 1 only edited; 2 left out."
    )
    user.press("Escape")
    expect(user.page.locator(".holds")).to_be_hidden()
    with zipfile.ZipFile(user.download("COCO data set").path()) as archive:
        images = json.load(archive.open("annotations.json"))["images"]
        assert [each["file_name"] for each in images] == ["a.png", "d.png"]
        assert "Left out:\nb.png: neither" in archive.read("contents.txt").decode()
    user.press("ArrowRight")
    expect(user.page.locator("h1")).to_have_text("b.png")


def test_both_tabs_are_told_of_an_undo_and_a_selection_follows_its_pixels(visit, folder):
    first = visit([folder]).ready()
    second = visit(first.server).ready()
    first.click(A)
    first.press("Delete")
    expect(second.total).to_have_text("3 regions")
    second.click(B)
    second.press("Delete")
    expect(first.total).to_have_text("2 regions")
    first.press("Control+z")
    expect(first.notes).to_contain_text("undid a deletion from another tab")
    expect(second.notes).to_contain_text("Another tab undid a deletion")
    second.press("Control+y")
    expect(first.total).to_have_text("2 regions")

    first.click(D)
    before = saved().labels[D]
    with first.editing():
        second.page.get_by_label("Recipe").select_option("intensity")
    for _ in range(4):  # until a finer cut gives that place another number
        with first.editing():
            second.press("]")
        second.settled()
        if saved().labels[D] != before:
            break
    first.name("kept")
    first.settled()
    assert saved().labels[D] != before and classes_at(saved(), C, D) == [None, "kept"]


def test_classes_keep_their_keys_and_colours_in_the_order_that_was_set(visit, folder):
    user = visit([folder]).ready()
    for name in ("cat", "dog", "unused"):
        user.name(name)
    user.button("Move dog up").click()
    user.button("Remove unused").click()
    expect(user.page.locator(".chip span")).to_have_text(["dog", "cat"])
    user.click(A)
    user.press("2")
    user.click(B)
    user.press("1", "Escape", "k")
    user.page.mouse.move(0, 0)
    cat, dog, plain = (user.settled().overlay_at(point) for point in (A, B, C))
    assert cat != dog != plain == user.overlay_at(D)
    user.button("Remove cat").click()
    expect(user.notes).to_contain_text("regions of a.png are in it")
    user.click(A)
    user.click(B, "Shift")
    user.press("m")
    expect(user.notes).to_contain_text("is of the class “cat”, not “dog”")
    user.server.close()

    user = visit([folder]).ready()
    user.press("ArrowRight")
    user.ready().click(C)
    user.press("1", "Escape", "k")
    user.page.mouse.move(0, 0)
    assert user.settled().overlay_at(C) == dog and classes_at(saved("b"), C) == ["dog"]


WALK = ["select"] * 3 + ["m", "s", "Delete", "class", "brush", "brush", "erase", "add"]
WALK += ["Control+z", "Control+y", "[", "]", "recipe", "turn", "slow", "reload"]
# What the page says of the region at each of some places, as the pointer hovers there.
LABELS_SHOWN = """points => {
    const stage = document.querySelector(".stage");
    return points.reduce(async (earlier, [clientX, clientY]) => {
        const found = await earlier;
        stage.dispatchEvent(new PointerEvent("pointermove", { clientX, clientY }));
        await new Promise(requestAnimationFrame);
        const tip = stage.querySelector(".tip");
        const rows = tip.hidden ? [] : [...tip.querySelectorAll("dt")];
        const pairs = rows.map((term) => [term.textContent, term.nextSibling.textContent]);
        return [...found, Object.fromEntries(pairs)];
    }, []);
}"""


@pytest.mark.parametrize("seed", range(1, 1 + int(os.environ.get("WALKS", 1))))
def test_after_a_random_walk_the_page_shows_what_load_gives(visit, picture_file, seed):
    rng, shape = np.random.default_rng(seed), (80, 120)
    picture_file("in/a.png", sample("coffee", 5))
    picture_file("in/b.png", sample("coffee", 5)[::-1])
    user = visit(["in"], shape).ready()
    for step in np.concatenate([rng.permutation(WALK) for _ in range(3)]).tolist():
        point, other = rng.uniform(0.2, 0.95, (2, 2)) * shape
        if step in ("select", "m", "s", "Delete", "class"):
            user.press("v")
            user.click(point, "Shift" if step in ("select", "m") else None)
        if step in ("brush", "erase"):
            user.press(step[0])
            user.drag(point, (3 * point + other) / 4)
        elif step == "add":
            user.press("a")
            user.click(point)
        elif step == "class":
            user.name(f"class {rng.integers(3)}")
        elif step == "recipe":
            user.page.get_by_label("Recipe").select_option(rng.choice(["photo", "intensity"]))
        elif step == "slow":
            user.server.gate.clear()
        elif step in ("turn", "reload"):
            if step == "reload":
                user.page.reload()
            else:
                user.page.locator("nav button:not([aria-current])").click()
            user.server.gate.set()
            user.ready()
        elif step != "select":
            user.press(step)
    user.server.gate.set()

    user.press("v")
    for _ in range(2):
        title = user.ready().settled().page.locator("h1").inner_text()
        result = segment.load(f"segmented/{title.removesuffix('.png')}.json")
        labels = result.labels
        expect(user.total).to_contain_text(f"{result.n_segments} region")
        inside = [rng.choice(np.argwhere(labels == each)) for each in np.unique(labels)[-20:]]
        tips = user.page.evaluate(LABELS_SHOWN, list(map(user.place, inside)))
        for point, tip in zip(inside, tips, strict=True):
            label = labels[tuple(point)]
            assert int(tip.get("Region", 0)) == label
            assert tip.get("Class") == result.classes.get(label)
            assert not label or tip["Area"] == f"{np.count_nonzero(labels == label):,} px"
        assert "unexpected" not in user.notes.inner_text()
        user.page.locator("nav button:not([aria-current])").click()
    assert saved().record()["edits"] or saved("b").record()["edits"]
