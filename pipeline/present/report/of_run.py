"""The page of one run, in the order in which a reader asks."""

from pathlib import PurePath

import numpy as np
import pandas as pd

from jostle.pipeline.present.report.figures import cases as case_figures
from jostle.pipeline.present.report.figures import sources as source_figures
from jostle.pipeline.present.report.figures import style
from jostle.pipeline.present.report.figures.projection import ShownCases
from jostle.pipeline.present.report.layout import Item, Page, Panel, Part, cluster_colours
from jostle.pipeline.present.report.of_cases import cases_part
from jostle.pipeline.present.report.of_consensus import consensus_part
from jostle.pipeline.present.report.of_details import coming_back, folded_details
from jostle.pipeline.present.report.of_settings import settings_part
from jostle.pipeline.present.report.pictures import captioned, picture
from jostle.pipeline.present.report.sharing.run import NOTE
from jostle.pipeline.present.report.writing.cards import cards
from jostle.pipeline.present.report.writing.methods import LIMITS, methods
from jostle.pipeline.present.report.writing.references import cited_in
from jostle.pipeline.present.report.writing.summary import summary
from jostle.pipeline.present.verdict import cause, clusters, sensitivity, solutions, sources
from jostle.pipeline.present.verdict.page import Grid
from jostle.pipeline.results import tables
from jostle.pipeline.results.sensitivity import choices_of
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL, fingerprint
from jostle.storage.wording import count

MOST_RIVALS = 3


def page(run: Stored, title: str | None) -> Page:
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
        Part("verdict", "Verdict", [summary(run, table), Panel("", [NOTE] if share else [])]),
        settings_part(run),
        Part("clusters", "Clusters", _clusters(run, table, cases)),
        *([] if share else [cases_part(run, cases)]),
        Part(
            "cause",
            "Cause",
            [_wobble(run), _choices(run), _solution(run), _rivals(run, None if share else cases)],
        ),
        consensus_part(run),
        Part("details", "Details", folded_details(run, table, cases)),
        Part("methods", "Methods", closing),
    ]
    subject = title or PurePath(root.design.source or "").name
    sizes = [
        count(len(cases.stored["reference"]), "case"),
        count(len(table), "cluster"),
        f"{count(root.resamples, 'sample')} \N{MULTIPLICATION SIGN} {count(root.starts, 'start')}",
        *(["no ids or positions of cases"] if share else []),
    ]
    heading = f"Cluster stability: {subject}" if subject else "Cluster stability"
    study = fingerprint(root.fingerprints.as_json())
    return Page(heading, ", ".join(sizes), parts, cluster_colours(cases.stored), study)


def _clusters(run: Stored, table: pd.DataFrame, cases: ShownCases) -> list[Panel]:
    items: list[Item] = [*cards(run, table, cases)] if len(table) else []
    if len(table) > style.MOST_CLUSTERS:
        items.append(f"These are the {style.MOST_CLUSTERS} largest of {len(table):,} clusters.")
    section = clusters.cluster_table(run, ORIGINAL, table)
    grids: list[Item] = [
        _verdict_first(each) if isinstance(each, Grid) else each for each in section.items
    ]
    if table.empty:
        return [Panel("", grids)]
    together = Panel("All clusters in one table", [*grids, _COLUMNS], "folded")
    return [Panel("", [*items, _CARDS, *coming_back(run, ORIGINAL)]), together]


def _verdict_first(grid: Grid) -> Grid:
    """So that a phone shows it."""
    first = {title: grid.columns[title] for title in ("cluster", "verdict")}
    return Grid(first | dict(grid.columns), grid.words)


def _wobble(run: Stored) -> Panel:
    """Besides what the verdict has said."""
    section = sources.wobble(run, full=False)
    told = cause.remedy(run)
    more = [each for each in section.items if each not in told]
    dots = " A dot is one other choice, and their bar the mean." if choices_of(run) else ""
    figure = captioned("Disagreement", source_figures.disagreement, run, dots=dots)
    return Panel(section.title, [*more, *figure])


def _choices(run: Stored) -> Panel:
    section = sensitivity.section(run)
    return Panel(section.title, list(section.items))


def _solution(run: Stored) -> Panel:
    searched = [] if solutions.is_overlooked(run) else solutions.headline(run)
    return Panel("The solution", [*searched, *solutions.refit_solutions(run)])


def _rivals(run: Stored, cases: ShownCases | None) -> Panel:
    table = tables.solutions(run)
    if table is None:
        return Panel("", [])
    items: list[Item] = []
    sound = table[~table["suspect"]]
    shown = sound[(np.arange(len(sound)) < MOST_RIVALS) | sound["plain"]]
    if len(shown) > 1:
        items.append(solutions.grid(run, shown))
    for row in shown.itertuples() if cases and cases.telling_map and len(shown) > 1 else ():
        words = solutions.differs(run, row)
        caption = (
            "It is the reference." if words == "the same" else f"Beside the reference, it {words}."
        )
        labels = run.store.read("search", "labels", row.solution)
        items += picture(f"Solution {row.solution}", caption, case_figures.rival, cases, labels)
    return Panel("Rival solutions", items, "rivals")


_CARDS = "What sets a cluster apart is its mean or share, against that of all other cases."
_COLUMNS = (
    "Recurrence is the overlap with the refits, which share cases with the reference. Out of bag "
    "is the same among the cases that a sample left out. Clusters with no gap between "
    "them form a group, which is distinct or likely by the gaps around it. Real groups can "
    "overlap, so a gap that is not shown is no proof of a continuum."
)
