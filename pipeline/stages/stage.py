"""What a stage is, and how runs are taken through a list of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.study.run import Run
from jostle.storage.store import fingerprint, records

Variables = Mapping[str, Mapping[str, Any]]
"""Values by group and name."""


@dataclass(frozen=True)
class Stage:
    """One step of a run. A store's root has a record of each that is done.

    A record is written only after the stage's data, and removed before any of them change. So a
    run may be killed anywhere, and goes on with the stages that have no record.
    """

    name: str
    title: str
    """Of its progress bar. Neighbours with the same title share a graph, and so run at once."""
    needs: tuple[str, ...]
    """The stages whose results it reads. When one of them runs again, so does this."""
    version: int
    """Raise it when the same inputs give another result. Stores then run the stage again."""
    add_tasks: Callable[[Graph, Sequence[Run], Scheduler], None]
    """Adds the tasks of some runs to the graph, and sees that `save` is called for each run. It
    may first use the scheduler for graphs of its own."""
    inputs: Callable[[Run], dict[str, Any]] = lambda run: {}
    """What decides its result besides the study, the data and the stages that it needs."""
    wanted: Callable[[Run], bool] = lambda run: True
    in_doubt: Callable[[Run], bool] = lambda run: False
    """Whether it must run again although its inputs look the same."""

    def is_current(self, run: Run) -> bool:
        root = run.store.root_if_any()
        record = root.stages.get(self.name) if root else None
        if record is None or record.version != self.version:
            return False
        # An input that the record does not name came with a later release, and changes nothing.
        inputs = self.inputs(run)
        same = fingerprint(inputs | record.inputs) == fingerprint(record.inputs | inputs)
        return same and not self.in_doubt(run)

    def save(self, run: Run, variables: Variables, **fields: Any) -> None:
        """Replace the stage's result. `fields` are set in the root."""
        self.forget(run)
        run.store.save_groups(variables)
        self.record(run, **fields)

    def forget(self, run: Run, **fields: Any) -> None:
        """A stage whose tasks write to the store calls this before them, and `record` after."""
        records.forget(run.store, self.name, **fields)

    def record(self, run: Run, **fields: Any) -> None:
        records.record(run.store, self.name, self.version, self.needs, self.inputs(run), **fields)


def advance(runs: Sequence[Run], stages: Sequence[Stage], scheduler: Scheduler) -> None:
    """Take the runs through the stages together, skipping what is current."""
    for title, neighbours in groupby(stages, key=lambda stage: stage.title):
        graph = Graph()
        for stage in neighbours:
            due = []
            for run in (each for each in runs if each.failure is None):
                if not stage.wanted(run):
                    if stage.name in run.root.stages:
                        stage.forget(run)
                elif not stage.is_current(run):
                    due.append(run)
            if due:
                stage.add_tasks(graph, due, scheduler)
        scheduler.run(graph, title)


def stages_left(run: Run, stages: Sequence[Stage]) -> list[str]:
    """The names of those that `advance` would run."""
    left: list[str] = []
    for stage in stages:
        if stage.wanted(run) and (set(stage.needs) & set(left) or not stage.is_current(run)):
            left.append(stage.name)
    return left


def is_finished(run: Run, stages: Sequence[Stage]) -> bool:
    """Whether its store is complete, and `advance` would leave it as it is."""
    root = run.store.root_if_any()
    if root is None or not root.complete or stages_left(run, stages):
        return False
    return all(stage.wanted(run) for stage in stages if stage.name in root.stages)
