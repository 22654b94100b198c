"""The checked inputs of a run, and their place in the store."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy import sparse

from jostle.errors import InputError, one_of
from jostle.pipeline.study import columns
from jostle.pipeline.study.defaults.weights import Weights, checked_values
from jostle.pipeline.study.values import save_values
from jostle.storage.limits import check_shape
from jostle.storage.store import COMMON, ORIGINAL, Store, fingerprint, set_group
from jostle.storage.store.root import Chosen
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.conventions import conformed, value_labels
from jostle.storage.tables.levels import Levels
from jostle.storage.tables.reading import as_cohort
from jostle.tasks.arrays import Array, Values, is_dense
from jostle.tasks.sampling.resampling import Frame, Resampling

FEATURES = "the choice of features"
LABELS = "the reference labels"


@dataclass(frozen=True)
class Inputs:
    """The table first, then the added evaluation sets, aligned with it."""

    tables: Mapping[str, Cohort]
    values: Mapping[str, Values]  # All dense or all sparse.
    whole: Mapping[str, Cohort]  # The tables before any case was dropped.
    missing: str | None
    frame: Frame
    given: columns.Given | None
    chosen: Chosen
    warning: str | None = None  # Of a default that the table puts in doubt.

    @property
    def table(self) -> Cohort:
        return self.tables[ORIGINAL]

    @property
    def cases(self) -> columns.Cases:
        return columns.Cases.of(self.table, self.whole[ORIGINAL])

    @property
    def levels(self) -> Mapping[str, Levels]:
        """Of the features that are codes. Each set has added its own to those before it."""
        return list(self.tables.values())[-1].levels

    @property
    def is_sparse(self) -> bool:
        return not is_dense(self.values[ORIGINAL])

    def dense(self) -> "Inputs":
        return replace(self, values=_values(self.tables, dense=True))

    def sets(self) -> dict[str, tuple[Array, Values]]:
        """The ids and values of every evaluation set. The common set comes last."""
        sets = {name: (table.ids, self.values[name]) for name, table in self.tables.items()}
        common = self.frame.common
        if common is not None:
            sets[COMMON] = self.table.ids[common], self.values[ORIGINAL][common]
        return sets

    def dropped(self) -> dict[str, Array]:
        """The ids of the rows that give no case, for the sets with any."""
        kept = {name: table.kept for name, table in self.tables.items() if table.kept is not None}
        dropped = {
            name: self.whole[name].ids[~np.isin(self.whole[name].rows, rows)]
            for name, rows in kept.items()
        }
        return {name: ids for name, ids in dropped.items() if len(ids)}

    def fingerprints(self) -> dict[str, str]:
        """One for each part, so that a refusal can say which part differs."""
        parts: dict[str, Any] = {FEATURES: self.table.features}
        dropped = self.dropped()
        for name, table in self.tables.items():
            whose = "the table" if name == ORIGINAL else f"the evaluation set {name}"
            parts |= {f"the ids of {whose}": table.ids, f"the values of {whose}": self.values[name]}
            if name in dropped:
                parts[f"the cases dropped from {whose}"] = dropped[name]
        parts |= {f"the {name}": values for name, values in self._frame_arrays().items()}
        if self.levels:
            parts["the levels"] = {n: [each.ordered, each.names] for n, each in self.levels.items()}
        if self.given is not None:
            parts[LABELS] = [fingerprint(self.given.labels), self.given.names]
        return {name: fingerprint(part) for name, part in parts.items()}

    def save(self, store: Store) -> None:
        store.save_variables("fits", {"case": self.table.ids})
        store.save_variables("inputs", self._frame_arrays())
        for name, (ids, values) in self.sets().items():
            if self.table.distances:
                store.save_variables(set_group(name), {"case": ids, "distances": values})
                continue
            store.save_variables(set_group(name), {"case": ids, "feature": self.table.features})
            save_values(store, set_group(name), values)
            if self.levels:
                store.save_variables(set_group(name), self._level_arrays())
        for name, ids in self.dropped().items():
            store.save_variables(set_group(name), {"dropped": ids})

    def _level_arrays(self) -> dict[str, Any]:
        features = enumerate(self.table.features)
        names = {at: self.levels[name].names for at, name in features if name in self.levels}
        return {
            "level": np.array([name for own in names.values() for name in own], dtype=object),
            "level_feature": np.repeat(list(names), list(map(len, names.values()))),
        }

    def _frame_arrays(self) -> dict[str, Array]:
        arrays = {field.name: getattr(self.frame, field.name) for field in fields(Frame)}
        return {name: values for name, values in arrays.items() if values is not None}


def load_frame(store: Store) -> Frame:
    arrays = {name: store.read("inputs", name) for name in store.names("inputs")}
    if "common" in arrays:
        arrays["common"] = arrays["common"].astype(bool)
    return Frame(**arrays)


def with_roles(table: Cohort, scheme: Resampling, roles: Mapping[str, Any]) -> Cohort:
    """The table, in which columns with a role are not features unasked."""
    named = {column: role for role, column in roles.items() if isinstance(column, str)}
    return table.reserve(named | columns.scheme_columns(scheme))


def gather_inputs(
    data: Cohort,
    evaluate: Mapping[str, Any] | None,
    reference: Any,
    scheme: Resampling,
    seed: int,
    missing: str | None,
    weights: Weights,
    chosen: Chosen,
) -> Inputs:
    """Check everything that the user gave."""
    if missing is not None:
        one_of("missing", missing, ("drop", "impute"))
    whole = {ORIGINAL: data}
    table = usable_cases(whole[ORIGINAL], missing, fewest=2)
    if weights.kind is not None:
        values = checked_values(columns.Cases.of(table, data), weights)
        if weights.kind == "counts":
            check_shape(table.source, int(values.sum()), len(table.features))
            table = table.repeated(values.astype(np.intp))
    if evaluate is not None and not isinstance(evaluate, Mapping):
        raise InputError('evaluate must map names to tables, as in {"holdout": table}.')
    tables = {ORIGINAL: table}
    reading = {
        **(table.content.reading or {}),
        **({"as_written": ["*"]} if chosen.by_names else {}),
    }
    for name, added in (evaluate or {}).items():
        _check_set_name(name, [*tables, COMMON])
        with about_set(name):
            like = conformed(as_cohort(added), reading, value_labels(table), table.levels)
            whole[name] = like.align(table, list(tables.values())[-1].levels)
            tables[name] = usable_cases(whole[name], missing, fewest=1)
    cases = columns.Cases.of(table, whole[ORIGINAL])
    given = None if reference is None else columns.given_reference(cases, reference)
    frame = columns.sampling_frame(cases, table, scheme, seed)
    arrays = _values(tables, is_dense(table.numbers))
    return Inputs(tables, arrays, whole, missing, frame, given, chosen)


@contextmanager
def about_set(name: str) -> Iterator[None]:
    """Make an error say which added set it is about."""
    try:
        yield
    except InputError as error:
        if name == ORIGINAL:
            raise
        raise InputError(f"In the evaluation set {name!r}: {error}") from None


def usable_cases(whole: Cohort, missing: str | None, fewest: int) -> Cohort:
    """The table, less the cases that are to be dropped."""
    table = whole.complete_cases() if missing == "drop" else whole
    if len(table) < fewest and table is not whole:
        whole.refuse_missing("dropping them leaves too few, so use --missing impute")
    table.refuse_infinite()
    if len(table) < fewest:
        raise InputError(f"There is only one case in {table.source}; give a row for each case.")
    return table


def _values(tables: Mapping[str, Cohort], dense: bool) -> dict[str, Values]:
    """A fitted step expects the kind of input that it was fitted on."""

    def convert(table: Cohort) -> Values:
        if not dense:
            return sparse.csr_matrix(table.numbers)
        check_shape(table.source, len(table), len(table.features))
        return table.numbers if is_dense(table.numbers) else table.numbers.toarray(order="C")

    return {name: convert(table) for name, table in tables.items()}


def _check_set_name(name: object, taken: list[str]) -> None:
    """The name becomes a folder, perhaps on a file system that ignores letter case."""
    if not isinstance(name, str) or not re.fullmatch(r"[^\W_][\w-]{0,63}", name):
        raise InputError(
            f"An evaluation set cannot be named {name!r}; use up to 64 letters, digits, - and _."
        )
    if name.casefold() in map(str.casefold, taken):
        raise InputError(f"The name {name!r} is taken; call the evaluation set something else.")
