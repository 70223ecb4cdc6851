"""The overlay of a result: of a whole image, of a large one's overview, or of each frame."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from segment import pipeline
from segment._runtime.arrays import Array
from segment._runtime.executor import Executor
from segment.choices import STYLES
from segment.editing import frame_window
from segment.errors import check_choice
from segment.image.display import SLICES, channel_ranges, montage, to_rgb
from segment.image.runs import Runs
from segment.image.source import Source
from segment.image.windows import shape_of, shrunk
from segment.labels.base import Segments, looked_up
from segment.learning.numbers import BACKGROUND
from segment.render import colours
from segment.render.overlay import overlay
from segment.scale.overview import Overview
from segment.selection import Count, Level, Merge, Recut, Scribbles
from segment.state import ResultState

FRAME_SIDE = 720
NO_CLASS = 128  # the grey of a region without a class, among others that have one


def overlay_of(state: ResultState, style: str, executor: Executor | None = None) -> Array:
    """A uint8 RGB picture: for tiles of up to four megapixels, and for frames a grid of some."""
    check_choice(style, STYLES, "overlay style")
    if state.source.is_timed:
        picks = np.unique(np.linspace(0, state.source.shape[0] - 1, SLICES).astype(int))
        return montage(np.stack(list(frame_overlays(state, style, picks, FRAME_SIDE // 2))))
    if state.source.kind == "whole":
        image, segments = state.source.read_or_blank(), state.labels.segments()
    else:
        overview = overview_of(state, executor)
        image, labels = overview.image(), _sampled(state, overview)
        if _is_by_class(state):  # its regions may be far smaller than the overview's pixels
            places = looked_up(labels, _class_places(state))
            table = _class_colours(np.arange(1, places.max() + 1))
            return overlay(image, places, table, style, outlined=overview.factors.max() <= 2)
        if state.recipe.kind == "objects" and overview.factors.max() > 2:  # no room for outlines
            places = np.where(labels > 0, 1 + (labels - 1) % len(colours.PALETTE), 0)
            return overlay(image, places, colours.PALETTE, "fill", outlined=False)
        segments = Segments.of(Runs.of(labels))
    return overlay(image, segments.index, region_colours(state, segments), style)


def frame_overlays(
    state: ResultState, style: str, frames: Iterable[int], side: int = FRAME_SIDE
) -> Iterator[Array]:
    """The overlays of some frames of a time-lapse, thinned to about `side` pixels."""
    ranges, space = display_ranges(state), state.source.space
    step = 1 + (max(space[-2:]) - 1) // (side if len(space) == 2 else side // 3)
    thinned = (*[slice(None)] * (len(space) - 2), *np.s_[::step, ::step])
    for index in map(int, frames):
        image = state.source.read_or_blank((), index).read(thinned)
        rgb = to_rgb(image.pixels, image.colour, image.mask, ranges)
        segments = Segments.of(Runs.of(state.labels.read(frame_window(state, index))[0][thinned]))
        picture = replace(image, pixels=rgb, colour=True)
        yield overlay(picture, segments.index, region_colours(state, segments), style)


def display_ranges(state: ResultState) -> Array | None:
    """The values shown as black and white, the same in all tiles or frames so that they match."""
    source: Source = state.source
    if source.kind == "whole" or not source.has_pixels:
        return None
    samples = source.sampled_frames() if source.is_timed else [overview_of(state).image()]
    found = np.array([channel_ranges(each.pixels, each.colour, each.mask) for each in samples])
    return np.c_[found[..., 0].min(axis=0), found[..., 1].max(axis=0)] if len(found) else None


def overview_of(state: ResultState, executor: Executor | None = None) -> Overview:
    """The overview of an image that was cut in tiles, read now if its cache lacks it."""
    assert state.cache is not None
    overview = Overview(state.source, state.cache)
    overview.scan(executor or Executor())
    return overview


def region_colours(state: ResultState, segments: Segments) -> Array:
    """A colour for each of a result's segments, which changes as little as it can with edits."""
    ids, selection = segments.ids, state.selection
    if _is_by_class(state):
        return _class_colours(looked_up(ids, _class_places(state)))
    if selection.is_shared or state.source.is_timed:  # to match across images
        return colours.by_number(ids)
    inherited = _inherited_colours(state)
    # Objects that lie near each other should differ, touching or not.
    keeps_numbers = state.recipe.kind == "objects" or isinstance(selection.request, Scribbles)
    if len(inherited) or keeps_numbers or state.source.kind == "tiles":
        wishes = colours.by_number(ids)
    else:
        wishes = colours.by_place(segments)
    is_old = ids <= len(inherited)
    wishes[is_old] = inherited[ids[is_old] - 1]
    if len(inherited) and not selection.edits:
        return wishes
    grown = [edit.into for edit in selection.edits if isinstance(edit, Merge)]
    return colours.apart(segments, wishes, np.isin(ids, grown))


def _is_by_class(state: ResultState) -> bool:
    prediction = state.selection.prediction
    return prediction is not None and bool(prediction.model)


def _class_places(state: ResultState) -> dict[int, int]:
    """For each region: 1 if it has no class, and else its class's place from 2, as in its model."""
    names = [
        name for name, number in state.class_wishes.items() if (name, number) != (BACKGROUND, 0)
    ]
    places, classes = {name: place for place, name in enumerate(names, 2)}, state.classes
    return {label: places.get(classes.get(label, ""), 1) for label in state.labels.ids.tolist()}


def _class_colours(places: Array) -> Array:
    return np.where(places[:, None] > 1, colours.by_number(places - 1), np.uint8(NO_CLASS))


def _inherited_colours(state: ResultState) -> Array:
    """The colours of labels 1, 2, … as they were before any edit, if a hierarchy gave them."""
    solved, request = state.solves.own, state.selection.request
    if not solved or not state.recipe.nests or not isinstance(request, Count | Level):
        return colours.PALETTE[:0]
    recuts = [edit for edit in state.selection.edits if isinstance(edit, Recut)]
    first = pipeline.select(solved, Count(recuts[-1].count) if recuts else request).of_nodes
    inherited = np.zeros((first.max(), 3), np.uint8)
    pairs = solved.nested.image_graph.rag.pairs
    places = colours.descent(solved.hierarchy, pairs, solved.graph.sizes, len(inherited))
    inherited[first - 1] = colours.PALETTE[places]
    return inherited


def _sampled(state: ResultState, overview: Overview) -> Array:
    """The label under the middle of each pixel of the overview."""
    factors = overview.factors
    labels = np.zeros(-(-np.array(state.source.shape) // factors), np.int32)
    for block in state.labels.blocks():
        if len(state.labels.ids_near(block)):
            middles = (
                np.arange(step // 2, side + step // 2, step).clip(max=side - 1)
                for side, step in zip(shape_of(block), factors, strict=True)
            )
            labels[shrunk(block, factors)] = state.labels.read(block)[np.ix_(*middles)]
    return labels
