"""Run a graph on this process's threads. `remote` and `slurm` extend that to Dask's workers."""

import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import dask
import dask.local
import dask.threaded
from sklearn.exceptions import ConvergenceWarning

from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.memory import room_here
from jostle.pipeline.execution.offloading import Children, Offloader
from jostle.pipeline.execution.progress import Progress
from jostle.pipeline.execution.threads import one_thread, processor
from jostle.pipeline.study.plan import Room, tasks_per_worker
from jostle.storage.store import Store

T = TypeVar("T")

MOST_WARNINGS = 10
BUSY = "Tasks are still running; if a fit may hang, set --time-limit."


class Scheduler:
    """Runs graphs in this process."""

    shares_memory = True
    children: Children | None = None  # With them, fits may leave the threads.
    doing = BUSY  # What explains a stall, as far as is known.

    def __init__(self, workers: int, progress: Progress, threads: bool = True) -> None:
        self.workers = workers
        self.progress = progress
        self.threads = threads
        self._heard: set[str] = set()
        self.watch: Callable[[], None] = lambda: None
        """Called after every task. It raises if the run must stop."""

    def run(self, graph: Graph, title: str) -> None:
        """Compute every task that counts as work or has a receiver."""
        if not graph.nodes:
            return
        with (
            self.progress.stage(title, sum(graph.work.values())) as advance,
            self.progress.watchdog(title, lambda: self.doing) as move,
        ):

            def finished(key: Any, value: Any) -> None:
                move()
                self.watch()
                if key in graph.receivers:
                    graph.receivers[key](value)
                advance(graph.work.get(key, 0))

            self._compute(graph, finished)

    def call(self, title: str, task: Callable[..., T], *arguments: Any) -> T:
        """Run one task, and give its result."""
        graph = Graph()
        results: list[T] = []
        graph.add(task, *map(graph.share, arguments), work=1, then=results.append)
        self.run(graph, title)
        return results[0]

    def tasks_for(self, store: Store, per_worker: int) -> int:
        """Into how many tasks to cut fits that write no block."""
        return tasks_per_worker(store, per_worker) * self.workers

    def check_workers(self, store: Store) -> set[str]:
        """Refuse workers that cannot do the work, and describe the others' processors."""
        return {processor()}

    def room(self) -> Room:
        """The memory that the most cramped worker has."""
        return room_here(1, self.workers)

    def _compute(self, graph: Graph, finished: Callable[[Any, Any], None]) -> None:
        def after_task(key: Any, value: Any, *_: Any) -> None:
            finished(key, value)

        def at_start(_: Any, state: dict[str, Any]) -> None:
            state["ready"].sort(key=graph.early.__contains__)  # Dask takes them from the end.

        nodes, ends = graph.with_ends()
        if self.children is not None:
            nodes |= Offloader(graph, self.workers, self.children).tasks()
        callbacks = [(None, at_start, None, after_task, None)]
        with one_thread(), _each_warning_once(self._heard):
            if not self.threads:
                dask.local.get_sync(nodes, list(ends), callbacks=callbacks)
                return
            pool = ThreadPoolExecutor(self.workers, "jostle")
            try:
                dask.threaded.get(nodes, list(ends), pool=pool, callbacks=callbacks)
            finally:  # Ctrl-C does not wait for the fits that are running.
                pool.shutdown(wait=not isinstance(sys.exception(), KeyboardInterrupt))


class InTask(Scheduler):
    """For a task that does by itself what the client would otherwise spread over the workers."""

    def __init__(self) -> None:
        self.workers = 1

    def run(self, graph: Graph, title: str) -> None:
        values: dict[Any, Any] = {}
        for key, node in graph.nodes.items():  # A task is added after those that it needs.
            values[key] = node(values)
            if key in graph.receivers:
                graph.receivers[key](values[key])

    def tasks_for(self, store: Store, per_worker: int) -> int:
        return 1


@contextmanager
def _each_warning_once(heard: set[str]) -> Iterator[None]:
    """Hold back the estimators' warnings, which would come once for every fit."""
    new: list[Warning] = []

    def hear(message: Any, *_: Any, **__: Any) -> None:
        # A fit's status already says whether it converged.
        fresh = not isinstance(message, ConvergenceWarning) and str(message) not in heard
        if fresh and len(heard) < MOST_WARNINGS:
            heard.add(str(message))
            new.append(message)

    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = hear
        yield
    for message in new:
        warnings.warn(message, stacklevel=1)
