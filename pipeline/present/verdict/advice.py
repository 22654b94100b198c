"""What to do with each cluster, given its verdict and its gaps."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from jostle.pipeline.present.verdict.answer import is_one_cluster
from jostle.pipeline.present.verdict.cause import remedy
from jostle.pipeline.present.verdict.page import MOST_ROWS, Section, named, percent
from jostle.pipeline.results.groups import group_grades
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.results.voided import is_latent, method_differs, unreproduced
from jostle.storage.wording import count
from jostle.tasks.statistics.marks import (
    DISSOLVED,
    DISTINCT,
    DOUBTFUL,
    HOLDING,
    LIKELY,
    NOT_MEASURED,
    TOO_SMALL,
    UNSTABLE,
    VOID,
)
from jostle.tasks.status import FAILED

SMALL_CLUSTER = 20
"""Below this size, one case moves the Jaccard index by more than 0.05."""
SLIGHT_TRADE = 0.01

# What to say of some clusters, by whether they come back and whether they are separated.
_ADVICE = {
    "group": "Report {names} as {a}distinct group{s}.",
    "likely": "Report {names} as {a}likely group{s}.",
    "joined": "Report {names} by their groups, which --merged gives.",
    "division": "Call {names} repeatable, not {a}proven group{s}.",
    "untested": "Stable does not mean real: {names} may still be {a}slice{s} of a continuum.",
    "unsure": "A gap sets {names} apart, but the method does not find {them} reliably.",
    "weak": "Do not report {names} as {a}finding{s}.",
    "unjudged": "To judge {names}, run the method that made {them}.",
    "unmeasured": "No sample drew a case of {names}; raise --resamples.",
}
_OWN_METHOD = (
    "Run again with the features, scaling and method that made your labels (--features, --scale, "
    "--method or --step). For a method that jostle cannot run, refit it yourself and use jostle "
    "import."
)
_DOUBTED = ("division", "untested")
_NULL = " To compare with data that have no clusters, add --null 19."


def advice(run: Stored, table: pd.DataFrame, full: bool) -> Section:
    said = [*next_steps(run, table, full)]
    if len(table) and not is_one_cluster(run) and not method_differs(run):
        said += remedy(run)
    return Section("What to do", [*said, *(weaknesses(run, table) if full else ())])


def weaknesses(run: Stored, table: pd.DataFrame) -> list[tuple[str, str]]:
    """Why each cluster that does not come back fails to."""
    weak = table[table["verdict"].isin([DOUBTFUL, UNSTABLE])].head(MOST_ROWS)
    reasons = ((row.cluster, " ".join(_reasons(run, row))) for row in weak.itertuples())
    return [(f"Cluster {name}", words) for name, words in reasons if words]


def next_steps(run: Stored, table: pd.DataFrame, full: bool = True) -> Iterator[str]:
    if table.empty or is_one_cluster(run):
        yield "Report no clusters from this run."
        return
    if method_differs(run):
        yield _OWN_METHOD
        return
    kinds = defaultdict(list)
    graded = [at for at, grade in enumerate(group_grades(run)) if grade in (DISTINCT, LIKELY)]
    for row, is_lost in zip(table.itertuples(), unreproduced(run), strict=True):
        kinds["unjudged" if is_lost else _kind(row, graded)].append(row.cluster)
    hint = _NULL if full and _null_would_help(run) else ""
    for kind in (each for each in _ADVICE if each in kinds):
        words = _worded(_ADVICE[kind], kinds[kind], is_all=len(kinds) == 1)
        yield words + (hint if kind in _DOUBTED else "")
        hint = "" if kind in _DOUBTED else hint


def _null_would_help(run: Stored) -> bool:
    """Distances give no null tables, and latent classes have BIC."""
    record = run.swept.sweep_record
    is_possible = run.root.study is not None and not run.root.design.distances
    return is_possible and not (is_latent(run) or run.root.merged or (record and record.nulls))


def _kind(row: Any, graded: list[int]) -> str:
    """`graded` are the groups that have a gap towards every other."""
    if not pd.isna(row.separated) and not row.separated and row.group in graded:
        return "joined"
    if row.verdict in (VOID, TOO_SMALL):
        return "weak"
    if row.verdict == NOT_MEASURED:
        return "unmeasured"
    if pd.isna(row.separated):
        return "untested" if row.verdict in HOLDING else "weak"
    if row.verdict in HOLDING:
        return {DISTINCT: "group", LIKELY: "likely"}.get(row.grade, "division")
    return "unsure" if row.separated else "weak"


def _worded(words: str, names: list[Any], is_all: bool) -> str:
    forms = {"a": "", "s": "s", "them": "them"}
    if len(names) == 1:
        forms = {"a": "a ", "s": "", "them": "it"}
    return words.format(
        names="the clusters" if is_all and len(names) > 2 else named(names), **forms
    )


def _reasons(run: Stored, row: Any) -> Iterator[str]:
    if row.band_low <= DISSOLVED:
        yield f"{percent(row.dissolved)} of the refits lost it."
    if row.partner_support >= SLIGHT_TRADE:
        yield f"It trades cases with cluster {row.partner} (support {row.partner_support:.2f})."
    if row.unresolved >= max(row.partner_support, SLIGHT_TRADE):
        where = "noise or failed fits" if run.counts[FAILED] else "noise"
        yield f"{percent(row.unresolved)} of its support goes to {where}."
    if row.size < SMALL_CLUSTER:
        yield f"With {count(row.size, 'case')}, single cases move its score."
