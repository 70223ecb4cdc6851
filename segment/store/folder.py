"""Files written as a set into a folder that may also hold the user's."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from segment.errors import InputError
from segment.store.record import file_digest, parse
from segment.store.transaction import ResultPaths, StagedPath


@contextmanager
def own_files(folder: Path, name: str) -> Iterator[StagedPath]:
    """Gives the temporary path for each file. On success they replace the earlier set of `name`.

    A hidden list holds their digests. If a file is in the way that is not on it, or that has
    changed, nothing is written.
    """
    place = ResultPaths(folder / name)
    listing, files = folder / f".{name}.written", list[str]()
    with place.locked(), tempfile.TemporaryDirectory(prefix=".", dir=folder) as staging:

        def stage(file: str) -> Path:
            files.append(file)
            Path(staging, file).parent.mkdir(parents=True, exist_ok=True)
            return Path(staging, file)

        yield stage
        listed = parse(listing.read_bytes()) if listing.exists() else []
        known = {(file, digest) for file, digest in listed or []}
        new = {(file, file_digest(Path(staging, file))) for file in files}

        either = known | new

        def is_listed(file: str) -> bool:
            path = folder / file
            is_within = Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))
            return is_within and path.is_file() and (file, file_digest(path)) in either

        for file in files:
            if os.path.lexists(folder / file) and not is_listed(file):
                raise InputError(
                    f"{folder / file} is not ours, or has been changed; choose another -o"
                )

        def note(entries: set[tuple[str, str]]) -> None:
            Path(staging, ".list").write_text(json.dumps(sorted(entries)))
            os.replace(Path(staging, ".list"), listing)

        note(either)  # first, so that the next run knows all that a killed one left
        for file in filter(is_listed, {file for file, _ in known} - set(files)):
            (folder / file).unlink()
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            os.replace(Path(staging, file), folder / file)
        note(new)
