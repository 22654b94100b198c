"""Repeat each setting on tables without clusters.

Such a run passes the same stages as the user's, with the same samples and seeds. Its store is in
the client's memory, has only each fit's scores, and lasts until those are in the sweep's table.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

from jostle.pipeline.execution.schedulers import Scheduler
from jostle.pipeline.stages.reference import REFERENCE
from jostle.pipeline.stages.refits import REFITS
from jostle.pipeline.stages.stage import advance
from jostle.pipeline.study.design import Design
from jostle.pipeline.study.run import Run
from jostle.storage.store import Store

BATCH_SECONDS = 20.0
"""Quick tables are fitted together, which keeps the workers busy. A kill loses the batch."""
BATCH_CASES = 2**21
"""Over all runs of a batch, whose references travel in its graph."""


def fitted_nulls(
    main: Run, designs: Sequence[Design], wanted: Sequence[tuple[int, int]], scheduler: Scheduler
) -> Iterator[list[tuple[int, Run]]]:
    """Batches of the `wanted` (setting, null table), each as the setting and its fitted run."""
    if not wanted:
        return
    null_designs = {each: _null_design(designs[each]) for each in {s for s, _ in wanted}}
    tables = sorted({table for _, table in wanted})
    fewest = ceil(scheduler.workers / len(null_designs))
    most = max(1, BATCH_CASES // (len(main.inputs.table) * len(null_designs)))
    size = fewest
    with scheduler.progress.stage("Null tables", len(tables)) as moved:
        while tables:
            began = time.monotonic()
            batch = set(tables[: min(size, most)])
            runs = []
            for setting, table in (each for each in wanted if each[1] in batch):
                run = main.child(f"null-{setting}-{table}", null_designs[setting], Store(), table)
                run.store.create(run.bare_root())
                runs.append((setting, run))
            advance([run for _, run in runs], (REFERENCE, REFITS), scheduler)
            yield runs
            moved(len(batch))
            tables = tables[len(batch) :]
            size = max(fewest, int(len(batch) * BATCH_SECONDS / (time.monotonic() - began + 1e-3)))


def _null_design(design: Design) -> Design:
    """Without posteriors, and without a search that only checks, since that changes no score."""
    study = replace(design.study, search="adopt" if design.search == "adopt" else "off")
    return replace(design, study=study, recipe=design.recipe.without_posteriors())
