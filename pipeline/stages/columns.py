"""Store the columns that are no features but have a role, and how the table was read."""

from collections.abc import Sequence
from typing import Any

from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.stage import Stage
from jostle.pipeline.study.run import Run
from jostle.storage.store.root import KEPT


def _inputs(run: Run) -> dict[str, Any]:
    kept = [name for name, role in run.inputs.table.roles.items() if role == KEPT]
    return {"fingerprint": run.others.fingerprint, "kept": kept, **run.table_record.as_json()}


def _add_tasks(graph: Graph, runs: Sequence[Run], scheduler: Scheduler) -> None:
    for run in runs:
        columns = run.others.fingerprint
        if columns != run.root.columns:
            for key in run.store.setting_keys():
                run.store.setting(key).drop_own_columns()
        variables = {"columns": run.others.variables} if columns else {}
        COLUMNS.save(run, variables, columns=columns, table=run.table_record)


COLUMNS = Stage(
    "columns", title="Columns", needs=(), version=1, add_tasks=_add_tasks, inputs=_inputs
)
