"""`segment export RESULTS --as KIND -o PATH`"""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from segment.batch.jobs import Outcome
from segment.batch.search import one_for_each_image, results_under
from segment.batch.settings import INDEX, checked
from segment.cli.tables import export_table
from segment.cli.terminal import Parser, complain, plain, progress, say, short
from segment.errors import InputError
from segment.export import CLASS_MAPS, DATASETS, TABLES
from segment.export.split import Split
from segment.learning.numbers import BACKGROUND, is_bare, joined
from segment.store.class_list import ClassList
from segment.store.naming import unique_title
from segment.store.ownership import SavedResult
from segment.store.record import ARRAY
from segment.store.transaction import FileSet


def _parser() -> Parser:
    command = Parser(
        prog="segment export",
        description="Turn a folder of results, with their edits and any label files corrected "
        "elsewhere, into one data set or table.",
    )
    command.add_argument("results", type=Path, metavar="RESULTS", help="a folder, or one record")
    command.add_argument(
        "--as",
        dest="kind",
        choices=[*DATASETS, "masks", *TABLES],
        required=True,
        help="masks has a picture of class numbers for each image; csv has a row for each object, "
        "and counts one for each image and class",
    )
    command.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="PATH",
        help="a folder; or for COCO without the images, a .json file; or for a table, a .csv file",
    )
    command.add_argument(
        "--val",
        type=checked(float, lambda share: 0 <= share < 1, "from 0 to below 1"),
        metavar="SHARE",
        help=f"for yolo, the share of images for validation (default: {Split.share})",
    )
    command.add_argument("--seed", type=INDEX, metavar="N", help="picks those images (default: 0)")
    return command


def _title(saved: SavedResult, root: Path, taken: set[str]) -> str:
    """An image's name within its folders. Formats pair files by stem, so no two share one."""
    source, base = (saved.record or {})["source"], saved.paths.base
    name = f"{base.name}.png" if source.startswith(ARRAY) else source
    return unique_title(f"{base.parent.relative_to(root).as_posix()}/{name}", taken, base.name)


def _listed(root: Path, results: Sequence[SavedResult], is_masks: bool) -> ClassList:
    """The folder's list, with its results' classes added so that later ones cannot move them."""
    classes = ClassList(root)
    wishes = joined(saved.record.get("classes", {}) for saved in results if saved.record)
    if is_masks:
        classes.number(dict(sorted(wishes.items())))
    else:
        used = {name for saved in results for name in _names_in(saved)}
        classes.add(sorted(used))
    return classes


def _names_in(saved: SavedResult) -> set[str]:
    """A result's classes that a data set of regions has as categories."""
    record = saved.record or {}
    is_predicted = "model" in record["settings"]
    return {
        name
        for name, number in record.get("classes", {}).items()
        if (name, number) != (BACKGROUND, 0) and (is_predicted or not is_bare(name, number))
    }


def main(arguments: Sequence[str]) -> int:
    command = _parser()
    options = command.parse_args(arguments)
    given = {"share": options.val, "seed": options.seed}
    given = {name: value for name, value in given.items() if value is not None}
    if given and options.kind != "yolo":
        command.error("--val and --seed need --as yolo")
    split = {"split": Split(**given)} if given else {}
    results, output = Path(os.path.abspath(options.results)), Path(os.path.abspath(options.output))
    failures: list[Outcome] = []
    chosen = one_for_each_image(results_under(results, failures))
    if not chosen:
        raise InputError(f"{options.results}: no results here")
    root = results if results.is_dir() else results.parent
    if options.kind in TABLES:
        return export_table(options.kind, chosen, root, options.output, failures)

    from segment.export.coco import write_coco_file
    from segment.export.datasets import pictures_of
    from segment.export.labelled import Labelled
    from segment.store.dataset import DatasetFolder
    from segment.store.load import load

    is_one_file = options.kind.startswith("coco") and output.suffix.lower() == ".json"
    is_masks, counts = options.kind == "masks", []
    classes = _listed(root, chosen, is_masks)

    def opened(folder: DatasetFolder) -> Iterator[Labelled]:
        taken, order = set[str](), tuple(classes.colours)
        with progress(len(chosen), "exporting") as advance:
            for saved in chosen:
                record = saved.paths.path("json")
                try:
                    state, title = load(record), _title(saved, root, taken)
                    whole = [Labelled(state, title)]
                    for each in whole if is_masks else pictures_of(state, title, order):
                        if (
                            not (is_one_file or is_masks)
                            and not each.source.has_pixels
                            and not folder.earlier_copy(each)
                        ):
                            raise InputError("its image is missing, so it is left out")
                        counts.append(len(each.state.labels.ids))
                        yield each
                except InputError as error:
                    failures.append(
                        Outcome(record, "failed", str(error).removeprefix(f"{record}: "))
                    )
                advance()
        for failure in failures:
            complain(f"{short(failure.source)}: {failure.detail}")
        if not counts:
            raise InputError(f"there is nothing to export, so {options.output} is left as it was")

    files = FileSet(output if is_one_file else output / "export")
    try:
        with files.locked(), (folder := DatasetFolder(files)).replaced() as stage:
            if is_one_file:
                as_polygons = options.kind == "coco-polygons"
                write_coco_file(stage(output.name), opened(folder), as_polygons=as_polygons)
            elif is_masks:
                CLASS_MAPS.write(stage, opened(folder), classes.number)
            else:
                DATASETS[options.kind].write(
                    stage, opened(folder), partial(folder.add_picture, stage), **split
                )
    except OSError as error:
        raise InputError(f"cannot write {options.output}: {str(error.strerror).lower()}") from error
    found = f"{sum(counts)} regions of {len(counts)} images"
    say(plain(f"{found}, as {options.kind} in {options.output}"))
    return 1 if failures else 0
