"""Many results in one table: a row for each object, or for each image and class."""

import csv
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from segment.editing import frame_window
from segment.errors import InputError
from segment.export.labelled import Labelled
from segment.export.measuring import table_parts
from segment.export.table import as_cell, csv_file, rows_of
from segment.state import ResultState

PLACE = ("folder", "file", "result")


@dataclass(frozen=True)
class Entry:
    """A result with the values of its `PLACE` columns. `refuse` leaves it out, for a cause."""

    state: ResultState
    place: tuple[str, str, str]
    refuse: Callable[[InputError], None]


def write_objects(path: Path, entries: Iterable[Entry]) -> int:
    """Write each result's table of regions, under all their columns. Returns the rows' number."""
    names = dict.fromkeys(PLACE)
    # The columns are known only at the end, so the rows wait in a file, in runs of one form.
    runs: list[tuple[list[str] | None, int]] = []
    with tempfile.TemporaryFile(
        "w+", newline="", encoding="utf-8", errors="backslashreplace", dir=path.parent
    ) as waiting:
        for entry in entries:
            count, own, place = 0, list(PLACE), tuple(map(as_cell, entry.place))
            try:
                for columns in table_parts(Labelled(entry.state)):
                    csv.writer(waiting).writerows(place + row for row in rows_of(columns))
                    count, own = count + len(columns["label"]), [*PLACE, *columns]
            except InputError as error:
                entry.refuse(error)
                runs.append((None, count))
            else:
                names |= dict.fromkeys(own)
                runs.append((own, count))
        waiting.seek(0)
        rows = csv.reader(waiting)
        with csv_file(path) as table:
            table.writerow(names)
            for form, count in runs:
                for row in islice(rows, count):
                    if form:
                        cells = dict(zip(form, row, strict=True))
                        table.writerow([cells.get(name, "") for name in names])
    return sum(count for form, count in runs if form)


def write_counts(path: Path, entries: Iterable[Entry], listed: Sequence[str] = ()) -> int:
    """Write a row for each image or frame, and each class. Returns the sum of the counts.

    The classes that are `listed` come first, even if no object has them.
    """
    images = []
    for entry in entries:
        state, classes = entry.state, entry.state.classes
        about: list[object] = [state.recipe.name, "", ""]
        if state.confidence is not None:
            channels = state.tally.channels if state.tally else ()
            about[1:] = " ".join(map(str, channels)), round(state.confidence, 3)
        for frame in range(state.source.shape[0]) if state.source.is_timed else [None]:
            labels = state.labels
            ids = labels.ids if frame is None else labels.ids_near(frame_window(state, frame))
            counts = Counter(classes.get(label, "") for label in ids.tolist())
            images.append((entry.place, frame, counts, about))
    used = sorted({kind for _, _, counts, _ in images for kind in counts})
    kinds = list(dict.fromkeys([*listed, *used])) or [""]
    has_frames = any(frame is not None for _, frame, _, _ in images)
    with csv_file(path) as table:
        last = "class", "count", "recipe", "channel", "confidence"
        table.writerow([*PLACE, *["frame"] * has_frames, *last])
        for place, frame, counts, about in images:
            for kind in kinds:
                row = [*place, *[frame] * has_frames, kind, counts[kind], *about]
                table.writerow(map(as_cell, row))
    return sum(counts.total() for _, _, counts, _ in images)
