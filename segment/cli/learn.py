"""`segment learn FOLDER... [--task classes|objects] [-o MODEL]`"""

import os
import shlex
from argparse import Namespace
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from segment.batch.settings import COUNT
from segment.choices import TASKS
from segment.cli.cut import outcomes_of, report, with_tiles
from segment.cli.options import add_settings, settings_of
from segment.cli.stages import stages
from segment.cli.terminal import Parser, complain, plain, say, short
from segment.errors import InputError
from segment.store.ownership import SavedResult

if TYPE_CHECKING:
    from segment.learning.model import ModelState

READING = (
    "channel_axis",
    "channels",
    "channel_files",
    "colour",
    "series",
    "time",
    "spacing",
    "unit",
)


def _parser() -> Parser:
    command = Parser(
        prog="segment learn",
        description="Learn from the results that you corrected, and label the others with what was "
        "learned. Or learn from a folder with images/ and labels/.",
    )
    add = command.add_argument
    add(
        "folders",
        nargs="*",
        type=Path,
        default=[Path("segmented")],
        metavar="FOLDER",
        help="of results, or with images/ and labels/ (default: segmented)",
    )
    add(
        "--task",
        choices=TASKS,
        help="to give pixels or counted objects a class, or to find objects (default: classes, "
        "unless the results are corrected counts with no names)",
    )
    add("-o", "--output", type=Path, default="model", metavar="MODEL", help="default: model")
    add("--background", action="store_true", help="what is unmarked is a class, the background")
    add("--afresh", action="store_true", help="leave out the folders that taught the earlier model")
    add("--no-relabel", action="store_true", help="only learn, and leave the results as they are")
    add(
        "-j", "--jobs", type=COUNT, default=1, metavar="N", help="processes that label (default: 1)"
    )
    add_settings(command, ("mask", "seed", *READING))
    return command


def main(arguments: Sequence[str]) -> int:
    command = _parser()
    options = command.parse_intermixed_args(arguments)
    settings = settings_of(options, command)
    if options.background and options.task == "objects":
        command.error("--background needs --task classes")

    from segment.batch.examples import ExampleFolder, earlier_folders
    from segment.learning.fitting import fit_model
    from segment.learning.model import FAR_WORSE
    from segment.store.class_list import settled_numbers
    from segment.store.model_folder import check_free, save_model
    from segment.teaching.lessons import nothing_to_learn, task_of

    paths = {os.path.realpath(path): path for path in options.folders}.values()
    folders = [ExampleFolder(path, settings.noted(), options.background) for path in paths]
    of_results = [each for each in folders if each.results]
    if settings.noted() and of_results == folders:
        command.error("results are read as they were cut, so they take no options for reading")
    task = options.task or task_of([state for each in folders for state in each.worked_on])
    check_free(options.output, task)
    lessons = [lesson for each in folders for lesson in each.lessons(task)]
    if not lessons:
        raise InputError(nothing_to_learn(task))
    for folder in [] if options.afresh else earlier_folders(folders, task):
        try:
            earlier = folder.lessons(task)
        except InputError as error:
            raise InputError(f"{error}. It taught the earlier model; else add --afresh") from error
        known = {each.example.image.digest for each in lessons} if folder.results else set()
        lessons = [each for each in earlier if each.example.image.digest not in known] + lessons
        complain(f"learning from {short(folder.path)} too, as the earlier model did")
        folders.append(folder)

    home = of_results[0].path if of_results else None
    numbers = settled_numbers(home, [each.classes for each in lessons])
    with stages() as progress:
        model = fit_model(lessons, task, settings.seed, progress, numbers=numbers)
    save_model(model, options.output, [each.noted_in(options.output) for each in folders])
    _tell_of(model, options.output)
    if model.is_far_worse:
        complain(FAR_WORSE)
    if options.no_relabel or model.is_far_worse or not of_results:
        say(plain(f"To use it: segment IMAGES --model {shlex.quote(str(options.output))}"))
        return 0
    return max(_label_again(each.path, each.results, options) for each in of_results)


def _tell_of(model: "ModelState", folder: Path) -> None:
    count = len(model.examples)
    say(plain(f"Learned {model.summary()} from {count} image{'s' * (count > 1)}, in {folder}"))
    if score := model.score:
        without = " (by colour alone)" * (model.task == "classes")
        change = f"{score.before:.2f} before{without}, {score.after:.2f} after"
        say(f"Held out {score.held_out}: {score.measure} {change}")
    else:
        say("Too little is marked to hold any out, so there is no score")


def _label_again(root: Path, results: list[SavedResult], options: Namespace) -> int:
    from segment.batch.relabel import plan_again, relabel

    jobs, others, failures = plan_again(results, root, options.output)
    outcomes = chain(
        with_tiles(jobs, options.jobs, None), outcomes_of(others, options.jobs, None, relabel)
    )
    status = report([*jobs, *others], failures, outcomes, root, "labelling", ())
    if any((each.record or {}).get("pieces") != "tiles" for each in results):
        say(plain(f"To correct the least sure: segment explore {shlex.quote(str(root))}"))
    return status
