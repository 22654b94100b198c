"""A run's page, with the markers that it takes another table to find."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from jostle.pipeline.present.report import run_page
from jostle.pipeline.results.asked import kept_markers
from jostle.pipeline.results.stored import Stored

LARGEST_FILE = 250_000_000
"""In bytes. A report does not read the genes of a larger one unasked."""


def report_of(run: Stored, title: str | None = None, share: bool = False) -> str:
    run.check_complete()
    kept = kept_markers(run)
    return run_page(run, title, share, _genes(run) if kept is None else kept)


def _genes(run: Stored) -> pd.DataFrame | None:
    file = Path(run.root.table.location or "")
    with suppress(OSError):
        if file.suffix == ".h5ad" and file.stat().st_size <= LARGEST_FILE:
            from jostle.pipeline.new_data import markers  # It loads scikit-learn.

            genes = markers.Candidates.genes(run)
            return None if genes is None else markers.for_cards(run, genes)
    return None
