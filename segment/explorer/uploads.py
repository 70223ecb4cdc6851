"""Files that are dropped on the page. They are kept beside their results, which refer to them."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from segment._runtime.array_cache import temporary_folder
from segment.batch.plan import plan
from segment.batch.settings import Settings
from segment.errors import check_choice
from segment.explorer.items import Broken, Item, Picture
from segment.io.files import file_digest, stem_of
from segment.store.naming import numbered
from segment.store.transaction import FileSet

MOST_BYTES = 500_000_000
SAMPLES = {path.name: path for path in sorted(Path(__file__).with_name("samples").glob("*.*"))}


@dataclass(frozen=True)
class Uploads:
    output: Path
    settings: Settings

    @property
    def folder(self) -> Path:
        return self.output.absolute() / "uploads"

    @contextmanager
    def draft(self) -> Iterator[IO[bytes]]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with temporary_folder(self.folder) as folder, open(folder / "draft", "wb") as file:
            yield file

    def keep(self, file: IO[bytes], name: str) -> Item:
        """Under its own name, or a numbered one if another file has that."""
        file.close()
        name = re.sub(r'[\x00-\x1f<>:"|?*\ud800-\udfff]', "_", re.split(r"[/\\]", name)[-1])
        name = name.encode()[-120:].decode(errors="ignore").strip(". ") or "image"
        stem = stem_of(self.folder / name)
        with FileSet(self.folder / "upload").locked():
            for each in numbered(stem):
                path = self.folder / (each + name.removeprefix(stem))
                if not os.path.lexists(path):
                    os.replace(file.name, path)
                    break
                if path.is_file() and file_digest(path) == file_digest(file.name):
                    break
        jobs, failures = plan([path], self.output, self.settings)
        return Picture(jobs[0]) if jobs else Broken(path.name, failures[0].detail)

    def sample(self, name: str) -> Item:
        check_choice(name, SAMPLES, "sample")
        with self.draft() as file, open(SAMPLES[name], "rb") as sample:
            shutil.copyfileobj(sample, file)
            return self.keep(file, name)
