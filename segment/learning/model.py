"""All that a learned model holds. `segment.Model` is its public face."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from segment._runtime.array_cache import ArrayCache
from segment.assay.steps import Assay
from segment.errors import InputError
from segment.image.source import Source
from segment.io.files import file_digest
from segment.learning.examples import Fit, HeldOutScore
from segment.learning.inputs import Channels, Scale, check_channels
from segment.objects.builder import Objects
from segment.tags import to_plain

COUNTER_FILES = ("objects.npz", "object_*.onnx")
# The share of the score before under which tuning has failed. It is low, as corrected counts keep
# most of the old outlines, and so flatter what made them.
FAILED = 0.6
FAR_WORSE = "it counts far worse than before, so no result is changed; try more examples"

# By its folder, each model that has not been saved. They last as long as the process does.
_unsaved: dict[Path, tuple[ArrayCache, "ModelState"]] = {}


@dataclass(frozen=True, eq=False)
class ModelState:
    """A classifier of pixels, a counter of objects, or a counter and a classifier of its objects.

    Attributes
    ----------
    channels : Channels
    scale : Scale
    classes : mapping
        The name of each class, by its number. The classifier knows them by their place, from 1.
    classifier : Fit or None
    counter : Objects or None
    assay : Assay or None
        What is done to the objects before they are classed.
    score : HeldOutScore or None
    examples : tuple of str
        The names of the images that it learned from.
    """

    channels: Channels
    scale: Scale
    classes: Mapping[int, str]
    classifier: Fit | None = None
    counter: Objects | None = None
    assay: Assay | None = None
    score: HeldOutScore | None = None
    examples: tuple[str, ...] = ()

    @property
    def task(self) -> str:
        return "classes" if self.classifier else "objects"

    @property
    def is_far_worse(self) -> bool:
        """Whether it is a tuned counter that should replace no count, by its held-out score."""
        score = self.score
        return self.task == "objects" and score is not None and score.after < FAILED * score.before

    @property
    def counter_files(self) -> list[Path]:
        """The files of its counter's network, unless that is the package's own."""
        folder = self.counter and self.counter.folder
        return (
            sorted(path for each in COUNTER_FILES for path in folder.glob(each)) if folder else []
        )

    def summary(self) -> str:
        """What it does, in a few words."""
        if not self.classifier:
            return "to count objects"
        names = ", ".join(self.classes.values())
        return f"{len(self.classes)} classes{' of objects' * bool(self.counter)} ({names})"

    def described(self) -> dict[str, Any]:
        """All but its weights, as plain values."""
        return {
            "task": self.task,
            "classes": [{"number": number, "name": name} for number, name in self.classes.items()],
            "channels": asdict(self.channels),
            "scale": asdict(self.scale),
            "classifier": self.classifier and dict(self.classifier.settings),
            "counter": self.counter and to_plain(replace(self.counter, folder=None)),
            "assay": to_plain(self.assay),
            "score": self.score and asdict(self.score),
            "examples": list(self.examples),
        }

    @cached_property
    def digest(self) -> str:
        """Tells it from other models, saved or not."""
        digest = hashlib.sha256(json.dumps(self.described()).encode())
        weights = self.classifier.weights if self.classifier else {}
        for name in sorted(weights):
            digest.update(np.ascontiguousarray(weights[name]).tobytes())
        for path in self.counter_files:
            digest.update(file_digest(path).encode())
        return digest.hexdigest()[:16]

    def check(self, source: Source) -> None:
        """Refuse an image that has other axes or channels than the examples had."""
        own, learned = len(source.space), len(self.scale.spacing)
        if self.classifier and own != learned:
            raise InputError(f"the image is {own}-D, but the model learned from {learned}-D images")
        if self.classifier or not (self.channels.is_picture and source.corner().is_picture):
            check_channels(source, self.channels, "the model")

    def with_own_network(self, write: Callable[[Path], None]) -> "ModelState":
        """The model with a counter whose files `write` puts in a temporary folder."""
        cache = ArrayCache.temporary()
        write(cache.folder)
        model = replace(self, counter=replace(self.counter or Objects(), folder=cache.folder))
        _unsaved[cache.folder] = cache, model
        return model


def unsaved_model_in(folder: str | Path | None) -> ModelState | None:
    """Return the model whose temporary folder this is, if it is one."""
    return _unsaved[Path(folder)][1] if folder and Path(folder) in _unsaved else None
