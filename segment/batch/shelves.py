"""Where a job keeps its tiles or frames while it runs."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from segment.about import VERSION
from segment.batch.jobs import Job
from segment.errors import InputError
from segment.scale.executor import ArrayCache
from segment.store.naming import tagged_name
from segment.store.transaction import ResultPaths


@contextmanager
def shelves(job: Job, source: Path) -> Iterator[list[ArrayCache]]:
    """One for each count, beside the results. They stay until the job is done, so it can resume."""
    folder = job.targets[source].names.folder
    root = folder / f".{tagged_name(str(source), folder)}.tiles"
    own = f"{job.fingerprint[:16]}-{VERSION}"
    with ResultPaths(root).locked():
        for other in root.iterdir() if root.is_dir() else ():
            if job.force or not other.name.startswith(own):
                shutil.rmtree(other)
        found = [ArrayCache(root / f"{own}{suffix}") for suffix in job.settings.suffixes]
        for cache in found:
            cache.folder.mkdir(parents=True, exist_ok=True)
        try:
            yield found
        except InputError:
            if not any(root.glob("*/tile-*")):
                shutil.rmtree(root)
            raise
        shutil.rmtree(root)
