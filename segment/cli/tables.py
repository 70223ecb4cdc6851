"""`segment export RESULTS --as csv|counts -o PATH`"""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

from segment.batch.jobs import Outcome
from segment.cli.terminal import complain, plain, progress, say, short
from segment.errors import InputError, gathered_notes
from segment.export import TABLES
from segment.store.class_list import read_classes
from segment.store.ownership import SavedResult
from segment.store.record import ARRAY
from segment.store.transaction import FileSet


def export_table(
    kind: str, results: Sequence[SavedResult], root: Path, output: Path, failures: list[Outcome]
) -> int:
    """Write one of `TABLES` for the results under `root`, and give the exit status."""
    from segment.export.gathered import Entry
    from segment.store.dataset import DatasetFolder
    from segment.store.load import load

    table, failed_before = TABLES[kind], len(failures)
    if output.is_dir() or output.suffix.lower() != ".csv":
        output /= table.parts[0]

    def refuse(record: Path, error: InputError) -> None:
        failures.append(Outcome(record, "failed", str(error).removeprefix(f"{record}: ")))

    def entries() -> Iterator[Any]:
        with progress(len(results), "exporting") as advance:
            for saved, place in zip(results, _places(results, root), strict=True):
                record = saved.paths.path("json")
                try:
                    with gathered_notes() as notes:
                        state = load(record)
                except InputError as error:
                    refuse(record, error)
                else:
                    for note in notes if state.source.has_pixels else ():
                        complain(note)
                    yield Entry(state, place, partial(refuse, record))
                advance()

    classes = {"listed": list(read_classes(root))} if kind == "counts" else {}
    files = FileSet(Path(os.path.abspath(output)))
    try:
        with files.locked(), DatasetFolder(files).replaced() as stage:
            count = table.write(stage(output.name), entries(), **classes)
            for failure in failures:
                complain(f"{short(failure.source)}: {failure.detail}")
            if not (images := len(results) - len(failures) + failed_before):
                raise InputError(f"there is nothing to export, so {output} is left as it was")
    except OSError as error:
        raise InputError(f"cannot write {output}: {str(error.strerror).lower()}") from error
    say(plain(f"{count} regions of {images} images, as {kind} in {output}"))
    return 1 if failures else 0


def _places(results: Sequence[SavedResult], root: Path) -> Iterator[tuple[str, str, str]]:
    """Each result's folder, its image's file, and its own name within `root`.

    The folder is the result's, as those follow the images'. Where images of several folders were
    named one by one, their results lie together, and so each has its image's folder.
    """
    bases = [PurePosixPath(saved.paths.base.relative_to(root).as_posix()) for saved in results]
    sources = [(saved.record or {})["source"] for saved in results]
    homes = [Path(saved.source_path).parent.parts for saved in results]
    at_top = {
        home
        for home, base, source in zip(homes, bases, sources, strict=True)
        if len(base.parts) == 1 and not source.startswith(ARRAY)
    }
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*at_top, strict=False))))
    for base, source, home in zip(bases, sources, homes, strict=True):
        is_array = source.startswith(ARRAY)
        folder = base.parts[:-1] or (() if is_array else home[shared:])
        yield "/".join(folder), base.name if is_array else source, str(base)
