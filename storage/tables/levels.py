"""Features that are not numbers. A table holds them as codes, which count their levels from 0."""

import re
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
        """A word in several letter cases is one level, under its commonest spelling."""
        values = cls.seen(column).values.tolist()
        words = _words(list(map(_name, values)))
        if len(set(words)) < len(words) and not column.as_written:
            times = column.as_given().value_counts()
            spellings = sorted(zip(words, values, strict=True), key=lambda each: times[each[1]])
            commonest = set(dict(spellings).values())
            values = [value for value in values if value in commonest]
        return cls._of_categories(values, ordered=False)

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
        values = [known.get(_name(each), each) for each in order] or _scale(seen, column)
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
        new = theirs.values[self._places(theirs.names, column) < 0]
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
        return np.append(self._places(list(map(_name, distinct)), column), np.nan)[own]

    def _places(self, names: list[str], column: Column) -> NDArray[np.intp]:
        """The level with each name, or else with that word in another letter case, or else -1."""
        exact = {name: at for at, name in enumerate(self.names)}
        words = _words([*self.names, *names])
        alike = {} if column.as_written else dict(zip(words, range(len(exact)), strict=False))
        pairs = zip(names, words[len(self.names) :], strict=True)
        return np.array([exact.get(name, alike.get(word, -1)) for name, word in pairs], np.intp)


def _scale(seen: Levels, column: Column) -> list[Any]:
    """The values that occur, and the declared steps between them that nobody took."""
    values = seen.values
    declared = column.labelled or getattr(values.dtype, "ordered", False)
    if not declared or column.as_written or values.empty:
        return values.tolist()
    between = values.cat.categories[values.cat.codes.min() : values.cat.codes.max() + 1]
    labels = column.value_labels or {}
    gone = {labels.get(float(code)) for code in column.declared if labels} | {*column.absent}
    return [each for each in between if each not in gone]


def _words(names: list[str]) -> list[str]:
    """Each name without its letter case, unless that may matter, as it does in AA, Aa and aa."""
    folded = [" ".join(name.split()).casefold() for name in names]
    initials = any(set(folded) <= pair for pair in ({"m", "f"}, {"y", "n"}, {"t", "f"}))

    def word(name: str, small: str) -> str:
        plain = name.strip() in (small, small.upper(), small.title(), small.capitalize())
        is_word = re.search(r"[^\W\d]{3}|^no$", small) and not re.fullmatch(r"((.)\2)+", small)
        return small if initials or (plain and is_word) else name.strip()

    return list(map(word, names, folded))


def _name(value: Any) -> str:
    """One table's 2 is another's 2.0."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)
