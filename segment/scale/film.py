"""A time-lapse, whose regions keep their numbers from frame to frame."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from segment.errors import InputError
from segment.export.table import with_classes, write_rows
from segment.image.runs import Runs
from segment.image.source import Image, LazyImage, MissingImage, Source, check_size, stand_in
from segment.image.windows import whole
from segment.io.formats import ome_zarr, open_source, reading
from segment.io.formats.animation import write_gif
from segment.io.formats.tiff_out import write_frames
from segment.io.raster import ReadOptions
from segment.io.read import is_file_or_picture
from segment.io.strokes import read_strokes
from segment.io.windowed import as_stack
from segment.labels.nodes import Segments
from segment.measure.table import Columns, measure_regions
from segment.recipes import Recipe
from segment.render import colours
from segment.render.display import SLICES, channel_ranges, montage, to_rgb
from segment.render.overlay import overlay
from segment.result import Home, Segmentation
from segment.scale.executor import ArrayCache, Executor
from segment.scale.piecewise import NO_FINDINGS, Piecewise
from segment.scale.tracker import Tracker, sampled_frames
from segment.selection import Correct, Edit, Given, Repaint, Request, Selection, as_request
from segment.store import state
from segment.store.transaction import StagedPath
from segment.unsolved import Unsolved

Array = np.ndarray

PREVIEW_SIDE = 720
USUAL_INTERVAL, REAL_TIME = 0.15, (0.02, 1)  # seconds; a time-lapse plays faster than it ran


class Film(Piecewise):
    """Time is the first axis of its labels."""

    KIND = "frames"
    WITHOUT_GRAPH = "a time-lapse has a graph for each frame; take one with .frame(index)"

    @classmethod
    def request_for(
        cls, source: LazyImage, count: int | None, level: float | None, strokes: Any
    ) -> Request:
        """Strokes are for the first frame; or, with a time axis of their own, for each."""
        if strokes is not None:
            strokes = (
                _strokes_in_time(strokes, source, count)
                if _has_time(strokes, source)
                else read_strokes(strokes, source.frame(0), count)
            )
        return as_request(count, level, strokes, math.prod(source.shape[1:]))

    @classmethod
    def cut(
        cls,
        source: LazyImage,
        recipe: Recipe | None,
        request: Request,
        seed: int,
        cache: ArrayCache,
        executor: Executor,
    ) -> Self:
        follower = Tracker(source, recipe, request, seed)
        return cls(source, follower.recipe, seed, Selection(request), follower.cut(cache, executor))

    def frame(self, index: int) -> Segmentation:
        """One frame's image and labels, as a result of its own."""
        if (
            isinstance(index, bool)
            or not isinstance(index, Integral)
            or not 0 <= index < self.source.shape[0]
        ):
            raise InputError(f"there is no frame {index!r}: it has {self.source.shape[0]}, from 0")
        runs = Runs.of(self.frame_labels(index))
        given = Selection(Given(runs, self.fresh_label() - 1))
        return Unsolved(
            self.frame_image(index), self.recipe, self.seed, given, runs, Home(), NO_FINDINGS
        )

    def frame_labels(self, index: int) -> Array:
        return self.on_disk.read((slice(index, index + 1), *whole(self.source.shape[1:])))[0]

    def frame_image(self, index: int) -> Image:
        if isinstance(self.source, LazyImage):
            return self.source.frame(index)
        assert isinstance(self.source, MissingImage)
        return stand_in(replace(self.source, shape=self.source.shape[1:]))

    def frame_picture(self, index: int) -> Image:
        """In 8-bit RGB, with one stretch for all frames so that they do not flicker."""
        image = self.frame_image(index)
        return replace(
            image, pixels=to_rgb(image.pixels, image.colour, image.mask, self._ranges), colour=True
        )

    def split(self, label: int, frame: int | None = None) -> Self:
        """The region in two, in one `frame`."""
        if frame is None:
            raise InputError("say in which frame to split it, with frame=")
        return self._repainted({frame: self.frame(frame).split(label).labels})

    def correct(self, strokes: Any) -> Self:
        """`strokes` have a time axis, and each frame's correct that frame."""
        return self.edited(Correct(Runs.of(_strokes_in_time(strokes, self.source, None, least=1))))

    def edited(self, edit: Edit) -> Self:
        if not isinstance(edit, Correct):
            return super().edited(edit)
        space, changed = self.source.shape[1:], {}
        for index in np.unique(edit.strokes.marked()[0] // math.prod(space)).tolist():
            strokes = edit.strokes.part((slice(index, index + 1), *whole(space)))[0]
            changed[index] = self.frame(index).edited(Correct(Runs.of(strokes))).labels
        return self._repainted(changed)

    def _repainted(self, frames: dict[int, Array]) -> Self:
        pixels, values = [], []
        for index, labels in sorted(frames.items()):
            changed = np.flatnonzero(labels != self.frame_labels(index))
            pixels.append(changed + index * labels.size)
            values.append(labels.take(changed))
        runs = Runs.of_pixels(self.source.shape, np.concatenate(pixels), np.concatenate(values), -1)
        return self.edited(Repaint(runs))

    def overlay(self, style: str = "fill") -> Array:
        """A grid of up to twelve frames."""
        picks = np.unique(np.linspace(0, self.source.shape[0] - 1, SLICES).astype(int))
        return montage(
            np.stack([self._drawn(index, style, PREVIEW_SIDE // 2) for index in picks.tolist()])
        )

    def regions(self) -> Columns:
        """A row for each label and frame."""
        parts = list(self._columns())
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def write_parts(
        self, stage: StagedPath, kinds: Sequence[str], style: str, title: str
    ) -> state.Arrays:
        source, frames = self.source, range(self.source.shape[0])
        if "labels" in kinds:
            dtype = np.min_scalar_type(int(self._names().max(initial=0)))
            labels = (self.frame_labels(index).astype(dtype) for index in frames)
            if source.geometry.kind == "zarr":
                ome_zarr.write_frames(stage("labels.ome.zarr"), labels, source, dtype)
            else:
                write_frames(stage("labels.tif"), labels, source, dtype)
        if "overlay" in kinds:
            is_real = source.interval and REAL_TIME[0] <= source.interval <= REAL_TIME[1]
            pictures = (self._drawn(index, style, PREVIEW_SIDE) for index in frames)
            write_gif(
                stage("overlay.gif"),
                pictures,
                source.interval if source.interval and is_real else USUAL_INTERVAL,
            )
        if "csv" in kinds:
            write_rows(stage("regions.csv"), self._columns())
        return {"names": self._names()}

    @cached_property
    def _ranges(self) -> Array | None:
        if not isinstance(self.source, LazyImage):
            return None
        found = np.array(
            [
                channel_ranges(frame.pixels, frame.colour, frame.mask)
                for frame in sampled_frames(self.source)
            ]
        )
        return np.c_[found[..., 0].min(axis=0), found[..., 1].max(axis=0)] if len(found) else None

    def _drawn(self, index: int, style: str, side: int) -> Array:
        image, labels = self.frame_picture(index), self.frame_labels(index)
        step = 1 + (max(labels.shape[-2:]) - 1) // (side if labels.ndim == 2 else side // 3)
        thinned = (..., *np.s_[::step, ::step])
        mask = None if image.mask is None else image.mask[thinned]
        image = replace(image, pixels=image.pixels[(*thinned, slice(None))], mask=mask)
        segments = Segments.of(Runs.of(labels[thinned]))
        return overlay(image, segments.index, colours.by_number(segments.names), style)

    def _columns(self) -> Iterator[Columns]:
        source, classes = self.windowed, self.classes
        for index in range(source.shape[0]):
            columns = measure_regions(self.frame_labels(index), source.frame(index))
            times = {"frame": np.full(len(columns["label"]), index)}
            if source.interval:
                times["time_s"] = times["frame"] * source.interval
            yield with_classes({"label": columns["label"]} | times | columns, classes)


def _has_time(strokes: Any, source: LazyImage) -> bool:
    if not is_file_or_picture(strokes):
        return np.shape(strokes)[: len(source.shape)] == source.shape
    with reading(strokes):
        stack = as_stack(open_source(strokes, ReadOptions(layer=True, like=source.shape[1:])))
    return bool(stack.frames) or stack.shape == source.shape


def _strokes_in_time(strokes: Any, source: Source, count: int | None, least: int = 2) -> Array:
    check_size(source.shape)
    return read_strokes(strokes, stand_in(source), count, least)
