"""What to do and what came of it, as plain values that travel to any worker."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from segment.about import VERSION


@dataclass(frozen=True)
class Settings:
    """The command's options that decide a result. None leaves a choice to the recipe."""

    counts: tuple[int, ...] = ()
    level: float | None = None
    recipe: str | None = None
    seed: int = 0
    joint: bool = False
    mask: Path | None = None
    scribbles: Path | None = None
    features: Path | None = None
    channel_axis: str | None = None
    time: int | None = None
    spacing: tuple[float, ...] | None = None
    overlay: str = "fill"
    export: tuple[str, ...] = ()
    model: str | None = None
    laplacian: str | None = None
    method: str | None = None
    ncut_threshold: float | None = None
    superpixels: int | None = None
    radius: float | None = None
    sigma_intensity: float | None = None
    sigma_position: float | None = None
    graph: str | None = None
    neighbors: int | None = None
    epsilon: float | None = None
    sigma: float | None = None
    landmarks: int | None = None
    metric: str | None = None

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.mask, self.scribbles, self.features) if path]

    def bases(self, base: Path) -> list[Path]:
        """Where one image's results go: at `base`, or for several k at `base`.k4 and so on."""
        return [base.with_name(f"{base.name}.k{k}") for k in self.counts if self.counts[1:]] or [
            base
        ]


@dataclass(frozen=True)
class Job:
    """One image with the base of its results, or all the images of a joint cut."""

    bases: dict[Path, Path]
    settings: Settings
    force: bool = False

    def fingerprint(self) -> str:
        """Changes with the content of any input, with the settings, and with our version."""
        digest = hashlib.sha256(json.dumps([VERSION, asdict(self.settings)], default=bool).encode())
        for path in (*self.bases, *self.settings.files):
            with open(path, "rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def outcomes(self, status: "Status", cause: str = "") -> list["Outcome"]:
        return [Outcome(source, status, cause) for source in self.bases]


Status = Literal["done", "skipped", "failed"]


@dataclass(frozen=True)
class Outcome:
    """`detail` is the cause of a failure, or a short account of the result."""

    source: Path
    status: Status
    detail: str = ""
