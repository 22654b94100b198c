"""One self-contained HTML page for a run or a comparison. matplotlib loads only to draw one."""

import pandas as pd

from jostle._collecting import uncollected
from jostle.pipeline.present.report.layout import render
from jostle.pipeline.present.report.saving import sealed
from jostle.pipeline.present.report.sharing.replication import SharedReplication
from jostle.pipeline.present.report.sharing.run import SharedRun, shared_markers
from jostle.pipeline.present.verdict.changes import AlarmRule
from jostle.pipeline.results.comparison import Changes
from jostle.pipeline.results.replication import Carried
from jostle.pipeline.results.stored import Stored


def run_page(
    run: Stored, title: str | None = None, share: bool = False, markers: pd.DataFrame | None = None
) -> str:
    """The page of a finished run. Its heading names `title`, or else the table's file."""
    from jostle.pipeline.present.report import of_run

    run.check_complete()
    known = run.as_known()
    if share:
        known = SharedRun(known)
        markers = None if markers is None else shared_markers(markers)
    with uncollected():
        return sealed(render(of_run.page(known, title, markers)))


def comparison_page(
    comparison: Changes, rule: AlarmRule | None = None, title: str | None = None
) -> str:
    """The page of a comparison, with its alarms if there is a `rule`."""
    from jostle.pipeline.present.report import of_comparison

    return sealed(render(of_comparison.page(comparison, rule, title)))


def replication_page(carried: Carried, share: bool = False) -> str:
    from jostle.pipeline.present.report import of_replication

    return sealed(render(of_replication.page(SharedReplication.of(carried) if share else carried)))
