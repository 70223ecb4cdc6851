"""One job of `segment cutout` whose input has frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segment._runtime.executor import Executor
from segment.batch.jobs import Job, Outcome
from segment.errors import InputError
from segment.io.formats import VIDEO_SUFFIXES

if TYPE_CHECKING:
    from segment.image.source import Source

HINTS = ("inside", "outside", "box", "scribbles")  # in the order of `as_hints`


@dataclass(frozen=True)
class Hint:
    """One of the options `HINTS`, as the command takes it, and any frame or time that it is for."""

    name: str
    value: Any
    moment: str | None = None


@dataclass(frozen=True)
class VideoOptions:
    """As for `cutout_video` and `VideoCutout.save`. `file` is a name that the user chose."""

    hints: Sequence[Hint] = ()
    background: str | None = None
    mask: bool = False
    crop: bool = False
    format: str | None = None
    file: Path | None = None
    executor: Executor | None = None

    def refuse_for_still(self) -> None:
        """Raise an InputError if they ask what only a video can give."""
        if self.file and self.file.suffix.lower() in VIDEO_SUFFIXES:
            raise InputError(f"this is one picture, so it cannot be written as {self.file.name}")
        if any(hint.moment for hint in self.hints):
            raise InputError("this is one picture, so its hints take no @ and frame")


def cut_out_video(options: VideoOptions, source: "Source", job: Job, notes: list[str]) -> Outcome:
    """Write a video's cut-out. `notes` gathers the warnings meanwhile."""
    from segment.batch import work
    from segment.cutout.confidence import DOUBTFUL
    from segment.recipes import as_recipe
    from segment.video_cutout import Footage, VideoCutout, hinted, write_video

    if options.file and options.file.suffix.lower() not in VIDEO_SUFFIXES:
        raise InputError(
            f"a video cannot be written as {options.file.name}; name a .webm, .mov or .mp4, "
            "or give --format png for all its frames, or --time for one"
        )
    ((name, target),) = job.targets.items()
    recipe = as_recipe(work.recipe_for(job.settings, [source.corner()]), source.corner())
    cut = VideoCutout(Footage(source, recipe, keeps_graphs=False, executor=options.executor))
    for hint in options.hints:
        for moment, value in _by_frame(hint, source, target.layers.get("scribbles")):
            given = tuple(value if each == hint.name else None for each in HINTS)
            cut = hinted(cut, moment, given, may_choose=True)
    stems = (target.names.folder / f"{each}.cutout" for each in target.names)
    saving = options.background, options.mask, options.crop, options.format
    path, *_ = write_video(cut, options.file or stems, *saving)
    shown = len(cut) - len(cut.absent)
    detail = f"the subject of frame {cut.key_frame} is seen in {shown} of {len(cut)} frames"
    doubt = cut.confidence if cut.confidence < DOUBTFUL else None
    about = f"the cut-out of frame {cut.key_frame}"
    return Outcome(name, "done", detail, path, tuple(notes), doubt=doubt, doubt_about=about)


def _by_frame(hint: Hint, source: "Source", paired: Path | None) -> Iterator[tuple[Any, Any]]:
    """A hint's frames, each with its value as Python takes it. `paired` are the video's strokes."""
    from segment import cutting
    from segment.io.read import has_time_axis
    from segment.scale.tracker import strokes_by_frame

    if hint.name == "box":
        x0, y0, x1, y1 = hint.value
        yield hint.moment or 0, (y0, x0, y1, x1)
    elif hint.name != "scribbles":
        yield hint.moment or 0, [hint.value[::-1]]
    elif hint.moment:
        yield hint.moment, hint.value
    elif not has_time_axis(paired, source):
        yield 0, paired
    else:
        strokes = strokes_by_frame(cutting.strokes_on(source, paired, least=1), source.space)
        yield from ((index, own.array()) for index, own in strokes.items())
