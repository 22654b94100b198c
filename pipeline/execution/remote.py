"""Run graphs through dask.distributed: on a client, an address, a file or local processes."""

import logging
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask
from dask.utils import key_split
from distributed import Client, KilledWorker, LocalCluster, as_completed
from distributed.comm.core import CommClosedError

from jostle.errors import InputError, JostleWarning
from jostle.pipeline.execution.graph import Graph, renamed
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.storage.store import Store
from jostle.storage.store.provenance import build, other_versions

# Dask has its workers return freed memory at once, and sample their stacks. Both slow small fits.
_LOCAL_SETTINGS = {
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
}

CONNECT_SECONDS = 10
MOST_DEATHS = 20
"""How often a task is sent again after the scheduler has given up on it for dying workers."""


class Distributed(Scheduler):
    """Runs graphs through a client."""

    shares_memory = False

    def __init__(self, client: Any, expected: int, progress: Progress) -> None:
        super().__init__(max(expected, sum(client.nthreads().values())), progress)
        self.client = client

    def check_workers(self, store: Store) -> set[str]:
        """Name a worker that has another jostle, or cannot see the store."""
        if not self.client.nthreads():
            self.progress.say("The scheduler has no workers yet; waiting for one.")
            self.client.wait_for_workers(1)
            self.workers = max(self.workers, sum(self.client.nthreads().values()))
        wanted, location = build(), store.location

        # Nested, so that it travels by value to a worker that cannot import jostle.
        def look() -> tuple[str, dict[str, str], str]:
            try:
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
            if differing := other_versions(versions):
                message = (
                    f"Worker {worker} has another version of {differing}, so results may differ."
                )
                warnings.warn(message, JostleWarning, stacklevel=2)
        return {answer[2] for answer in answers.values()}

    def memory(self) -> tuple[float, int]:
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        limits = [(w["memory_limit"], w["nthreads"]) for w in workers if w["memory_limit"]]
        return min(limits, key=lambda limit: limit[0] / limit[1], default=(float("inf"), 1))

    def _compute(self, graph: Graph, finished: Callable[[Any, Any], None]) -> None:
        nodes, ends = graph.with_ends()
        # Only results with a receiver come to the client; the rest are seen through their ends.
        watched = {key: key for key in graph.receivers}
        watched |= {end: key for end, key in ends.items() if key not in graph.receivers}
        self._check_connection()
        futures = list(self.client.get(nodes, list(watched), sync=False))
        pending, deaths = as_completed(futures, loop=self.client.loop), Counter[Any]()
        try:
            for future in pending:
                key = future.key[:2]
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
                    pending.add(futures[-1])
                else:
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


def _lost() -> ConnectionError:
    return ConnectionError("The Dask scheduler went away or cancelled the work.")


@contextmanager
def client_for(choice: Any, workers: int) -> Iterator[Any]:
    """The client that `choice` names. One that is made here is closed afterwards."""
    if isinstance(choice, Client):
        yield choice
    elif choice == "processes":
        with _local_cluster(workers) as cluster, Client(cluster, set_as_default=False) as client:
            yield client
    elif isinstance(choice, str | os.PathLike) and Path(choice).is_file():
        with _connect(choice, scheduler_file=os.fspath(choice)) as client:
            yield client
    elif isinstance(choice, str) and ":" in choice:
        with _connect(choice, address=choice) as client:
            yield client
    else:
        raise InputError(
            "The scheduler must be threads, processes, sync, an address such as tcp://host:8786, "
            f"a scheduler file that exists, or a dask.distributed Client, not {choice!r}."
        )


def _connect(choice: object, **where: str) -> Any:
    try:
        return Client(timeout=CONNECT_SECONDS, set_as_default=False, **where)
    except (OSError, ValueError, TypeError, KeyError, RuntimeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {choice} ({error}); check that it is running, and "
            "the address and any TLS settings."
        ) from None


def _local_cluster(workers: int) -> Any:
    """A cluster on loopback that leaves this process's environment as it was."""
    before = dict(os.environ)
    try:
        with dask.config.set(_LOCAL_SETTINGS):
            return LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=None,
                silence_logs=logging.CRITICAL,
            )
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
