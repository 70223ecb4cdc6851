"""What to do and what came of it, as plain values that travel to any worker."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from segment.batch.settings import Settings
from segment.io.files import file_digest
from segment.store.naming import Names

Status = Literal["done", "skipped", "failed", "tiled"]  # the last is handed back, to be shared out


@dataclass(frozen=True)
class Target:
    """Where an image's results may go, and the bases there that hold results at other counts.

    `title` is its path within the folder searched, and `layers` are its own mask and so on.
    """

    names: Names
    siblings: tuple[str, ...] = ()
    title: str = ""
    layers: Mapping[str, Path] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """One image, or all the images of a joint cut. It `is_tiled` once a worker has found so."""

    targets: dict[Path, Target]
    settings: Settings
    force: bool = False
    is_tiled: bool = False

    @cached_property
    def digests(self) -> dict[Path, str]:
        """Of each input's content; empty for one that cannot be read."""
        layers = (path for target in self.targets.values() for path in target.layers.values())
        found = dict.fromkeys((*self.targets, *layers), "")
        for path in found:
            with suppress(OSError):  # reading the image will name the cause
                found[path] = file_digest(path)
        return found

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the content of any input, and with the settings that decide the labels."""
        settings = self.settings.of_the_cut()
        if os.path.isdir(settings.get("model", "")):
            weights = sorted(Path(settings["model"]).glob("*.npz"))
            settings["model"] = [os.path.basename(settings["model"]), *map(file_digest, weights)]
        text = json.dumps([settings, *self.digests.values()], default=bool)
        return hashlib.sha256(text.encode()).hexdigest()

    def outcomes(self, status: Status, cause: str = "") -> list["Outcome"]:
        return [Outcome(source, status, cause) for source in self.targets]


@dataclass(frozen=True)
class Outcome:
    """`detail` is the cause of a failure, or what was found.

    `written` is the file, or the files' pattern. `notes` are what the user should know besides.
    """

    source: Path
    status: Status
    detail: str = ""
    written: Path = Path()
    notes: tuple[str, ...] = ()
