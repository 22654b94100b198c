"""The scheduler "auto": in a long stage, all threads but one pass their fits to child processes.

Threads wait for each other's Python code, and processes take seconds to start. This way no one
waits for a cluster, and a short study starts no process. A task gives the same bytes wherever it
runs, so one that a child could not finish is run again here.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dask.task_spec import Task

from jostle.errors import InputError
from jostle.pipeline.execution.graph import Graph, call
from jostle.pipeline.execution.isolation import call_isolated
from jostle.pipeline.execution.job import Job
from jostle.pipeline.execution.memory import room_here
from jostle.pipeline.execution.pickling import Parcel, packed
from jostle.pipeline.study.run import Run
from jostle.pipeline.study.sizing import whole_needs
from jostle.storage.store import fingerprint
from jostle.tasks.fitting.recipe import Recipe
from jostle.tasks.fitting.refit import fit_sample

WORTH_SECONDS = 10.0
"""A child imports for about two seconds, and saves a quarter to a half of what is left."""
UMAP_SECONDS = 120.0  # Each process compiles UMAP anew.


@dataclass
class Children:
    """When child processes may be used for a run."""

    worth: float  # The seconds that a stage must have left.
    job: Job
    recipes: list[Recipe]  # One for each method.

    @cached_property
    def fit_alike(self) -> bool:
        """Whether a child's fits are this process's. It lacks any run-time patch to a library."""
        with suppress(Exception):
            sent = packed({"job": self.job, "recipes": self.recipes}).values()
            theirs = call_isolated(call, trial_fits, *sent, limit=None, fresh=False)
            return bool(theirs == call(trial_fits, self.job, self.recipes))
        return False


def children_for(run: Run, workers: int) -> Children | None:
    """None if they cannot help. A time limit puts fits in children already."""
    traits = run.design.recipe.traits
    releases_lock = traits.keeps_parameters and traits.keeps_width
    if releases_lock or workers == 1 or run.store.location is None or run.time_limit is not None:
        return None
    try:
        whole_needs(run, workers).check_memory(room_here(workers, 1))
    except InputError:
        return None
    designs = [run.design, *(run.sweep.methods.values() if run.sweep else ())]
    worth = UMAP_SECONDS if traits.uses_umap else WORTH_SECONDS
    return Children(worth, Job.of(run), [each.refit_recipe for each in designs])


def trial_fits(job: Job, recipes: list[Recipe]) -> list[str]:
    """A fingerprint of each recipe's first fit."""
    data = job.data()
    fits = (fit_sample(recipe, data.sample(0), data.sets, 0, [0])[0] for recipe in recipes)
    return [fingerprint([f.status, f.objective, *map(fingerprint, f.labels)]) for f in fits]


class Offloader:
    """Decides where each fitting task of one graph runs."""

    def __init__(self, graph: Graph, workers: int, children: Children) -> None:
        self.graph = graph
        self.children = children
        self.places = threading.Semaphore(workers - 1)
        self.began = time.monotonic()
        self.done = 0
        self.offloads = False
        self.lock = threading.Lock()
        self.trying = threading.Lock()

    def tasks(self) -> dict[Any, Task]:
        nodes: Any = self.graph.nodes
        return {key: Task(key, self._run, *nodes[key].args) for key in self.graph.fitting}

    def _run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            if self._seconds_left() >= self.children.worth:
                self.offloads = True  # For good, since a child that is there costs nothing.
            # A place that has failed is not given back.
            if self.offloads and self.places.acquire(blocking=False) and self._fit_alike():
                with suppress(Exception):
                    with self.lock:
                        sent = [self._parcels.get(id(each), each) for each in arguments]
                    value = call_isolated(call, function, *sent, limit=None, fresh=False)
                    self.places.release()
                    return value
            return call(function, *arguments)
        finally:
            with self.lock:
                self.done += 1

    def _fit_alike(self) -> bool:
        with self.trying:
            return self.children.fit_alike

    def _seconds_left(self) -> float:
        left = len(self.graph.fitting) - self.done
        return (time.monotonic() - self.began) * left / self.done if self.done else 0.0

    @cached_property
    def _parcels(self) -> dict[int, Parcel]:
        return packed({id(value): value for value in self.graph.shared().values()})
