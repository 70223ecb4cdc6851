"""`segment import ANNOTATIONS -o RESULTS`"""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from segment.annotations import FORMATS
from segment.batch.settings import STACKS
from segment.cli.options import FIELDS, add_output, add_settings, settings_of
from segment.cli.terminal import Parser, complain, plain, progress, say, short
from segment.errors import InputError

SETTINGS = ["recipe", *(name for name in FIELDS if FIELDS[name].metadata["group"] == STACKS)]
MOST_NAMED = 3  # of the files with one cause of failure
MOST_CLASSES = 12


def _path(text: str) -> Path:
    return Path(os.path.abspath(text))


def _parser() -> Parser:
    command = Parser(
        prog="segment import",
        description="Turn annotations from other programs into results, which can be corrected, "
        "exported and learned from.",
        epilog="Exit status: 0 all done, 1 some input failed, 2 wrong usage.",
    )
    add = command.add_argument
    add("annotations", type=_path, metavar="ANNOTATIONS", help="a file, or a folder of them")
    add_output(command)
    add(
        "--images",
        type=_path,
        metavar="PATH",
        help="the image or their folder (default: where the format's own tools look)",
    )
    add("--format", choices=FORMATS, help="default: by the files' content")
    add(
        "--classes",
        type=_path,
        metavar="FILE",
        help="the classes' names, for YOLO and label images (default: a list beside them)",
    )
    add("--class-field", metavar="NAME", help="the attribute with the class, for GeoJSON")
    add(
        "--task",
        choices=("classes", "objects"),
        help="what the numbers in label images stand for (default: by their look)",
    )
    add_settings(command, SETTINGS)
    return command


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _tell(by_cause: dict[str, list[Path]]) -> None:
    """Say each thing once, as the files of a data set tend to share their faults."""
    for cause, files in by_cause.items():
        names = ", ".join(map(short, files[:MOST_NAMED]))
        rest = len(files) - MOST_NAMED
        complain(f"{names}{f' and {rest} more' * (rest > 0)}: {cause}")


def main(arguments: Sequence[str]) -> int:
    command = _parser()
    options = command.parse_args(arguments)
    settings = settings_of(options, command)
    for path in filter(None, (options.annotations, options.images, options.classes)):
        if not path.exists():
            raise InputError(f"{short(path)}: no such file or directory")

    from segment.annotations.annotated import Search
    from segment.annotations.run import Importer, annotation_files
    from segment.batch.run import prepare

    prepare()
    output = _path(options.output)
    search = Search(
        options.annotations, options.images, options.classes, options.class_field, options.task
    )
    kind, files = annotation_files(search, output, options.format)
    needed = {"classes": ("yolo", "labels"), "class_field": ("geojson",), "task": ("labels",)}
    for name, kinds in needed.items():
        if getattr(options, name) and kind not in kinds:
            command.error(f"--{name.replace('_', '-')} is not for {FORMATS[kind].title}")
    listed = list(FORMATS[kind].function("read")(files, search))
    importer = Importer(search, output, settings)

    tally: Counter[str] = Counter()
    classes: set[str] = set()
    by_cause: dict[str, list[Path]] = defaultdict(list)
    with progress(len(listed), "importing") as advance:
        for imported in importer.run(listed):
            outcome = imported.outcome
            tally.update({outcome.status: 1, "regions": imported.regions})
            classes |= imported.classes
            for cause in filter(None, (outcome.detail, *outcome.notes)):
                by_cause[cause].append(outcome.source)
            advance()
    for file, cause in search.failures:
        by_cause[cause].append(file)
    _tell(by_cause)
    failed, images = tally["failed"] + len(search.failures), tally["done"] + tally["skipped"]
    if not images and not failed:
        raise InputError(f"{short(search.root)}: it lists no images")
    if images:
        names = [*sorted(classes)[:MOST_CLASSES], *["…"] * (len(classes) > MOST_CLASSES)]
        parts = [
            f"{_counted(tally['regions'], 'region')} of {_counted(images, 'image')}, "
            f"from {FORMATS[kind].title}, in {options.output}",
            f"classes: {', '.join(names)}" if classes else "no classes",
            f"{tally['skipped']} there already, and left as found" * bool(tally["skipped"]),
            f"{failed} failed" * bool(failed),
        ]
        say(plain("; ".join(filter(None, parts))))
    return 1 if failed else 0
