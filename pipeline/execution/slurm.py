"""Workers in Slurm jobs, which are replaced as they end and cancelled when the run does.

dask-jobqueue writes each job's script. The jobs are submitted and watched here, because its
SLURMCluster never reads the queue: it waits for ever on a job that Slurm refused, that can never
start, or that failed before its worker connected.
"""

import getpass
import ipaddress
import itertools
import os
import re
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
from dask.utils import parse_bytes
from distributed import Client
from distributed.utils import get_ip_interface

from jostle.errors import InputError, MachineError
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.execution.remote import Distributed, local_cluster, worker_room
from jostle.pipeline.study.plan import Room
from jostle.pipeline.study.study import SlurmJobs

QUEUE_SECONDS = 10.0
"""How often Slurm is asked about the jobs."""
FRUITLESS_ROUNDS = 3
"""Every job may be replaced this often without a task finishing."""
_NEVER = re.compile(r"Partition(Config|\w+Limit)|PerJob|BadConstraints|Invalid(Account|QOS)")
"""Those of Slurm's reasons for a pending job that waiting does not mend."""


@contextmanager
def on_slurm(asked: SlurmJobs, progress: Progress, dry: bool) -> Iterator["Slurm"]:
    """Yield a scheduler whose workers are Slurm jobs. None is submitted until a worker is needed.

    If `dry`, Slurm is first asked whether it would accept a job.
    """
    try:
        from dask_jobqueue.slurm import SLURMJob
    except ImportError:
        raise InputError(
            "Slurm needs the slurm extra; in jostle's folder, run: pip install '.[slurm]'"
        ) from None
    interface = asked.interface or dask.config.get("jobqueue.slurm.interface")
    with (
        local_cluster(0, _private_address(interface)) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):

        def script(number: int) -> str:
            job = SLURMJob(
                cluster.scheduler_address,
                name=f"jostle-{number}",
                job_name="jostle",
                processes=asked.cores,  # One thread a worker, so a crash takes only its own fit.
                interface=interface,
                protocol=cluster.scheduler_address.partition(":")[0],
                worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
                cores=asked.cores,
                memory=asked.memory,
                walltime=asked.walltime,
                queue=asked.queue,
                account=asked.account,
            )
            return str(job.job_script())

        slurm = Slurm(client, asked, map(script, itertools.count()), progress)
        try:
            if dry:
                trial = _call("sbatch", "--test-only", given=script(0))
                if trial.returncode:
                    raise _refused(trial)
            yield slurm
        finally:
            if slurm.jobs:
                _call("scancel", *slurm.jobs)


class Slurm(Distributed):
    """Runs graphs through a client, and keeps the asked number of jobs in Slurm's queue."""

    def __init__(
        self, client: Any, asked: SlurmJobs, scripts: Iterator[str], progress: Progress
    ) -> None:
        super().__init__(client, asked.jobs * asked.cores, progress)
        self.asked = asked
        self._scripts = scripts
        self.jobs: dict[str, str] = {}  # What each is doing, by id.
        self._fruitless = 0  # Jobs that have ended since a task last finished.
        self._queue_read_at = -float("inf")
        try:
            self._memory = parse_bytes(asked.memory) / asked.cores
        except ValueError:
            raise InputError(
                f"--memory takes a size such as 16GiB, not {asked.memory!r}."
            ) from None

    def room(self) -> Room:
        return worker_room(self._memory, 1, "each worker (--memory over --cores)")

    def _moved(self) -> None:
        super()._moved()
        self._fruitless = 0

    def _look(self) -> bool:
        if time.monotonic() - self._queue_read_at >= QUEUE_SECONDS:
            self._queue_read_at = time.monotonic()
            if not self.jobs or self._read_queue():
                self._submit()
        return super()._look()

    def _why_no_workers(self) -> str:
        states = ", ".join(f"{n} {state}" for state, n in Counter(self.jobs.values()).items())
        return f"Waiting for the workers of Slurm's jobs: {states}."

    def _read_queue(self) -> bool:
        """Note each job's state, and forget those that have ended. False if squeue fails."""
        mine = f"--user={getpass.getuser()}"
        # Without --all it omits hidden partitions.
        answer = _call("squeue", "--all", "--noheader", mine, "--format=%i %T %r")
        if answer.returncode:
            self._tell("squeue", f"squeue failed ({answer.stderr.strip()}); trying again.")
            return False
        rows = (line.split(maxsplit=2) for line in answer.stdout.splitlines())
        queued = {job: (state, reason) for job, state, reason in rows if state != "COMPLETING"}
        for job in list(self.jobs):
            if job not in queued:
                del self.jobs[job]
                self._ended(job)
                continue
            state, reason = queued[job]
            self.jobs[job] = f"pending ({reason})" if state == "PENDING" else state.lower()
            if state == "PENDING" and _NEVER.search(reason):
                raise InputError(
                    f"Slurm will never start job {job} ({reason}); change --walltime, --cores, "
                    "--memory, --queue or --account."
                )
        return True

    def _ended(self, job: str) -> None:
        """Tell of a job that has ended, or stop the run if jobs keep ending with nothing done."""
        self._fruitless += 1
        if self._fruitless >= FRUITLESS_ROUNDS * self.asked.jobs:
            log = Path(f"slurm-{job}.out")
            raise MachineError(
                f"{self._fruitless} Slurm jobs in a row ended before a task did; raise --walltime "
                f"or --memory if they ran out. {log} says: {_cause_in(log)}."
            )
        self.progress.say(f"Slurm job {job} has ended; submitting another.")

    def _submit(self) -> None:
        """Submit jobs until there are as many as were asked for."""
        while len(self.jobs) < self.asked.jobs:
            answer = _call("sbatch", "--parsable", given=next(self._scripts))
            if answer.returncode and not self.jobs:
                raise _refused(answer)
            if answer.returncode:  # As under a limit on queued jobs.
                self._tell("sbatch", f"{_refused(answer)} Going on with {len(self.jobs)}.")
                return
            # sbatch ends with "ID" or "ID;CLUSTER". A site may print a notice before that.
            job = answer.stdout.split()[-1].partition(";")[0]
            self.jobs[job] = "submitted"


def _cause_in(log: Path) -> str:
    """Why a job ended: Slurm's own line, as in "CANCELLED DUE TO TIME LIMIT", or else the last."""
    lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
    for line in lines:
        if "DUE TO" in line:
            return line.strip()
    return lines[-1].strip() if lines else "nothing"


def _private_address(interface: str | None) -> str:
    """The interface's address, which must be private: whoever reaches a scheduler can run code."""
    if not interface:
        raise InputError("Name the cluster's private network with --interface, such as ib0.")
    try:
        address: str = get_ip_interface(interface)
    except ValueError as error:
        raise InputError(f"--interface: {error}") from None
    if ipaddress.ip_address(address).is_global:
        raise InputError(f"{interface} has the public address {address}; name a private one.")
    return address


def _call(*command: str, given: str = "") -> "subprocess.CompletedProcess[str]":
    """Run one of Slurm's commands, with `given` as its input."""
    # Variables such as SQUEUE_PARTITION would hide jobs, or spare them.
    filters = ("SQUEUE_", "SCANCEL_")
    plain = {name: value for name, value in os.environ.items() if not name.startswith(filters)}
    try:
        return subprocess.run(
            command, input=given, capture_output=True, text=True, check=False, env=plain
        )
    except FileNotFoundError:
        raise InputError(f"There is no {command[0]} here; run this on a login node.") from None


def _refused(answer: "subprocess.CompletedProcess[str]") -> InputError:
    return InputError(f"Slurm refused a job ({' '.join(answer.stderr.split())}).")
