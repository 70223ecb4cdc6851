"""Writes a data set into a folder that may also hold the user's files, and an earlier data set.

A hidden list holds the digest of each of our files, and the origin of each picture. A picture
whose original is gone may be the only copy, so it is used again or set aside, never deleted.
"""

import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePosixPath

from segment.errors import InputError, warn, worded
from segment.export.datasets import add_picture
from segment.export.labelled import Labelled
from segment.io.files import StagedPath, file_digest
from segment.store.migrate import upgrade_listing
from segment.store.ownership import has_digest
from segment.store.record import located, parse, portable
from segment.store.transaction import FileSet

SET_ASIDE = "originals-gone"


def _unrenamed(name: str) -> str:
    """A name that is the same in every kind of data set, though YOLO adds "_" to some folders."""
    return re.sub("_+/", "/", name)


class DatasetFolder:
    """The files of the data set `name` in a folder. Use it within `files.locked()`."""

    def __init__(self, files: FileSet) -> None:
        self._files, self._folder = files, files.base.parent
        self._listing = files.hidden("written")
        listed = parse(self._listing.read_bytes()) if self._listing.exists() else []
        self._earlier = {
            name: (digest, origin)
            for name, digest, origin in upgrade_listing(listed or [])
            if files.allows(name) and has_digest(files.path(name), digest)
        }
        self._by_title = defaultdict[str, list[str]](list)
        for name in self._earlier:
            self._by_title[_unrenamed(name)].append(name)
        self._origins: dict[str, str] = {}

    def earlier_copy(self, labelled: Labelled) -> str:
        """The name of the earlier data set's picture of a result's image, or ""."""
        title = PurePosixPath(labelled.title)
        for folder in ("images/", ""):
            for each in (title, title.with_suffix(".png")):
                for name in self._by_title.get(_unrenamed(f"{folder}{each}"), ()):
                    digest, copied = self._earlier[name]
                    if digest == labelled.source.origin.digest or copied == self._origin_of(
                        labelled
                    ):
                        return name
        return ""

    def add_picture(self, stage: StagedPath, labelled: Labelled, folder: str) -> Labelled:
        """Add a result's picture: from its image or, if that is missing, from the earlier set."""
        if labelled.source.has_pixels:
            labelled = add_picture(stage, labelled, folder)
        else:
            earlier = self.earlier_copy(labelled)
            title = PurePosixPath(labelled.title).with_suffix(PurePosixPath(earlier).suffix)
            labelled = replace(labelled, title=str(title))
            shutil.copyfile(self._files.path(earlier), stage(folder + labelled.title))
        self._origins[folder + labelled.title] = self._origin_of(labelled)
        return labelled

    @contextmanager
    def replaced(self) -> Iterator[StagedPath]:
        """Replace the earlier files by those that the body stages, but none of the user's."""
        with self._files.transaction([*self._earlier, self._listing.name]) as (stage, staged):
            yield stage
            digests = {name: file_digest(path) for name, path in staged.items()}
            self.check_free(
                name for name in digests if not has_digest(self._files.path(name), digests[name])
            )
            self._set_aside(stage, {*digests.values(), *self._origins.values()})
            entries = [
                [name, digest, self._origins.get(name, "")] for name, digest in digests.items()
            ]
            stage(self._listing.name).write_text(json.dumps(entries))

    def check_free(self, names: Iterable[str]) -> None:
        """Refuse to go on if a file that is not ours has one of these names."""
        for name in names:
            if os.path.lexists(path := self._files.path(name)) and name not in self._earlier:
                other = worded("-o", "folder")
                raise InputError(f"{path} is not ours, or has been changed; choose another {other}")

    def _set_aside(self, stage: StagedPath, kept: set[str]) -> None:
        """Keep the earlier pictures that the new set lacks, and whose originals are gone."""
        lost = [
            (name, digest)
            for name, (digest, origin) in self._earlier.items()
            if origin
            and kept.isdisjoint((digest, origin))
            and not os.path.exists(located(origin.partition("\0")[0], self._folder))
        ]
        for name, digest in lost:
            shutil.copyfile(self._files.path(name), stage(f"{SET_ASIDE}/{digest[:8]}/{name}"))
        if lost:
            warn(
                f"{len(lost)} earlier pictures may be the only copies, and are now in {SET_ASIDE}/"
            )

    def _origin_of(self, labelled: Labelled) -> str:
        """The path of a result's image from here, and a digest of its pixels."""
        source = labelled.source
        path = portable(source.origin.path, self._folder) if source.origin.path else "?"
        return f"{path}\0{source.digest}"
