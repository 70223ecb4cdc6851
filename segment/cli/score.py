"""`segment score LABELS TRUTH`"""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from segment.batch.jobs import Outcome
from segment.batch.search import files_under
from segment.cli.terminal import Parser, complain, plain, progress, say, short
from segment.errors import InputError
from segment.io.sniff import SUFFIXES, stem_of
from segment.store.ownership import is_ours

LABEL_SUFFIXES = (
    ".png",
    ".tif",
    ".tiff",
    ".npy",
    ".pgm",
    ".bmp",
    ".gif",
    ".mat",
    ".webp",
    ".nii",
    ".nii.gz",
    ".nrrd",
)
HEADINGS = {
    "covering": "covering",
    "pri": "PRI",
    "vi": "VI",
    "precision": "precision",
    "recall": "recall",
    "f": "F",
    "accuracy": "accuracy",
    "mean_accuracy": "0.5–0.95",
}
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
    """Of a result's labels in two formats, one counts: that which was corrected, if any was."""
    found: dict[Path, Path] = {}
    for path in files_under(folder, LABEL_SUFFIXES, failures):
        is_labels = stem_of(path).endswith(".labels")
        key = path.parent / stem_of(path) if is_labels else path
        if (is_labels or not is_ours(path)) and (key not in found or not is_ours(path)):
            found[key] = path
    return list(found.values())


def _image_name(path: Path) -> str:
    """`cat` for cat.mat, cat.labels.png and cat.jpg.k4.labels.png."""
    name = Path(re.sub(r"(\.k\d+)?\.labels$", "", stem_of(path)))
    return name.stem if name.suffix.lower() in SUFFIXES else name.name


def _pairs(labels: Path, truth: Path, failures: list[Outcome]) -> list[tuple[Path, Path]]:
    """Each label file with the truth of the same name, from the same subfolder if need be."""
    if not truth.is_dir():
        return [(labels, truth)]
    truths: dict[str, list[Path]] = {}
    for path in _label_files(truth, failures):
        truths.setdefault(_image_name(path), []).append(path)
    pairs = []
    for path in _label_files(labels, failures) if labels.is_dir() else [labels]:
        found = truths.get(_image_name(path), [])
        if len(found) > 1 and labels.is_dir():
            place = truth / path.parent.relative_to(labels)
            found = [each for each in found if each.parent == place] or found
        if len(found) == 1:
            pairs.append((path, found[0]))
        else:
            amount = "several files" if found else "no ground truth"
            failures.append(Outcome(path, "failed", f"{amount} of this name in {truth}"))
    if not pairs and not failures:
        raise InputError(f"{labels}: no label files in this folder")
    if labels.is_dir() and (unused := len(truths) - len({_image_name(path) for path, _ in pairs})):
        complain(
            f"{unused} of the {len(truths)} names in {truth} have no labels, and are not scored"
        )
    return pairs


def main(arguments: Sequence[str]) -> int:
    command = _parser()
    options = command.parse_args(arguments)
    if options.labels.is_dir() and not options.truth.is_dir():
        command.error(f"{options.labels} is a folder, but {options.truth} is not")

    from segment.io.read import read_labels
    from segment.metrics import pool_scores, score

    failures: list[Outcome] = []
    pairs, scores = _pairs(options.labels, options.truth, failures), {}
    with progress(len(pairs), "scoring") as advance:
        for path, truth in pairs:
            name = str(path.relative_to(options.labels) if options.labels.is_dir() else path)
            try:
                scores[name] = score(read_labels(path)[0], read_labels(truth))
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
    width = max(len(plain(name)) for name in rows)
    lines = [" " * width + "".join(f"{heading:>11}" for heading in HEADINGS.values())]
    lines += [
        plain(name).ljust(width) + "".join(f"{row[key]:11.3f}" for key in HEADINGS)
        for name, row in rows.items()
    ]
    return "\n".join(lines)
