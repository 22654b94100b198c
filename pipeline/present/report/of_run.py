"""The page of one run, in the order in which a reader asks."""

from dataclasses import replace
from pathlib import PurePath

import pandas as pd

from jostle.pipeline.present.report.figures import overview, style
from jostle.pipeline.present.report.figures.projection import ShownCases
from jostle.pipeline.present.report.layout import Item, Page, Panel, Part, cluster_colours
from jostle.pipeline.present.report.of_answer import answer_part
from jostle.pipeline.present.report.of_asked import fit_part, outcomes_part
from jostle.pipeline.present.report.of_cases import cases_part
from jostle.pipeline.present.report.of_causes import causes_part
from jostle.pipeline.present.report.of_consensus import consensus_part
from jostle.pipeline.present.report.of_details import coming_back, folded_details
from jostle.pipeline.present.report.of_settings import settings_part
from jostle.pipeline.present.report.writing.cards import cards, key_to
from jostle.pipeline.present.report.writing.methods import LIMITS, methods
from jostle.pipeline.present.report.writing.references import cited_in
from jostle.pipeline.present.report.writing.setting import setting_words
from jostle.pipeline.present.report.writing.terms import explained
from jostle.pipeline.present.verdict import clusters
from jostle.pipeline.present.verdict.page import Grid
from jostle.pipeline.results import tables
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL, fingerprint
from jostle.storage.wording import count

_NO_GENES = (
    "The features are the axes of an embedding. To have genes on the cards, give their table to "
    "jostle describe --markers --table, and write the report again."
)


def page(run: Stored, title: str | None, markers: pd.DataFrame | None) -> Page:
    share = run.fewest_shown > 0
    table = tables.clusters(run, ORIGINAL)
    root = run.root
    cases = ShownCases(run, ORIGINAL)
    text = methods(run)
    closing = [
        Panel("", [text], "methods"),
        Panel("References", cited_in(text), "references"),
        Panel("What stability does not show", [LIMITS]),
    ]
    parts = [
        answer_part(run, table, None if share else cases.telling_map),
        Part("clusters", "Clusters", _clusters(run, table, cases, markers)),
        outcomes_part(run),
        causes_part(run, None if share else cases),
        settings_part(run),
        fit_part(run),
        *([] if share else [cases_part(run, cases)]),
        consensus_part(run),
        Part("details", "Details", folded_details(run, table, cases)),
        Part("methods", "Methods", closing),
    ]
    subject = title or PurePath(root.design.source or "").name
    sizes = [
        count(len(cases.stored["reference"]), "case"),
        " at ".join(filter(None, [count(len(table), "cluster"), setting_words(run)])),
        f"{count(root.resamples, 'sample')} \N{MULTIPLICATION SIGN} {count(root.starts, 'start')}",
        *(["no ids or positions of cases"] if share else []),
    ]
    heading = f"Cluster stability: {subject}" if subject else "Cluster stability"
    study = fingerprint(root.fingerprints.as_json())
    return Page(heading, "; ".join(sizes), parts, cluster_colours(cases.stored), study)


def _clusters(
    run: Stored, table: pd.DataFrame, cases: ShownCases, markers: pd.DataFrame | None
) -> list[Panel]:
    section = clusters.cluster_table(run, ORIGINAL, table)
    grids: list[Item] = [
        _verdict_first(each) if isinstance(each, Grid) else each for each in section.items
    ]
    if table.empty:
        return [Panel("", grids)]
    made = cards(run, table, cases, markers)
    items: list[Item] = [*made, key_to(made)]
    if len(table) > style.MOST_CLUSTERS:
        items.append(f"These are the {style.MOST_CLUSTERS} largest of {len(table):,} clusters.")
    if len(cases.rows) < table["size"].sum() and not run.fewest_shown:
        items.append(f"The cards' means and shares are of {len(cases.rows):,} of the cases.")
    if markers is None and run.root.design.chosen.embedding and len(table) > 1:
        items.append(_NO_GENES)
    if len(table) > overview.MOST_NAMED:
        items += coming_back(run, ORIGINAL)
    together = Panel("All clusters in one table", grids, "folded", printed=False)
    return [Panel("", items), explained(together)]


def _verdict_first(grid: Grid) -> Grid:
    """So that a phone shows it."""
    first = {title: grid.columns[title] for title in ("cluster", "verdict")}
    return replace(grid, columns=first | dict(grid.columns), name="clusters")
