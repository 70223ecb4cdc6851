"""python -m training FOLDER... -o OUTPUT [--model photo|deep|subjects|clicks|matting]

The objects networks have their own command, `python -m training.objects`.
"""

import argparse
import time
from pathlib import Path

from segment.errors import InputError
from segment.learning.networks.quantize import quantize
from segment.models.stored import save_weights
from training.clicks.run import train_clicks
from training.contours import contour_examples
from training.examples import example_of
from training.folders import paired, read_pair, without
from training.matting.network import matting_examples, train_matting
from training.photos import STEPS, report, train_deep, train_photo
from training.subjects.run import train_subjects
from training.subjects.scenes import Scenes
from training.subjects.wholes import paired_with_things, read_photo

Pairs = dict[Path, list[Path]]

FROM_THINGS = {"subjects": train_subjects, "clicks": train_clicks}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m training", description="Fit a recipe's weights on labelled images."
    )
    add = parser.add_argument
    add(
        "folders",
        type=Path,
        nargs="+",
        metavar="FOLDER",
        help="holds images/ and labels/, or the images themselves",
    )
    add("-o", "--output", type=Path, required=True, help="the folder for the weights")
    add("--model", choices=("photo", "deep", *FROM_THINGS, "matting"), default="photo")
    add(
        "--labels",
        type=Path,
        help="the label files, if they are not in FOLDER/labels; "
        "for subjects and clicks, those of training.subjects.label",
    )
    add(
        "--hold-out",
        nargs="+",
        default=[],
        metavar="PATTERN",
        help="images to leave out, as '*/Emb04*'",
    )
    add(
        "--fold",
        type=int,
        choices=range(4),
        help="hold out this quarter of the photos, and print its scores by level",
    )
    add(
        "--quantize-only",
        action="store_true",
        help="keep the weights that are in -o, and only write their faster 8-bit form",
    )
    add("--seed", type=int, default=0)
    add("--effort", type=float, default=1, help="scales the number of steps")
    return parser


def _photos(sets: list[Pairs], options: argparse.Namespace) -> None:
    examples = [example_of(*read_pair(*pair)) for each in sets for pair in each.items()]
    train = [photo for index, photo in enumerate(examples) if index % 4 != options.fold]
    held = [] if options.fold is None else examples[options.fold :: 4]
    if options.model == "matting":
        if not options.quantize_only:
            save_weights(
                options.output / "matting.npz", train_matting(train, options.effort, options.seed)
            )
        quantize("matting", options.output, matting_examples(train, options.seed))
        return
    if options.quantize_only:
        quantize("contour", options.output, contour_examples(train))
        return
    steps = {name: max(2, round(count * options.effort)) for name, count in STEPS.items()}
    trainer = train_deep if options.model == "deep" else train_photo
    weights, cases = trainer(train, held, options.output, steps, options.seed)
    save_weights(options.output / f"{options.model}.npz", weights)
    if cases:
        report(cases, weights)


def _things(sets: list[Pairs], options: argparse.Namespace) -> None:
    scenes = Scenes([read_photo(path, file) for each in sets for path, (file,) in each.items()])
    weights = FROM_THINGS[options.model](scenes, options.effort, options.seed)
    save_weights(options.output / f"{options.model}.npz", weights)


def main(arguments: list[str] | None = None) -> None:
    parser, started = _parser(), time.monotonic()
    options = parser.parse_args(arguments)
    if options.model not in ("photo", "deep") and options.fold is not None:
        parser.error("--fold is for photo and deep; use --hold-out")
    if options.model in ("deep", *FROM_THINGS) and options.quantize_only:
        parser.error("--quantize-only is for photo and matting")
    if options.model == "deep" and not (options.output / "contour.npz").exists():
        parser.error(f"train --model photo into {options.output} first")

    try:
        pair = paired_with_things if options.model in FROM_THINGS else paired
        found = [pair(folder, options.labels) for folder in options.folders]
        sets = [without(each, options.hold_out) for each in found]
        options.output.mkdir(parents=True, exist_ok=True)
        (_things if options.model in FROM_THINGS else _photos)(sets, options)
    except InputError as error:
        parser.exit(1, f"{error}\n")
    minutes = (time.monotonic() - started) / 60
    print(f"trained on {sum(map(len, sets))} images in {minutes:.1f} minutes")


if __name__ == "__main__":
    main()
