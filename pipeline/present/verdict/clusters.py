"""A row for each cluster of an evaluation set."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from jostle.pipeline.present.verdict import page
from jostle.pipeline.present.verdict.answer import NO_CLUSTER, group_name, large_enough, on_scheme
from jostle.pipeline.present.verdict.page import Grid, Section, number, numbers
from jostle.pipeline.results import groups, tables
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.results.tables import is_clustered
from jostle.storage.store import COMMON, ORIGINAL
from jostle.storage.wording import count
from jostle.tasks.statistics.marks import Marks, reaches
from jostle.tasks.status import FAILED

_ONLY_LABELLED = (
    "The fits only labelled these cases, and never clustered them. Agreement is how alike the "
    "labels are from fit to fit. It can be high for cases that form no groups, so it is no "
    "replication."
)


def in_set(name: str) -> str:
    """The words that end a title, to say which evaluation set it is about."""
    return {ORIGINAL: "", COMMON: " in the common set"}.get(name, f" in the set {name}")


def cluster_table(run: Stored, name: str, table: pd.DataFrame, *lead: str) -> Section:
    title = f"Clusters{in_set(name)}" if is_clustered(name) else f"Labels given to the set {name}"
    items: list[str | Grid] = [*lead] if is_clustered(name) else [_ONLY_LABELLED]
    if len(table):
        items += [_grid(run, name, table), *(on_scheme(run) if name == ORIGINAL else ())]
    elif not lead:
        items.append(NO_CLUSTER)
    return Section(title, [*items, " ".join(_agreement(run, name, len(table)))])


def _agreement(run: Stored, name: str, clusters: int) -> Iterator[str]:
    overall = tables.overall(run, name).iloc[0]
    if clusters and overall.noise:
        cases = count(int(overall.cases), "case")
        yield f"The reference calls {run.counted(int(overall.noise)):,} of {cases} noise."
    agreement = tables.scores(run, name).set_index("score").loc["matched_agreement"]
    yield (
        f"On average {count(int(overall.successful_headline_fits), 'refit')} put "
        f"{agreement['mean']:.1%} of the cases where the reference does "
        f"({page.span(agreement['min'], agreement['max'], '.1%')})."
    )
    if not overall.count_low == overall.count_high == clusters:
        most = f" to {overall.count_high:.0f}" if overall.count_high > overall.count_low else ""
        yield f"Clusters found: {overall.count_low:.0f}{most}."


def _grid(run: Stored, name: str, table: pd.DataFrame) -> Grid:
    score = "recurrence" if is_clustered(name) else "agreement"
    columns = {
        "cluster": list(map(str, table["cluster"])),
        **({"was": list(table["clusters"])} if _was_renumbered(table) else {}),
        "size": numbers(table["size"], ","),
        score: [recurrence_words(value, run.marks) for value in table["recurrence"]],
        "band (5-95%)": page.spans(table["band_low"], table["band_high"]),
    }
    if table["out_of_bag"].notna().any():
        columns["out of bag"] = [
            recurrence_words(value, run.marks) for value in table["out_of_bag"]
        ]
    if is_clustered(name):
        columns["verdict"] = list(table["verdict"])
    if name == ORIGINAL and len(table) > 1:
        columns["group"] = group_cells(run)
    if run.counts[FAILED] and FAILED in run.of_headline_fits("status"):
        columns["without failed fits"] = numbers(table["recurrence_without_failures"])
    purity = f"purity ({run.root.questions.purity})"
    if "purity" in table:
        columns[purity] = list(map(_purity, table.itertuples()))
    return Grid(columns, words=("cluster", "was", "verdict", "group", purity))


def _was_renumbered(table: pd.DataFrame) -> bool:
    return "clusters" in table and list(table["clusters"]) != list(map(str, table["cluster"]))


def group_cells(run: Stored) -> list[str]:
    """For each cluster, the grade of its group, and any others that are in it."""
    members = groups.groups_of(run)
    cells = ["-"] * len(groups.group_numbers(run))
    for group, grade in zip(members, groups.group_grades(run), strict=True):
        named = large_enough(run, group)
        words = grade if len(named) == 1 else f"{group_name(run, group)}: {grade}"
        for place in named:
            cells[place] = "no gap shown" if len(members) == 1 else words
    return cells


def _purity(row: Any) -> str:
    if pd.isna(row.purity):
        return "-"
    known = f" (of {row.purity_cases:,} labelled)" if row.purity_cases < row.size else ""
    return f"{number(row.purity)} for {row.purity_label}{known}"


def recurrence_words(value: float, marks: Marks) -> str:
    """Two decimals, or as many more as keep it from rounding up to a mark that it misses."""
    for digits in range(2, 12):
        if all(reaches(round(value, digits), mark) == reaches(value, mark) for mark in marks.words):
            break
    return number(value, f".{digits}f")
