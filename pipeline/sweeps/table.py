"""The sweep's stage: each setting's recurrence on the user's table and on null tables."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from jostle.errors import JostleWarning
from jostle.pipeline.execution.graph import Graph
from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.stage import Stage
from jostle.pipeline.study.run import Run
from jostle.pipeline.study.sweep import SettingGrid
from jostle.pipeline.sweeps.nulls import fitted_nulls
from jostle.pipeline.sweeps.yardsticks import yardsticks
from jostle.storage.store import ORIGINAL, Root, Store, migrate, set_group, variables
from jostle.storage.store.root import SweepRecord
from jostle.tasks.arrays import Array, Floats, known_mean, ratio
from jostle.tasks.statistics.significance import p_value
from jostle.tasks.statistics.summaries.recurrence import monte_carlo_error
from jostle.tasks.status import STATUSES

# Over (setting, dataset). The last is the done mark.
_OF_RUNS = [name for name, variable in variables.SWEEP.items() if len(variable.dims) > 1]
_UNKNOWN: dict[str, Any] = dict.fromkeys(
    ["recurrence", "recurrence_error", "lowest_recurrence"], np.nan
)


def _add_tasks(graph: Graph, runs: Sequence[Run], scheduler: Scheduler) -> None:
    for run in runs:
        grid = run.grid(run.root.choice)
        if grid is None:
            _keep_or_drop(run)
        else:
            _fill(run, grid, scheduler)


def _fill(run: Run, grid: SettingGrid, scheduler: Scheduler) -> None:
    store = run.store
    record = grid.record
    by_key = {each.name: each for each in (run, *run.settings)}  # The user's run has the key "".
    settings = [by_key[key] for key in record.stores]
    table = _carried_over(store, record)
    for place, setting in enumerate(settings):
        for name, value in cells(setting).items():
            table[name][place, 0] = value

    SWEEP.forget(run, sweep=None)
    store.drop("sweep")
    datasets = np.arange(record.nulls + 1)
    store.save_variables(
        "sweep", {"setting": record.settings, "dataset": datasets, "status": STATUSES, **table}
    )
    store.update(sweep=record.model_copy(update={"finished": False}), null_model=record.null_model)

    # Data set 0 is the user's table, and the others are null tables. A cell to do has -1 clusters.
    wanted = [(s, d) for s, d in np.argwhere(table["n_clusters"] < 0).tolist()]
    designs = [each.design for each in grid.settings]
    for batch in fitted_nulls(run, designs, wanted, scheduler):
        for place, null in batch:
            for name, value in cells(null).items():
                table[name][place, null.null_table] = value
        for name in _OF_RUNS:
            store.write_region("sweep", name, ..., table[name])

    measures = yardsticks(settings, designs, scheduler) if record.parameter else {}
    store.save_variables("sweep", {"p_value": p_value(table["recurrence"]), **measures})
    SWEEP.record(run, sweep=record)


def cells(run: Run) -> dict[str, Any]:
    """A whole run in a few numbers. Its recurrence is the clusters' mean, weighted by size."""
    if run.failure is not None:
        return _UNKNOWN | {"n_clusters": 0, "fit_counts": 0, "message": run.failure}
    group = set_group(ORIGINAL)
    sizes = np.bincount(run.store.read(group, "reference") + 1)[1:]
    words = run.roles.status[:, : run.cube.starts]
    counts = [(words == word).sum() for word in STATUSES]
    known = {"n_clusters": len(sizes), "fit_counts": counts, "message": ""}
    if not len(sizes):
        return _UNKNOWN | known | {"recurrence": 0.0}

    def weighted(values: Floats) -> Floats:
        return ratio(np.nansum(values * sizes, axis=-1), (~np.isnan(values) * sizes).sum(axis=-1))

    best = run.cube.read(group, "best_jaccard")
    headline = run.roles.headline
    recurrence = known_mean(best[headline])
    return known | {
        "recurrence": weighted(recurrence),
        "recurrence_error": monte_carlo_error(weighted(best)[..., None], headline)[0],
        "lowest_recurrence": np.fmin.reduce(recurrence),
    }


def _carried_over(store: Store, record: SweepRecord) -> dict[str, Array]:
    """The table, with the cells that the store already has."""
    datasets = record.nulls + 1
    sizes = {"setting": len(record.settings), "dataset": datasets, "status": len(STATUSES)}
    table = {name: variables.SWEEP[name].blank(sizes) for name in _OF_RUNS}
    before = store.root().sweep
    if before is None or before.basis != record.basis:
        return table
    usable = datasets if before.null_model == record.null_model else 1
    keys = migrate.setting_keys(before, record)
    for name in _OF_RUNS:
        for key, row in zip(keys, store.peek("sweep", name, strict=True), strict=True):
            if key in record.stores:
                table[name][record.stores.index(key), : min(len(row), usable)] = row[:usable]
    named = before.means == record.means and set(before.settings) <= set(record.settings)
    if not (named or set(keys) <= set(record.stores)) or before.nulls >= usable:
        message = "Stored trials that this sweep or null does not ask for are dropped."
        warnings.warn(message, JostleWarning, stacklevel=2)
    return table


def _keep_or_drop(run: Run) -> None:
    """A stored sweep that this call does not ask for stays, while it is true of the study."""
    root = run.root
    assert root.sweep is not None
    if root.sweep.basis == root.basis:
        SWEEP.record(run)
        return
    if root.sweep.basis["adopts"] == root.basis["adopts"]:
        cause = "the smaller study and is dropped"
    else:
        cause = "another search"
    message = f"The stored sweep or null was for {cause}; ask for it again."
    warnings.warn(message, JostleWarning, stacklevel=2)
    SWEEP.forget(run, sweep=None)
    run.store.drop("sweep")


def _is_wanted(run: Run) -> bool:
    return run.sweep is not None or _has_sweep(run.store.root_if_any())


def _has_sweep(root: Root | None) -> bool:
    """An unfinished one counts if it must be dropped. Otherwise it waits to be asked for again."""
    if root is None or root.sweep is None:
        return False
    return root.sweep.finished or root.sweep.basis != root.basis


def _inputs(run: Run) -> dict[str, Any]:
    grid = run.grid(run.root.choice)
    record = grid.record if grid else run.root.sweep
    assert record is not None
    return record.model_dump(mode="json")


SWEEP = Stage(
    "sweep",
    title="Sweep",
    needs=("summaries",),
    version=1,
    add_tasks=_add_tasks,
    inputs=_inputs,
    wanted=_is_wanted,
)
