"""Lays out and saves the manual's pictures."""

from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

import numpy as np
import PIL.Image
from matplotlib.figure import Figure

import segment
from segment.image.runs import Runs
from segment.labels.base import Segments
from segment.render.colours import apart, by_number
from segment.render.overlay import overlay

IMAGES = Path(__file__).parents[1] / "images"
MOST_BYTES = 115_000
INCHES, DPI = 11, 100


def sample(name: str) -> np.ndarray:
    return np.asarray(PIL.Image.open(IMAGES / f"{name}.png"))


def draw(photo: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Draw any labels from 1 as an overlay."""
    segments = Segments.of(Runs.of(labels))
    colours = apart(segments, by_number(segments.ids), np.zeros(len(segments.ids)))
    return overlay(segment.read_image(photo), segments.index, colours)


def as_jpeg(picture: PIL.Image.Image, most_bytes: int) -> bytes:
    """Encode a picture on white, at the best quality that fits."""
    white = PIL.Image.new("RGBA", picture.size, "white")
    opaque = PIL.Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")
    for quality in range(88, 30, -4):
        opaque.save(encoded := BytesIO(), "JPEG", quality=quality, optimize=True)
        if encoded.tell() <= most_bytes:
            return encoded.getvalue()
    raise ValueError(f"a picture of {picture.size} does not fit in {most_bytes} bytes")


def save(name: str, picture: Figure | np.ndarray | bytes) -> None:
    """Write a figure, an array or a PNG's bytes as `images/NAME.jpg`."""
    if isinstance(picture, Figure):
        picture.savefig(drawn := BytesIO(), dpi=DPI, bbox_inches="tight", pad_inches=0.04)
        picture = drawn.getvalue()
    is_file = isinstance(picture, bytes)
    opened = PIL.Image.open(BytesIO(picture)) if is_file else PIL.Image.fromarray(picture)
    (IMAGES / f"{name}.jpg").write_bytes(as_jpeg(opened, MOST_BYTES))


def panels(*rows: Mapping[str, np.ndarray]) -> Figure:
    """Lay out rows of pictures by their titles. A column is as wide as its first picture needs."""
    widths = [picture.shape[1] / picture.shape[0] for picture in rows[0].values()]
    height = len(rows) * (INCHES / sum(widths) + 0.25)
    figure = Figure(figsize=(INCHES, height), layout="compressed")
    grid = figure.subplots(len(rows), len(widths), width_ratios=widths, squeeze=False)
    for axes, row in zip(grid, rows, strict=True):
        for ax, (title, picture) in zip(axes, row.items(), strict=True):
            ax.imshow(picture, cmap="gray")
            ax.set_title(title, fontsize=13)
            ax.set(xticks=[], yticks=[], frame_on=False)
    return figure
