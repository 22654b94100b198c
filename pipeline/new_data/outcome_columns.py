"""The columns of an outcome model, as numbers for the run's cases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from jostle.errors import InputError
from jostle.pipeline.new_data import joining
from jostle.pipeline.results.circular import as_numbers, made_the_clusters
from jostle.pipeline.results.profiles import levels_of
from jostle.pipeline.results.stored import Stored
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.content import fold
from jostle.storage.wording import some
from jostle.tasks.arrays import Floats, Ints

_NO_AND_YES = ({"0", "1"}, {"false", "true"}, {"no", "yes"}, {"n", "y"})


@dataclass(frozen=True)
class Term:
    name: str
    values: Floats  # Amounts, or codes from 0. NaN where missing.
    levels: list[str]  # Empty for amounts.
    is_circular: bool  # Whether it made the clusters, or is a function of what did.

    def checked(self) -> "Term":
        if self.is_circular:
            raise InputError(
                f"{self.name!r} made the clusters, or is a function of the features that did, so "
                "it is bound to differ between them; describe gives its values."
            )
        return self

    def as_time(self) -> "Term":
        if self.levels or (self.values < 0).any():
            raise InputError(
                f"The time {self.name!r} must be a number of 0 or more, with many values."
            )
        return self

    def as_event(self) -> "Term":
        """With 1 for the event."""
        words = [fold(level) for level in self.levels]
        pair = next((each for each in _NO_AND_YES if words and {*words} <= each), None)
        if pair is None:
            example = f"{self.name}={self.levels[-1]}" if self.levels else f"{self.name}=VALUE"
            raise InputError(
                f"The event {self.name!r} is not 0 or 1; name the value that marks it, as in "
                f"{example}. All others count as censored."
            )
        marks = np.array([word == max(pair) for word in words] + [np.nan])
        return replace(self, values=marks[np.nan_to_num(self.values, nan=-1).astype(int)])


@dataclass(frozen=True)
class Columns:
    """Finds them in the run's own table, or in one that the user gives."""

    run: Stored
    own: Cohort | None
    given: Cohort | None

    def terms(self, names: Any) -> list[Term]:
        listed = [names] if isinstance(names, str) else list(names or ())
        return [self.term(name) for name in listed]

    def term(self, text: Any) -> Term:
        """A column's name, or COLUMN=VALUE for whether it has that value."""
        if not isinstance(text, str):
            raise InputError(
                f"Give a column's name, not a {type(text).__name__}; table= has others."
            )
        name, _, value = text.rpartition("=")
        try:
            return self._whole(text)
        except InputError:
            if not name:
                raise
        term = self._whole(name.strip())
        return replace(term, name=text, values=_has(term, value.strip()), levels=["no", "yes"])

    def _whole(self, name: str) -> Term:
        sources: Sequence[str] = ()
        if self.given is not None and self.given.content.find(name):
            found = joining.columns_of(self.run, self.given, [name])
            sources = joining.sources_in(self.run, self.given)
        else:
            found = joining.own_columns(self.run, self.own, [name])
        if len(found) > 1:
            raise InputError(f"{name!r} stands for {some(found, 3, repr)}; name one at a time.")
        ((name, column),) = found.items()
        values = as_numbers(column)
        if np.isinf(values).any():
            raise InputError(f"{name!r} has infinite values; correct them.")
        levels = levels_of(column)
        if levels:
            values = np.where(np.isnan(values), np.nan, np.searchsorted(list(levels), values))
        is_circular = bool(made_the_clusters(self.run, found, sources))
        return Term(name, values, list(levels.values()), is_circular)


def _has(term: Term, value: str) -> Floats:
    words = [fold(level) for level in term.levels]
    code = np.nan
    if fold(value) in words:
        code = words.index(fold(value))
    elif not words:
        code = pd.to_numeric(pd.Series([value]), errors="coerce").item()
    if not (term.values == code).any():
        among = f"; choose among {some(term.levels)}" if words else ""
        raise InputError(f"No case has {term.name} = {value}{among}.")
    return np.where(np.isnan(term.values), np.nan, term.values == code)


def design_of(terms: Sequence[Term], cases: Ints) -> dict[tuple[str, str | None], Floats]:
    """For those cases: a column for each amount, and for each level but the first that occurs."""
    columns: dict[tuple[str, str | None], Floats] = {}
    for term in terms:
        values = term.values[cases]
        if not np.ptp(values):
            raise InputError(f"{term.name!r} has one value in the cases that count; leave it out.")
        if not term.levels:
            columns[term.name, None] = values
        first, *others = np.unique(values).astype(int) if term.levels else [0]
        for code in others:
            columns[term.name, f"{term.levels[code]} against {term.levels[first]}"] = 1.0 * (
                values == code
            )
    return columns
