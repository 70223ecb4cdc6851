"""The options of the main command."""

import math
import os
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from segment.about import VERSION
from segment.batch.jobs import Settings
from segment.cli.terminal import Parser

RECIPES = ("photo", "intensity", "shi-malik", "deep")
GRAPHS = ("knn", "mutual_knn", "epsilon", "full", "nystrom")
LAPLACIANS = ("random_walk", "symmetric", "unnormalized")
METHODS = ("axis_align", "quick_kway", "kmeans", "recursive")
STYLES = ("fill", "outline", "mean")
EXPORTS = ("boundaries", "masks", "cutouts", "csv", "coco")

# An option, and the values of another that it needs.
NEEDS = (
    ("radius", "recipe", ("shi-malik",)),
    ("sigma_intensity", "recipe", ("shi-malik", "intensity")),
    ("model", "recipe", ("deep",)),
    ("ncut_threshold", "method", ("recursive",)),
    ("neighbors", "graph", ("knn", "mutual_knn")),
    ("epsilon", "graph", ("epsilon",)),
    ("sigma", "graph", ("knn", "mutual_knn", "full", "nystrom")),
    ("landmarks", "graph", ("nystrom",)),
    ("metric", "graph", GRAPHS),
)
CLASHES = {
    "level": ("scribbles", "graph", "joint", "ncut_threshold"),
    "joint": ("scribbles", "features", "graph", "ncut_threshold"),
}
NEED_SUPERPIXELS = ("level", "graph", "joint", "features", "superpixels")


def _checked(
    convert: Callable[[str], Any], test: Callable[[Any], bool], wanted: str
) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if test(value := convert(text)):
                return value
        except ValueError:
            pass
        raise ArgumentTypeError(f"must be {wanted}, not {text!r}")

    return parse


def _list_of(parse: Callable[[str], Any]) -> Callable[[str], tuple[Any, ...]]:
    return lambda text: tuple(parse(part.strip()) for part in text.split(","))


def _file(text: str) -> Path:
    return Path(os.path.abspath(text))


COUNT = _checked(int, lambda value: value >= 1, "a whole number of at least 1")
INDEX = _checked(int, lambda value: value >= 0, "a whole number from 0")
POSITIVE = _checked(float, lambda value: 0 < value < math.inf, "a positive number")


def parser() -> Parser:
    command = Parser(
        prog="segment",
        usage="segment IMAGE_OR_FOLDER... [-k N] [-o DIR] [options]\n"
        "       segment score LABELS TRUTH [--json]",
        description="Segment images and volumes by normalized cuts. For cat.jpg it writes "
        "cat.labels.png, cat.overlay.png and cat.json.",
        epilog="Exit status: 0 all done, 1 some input failed, 2 wrong usage.",
    )
    add = command.add_argument
    add("inputs", nargs="+", type=Path, metavar="IMAGE_OR_FOLDER")
    add(
        "-k",
        dest="counts",
        type=_list_of(COUNT),
        action="extend",
        default=[],
        metavar="N[,N...]",
        help="how many segments (default: the image's main regions)",
    )
    add(
        "-o",
        "--output",
        type=Path,
        default=Path("segmented"),
        metavar="DIR",
        help="where results go (default: segmented)",
    )
    add("--recipe", choices=RECIPES, help="default: photo for 2-D grey and colour, else intensity")
    add(
        "--level",
        type=_checked(float, lambda value: 0 <= value <= 1, "from 0 to 1"),
        help="keep the borders stronger than this, from 0 to 1, instead of giving -k",
    )
    add("--mask", type=_file, metavar="FILE", help="leave out what is black or transparent here")
    add(
        "--scribbles", type=_file, metavar="FILE", help="strokes whose labels spread over the image"
    )
    add("--joint", action="store_true", help="cut all inputs together, with shared labels")
    add("--seed", type=INDEX, default=0, metavar="N", help="default: 0")
    add("--version", action="version", version=VERSION)

    add = command.add_argument_group("outputs").add_argument
    add("--overlay", choices=STYLES, default="fill", help="default: fill")
    add(
        "--export",
        type=_list_of(_checked(str, EXPORTS.__contains__, f"among {', '.join(EXPORTS)}")),
        action="extend",
        default=[],
        metavar="KIND[,KIND...]",
        help=f"also write: {', '.join(EXPORTS)}",
    )

    add = command.add_argument_group("stacks and volumes").add_argument
    add(
        "--channel-axis",
        metavar="N|none",
        help="for arrays that do not name their axes",
        type=_checked(
            str.lower, lambda text: text == "none" or abs(int(text)) < 32, "an axis or none"
        ),
    )
    add("--time", type=INDEX, metavar="N", help="the time point to cut, from 0")
    add("--spacing", type=_list_of(POSITIVE), metavar="Z,Y,X", help="overrides the file's own")

    add = command.add_argument_group("batches").add_argument
    add("-j", "--jobs", type=COUNT, default=1, metavar="N", help="worker processes (default: 1)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add("--force", action="store_true", help="redo work that is already finished")

    add = command.add_argument_group("stages").add_argument
    add("--model", metavar="NAME", help="a DINOv2 model or folder, for --recipe deep")
    add("--features", type=_file, metavar="FILE", help="your own feature map, as .npy")
    add("--laplacian", choices=LAPLACIANS, help="default: random_walk")
    add("--method", choices=METHODS, help="default: axis_align")
    add("--ncut-threshold", type=POSITIVE, metavar="X", help="where --method recursive stops")
    add("--superpixels", type=COUNT, metavar="N", help="the least number of superpixels")
    add(
        "--radius",
        type=_checked(float, lambda value: 1 <= value < math.inf, "at least 1"),
        metavar="R",
        help="join pixels this near, for --recipe shi-malik",
    )
    add(
        "--sigma-intensity",
        type=POSITIVE,
        metavar="X",
        help="in Lab units (default: from the image)",
    )
    add("--sigma-position", type=POSITIVE, metavar="X", help="in pixels, or widths of a superpixel")

    add = command.add_argument_group('labels that mean "looks alike"').add_argument
    add("--graph", choices=GRAPHS, help="join superpixels by appearance, wherever they lie")
    add("--neighbors", type=COUNT, metavar="N", help="for knn and mutual_knn")
    add("--epsilon", type=POSITIVE, metavar="X", help="for epsilon")
    add("--sigma", type=POSITIVE, metavar="X", help="the Gaussian's width (default: local)")
    add("--landmarks", type=COUNT, metavar="N", help="for nystrom")
    add("--metric", choices=("euclidean", "cosine"), help="default: euclidean")
    return command


def settings_of(options: Namespace, command: Parser) -> Settings:
    """The settings, once no option is left that would be ignored."""

    def given(name: str) -> bool:
        return getattr(options, name) is not None and getattr(options, name) is not False

    def flag(name: str) -> str:
        return f"--{name.replace('_', '-')}"

    for name, other, allowed in NEEDS:
        if given(name) and getattr(options, other) not in allowed:
            command.error(f"{flag(name)} needs {flag(other)} {' or '.join(allowed)}")
    for name, others in CLASHES.items():
        for other in filter(given, others if given(name) else ()):
            command.error(f"{flag(name)} cannot be used with {flag(other)}")
    for name in filter(given, NEED_SUPERPIXELS if options.recipe == "shi-malik" else ()):
        command.error(f"{flag(name)} needs superpixels, which --recipe shi-malik does not use")
    if "boundaries" in options.export and (
        options.recipe == "shi-malik" or any(map(given, ("graph", "joint", "ncut_threshold")))
    ):
        command.error("--export boundaries needs a recipe that merges neighbouring superpixels")
    if options.counts and (given("level") or given("ncut_threshold")):
        command.error("-k cannot be used with --level or --ncut-threshold")
    if len(options.counts) > 1 and given("scribbles"):
        command.error("several -k cannot be used with --scribbles")
    values = {field.name: getattr(options, field.name) for field in fields(Settings)}
    values |= {name: tuple(sorted(set(values[name]))) for name in ("counts", "export")}
    if options.model and os.path.isdir(options.model):
        values["model"] = os.path.abspath(options.model)  # workers may start elsewhere
    return Settings(**values)
