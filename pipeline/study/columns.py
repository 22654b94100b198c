"""Turn what the user knows of each case, besides its features, into checked codes."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from jostle.errors import InputError
from jostle.storage.limits import check_shape
from jostle.storage.tables.cohort import Cohort
from jostle.storage.wording import plural, some
from jostle.tasks.arrays import NOISE, Array, Floats, Ints, Labels, Mask
from jostle.tasks.sampling.perturbation import MeasurementError
from jostle.tasks.sampling.resampling import CaseResampling, Frame, Resampling
from jostle.tasks.seeds import Purpose, generator

MAX_CLUSTERS = 5_000


@dataclass(frozen=True)
class Cases:
    """The cases of the input, with their table if they came with one."""

    ids: Array
    table: Cohort | None = None
    whole: Cohort | None = None
    """The table as the user gave it, if cases were dropped from it for missing values."""

    @classmethod
    def of(cls, table: Cohort, whole: Cohort) -> "Cases":
        return cls(table.ids, table, None if table is whole else whole)

    def kept(self, values: Any) -> Any:
        """The cases' part of something that has an entry for each row that the user gave."""
        rows = None if self.table is None else self.table.kept
        return values if rows is None else values.take(rows, axis=0)

    def column(self, given: Any, role: str) -> "pd.Series[Any]":
        """A column by name, or one value for each case in the table's order."""
        if isinstance(given, str) and self.table is not None:
            return self.table.column(given)
        rows = len(self.ids if self.whole is None else self.whole)
        if np.ndim(given) != 1 or len(given) != rows:
            name = "a column's name, or " if self.table is not None else ""
            raise InputError(
                f"The {role} must be {name}one value for each of the {rows:,} cases"
                f"{'' if self.whole is None else ', dropped ones too'}, not something of "
                f"shape {np.shape(given)}."
            )
        self._check_order(
            given.index if isinstance(given, pd.Series) else getattr(given, "ids", None), role
        )
        column: pd.Series[Any] = self.kept(pd.Series(given, name=role))
        return column.reset_index(drop=True)

    def _check_order(self, index: "pd.Index[Any] | None", role: str) -> None:
        """By index or by position? Where the two differ, either could be what was meant."""
        if index is None or self.table is None or self.table.id_column is None:
            return
        theirs = index.astype(str)
        ours = pd.Index((self.whole or self.table).ids.astype(str))
        if theirs.isin(ours).all() and not (theirs == ours).all():
            raise InputError(
                f"The index of the {role} has the table's ids in another order; put it in the "
                "table's order with .loc[ids], or use .to_numpy() if it already is."
            )

    def complete_column(self, given: Any, role: str) -> "pd.Series[Any]":
        column = self.column(given, role)
        if column.isna().any():
            raise InputError(
                f"The {role} must be known for every case, but {column.name!r} is missing for "
                f"{self.some(column.isna().to_numpy())}; fill it in or remove those rows."
            )
        return column

    def some(self, marked: Mask) -> str:
        """The first few marked cases, by id."""
        ids = self.ids[marked]
        return f"{plural(len(ids), 'case')} {some(ids, 3)}"

    def positions(self, ids: Any, role: str) -> Ints:
        """Where the cases with these ids are. An id may be given as its text."""
        wanted = [str(each) for each in ids]
        places = pd.Index(self.ids.astype(str)).get_indexer(pd.Index(wanted))
        if (places < 0).any():
            absent = wanted[int(np.argmin(places))]
            if self.whole is not None and absent in self.whole.ids.astype(str):
                raise InputError(
                    f"Case {absent} was dropped for missing values; take it out of the {role}."
                )
            raise InputError(
                f"There is no case {absent!r} for the {role}; give ids "
                f"like {str(self.ids[0])!r}, as in the id column."
            )
        return np.asarray(places)


def categories(column: "pd.Series[Any]") -> tuple[Ints, list[str]]:
    """Codes, -1 where missing, and their names in sorted order."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    codes, names = pd.factorize(column, sort=True)
    return codes, [str(name) for name in names]


@dataclass(frozen=True)
class Given:
    """The user's own reference. Text labels are numbered, and `names` holds their text."""

    labels: Labels
    names: list[str] | None
    missing: int

    @property
    def warning(self) -> str:
        return f"Cases without a reference label count as noise: {self.missing:,}."


def given_reference(cases: Cases, reference: Any) -> Given:
    column = cases.column(reference, "reference")
    codes, names = categories(column)
    numbers = [_label_number(name) for name in names]
    if None not in numbers and len(set(numbers)) == len(numbers):
        labels = np.array([*numbers, NOISE])[codes]
        text = None
    else:
        text = [name for name, number in zip(names, numbers, strict=True) if number != NOISE]
        place = {name: number for number, name in enumerate(text)}
        labels = np.array([*(place.get(name, NOISE) for name in names), NOISE])[codes]
    check_cluster_count(len(names), f"The reference {column.name!r}")
    return Given(labels.astype(np.int32), text, int((codes < 0).sum()))


def _label_number(name: str) -> int | None:
    """The label as a number that the store can hold, if it is written as one."""
    digits = name.removesuffix(".0")
    if digits == "-1" or (digits.isascii() and digits.isdigit() and digits == str(int(digits))):
        return int(digits) if int(digits) < 2**31 else None
    return None


def check_cluster_count(clusters: int, whose: str) -> None:
    if clusters > MAX_CLUSTERS:
        raise InputError(
            f"{whose} has {clusters:,} clusters, and jostle compares at most {MAX_CLUSTERS:,}; "
            "study a coarser clustering."
        )


def scheme_columns(scheme: Resampling) -> dict[str, str]:
    """Each column that the scheme names, and its role."""
    if isinstance(scheme, MeasurementError) and hasattr(scheme.errors, "values"):
        named = dict(scheme.errors).values()
        return {column: "measurement errors" for column in named if isinstance(column, str)}
    roles = {role: getattr(scheme, role, None) for role in ("strata", "groups", "common")}
    return {column: role for role, column in roles.items() if isinstance(column, str)}


def sampling_frame(cases: Cases, table: Cohort, scheme: Resampling, seed: int) -> Frame:
    """What the scheme needs to know of each case."""
    if isinstance(scheme, MeasurementError):
        check_shape(table.source, len(table), len(table.features))
        return Frame(errors=_errors(cases, table, scheme.errors))
    if not isinstance(scheme, CaseResampling):
        return Frame()
    strata, groups = (
        None if given is None else pd.factorize(cases.complete_column(given, role))[0]
        for given, role in ((scheme.strata, "strata"), (scheme.groups, "groups"))
    )
    units = np.arange(len(cases.ids)) if groups is None else groups
    common = None if scheme.common is None else _common(cases, scheme.common, units, seed)
    for values, where in ((strata, "one stratum"), (common, "or wholly outside the common set")):
        if values is not None and (astray := _varies_within(units, values)).any():
            raise InputError(
                f"A group is drawn whole, so it must lie wholly in {where}; that of "
                f"{cases.some(astray)} does not."
            )
    frame = Frame(strata, groups, common)
    if not scheme._varies(frame, len(units)):
        raise InputError(
            f"Every sample would be the same, since there are too few "
            f"{'cases' if groups is None else 'groups'} to choose from; use coarser strata, finer "
            "groups, or a smaller fraction or common set."
        )
    return frame


def _varies_within(units: Ints, values: Array) -> Mask:
    one = np.empty(units.max() + 1, dtype=values.dtype)
    one[units] = values
    return np.asarray(one[units] != values)


def _common(cases: Cases, given: Any, units: Ints, seed: int) -> Mask:
    if isinstance(given, Real):
        count = int(units.max()) + 1
        chosen = generator(seed, Purpose.COMMON_SET).permutation(count) < round(
            float(given) * count
        )
        common = chosen[units]
    else:
        column = cases.complete_column(given, "common set")
        if not column.isin([True, False, 0, 1]).all():
            raise InputError(f"The common set {column.name!r} must be true or false, or 1 or 0.")
        common = column.to_numpy(dtype=bool)
    if common.sum() < 2:
        raise InputError("The common set has fewer than two cases; make it larger.")
    return np.asarray(common)


def _errors(cases: Cases, table: Cohort, given: Any) -> Floats:
    errors = np.zeros((len(table), len(table.features)))
    try:
        if hasattr(given, "keys"):
            for feature, source in dict(given).items():
                column = source if isinstance(source, Real) else cases.column(source, "errors")
                errors[:, _feature_place(table, feature)] = pd.Series(column).astype(float)
        else:
            shape = len(cases.whole or table), len(table.features)
            errors[:] = cases.kept(np.broadcast_to(np.asarray(given, dtype=np.float64), shape))
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(
            f"Measurement errors must be numbers, one for each cell or feature ({error})."
        ) from None
    errors[table.missing] = 0  # What was not measured has no error either.
    bad = ~(np.isfinite(errors) & (errors >= 0))
    if bad.any():
        place = int(bad.any(axis=0).argmax())
        raise InputError(
            f"The errors of {table.features[place]!r} are missing, infinite or negative for "
            f"{cases.some(bad[:, place])}; correct them or remove those rows."
        )
    if not errors.any():
        raise InputError("Every measurement error is 0, so every sample would be the same.")
    return errors


def _feature_place(table: Cohort, feature: str) -> int:
    name = str(table.column(feature).name)
    if name not in table.features:
        raise InputError(f"{feature!r} has measurement errors but is not among the features.")
    return table.features.index(name)
