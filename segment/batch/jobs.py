"""What to do and what came of it, as plain values that travel to any worker."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from segment.batch.settings import Settings
from segment.io.files import file_digest
from segment.store.model_record import RECORD
from segment.store.naming import Names

Status = Literal["done", "skipped", "failed", "tiled"]  # the last is handed back, to be shared out


@dataclass(frozen=True)
class Target:
    """Where an image's results may go, and the bases there that hold results at other counts.

    `title` is its path within the folder searched, and `layers` are its own mask and so on.
    `channel_files` are the files of its other channels. `batch` is an input and an output folder
    with which the command would find the image again, and put its results here.
    """

    names: Names
    siblings: tuple[str, ...] = ()
    title: str = ""
    layers: Mapping[str, Path] = field(default_factory=dict)
    channel_files: tuple[Path, ...] = ()
    batch: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Choice:
    """Whether the images of one kind are counted, and in which of the channels that are read."""

    counts: bool
    channel: int | None = None

    @classmethod
    def of(
        cls, recipe: str | None, counted_in: Sequence[int], settings: Settings, survey: "Survey"
    ) -> "Choice":
        """The choice that gave a result, from its recipe's name and its channels in its file."""
        if not survey.scores or len(counted_in) != 1:
            return cls(recipe == "objects")
        return cls(True, (settings.channels or range(len(survey.scores))).index(counted_in[0]))


@dataclass(frozen=True)
class Survey:
    """What a first look tells of an image. Its record keeps it, for when the batch grows.

    Attributes
    ----------
    form : str
        Its axes, type and channels. Images of one kind have the same, and the same `names` for
        their channels.
    shape : tuple of int
        Of one plane.
    appearance : tuple of float
        As `appearance_of` gives it.
    evidence, scores
        For its being a field of objects, and for each channel, as in `FieldSurvey`.
    folder : str
        Within the one that was searched.
    choice : Choice or None
        What it got, if it was cut before.
    was_alone : bool
        Whether that was chosen with no like image to go by.
    """

    form: str
    names: tuple[str, ...]
    shape: tuple[int, ...]
    appearance: tuple[float, ...]
    evidence: float
    scores: tuple[float, ...]
    folder: str
    choice: Choice | None = None
    was_alone: bool = False

    @classmethod
    def from_plain(cls, plain: Any) -> "Survey | None":
        """From a record's values, as `dataclasses.asdict` gave them; or None if they are others."""
        with suppress(TypeError, KeyError, AttributeError):
            values: Any = {
                name: tuple(each) if isinstance(each, list) else each
                for name, each in plain.items()
            }
            return cls(**values | {"choice": Choice(**plain["choice"])})
        return None


@dataclass(frozen=True)
class Job:
    """One image, or all the images of a joint cut.

    It `is_tiled` once a worker has found so. Its `survey` has the choice for images of its kind.
    """

    targets: dict[Path, Target]
    settings: Settings
    force: bool = False
    is_tiled: bool = False
    survey: Survey | None = None

    @cached_property
    def digests(self) -> dict[Path, str]:
        """Of each input's content; empty for one that cannot be read."""
        others = ((*each.layers.values(), *each.channel_files) for each in self.targets.values())
        found = dict.fromkeys(chain(self.targets, *others), "")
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
            weights += Path(settings["model"]).glob(RECORD)
            settings["model"] = [os.path.basename(settings["model"]), *map(file_digest, weights)]
        text = json.dumps([settings, *self.digests.values()], default=bool)
        return hashlib.sha256(text.encode()).hexdigest()

    def outcomes(self, status: Status, cause: str = "") -> list["Outcome"]:
        return [Outcome(source, status, cause) for source in self.targets]


@dataclass(frozen=True)
class Outcome:
    """`detail` is the cause of a failure, or what was found.

    `written` is the file, or the files' pattern. `notes` are what the user should know besides.
    `method` names the recipe and any channel. `doubt` is the confidence of a result that should be
    checked, and `doubt_about` what is doubtful. `confidence` is that of any that has no edits.
    """

    source: Path
    status: Status
    detail: str = ""
    written: Path = Path()
    notes: tuple[str, ...] = ()
    method: str = ""
    doubt: float | None = None
    doubt_about: str = "the count"
    confidence: float | None = None
