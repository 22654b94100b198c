"""Features that are not numbers. A table holds them as codes, which count their levels from 0."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jostle.errors import InputError
from jostle.storage.tables.columns import Column
from jostle.storage.wording import repeated, some


@dataclass(frozen=True, eq=False)
class Levels:
    values: "pd.Series[Any]"  # One of each, in the type that a pipeline is to get.
    ordered: bool = False

    @classmethod
    def seen(cls, column: Column) -> "Levels":
        """The values that occur, sorted, and in the column's own type."""
        values = column.as_given().dropna().drop_duplicates()
        key = (lambda each: each.map(str)) if values.dtype == object else None
        return cls(values.sort_values(key=key).reset_index(drop=True))

    @classmethod
    def nominal(cls, column: Column) -> "Levels":
        return cls._of_categories(cls.seen(column).values.tolist(), ordered=False)

    @classmethod
    def ordinal(cls, column: Column, order: Sequence[Any], source: str) -> "Levels":
        """Numbers, labelled codes and ordered categories need no `order`."""
        seen = cls.seen(column)
        twice = repeated(map(_name, order))
        if twice:
            raise InputError(f"{twice} appears twice among the levels of {column.name!r}.")
        if not order and len(column.words) and not getattr(seen.values.dtype, "ordered", False):
            raise InputError(
                f"The order of {column.name!r} in {source} is not known; give its levels from low "
                f"to high, as in --ordinal {column.name}={','.join(seen.names[:6])}."
            )
        known = dict(zip(seen.names, seen.values, strict=True))
        values = [known.get(_name(each), each) for each in order] or seen.values.tolist()
        return cls._of_categories(values, ordered=True).covering(column, source)

    @classmethod
    def _of_categories(cls, values: list[Any], ordered: bool) -> "Levels":
        return cls(pd.Series(pd.Categorical(values, values, ordered)), ordered)

    @property
    def names(self) -> list[str]:
        return list(map(_name, self.values))

    def covering(self, column: Column, source: str) -> "Levels":
        """With the levels that another table adds at the end, so that no code changes."""
        theirs = Levels.seen(column)
        new = theirs.values[~pd.Index(theirs.names).isin(self.names)]
        if len(new) and self.ordered:
            raise InputError(
                f"Column {column.name!r} of {source} has {some(map(_name, new), 3, repr)}, but its "
                f"levels are {some(self.names, 10, repr)}; add to --ordinal (ordinal= in Python), "
                "or to --missing-values."
            )
        if not len(new):
            return self
        return replace(self, values=pd.concat([self.values, new], ignore_index=True))

    def codes(self, column: Column) -> NDArray[np.float64]:
        own, distinct = pd.factorize(column.as_given())
        place = {name: at for at, name in enumerate(self.names)}
        return np.array([*(place[_name(each)] for each in distinct), np.nan])[own]


def _name(value: Any) -> str:
    """One table's 2 is another's 2.0."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)
