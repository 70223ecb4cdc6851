"""Each export as one file to download: itself, or a zip archive of several."""

import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BytesIO
from pathlib import Path, PurePosixPath

from segment.cutout_result import cutout_of
from segment.errors import InputError, warn
from segment.export import ALWAYS, DATASETS, EXPORTS
from segment.export.datasets import add_picture, pictures_of
from segment.export.labelled import Labelled
from segment.io.files import StagedPath
from segment.io.formats.png import write_png
from segment.learning.model import ModelState
from segment.state import ResultState
from segment.store.model_folder import save_model
from segment.store.naming import unique_title
from segment.store.transaction import stager
from segment.support import supports

CONTENTS = "contents.txt"
CUTOUTS = {"cutout": "Cut-out, with soft edges", "alpha": "The cut-out's mask"}


def kinds_for(result: ResultState) -> dict[str, str]:
    """The title of each download that a result has, by its name."""
    kinds = {
        name: each.title for name, each in (ALWAYS | EXPORTS).items() if each.suits(result.kinds)
    }
    if supports("cutout", *result.kinds):
        kinds |= CUTOUTS
    if supports("plane", *result.kinds):
        kinds |= {f"all as {name}": each.title for name, each in DATASETS.items()}
    return kinds


def of_result(result: ResultState, title: str, kind: str) -> tuple[str, bytes]:
    """The file name and content of one of a result's downloads."""

    def fill(stage: StagedPath) -> None:
        if kind not in CUTOUTS:
            (ALWAYS | EXPORTS)[kind].write(stage, Labelled(result, title))
        elif kind == "cutout":
            write_png(stage("cutout.png"), (cut := cutout_of(result)).rgba, cut.profile)
        else:
            write_png(stage("cutout.mask.png"), cutout_of(result).rgba[..., 3])

    return _gathered(PurePosixPath(title).stem, kind, fill)


def of_all(
    results: Iterable[tuple[str, ResultState | str]], kind: str, order: tuple[str, ...]
) -> tuple[str, bytes]:
    """The file name and content of a data set, with a list of what it holds.

    Each image comes with its title, and its result or else why it is left out. `order` is that
    of the classes.
    """
    held: list[str] = []
    left_out: list[str] = []

    def pictures() -> Iterator[Labelled]:
        taken: set[str] = set()
        for title, result in results:
            if isinstance(result, str):
                left_out.append(f"{title}: {result}")
            elif not supports("plane", *result.kinds):
                left_out.append(f"{title}: a volume")
            elif not result.source.has_pixels:
                left_out.append(f"{title}: its image is missing")
            else:
                state = "edited" if result.selection.edits else "not edited"
                counts = f"{len(result.labels.ids)} regions, {len(result.classes)} with a class"
                held.append(f"{title}: {state}, {counts}")
                yield from pictures_of(result, unique_title(title, taken), order)
        if not held:
            raise InputError(f"there is nothing to put in a data set ({left_out[0]})")

    def fill(stage: StagedPath) -> None:
        DATASETS[kind].write(stage, pictures(), partial(add_picture, stage))
        total = len(held) + len(left_out)
        summary = f"The data set holds {len(held)} of {total} image{'s' * (total > 1)}"
        lines = [f"{summary}.", *held, *(["", "Left out:", *left_out] if left_out else [])]
        stage(CONTENTS).write_text("\n".join(lines) + "\n", "utf-8", "replace")
        warn(f"{summary}. Its {CONTENTS} lists them{', and those left out' * bool(left_out)}")

    return _gathered("dataset", kind, fill)


def of_model(model: ModelState) -> bytes:
    """A model's folder as a zip archive."""
    with tempfile.TemporaryDirectory() as folder:
        save_model(model, Path(folder, "model"))
        return _zipped(Path(folder))


def _zipped(folder: Path) -> bytes:
    with zipfile.ZipFile(buffer := BytesIO(), "w") as archive:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            archive.write(path, path.relative_to(folder))
    return buffer.getvalue()


def _gathered(stem: str, kind: str, fill: Callable[[StagedPath], None]) -> tuple[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        fill(stager(Path(folder), {}))
        files = sorted(path for path in Path(folder).rglob("*") if path.is_file())
        if len(files) == 1 and files[0].parent == Path(folder):
            return f"{stem}.{files[0].name}", files[0].read_bytes()
        return f"{stem}.{kind}.zip", _zipped(Path(folder))
