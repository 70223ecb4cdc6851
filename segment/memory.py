"""Refuses work that cannot fit in memory, before any of it is allocated."""

from contextlib import suppress
from pathlib import Path

import psutil

from segment.errors import InputError

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
ALWAYS_FITS = 50e6


def available_bytes() -> int:
    """What this process can still allocate, given the machine, `ulimit` and its container."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if hasattr(process, "rlimit"):
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            limit = process.rlimit(kind)[0]
            if limit != psutil.RLIM_INFINITY:
                room.append(limit - taken)
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            room.append(int(Path(path).read_text()) - used.rss)
    return max(0, min(room))


def check_fits(needed: float, what: str, advice: str) -> None:
    if needed > ALWAYS_FITS and needed > (room := available_bytes()):
        raise InputError(
            f"{what} needs about {needed / 1e9:.1f} GB of memory, and "
            f"{room / 1e9:.1f} GB is free; {advice}"
        )
