"""Each export as one file: itself, or a zip archive of several."""

import itertools
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from pathlib import Path, PurePosixPath

from segment import export as exports
from segment.export.datasets import DATASETS
from segment.export.labelled import Labelled
from segment.io import write
from segment.result import Segmentation
from segment.store.transaction import StagedPath


def kinds_for(result: Segmentation) -> list[str]:
    axes = len(result.source.shape)
    kinds = [
        "labels",
        "overlay",
        *(kind for kind in exports.WRITERS if exports.takes(kind, result.source)),
    ]
    kinds += ["boundaries"] * (result.recipe.nests and not result.source.is_timed)
    return kinds + ["cutout", "alpha", *(f"all as {name}" for name in DATASETS)] * (axes == 2)


def _gathered(stem: str, kind: str, fill: Callable[[StagedPath], None]) -> tuple[str, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        parts = []

        def stage(part: str) -> Path:
            parts.append(part)
            Path(folder, part).parent.mkdir(parents=True, exist_ok=True)
            return Path(folder, part)

        fill(stage)
        if len(parts) == 1 and "/" not in parts[0]:
            return f"{stem}.{parts[0]}", Path(folder, parts[0]).read_bytes()
        with zipfile.ZipFile(buffer := BytesIO(), "w") as archive:
            for part in parts:
                archive.write(Path(folder, part), part)
    return f"{stem}.{kind}.zip", buffer.getvalue()


def of_result(result: Segmentation, title: str, kind: str) -> tuple[str, bytes]:
    def fill(stage: StagedPath) -> None:
        if kind in ("cutout", "alpha"):
            cut = result.cutout()
            part, picture = (
                ("cutout.png", (cut.rgba, cut.profile))
                if kind == "cutout"
                else ("cutout.mask.png", (cut.rgba[..., 3], None))
            )
            write.picture(stage(part), *picture)
        else:
            result.write_parts(stage, [kind], "fill", title)

    return _gathered(PurePosixPath(title).stem, kind, fill)


def of_all(results: Iterable[tuple[str, Segmentation]], kind: str) -> tuple[str, bytes]:
    """A data set of the 2-D results, each with its title."""

    def labelled() -> Iterator[Labelled]:
        taken = set()
        for title, result in results:
            path = PurePosixPath(*(part for part in PurePosixPath(title).parts if part.strip("./")))
            stems = (path.stem + f"-{copy}" * (copy > 1) for copy in itertools.count(1))
            stem = next(each for each in stems if str(path.parent / each).casefold() not in taken)
            taken.add(str(path.parent / stem).casefold())
            if len(result.source.shape) == 2:
                yield result.labelled(str(path.parent / f"{stem}{path.suffix or '.png'}"))

    return _gathered("dataset", kind, lambda stage: DATASETS[kind](stage, labelled()))
