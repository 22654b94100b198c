"""Threads wait for each other's Python, so in a long stage all but one pass their fits to children.

No one waits for a cluster to start, and a short study starts no process. A task gives the same
bytes wherever it runs, so one that a child could not finish is run again here.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from math import inf
from typing import Any

from dask.task_spec import Task

from jostle.errors import InputError
from jostle.pipeline.execution.graph import Graph, call
from jostle.pipeline.execution.isolation import call_isolated
from jostle.pipeline.execution.memory import room_here
from jostle.pipeline.execution.parcels import Parcel, packed
from jostle.pipeline.study.run import Run
from jostle.pipeline.study.sizing import whole_needs

WORTH_SECONDS = 10.0
"""A child imports for about two seconds, and saves a quarter to a half of what is left."""
UMAP_SECONDS = 120.0  # Each process compiles UMAP anew.


def worth_children(run: Run, workers: int) -> float:
    """The seconds that a stage must have left. A time limit puts fits in children already."""
    traits = run.design.recipe.traits
    unlocked = traits.keeps_parameters and traits.keeps_width
    if unlocked or workers == 1 or run.store.location is None or run.time_limit is not None:
        return inf
    with suppress(InputError):
        whole_needs(run, workers).check_memory(room_here(workers, 1))
        return UMAP_SECONDS if traits.uses_umap else WORTH_SECONDS
    return inf


class Helpers:
    """Decides where each fitting task of one graph runs."""

    def __init__(self, graph: Graph, workers: int, worth: float) -> None:
        self.graph, self.worth, self.began = graph, worth, time.monotonic()
        self.done, self.begun, self.lock = 0, False, threading.Lock()
        self.places = threading.Semaphore(workers - 1)

    def tasks(self) -> dict[Any, Task]:
        nodes: Any = self.graph.nodes
        return {key: Task(key, self._run, *nodes[key].args) for key in self.graph.fitting}

    def _run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            if self._seconds_left() >= self.worth:
                self.begun = True  # For good, since a child that is there costs nothing.
            if self.begun and self.places.acquire(blocking=False):
                with suppress(Exception):  # A place that has failed is not given back.
                    with self.lock:
                        sent = [self._parcels.get(id(each), each) for each in arguments]
                    value = call_isolated(call, function, *sent, limit=None, fresh=False)
                    self.places.release()
                    return value
            return call(function, *arguments)
        finally:
            with self.lock:
                self.done += 1

    def _seconds_left(self) -> float:
        left = len(self.graph.fitting) - self.done
        return (time.monotonic() - self.began) * left / self.done if self.done else 0.0

    @cached_property
    def _parcels(self) -> dict[int, Parcel]:
        return packed({id(value): value for value in self.graph.shared().values()})
