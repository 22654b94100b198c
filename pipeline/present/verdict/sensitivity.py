"""The analyst's choices in words: what survives them, and how far they move the clusters."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from jostle.pipeline.present.verdict.page import Grid, Section, floored, named, percent
from jostle.pipeline.present.verdict.sources import is_probed
from jostle.pipeline.results.sensitivity import disagreements, sensitivity, tried_in
from jostle.pipeline.results.stored import Stored
from jostle.storage.wording import count, listed
from jostle.tasks.statistics.marks import RECOVERED, reaches

MOST_NAMED = 5
MOST_COLUMNS = 5
LONGEST_NAME = 30
_FATES = {
    "merged": "merges with {}",
    "split": "splits",
    "dissolved": "dissolves",
    "shifted": "shifts",
}
_LOST = "does not survive"
_READING = (
    "Each figure is the cluster's best Jaccard index under that choice. It survives at 0.75, or "
    "within its own band of refits; otherwise a word says what becomes of it."
)


def _lost(table: pd.DataFrame) -> pd.DataFrame:
    """The rows in which a cluster does not survive, the gravest first."""
    return table[~table["survives"].fillna(True)].sort_values("jaccard", kind="stable")


def _short(choice: str) -> str:
    """A long list of features is cut at a comma."""
    if len(choice) <= LONGEST_NAME or "," not in choice[:LONGEST_NAME]:
        return choice
    return choice[:LONGEST_NAME].rpartition(",")[0] + ",..."


def _choices(names: Any, most: int = MOST_NAMED) -> str:
    """With semicolons, since a choice may have commas."""
    every = list(map(_short, dict.fromkeys(names)))
    more = f"; and {len(every) - most} more" if len(every) > most else ""
    return "; ".join(every[:most]) + more


def sentences(run: Stored) -> Iterator[str]:
    """For the verdict. There are none until the choices have been tried."""
    table = sensitivity(run)
    if table is None or table.empty:
        return
    analyses = table["choice"].nunique()
    of_all = f"{analyses} other analyses" if analyses > 1 else "1 other analysis"
    judged = table.dropna(subset="survives")
    lost = _lost(table)
    moved = judged["cluster"][judged["cluster"].isin(lost["cluster"])].unique()
    firm = judged[~judged["cluster"].isin(moved)]
    everyone = table["cluster"].nunique()
    if len(moved):
        breaking = lost["choice"].nunique()
        whom = f"cluster {' or '.join(map(str, moved))}"
        whom = "some cluster" if len(moved) == everyone or len(moved) > 3 else whom
        verb = "breaks" if breaking == 1 else "break"
        yield f"Of {of_all}, {breaking} {verb} {whom} ({_choices(lost['choice'])})."
    lowest = firm.groupby("cluster", sort=False)["jaccard"].min()
    kept = lowest.index[reaches(lowest, RECOVERED)]
    if len(kept):
        who = "Every cluster" if len(kept) == everyone else named(kept, capital=True)
        verb = "survives" if len(kept) in (1, everyone) else "survive"
        yield f"{who} {verb} {'them all' if len(moved) else of_all}."
    loose = lowest.index.difference(kept, sort=False)
    if len(loose):
        none = "None" if len(moved) or len(kept) else f"None of {of_all}"
        yield f"{none} moves {named(loose)} further than a new sample can."
    unjudged = table["cluster"][table["survives"].isna()].unique()
    if len(unjudged):
        yield f"No choice is judged for {named(unjudged)}, which the best fit already lacks."


def on_one_scale(run: Stored) -> str:
    """The three disagreements."""
    shares = disagreements(run)
    table = sensitivity(run)
    if table is None or "choices" not in shares:
        return ""
    if not is_probed(run):
        shares.pop("starts", None)
    names = {"samples": "samples' best fits"} if "starts" in shares else {}
    parts = [f"{percent(x)} between two {names.get(what, what)}" for what, x in shares.items()]
    worst: Any = table.iloc[table["disagreement"].argmax()]
    most = ""
    if percent(worst.disagreement) != percent(shares["choices"]):
        most = f" (up to {percent(worst.disagreement)}, for {_short(worst.choice)})"
    return f"Of the pairs of cases, fits dispute {listed(parts)}{most}."


def on_cluster(run: Stored, cluster: Any) -> Iterator[tuple[str, str]]:
    """A line for its card."""
    table = sensitivity(run)
    own = None if table is None else table[table["cluster"] == cluster].dropna(subset="survives")
    if own is None or own.empty:
        return
    lost = _lost(own)
    but = f", but not {_choices(lost['choice'])}" if len(lost) else ""
    yield "Choices", f"survives {len(own) - len(lost)} of {len(own)}{but}"


def grid(table: pd.DataFrame) -> Grid:
    """A row for each choice, the gravest first. With many clusters, only those that it breaks."""
    worst = table.groupby("choice", sort=False)["jaccard"].min().sort_values(kind="stable")
    by_choice = {name: table[table["choice"] == name] for name in worst.index}
    columns = {"choice": list(by_choice)}
    clusters = table["cluster"].unique()
    if len(clusters) > MOST_COLUMNS:
        lost = (_lost(own).itertuples() for own in by_choice.values())
        columns[_LOST] = [", ".join(f"{r.cluster} ({_cell(r)})" for r in own) for own in lost]
    for at, cluster in enumerate(clusters if len(clusters) <= MOST_COLUMNS else ()):
        columns[f"cluster {cluster}"] = [_cell(own.iloc[at]) for own in by_choice.values()]
    indices = {
        f"cluster {cluster}": [floored(own["jaccard"].iloc[at]) for own in by_choice.values()]
        for at, cluster in enumerate(clusters)
    }
    fates = [
        "; ".join(f"{r.cluster} {_fate(r)}" for r in _lost(own).itertuples())
        for own in by_choice.values()
    ]
    saved = Grid({"choice": list(by_choice)} | indices | {_LOST: fates}, words=["choice", _LOST])
    return Grid(columns, words=list(columns), wraps=_LOST, name="choices", saved=saved)


def _cell(row: Any) -> str:
    index = floored(row.jaccard)
    if pd.isna(row.survives) or reaches(row.jaccard, RECOVERED):
        return index
    if row.survives:
        return f"{index} in its band"
    return f"{index} {_fate(row)}"


def _fate(row: Any) -> str:
    return _FATES[row.fate].format(row.partner)


def _on_features(run: Stored, table: pd.DataFrame) -> list[str]:
    omissions = {each.name for each in tried_in(run) if each.left_out and not each.asked}
    own = table[table["choice"].isin(omissions)].dropna(subset="survives")
    if own.empty:
        return []
    lost = _lost(own)
    is_blocked = any(len(each.left_out) > 1 and not each.asked for each in tried_in(run))
    if lost.empty:
        what = "block that was left out" if is_blocked else "one feature"
        return [f"No cluster depends on any {what}."]
    said = []
    for choice in lost["choice"].unique():
        names = own["cluster"][(own["choice"] == choice) & ~own["survives"]]
        verb = "depends" if len(names) == 1 else "depend"
        said.append(f"{named(names, capital=True)} {verb} on {choice.removeprefix('without ')}.")
    return [" ".join(said)]


def section(run: Stored) -> Section:
    """All of it, for `jostle sensitivity`, the full verdict and the report."""
    table = sensitivity(run)
    if table is None:
        return Section("")
    failed = [each.name for each in tried_in(run) if each.message and each.name]
    items: list[str | Grid] = [on_one_scale(run), *_on_features(run, table)]
    if len(table):
        items += [grid(table), _READING]
    if failed:
        items.append(f"{count(len(failed), 'choice')} could not be fitted: {_choices(failed, 8)}.")
    return Section("Your choices", [each for each in items if each])
