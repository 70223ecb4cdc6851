"""Saves a video's cut-out: as a video, or as a folder of frames, clear or on a colour."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import PIL.Image
from scipy import ndimage

from segment._runtime.arrays import Array
from segment.errors import InputError, check_choice, option
from segment.image.source import Source
from segment.io.files import StagedPath
from segment.io.formats.png import write_png
from segment.io.formats.video_out import ENCODINGS, open_video
from segment.io.moments import times_of
from segment.scale.steady import bounds
from segment.store.describe import source_of
from segment.store.listed_files import replacing
from segment.store.sealed_png import _marks

FRAMES, TIMES = "png", "times.csv"
BLEED = 9  # the width of the filter that carries the subject's colours beyond its edge


def is_video_name(path: Path) -> bool:
    """Whether a path names a video file to write, and not a folder."""
    return path.suffix.lower()[1:] in ENCODINGS and not path.is_dir()


@dataclass(frozen=True)
class VideoFiles:
    """The files of one cut-out. `target` is the user's own choice of file, or stems to try."""

    source: Source
    target: Path | Iterator[Path]
    kind: str
    background: tuple[int, ...] | None
    has_mask: bool

    @classmethod
    def of(
        cls,
        source: Source,
        target: Path | Iterator[Path],
        kind: str | None,
        background: tuple[int, ...] | None,
        has_mask: bool,
    ) -> "VideoFiles":
        if isinstance(target, Path):
            if kind not in (None, own := target.suffix.lower()[1:]):
                raise InputError(f"{target.name} is no name for the format {kind}")
            kind = own
        kind = kind or ("mp4" if background else "webm")
        check_choice(kind, (*ENCODINGS, FRAMES), "format")
        if kind == "mp4" and not background:
            raise InputError(
                f"an MP4 cannot be transparent; write a .webm or a .mov, or give "
                f"{option('background')}"
            )
        return cls(source, target, kind, background, has_mask)

    def write(self, frames: Iterator[Array]) -> list[Path]:
        """Write RGBA frames. Returns the video and any of its mask, or the folder."""
        if isinstance(self.target, Path):
            paths = iter([self.target])
        else:
            suffix = "" if self.kind == FRAMES else f".{self.kind}"
            paths = (stem.with_name(stem.name + suffix) for stem in self.target)
        choices = ((path, self._parts(path)) for path in paths)
        is_chosen, source = isinstance(self.target, Path), source_of(self.source)
        marks_in = partial(_marks, source, self.source.origin.digest)
        with replacing(choices, is_chosen, source, marks_in) as (path, parts, stage):
            if self.kind == FRAMES:
                self._write_frames(frames, iter(parts), stage)
            else:
                self._write_videos(frames, list(map(stage, parts)))
        return [path] if self.kind == FRAMES else [path.parent / part for part in parts]

    def _parts(self, path: Path) -> list[str]:
        """The files to write, in that order."""
        marks = ["", ".mask"] if self.has_mask else [""]
        if self.kind != FRAMES:
            return [f"{path.stem}{mark}{path.suffix}" for mark in marks]
        numbers = range(self.source.shape[0])
        pictures = [f"{path.name}/{index:05}{mark}.png" for index in numbers for mark in marks]
        return [*pictures, f"{path.name}/{TIMES}"]

    def _write_frames(
        self, frames: Iterator[Array], parts: Iterator[str], stage: StagedPath
    ) -> None:
        for rgba in frames:
            write_png(stage(next(parts)), _over(rgba, self.background) if self.background else rgba)
            if self.has_mask:
                write_png(stage(next(parts)), rgba[..., 3])
        rows = (f"{index},{time:.6f}\n" for index, time in enumerate(times_of(self.source)[:-1]))
        stage(next(parts)).write_text("frame,seconds\n" + "".join(rows))

    def _write_videos(self, frames: Iterator[Array], paths: list[Path]) -> None:
        first = next(frames)
        with ExitStack() as held:
            video, *masks = (
                held.enter_context(
                    open_video(path, self.kind, first.shape[:2], self.source, path == paths[0])
                )
                for path in paths
            )
            for rgba in chain([first], frames):
                video.write(_over(rgba, self.background) if self.background else _bled(rgba))
                for mask in masks:
                    mask.write(rgba[..., 3:].repeat(3, axis=-1))


def _over(rgba: Array, colour: tuple[int, ...]) -> Array:
    layer = PIL.Image.fromarray(rgba)
    picture = PIL.Image.new("RGB", layer.size, colour)
    picture.paste(layer, mask=layer)
    return np.asarray(picture)


def _bled(rgba: Array) -> Array:
    """With the subject's colours in the hidden pixels beside it.

    Codecs mix the colours of neighbouring pixels, so black ones would leave a dark fringe.
    """
    if not (shown := rgba[..., 3] > 0).any():
        return rgba
    rgba, window = rgba.copy(), bounds(shown, 0)
    part = rgba[window].astype(np.float32)
    part[..., :3] *= part[..., 3:]
    sums = ndimage.uniform_filter(part, (BLEED, BLEED, 1))
    is_beside = ~shown[window] & (sums[..., 3] > 0.01)
    rgba[window][is_beside, :3] = (sums[is_beside, :3] / sums[is_beside, 3:]).clip(0, 255)
    return rgba
