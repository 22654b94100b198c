"""Workers in Slurm jobs, which are replaced as they end and cancelled when the run does."""

import getpass
import ipaddress
import itertools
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
FRUITLESS_ROUNDS = 3
"""Every job may be replaced this often without a task finishing."""
_NEVER = re.compile(r"Partition(Config|\w+Limit)|PerJob|BadConstraints|Invalid(Account|QOS)")
"""Reasons to wait that do not pass."""


@contextmanager
def on_slurm(asked: SlurmJobs, progress: Progress, dry: bool) -> Iterator["Slurm"]:
    """No job is submitted until a worker is needed."""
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
                **{
                    k: getattr(asked, k)
                    for k in ("cores", "memory", "walltime", "queue", "account")
                },
            )
            return str(job.job_script())

        slurm = Slurm(client, asked, map(script, itertools.count()), progress)
        try:
            if dry and (trial := _call("sbatch", "--test-only", given=script(0))).returncode:
                raise _refused(trial)
            yield slurm
        finally:
            if slurm.jobs:
                _call("scancel", *slurm.jobs)


class Slurm(Distributed):
    def __init__(
        self, client: Any, asked: SlurmJobs, scripts: Iterator[str], progress: Progress
    ) -> None:
        super().__init__(client, asked.jobs * asked.cores, progress)
        self.asked, self._scripts = asked, scripts
        self.jobs: dict[str, str] = {}  # What each is doing, by id.
        self._fruitless, self._tended = 0, -float("inf")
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
        if time.monotonic() - self._tended >= QUEUE_SECONDS:
            self._tended = time.monotonic()
            if not self.jobs or self._read_queue():
                self._submit()
        return super()._look()

    def _why_no_workers(self) -> str:
        states = ", ".join(f"{n} {state}" for state, n in Counter(self.jobs.values()).items())
        return f"Waiting for the workers of Slurm's jobs: {states}."

    def _read_queue(self) -> bool:
        """Forget the jobs that have ended, unless Slurm does not answer just now."""
        answer = _call("squeue", "--noheader", f"--user={getpass.getuser()}", "--format=%i %T %r")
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
        self._fruitless += 1
        if self._fruitless >= FRUITLESS_ROUNDS * self.asked.jobs:
            log = Path(f"slurm-{job}.out")
            lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
            cause = next((each for each in lines if "DUE TO" in each), lines[-1] if lines else "")
            raise MachineError(
                f"{self._fruitless} Slurm jobs in a row ended before a task did; raise --walltime "
                f"or --memory if they ran out. {log} says: {cause.strip() or 'nothing'}."
            )
        self.progress.say(f"Slurm job {job} has ended; submitting another.")

    def _submit(self) -> None:
        while len(self.jobs) < self.asked.jobs:
            answer = _call("sbatch", "--parsable", given=next(self._scripts))
            if answer.returncode and not self.jobs:
                raise _refused(answer)
            if answer.returncode:  # As under a limit on queued jobs.
                self._tell("sbatch", f"{_refused(answer)} Going on with {len(self.jobs)}.")
                return
            self.jobs[answer.stdout.split()[-1].partition(";")[0]] = "submitted"


def _private_address(interface: str | None) -> str:
    """Whoever reaches a scheduler can run code as the user."""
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
    try:
        return subprocess.run(command, input=given, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise InputError(f"There is no {command[0]} here; run this on a login node.") from None


def _refused(answer: "subprocess.CompletedProcess[str]") -> InputError:
    return InputError(f"Slurm refused a job ({' '.join(answer.stderr.split())}).")
