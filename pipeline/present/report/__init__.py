"""One self-contained HTML page for a run or a comparison. matplotlib loads only to draw one."""

from jostle._collecting import uncollected
from jostle.pipeline.present.report.layout import render
from jostle.pipeline.present.report.saving import sealed
from jostle.pipeline.present.verdict.changes import AlarmRule
from jostle.pipeline.results.comparison import Changes
from jostle.pipeline.results.replication import Carried
from jostle.pipeline.results.stored import Stored


def run_page(run: Stored, title: str | None = None, share: bool = False) -> str:
    """The page of a finished run. Its heading names `title`, or else the table's file."""
    from jostle.pipeline.present.report import of_run

    run.check_complete()
    with uncollected():
        return sealed(render(of_run.page(run.as_known(), title, share)))


def comparison_page(
    comparison: Changes, rule: AlarmRule | None = None, title: str | None = None
) -> str:
    """The page of a comparison, with its alarms if there is a `rule`."""
    from jostle.pipeline.present.report import of_comparison

    return sealed(render(of_comparison.page(comparison, rule, title)))


def replication_page(carried: Carried) -> str:
    from jostle.pipeline.present.report import of_replication

    return sealed(render(of_replication.page(carried)))
