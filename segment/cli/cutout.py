"""`segment cutout IMAGE...`"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from segment.batch.cutouts import CutoutOptions, cut_out
from segment.batch.plan import plan
from segment.batch.settings import COUNT, checked, list_of
from segment.choices import recipes_with
from segment.cli.cut import outcomes_of, report
from segment.cli.cutout_video import HintAction, add_video_options, video_options
from segment.cli.options import add_output, add_settings, settings_of
from segment.cli.terminal import Parser
from segment.cutout.files import names_a_picture


def _numbers(names: str) -> Any:
    def is_right(values: tuple[float, ...]) -> bool:
        return len(values) == len(names.split(",")) and all(map(math.isfinite, values))

    return {"type": checked(list_of(float), is_right, f"{names} in pixels"), "metavar": names}


def _colour(text: str) -> str:
    from PIL.ImageColor import getrgb

    getrgb(text)
    return text


def _parser() -> Parser:
    command = Parser(
        prog="segment cutout",
        description="Cut out each picture's main subject, with soft edges. For cat.jpg it writes "
        "cat.cutout.png. X counts from the left and Y from the top, as a viewer shows the picture.",
    )
    add = command.add_argument
    add("inputs", nargs="+", type=Path, metavar="IMAGE_OR_FOLDER")
    add_output(command, "where cut-outs go, or one image's .png, .webp or .jpg file")
    for side, words in (("inside", "on"), ("outside", "off")):
        add(
            f"--{side}",
            action=HintAction,
            default=[],
            help=f"a point {words} the subject; may be repeated",
            **_numbers("X,Y"),
        )
    add("--box", action=HintAction, help="around the subject", **_numbers("X0,Y0,X1,Y1"))
    add(
        "--strokes",
        "--scribbles",
        action=HintAction,
        dest="scribbles",
        type=lambda text: Path(text).absolute(),
        metavar="PATH",
        help="label 1 or red on the subject, and 2 or another paint off it",
    )
    add(
        "--background",
        type=checked(_colour, bool, "a colour's name, or #rrggbb"),
        metavar="COLOUR",
        help="put the subject on this colour",
    )
    add("--save-mask", action="store_true", help="also write its alpha, as cat.cutout.mask.png")
    add("--crop", action="store_true", help="leave out the clear margins around the subject")
    add("--recipe", choices=recipes_with("superpixels"), default="deep", help="default: deep")
    add("-j", "--jobs", type=COUNT, default=1, metavar="N", help="worker processes (default: 1)")
    add_settings(command, ("model", "superpixels", "series", "time", "frames"))
    add_video_options(command)
    return command


def main(arguments: Sequence[str]) -> int:
    command = _parser()
    options = command.parse_intermixed_args(arguments)
    settings = settings_of(options, command)
    x0, y0, x1, y1 = options.box or (0,) * 4
    hints = CutoutOptions(
        [point[::-1] for point in options.inside],
        [point[::-1] for point in options.outside],
        options.box and (y0, x0, y1, x1),
        options.background,
        options.save_mask,
        options.crop,
    )
    left: list[Path] = []
    jobs, failures = plan(options.inputs, options.output, settings, left=left)
    if names_a_picture(options.output):
        if len(jobs) + len(failures) > 1:
            command.error("-o names one file, but there are several images")
        hints = replace(hints, file=options.output.absolute())
    hints = replace(hints, video=video_options(options, command, len(jobs) + len(failures)))
    outcomes = outcomes_of(jobs, options.jobs, None, partial(cut_out, hints))
    return report(jobs, failures, outcomes, options.output, "cutting out", left)
