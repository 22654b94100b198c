"""Open the scheduler that the user names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dask.system import CPU_COUNT

from jostle.errors import whole_number
from jostle.pipeline.execution.memory import room_here
from jostle.pipeline.execution.profiler import guard_profiler
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.study.plan import Room
from jostle.pipeline.study.study import SlurmJobs


@contextmanager
def open_scheduler(
    choice: Any, workers: int | None, progress: Progress, dry: bool = False
) -> Iterator[Scheduler]:
    """Start what `choice` names, and afterwards stop what was started here.

    One that is `dry` is only asked about its workers.
    """
    count = CPU_COUNT if workers is None else whole_number("workers", workers, 1, 4096)
    if isinstance(choice, str) and choice in ("auto", "threads", "sync"):
        yield Scheduler(1 if choice == "sync" else count, progress, choice != "sync")
        return
    if choice == "processes" and dry:
        yield _Unstarted(count, progress)
        return
    from jostle.pipeline.execution import remote, slurm  # Slow to import.

    guard_profiler()
    if isinstance(choice, SlurmJobs):
        with slurm.on_slurm(choice, progress, dry) as opened:
            yield opened
        return
    with remote.client_for(choice, count) as client:
        kind = remote.LocalProcesses if choice == "processes" else remote.Distributed
        yield kind(client, workers or 1, progress)


class _Unstarted(Scheduler):
    def room(self) -> Room:
        return room_here(self.workers, 1)
