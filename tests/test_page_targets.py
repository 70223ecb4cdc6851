"""In a real Chromium: an edit's target is shown before it is made, and nothing gets stuck."""

import numpy as np
from playwright.sync_api import expect
from scipy import ndimage

from tests.browser import SQUARES, A, B, C, D, saved
from tests.pictures import field, iou, photographed, sample


def test_the_brush_says_whom_it_paints_for_and_spreads_no_further_than_its_ring(
    visit, picture_file
):
    user = visit([picture_file("a.png", SQUARES)]).ready()
    first = saved().labels
    user.button("Brush").click()
    expect(user.target).to_have_text("Painting a new region")
    user.server.gate.clear()
    user.drag((70, 10), (70, 20))
    user.drag((70, 70), (70, 80))
    expect(user.target).to_have_text("Painting the new region")
    user.server.gate.set()
    expect(user.settled().target).to_have_text("Painting region 5")
    assert saved().labels[70, 15] == saved().labels[70, 75] == 5 == saved().n_segments

    user.button("Start a new one").click()
    user.page.mouse.move(*user.place((35, 24)))
    user.page.mouse.wheel(0, -300)
    with user.editing():
        user.page.mouse.down()
        user.page.mouse.up()
    ring = float(user.page.locator(".ring.reach").get_attribute("r"))
    scale = (user.place(B)[0] - user.place(A)[0]) / 50 * np.exp(0.6)
    apart = np.hypot(*(np.argwhere(saved().labels == 6) - (35, 24)).T)
    assert 0 < apart.max() <= ring / scale + 1 < 4

    user.button("Brush").click()
    user.press("f")
    user.page.keyboard.down("Space")
    user.drag(D, C)
    user.page.keyboard.up("Space")
    user.click(C, "Alt")
    expect(user.target).to_have_text("Painting region 5")
    user.click(A, "Alt")
    expect(user.target).to_have_text(f"Painting region {first[B]}")
    assert len(saved().record()["edits"]) == 3


def test_a_click_adds_a_missed_object_by_either_tool(visit, picture_file):
    truth = field((120, 160), 18)
    user = visit(
        [picture_file("a.png", photographed(truth))], truth.shape, recipe="objects"
    ).ready()
    missed = {"b": 7, "a": 8}
    points = {key: ndimage.center_of_mass(truth == label) for key, label in missed.items()}
    for point in points.values():
        user.click(point, "Shift")
    user.press("Delete")
    user.settled()
    before = saved().labels
    for key, point in points.items():
        user.press(key)
        user.click(point)
    user.settled()
    after = saved().labels
    for key, point in points.items():
        assert iou(after == after[tuple(map(int, point))], truth == missed[key]) > 0.8
    assert np.array_equal(after[before > 0], before[before > 0])
    user.click(points["a"])
    expect(user.notes).to_contain_text("already")


def test_the_slider_lets_go_and_any_count_can_be_typed(visit, picture_file):
    picture_file("in/a.png", sample("coffee", 3))
    picture_file("in/b.png", SQUARES)
    user = visit(["in"], (134, 200)).ready()
    slider = user.page.get_by_label("Number of regions")
    box, share = slider.bounding_box(), slider.evaluate("each => each.value / each.max")
    x, y = box["x"] + 8 + share * (box["width"] - 16), box["y"] + box["height"] / 2
    user.page.mouse.move(x, y)
    user.page.mouse.down()
    user.page.mouse.move(x + 100, y)
    user.page.mouse.move(x, y)
    user.page.mouse.up()
    user.click((60, 100))
    expect(user.page.locator(".summary")).to_contain_text("Area")
    assert not saved().record()["edits"]

    user.name("cup")
    for count in (20, 100):
        user.settled().page.get_by_label("Type a count").fill(str(count))
        user.press("Enter")
        expect(user.total).to_have_text(f"{count} regions")
        user.settled()
        assert saved().n_segments == count
    user.page.mouse.click(x, y)
    user.press("ArrowRight")
    expect(user.page.locator("h1")).to_have_text("b.png")
