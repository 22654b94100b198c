"""A comparison of two runs, in words and as JSON."""

from collections.abc import Iterator
from dataclasses import dataclass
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
from jostle.storage.store import ORIGINAL
from jostle.storage.wording import count, some

MOST_MOVED = 10
MOST_COLUMNS = 20


@dataclass(frozen=True)
class AlarmRule:
    """Without a `max_drop`, a change must go beyond the cluster's own wobble."""

    max_drop: float | None

    @property
    def calm(self) -> str:
        if self.max_drop is None:
            return "No cluster has changed beyond its own wobble in the old run."
        return (
            f"None: every cluster is kept, and no recurrence fell by more than {self.max_drop:g}."
        )


def changes(
    comparison: Changes, rule: AlarmRule | None = None, most_moved: int = MOST_MOVED
) -> list[Section]:
    sections = [
        _cases(comparison),
        _fates(comparison),
        _references(comparison),
        _moved(comparison, most_moved),
        _components(comparison),
    ]
    if rule is not None:
        sections.insert(
            0, Section("Alarms", comparison.alarms(rule.max_drop) or _calm(comparison, rule))
        )
    return sections


def _calm(comparison: Changes, rule: AlarmRule) -> list[str]:
    if comparison.beyond_refits:
        return [rule.calm, "Taken together, though, they differ more than the old run's refits do."]
    return [rule.calm]


def _names(values: Any, otherwise: str = "-") -> list[str]:
    return [otherwise if pd.isna(value) else str(value) for value in values]


def _change(table: pd.DataFrame, spec: str) -> list[str]:
    both = zip(table["change"], table["change_error"], strict=True)
    return [number(c, f"+{spec}") + ("" if pd.isna(e) else f" ({e:{spec}})") for c, e in both]


def _cases(comparison: Changes) -> Section:
    items = [("Shared", f"{comparison.overlap.to_numpy().sum():,}")]
    for word, ids in (
        ("Added", comparison.added),
        ("Removed", comparison.removed),
        ("Changed", comparison.changed),
    ):
        items.append((word, f"{len(ids):,}" + (f" ({some(ids, 4)})" if len(ids) else "")))
    if comparison.differences:
        items.append(("Caution", f"The studies differ too: {'; '.join(comparison.differences)}."))
    return Section("Cases", items + [("Caution", each) for each in doubts(comparison)])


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
    table = comparison.clusters
    score = comparison._score
    succession = comparison._succession
    heirs = [succession.heirs(place) for place in range(len(table))]
    # A cluster that has merged or dissolved is carried on by no match, even if it was given one.
    is_matched = [match - 1 in own for match, own in zip(succession.matches, heirs, strict=True)]
    matched = (
        table[["jaccard", "new_size", f"new_{score}"]]
        .astype(float)[is_matched]
        .reindex(table.index)
    )
    columns = {
        "old cluster": _names(table.index),
        "fate": list(table["fate"]),
        "new cluster": [some(comparison._new.names[own], 4) or "-" for own in heirs],
        "Jaccard": numbers(matched["jaccard"]),
        "usual": numbers(table["usual_jaccard"]),
        "size": numbers(table["size"], ","),
        "new size": numbers(matched["new_size"], ",.0f"),
        score: list(map(against_marks, table[score])),
        f"new {score}": list(map(against_marks, matched[f"new_{score}"])),
    }
    items: list[str | Grid] = [Grid(columns, words=("old cluster", "fate", "new cluster"))]
    items.append("In 95% of the old run's own refits, the Jaccard index reaches the usual value.")
    how = {
        "merged": "joins",
        "split": "is a part of",
        "shifted": "is a changed form of",
        "kept": "holds",
    }
    for name, row in comparison.new_clusters.iterrows():
        size = (
            f"{count(row['size'], 'case')}, {row['added']:,} of them added; {score} "
            f"{against_marks(row[score])}"
        )
        if row["origin"] == "new":
            items.append(f"Cluster {name} of the new run is like no old one ({size}).")
        elif row["origin"] != "kept" or len(row["parents"]) > 1:
            parents = f"the old {named(row['parents'])}"
            items.append(f"Cluster {name} of the new run {how[row['origin']]} {parents} ({size}).")
    return Section("What became of each cluster", items)


def _references(comparison: Changes) -> Section:
    table = comparison.overlap
    rows = np.ones(len(table), dtype=bool)
    kept = np.ones(table.shape[1], dtype=bool)
    rows[-1] = table.iloc[-1].any()
    kept[-1] = table.iloc[:, -1].any()
    table = table.loc[rows, kept]
    columns = {"old, new": _names(table.index)}
    columns |= {str(name): numbers(cells, ",") for name, cells in table.items()}
    grid = Grid(columns, words=("old, new",)) if table.shape[1] <= MOST_COLUMNS else _as_list(table)
    typical, high = np.quantile(comparison.refit_disagreement, [0.5, 0.95])
    verdict = "more than" if comparison.beyond_refits else "no more than"
    words = (
        f"The two references disagree on {percent(comparison.disagreement)} of the pairs of shared "
        f"cases. That is {verdict} the old run's own refits do: half of those stay within "
        f"{percent(typical)} of its reference, and 95% within {percent(high)}."
    )
    return Section("The shared cases in both references", [grid, words])


def _as_list(overlap: pd.DataFrame) -> Grid:
    """For each old cluster, only the new ones that have some of its cases."""
    cells = []
    for _, row in overlap.iterrows():
        held = row[row > 0].sort_values(ascending=False, kind="stable")
        cells.append(", ".join(f"{cases:,} in {name}" for name, cases in held.items()) or "none")
    columns = {"old cluster": _names(overlap.index), "its cases in new clusters": cells}
    return Grid(columns, words=list(columns), wraps="its cases in new clusters")


def _moved(comparison: Changes, most: int) -> Section:
    moved = comparison.moved
    if moved.empty:
        return Section("Who moved", ["Nobody."])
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
    together = f", of which {followed.sum():,} went with a part of their cluster"
    words = f"{count(len(moved), 'case')}{together if followed.any() else ''}."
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
    causes = [f"{which}, {cause}" for which, cause in _causes(comparison).items()]
    note = f"Its cause: {'; '.join(causes)}. "
    note += "Errors are Monte Carlo standard errors. A change under twice its error may be chance."
    return Section(
        "The wobble",
        [Grid(columns | {"change (error)": _change(table, ".2g")}, words=("source",)), note],
    )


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
