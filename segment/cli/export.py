"""`segment export RESULTS --as coco|yolo|labelme -o PATH`"""

import itertools
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path, PurePosixPath

from segment.batch.earlier import is_worked_on
from segment.batch.jobs import Outcome
from segment.batch.search import results_under
from segment.choices import DATASET_NAMES
from segment.cli.terminal import Parser, complain, plain, progress, say, short
from segment.errors import InputError, gathered_notes
from segment.store.folder import own_files
from segment.store.ownership import SavedResult
from segment.store.record import ARRAY, source_path


def _parser() -> Parser:
    command = Parser(
        prog="segment export",
        description="Turn a folder of results, with their edits and any label files corrected "
        "elsewhere, into one data set.",
    )
    command.add_argument("results", type=Path, metavar="RESULTS", help="a folder, or one record")
    command.add_argument("--as", dest="kind", choices=DATASET_NAMES, required=True)
    command.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="PATH",
        help="a folder; or for COCO without the images, a .json file",
    )
    return command


def _one_for_each_image(found: Iterable[SavedResult]) -> list[SavedResult]:
    """Of several results of an image, the one that was worked on, or else the latest."""
    by_image: dict[tuple[str, str], list[SavedResult]] = defaultdict(list)
    for saved in found:
        record = saved.record or {}
        options = json.dumps(record.get("read", {}).get("options", {}))
        by_image[source_path(record, saved.place.base.parent), options].append(saved)

    def rank(saved: SavedResult) -> tuple[bool, float]:
        return is_worked_on(saved), max(
            saved.place.path(part).stat().st_mtime for part in saved.parts or ["json"]
        )

    chosen = [
        max(several, key=rank) if len(several) > 1 else several[0] for several in by_image.values()
    ]
    for best, several in zip(chosen, by_image.values(), strict=True):
        if len(several) > 1:
            complain(
                f"{short(best.place.path('json'))} is used, of {len(several)} results for its image"
            )
    return chosen


def _titles(chosen: list[SavedResult], root: Path) -> list[str]:
    """Each image's name within its folders. Formats pair files by stem, so no two share one."""
    titles, taken = [], set()
    for saved in chosen:
        source, base = (saved.record or {})["source"], saved.place.base
        own = PurePosixPath(
            f"{base.name}.png" if source.startswith(ARRAY) else source.replace("\\", "/")
        )
        folder = PurePosixPath(base.parent.relative_to(root).as_posix())
        stems = chain([own.stem, base.name], (f"{base.name}-{copy}" for copy in itertools.count(2)))
        stem = next(stem for stem in stems if str(folder / stem).casefold() not in taken)
        taken.add(str(folder / stem).casefold())
        titles.append(str(folder / f"{stem}{own.suffix or '.png'}"))
    return titles


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    results, output = Path(os.path.abspath(options.results)), Path(os.path.abspath(options.output))
    failures: list[Outcome] = []
    chosen = _one_for_each_image(results_under(results, failures))
    if not chosen:
        raise InputError(f"{options.results}: no results here")

    from segment.export.datasets import DATASETS, write_coco_file
    from segment.export.labelled import Labelled
    from segment.reopen import load

    counts = []

    def opened() -> Iterator[Labelled]:
        titles = _titles(chosen, results if results.is_dir() else results.parent)
        with progress(len(chosen), "exporting") as advance:
            for saved, title in zip(chosen, titles, strict=True):
                record = saved.place.path("json")
                try:
                    with gathered_notes() as notes:
                        labelled = load(record).labelled(title)
                    if len(labelled.source.shape) != 2:
                        raise InputError(f"{options.kind} is for 2-D images")
                except InputError as error:
                    failures.append(
                        Outcome(record, "failed", str(error).removeprefix(f"{record}: "))
                    )
                else:
                    for note in notes:
                        complain(note)
                    counts.append(len(labelled.segments.names))
                    yield labelled
                advance()

    try:
        if options.kind == "coco" and output.suffix.lower() == ".json":
            with own_files(output.parent, output.name) as stage:
                write_coco_file(stage, opened(), output.name)
        else:
            with own_files(output, "export") as stage:
                DATASETS[options.kind](stage, opened())
    except OSError as error:
        raise InputError(f"cannot write {options.output}: {str(error.strerror).lower()}") from error
    for failure in failures:
        complain(f"{short(failure.source)}: {failure.detail}")
    say(
        plain(
            f"{sum(counts)} regions of {len(counts)} images, as {options.kind} in {options.output}"
        )
    )
    return 1 if failures else 0
