"""A row for each cluster of an evaluation set."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from jostle.pipeline.present.verdict import page
from jostle.pipeline.present.verdict.answer import NO_CLUSTER, group_name, large_enough, on_forecast
from jostle.pipeline.present.verdict.page import Grid, Section, against_marks, number, numbers
from jostle.pipeline.present.verdict.traits import traits
from jostle.pipeline.results import forecast, groups, tables
from jostle.pipeline.results.stored import Stored
from jostle.pipeline.results.tables import is_clustered
from jostle.storage.store import COMMON, ORIGINAL
from jostle.storage.wording import count
from jostle.tasks.statistics.marks import TOO_SMALL, VOID, word_for
from jostle.tasks.status import FAILED

_APART = "set apart by"
_ONLY_LABELLED = (
    "The fits only labelled these cases, and never clustered them. Agreement is how alike the "
    "labels are from fit to fit. It can be high for cases that form no groups, so it is no "
    "replication."
)


def in_set(name: str) -> str:
    """The words that end a title, to say which evaluation set it is about."""
    return {ORIGINAL: "", COMMON: " in the common set"}.get(name, f" in the set {name}")


def overview(run: Stored, table: pd.DataFrame, *lead: str) -> Section:
    """The answer, and the one table of the default verdict."""
    if table.empty:
        return Section("Clusters", lead)
    score = forecast.judged_by(run)
    columns = _named(table) | {score: list(map(against_marks, table[score]))}
    if table["forecast_low"].notna().any():
        columns["at least"] = numbers(table["forecast_low"])
    columns |= _judged(run, ORIGINAL, table) | _purity_column(run, table)
    if len(table) > 1 and "feature" in run.evaluation(ORIGINAL):
        columns[_APART] = traits(run)
    legend = " ".join([on_forecast(run), *_noise(run, ORIGINAL)])
    return Section("Clusters", [*lead, _grid(columns), legend])


def cluster_table(run: Stored, name: str, table: pd.DataFrame) -> Section:
    """With what the refits gave, from which the forecast follows."""
    title = f"Clusters{in_set(name)}" if is_clustered(name) else f"Labels given to the set {name}"
    items: list[str | Grid] = [] if is_clustered(name) else [_ONLY_LABELLED]
    if table.empty:
        return Section(title, [*items, NO_CLUSTER, " ".join(_agreement(run, name, 0))])
    columns = _named(table)
    if table["forecast"].notna().any():
        columns["forecast"] = list(map(against_marks, table["forecast"]))
    score = "recurrence" if is_clustered(name) else "agreement"
    columns[score] = list(map(against_marks, table["recurrence"]))
    columns["band (5-95%)"] = page.spans(table["band_low"], table["band_high"])
    if table["out_of_bag"].notna().any():
        columns["out of bag"] = numbers(table["out_of_bag"])
    columns |= _judged(run, name, table)
    if run.counts[FAILED] and FAILED in run.of_headline_fits("status"):
        columns["without failed fits"] = numbers(table["recurrence_without_failures"])
    items.append(_with_purity_apart(run, table, _grid(columns | _purity_column(run, table))))
    said = [*_noise(run, name), *_agreement(run, name, len(table))]
    return Section(title, [*items, " ".join(said)])


def _grid(columns: dict[str, list[str]]) -> Grid:
    words = ("cluster", "was", "verdict", "group", _APART)
    return Grid(columns, [*words, *(each for each in columns if "purity" in each)], _APART)


def _named(table: pd.DataFrame) -> dict[str, list[str]]:
    return {
        "cluster": list(map(str, table["cluster"])),
        **({"was": list(table["clusters"])} if _was_renumbered(table) else {}),
        "size": numbers(table["size"], ","),
    }


def _judged(run: Stored, name: str, table: pd.DataFrame) -> dict[str, list[str]]:
    columns = {"verdict": verdict_cells(run, table)} if is_clustered(name) else {}
    if name == ORIGINAL and len(table) > 1:
        columns["group"] = group_cells(run)
    return columns


def verdict_cells(run: Stored, table: pd.DataFrame) -> list[str]:
    """Each verdict, with the other that lies within the Monte Carlo error, if there is one."""
    score = forecast.judged_by(run)
    is_forecast = forecast.has_forecast(run)
    cells = []
    for word, value, error in table[["verdict", score, f"{score}_error"]].to_numpy():
        margin = 0 if pd.isna(error) else 1.96 * error
        ends = (word_for(value + side, is_forecast) for side in (-margin, margin))
        other = next((each for each in ends if each != word), None)
        is_clear = other is None or word in (VOID, TOO_SMALL)
        cells.append(word if is_clear else f"{word} or {other}")
    return cells


def _noise(run: Stored, name: str) -> Iterator[str]:
    reference = run.evaluation(name)["reference"]
    noise = int((reference < 0).sum())
    if 0 < noise < len(reference):
        cases = count(len(reference), "case")
        yield f"The reference calls {run.counted(noise):,} of {cases} noise."


def _agreement(run: Stored, name: str, clusters: int) -> Iterator[str]:
    overall = tables.overall(run, name).iloc[0]
    agreement = tables.scores(run, name).set_index("score").loc["matched_agreement"]
    low, high = (f"{agreement[end]:.1%}" for end in ("min", "max"))
    yield (
        f"On average {count(int(overall.successful_headline_fits), 'refit')} put "
        f"{agreement['mean']:.1%} of the cases where the reference does"
        + ("." if low == high else f" ({low} to {high}).")
    )
    if not overall.count_low == overall.count_high == clusters:
        most = f" to {overall.count_high:.0f}" if overall.count_high > overall.count_low else ""
        yield f"Clusters found: {overall.count_low:.0f}{most}."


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
            cells[place] = "none shown" if len(members) == 1 else words
    return cells


def _purity_column(run: Stored, table: pd.DataFrame) -> dict[str, list[str]]:
    if "purity" not in table:
        return {}
    return {f"purity ({run.root.questions.purity})": list(map(_purity, table.itertuples()))}


def _with_purity_apart(run: Stored, table: pd.DataFrame, grid: Grid) -> Grid:
    for title in _purity_column(run, table):
        known = table["purity"].notna()
        parts = {
            title: numbers(table["purity"]),
            "commonest label": list(table["purity_label"].where(known, "")),
            "labelled, if not all": [_labelled(row) for row in table.itertuples()],
        }
        grid = grid.saved_as(title, parts, ["commonest label"])
    return grid


def _labelled(row: Any) -> str:
    return "" if pd.isna(row.purity) or row.purity_cases >= row.size else f"{row.purity_cases:,}"


def _purity(row: Any) -> str:
    if pd.isna(row.purity):
        return "-"
    known = f" (of {_labelled(row)} labelled)" if _labelled(row) else ""
    return f"{number(row.purity)} for {row.purity_label}{known}"
