"""A real Chromium, the explorer's own process, and a user at the page."""

import asyncio
import os
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import segment
from segment.batch.settings import Settings
from segment.explorer.core import Explorer
from segment.explorer.listing import home_of, items_in
from segment.explorer.server import Server
from segment.explorer.uploads import Uploads
from tests.pictures import quadrants

SQUARES = np.uint8([[200, 40, 40], [40, 160, 60], [40, 60, 200], [230, 220, 90]])[quadrants(96)]
A, B, C, D = (20, 20), (20, 70), (70, 20), (70, 70)
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def chromium_path():
    names = (os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium():
    if not (path := chromium_path()):
        (pytest.fail if os.environ.get("NEEDS_BROWSER") else pytest.skip)(
            "no Chromium on PATH or in $CHROMIUM"
        )
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@contextmanager
def exploring(*arguments, cwd=None):
    """Gives the process, with its `address`."""
    command = [sys.executable, "-m", "segment", "explore", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=cwd) as process:
        try:
            process.address = process.stdout.readline().strip()
            yield process
        finally:
            process.kill()


class Served:
    """An explorer in this process, which starts sooner. While `gate` is clear, edits wait."""

    def __init__(self, *inputs, **options):
        output, settings = Path("segmented").absolute(), Settings(**options)
        items = items_in(list(map(Path, inputs)), output, settings)
        self.explorer, self.gate = Explorer(items, home_of(items, output)), threading.Event()
        self.gate.set()
        answer = self.explorer.answer
        self.explorer.answer = lambda request: (
            (request["ask"] != "edit" or self.gate.wait()) and answer(request)
        )
        server = Server(self.explorer, Uploads(self.explorer, output, settings), 0)
        self.address, self._stop = server.address, asyncio.Event()
        self._loop = asyncio.new_event_loop()
        serving = server.serve(self._stop)
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=(serving,))
        self._thread.start()

    def close(self):
        if self._thread.is_alive():
            self.gate.set()
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()
            self._loop.close()
            assert not self.explorer.close()


@contextmanager
def visiting(browser):
    """Gives a function that opens a tab on a server, or on a new one for a list of inputs.

    The tab's script must raise nothing, and reach nothing but its own server.
    """
    problems = []
    with ExitStack() as stack:

        def open_tab(server, shape=(96, 96), size=(1000, 640), **options):
            if not hasattr(server, "address"):
                server = Served(*server, **options)
                stack.callback(server.close)
            viewport = dict(zip(("width", "height"), size, strict=True))
            context = stack.enter_context(browser.new_context(viewport=viewport))
            page, own = context.new_page(), server.address.split("?")[0]
            page.on("pageerror", problems.append)
            page.on("request", lambda each: own in each.url or problems.append(each.url))
            user = User(page, shape)
            user.server, user.sent = server, []
            page.on("websocket", lambda each: each.on("framesent", user.sent.append))
            page.goto(server.address)
            return user

        yield open_tab
    assert not problems, problems


def saved(name="a"):
    return segment.load(f"segmented/{name}.json")


class User:
    """Points are (row, column) in a picture of `shape` that fits the stage."""

    def __init__(self, page, shape):
        self.page, self.shape, self.stage = page, shape, page.locator(".stage")
        self.total, self.status = page.locator(".total"), page.locator(".status")
        self.notes, self.target = page.get_by_role("log"), page.locator(".target")

    def ready(self):
        expect(self.stage).to_be_visible()
        expect(self.page.locator(".stage[data-drawn]")).to_have_count(1)
        return self

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def place(self, point):
        box, (rows, columns) = self.stage.bounding_box(), self.shape
        scale = min(box["width"] / columns, box["height"] / rows)
        return (
            box["x"] + box["width"] / 2 + (point[1] + 0.5 - columns / 2) * scale,
            box["y"] + box["height"] / 2 + (point[0] + 0.5 - rows / 2) * scale,
        )

    def click(self, point, key=None):
        if key:
            self.page.keyboard.down(key)
        self.page.mouse.click(*self.place(point))
        if key:
            self.page.keyboard.up(key)

    def drag(self, *points):
        self.page.mouse.move(*self.place(points[0]))
        self.page.mouse.down()
        for point in points[1:]:
            self.page.mouse.move(*self.place(point), steps=5)
        self.page.mouse.up()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def name(self, name):
        self.press("n")
        self.page.keyboard.insert_text(name)
        self.press("Enter")

    def drop(self, name, content):
        script = """([name, bytes]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
            document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
        }"""
        self.page.evaluate(script, [name, list(content)])

    def settled(self):
        """Ends once every edit of the shown image is answered and stored."""
        self.page.locator('.status[data-state="saved"]').wait_for()
        return self

    @contextmanager
    def editing(self):
        """Ends once the edit is drawn."""
        before = self.stage.get_attribute("data-drawn")
        yield
        expect(
            self.page.locator(
                f'.stage[data-drawn]:not([data-drawn="{before}"], [data-drawn^=count])'
            )
        ).to_have_count(1)

    def overlay_at(self, point):
        """The overlay's RGBA there, once it has been drawn."""
        script = """async (canvas, [x, y]) => {
            await new Promise(requestAnimationFrame);
            const box = canvas.getBoundingClientRect(), density = canvas.width / box.width;
            const place = [(x - box.x) * density, (y - box.y) * density];
            return [...canvas.getContext("2d").getImageData(...place, 1, 1).data];
        }"""
        return self.page.locator("canvas.overlay").evaluate(script, self.place(point))

    def download(self, name):
        self.button("Download").click()
        with self.page.expect_download() as caught:
            self.button(name).click()
        return caught.value
