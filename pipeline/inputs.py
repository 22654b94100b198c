"""The checked inputs of a run, and their place in the store."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from jostle.errors import InputError
from jostle.pipeline.columns import Cases, Given, given_reference, sampling_frame, scheme_columns
from jostle.storage.cube import COMMON, ORIGINAL, set_group
from jostle.storage.provenance import fingerprint
from jostle.storage.store import Store
from jostle.storage.table import Table, as_table
from jostle.tasks.arrays import Array, Floats
from jostle.tasks.resampling import Frame, Resampling


@dataclass(frozen=True)
class Inputs:
    """The table first, then the added evaluation sets, aligned with it."""

    tables: Mapping[str, Table]
    frame: Frame
    given: Given | None

    @property
    def table(self) -> Table:
        return self.tables[ORIGINAL]

    @property
    def cases(self) -> Cases:
        return Cases(self.table.ids, self.table)

    def sets(self) -> dict[str, tuple[Array, Floats]]:
        """The ids and values of every evaluation set. The common set comes last."""
        sets = {name: (table.ids, table.values) for name, table in self.tables.items()}
        if (common := self.frame.common) is not None:
            sets[COMMON] = self.table.ids[common], self.table.values[common]
        return sets

    def fingerprints(self) -> dict[str, str]:
        """One for each part, so that a refusal can say which part differs."""
        parts: dict[str, Any] = {"the choice of features": self.table.features}
        for name, table in self.tables.items():
            whose = "the table" if name == ORIGINAL else f"the evaluation set {name}"
            parts |= {f"the ids of {whose}": table.ids, f"the values of {whose}": table.values}
        parts |= {f"the {name}": values for name, values in self._frame_arrays().items()}
        if self.given is not None:
            parts["the reference labels"] = [fingerprint(self.given.labels), self.given.names]
        return {name: fingerprint(part) for name, part in parts.items()}

    def save(self, store: Store) -> None:
        store.put("fits", {"case": self.table.ids})
        store.put("inputs", self._frame_arrays())
        for name, (ids, values) in self.sets().items():
            store.put(
                set_group(name), {"case": ids, "feature": self.table.features, "values": values}
            )

    def _frame_arrays(self) -> dict[str, Array]:
        arrays = {field.name: getattr(self.frame, field.name) for field in fields(Frame)}
        return {name: values for name, values in arrays.items() if values is not None}


def load_frame(store: Store) -> Frame:
    arrays = {name: store.read("inputs", name) for name in store.names("inputs")}
    if "common" in arrays:
        arrays["common"] = arrays["common"].astype(bool)
    return Frame(**arrays)


def gather_inputs(
    data: Any,
    evaluate: Mapping[str, Any] | None,
    reference: Any,
    scheme: Resampling,
    seed: int,
    other_roles: Mapping[str, Any],
) -> Inputs:
    """Check everything that the user gave. Columns with a role are not features unasked."""
    roles = {**other_roles, "reference": reference}
    named = {column: role for role, column in roles.items() if isinstance(column, str)}
    table = as_table(data)._reserve(named | scheme_columns(scheme))
    if len(table.values) < 2:
        raise InputError(f"There is only one case in {table.source}; give a row for each case.")
    if evaluate is not None and not isinstance(evaluate, Mapping):
        raise InputError('evaluate must map names to tables, as in {"holdout": table}.')
    tables = {ORIGINAL: table}
    for name, added in (evaluate or {}).items():
        _check_set_name(name, [*tables, COMMON])
        try:
            tables[name] = as_table(added)._align(table)
            np.shape(tables[name].values)  # Reading the values is what checks them.
        except InputError as error:
            raise InputError(f"In the evaluation set {name!r}: {error}") from None
    cases = Cases(table.ids, table)
    given = None if reference is None else given_reference(cases, reference)
    return Inputs(tables, sampling_frame(cases, table, scheme, seed), given)


def _check_set_name(name: object, taken: list[str]) -> None:
    """The name becomes a folder, perhaps on a file system that ignores letter case."""
    if not isinstance(name, str) or not re.fullmatch(r"[^\W_][\w-]{0,63}", name):
        raise InputError(
            f"An evaluation set cannot be named {name!r}; use up to 64 letters, digits, - and _."
        )
    if name.casefold() in map(str.casefold, taken):
        raise InputError(f"The name {name!r} is taken; call the evaluation set something else.")
