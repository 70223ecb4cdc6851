"""`cutout_video` and `VideoCutout`: one subject, followed through a video, with soft edges."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from segment import cutting
from segment._runtime.array_cache import ArrayCache
from segment._runtime.arrays import Array
from segment._runtime.executor import Executor
from segment.cutout.files import names_a_picture
from segment.cutout.hints import INSIDE, OUTSIDE, as_hints, marked_pixels
from segment.cutout.layer import layer_of
from segment.cutout_result import as_colour, cutout_of
from segment.errors import InputError, warn
from segment.image.display import to_rgb
from segment.image.runs import Runs
from segment.image.source import Image, Source
from segment.image.windows import Window, whole
from segment.io.files import FilePath
from segment.io.moments import frame_at
from segment.io.read import read_image
from segment.labels.base import LabelMap
from segment.recipes import Recipe, as_recipe
from segment.scale.absence import absences, frames_text
from segment.scale.follower import Follower, Marks
from segment.scale.frame_graph import FrameGraphs
from segment.scale.key_frame import best_frame, candidates
from segment.scale.sample import busiest_frame
from segment.scale.steady import Matte, bounds, steadied
from segment.selection import Count, Hints
from segment.store.describe import source_of
from segment.store.naming import names_for
from segment.store.video_files import VideoFiles, is_video_name
from segment.support import require

CROP_MARGIN = 0.05


def cutout_video(
    video: Any,
    inside: Any = None,
    outside: Any = None,
    box: Any = None,
    strokes: Any = None,
    *,
    frame: int | str = 0,
    recipe: Recipe | str = "deep",
) -> "VideoCutout":
    """Cut a video's main subject, or the one that hints mean, out of every frame.

    Parameters
    ----------
    video : path, (frames, rows, columns, 3) array, or what `read_image` returns
        A video, an animation, a time-lapse, or a folder of frames.
    inside, outside, box, strokes : optional
        As for `Segmentation.cutout`.
    frame : int or str
        The frame that they are on: its number from 0, or a time such as "2.5s" or "1:05".
    recipe : Recipe or str

    Returns
    -------
    VideoCutout
        It follows the subject when it is first used.
    """
    is_file = isinstance(video, str | os.PathLike) and not os.path.isdir(video)
    source = video if isinstance(video, Source) else read_image(video, frames=not is_file)
    if not source.is_timed:
        raise InputError("this is one picture and no video; use ncut(image).cutout()")
    cut = VideoCutout(Footage(source, as_recipe(recipe), keeps_graphs=True))
    if all(each is None for each in (inside, outside, box, strokes)):
        return cut
    return hinted(cut, frame, (inside, outside, box, strokes), may_choose=True)


class Footage:
    """A video, with the work on it that no hint changes, which all its cut-outs share."""

    def __init__(
        self, source: Source, recipe: Recipe, keeps_graphs: bool, executor: Executor | None = None
    ) -> None:
        require("cutout", *["volume"] * (len(source.space) != 2))
        self.source, self._recipe, self.keeps_graphs = source, recipe, keeps_graphs
        self.executor = executor or Executor()
        self._range = busiest_frame(source)[1]
        self.graphs = FrameGraphs(source, recipe, 0, self._range, ArrayCache.temporary())

    def still(self, index: int, hints: Hints) -> tuple[Array, float]:
        """One frame's cut-out as a picture of its own: its labels, and the confidence in them."""
        frame = self.graphs.frame(index)
        state = cutting.cut(frame, Count(), self._recipe)
        strokes = hints.strokes.array() if hints.strokes else None
        cut = cutout_of(state, hints.inside, hints.outside, hints.box, strokes)
        labels = np.where(cut.mask, INSIDE, OUTSIDE).astype(np.int32)
        return labels if frame.mask is None else labels * frame.mask, cut.confidence

    @cached_property
    def unaided(self) -> tuple[int, tuple[Array, float]]:
        """The frame that best shows the main subject, and its cut-out as `still` gives it."""
        frames = candidates(self.source.shape[0])
        cuts = {
            index: self.still(index, Hints())
            for index in self.executor.counted(frames, len(frames), "seeking the subject")
            if _shows_something(self.source.frame(index))
        }
        cuts = {index: cut for index, cut in cuts.items() if (cut[0] == INSIDE).any()}
        if not cuts:
            raise InputError("no subject stands out in this video; click on one")
        index = best_frame(self.graphs, cuts)
        return index, cuts[index]

    def rgb(self, frame: Image) -> Array:
        """A frame in 8 bits, on the same scale as all the others."""
        ranges = None if self._range is None else np.array([self._range])
        return to_rgb(frame.pixels, frame.colour, frame.mask, ranges)


@dataclass(frozen=True, eq=False, repr=False)
class VideoCutout:
    """A video's subject in every frame, as `cutout_video` returns it.

    Attributes
    ----------
    hints : mapping of int to Hints
        The points, box and strokes that it obeys, by frame.
    """

    _footage: Footage
    hints: Mapping[int, Hints] = field(default_factory=dict)
    _chosen_on: int | None = None  # the frame whose hints say what the subject is

    def __len__(self) -> int:
        return int(self._footage.source.shape[0])

    def __repr__(self) -> str:
        return f"VideoCutout({len(self)} frames of {self._footage.source.space})"

    @property
    def key_frame(self) -> int:
        """The frame that the subject is followed from."""
        return self._footage.unaided[0] if self._chosen_on is None else self._chosen_on

    @property
    def confidence(self) -> float:
        """From 0 to 1, the confidence in the key frame's own cut-out."""
        return self._key_cut[1]

    @cached_property
    def absent(self) -> list[int]:
        """The frames in which the subject is hidden or out of view. They are wholly clear."""
        return absences(self._labels).get(INSIDE, [])

    def mask(self, frame: int | str) -> Array:
        """The hard cut of one frame.

        Parameters
        ----------
        frame : int or str
            Its number from 0, or a time such as "2.5s" or "1:05".

        Returns
        -------
        (rows, columns) bool array
        """
        source = self._footage.source
        index = frame_at(source, frame)
        return self._labels.read((slice(index, index + 1), *whole(source.space)))[0] == INSIDE

    def frames(self) -> Iterator[Array]:
        """Matte the frames one by one, so that a long video needs no more memory.

        Returns
        -------
        iterator of (rows, columns, 4) uint8 arrays
            RGBA, not premultiplied, and blank where hidden.
        """
        for matte in steadied(map(self._matte, range(len(self)))):
            rgba = np.dstack([matte.colours, np.rint(255 * matte.alpha).astype(np.uint8)])
            rgba *= rgba[..., 3:] > 0
            yield rgba

    def correct(
        self,
        frame: int | str,
        inside: Any = None,
        outside: Any = None,
        box: Any = None,
        strokes: Any = None,
    ) -> "VideoCutout":
        """Correct one frame, and with it those before and after.

        A point or stroke adds or removes the part around it. A box cuts the frame afresh.

        Parameters
        ----------
        frame : int or str
            Its number from 0, or a time such as "2.5s" or "1:05".
        inside, outside, box, strokes : optional
            As for `Segmentation.cutout`. They add to any that this frame has.

        Returns
        -------
        VideoCutout
            A new one. It reuses the frames' graphs, so it takes a fraction of the time.
        """
        return hinted(self, frame, (inside, outside, box, strokes), may_choose=False)

    def save(
        self,
        path: FilePath = "segmented",
        *,
        background: Any = None,
        mask: bool = False,
        crop: bool = False,
        format: str | None = None,
    ) -> list[Path]:
        """Write the cut-out with the source's timing and sound, over none of the user's files.

        Parameters
        ----------
        path : path
            A folder for NAME.cutout.webm, or a .webm, .mov or .mp4 file.
        background : str or (red, green, blue), optional
            A colour to put the subject on. An MP4 needs one.
        mask : bool
            Whether to write its alpha too, in grey.
        crop : bool
            Whether to keep only the box that the subject stays within.
        format : "webm", "mov", "mp4" or "png", optional
            For a folder. "png" writes a picture for each frame. By default it is "webm", or
            "mp4" with a background.

        Returns
        -------
        list of Path
            The video or the folder of frames, and then any video of the mask.
        """
        path = Path(path)
        if is_video_name(path):
            return write_video(self, path, background, mask, crop, format)
        if names_a_picture(path):
            raise InputError(f"cannot write {path.name}; name a .webm, .mov or .mp4, or a folder")
        names = names_for(source_of(self._footage.source), path, "")
        stems = (path / f"{name}.cutout" for name in names)
        return write_video(self, stems, background, mask, crop, format)

    @cached_property
    def _key_cut(self) -> tuple[Array, float]:
        if self.key_frame in self.hints:
            return self._footage.still(self.key_frame, self.hints[self.key_frame])
        return self._footage.unaided[1]

    @cached_property
    def _labels(self) -> LabelMap:
        footage, first, labels = self._footage, self.key_frame, self._key_cut[0]
        if not (labels == INSIDE).any():
            raise InputError(f"the hints leave no subject in frame {first}; click on one")
        marks = {
            index: Marks(_as_strokes(hints, footage.source.space), partial(self._redrawn, index))
            for index, hints in self.hints.items()
        }
        follower = Follower(footage.graphs, marks, ArrayCache.temporary(), footage.keeps_graphs)
        followed = follower.follow(first, labels, OUTSIDE, footage.executor)
        if frames := absences(followed).get(INSIDE):
            warn(f"the subject is absent from {frames_text(frames)}")
        return followed

    def _redrawn(self, index: int, followed: Array) -> Array | None:
        """A frame's own cut-out, if it has a box, or a click on a subject that was lost."""
        hints = self.hints[index]
        is_lost = not (followed == INSIDE).any() and _points_at_subject(hints)
        return self._footage.still(index, hints)[0] if hints.box or is_lost else None

    def _matte(self, index: int) -> Matte:
        frame = self._footage.source.frame(index)
        rgb = self._footage.rgb(frame)
        pinned = marked_pixels(self.hints.get(index, Hints()), frame.shape)[0]
        alpha, colours = layer_of(rgb, self.mask(index), pinned)
        return Matte(rgb, alpha if frame.mask is None else alpha * frame.mask, colours, pinned)

    def _window(self) -> Window:
        ever = np.zeros(self._footage.source.space, bool)
        for index in range(len(self)):
            ever |= self.mask(index)
        return tuple(map(_even, bounds(ever, CROP_MARGIN), ever.shape))


def hinted(
    cut: VideoCutout, frame: int | str, given: tuple[Any, ...], may_choose: bool
) -> VideoCutout:
    """A cut-out with more hints: inside, outside, box and strokes.

    If they `may_choose`, and are the first to point at a subject, they say what the subject is.
    """
    source = cut._footage.source
    index = frame_at(source, frame)
    hints = _joined(cut.hints.get(index, Hints()), as_hints(source.frame(index), *given))
    chooses = may_choose and cut._chosen_on is None and _points_at_subject(hints)
    return replace(
        cut, hints={**cut.hints, index: hints}, _chosen_on=index if chooses else cut._chosen_on
    )


def write_video(
    cut: VideoCutout,
    target: Path | Iterator[Path],
    background: Any,
    mask: bool,
    crop: bool,
    kind: str | None,
) -> list[Path]:
    """Write a cut-out as one chosen file, or under the first of some stems that is free."""
    footage = cut._footage
    colour = None if background is None else as_colour(background)
    files = VideoFiles.of(footage.source, target, kind, colour, mask)

    def frames() -> Iterator[Array]:  # so that a name is refused before any work
        cut.absent  # noqa: B018 (so that the two progress bars come in turn)
        window = cut._window() if crop else ()
        for rgba in footage.executor.counted(cut.frames(), len(cut), "edges"):
            yield rgba[window]

    return files.write(frames())


def _even(span: slice, side: int) -> slice:
    """A span widened to an even length if there is room, as H.264 needs."""
    is_odd = (span.stop - span.start) % 2
    stop = min(span.stop + is_odd, side)
    return slice(max(span.start - (stop - span.start) % 2, 0), stop)


def _joined(old: Hints, new: Hints) -> Hints:
    """Both sets of hints. Where they disagree, the new hold."""
    strokes = new.strokes or old.strokes
    if old.strokes and new.strokes:
        later = new.strokes.array()
        strokes = Runs.of(np.where(later > 0, later, old.strokes.array()))
    inside = [point for point in old.inside if point not in new.outside]
    outside = [point for point in old.outside if point not in new.inside]
    return Hints((*inside, *new.inside), (*outside, *new.outside), new.box or old.box, strokes)


def _as_strokes(hints: Hints, shape: tuple[int, ...]) -> Runs:
    pixels, is_inside = marked_pixels(hints, shape)
    return Runs.of_pixels(shape, pixels, np.where(is_inside, INSIDE, OUTSIDE).astype(np.int32))


def _points_at_subject(hints: Hints) -> bool:
    return bool(hints.inside or hints.box or (hints.strokes and INSIDE in hints.strokes.ids()))


def _shows_something(frame: Image) -> bool:
    return bool(frame.n_pixels and np.any(frame.pixels != frame.pixels[0, 0]))
