"""`segment score LABELS TRUTH`"""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from segment.batch.jobs import Outcome
from segment.batch.search import Partners, layers_under, one_for_each_image
from segment.cli.terminal import Parser, complain, plain, progress, say, short
from segment.errors import InputError, gathered_notes
from segment.io.files import stem_of
from segment.io.formats import STILL_SUFFIXES, is_zarr
from segment.store.ownership import SavedResult
from segment.store.record import ARRAY
from segment.store.transaction import COUNT_SUFFIX, ResultPaths

LOSSY = (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".avif", ".heic", ".heif")
LABEL_SUFFIXES = (
    *(suffix for suffix in STILL_SUFFIXES if suffix not in LOSSY),
    ".mat",
    ".ome.zarr",
)
HEADINGS = {"pri": "PRI", "vi": "VI", "f": "F", "mean_accuracy": "0.5–0.95"}  # where not the key
MATCHING = (
    "maximum one-to-one within 0.0075 of the diagonal, unthinned; not the Berkeley benchmark's"
)


def _parser() -> Parser:
    command = Parser(
        prog="segment score",
        epilog=f"Boundary matching: {MATCHING}.",
        description="Compare label files with ground truth: two files, or two "
        "folders whose files pair up by name.",
    )
    command.add_argument("labels", type=Path, metavar="LABELS")
    command.add_argument(
        "truth", type=Path, metavar="TRUTH", help="label images or BSDS .mat files"
    )
    command.add_argument("--json", action="store_true", help="print JSON instead of a table")
    return command


def _label_files(folder: Path, failures: list[Outcome]) -> list[Path]:
    """The label files in a folder. Of an image's several results at one count, one is taken."""
    by_count: dict[str, dict[SavedResult, Path]] = defaultdict(dict)
    files = []
    for path in layers_under(folder, LABEL_SUFFIXES, failures):
        if (saved := SavedResult(ResultPaths.of(path))).record:
            count = COUNT_SUFFIX.search(saved.paths.base.name)
            by_count[count[0] if count else ""][saved] = path
        else:
            files.append(path)
    return sorted(
        files + [each[saved] for each in by_count.values() for saved in one_for_each_image(each)]
    )


def _truth_of(path: Path, title: str, truths: Partners) -> Path:
    """The true labels named as a result's image is, or else as its own file is."""
    saved = SavedResult(ResultPaths.of(path))
    if saved.record and not saved.record["source"].startswith(ARRAY):
        with suppress(InputError):
            return truths.of(Path(saved.source_path), title, is_lenient=True)
    name = COUNT_SUFFIX.sub("", stem_of(path).removesuffix(".labels"))
    return truths.of(
        Path(name if name.lower().endswith(STILL_SUFFIXES) else f"{name}.png"),
        title,
        is_lenient=True,
    )


def _pairs(labels: Path, truth: Path, failures: list[Outcome]) -> list[tuple[Path, Path]]:
    """Each label file with the truth of the same name, from the same subfolder if need be."""
    is_folder = labels.is_dir() and not is_zarr(labels)
    if not truth.is_dir() or is_zarr(truth):
        if is_folder:
            _parser().error(f"{labels} is a folder, but {truth} is not")
        return [(labels, truth)]
    truths, pairs = Partners(truth, failures, LABEL_SUFFIXES), []
    for path in _label_files(labels, failures) if is_folder else [labels]:
        try:
            title = path.relative_to(labels).as_posix() if is_folder else path.name
            pairs.append((path, _truth_of(path, title, truths)))
        except InputError as error:
            failures.append(Outcome(path, "failed", f"no ground truth: {error}"))
    if not pairs and not failures:
        raise InputError(f"{labels}: no label files in this folder")
    if is_folder and (unused := len(truths.files) - len({each for _, each in pairs})):
        complain(f"{unused} of the {len(truths.files)} names in {truth} have no labels to score")
    return pairs


def _labels_in(path: Path) -> Any:
    """A file's labels, with any later edits or corrections that its result has."""
    from segment.io.read import read_labels
    from segment.store.load import load

    if SavedResult(ResultPaths.of(path)).is_current:
        return read_labels(path)[0]
    with gathered_notes():  # its image is not needed
        return load(path).labels.read()


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)

    from segment.io.read import read_labels
    from segment.metrics import pool_scores, score

    failures: list[Outcome] = []
    pairs, scores = _pairs(options.labels, options.truth, failures), {}
    with progress(len(pairs), "scoring") as advance:
        for path, truth in pairs:
            name = str(path.relative_to(options.labels) if path != options.labels else path)
            try:
                scores[name] = score(_labels_in(path), read_labels(truth))
            except InputError as error:
                failures.append(Outcome(path, "failed", str(error).removeprefix(f"{path}: ")))
            advance()
    for failure in failures:
        complain(f"{short(failure.source)}: {failure.detail}")
    if scores:
        rows = {name: each.as_dict() for name, each in scores.items()}
        overall = pool_scores(list(scores.values())).as_dict()
        say(
            json.dumps({**overall, "boundary_matching": MATCHING, "images": rows}, indent=2)
            if options.json
            else _table(rows | {"all": overall} if len(rows) > 1 else rows)
        )
    return 1 if failures else 0


def _table(rows: dict[str, dict[str, float]]) -> str:
    headings = [HEADINGS.get(key, key) for key in next(iter(rows.values()))]
    width = max(len(plain(name)) for name in rows)
    lines = [" " * width + "".join(f"{heading:>11}" for heading in headings)]
    lines += [
        plain(name).ljust(width) + "".join(f"{value:11.3f}" for value in row.values())
        for name, row in rows.items()
    ]
    return "\n".join(lines)
