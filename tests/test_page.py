"""The explorer's page and widget, in a real Chromium."""

import itertools
import json
import os
import socket
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import nbformat
import numpy as np
import PIL.Image
import psutil
import pytest
import tifffile
from playwright.sync_api import expect
from scipy import ndimage

import segment
from segment.render.preview import region_colours
from tests.browser import SQUARES, A, B, C, D, User, exploring, saved
from tests.pictures import (
    DISC,
    RED_ON_BLUE,
    ROOT,
    border_of,
    field,
    iou,
    photographed,
    quadrants,
    same_regions,
)
from tests.test_frames import write_clip


def test_every_edit_is_shown_saved_and_undone(visit, picture_file):
    user = visit([picture_file("a.png", SQUARES)]).ready()
    expect(user.total).to_have_text("4 regions")
    user.page.mouse.move(*user.place(B))
    expect(user.page.locator(".tip")).to_contain_text("2,304 px")
    expect(user.page.locator(".tip")).to_contain_text("40, 160, 60")
    expect(user.page.locator("figure img")).to_have_count(12)

    user.click(A)
    user.click(B, "Shift")
    with user.editing():
        user.press("m")
    assert same_regions(saved().labels, np.maximum(quadrants(96), 1))
    assert user.overlay_at(A) == user.overlay_at(B) != user.overlay_at(C)
    with user.editing():
        user.button("Split").click()
    assert same_regions(saved().labels, quadrants(96))

    user.click(D)
    with user.editing():
        user.press("Delete")
    assert saved().labels[D] == 0 == user.overlay_at(D)[3]
    user.press("b")
    with user.editing():
        user.drag((60, 60), (60, 85))
    assert saved().labels[60, 72] > 4 and saved().labels[D] == 0
    user.press("e")
    with user.editing():
        user.drag((10, 5), (10, 30))
    assert saved().labels[10, 20] == 0 == user.overlay_at((10, 20))[3]

    edited = saved().labels
    for key, labels in (("Control+z", segment.ncut(SQUARES).labels), ("Control+y", edited)):
        for _ in range(5):
            with user.editing():
                user.press(key)
        assert np.array_equal(segment.read_labels("segmented/a.labels.png")[0], labels)


def test_the_slider_asks_nothing_until_it_is_let_go_and_keeps_edits(visit, coffee):
    user = visit([ROOT / "images/coffee.png"], (400, 600)).ready()
    expect(user.page.locator("figure img")).to_have_count(12)
    slider, asked = user.page.get_by_label("Number of regions"), len(user.sent)
    move = "(input, stop) => { input.value = stop; input.dispatchEvent(new Event('input')); }"
    for stop in (0, 5, 11):
        slider.evaluate(move, stop)
        expect(user.stage).to_have_attribute("data-drawn", f"count {stop + 1}")
    labels = coffee.recut(12).labels
    depth = ndimage.distance_transform_edt(~border_of(labels))
    points = ndimage.maximum_position(depth, labels, range(1, 9))
    previewed = [user.overlay_at(point) for point in points]
    twelve = coffee.recut(12)._state
    colours = region_colours(twelve, twelve.labels.segments())[:8]
    assert np.abs(np.array(previewed)[:, :3] - colours).max() < 4
    assert len(user.sent) == asked
    with user.editing():
        slider.dispatch_event("change")
    assert np.array_equal(saved("coffee").labels, labels)
    assert previewed == [user.overlay_at(point) for point in points]

    user.click(points[4])
    user.click(points[6], "Shift")
    with user.editing():
        user.press("m")
    with user.editing():
        slider.evaluate(move, 0)
        slider.dispatch_event("change")
    assert same_regions(saved("coffee").labels, np.isin(labels, (5, 7)))


def test_zoom_pan_and_the_overlays_switch(visit, picture_file):
    user = visit([picture_file("a.png", SQUARES)]).ready()
    first, second = user.overlay_at(A), user.overlay_at(B)
    user.page.mouse.move(*user.place((5, 5)))
    user.page.mouse.wheel(0, -800)
    user.page.mouse.move(0, 0)
    assert user.overlay_at(B) == first
    user.press("f")
    user.drag(B, A)
    user.page.mouse.move(0, 0)
    assert user.overlay_at(A) == second
    user.page.get_by_label("Overlay opacity").fill("10")
    assert user.overlay_at(A)[3] == pytest.approx(25, abs=1)
    user.press("h")
    expect(user.page.locator("canvas.overlay")).to_be_hidden()


def test_a_reload_a_second_tab_and_a_kill_lose_nothing(visit, picture_file, command):
    large = SQUARES.repeat(16, axis=0).repeat(16, axis=1)
    with exploring(picture_file("a.png", large), "--recipe", "photo") as server:
        edit_in_two_tabs_and_kill(visit, server)
    expected = quadrants(1536) == 3
    assert iou(saved().labels > 0, expected) > 0.99

    assert command("a.png", "--recipe", "photo")[0] == 0
    assert iou(segment.read_labels("segmented/a.labels.png")[0] > 0, expected) > 0.99
    third = visit(["segmented"]).ready()
    expect(third.total).to_have_text("1 region")
    third.press("Control+z")
    expect(third.total).to_have_text("2 regions")


def edit_in_two_tabs_and_kill(visit, server):
    first = visit(server).ready()
    second = visit(first.server).ready()
    first.click(A)
    first.press("Delete")
    expect(second.total).to_have_text("3 regions")
    second.click(B)
    second.press("Delete")
    expect(first.total).to_have_text("2 regions")
    first.page.reload()
    first.ready().click(C)
    with first.editing():
        first.press("Delete")
    first.server.kill()
    expect(first.status).to_have_text("The explorer has stopped")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such file names")
def test_a_folder_with_a_bad_file_and_names_that_stay_text(visit, picture_file, command):
    markup = "<img src=x onerror=alert(1)>"
    picture_file("in/a.png", SQUARES)
    Path(f"in/b{markup}.png").write_text("no picture")
    picture_file("in/c.png", SQUARES[:, ::-1])
    user = visit(["in"]).ready()
    expect(user.page.locator("nav img")).to_have_count(2)
    user.click(A)
    user.press("n")
    user.page.keyboard.type(f"{markup} m")
    with user.editing():
        user.press("Enter")
    expect(user.page.locator(".chip")).to_contain_text(markup)
    user.press("ArrowRight")
    expect(user.page.get_by_role("alert")).to_contain_text("not an image")
    expect(user.page.locator("h1")).to_have_text(f"b{markup}.png")
    assert user.status.inner_text() == user.total.inner_text() == ""
    user.button("Next image").click()
    user.ready().click(D)
    with user.editing():
        user.press("1")
    expect(user.page.locator('img[src="x"]')).to_have_count(0)

    assert command("export", "segmented", "--as", "coco", "-o", "all.json")[0] == 0
    with zipfile.ZipFile(user.download("COCO data set").path()) as archive:
        for coco in (
            json.loads(Path("all.json").read_text()),
            json.load(archive.open("annotations.json")),
        ):
            assert [each["name"] for each in coco["categories"]] == [f"{markup} m", "segment"]
            assert sum(each["category_id"] == 1 for each in coco["annotations"]) == 2


def test_a_dropped_file_is_cut_out_by_clicks(visit, picture_file):
    user = visit([], DISC.shape)
    expect(user.page.get_by_text("Drop an image here")).to_be_visible()
    user.drop("../a.png", picture_file("elsewhere.png", RED_ON_BLUE).read_bytes())
    user.ready().click((5, 5))
    user.press("c", "Backspace")
    user.settled()
    assert saved().labels.all()
    expect(user.page.locator("canvas.overlay")).to_be_visible()
    with user.editing():
        user.click((48, 60))
    assert user.overlay_at((48, 70))[3] == 0 and user.overlay_at((5, 5))[3] > 200
    with user.editing():
        user.click((48, 80), "Alt")
    assert user.overlay_at((48, 80))[3] > 200
    user.click((20, 20))
    user.press("Backspace")
    download = user.download("Cut-out, with soft edges")
    assert download.suggested_filename == "a.cutout.png"
    expected = segment.ncut(RED_ON_BLUE).cutout([(48, 60)], [(48, 80)]).rgba
    assert np.array_equal(PIL.Image.open(download.path()), expected)
    assert np.array_equal(saved().cutout().rgba, expected)
    user.settled().page.get_by_label("Overlay opacity").fill("100")
    alpha = expected[..., 3]
    soft = np.argwhere((alpha > 10) & (alpha < 245))
    assert len(soft)
    for point in map(tuple, soft[:: 1 + len(soft) // 5]):
        assert user.overlay_at(point)[3] == 255 - alpha[point]
    assert os.listdir("segmented/uploads") == ["a.png"]


def test_a_sample_another_recipe_and_narrow_screens(visit):
    user = visit([], (520, 696), (768, 1024))
    user.button("nuclei.png").click()
    expect(user.ready().total).to_contain_text("objects")
    expect(user.total).to_have_text(f"{saved('nuclei').n_segments} objects")
    with user.editing():
        user.page.get_by_label("Recipe").select_option("intensity")
    assert saved("nuclei").recipe.name == "intensity"
    user.button("Side panel").click()
    user.button("Download").click()
    boxes = """selector => [...document.querySelectorAll(selector)]
        .filter((each) => each.checkVisibility())
        .map((each) => each.getBoundingClientRect().toJSON())"""
    for width in (768, 360):
        user.page.set_viewport_size({"width": width, "height": 740})
        for box in user.page.evaluate(boxes, "button, input, select"):
            assert box["left"] >= 0 and box["right"] <= width
        in_header = "header :is(button, select, h1, .status):not(.card *)"
        for a, b in itertools.combinations(user.page.evaluate(boxes, in_header), 2):
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            assert across < 1 or min(a["bottom"], b["bottom"]) <= max(a["top"], b["top"])


def test_a_volume_has_a_slider_for_its_slices(visit):
    truth = field((32, 64, 64), 16)
    tifffile.imwrite("a.tif", photographed(truth), imagej=True, metadata={"axes": "ZYX"})
    user = visit(["a.tif"], (64, 64)).ready()
    expect(user.total).to_have_text("4 objects")
    point = np.argwhere(truth[16] == 1).mean(axis=0)
    assert user.overlay_at(point)[3]
    user.page.get_by_label("Slice").fill("0")
    expect(user.page.get_by_text("Slice 1 of 32")).to_be_visible()
    user.press("b")
    user.page.get_by_label("Spread to borders").uncheck()
    with user.editing():
        user.drag((30, 10), (30, 20))
    assert not user.overlay_at(point)[3]
    assert saved().labels[0, 30, 15] == 5 != saved().labels[1, 30, 15]


def test_the_widget_edits_a_result_in_jupyterlab(browser, scratch, tmp_path, picture_file):
    picture_file("a.png", SQUARES)
    sources = [
        "import segment\nwidget = segment.ncut('a.png').explore()\nwidget",
        "f'{widget.result.n_segments} are left'",
        "list(widget.model.classes.values()), widget.result.class_map()[70, 90]",
    ]
    nbformat.write(
        nbformat.v4.new_notebook(
            cells=[*map(nbformat.v4.new_code_cell, sources)],
            metadata={"kernelspec": {"name": "python3", "display_name": ""}},
        ),
        "a.ipynb",
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = [
        f"--port={port}",
        "--ip=127.0.0.1",
        "--IdentityProvider.token=test",
        "--no-browser",
        "--allow-root",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
    ]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    own = {
        f"JUPYTER{kind}_DIR": str(tmp_path / kind)
        for kind in ("_CONFIG", "_RUNTIME", "_DATA", "LAB_SETTINGS", "LAB_WORKSPACES")
    }
    with subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options], env=os.environ | own
    ) as lab:
        try:
            for _ in range(600):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            page = browser.new_page(viewport={"width": 1400, "height": 1100})
            page.goto(f"http://127.0.0.1:{port}/lab/tree/a.ipynb?token=test")
            expect(page.get_by_text("| Idle")).to_be_visible(timeout=90_000)
            cells = page.locator(".jp-Cell .cm-content")
            cells.first.press("Control+Enter")
            user = User(page, (96, 96)).ready()
            user.click(A)
            user.click(B, "Shift")
            user.press("m")
            expect(user.total).to_have_text("3 regions")
            cells.nth(1).press("Control+Enter")
            expect(page.get_by_text("'3 are left'")).to_be_visible()

            user.button("Teach").click()
            for name, point in (("blue", C), ("yellow", D)):
                user.name(name)
                with user.editing():
                    user.click(point)
            user.button("Learn").click()
            expect(page.locator(".outcome")).to_contain_text("Learned 2 classes from 1 image")
            with page.expect_download() as caught:
                user.button("Save the model").click()
            assert "model/model.json" in zipfile.ZipFile(caught.value.path()).namelist()
            cells.last.press("Control+Enter")
            expect(page.get_by_text("(['blue', 'yellow'], np.int32(2))")).to_be_visible()
            user.button("Regions").click()

            user.stage.click(button="right")
            expect(user.page.locator(".summary")).to_contain_text("Area")
            expect(page.locator(".lm-Menu")).to_have_count(0)
            page.get_by_role("button", name="Restart the kernel", exact=True).click()
            page.locator(".jp-Dialog .jp-mod-accept").click()
            for _ in range(300):  # the page learns of the restart once it cannot send
                user.button("Undo").click()
                if page.locator(".warning").is_visible():
                    break
                page.wait_for_timeout(100)
            expect(page.locator(".warning")).to_contain_text("Run its cell again")
        finally:
            kernels = psutil.Process(lab.pid).children(recursive=True)
            lab.kill()  # asked to stop while its kernel restarts, it may wait for ever
            for kernel in kernels:
                with suppress(psutil.NoSuchProcess):
                    kernel.kill()
    assert not Path("segmented").exists()


def test_a_time_lapse_is_edited_by_frame_or_by_track(visit):
    write_clip("a.gif")
    user = visit(["a.gif"], (96, 160)).ready()
    expect(user.total).to_have_text("2 regions")
    ball = user.overlay_at((30, 30))
    user.page.get_by_label("Frame").fill("5")
    expect(user.total).to_have_text("3 regions")
    assert user.overlay_at((30, 60)) == ball != user.overlay_at((30, 30))
    user.click((30, 60))
    with user.editing():
        user.press("Delete")
    assert saved().labels[0, 30, 30] == 2 and not saved().labels[5, 30, 60]

    user.press("ArrowDown")
    expect(user.total).to_have_text("3 regions")
    user.page.wait_for_url("**#1/5")
    user.page.reload()
    expect(user.page.get_by_text("Frame 5 of")).to_be_visible()
    user.ready().click((30, 54))
    user.press("ArrowUp", "b")
    expect(user.target).to_have_text("Painting track 2, in frame 6 only")
    user.drag((30, 58), (30, 62))
    user.settled()
    assert saved().labels[5, 30, 60] == 2

    user.button("Whole track").click()
    with user.editing():
        user.press("Delete")
    assert 2 not in saved().labels
    user.server.close()
    user = visit(["a.gif"], (96, 160)).ready()
    with user.editing():
        user.press("Control+z")
    assert saved().labels[0, 30, 30] == 2
