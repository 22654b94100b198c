"""What a stage is, and how runs are taken through a list of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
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
    title: str  # Of its progress bar.
    needs: tuple[str, ...]
    """The stages whose results it reads. When one of them runs again, so does this. They must come
    before it in the runner's lists."""
    version: int
    """Raise it when the same inputs give another result. Stores then run the stage again."""
    add_tasks: Callable[[Graph, Sequence[Run], Scheduler], None]
    """Does the stage for some runs: by adding tasks to the graph, or at once, with any graphs of
    its own. Either way it ends in `save` or `record` for each run."""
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
        # Only the inputs that both name are compared, so that one which a later jostle adds does
        # not make every store stale. Fingerprints take a tuple and a list for the same.
        now = self.inputs(run)
        shared = now.keys() & record.inputs.keys()
        same = all(fingerprint(now[key]) == fingerprint(record.inputs[key]) for key in shared)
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
    for neighbours in _by_graph(stages):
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
        scheduler.run(graph, neighbours[0].title)


def _by_graph(stages: Sequence[Stage]) -> list[list[Stage]]:
    """Neighbours with the same title run at once, unless one needs another."""
    graphs: list[list[Stage]] = []
    for stage in stages:
        last = graphs[-1] if graphs else []
        if last and last[0].title == stage.title and all(s.name not in stage.needs for s in last):
            last.append(stage)
        else:
            graphs.append([stage])
    return graphs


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
