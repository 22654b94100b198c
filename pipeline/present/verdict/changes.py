"""A comparison of two runs, in words and as JSON."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from jostle.pipeline.present.export import records
from jostle.pipeline.present.verdict.page import (
    Grid,
    Section,
    against_marks,
    named,
    number,
    numbers,
    percent,
)
from jostle.pipeline.present.verdict.solutions import is_overlooked
from jostle.pipeline.results import tables
from jostle.pipeline.results.comparison import Changes
from jostle.pipeline.results.voided import voided
from jostle.storage.locations import without_secrets
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count, listed
from jostle.tasks.arrays import Array
from jostle.tasks.statistics.marks import BOTH, DATA, FATES, NO_WOBBLE, OPTIMISER, UNKNOWN

MOST_MOVED = 10
MOST_COLUMNS = 8
MOST_PARTS = 3
MOST_IDS = 4
_CAUSES = {
    DATA: "comes from the data",
    OPTIMISER: "comes from the optimiser",
    BOTH: "comes from both the data and the optimiser",
    UNKNOWN: "has no known cause",
    NO_WOBBLE: "is too slight to have a cause",
}


@dataclass(frozen=True)
class AlarmRule:
    """Without a `max_drop`, a change must go beyond the cluster's own wobble."""

    max_drop: float | None

    @property
    def calm(self) -> str:
        if self.max_drop is None:
            return "No cluster has changed beyond its own wobble in the old run."
        return f"Every cluster is kept, and no recurrence fell by more than {self.max_drop:g}."


def changes(
    comparison: Changes, rule: AlarmRule | None = None, most_moved: int = MOST_MOVED
) -> list[Section]:
    sections = [
        _summary(comparison),
        _fates(comparison),
        _references(comparison),
        _moved(comparison, most_moved),
        _components(comparison),
    ]
    if rule is not None:
        sections.insert(
            1, Section("Alarms", comparison.alarms(rule.max_drop) or _calm(comparison, rule))
        )
    return sections


def _calm(comparison: Changes, rule: AlarmRule) -> list[str]:
    if comparison.beyond_refits:
        return [
            f"{rule.calm} Taken together, though, they differ more than the old run's refits do; "
            "only a single cluster raises an alarm."
        ]
    return [rule.calm]


def _names(values: Any, otherwise: str = "-") -> list[str]:
    return [otherwise if pd.isna(value) else str(value) for value in values]


def _change(table: pd.DataFrame, spec: str) -> list[str]:
    both = zip(table["change"], table["change_error"], strict=True)
    return [number(c, f"+{spec}") + ("" if pd.isna(e) else f" ({e:{spec}})") for c, e in both]


def run_names(comparison: Changes) -> tuple[str, str]:
    """Their tables' files, or else what tells their stores apart; empty if nothing does."""
    runs = comparison._runs.values()
    old, new = (PurePath(run.root.design.source or "").name for run in runs)
    if old and new and old != new:
        return old, new
    if all(run.unmerged.store.location is not None for run in runs):
        paths = (reversed(PurePath(without_secrets(str(run.store))).parts) for run in runs)
        return next(((a, b) for a, b in zip(*paths, strict=False) if a != b), ("", ""))
    return "", ""


def _summary(comparison: Changes) -> Section:
    typical, high = np.quantile(comparison.refit_disagreement, [0.5, 0.95])
    change = (
        f"The two references disagree on {percent(comparison.disagreement)} of the pairs of shared "
        f"cases. That is {'more' if comparison.beyond_refits else 'no more'} than the old run's "
        f"own refits do: half of those stay within {percent(typical)} of its reference, and 95% "
        f"within {percent(high)}."
    )
    items = [
        ("Clusters", " ".join(_of_clusters(comparison))),
        ("Cases", " ".join(_of_cases(comparison))),
        ("The change", change),
        *(("Caution", each) for each in doubts(comparison)),
    ]
    if comparison.differences:
        differences = "; ".join(comparison.differences)
        words = f"The studies differ too, so the data may not be the cause: {differences}."
        items.append(("Caution", words))
    return Section("What changed", items)


def _of_clusters(comparison: Changes) -> Iterator[str]:
    old = comparison.clusters
    new = comparison.new_clusters
    names = {fate: old.index[old["fate"] == fate] for fate in FATES}
    kept = f"The new run keeps {len(names.pop('kept')):,} of {count(len(old), 'old cluster')}."
    yield kept if len(old) else "The old run has no cluster."
    yield from (f"The old {named(each)} {fate}." for fate, each in names.items() if len(each))
    fresh = new.index[new["origin"] == "new"]
    if len(fresh):
        yield f"No old cluster is much like the new {named(fresh)}."


def _of_cases(comparison: Changes) -> Iterator[str]:
    shared = count(comparison.overlap.to_numpy().sum(), "case")
    moved = len(comparison.moved)
    yield f"Of the {shared} in both runs, {f'{moved:,}' if moved else 'none'} moved."
    told = {
        "adds {}": comparison.added,
        "lacks {}": comparison.removed,
        "has other values for {}": comparison.changed,
    }
    said = [
        form.format(f"{count(len(ids), 'case')} ({_examples(ids)})")
        for form, ids in told.items()
        if len(ids)
    ]
    if said:
        yield f"The new run {listed(said)}."


def _examples(ids: Array) -> str:
    return listed(ids) if len(ids) <= MOST_IDS else f"such as {ids[0]}"


def doubts(comparison: Changes) -> Iterator[str]:
    """Where something other than the data may be what changed the clusters or their figures."""
    for which, run in comparison._runs.items():
        void = run.evaluation(ORIGINAL).clusters[voided(run)]
        if len(void):
            yield (
                f"The {which} run's verdict on {named(void)} is void, so neither its figures "
                "nor their change is a finding."
            )
        if is_overlooked(run):
            yield (
                f"The {which} run's reference is not the best solution that is known, so a "
                "change may be the optimiser's."
            )
        elif run.root.search and run.search["reached"][0] <= 1:
            yield f"Only one search reached the {which} run's best solution; a better may exist."


def _fates(comparison: Changes) -> Section:
    """A row for each new cluster that carries on an old one."""
    score = comparison._score
    succession = comparison._succession
    heirs = [succession.heirs(place).tolist() or [-1] for place in range(len(succession.fates))]
    rows = np.repeat(range(len(heirs)), list(map(len, heirs))).astype(int)
    places = np.array([heir for own in heirs for heir in own], dtype=int)
    table = comparison.clusters.iloc[rows]
    new = comparison.new_clusters.reset_index(drop=True).reindex(places)
    # A cluster that has merged or dissolved is carried on by no match, even if it was given one.
    is_matched = (places >= 0) & (succession.matches[rows] - 1 == places)
    columns = {
        "old cluster": _names(table.index),
        "fate": list(table["fate"]),
        "new cluster": _names(comparison._new.called(places + 1), "none"),
        "Jaccard": numbers(table["jaccard"].where(is_matched)),
        "usual": numbers(table["usual_jaccard"].where(is_matched)),
        "size": numbers(table["size"], ","),
        "new size": numbers(new["size"], ",.0f"),
        score: list(map(against_marks, table[score])),
        f"new {score}": list(map(against_marks, new[score])),
    }
    meaning = (
        "The Jaccard index is on the shared cases. In 95% of the old "
        "run's own refits it reaches the usual value (99% if the cluster is not stable)."
    )
    if not is_matched.all():
        meaning += " A row has neither if its two clusters are not each other's match."
    grid = Grid(columns, words=("old cluster", "fate", "new cluster"))
    said = [*_origins(comparison), *_dissolved(comparison), *_verdicts(comparison)]
    items: list[Any] = (
        [grid, meaning, *said] if len(table) else said or ["Neither run has a cluster."]
    )
    return Section("What became of each cluster", items)


def _origins(comparison: Changes) -> Iterator[str]:
    """Of each new cluster that is more than one old cluster, kept."""
    how = {
        "merged": "joins",
        "split": "is a part of",
        "shifted": "is a changed form of",
        "kept": "holds",
    }
    shared = comparison._succession.table[1:]
    for place, (name, row) in enumerate(comparison.new_clusters.iterrows(), 1):
        old = comparison._old.names
        is_parent = np.isin(old, row["parents"])
        if row["origin"] == "merged":
            is_parent |= 2 * shared[:, place] > shared.sum(axis=1)
        size = f"{count(row['size'], 'case')}, {row['added']:,} of them added"
        if row["origin"] == "new":
            score = f"{comparison._score} {against_marks(row[comparison._score])}"
            yield f"Cluster {name} of the new run is like no old one ({size}; {score})."
        elif row["origin"] != "kept" or is_parent.sum() > 1:
            parents = f"the old {named(old[is_parent])}"
            yield f"Cluster {name} of the new run {how[row['origin']]} {parents} ({size})."


def _dissolved(comparison: Changes) -> Iterator[str]:
    overlap = comparison.overlap
    for place in np.flatnonzero(comparison.clusters["fate"] == "dissolved").tolist():
        row = overlap.iloc[place]
        went = "the new run has none of its cases"
        if row.any():
            cases = count(row.sum(), "shared case")
            went = f"of its {cases}, the new run has {_first_parts(row)}"
        yield f"The old cluster {overlap.index[place]} dissolved: {went}."


def _verdicts(comparison: Changes) -> Iterator[str]:
    """The kept clusters for which the two runs' own reports have different words."""
    old = comparison._old
    succession = comparison._succession
    changed = defaultdict(list)
    for place in np.flatnonzero(np.array(succession.fates) == "kept").tolist():
        before = old.table["verdict"].iloc[place]
        after = comparison._new.table["verdict"].iloc[succession.heirs(place)[0]]
        if before != after:
            changed[before, after].append(old.names[place])
    for (before, after), names in changed.items():
        yield f'The verdict on the old {named(names)} goes from "{before}" to "{after}".'


def _references(comparison: Changes) -> Section:
    table = comparison.overlap
    rows = np.append(np.ones(len(table) - 1, dtype=bool), table.iloc[-1].any())
    title = "Where the shared cases are now"
    columns = {"old cluster": _names(table.index[rows])}
    if table.shape[1] - 1 > MOST_COLUMNS:
        cells = [", ".join(_parts(row)) or "none" for _, row in table[rows].iterrows()]
        columns["in the new run"] = cells
        return Section(title, [Grid(columns, words=list(columns), wraps="in the new run")])
    for place, name in enumerate(table.columns[:-1]):
        columns[f"in new {name}"] = numbers(table.iloc[rows, place], ",")
    if table.iloc[:, -1].any():
        columns["now noise"] = numbers(table.iloc[rows, -1], ",")
    return Section(title, [Grid(columns, words=("old cluster",))])


def _first_parts(row: "pd.Series[int]") -> str:
    parts = _parts(row)
    rest = np.sort(row.to_numpy())[:-MOST_PARTS].sum()
    return listed([*parts[:MOST_PARTS], *([f"{rest:,} elsewhere"] if rest else [])])


def _parts(row: "pd.Series[int]") -> list[str]:
    """An old cluster's row of the overlap, without its empty cells and with the largest first."""
    places = [*(f"in cluster {name}" for name in row.index[:-1]), "as noise"]
    order = np.argsort(-row.to_numpy(), kind="stable")
    return [f"{row.iloc[at]:,} {places[at]}" for at in order if row.iloc[at]]


def _moved(comparison: Changes, most: int) -> Section:
    moved = comparison.moved
    if moved.empty:
        return Section("Who moved", ["No case moved."])
    followed = comparison._followed
    order = np.lexsort((-moved["support"].fillna(-1).to_numpy(), followed))[:most]
    surest = moved.iloc[order]
    ways = moved.groupby(["cluster", "new_cluster"], dropna=False)["support"].transform("size")
    columns = {
        "case": _names(surest.index),
        "from old": _names(surest["cluster"], "noise"),
        "to new": _names(surest["new_cluster"], "noise"),
        "how": list(map(_how, followed[order], ways.iloc[order] - 1)),
        "support before": numbers(surest["support"]),
        "after": numbers(surest["new_support"]),
    }
    together = f", {followed.sum():,} of them with all or a part of their cluster"
    words = f"{count(len(moved), 'case')} moved{together if followed.any() else ''}."
    if len(moved) > most:
        words += f" Here are {most:,}: first those that left their cluster, the surest first."
    return Section("Who moved", [words, Grid(columns, words=("case", "from old", "to new", "how"))])


def _how(followed: bool, others: int) -> str:
    if followed:
        return "with its cluster"
    return f"with {count(others, 'other')}" if others else "alone"


def _causes(comparison: Changes) -> dict[str, str]:
    return {k: tables.overall(run, ORIGINAL)["cause"].item() for k, run in comparison._runs.items()}


def _components(comparison: Changes) -> Section:
    table = comparison.components
    columns = {
        "source": list(table.index),
        **{run: numbers(table[run], ".3g") for run in ("old", "new")},
    }
    old, new = (_CAUSES[cause] for cause in _causes(comparison).values())
    note = f"The old run's wobble {old}, and the new run's {new}. "
    if old == new:
        note = f"In both runs the wobble {old}. "
    note += "The table has the variance of whether two cases are together. "
    note += "Errors are Monte Carlo standard errors. A change under twice its error may be chance."
    grid = Grid(columns | {"change (error)": _change(table, ".2g")}, words=("source",))
    apart = {name: numbers(table[name], ".2g") for name in ("change", "change_error")}
    return Section("The wobble", [grid.saved_as("change (error)", apart), note])


def changes_as_json(comparison: Changes, rule: AlarmRule | None) -> dict[str, Any]:
    """Ids are text, since most JSON readers would round a long number."""
    overlap = comparison.overlap
    return {
        "alarms": None if rule is None else comparison.alarms(rule.max_drop),
        "differences": comparison.differences,
        **{
            word: list(map(str, getattr(comparison, word)))
            for word in ("added", "removed", "changed")
        },
        **{
            name: records(getattr(comparison, name).reset_index())
            for name in ("clusters", "new_clusters", "moved", "components")
        },
        "overlap": {
            "old": _names(overlap.index),
            "new": _names(overlap.columns),
            "cases": overlap.to_numpy().tolist(),
        },
        "disagreement": comparison.disagreement,
        "refit_disagreement_95": float(np.quantile(comparison.refit_disagreement, 0.95)),
        "causes": _causes(comparison),
        "cautions": list(doubts(comparison)),
        "beyond_refits": comparison.beyond_refits,
    }
