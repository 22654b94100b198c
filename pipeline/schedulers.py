"""Where a graph runs: this process's threads, local processes, or a Dask scheduler."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
import dask.local
import dask.threaded
from dask.system import CPU_COUNT
from dask.task_spec import Task, TaskRef
from sklearn.exceptions import ConvergenceWarning

from jostle.errors import InputError
from jostle.pipeline.graph import Graph
from jostle.pipeline.progress import Progress
from jostle.pipeline.study import whole_number
from jostle.pipeline.threads import one_thread
from jostle.storage.provenance import software
from jostle.storage.store import Store

CONNECT_SECONDS = 15


class Scheduler:
    """Runs graphs in this process."""

    shares_memory = True

    def __init__(self, workers: int, progress: Progress, threads: bool = True) -> None:
        self.workers, self.progress, self.threads = workers, progress, threads

    def run(self, graph: Graph, title: str) -> None:
        """Compute every task that counts as work or has a receiver."""
        if not graph.nodes:
            return
        with self.progress.stage(title, sum(graph.work.values())) as advance:

            def finished(key: Any, value: Any) -> None:
                if key in graph.receivers:
                    graph.receivers[key](value)
                advance(graph.work.get(key, 0))

            self._compute(graph, finished)

    def check_workers(self, store: Store) -> None:
        """Threads see what the client sees."""

    def memory(self) -> tuple[float, int]:
        """Bytes of memory, and how many tasks share them."""
        from distributed.system import MEMORY_LIMIT  # It knows the limits of containers.

        return MEMORY_LIMIT, self.workers

    def _compute(self, graph: Graph, finished: Callable[[Any, Any], None]) -> None:
        def after_task(key: Any, value: Any, *_: Any) -> None:
            finished(key, value)

        nodes, ends = _with_ends(graph)
        callbacks = [(None, None, None, after_task, None)]
        with one_thread(), _each_warning_once():
            if not self.threads:
                dask.local.get_sync(nodes, list(ends), callbacks=callbacks)
                return
            with ThreadPoolExecutor(self.workers, "jostle") as pool:
                dask.threaded.get(nodes, list(ends), pool=pool, callbacks=callbacks)


class Distributed(Scheduler):
    """Runs graphs through a dask.distributed client."""

    shares_memory = False

    def __init__(self, client: Any, progress: Progress) -> None:
        super().__init__(max(1, sum(client.nthreads().values())), progress)
        self.client = client

    def check_workers(self, store: Store) -> None:
        """Name a worker that has another jostle, or cannot see the store."""
        if not self.client.nthreads():
            self.progress.say("The scheduler has no workers yet; waiting for one.")
            self.client.wait_for_workers(1)
        version, root = software()["jostle"], str(store)

        # Nested, so that it travels by value to a worker that cannot import jostle.
        def look() -> tuple[str, bool]:
            from importlib import metadata
            from pathlib import Path

            found = next((each.version for each in metadata.distributions(name="jostle")), "none")
            return found, Path(root, "zarr.json").exists()

        for worker, (found, sees) in self.client.run(look).items():
            if found != version:
                raise InputError(f"Worker {worker} has jostle {found}; install {version} there.")
            if not sees:
                raise InputError(
                    f"Worker {worker} cannot see {store}; put the store on a shared file system."
                )

    def memory(self) -> tuple[float, int]:
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        limits = [(w["memory_limit"], w["nthreads"]) for w in workers if w["memory_limit"]]
        return min(limits, key=lambda limit: limit[0] / limit[1], default=(float("inf"), 1))

    def _compute(self, graph: Graph, finished: Callable[[Any, Any], None]) -> None:
        from distributed import as_completed

        nodes, ends = _with_ends(graph)
        # Only results with a receiver come to the client; the rest are seen through their ends.
        watched = {key: key for key in graph.receivers}
        watched |= {end: key for end, key in ends.items() if key not in graph.receivers}
        futures = self.client.get(nodes, list(watched), sync=False)
        try:
            for future in as_completed(futures, loop=self.client.loop):
                finished(watched[future.key], future.result())
                future.release()
        finally:
            self.client.cancel([future for future in futures if not future.done()])


def _with_ends(graph: Graph) -> tuple[dict[Any, Any], dict[Any, Any]]:
    """Follow each wanted task with an empty one, since asking for a result keeps it in memory."""
    ends = {(f"done-{key[0]}", key[1]): key for key in {**graph.work, **graph.receivers}}
    return graph.nodes | {end: Task(end, _done, TaskRef(key)) for end, key in ends.items()}, ends


def _done(_: Any) -> None:
    """Depends on a result, and keeps nothing of it."""


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """Hold back the estimators' warnings, which would come once for every fit."""
    heard: dict[str, Warning] = {}

    def hear(message: Any, *_: Any, **__: Any) -> None:
        if not isinstance(message, ConvergenceWarning):  # The fit's status says that.
            heard.setdefault(str(message), message)

    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = hear
        yield
    for message in list(heard.values())[:10]:
        warnings.warn(message, stacklevel=1)


@contextmanager
def open_scheduler(choice: Any, workers: int | None, progress: Progress) -> Iterator[Scheduler]:
    """Start what `choice` names, and afterwards stop what was started here."""
    count = CPU_COUNT if workers is None else whole_number("workers", workers, 1, 4096)
    if isinstance(choice, str) and choice in ("threads", "sync"):
        yield Scheduler(count if choice == "threads" else 1, progress, choice == "threads")
        return
    from distributed import Client

    with ExitStack() as stack:
        if isinstance(choice, Client):
            client = choice
        elif choice == "processes":
            client = stack.enter_context(_local_processes(count))
        elif isinstance(choice, str) and ":" in choice:
            client = stack.enter_context(_connect(choice))
        else:
            raise InputError(
                "The scheduler must be threads, processes, sync, an address such as "
                f"tcp://host:8786, or a dask.distributed Client, not {choice!r}."
            )
        yield Distributed(client, progress)


def _connect(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}); check the address and that "
            "the scheduler is running."
        ) from None


@contextmanager
def _local_processes(count: int) -> Iterator[Any]:
    """A cluster on loopback that leaves this process as it was."""
    from distributed import Client, LocalCluster

    before = dict(os.environ)
    try:
        cluster = LocalCluster(
            n_workers=count,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=None,
            silence_logs=logging.ERROR,
        )
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client
