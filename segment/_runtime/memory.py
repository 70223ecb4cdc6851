"""Refuses work that cannot fit in memory, before any of it is allocated."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from segment.errors import InputError

OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
VERSION_1, VERSION_2 = ("memory.limit_in_bytes", "total_rss"), ("memory.max", "anon")
ALWAYS_FITS = 50e6


def _room_in_cgroups(own: int) -> Iterator[int]:
    """Yield the bytes left under the limit of this process's cgroup, and of each ancestor."""
    lines = []
    with suppress(OSError):
        lines = OWN_CGROUPS.read_text().splitlines()
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if controllers and "memory" not in controllers.split(","):
            continue
        root, limit, held = (
            (CGROUPS / "memory", *VERSION_1) if controllers else (CGROUPS, *VERSION_2)
        )
        for folder in (root / str(each).lstrip("/") for each in (group, *Path(group).parents)):
            taken = own
            with suppress(OSError, KeyError, ValueError):  # by the whole job, less the page cache
                words = (folder / "memory.stat").read_text().split()
                taken = max(own, int(dict(zip(words[::2], words[1::2], strict=True))[held]))
            with suppress(OSError, ValueError):  # absent, or "max"
                yield int((folder / limit).read_text()) - taken


def available_bytes() -> int:
    """Return the bytes that this process can allocate, given the machine, `ulimit` and cgroups."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if hasattr(process, "rlimit"):
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            limit = process.rlimit(kind)[0]
            if limit != psutil.RLIM_INFINITY:
                room.append(limit - taken)
    return max(0, min(room + list(_room_in_cgroups(used.rss))))


def check_fits(needed: float, what: str, advice: str) -> None:
    """Raise an InputError that ends in `advice` if `needed` bytes are not available."""
    if needed > ALWAYS_FITS and needed > (room := available_bytes()):
        raise InputError(
            f"{what} needs about {needed / 1e9:.1f} GB of memory, and "
            f"{room / 1e9:.1f} GB is free; {advice}"
        )
