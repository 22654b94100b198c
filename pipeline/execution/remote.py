"""Run graphs through dask.distributed: on a client, an address, a file or local processes."""

import logging
import os
import queue
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
from dask.utils import key_split
from distributed import Client, KilledWorker, LocalCluster, Security
from distributed.comm.core import CommClosedError

from jostle.errors import InputError, JostleWarning, MachineError
from jostle.pipeline.execution.graph import Graph, renamed
from jostle.pipeline.execution.memory import room_here
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.execution.schedulers import BUSY, Scheduler
from jostle.pipeline.study.plan import Room, size_in_words
from jostle.storage.store import Store
from jostle.storage.store.provenance import build, other_versions

# Dask has its workers return freed memory at once, and sample their stacks. Both slow small fits.
_LOCAL_SETTINGS = {
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
}

LOOK_SECONDS = 2.0
"""How often the scheduler is asked about its workers."""
MOST_PAUSED_SECONDS = 30.0
"""How long nothing may run while a worker is paused for memory."""
MOST_DEATHS = 20
"""How often a task is sent again after the scheduler has given up on it for dying workers."""


class Distributed(Scheduler):
    """Runs graphs through a client."""

    shares_memory = False

    def __init__(self, client: Any, expected: int, progress: Progress) -> None:
        super().__init__(max(expected, sum(client.nthreads().values())), progress)
        self.client = client
        self._told: set[str] = set()  # The topics that the user has been warned of.
        self._looked_at = time.monotonic()
        self._unstuck_at = time.monotonic()  # When the work was last seen not to be held up.

    def check_workers(self, store: Store) -> set[str]:
        """Wait for a worker, and give the workers' processors.

        Raises InputError if one has another jostle, or cannot see the store.
        """
        with self.progress.watchdog("Workers", lambda: self.doing):
            while not self._look():
                time.sleep(LOOK_SECONDS / 4)
            self.workers = max(self.workers, sum(self.client.nthreads().values()))
            self.doing = "A worker does not answer; see its log."
            return self._question_workers(store)

    def _question_workers(self, store: Store) -> set[str]:
        wanted = build()
        location = store.location

        # Nested, so that it travels by value to a worker that cannot import jostle.
        def look() -> tuple[str, dict[str, str], str]:
            try:
                from jostle.pipeline.execution.profiler import guard_profiler

                guard_profiler()
                from jostle.pipeline.execution.job import worker_problem
                from jostle.pipeline.execution.threads import processor
                from jostle.storage.store import Store
                from jostle.storage.store.provenance import software

                return worker_problem(wanted, Store(location)), software(), processor()
            except Exception as error:
                return f"cannot run jostle ({error}); install {wanted} there", {}, ""

        # A worker that does not answer has left, which is fine.
        answers = self.client.run(look, on_error="ignore")
        for worker, (problem, versions, _) in answers.items():
            if problem:
                raise InputError(f"Worker {worker} {problem}.")
            differing = other_versions(versions)
            if differing:
                message = (
                    f"Worker {worker} has another version of {differing}, so results may differ."
                )
                warnings.warn(message, JostleWarning, stacklevel=2)
        return {processor for _, _, processor in answers.values()}

    def room(self) -> Room:
        rooms = [
            worker_room(each["memory_limit"] or float("inf"), each["nthreads"], f"worker {name}")
            for name, each in self._workers().items()
        ]
        unknown = Room(float("inf"), 1, 1, "")
        return min(rooms, key=lambda room: room.size / room.threads, default=unknown)

    def _workers(self) -> dict[str, Any]:
        """What the scheduler knows of each worker, by its address."""
        self._check_connection()
        self.doing = "The scheduler does not answer."  # The watchdog says this if the call hangs.
        try:
            return dict(self.client.sync(self.client.scheduler.identity, n_workers=-1)["workers"])
        except OSError as error:
            raise _lost() from error

    def _look(self) -> bool:
        """Warn of missing or paused workers, and give whether there are any workers.

        Raises MachineError if one is paused and nothing has run for `MOST_PAUSED_SECONDS`.
        """
        self.watch()
        workers = self._workers()
        self._looked_at = time.monotonic()
        self.doing = BUSY
        paused = [name for name, each in workers.items() if each["status"] == "paused"]
        if paused:
            used = workers[paused[0]]["metrics"]["memory"]
            limit = workers[paused[0]]["memory_limit"]
            self._tell(
                paused[0],
                f"Dask has paused worker {paused[0]}, which uses {size_in_words(used)} of its "
                f"{size_in_words(limit)} of memory.",
            )
        elif not workers:
            self._tell("no workers", self._why_no_workers())
        counts = (each["metrics"].get("task_counts", {}) for each in workers.values())
        if not paused or any(each.get("executing") for each in counts):
            self._unstuck_at = self._looked_at
        elif self._looked_at - self._unstuck_at > MOST_PAUSED_SECONDS:
            raise MachineError(f"{self.doing} Nothing runs; give the workers more memory.")
        return bool(workers)

    def _why_no_workers(self) -> str:
        return "The scheduler has no workers; waiting for one."

    def _tell(self, topic: str, doing: str) -> None:
        """Warn once for each topic. The watchdog repeats `doing` if the stall goes on."""
        self.doing = doing
        if topic not in self._told:
            self._told.add(topic)
            self.progress.warn(doing)

    def _moved(self) -> None:
        """Note that a task has finished."""
        self._unstuck_at = time.monotonic()

    def _as_completed(self, futures: list[Any]) -> Iterator[Any]:
        """Yield futures as they end, including any that the caller appends meanwhile.

        Unlike Dask's `as_completed`, it wakes regularly to look at the workers.
        """
        done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        known = 0
        ended = 0
        self._unstuck_at = time.monotonic()
        while ended < len(futures):
            for future in futures[known:]:
                future.add_done_callback(done.put)
            known = len(futures)
            if time.monotonic() - self._looked_at >= LOOK_SECONDS:
                self._look()
            try:
                future = done.get(timeout=LOOK_SECONDS)
            except queue.Empty:
                continue
            ended += 1
            yield future

    def _compute(self, graph: Graph, finished: Callable[[Any, Any], None]) -> None:
        graph.pack(self.workers)
        nodes, ends = graph.with_ends()
        # Only results with a receiver come to the client; the rest are seen through their ends.
        watched = {key: key for key in graph.receivers}
        watched |= {end: key for end, key in ends.items() if key not in graph.receivers}
        self._check_connection()
        futures = list(self.client.get(nodes, list(watched), sync=False))
        deaths: Counter[Any] = Counter()
        try:
            for future in self._as_completed(futures):
                key = future.key[:2]  # A task that is sent again has a longer key.
                try:
                    value = future.result()
                except KilledWorker as death:
                    deaths[key] += 1
                    if deaths[key] > MOST_DEATHS:
                        raise ChildProcessError(
                            f"Workers keep dying in {key_split(death.task)}; give them "
                            "more memory, and see their logs."
                        ) from death
                    # Future.retry fails if the task that died is not one that the client watches.
                    futures.append(self.client.get(*renamed(nodes, key), sync=False))
                else:
                    self._moved()
                    finished(watched[key], value)
                future.release()
        except (CancelledError, CommClosedError) as error:
            raise _lost() from error
        finally:
            for future in futures:
                future.release()

    def _check_connection(self) -> None:
        if self.client.status != "running":
            raise _lost()


class LocalProcesses(Distributed):
    """Runs graphs on worker processes that share this machine's memory."""

    def room(self) -> Room:
        return room_here(self.workers, 1)


def worker_room(limit: float, threads: int, name: str) -> Room:
    """The memory that a worker can use before Dask pauses it."""
    share = dask.config.get("distributed.worker.memory.pause") or 1
    return Room(
        limit * share, 1, threads, f"{name}, which Dask pauses at {share:.0%} of its limit,"
    )


def _lost() -> ConnectionError:
    return ConnectionError("The Dask scheduler went away or cancelled the work.")


@contextmanager
def client_for(choice: Any, workers: int) -> Iterator[Any]:
    """The client that `choice` names. One that is made here is closed afterwards."""
    if isinstance(choice, Client):
        yield choice
    elif choice == "processes":
        with local_cluster(workers) as cluster, Client(cluster, set_as_default=False) as client:
            yield client
    elif isinstance(choice, str | os.PathLike) and Path(choice).is_file():
        with _connect(choice, scheduler_file=os.fspath(choice)) as client:
            yield client
    elif isinstance(choice, str) and ":" in choice:
        with _connect(choice, address=choice) as client:
            yield client
    else:
        raise InputError(
            "The scheduler must be auto, threads, processes, sync, slurm (as a flag), an address "
            "such as tcp://host:8786, a scheduler file that exists, or a dask.distributed Client, "
            f"not {choice!r}."
        )


def _connect(choice: object, **where: str) -> Any:
    try:
        return Client(set_as_default=False, **where)
    except (OSError, ValueError, TypeError, KeyError, RuntimeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {choice} ({error}); check that it is running, and "
            "the address and any TLS settings. To wait longer, raise Dask's "
            "distributed.comm.timeouts.connect."
        ) from None


def local_cluster(workers: int, host: str = "127.0.0.1") -> Any:
    """A scheduler with that many worker processes, which uses TLS if Dask is set to."""
    before = dict(os.environ)
    security = Security()
    certified = dask.config.get("distributed.comm.tls.ca-file") and host != "127.0.0.1"
    secure = security.require_encryption or certified
    try:
        with dask.config.set(_LOCAL_SETTINGS):
            return LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=host,
                protocol="tls" if secure else "tcp",
                security=security if secure else None,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=None,
                silence_logs=logging.CRITICAL,
            )
    finally:
        # LocalCluster sets OMP_NUM_THREADS and the like for its workers, and leaves them set here.
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
