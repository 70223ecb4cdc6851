"""The main command's parser, built from the fields of `Settings`."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

from segment.about import VERSION
from segment.batch.settings import COUNT, MAIN, OF_ASSAYS, ON_SUPERPIXELS, Settings
from segment.choices import recipes_with
from segment.cli.terminal import Parser
from segment.store.model_record import checked_record

FIELDS = {each.name: each for each in fields(Settings)}


def _flag(option: "Field[Any]") -> str:
    return option.metadata["flag"] or f"--{option.name.replace('_', '-')}"


def add_settings(command: Parser, names: Iterable[str]) -> None:
    groups: dict[str, Any] = {MAIN: command}
    for option in map(FIELDS.__getitem__, names):
        title, parsing = option.metadata["group"], option.metadata["parsing"]
        if title not in groups:
            groups[title] = command.add_argument_group(title)
        default = [] if parsing.get("action") == "extend" else option.default
        groups[title].add_argument(_flag(option), dest=option.name, default=default, **parsing)


def add_output(command: Parser, help: str = "where results go") -> None:
    help += " (default: segmented)"
    command.add_argument("-o", "--output", type=Path, default="segmented", metavar="DIR", help=help)


def parser() -> Parser:
    command = Parser(
        prog="segment",
        usage="segment IMAGE_OR_FOLDER... [-k N] [-o DIR] [options]\n"
        "       segment cutout IMAGE_OR_FOLDER... [--inside X,Y] [options]\n"
        "       segment explore [IMAGE_OR_FOLDER] [options]\n"
        "       segment learn [FOLDER] [--task classes|objects] [-o MODEL]\n"
        "       segment import ANNOTATIONS -o RESULTS\n"
        "       segment export RESULTS --as coco|coco-polygons|yolo|labelme|masks|csv|counts "
        "-o PATH\n"
        "       segment score LABELS TRUTH [--json]",
        description="Segment images and volumes by normalized cuts. For cat.jpg it writes "
        "cat.labels.png, cat.overlay.png, cat.state.npz and cat.json.",
        epilog="Exit status: 0 all done, 1 some input failed, 2 wrong usage.",
    )
    command.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar="IMAGE_OR_FOLDER",
        help="folders are searched at every depth",
    )
    command.add_argument("--version", action="version", version=VERSION)
    add_output(command)
    add_settings(command, FIELDS)
    add = command.add_argument_group("batches").add_argument
    add("-j", "--jobs", type=COUNT, default=1, metavar="N", help="worker processes (default: 1)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add("--force", action="store_true", help="redo work that is already finished")
    return command


def settings_of(options: Namespace, command: Parser) -> Settings:
    """The settings, once no option is left that would be ignored."""
    values = {name: value for name, value in vars(options).items() if name in FIELDS}
    values |= {
        name: tuple(sorted(set(each))) for name, each in values.items() if isinstance(each, list)
    }
    settings = Settings(**values)
    given = [name for name, option in FIELDS.items() if getattr(settings, name) != option.default]
    for option in map(FIELDS.__getitem__, given):
        other, *allowed = option.metadata["needs"] or ("",)
        if other and getattr(settings, other) not in allowed:
            wanted = " or ".join(filter(None, allowed))
            command.error(f"{_flag(option)} needs {_flag(FIELDS[other])} {wanted}")
        for other in filter(given.__contains__, option.metadata["clashes"]):
            command.error(f"{_flag(option)} cannot be used with {_flag(FIELDS[other])}")
    if settings.model:
        _check_model(settings, given, command)
    if "boundaries" in settings.export and (
        settings.recipe_name not in ON_SUPERPIXELS
        or {"graph", "joint", "ncut_threshold"} & set(given)
    ):
        command.error("--export boundaries needs a recipe that merges neighbouring superpixels")
    if len(settings.counts) > 1 and settings.scribbles:
        command.error("several -k cannot be used with --scribbles")
    if settings.max_size is not None and (settings.min_size or 0) > settings.max_size:
        command.error("--min-size is above --max-size")
    return settings


def _check_model(settings: Settings, given: list[str], command: Parser) -> None:
    """Refuse a damaged model, and the options that a model leaves no room for."""
    if not settings.learned:
        if settings.recipe not in (None, *recipes_with("model")):
            command.error(f"--model needs --recipe {' or '.join(recipes_with('model'))}")
        return
    if command.prog == "segment cutout":
        command.error("a model from segment learn makes no cut-outs")
    counts = checked_record(settings.model or "").get("counter")
    clashes = {"level", "scribbles", "joint", "graph", "features"}
    clashes |= {"superpixels"} if counts else {"counts", "diameter", *OF_ASSAYS}
    if settings.recipe and (settings.recipe == "objects") != bool(counts):
        clashes.add("recipe")
    for name in filter(clashes.__contains__, given):
        does = "counts objects" if counts else "classes pixels"
        command.error(f"{_flag(FIELDS[name])} cannot be used with this model, which {does}")
