"""A paper's first table: each column's values by cluster, and how far the refits move them."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from jostle.errors import InputError
from jostle.pipeline.results.aligned import headline_fits
from jostle.pipeline.results.circular import as_numbers, made_the_clusters
from jostle.pipeline.results.contrasts import difference
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.tasks.arrays import Floats, Ints, known_quantiles, ratio
from jostle.tasks.statistics.marks import BAND
from jostle.tasks.statistics.significance import association_among_subjects

MOST_FITS = 200
FEW_VALUES = 3
"""A column of whole numbers with at most so many values is counted as categories."""
FEWEST_EXPECTED = 5
_TIMES = {"time", "futime", "survival", "surv", "followup", "follow", "os", "pfs", "dfs", "rfs"}
_EVENTS = {"status", "fustat", "event", "death", "dead", "died", "censor", "censored", "cens"}


def describe(
    run: Stored, columns: Mapping[str, Any], sources: Collection[str] = ()
) -> pd.DataFrame:
    stored = run.evaluation(ORIGINAL)
    if not len(stored.clusters):
        raise InputError("The reference has no cluster to describe: every case is noise.")
    fits = (each.aligned(stored) for each in islice(headline_fits(run), MOST_FITS))
    size = len(stored.clusters)
    places = stored.places(stored["reference"])
    partitions = _stack(places, fits, size)
    parts = []
    design = run.root.design
    subjects = run.store.read("inputs", "groups") if design.groups else None
    circular = made_the_clusters(run, columns, sources)
    for name, column in columns.items():
        made = name in circular
        codes = as_numbers(column)
        levels = levels_of(column)
        p = np.nan
        if not (made or event_for(run, name)):
            p = _p_value(codes, places, subjects, bool(levels))
        for level, values in _variables(codes, levels):
            own = _summary(values, partitions, size, level is not None)
            about = {
                "variable": name,
                "level": level,
                "cluster": stored.clusters,
                "clustered_on": made,
            }
            parts.append(pd.DataFrame(about | own | {"p_value": p}))
    table = pd.concat(parts, ignore_index=True).astype({"level": "string", "count": "Int64"})
    strongest = (
        table["difference"].abs().groupby([table["cluster"], table["variable"]]).transform("max")
    )
    return table.assign(
        rank=strongest.groupby(table["cluster"]).rank("dense", ascending=False).astype("Int64")
    )


def _stack(places: Ints, fits: Iterator[Ints], size: int) -> Ints:
    """(partition, case), with the reference first, and `size` for a case in no cluster of it."""
    kind = np.min_scalar_type(size)
    return np.array([np.where((e < 0) | (e > size), size, e).astype(kind) for e in (places, *fits)])


def levels_of(column: Any) -> dict[float, str]:
    """The name of each code or value. Empty for a column of amounts."""
    if isinstance(column, pd.Categorical):
        return dict(enumerate(map(str, column.categories)))
    values = as_numbers(column)
    distinct = np.unique(values[~np.isnan(values)])
    few = len(distinct) <= FEW_VALUES and (distinct % 1 == 0).all()
    return {value: f"{value:.0f}" for value in distinct} if few else {}


def event_for(run: Stored, name: str) -> str | None:
    """If the column is named like a time to an event, the one that is named like the event.

    Such times are censored, so their medians and ranks mislead.
    """

    def words(title: str) -> set[str]:
        return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower()))

    if name in run.root.design.features or not words(name) & _TIMES or words(name) & _EVENTS:
        return None
    events = [other for other in run.root.design.left_out if words(other) & _EVENTS]
    return max(events, key=lambda other: len(words(other) & words(name)), default=None)


def _variables(codes: Floats, levels: Mapping[float, str]) -> Iterator[tuple[str | None, Floats]]:
    """A level's name and its 0 or 1, or no name and the numbers."""
    if not levels:
        yield None, codes
    for code, level in levels.items():
        yield level, np.where(np.isnan(codes), np.nan, codes == code)


def _summary(values: Floats, partitions: Ints, size: int, is_level: bool) -> dict[str, Any]:
    order = np.argsort(values)[: int((~np.isnan(values)).sum())]
    ranked = values[order]
    centred = values[order] - (values[order].mean() if len(order) else 0)
    centres = []
    differences = []
    quartiles = np.full((size, 3), np.nan)
    for at, labels in enumerate(partitions[:, order]):
        n = np.bincount(labels, minlength=size + 1)
        total, squares = (np.bincount(labels, centred**power, size + 1) for power in (1, 2))
        differences.append(difference(n, total, squares, is_level)[:size])
        if is_level:
            centres.append(ratio(np.bincount(labels, ranked, size + 1), n)[:size])
            continue
        own = _quartiles(ranked[np.argsort(labels, kind="stable")], n[:size])
        centres.append(own[:, 1])
        quartiles = quartiles if at else own
    cases = np.bincount(partitions[0, order], minlength=size + 1)[:size]
    finite = known_quantiles(np.clip(differences[1:], -1e300, 1e300), BAND)
    bands = [
        known_quantiles(np.array(centres[1:]), BAND),
        np.where(np.abs(finite) > 1e100, np.copysign(np.inf, finite), finite),
    ]
    return {
        "cases": cases,
        "missing": np.bincount(partitions[0], minlength=size + 1)[:size] - cases,
        "count": (centres[0] * cases).round() if is_level else np.nan,
        "share": centres[0] if is_level else np.nan,
        **dict(zip(("q1", "median", "q3"), quartiles.T, strict=True)),
        **dict(zip(("band_low", "band_high"), bands[0].T, strict=True)),
        "difference": differences[0],
        **dict(zip(("difference_low", "difference_high"), bands[1].T, strict=True)),
    }


def _quartiles(ranked: Floats, sizes: Ints) -> Floats:
    """(cluster, 3), from values that are sorted by cluster and then by size."""
    at = (sizes.cumsum() - sizes)[:, None] + (sizes[:, None] - 1) * np.array([0.25, 0.5, 0.75])
    known = np.interp(at, np.arange(len(ranked)), ranked) if len(ranked) else at
    return np.where(sizes[:, None] > 0, known, np.nan)


def _p_value(values: Floats, places: Ints, subjects: Ints | None, counted: bool) -> float:
    """Pearson's chi-squared test, by permutation for small counts; or Kruskal and Wallis's."""
    known = ~np.isnan(values) & (places >= 0)
    values = values[known]
    places = places[known]
    if len(np.unique(places)) < 2 or len(np.unique(values)) < 2:
        return np.nan
    if subjects is not None:
        return association_among_subjects(values, places, subjects[known], counted)
    if not counted:
        return float(stats.kruskal(*(values[places == k] for k in np.unique(places))).pvalue)
    table = stats.contingency.crosstab(places, values).count
    test = stats.chi2_contingency(table, correction=False)
    if test.expected_freq.min() >= FEWEST_EXPECTED:
        return float(test.pvalue)
    drawn = stats.random_table(table.sum(axis=1), table.sum(axis=0), seed=0).rvs(9_999)
    chance = ((drawn - test.expected_freq) ** 2 / test.expected_freq).sum(axis=(1, 2))
    return float((1 + (chance >= test.statistic - 1e-9).sum()) / 10_000)
