"""Where a result's files go, which files are ours, and how they appear all at once.

This needs no numeric library, so that a batch can plan before it loads any.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from segment.about import DISTRIBUTION

RECORD_FORMAT = 1
PICTURE_PARTS = ("labels.png", "labels.tif", "overlay.png", "boundaries.png", "boundaries.tif")
OTHER_PARTS = ("json", "regions.csv", "coco.json", "masks", "cutouts")
OUR_NAME = re.compile(r"\.((labels|overlay|boundaries)|(masks|cutouts)/\d+)\.(png|tif)$")
ARRAY = "array:"  # with a digest of the pixels, the source of an image that had no file
LONGEST_STEM = 200  # bytes, which leaves room for our suffixes

Stage = Callable[[str], Path]


def is_ours(path: Path) -> bool:
    """Whether this picture has one of our names and our signature, which `io.write` adds."""
    if not OUR_NAME.search(path.as_posix()):
        return False
    with suppress(OSError), open(path, "rb") as file:
        return DISTRIBUTION.encode() in file.read(1 << 16)
    return False


@dataclass
class Outputs:
    """The files `base`.labels.png, `base`.json and so on."""

    base: Path
    written: list[Path] = field(default_factory=list)

    def path(self, part: str) -> Path:
        return self.base.parent / f"{self.base.name}.{part}"

    def record(self) -> dict[str, Any] | None:
        """The record of a finished result here, if there is one of ours."""
        with suppress(OSError, ValueError):
            record = json.loads(self.path("json").read_bytes())
            if isinstance(record, dict) and record.get("software") == DISTRIBUTION:
                return record
        return None

    def is_finished(self, fingerprint: str) -> bool:
        record = self.record()
        return (
            record is not None
            and record["fingerprint"] == fingerprint
            and all(self.path(part).exists() for part in record["files"])
        )

    def is_free_for(self, source: str) -> bool:
        """Whether writing here would replace nothing but earlier results for `source`."""
        pictures = [self.path(part) for part in PICTURE_PARTS if os.path.lexists(self.path(part))]
        if not all(map(is_ours, pictures)):
            return False
        record = self.record()
        if record is None:
            interrupted = self._staging.exists() and not self.path("json").exists()
            return interrupted or not any(os.path.lexists(self.path(part)) for part in OTHER_PARTS)
        listed = {"json", *(part.partition("/")[0] for part in record["files"])}
        return self._same_source(record, source) and not any(
            os.path.lexists(self.path(part))
            for part in OTHER_PARTS
            if part not in listed and not self._staging.exists()
        )

    def _same_source(self, record: dict[str, Any], source: str) -> bool:
        if record["source"].startswith(ARRAY):
            return source == record["source"]
        moved_together = self.base.parent.absolute() / record["source_from_here"]
        return os.path.realpath(source) in map(os.path.realpath, (record["source"], moved_together))

    @property
    def _staging(self) -> Path:
        return self.base.with_name(f".{self.base.name}.partial")

    @contextmanager
    def staged(self, record: dict[str, Any]) -> Iterator[Stage]:
        """Gives the temporary path for each part. On success they all move in, the record last."""
        staging, parts = self._staging, []

        def stage(part: str) -> Path:
            parts.append(part)
            (staging / part).parent.mkdir(parents=True, exist_ok=True)
            return staging / part

        try:
            yield stage
            relative = record["source"]
            if not relative.startswith(ARRAY):
                with suppress(ValueError):  # on another drive
                    relative = os.path.relpath(relative, self.base.parent)
            whole = {
                "software": DISTRIBUTION,
                "format": RECORD_FORMAT,
                **record,
                "source_from_here": relative,
                "files": list(parts),
            }
            stage("json").write_text(json.dumps(whole, indent=2) + "\n")
        except BaseException:
            shutil.rmtree(staging, ignore_errors=True)
            raise
        self._remove_earlier(keep=set(parts) - {"json"})
        for part in parts:
            self.path(part).parent.mkdir(exist_ok=True)
            os.replace(staging / part, self.path(part))
        shutil.rmtree(staging, ignore_errors=True)
        self.written = [self.path(part) for part in parts]

    def _remove_earlier(self, keep: set[str]) -> None:
        """An earlier result's record and extra files would describe labels that are gone."""
        record = self.record()
        for part in {"json", *record["files"]} - keep if record else ():
            if part in PICTURE_PARTS + OTHER_PARTS or OUR_NAME.fullmatch(f".{part}"):
                self.path(part).unlink(missing_ok=True)
        for folder in ("masks", "cutouts") if record else ():
            with suppress(OSError):
                self.path(folder).rmdir()


def candidates(folder: Path, source: str) -> Iterator[Path]:
    """Bases for a file's results, from the plainest to ones that no other file can want."""
    path = Path("image" if source.startswith(ARRAY) else source)
    tag = hashlib.sha256(os.fsencode(source)).hexdigest()[:8]
    for name in (path.stem, path.name, f"{path.parent.name}-{path.name}"):
        if len(os.fsencode(name)) <= LONGEST_STEM and not name.startswith("-"):
            yield folder / name
    for copy in range(10_000):
        yield folder / f"{path.stem[:40]}-{tag}{f'-{copy}' if copy else ''}"


def free_base(folder: Path, source: str) -> Path:
    return next(base for base in candidates(folder, source) if Outputs(base).is_free_for(source))
