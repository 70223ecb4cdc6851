"""In Chromium: the time from pressing Learn after one more stroke until the image is labelled."""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

import segment
from benchmarks.tools import arguments, table
from tests.browser import User, chromium, exploring

ROUNDS, DABS = 5, 2


def dab(user: User, truth: np.ndarray, number: int, rng: np.random.Generator) -> None:
    """Mark one of the pixels of a class."""
    user.name(f"class {number}")
    with user.editing():
        user.click(rng.choice(np.argwhere(truth[40:, 60:] == number)) + np.array([40, 60]))


def measure(user: User, labels: list[Path]) -> list[float]:
    """Dab each class in each example, learn, and time learning again after each further dab."""
    rng, times = np.random.default_rng(0), []
    user.ready().press("l", "b")
    for index, path in enumerate(labels):
        user.press(*["ArrowRight"] * bool(index))
        truth = segment.read_labels(path)[0]
        user.ready().shape = truth.shape
        numbers = np.setdiff1d(truth[40:, 60:], [0])
        for number in numbers.repeat(DABS):
            dab(user, truth, number, rng)
    for _ in range(1 + ROUNDS):
        dab(user, truth, rng.choice(numbers), rng)
        started = time.perf_counter()
        with user.editing():
            user.press("l")
        times.append(time.perf_counter() - started)
        expect(user.page.locator(".outcome")).to_be_visible()
    return times


if __name__ == "__main__":
    rows = []
    with chromium() as browser:
        for examples in sorted(arguments(__doc__).parse_args().data.glob("classes/*/examples")):
            with tempfile.TemporaryDirectory() as folder:
                images = shutil.copytree(examples / "images", Path(folder, "images"))
                with exploring(images, "-o", Path(folder, "out"), "--recipe", "photo") as server:
                    page = browser.new_page(viewport={"width": 1440, "height": 900})
                    page.goto(server.address)
                    first, *later = measure(User(page, ()), sorted(examples.glob("labels/*")))
                    page.close()
            rows.append([examples.parent.name, *np.round([first, np.median(later), max(later)], 1)])
    table(["Seconds", "First", "Again, median", "Again, slowest"], rows)
