"""Other cases in the form that the study's own had."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from jostle.errors import InputError, raise_if_accident
from jostle.pipeline.new_data.reading import readings
from jostle.pipeline.results.stored import Stored
from jostle.storage.store import ORIGINAL
from jostle.storage.store.root import TableRecord
from jostle.storage.tables.cohort import OR_OTHER_COLUMNS, Cohort
from jostle.storage.tables.conventions import conformed
from jostle.storage.tables.levels import Levels
from jostle.storage.tables.reading import as_cohort
from jostle.storage.wording import some
from jostle.tasks.arrays import Values, is_dense
from jostle.tasks.fitting.preprocessing import as_frame


@contextmanager
def with_features_fixed() -> Iterator[None]:
    """Keep an error from advising other features, which new cases cannot have."""
    try:
        yield
    except InputError as error:
        error.args = (str(error).replace(OR_OTHER_COLUMNS, ""),)
        raise


@dataclass(frozen=True)
class Form:
    """What a table must have to stand beside the study's."""

    features: tuple[str, ...]
    id: str | None
    levels: Mapping[str, list[str]]
    ordinal: tuple[str, ...]
    distances: bool
    sparse: bool
    table: TableRecord

    @classmethod
    def of(cls, run: Stored) -> "Form":
        stored = run.evaluation(ORIGINAL)
        design = run.root.design
        features = tuple(map(str, stored["case"] if design.distances else stored["feature"]))
        owners = stored.get("level_feature", np.zeros(0, dtype=int))
        levels = {features[at]: list(stored["level"][owners == at]) for at in np.unique(owners)}
        ordinal = tuple(name for name, kind in design.kinds.items() if kind == "ordinal")
        table = run.root.table
        if design.chosen.by_names:
            table = table.model_copy(update={"reading": table.reading | {"as_written": ["*"]}})
        return cls(features, design.id, levels, ordinal, design.distances, design.sparse, table)

    @cached_property
    def coded(self) -> dict[str, Levels]:
        ordered = {name: name in self.ordinal for name in self.levels}
        return {n: Levels(_typed(own, ordered[n]), ordered[n]) for n, own in self.levels.items()}

    @property
    def positional(self) -> bool:
        """Whether the features have no names of their own."""
        numbered = range(len(self.features))
        return self.features in (tuple(f"x{at}" for at in numbered), tuple(map(str, numbered)))

    @with_features_fixed()
    def align(self, data: Any, new_levels: bool = False, **options: Any) -> Cohort:
        """Read as the study's table was, but for the `options` of `read_table` that are given."""
        errors: list[InputError] = []
        for way in readings(self.table, data, self.positional):
            try:
                table = as_cohort(data, **way | options)
                table = conformed(table, self.table.reading, self.table.value_labels, self.levels)
                return self._aligned(table, new_levels)
            except InputError as error:
                raise_if_accident(error)
                errors.append(error)
        raise next((each for each in errors if "--encoding" not in str(each)), errors[-1])

    def _aligned(self, table: Cohort, new_levels: bool) -> Cohort:
        content = table.content
        # Names such as x0 are made up for a table that has none, and then only its own can tell.
        has_names = not content.positional or content.location == (self.table.location or "")
        if has_names and table.asked is None and all(name in content for name in self.features):
            table = replace(table, asked={name: name for name in self.features})
        blank = np.zeros((2, len(self.features)))
        own: Any = blank if self.positional else pd.DataFrame(blank, columns=list(self.features))
        names = [self.id] if content.find(self.id or "") else (self.id or "").split("/")
        if own is not blank and all(name and content.find(name) for name in names):
            own = own.assign(**{str(name): ["a", "b"] for name in names})
            training = as_cohort(own, id=names, features=self.features)
        else:
            training = as_cohort(own)
            every = dict(zip(self.features, training.content.names, strict=False))
            training = replace(training, asked=every)
        try:
            table = table.align(replace(training, distances=self.distances), self.coded)
        except InputError as error:
            raise InputError(str(error).replace("The evaluation set", "The new table")) from None
        for name, known in () if new_levels else self.levels.items():
            unseen = table.levels[name].names[len(known) :]
            if unseen:
                raise InputError(
                    f"{name!r} has {some(unseen, 3, repr)} in {table.source}, which the study "
                    f"never saw; recode that as one of {some(known, 8, repr)}, or as missing."
                )
        table.refuse_infinite()
        return table

    def values(self, table: Cohort) -> Values:
        if self.sparse:
            return sparse.csr_matrix(table.numbers)
        return table.numbers if is_dense(table.numbers) else table.numbers.toarray(order="C")


def _typed(names: list[str], ordered: bool) -> "pd.Series[Any]":
    """The store keeps levels as text."""
    values: Any = pd.Series(names)
    numbers = pd.to_numeric(values, errors="coerce")
    if set(names) <= {"False", "True"}:
        values = values == "True"
    elif numbers.notna().all() and Levels(numbers).names == names:
        values = numbers
    return pd.Series(pd.Categorical(values, values, ordered=True)) if ordered else values


class StudyColumns(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The first step of `Result.model`: it takes the study's features from any table."""

    def __init__(self, form: Form, by_name: bool) -> None:
        self.form = form
        self.by_name = by_name

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> Any:
        values = self.form.values(self.form.align(X))
        if not (self.by_name and is_dense(values)):
            return values.copy()
        types = {name: each.values for name, each in self.form.coded.items()}
        return as_frame(values.copy(), self.form.features, types)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __repr__(self, *_: Any) -> str:
        return f"StudyColumns({some(self.form.features, 4, repr)})"
