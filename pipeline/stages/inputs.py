"""Store the checked table, for workers and later commands to read."""

from collections.abc import Sequence

from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.stage import Stage
from jostle.pipeline.study.run import Run


def _add_tasks(graph: Graph, runs: Sequence[Run], scheduler: Scheduler) -> None:
    for run in runs:
        INPUTS.forget(run)
        run.inputs.save(run.store)
        INPUTS.record(run)


INPUTS = Stage("inputs", title="Inputs", needs=(), version=1, add_tasks=_add_tasks)
