"""The command's options that decide a result, each declared once."""

import math
import os
from argparse import ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from segment.choices import (
    GRAPH_NAMES,
    LAPLACIANS,
    METHODS,
    METRICS,
    RECIPE_NAMES,
    STYLES,
    recipe_of_weights,
    recipes_with,
)
from segment.export import EXPORTS
from segment.io.channel_sets import check_words
from segment.store.model_record import is_learned, model_record

Parse = Callable[[str], Any]


def checked(convert: Parse, test: Callable[[Any], bool], wanted: str) -> Parse:
    def parse(text: str) -> Any:
        try:
            if test(value := convert(text)):
                return value
        except ValueError:
            pass
        raise ArgumentTypeError(f"must be {wanted}, not {text!r}")

    return parse


def list_of(parse: Parse) -> Parse:
    return lambda text: tuple(parse(part.strip()) for part in text.split(","))


def _file(text: str) -> Path:
    return Path(os.path.abspath(text))


def _model(text: str) -> str:
    return os.path.abspath(text) if os.path.isdir(text) else text  # workers may start elsewhere


def _channel(text: str) -> int | str:
    return INDEX(text) if text.lstrip("-").isdecimal() else text


COUNT = checked(int, lambda value: value >= 1, "a whole number of at least 1")
INDEX = checked(int, lambda value: value >= 0, "a whole number from 0")
POSITIVE = checked(float, lambda value: 0 < value < math.inf, "a positive number")
SHARE = checked(float, lambda value: 0 <= value <= 1, "from 0 to 1")
SIZE = checked(float, lambda value: 0 <= value < math.inf, "a number from 0")
WORDS = checked(check_words, bool, "two or more different words, such as dapi,gfp")
CHANNEL = checked(_channel, lambda value: value != "", "a channel's number from 0, or its name")
RADIUS = checked(float, lambda value: 1 <= value < math.inf, "at least 1")
AXIS = checked(str.lower, lambda text: text == "none" or abs(int(text)) < 32, "an axis or none")
EXPORT = checked(str, EXPORTS.__contains__, f"among {', '.join(EXPORTS)}")

MAIN, OUTPUTS, STACKS, STAGES = "", "outputs", "channels, volumes, time and tiles", "stages"
ALIKE = 'labels that mean "looks alike"'
ASSAY = "assays (sizes are in the file's unit, or else in pixels)"
ON_SUPERPIXELS = ("recipe", None, *recipes_with("superpixels"))
FOR_OBJECTS: dict[str, Any] = {
    "needs": ("recipe", None, *recipes_with("diameter")),
    "clashes": ("level", "scribbles", "joint", "graph", "features", "superpixels"),
}
READING = (
    "channels",
    "colour",
    "series",
    "time",
    "spacing",
    "unit",
    "frames",
    "tile",
    "channel_files",
)
# The settings that say what to read and which labels are wanted, but not how to cut.
OF_INPUTS = {"counts", "level", "mask", "scribbles", "seed", "channel_axis", *READING}
OF_ASSAYS = {"cell_channel", "expand", "min_size", "max_size", "drop_edge"}
# Those that a record notes, as they still hold when a model labels its batch again.
NOTED = {"mask", "channel_axis", "overlay", "export", *READING, *OF_ASSAYS}


def option(
    group: str,
    help: str,
    default: Any = None,
    *,
    flag: str = "",
    needs: tuple[str | None, ...] = (),
    clashes: tuple[str, ...] = (),
    **parsing: Any,
) -> Any:
    """A field and its option. `needs` is another field and the values that it must have."""
    about = {"group": group, "flag": flag, "needs": needs, "clashes": clashes}
    return field(default=default, metadata=about | {"parsing": {"help": help, **parsing}})


@dataclass(frozen=True)
class Settings:
    """The values of the command's options. None leaves a choice to the recipe."""

    counts: tuple[int, ...] = option(
        MAIN,
        "how many segments (default: the image's main regions)",
        (),
        flag="-k",
        clashes=("level", "ncut_threshold"),
        type=list_of(COUNT),
        action="extend",
        metavar="N[,N...]",
    )
    recipe: str | None = option(
        MAIN,
        "default: objects for a field of many like objects; else photo for 2-D grey and colour, "
        "and intensity for the rest",
        choices=RECIPE_NAMES,
    )
    level: float | None = option(
        MAIN,
        "keep the borders stronger than this, from 0 to 1, instead of giving -k",
        needs=ON_SUPERPIXELS,
        clashes=("scribbles", "graph", "joint", "ncut_threshold"),
        type=SHARE,
    )
    mask: Path | None = option(
        MAIN,
        "leave out what is black or transparent here; a folder pairs by name",
        type=_file,
        metavar="PATH",
    )
    scribbles: Path | None = option(
        MAIN, "strokes whose labels spread over the image", type=_file, metavar="PATH"
    )
    joint: bool = option(
        MAIN,
        "cut all inputs together, with shared labels",
        False,
        needs=ON_SUPERPIXELS,
        clashes=("scribbles", "graph", "ncut_threshold"),
        action="store_true",
    )
    diameter: float | None = option(
        MAIN,
        "the objects' usual width in pixels (default: from the image)",
        type=POSITIVE,
        metavar="PIXELS",
        **FOR_OBJECTS,
    )
    seed: int = option(MAIN, "default: 0", 0, type=INDEX, metavar="N")

    overlay: str = option(OUTPUTS, "default: fill", "fill", choices=STYLES)
    export: tuple[str, ...] = option(
        OUTPUTS,
        f"also write: {', '.join(EXPORTS)}",
        (),
        type=list_of(EXPORT),
        action="extend",
        metavar="KIND[,KIND...]",
    )

    cell_channel: int | str | None = option(
        ASSAY,
        "grow each nucleus into its cell, on this cytoplasm or membrane stain; from 0, or by name",
        type=CHANNEL,
        metavar="N",
        **FOR_OBJECTS,
    )
    expand: float | None = option(
        ASSAY,
        "grow each nucleus by this distance; with --cell-channel, by at most this",
        type=SIZE,
        metavar="DISTANCE",
        **FOR_OBJECTS,
    )
    min_size: float | None = option(
        ASSAY, "drop smaller objects, before any growth", type=SIZE, metavar="AREA", **FOR_OBJECTS
    )
    max_size: float | None = option(
        ASSAY, "drop larger objects, likewise", type=SIZE, metavar="AREA", **FOR_OBJECTS
    )
    drop_edge: bool = option(
        ASSAY, "drop objects that touch the image's edge", False, action="store_true", **FOR_OBJECTS
    )

    channel_axis: str | None = option(
        STACKS,
        "the axis of the channels, or none for a volume; overrides the file's own",
        type=AXIS,
        metavar="N|none",
    )
    channels: tuple[int, ...] | None = option(
        STACKS,
        "the channels to cut, from 0; the table measures all",
        type=list_of(INDEX),
        metavar="N[,N...]",
    )
    channel_files: tuple[str, ...] | None = option(
        STACKS,
        "join the files whose names differ only in these words, as channels in this order",
        type=WORDS,
        metavar="WORD,WORD...",
    )
    colour: bool | None = option(
        STACKS, "whether three channels are red, green and blue", action=BooleanOptionalAction
    )
    series: int | None = option(
        STACKS, "the image to cut in a file of several, from 0", type=INDEX, metavar="N"
    )
    time: int | None = option(STACKS, "the time point to cut, from 0", type=INDEX, metavar="N")
    frames: bool = option(
        STACKS,
        "take a folder's files, or an unnamed first axis, as the frames of a time-lapse",
        False,
        clashes=("joint",),
        action="store_true",
    )
    tile: int | None = option(
        STACKS,
        "cut in tiles of this side (default: only an image too large for memory)",
        clashes=("joint", "scribbles", "features"),
        type=checked(int, lambda side: side >= 32, "a whole number of at least 32"),
        metavar="PIXELS",
    )
    spacing: tuple[float, ...] | None = option(
        STACKS, "overrides the file's own", type=list_of(POSITIVE), metavar="Z,Y,X"
    )
    unit: str | None = option(
        STACKS,
        "such as um: that of --spacing, or else the one to convert the file's to",
        metavar="NAME",
    )

    model: str | None = option(
        MAIN,
        "a folder from segment learn or of trained weights, or for --recipe deep a DINOv2 model",
        type=_model,
        metavar="FOLDER",
    )
    features: Path | None = option(
        STAGES, "your own feature map, as .npy", needs=ON_SUPERPIXELS, type=_file, metavar="PATH"
    )
    laplacian: str | None = option(STAGES, "default: random_walk", choices=LAPLACIANS)
    method: str | None = option(STAGES, "default: axis_align", choices=METHODS)
    ncut_threshold: float | None = option(
        STAGES,
        "where --method recursive stops",
        needs=("method", "recursive"),
        type=POSITIVE,
        metavar="X",
    )
    superpixels: int | None = option(
        STAGES, "the least number of superpixels", needs=ON_SUPERPIXELS, type=COUNT, metavar="N"
    )
    radius: float | None = option(
        STAGES,
        "join pixels this near, for --recipe shi-malik",
        needs=("recipe", *recipes_with("radius")),
        type=RADIUS,
        metavar="R",
    )
    sigma_intensity: float | None = option(
        STAGES,
        "in Lab units (default: from the image)",
        needs=("recipe", *recipes_with("sigma_intensity")),
        type=POSITIVE,
        metavar="X",
    )
    sigma_position: float | None = option(
        STAGES,
        "in pixels, or widths of a superpixel",
        needs=("recipe", None, *recipes_with("sigma_position")),
        type=POSITIVE,
        metavar="X",
    )

    graph: str | None = option(
        ALIKE,
        "join superpixels by appearance, wherever they lie",
        needs=ON_SUPERPIXELS,
        choices=GRAPH_NAMES,
    )
    neighbors: int | None = option(
        ALIKE,
        "for knn and mutual_knn",
        needs=("graph", "knn", "mutual_knn"),
        type=COUNT,
        metavar="N",
    )
    epsilon: float | None = option(
        ALIKE, "for epsilon", needs=("graph", "epsilon"), type=POSITIVE, metavar="X"
    )
    sigma: float | None = option(
        ALIKE,
        "the Gaussian's width (default: local)",
        needs=("graph", "knn", "mutual_knn", "full", "nystrom"),
        type=POSITIVE,
        metavar="X",
    )
    landmarks: int | None = option(
        ALIKE, "for nystrom", needs=("graph", "nystrom"), type=COUNT, metavar="N"
    )
    metric: str | None = option(
        ALIKE, "default: euclidean", needs=("graph", *GRAPH_NAMES), choices=METRICS
    )

    @property
    def layers(self) -> dict[str, Path]:
        """The files, or folders of them, that go with the images."""
        return {
            name: path
            for name in ("mask", "scribbles", "features")
            if (path := getattr(self, name))
        }

    @property
    def assay(self) -> dict[str, Any]:
        """The steps of an assay that were asked for, as keywords of `Assay`."""
        return {name: value for name, value in self.of_the_cut().items() if name in OF_ASSAYS}

    @property
    def learned(self) -> dict[str, Any]:
        """The record of the model, if it is one that `segment learn` made."""
        return model_record(self.model) if self.model and is_learned(self.model) else {}

    @property
    def trained(self) -> set[str]:
        """The recipes for which the model's folder has weights."""
        if learned := self.learned:
            return {"objects"} & {Path(name).stem for name in learned["digests"]}
        return {path.stem for path in Path(self.model).glob("*.npz")} if self.model else set()

    @property
    def recipe_name(self) -> str | None:
        """The recipe that is named, or that other options need."""
        if self.recipe is None and (self.diameter or self.assay or self.learned.get("counter")):
            return "objects"
        for_weights = recipe_of_weights(self.trained)
        return self.recipe or (None if for_weights == "photo" else for_weights)  # as images suit

    @property
    def leaves_recipe(self) -> bool:
        """Whether no option says how to cut, so that the image decides."""
        return not set(self.of_the_cut()) - OF_INPUTS and "boundaries" not in self.export

    @property
    def leaves_choice(self) -> bool:
        """Whether the images decide if they are counted, or in which channel."""
        if self.learned:
            return False
        if self.recipe_name == "objects":
            return len(self.channels or ()) != 1
        return self.leaves_recipe and not self.of_the_cut().keys() & {
            "counts",
            "level",
            "scribbles",
        }

    @property
    def suffixes(self) -> tuple[str, ...]:
        """What follows an image's name in each of its results: for several k, .k4 and so on."""
        return tuple(f".k{count}" for count in self.counts) if len(self.counts) > 1 else ("",)

    def noted(self) -> dict[str, Any]:
        """Those of `NOTED` that were given, as plain values."""
        given = (each for each in fields(self) if getattr(self, each.name) != each.default)
        values = {each.name: getattr(self, each.name) for each in given if each.name in NOTED}
        return values | ({"mask": str(self.mask)} if self.mask else {})

    @classmethod
    def from_noted(cls, note: Mapping[str, Any]) -> "Settings":
        """The settings that `noted` gave these values."""
        given = {name: note[name] for name in NOTED if name in note}
        values: Any = {
            at: tuple(each) if isinstance(each, list) else each for at, each in given.items()
        }
        return cls(**values | ({"mask": Path(note["mask"])} if "mask" in note else {}))

    def of_the_cut(self) -> dict[str, Any]:
        """The settings that decide the labels, less defaults so that new options change nothing."""
        return {
            each.name: value
            for each in fields(self)
            if each.metadata["group"] != OUTPUTS
            and (value := getattr(self, each.name)) != each.default
        }
