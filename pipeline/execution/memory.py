"""How much memory a run may take, and what sets that limit."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from jostle.pipeline.study.plan import Room

_GROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def room_here(processes: int, threads: int) -> Room:
    """For each of some processes on this machine."""
    shared = [("this machine", psutil.virtual_memory().total)]
    shared += [("this job or container (its cgroup)", each) for each in _cgroup_limits()]
    rooms = [Room(size, processes, threads, name) for name, size in shared]
    rooms += [Room(size, 1, threads, "this process (its ulimit)") for size in _ulimits()]
    return min(rooms, key=lambda room: room.size / room.processes)


def _cgroup_limits() -> Iterator[int]:
    """Of this process's group and of all above it, in either version. Slurm nests them."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        own = Path(path.lstrip("/"))
        for folder in (own, *own.parents):
            for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
                with suppress(OSError, ValueError):  # There is no such file, or it says "max".
                    yield int((_GROUPS / controllers / folder / name).read_text())


def _ulimits() -> Iterator[int]:
    """They count addresses, of which libraries and threads take many that hold nothing."""
    if sys.platform == "linux":
        import resource

        used = psutil.Process().memory_info()
        for kind, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield limit - max(0, taken - used.rss)
