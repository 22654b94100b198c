"""A row for each cluster, and what to do about the weak ones."""

from typing import Any

import pandas as pd

from jostle.pipeline.present.verdict import page
from jostle.pipeline.present.verdict.page import MOST_ROWS, Grid, Section, number, numbers, percent
from jostle.pipeline.results import tables
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import COMMON, ORIGINAL
from jostle.storage.wording import count, plural
from jostle.tasks.statistics.marks import DISSOLVED, STABLE, WORDS, reaches
from jostle.tasks.status import FAILED

SMALL_CLUSTER = 20
"""Below this size, one case moves the Jaccard index by more than 0.05."""
SLIGHT_TRADE = 0.01
NO_CLUSTER = "The reference has no cluster: every case is noise."
ONE_CLUSTER = "The reference has one cluster of all cases, so its recurrence shows no structure."

_ADVICE = {
    "highly stable": "It is reproducible.",
    "stable": "Quote it with its band.",
    "doubtful": "There is a pattern, but its membership is unsure.",
    "unstable": "Do not report it as a finding.",
    "not measured": "No headline fit drew any of its cases; run more samples.",
}


def in_set(name: str) -> str:
    """The words that end a title, to say which evaluation set it is about."""
    return {ORIGINAL: "", COMMON: " in the common set"}.get(name, f" in the set {name}")


def cluster_table(run: Stored, name: str, table: pd.DataFrame) -> Section:
    overall = tables.overall(run, name).iloc[0]
    items: list[str | Grid] = [_grid(run, table)] if len(table) else []
    if not len(table):
        items.append(NO_CLUSTER)
    elif overall.noise:
        items.append(
            f"The reference calls {overall.noise:,.0f} of "
            f"{count(int(overall.cases), 'case')} noise."
        )
    agreement = tables.scores(run, name).set_index("score").loc["matched_agreement"]
    fits = count(int(overall.successful_headline_fits), "fit")
    best = (
        "the best starts of the samples"
        if "best_of" in run.evaluation(name) and run.root.starts > 1
        else "the refits"
    )
    if run.root.search_mode == "adopt" and run.root.challenged:
        best = "the best-known fits of the samples"
    counts = f"{overall.count_low:.0f}" + (
        f" to {overall.count_high:.0f}" if overall.count_high > overall.count_low else ""
    )
    items.append(
        f"On average {best} ({fits}) put {agreement['mean']:.1%} of the cases where the reference "
        f"does (sd {number(agreement['sd'], '.1%')}, range "
        f"{page.span(agreement['min'], agreement['max'], '.1%')}). "
        f"Clusters found: {counts}."
    )
    return Section(f"Clusters{in_set(name)}", items)


def _grid(run: Stored, table: pd.DataFrame) -> Grid:
    columns = {
        "cluster": list(map(str, table["cluster"])),
        "size": numbers(table["size"], ","),
        "recurrence": list(map(_recurrence, table["recurrence"])),
        "band (5-95%)": page.spans(table["band_low"], table["band_high"]),
        "matched Jaccard": numbers(table["matched_jaccard"]),
        "verdict": list(table["verdict"]),
    }
    if run.counts[FAILED] and FAILED in run.of_headline_fits("status"):
        columns["without failed fits"] = numbers(table["recurrence_without_failures"])
    purity = f"purity ({run.root.questions.purity})"
    if "purity" in table:
        columns[purity] = [
            f"{number(row['purity'])} for {row['purity_label']}"
            + (
                f" (of {row['purity_cases']:,} labelled)"
                if row["purity_cases"] < row["size"]
                else ""
            )
            for row in table.to_dict("records")
        ]
    return Grid(columns, words=("cluster", "verdict", purity))


def _recurrence(value: float) -> str:
    """Two decimals, or as many more as keep it from rounding up to a mark that it misses."""
    for digits in range(2, 12):
        if all(reaches(round(value, digits), mark) == reaches(value, mark) for mark in WORDS):
            break
    return number(value, f".{digits}f")


def advice(run: Stored, table: pd.DataFrame) -> Section:
    rows = list(table.itertuples())
    weak = [row for row in rows if not reaches(row.recurrence, STABLE) or spanned_marks(row)]  # type: ignore[arg-type]
    items: list[str | tuple[str, str]] = [
        (f"Cluster {row.cluster}", " ".join(_advice(run, row))) for row in weak[:MOST_ROWS]
    ]
    if len(weak) > MOST_ROWS:
        items.append(f"{count(len(weak) - MOST_ROWS, 'more cluster')} need the same care.")
    left = table.drop([row.Index for row in weak])
    for word, group in left.groupby("verdict"):
        several = len(group) > 1
        text = (
            "They are reproducible." if word == "highly stable" else "Quote them with their bands."
        )
        names = ", ".join(map(str, group["cluster"][:12])) + (", ..." if len(group) > 12 else "")
        items.append(
            (
                f"{plural(len(group), 'Cluster')} {names}",
                f"{str(word).capitalize()}. {text if several else _ADVICE[str(word)]}",
            )
        )
    return Section("What to do", [ONE_CLUSTER] if is_one_cluster(run) else items)


def is_one_cluster(run: Stored) -> bool:
    """Whether the reference puts every case in the same cluster."""
    stored = run.evaluation(ORIGINAL)
    return len(stored.clusters) == 1 and not (stored["reference"] < 0).any()


def spanned_marks(row: Any) -> list[float]:
    """The marks inside the Monte Carlo interval."""
    margin = 1.96 * row.recurrence_error
    return [mark for mark in WORDS if abs(row.recurrence - mark) < margin]


def _advice(run: Stored, row: Any) -> list[str]:
    said = [f"{row.verdict.capitalize()}. {_ADVICE[row.verdict]}"]
    if row.recurrence < STABLE and not reaches(row.recurrence, STABLE):
        if row.band_low <= DISSOLVED:
            said.append(f"{percent(row.dissolved)} of the refits lost it.")
        if row.partner_support >= SLIGHT_TRADE:
            said.append(
                f"It trades cases with cluster {row.partner} (support {row.partner_support:.2f})."
            )
        if row.unresolved >= max(row.partner_support, SLIGHT_TRADE):
            where = "noise or failed fits" if run.counts[FAILED] else "noise"
            said.append(f"{percent(row.unresolved)} of its support goes to {where}.")
        if row.size < SMALL_CLUSTER:
            said.append(f"With {count(row.size, 'case')}, single cases move its score.")
        if row.jaccard_sampling <= 0 < row.jaccard_algorithmic:
            said.append("Its Jaccard index varies between starts, and not clearly between samples.")
        elif row.jaccard_share_sampling > 0:
            said.append(
                f"{percent(row.jaccard_share_sampling)} of the variance of its Jaccard index lies "
                "between samples, and the rest between starts."
            )
    if marks := spanned_marks(row):
        said.append(
            f"Its Monte Carlo interval (+/- {1.96 * row.recurrence_error:.2g}) spans the mark at "
            f"{' and '.join(map(str, marks))}; more samples or another seed will settle it."
        )
    return said
