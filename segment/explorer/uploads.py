"""Files that are dropped on the page. They are kept beside their results, which refer to them."""

import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from segment._runtime.array_cache import temporary_folder
from segment.batch.plan import plan
from segment.batch.settings import Settings
from segment.errors import InputError, check_choice
from segment.explorer.core import Explorer
from segment.explorer.entry import Entry
from segment.explorer.items import Item, Picture
from segment.explorer.listing import UPLOADS
from segment.image.source import Source
from segment.io.files import file_digest, stem_of
from segment.store.naming import numbered
from segment.store.ownership import has_digest
from segment.store.transaction import FileSet, sync
from segment.support import require

MOST_BYTES = 500_000_000
MOST_METADATA = 4096  # bytes, by which two files of one picture are likely to differ
SAMPLES = {path.name: path for path in sorted(Path(__file__).with_name("samples").glob("*.*"))}


class Uploads:
    """Adds files to an explorer. `keep` and `sample` give an entry, and whether it is new."""

    def __init__(self, explorer: Explorer, output: Path, settings: Settings) -> None:
        self._explorer, self._output, self._settings = explorer, output, settings
        self._folder, self._adding = output.absolute() / UPLOADS, threading.Lock()

    @contextmanager
    def draft(self) -> Iterator[IO[bytes]]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with temporary_folder(self._folder) as folder, open(folder / "draft", "wb") as file:
            yield file

    def keep(self, file: IO[bytes], name: str) -> tuple[Entry, bool]:
        """A file that is no image, or whose pixels have an entry already, is not kept."""
        file.close()
        with self._adding, FileSet(self._folder / "upload").locked():
            path, is_new = self._stored(Path(file.name), name)
            is_used = not is_new
            try:
                picture, source = self._read(path, name)
                for entry in self._explorer.listed():
                    if _has_pixels(entry.item, path, source):
                        return entry, False
                is_used = True
                return self._explorer.add(picture), True
            finally:
                if not is_used:
                    path.unlink()

    def sample(self, name: str) -> tuple[Entry, bool]:
        check_choice(name, SAMPLES, "sample")
        with self.draft() as file, open(SAMPLES[name], "rb") as sample:
            shutil.copyfileobj(sample, file)
            return self.keep(file, name)

    def _stored(self, draft: Path, name: str) -> tuple[Path, bool]:
        """Move a file to its own name, or a numbered one. Also says if it was not there yet."""
        name = re.sub(r'[\x00-\x1f<>:"|?*\ud800-\udfff]', "_", re.split(r"[/\\]", name)[-1])
        name = name.encode()[-120:].decode(errors="ignore").strip(". ") or "image"
        stem, digest = stem_of(self._folder / name), file_digest(draft)
        paths = (self._folder / (each + name.removeprefix(stem)) for each in numbered(stem))
        path = next(each for each in paths if has_digest(each, digest) or not os.path.lexists(each))
        if is_new := not path.exists():
            os.replace(draft, path)
            sync([path, self._folder])
        return path, is_new

    def _read(self, path: Path, name: str) -> tuple[Picture, Source]:
        try:
            jobs, failures = plan([path], self._output, self._settings)
            if not jobs:
                raise InputError(failures[0].detail)
            picture = Picture(jobs[0], is_dropped=True)
            require("explore", (source := picture.source()).kind)
        except InputError as error:
            cause = str(error).removeprefix(f"{path}: ")
            raise InputError(f"{name} was not added: {cause}") from error
        return picture, source


def _has_pixels(item: Item, path: Path, source: Source) -> bool:
    """Whether an item shows the image at `path`. Of a folder, only likely ones are read."""
    with suppress(InputError, OSError):
        if not item.path:
            return False
        digests = ((each.record or {})["read"].get("pixel_digest") for each in item.results())
        if (
            stem_of(item.path) == stem_of(path)
            or abs(item.path.stat().st_size - path.stat().st_size) <= MOST_METADATA
            or source.digest in digests
        ):
            own = item.source()
            return bool(own.has_pixels and (own.shape, own.digest) == (source.shape, source.digest))
    return False
