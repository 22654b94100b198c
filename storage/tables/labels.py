"""Cluster labels that another program made, from a wide or a long table."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jostle.errors import InputError
from jostle.storage.tables.cohort import Cohort, make_cohort
from jostle.storage.tables.levels import Levels
from jostle.storage.tables.options import OPTIONS, Reading
from jostle.storage.tables.reading import _content
from jostle.storage.wording import some

_FEW_LABELS = 10  # So few values could be the names of clusters, even if they are 1.1 and 1.2.


class Imported(NamedTuple):
    ids: NDArray[Any]
    reference: "pd.Series[Any]"  # Missing for noise.
    labels: NDArray[np.float64]  # (sample, start, case): -1 for noise, and NaN for no label.
    draws: NDArray[np.int64] | None
    left_out: dict[str, str]  # Column -> why it is no fit.


class _Candidate(NamedTuple):
    """What a column shows of being a fit.

    How well it agrees with the reference is no part of that: to drop the fits that disagree
    would make any clusters look stable.
    """

    stem: str  # Its name without numbers, which X1 and X2 share.
    labels: frozenset[str]  # Noise aside.
    complete: bool
    text: bool
    fractions: bool


def from_wide(table: Cohort, reference: str, starts: int, noise: str) -> Imported:
    """A row for each case and a column for each fit, with a sample's starts side by side."""
    reference = table.content.require(reference)
    spared = {reference, table.content.index, *table.naming.columns, *table.roles}
    names = [name for name in table.content.names if name not in spared]
    left_out = _other_columns(table, names, reference, noise)
    fits = [name for name in names if name not in left_out]
    if not fits or len(fits) % starts:
        aside = f" (not counting {some(left_out, 6, repr)})" if left_out else ""
        raise InputError(
            f"{table.source} has {len(fits):,} columns of fits{aside}, which do not make samples "
            f"of {starts:,}; check --starts and --exclude."
        )
    labels = np.array([_codes(table, name, noise) for name in fits]).reshape(-1, starts, len(table))
    return Imported(table.ids, _reference(table, reference, noise), labels, None, left_out)


def _other_columns(table: Cohort, names: list[str], reference: str, noise: str) -> dict[str, str]:
    """The columns that cannot be fits, each with its reason. Any that is in doubt is an error."""
    known = _candidate(table, reference, noise)
    columns = {name: _candidate(table, name, noise) for name in names}
    left_out = {}
    for name, column in columns.items():
        if column.fractions and not known.fractions and len(column.labels) > _FEW_LABELS:
            left_out[name] = "measurements"
        elif len(column.labels) == len(table) >= _FEW_LABELS:
            raise InputError(
                f"{name!r} has another value for every case; name it in --id or --exclude."
            )
    columns = {name: column for name, column in columns.items() if name not in left_out}
    if not columns:
        return left_out
    series = _series(columns)
    # Each sign alone could be a quirk of one fit, so only all three together settle it.
    if series and not any(column.complete for column in series):
        used = known.labels.union(*(column.labels for column in series))
        for name, column in columns.items():
            if column.stem != series[0].stem and column.complete and used.isdisjoint(column.labels):
                left_out[name] = "unlike the fits in name, values and cases covered"
    columns = {name: column for name, column in columns.items() if name not in left_out}
    doubts = _doubts(columns, series, known)
    if doubts:
        listing = some((f"{name!r} {why}" for name, why in doubts.items()), 6)
        raise InputError(
            f"Not every column of {table.source} looks like a fit: {listing}. Name those that are "
            "no fits in --exclude. If they are fits, name all fits alike, as in fit1, fit2, and "
            "number the clusters of each from 1."
        )
    return left_out


def _candidate(table: Cohort, name: str, noise: str) -> _Candidate:
    column = table.content[name]
    return _Candidate(
        stem=re.sub(r"[\d\W_]+", "", name),
        labels=frozenset(Levels.seen(column).names) - {noise},
        complete=not column.as_given().isna().any(),
        text=bool(len(column.words)),
        fractions=bool((column.numbers[np.isfinite(column.numbers)] % 1).any()),
    )


def _series(columns: Mapping[str, _Candidate]) -> list[_Candidate]:
    """The columns whose names differ only in numbers, if they are at least half of all."""
    stem, size = Counter(column.stem for column in columns.values()).most_common(1)[0]
    if size < 2 or 2 * size < len(columns):
        return []
    return [column for column in columns.values() if column.stem == stem]


def _doubts(
    columns: Mapping[str, _Candidate], series: list[_Candidate], reference: _Candidate
) -> dict[str, str]:
    """How each column that may be no fit stands out from the others."""
    # A fit that failed has no labels, and says nothing of what the others look like.
    peers = [column for column in series or columns.values() if column.labels]
    if not peers:
        return {}
    uses = Counter(label for column in peers for label in column.labels)
    usual = reference.labels | {label for label, times in uses.items() if 2 * times > len(peers)}
    typical_size = np.median([len(column.labels) for column in peers])
    mostly_text = 2 * sum(column.text for column in peers) > len(peers)
    mostly_partial = 2 * sum(column.complete for column in peers) < len(peers)
    stems = Counter(column.stem for column in columns.values())
    doubts = {}
    for name, column in columns.items():
        foreign = bool(column.labels) and usual.isdisjoint(column.labels)
        many = len(column.labels) > max(_FEW_LABELS, 3 * typical_size)
        covers_more = column.complete and mostly_partial
        if series and column.stem == series[0].stem:
            # A refit may shatter, or name its clusters after its own medoids.
            if foreign and (many or covers_more or column.text != mostly_text):
                doubts[name] = "has other values than the rest"
        elif foreign or many or (column.fractions and not reference.fractions):
            doubts[name] = "has other values than the rest"
        elif covers_more:
            doubts[name] = "covers every case, unlike the rest"
        elif series and (stems[column.stem] == 1 or not _like_some(column, series)):
            doubts[name] = "is not named like the rest"
    return doubts


def _like_some(column: _Candidate, series: list[_Candidate]) -> bool:
    """Whether a column of a second series, such as another start, matches one of the first."""
    return not column.labels or any(
        column.labels <= other.labels and column.complete == other.complete for other in series
    )


def read_long(location: str, options: Mapping[str, Any]) -> Cohort:
    """A table whose rows are not cases, so that a saved index may repeat, as after `pd.concat`."""
    reading = Reading(**{name: options[name] for name in OPTIONS})
    content, exclude = _content(location, reading, None, options["exclude"])
    return make_cohort(replace(content, index=None), None, None, exclude)


def from_long(
    table: Cohort, case: str, reference: str, roles: Sequence[str], noise: str
) -> Imported:
    """A row for each case in each fit, or for each draw. `roles` names label, sample and start."""
    keys = {name: table.column(name) for name in (case, *roles[1:])}
    for name in (name for name, column in keys.items() if column.isna().any()):
        raise InputError(f"{name!r} is missing in some rows of {table.source}; fill it in.")
    (cases, ids), (samples, _), *more = (pd.factorize(each) for each in keys.values())
    starts = _starts_within(samples, more[0][0]) if more else np.zeros_like(cases)
    codes = _codes(table, roles[0], noise)
    labels = np.full((samples.max() + 1, starts.max() + 1, len(ids)), np.nan)
    labels[samples, starts, cases] = codes
    known = _reference(table, reference, noise)
    for what, astray in (
        ("label in one fit", ~np.isclose(labels[samples, starts, cases], codes, equal_nan=True)),
        ("reference label", known.groupby(cases).transform("nunique", dropna=False) > 1),
    ):
        if astray.any():
            raise InputError(
                f"Some cases have more than one {what} ({some(ids[np.unique(cases[astray])], 3)}); "
                "check the columns that --long and --reference name."
            )
    times = np.zeros(labels.shape, dtype=np.int64)
    np.add.at(times, (samples, starts, cases), ~np.isnan(codes))
    first = np.unique(cases, return_index=True)[1]
    return Imported(np.array(ids.tolist()), known.iloc[first], labels, times.max(axis=1), {})


def _starts_within(samples: NDArray[np.intp], starts: NDArray[np.intp]) -> NDArray[np.intp]:
    """Number each sample's starts from 0, since a seed or a run number differs between samples."""
    ranks = pd.Series(starts).groupby(samples).rank(method="dense").to_numpy(np.intp) - 1
    # Where the samples share their starts, one that is absent keeps its place as a failed fit.
    return starts if ranks.max() == starts.max() else ranks


def _codes(table: Cohort, name: str, noise: str) -> NDArray[np.float64]:
    column = table.content[table.content.require(name)]
    levels = Levels.seen(column)
    codes = levels.codes(column)
    return (
        np.where(codes == levels.names.index(noise), -1, codes) if noise in levels.names else codes
    )


def _reference(table: Cohort, name: str, noise: str) -> "pd.Series[Any]":
    column = table.column(name).astype(object)
    return column.mask(_codes(table, name, noise) == -1, -1)
