"""`segment learn FOLDER... [--task classes|objects] [-o MODEL]`"""

import os
import shlex
from argparse import Namespace
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from segment.batch.jobs import Outcome
from segment.batch.search import one_for_each_image, results_under
from segment.batch.settings import COUNT, Settings
from segment.choices import TASKS
from segment.cli.cut import outcomes_of, report, with_tiles
from segment.cli.options import add_settings, settings_of
from segment.cli.stages import stages
from segment.cli.terminal import Parser, complain, plain, say, short
from segment.errors import InputError
from segment.store.ownership import SavedResult

if TYPE_CHECKING:
    from segment.learning.fitting import Lesson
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
MUCH_UNMARKED = 0.2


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

    from segment.batch.examples import worked_on
    from segment.learning.fitting import fit_model
    from segment.store.class_list import settled_numbers
    from segment.store.model_folder import check_free, save_model
    from segment.teaching.lessons import lessons_of, nothing_to_learn, task_of

    results, labelled = _sorted_out(options.folders)
    if not labelled and set(settings.of_the_cut()) - {"seed"}:
        command.error("results are read as they were cut, so they take no options for reading")
    states = worked_on(list(chain(*results.values())))
    task = options.task or task_of(states)
    check_free(options.output, task)
    lessons = [each for folders in labelled for each in _lessons(*folders, task, options, settings)]
    lessons += lessons_of(states, task, options.background)
    if not lessons:
        raise InputError(nothing_to_learn(task))
    numbers = settled_numbers(next(iter(results), None), [each.classes for each in lessons])
    with stages() as progress:
        model = fit_model(lessons, task, settings.seed, progress, numbers=numbers)
    save_model(model, options.output)
    _tell_of(model, options.output)
    if options.no_relabel or not results:
        say(plain(f"To use it: segment IMAGES --model {shlex.quote(str(options.output))}"))
        return 0
    return max(_label_again(*each, options) for each in results.items())


def _sorted_out(
    folders: Sequence[Path],
) -> tuple[dict[Path, list[SavedResult]], list[tuple[Path, Path]]]:
    """The results in each folder that has some, and the folders of images and of their labels."""
    from segment.batch.examples import has_labels_beside, image_and_label_folders

    results, labelled = {}, []
    failures: list[Outcome] = []
    for folder in folders:
        root = Path(os.path.abspath(folder))
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder; name one of results, or of examples")
        if both := image_and_label_folders(folder):
            labelled.append(both)
        elif found := one_for_each_image(results_under(root, failures)):
            results[root] = found
        elif has_labels_beside(folder):
            labelled.append((folder, folder))
        else:
            raise InputError(f"{folder} holds neither results, nor images/ and labels/")
    for failure in failures:
        complain(f"{short(failure.source)}: {failure.detail}")
    return results, labelled


def _lessons(
    images: Path, labels: Path, task: str, options: Namespace, settings: Settings
) -> list["Lesson"]:
    from segment.batch.examples import pairs_in
    from segment.learning.class_lists import class_list_near
    from segment.learning.labelled_images import lessons_from

    listed = class_list_near(labels) if task == "classes" else []
    lessons = lessons_from(pairs_in(images, labels, settings), task, listed, options.background)
    pixels = sum(each.example.image.n_pixels for each in lessons)
    unmarked = 1 - sum(int((each.example.labels > 0).sum()) for each in lessons) / pixels
    if len(lessons[0].classes) > 1 and unmarked > MUCH_UNMARKED:
        complain(
            f"{unmarked:.1%} of the pixels are unmarked and teach nothing; if they are a class, "
            "add --background"
        )
    return lessons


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
    status = report([*jobs, *others], failures, outcomes, Path(short(root)), "labelling", ())
    say(plain(f"To correct the least sure: segment explore {shlex.quote(short(root))}"))
    return status
