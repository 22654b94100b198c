"""Cluster labels that another program made, from a wide or a long table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jostle.errors import InputError
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.levels import Levels
from jostle.storage.wording import some


class Imported(NamedTuple):
    ids: NDArray[Any]
    reference: "pd.Series[Any]"  # Missing for noise.
    labels: NDArray[np.float64]  # (sample, start, case): -1 for noise, and NaN for no label.
    draws: NDArray[np.int64] | None


def from_wide(table: Cohort, reference: str, starts: int, noise: str) -> Imported:
    """A row for each case. Every other column is a fit, with a sample's starts side by side."""
    reference = table.content.require(reference)
    spared = {reference, *table.naming.columns, *table.roles}
    fits = [name for name in table.content.names if name not in spared]
    if not fits or len(fits) % starts:
        raise InputError(
            f"{table.source} has {len(fits):,} columns of fits, which do not make samples of "
            f"{starts:,}; check --starts and --exclude."
        )
    labels = np.array([_codes(table, name, noise) for name in fits])
    for name, own in zip(fits, labels, strict=True):
        if len(own) > 9 and len(np.unique(own)) == len(own) and not np.isnan(own).any():
            raise InputError(
                f"{name!r} has another value for every case; name it in --id or --exclude."
            )
    shape = -1, starts, len(table)
    return Imported(table.ids, _reference(table, reference, noise), labels.reshape(shape), None)


def from_long(
    table: Cohort, case: str, reference: str, roles: Sequence[str], noise: str
) -> Imported:
    """A row for each case in each fit, or for each draw. `roles` names label, sample and start."""
    keys = {name: table.column(name) for name in (case, *roles[1:])}
    for name in (name for name, column in keys.items() if column.isna().any()):
        raise InputError(f"{name!r} is missing in some rows of {table.source}; fill it in.")
    (cases, ids), (samples, _), *more = (pd.factorize(each) for each in keys.values())
    starts, codes = more[0][0] if more else np.zeros_like(cases), _codes(table, roles[0], noise)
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
    return Imported(np.array(ids.tolist()), known.iloc[first], labels, times.max(axis=1))


def _codes(table: Cohort, name: str, noise: str) -> NDArray[np.float64]:
    column = table.content[table.content.require(name)]
    codes = (levels := Levels.seen(column)).codes(column)
    return (
        np.where(codes == levels.names.index(noise), -1, codes) if noise in levels.names else codes
    )


def _reference(table: Cohort, name: str, noise: str) -> "pd.Series[Any]":
    column = table.column(name).astype(object)
    return column.mask(_codes(table, name, noise) == -1, -1)
