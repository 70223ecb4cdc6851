"""Redraws the README's pictures."""

import tempfile
from io import BytesIO
from pathlib import Path

import numpy as np
import PIL.Image
from matplotlib import pyplot

import segment
from benchmarks.quality import cut_normalized
from benchmarks.tools import load
from segment.image.runs import Runs
from segment.labels.base import Segments
from segment.render.colours import apart, by_number
from segment.render.overlay import overlay
from tests.browser import User, chromium, exploring

IMAGES = Path(__file__).parents[1] / "images"
SAMPLES = ("coffee", "chelsea", "astronaut", "coins")


def draw(photo: np.ndarray, labels: np.ndarray) -> np.ndarray:
    segments = Segments.of(Runs.of(labels))
    colours = apart(segments, by_number(segments.ids), np.zeros(len(segments.ids)))
    return overlay(segment.read_image(photo), segments.index, colours)


def save(name: str, picture: PIL.Image.Image) -> None:
    picture.convert("RGB").save(IMAGES / "readme" / f"{name}.jpg", quality=88)


def jobs() -> None:
    coffee = load(IMAGES / "coffee.png")
    save("overlay", PIL.Image.fromarray(np.hstack([coffee, segment.ncut(coffee, 6).overlay()])))
    save("regions", PIL.Image.fromarray(segment.ncut(coffee).overlay()))
    save("objects", PIL.Image.fromarray(segment.ncut(IMAGES / "nuclei.png").overlay()[:400, :600]))
    cut = segment.ncut(coffee, recipe="deep").cutout()
    save("cutout", PIL.Image.open(BytesIO(cut._repr_png_())))


def explorer() -> None:
    inputs = [IMAGES / f"{name}.png" for name in (*SAMPLES, "nuclei")]
    with (
        tempfile.TemporaryDirectory() as folder,
        chromium() as browser,
        exploring(*inputs, "-o", folder) as server,
    ):
        page = browser.new_page(viewport={"width": 1200, "height": 800})
        page.goto(server.address)
        page.get_by_role("button", name="coffee.png").click()
        page.wait_for_timeout(3000)
        user = User(page, (400, 600)).ready()
        user.click((150, 290))
        page.mouse.move(*user.place((300, 150)))
        page.wait_for_timeout(3000)
        save("explorer", PIL.Image.open(BytesIO(page.screenshot())))


def comparison() -> None:
    photos = [load(IMAGES / f"{name}.png") for name in SAMPLES]
    titles = ["scikit-image cut_normalized", "segment", "segment --recipe deep"]
    widths = [photo.shape[1] / photo.shape[0] for photo in photos]
    figure, axes = pyplot.subplots(
        3, 4, figsize=(13, 7.4), width_ratios=widths, layout="constrained"
    )
    for photo, column in zip(photos, axes.T, strict=True):
        peer = cut_normalized(np.dstack([photo] * 3) if photo.ndim == 2 else photo) + 1
        pictures = [
            draw(photo, peer),
            segment.ncut(photo).overlay(),
            segment.ncut(photo, recipe="deep").overlay(),
        ]
        for ax, picture in zip(column, pictures, strict=True):
            ax.imshow(picture)
            ax.set(xticks=[], yticks=[])
    for ax, title in zip(axes[:, 0], titles, strict=True):
        ax.set_ylabel(title)
    figure.savefig(IMAGES / "readme" / "comparison.jpg", dpi=110, pil_kwargs={"quality": 88})


if __name__ == "__main__":
    jobs()
    explorer()
    comparison()
