"""A run's page, with the markers that it takes another table to find."""

from jostle.pipeline.new_data.markers import for_report
from jostle.pipeline.present.report import run_page
from jostle.pipeline.results.stored import Stored


def report_of(run: Stored, title: str | None = None, share: bool = False) -> str:
    run.check_complete()
    return run_page(run, title, share, for_report(run))
