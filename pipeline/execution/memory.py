"""How much memory a run may take, and what sets that limit.

Dask's `distributed.system.memory_limit` reads only the top cgroup, and so misses the limit of a
Slurm job. It also ignores `ulimit -v`, and does not say which limit it found.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from jostle.pipeline.study.plan import Room

_GROUPS = Path("/sys/fs/cgroup")
_OWN_GROUPS = Path("/proc/self/cgroup")


def room_here(processes: int, threads: int) -> Room:
    """The tightest limit on that many processes of this machine, each with that many threads."""
    shared = [("this machine", psutil.virtual_memory().total)]
    shared += [("this job or container (its cgroup)", each) for each in _cgroup_limits()]
    rooms = [Room(size, processes, threads, name) for name, size in shared]
    # The processes share the limits above, but each has a ulimit to itself.
    rooms += [Room(size, 1, threads, "this process (its ulimit)") for size in _ulimits()]
    return min(rooms, key=lambda room: room.size / room.processes)


def _cgroup_limits() -> Iterator[int]:
    """The limits of this process's cgroup and of all above it, since Slurm nests them."""
    if not _OWN_GROUPS.exists():
        return
    for line in _OWN_GROUPS.read_text().splitlines():
        # Version 1 of cgroups has lines like "4:memory:/a/job", and version 2 "0::/a/job".
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        own = Path(path.lstrip("/"))
        for folder in (own, *own.parents):
            for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
                with suppress(OSError, ValueError):  # There is no such file, or it says "max".
                    yield int((_GROUPS / controllers / folder / name).read_text())


def _ulimits() -> Iterator[int]:
    """The limits of `ulimit -v` and `ulimit -d`, less the addresses that hold no memory."""
    if sys.platform == "linux":
        import resource

        used = psutil.Process().memory_info()
        for kind, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
            limit = resource.getrlimit(kind)[0]
            if limit != resource.RLIM_INFINITY:
                # These limits count addresses, and libraries and threads reserve many unused ones.
                yield limit - max(0, taken - used.rss)
