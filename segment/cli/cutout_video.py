"""The options of `segment cutout` that are for videos."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

from segment._runtime.executor import Executor
from segment.batch.video_cutouts import Hint, VideoOptions
from segment.cli.terminal import Parser, progress
from segment.cutout.files import names_a_picture
from segment.io.formats import VIDEO_SUFFIXES
from segment.io.moments import FORMS, MOMENT

VIDEOS = ("webm", "mov", "mp4")


class HintAction(argparse.Action):
    """Takes VALUE or VALUE@WHEN, and lists all hints in their order as `hints`.

    One with no WHEN is also stored as usual, or appended if the option's default is a list.
    """

    def __init__(self, *names: Any, type: Callable[[str], Any], **options: Any) -> None:
        super().__init__(*names, **options)
        self._parse = type

    def __call__(self, parser: Any, options: Any, text: Any, flag: str | None = None) -> None:
        before, sign, moment = text.rpartition("@")
        is_timed = bool(sign and MOMENT.fullmatch(moment))
        if sign and not is_timed and self.dest != "scribbles":  # a file's name may hold an @
            raise argparse.ArgumentError(self, f"after @, give {FORMS}, not {moment!r}")
        try:
            value = self._parse(before if is_timed else text)
        except argparse.ArgumentTypeError as error:
            raise argparse.ArgumentError(self, str(error)) from None
        options.hints = [*options.hints, Hint(self.dest, value, moment if is_timed else None)]
        if not is_timed:
            earlier = getattr(options, self.dest)
            setattr(options, self.dest, [*earlier, value] if isinstance(earlier, list) else value)


def add_video_options(command: Parser) -> None:
    command.set_defaults(hints=[])
    command.add_argument_group(
        "videos",
        "For clip.mp4 it writes clip.cutout.webm, or a .webm, .mov or .mp4 that -o names. A hint "
        "is on the first frame, unless it ends in a frame or a time: --inside 210,140@48, "
        "--box 9,9,80,60@2.5s, --strokes fix.png@1:05.",
    ).add_argument(
        "--format",
        choices=(*VIDEOS, "png"),
        help="png writes a picture for each frame (default: webm, or mp4 with --background)",
    )


def video_options(options: argparse.Namespace, command: Parser, inputs: int) -> VideoOptions:
    """What the options ask of each video among so many inputs."""
    suffix = "" if options.output.is_dir() else options.output.suffix.lower()
    if suffix in VIDEO_SUFFIXES and suffix[1:] not in VIDEOS:
        command.error(f"cannot write {suffix}; give -o a .webm, .mov or .mp4 file, or a folder")
    return VideoOptions(
        options.hints,
        options.background,
        options.save_mask,
        options.crop,
        options.format,
        options.output.absolute() if names_a_picture(options.output) else None,
        Executor(partial(progress, unit="frame")) if inputs == 1 else None,
    )
