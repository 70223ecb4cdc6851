"""Where a job keeps its tiles or frames while it runs."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from segment._runtime.array_cache import ArrayCache
from segment.about import VERSION
from segment.batch.jobs import Job
from segment.errors import InputError
from segment.store.naming import tagged_name
from segment.store.record import FORMAT
from segment.store.transaction import FileSet


@contextmanager
def checkpoints(job: Job, source: Path) -> Iterator[list[ArrayCache]]:
    """A cache for each count, beside the results. They stay until the job is done, to resume."""
    folder = job.targets[source].names.folder
    root = folder / f".{tagged_name(str(source), folder)}.tiles"
    own = f"{job.fingerprint[:16]}-{VERSION}-{FORMAT}"
    with FileSet(root).locked():
        for other in root.iterdir() if root.is_dir() else ():
            if job.force or not other.name.startswith(own):
                shutil.rmtree(other)
        found = [
            ArrayCache(root / f"{own}{suffix}", is_durable=True) for suffix in job.settings.suffixes
        ]
        for cache in found:
            cache.folder.mkdir(parents=True, exist_ok=True)
        try:
            yield found
        except InputError:
            if not any(root.glob("*/tile-*")) and not any(root.glob("*/chunk-*")):
                shutil.rmtree(root)
            raise
        shutil.rmtree(root)
