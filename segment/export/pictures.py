"""A result's pictures: its labels, overlay and boundaries, and a mask or layer for each region."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import numpy as np

from segment._runtime.arrays import Array
from segment.errors import InputError
from segment.export.labelled import Labelled
from segment.image.display import to_rgb
from segment.image.source import MAX_TILED_PIXELS
from segment.image.windows import Window, whole
from segment.io.files import StagedPath
from segment.io.formats.animation import write_gif
from segment.io.formats.png import write_png
from segment.io.write import WindowedArray, label_formats, write_map
from segment.render.preview import display_ranges, frame_overlays, overlay_of

BYTES = np.dtype(np.uint8)
USUAL_INTERVAL, REAL_TIME = 0.15, (0.02, 1)  # seconds; a time-lapse plays faster than it ran


def write_labels(stage: StagedPath, labelled: Labelled) -> None:
    labels = labelled.state.labels
    dtype = np.min_scalar_type(int(labels.ids.max(initial=0)))
    array = WindowedArray(
        lambda window: labels.segments(window).labels().astype(dtype, copy=False),
        dtype,
        [block for block, _ in labelled.filled],
    )
    write_map(stage, "labels", array, labelled.source, label_formats(labelled.source, dtype))


def write_overlay(stage: StagedPath, labelled: Labelled) -> None:
    state, source = labelled.state, labelled.source
    if source.is_timed:
        is_real = REAL_TIME[0] <= (source.interval or 0) <= REAL_TIME[1]
        frames = frame_overlays(state, labelled.style, range(source.shape[0]))
        write_gif(stage("overlay.gif"), frames, source.interval if is_real else USUAL_INTERVAL)
    else:
        write_png(stage("overlay.png"), overlay_of(state, labelled.style, labelled.executor))


def write_boundaries(stage: StagedPath, labelled: Labelled) -> None:
    strength = np.rint(labelled.state.boundaries() * 255).astype(np.uint8)
    write_map(stage, "boundaries", WindowedArray(strength.__getitem__, BYTES), labelled.source)


def write_masks(stage: StagedPath, labelled: Labelled) -> None:
    def mask(inside: Callable[[Window], Array], window: Window) -> Array:
        return inside(window).view(np.uint8) * np.uint8(255)

    for name, inside in _regions(labelled):
        array = WindowedArray(partial(mask, inside), BYTES)
        write_map(stage, f"masks/{name}", array, labelled.source)


def write_cutouts(stage: StagedPath, labelled: Labelled) -> None:
    """Write each region in RGBA at the image's size, so that they stack as layers."""
    source, ranges = labelled.source, display_ranges(labelled.state)

    @lru_cache(maxsize=1)
    def colours(*corners: tuple[int, int]) -> Array:
        image = source.read(*source.in_space(tuple(slice(*ends) for ends in corners)))
        rgb = to_rgb(image.pixels, image.colour, image.mask, ranges)
        return rgb[None] if source.is_timed else rgb

    def layer(inside: Callable[[Window], Array], window: Window) -> Array:
        shown = inside(window)
        rgba = np.zeros((*shown.shape, 4), np.uint8)
        if shown.any():
            rgb = colours(*((span.start, span.stop) for span in window or whole(source.shape)))
            rgba[shown] = np.insert(rgb[shown], 3, 255, axis=1)
        return rgba

    for name, inside in _regions(labelled):
        array = WindowedArray(partial(layer, inside), BYTES, has_samples=True)
        write_map(stage, f"cutouts/{name}", array, source)


def _regions(labelled: Labelled) -> Iterator[tuple[str, Callable[[Window], Array]]]:
    """Each region's file name, and the function that tells its pixels in a window."""
    labels, is_whole = labelled.state.labels, labelled.source.kind == "whole"
    if not is_whole and len(labels.ids) * math.prod(labels.shape) > MAX_TILED_PIXELS:
        raise InputError(
            f"a full-size picture of each of {len(labels.ids):,} regions would be above the limit "
            "of 2^36 pixels in all; export geojson or coco instead"
        )
    read = labels.segments().labels().__getitem__ if is_whole else labels.read

    def inside(label: int, window: Window) -> Array:
        return read(window) == label

    for label in labels.ids.tolist():
        yield str(label).zfill(len(str(labels.ids[-1]))), partial(inside, label)
