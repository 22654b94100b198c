"""The table of cases: its ids, its features, and the columns that were left out."""

import difflib
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from jostle.errors import InputError
from jostle.storage.columns import EXACT, Column, matches
from jostle.storage.reading_frames import array_columns, frame_columns

Origin = Literal["file", "frame", "array"]

_FEATURES = "--features (features= in Python)"


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Cases with their ids, their features and any other columns. Made by `read_table`.

    Attributes
    ----------
    ids : numpy.ndarray
        An exact id for each case: integers if every id is a plainly written integer, otherwise
        strings. Without an id column, the row positions from 0.
    features : tuple of str
        The names of the columns to cluster on.
    values : numpy.ndarray
        The features as finite float64, with shape (case, feature).
    left_out : dict of str to str
        Each column that is neither a feature nor the id, and the reason.
    """

    source: str
    origin: Origin
    _columns: Mapping[str, Column]
    _rows: NDArray[np.int64]  # where each case is found: its line in a text file, or its row
    _row_word: str = "row"
    id_column: str | None = None
    _id_asked: bool = False
    _asked: Mapping[str, str] | None = None  # feature -> column; None to choose automatically
    _roles: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} cases from {self.source}: {_some(self._chosen, 8)}>"

    @cached_property
    def ids(self) -> NDArray[Any]:
        """An exact id for each case."""
        if self.id_column is None:
            return np.arange(len(self), dtype=np.int64)
        return self._columns[self.id_column].ids()

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The names of the columns to cluster on."""
        if not self._chosen:
            reasons = _some((f"{name!r}: {why}" for name, why in self.left_out.items()), 6, str)
            raise InputError(
                f"Found no column of measurements in {self.source} ({reasons or 'only the id'}); "
                f"name the columns to cluster on with {_FEATURES}"
                f"{', or check --delimiter (delimiter=)' if self._row_word == 'line' else ''}."
            )
        for name in self._chosen.values():
            self._refuse_words(self._columns[name])
        return tuple(self._chosen)

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """The features as finite float64, with shape (case, feature)."""
        values = np.empty((len(self), len(self.features)))
        for position, name in enumerate(self._chosen.values()):
            values[:, position] = self._columns[name].numbers
        if not np.isfinite(values).all():
            self._refuse_cells(np.isnan(values), "Missing", "fill them in, remove those rows")
            self._refuse_cells(np.isinf(values), "Infinite", "correct them, remove those rows")
        return values

    @property
    def left_out(self) -> dict[str, str]:
        """Each column that is neither a feature nor the id, and the reason."""
        used = {self.id_column, *self._chosen.values()}
        return {name: self._reason(name) for name in self._columns if name not in used}

    def column(self, name: str) -> "pd.Series[Any]":
        """Return any column, whether a feature or not.

        Parameters
        ----------
        name : str
            The column's name, in any letter case.

        Returns
        -------
        pandas.Series
            Integers (exact and nullable), floats, booleans or text, indexed by row position.
            Missing cells are NA.

        Raises
        ------
        InputError
            If there is no such column.
        """
        name = self._require(name)
        if name == self.id_column:
            return pd.Series(pd.array(self.ids), name=name)  # where "NA" is a name
        return self._columns[name].series()

    @cached_property
    def _chosen(self) -> Mapping[str, str]:
        """Feature -> column, before any check of the cells."""
        if self._asked is not None:
            return self._asked
        free = (n for n in self._columns if n != self.id_column and n not in self._roles)
        return {n: n for n in free if self.origin == "array" or not self._columns[n].objection}

    def _reason(self, name: str) -> str:
        if name in self._roles:
            return self._roles[name]
        return (self._asked is None and self._columns[name].objection) or "not asked for"

    def _reserve(self, roles: Mapping[str, str]) -> "Table":
        """Give columns another role, so that they are features only if asked for by name."""
        found = {self._require(name): role for name, role in roles.items()}
        return replace(self, _roles={**self._roles, **found}) if found else self

    def _align(self, training: "Table") -> "Table":
        """This table as an evaluation set: the training features, in the training order."""
        table = self
        shares_id = training.id_column not in (None, "index") or training._id_asked
        if shares_id and not self._id_asked and (name := self._twin(training.id_column, training)):
            table = self._with_id(name, asked=True)
        found = [table._twin(name, training) for name in training.features]
        # Two arrays of one width share their names, even if a column of them has another role.
        twins = list(self._columns) == list(training._columns)
        if "array" in (self.origin, training.origin) and not twins:
            found = list(table._by_position(training))
        absent = [name for name, col in zip(training.features, found, strict=True) if col is None]
        if absent:
            raise InputError(
                f"The evaluation set ({self.source}) lacks {_count(len(absent), 'feature')} of the "
                f"training data, {_some(absent, 8)}; add or rename columns to match"
                f"{self._nearest(absent[0], exclude=found)}."
            )
        return table._with_features(dict(zip(training.features, map(str, found), strict=True)))

    def _twin(self, name: str | None, training: "Table") -> str | None:
        """This table's column for a training one; never "e" for "E" if training has both."""
        found = None if name is None else self._find(name)
        return found if found == name or found not in training._columns else None

    def _by_position(self, training: "Table") -> list[str]:
        """The columns that stand for the training features where one side has no names."""
        every = [n for n, c in self._columns.items() if n != self.id_column and not c.note]
        for names in (list(self._chosen.values()), every if self._asked is None else []):
            if len(names) == len(training.features):
                return names
        raise InputError(
            f"The evaluation set ({self.source}) has {_count(len(self._chosen), 'feature')} and "
            f"the training data have {len(training.features)}; an array is matched by position, "
            "so give both the same columns in the same order."
        )

    def _with_id(self, name: str, *, asked: bool) -> "Table":
        """Take the ids from a column, which must have a different one for every case."""
        column = self._columns[name]
        remedy = "or change or omit --id (id= in Python)"
        if not asked:
            remedy = "or number the rows with the DataFrame's reset_index(drop=True)"
        where = f"The id column {name!r} of {self.source}"
        if len(blank := column.blanks()):
            raise InputError(f"{where} is empty in {self._places(blank)}; fill it in, {remedy}.")
        if pa.types.is_floating(column.cells.type) and np.abs(column.numbers).max() > EXACT:
            raise InputError(f"{where} was rounded to floats; store it as integers or as text.")
        table = replace(self, id_column=name, _id_asked=asked)
        if len(repeats := np.flatnonzero(pd.Index(table.ids).duplicated())):
            first = table.ids[repeats[0]]
            places = self._places(np.flatnonzero(table.ids == first))
            raise InputError(
                f"{where} has {_count(len(repeats), 'repeat')}, such as {str(first)!r} in "
                f"{places}; make the ids unique, {remedy}."
            )
        return table

    def _with_features(self, asked: Mapping[str, str]) -> "Table":
        """Use exactly these columns, none of which may hold text."""
        table = replace(self, _asked=asked)
        for name in asked.values():
            table._refuse_words(self._columns[name])
        return table

    @cached_property
    def _folded(self) -> dict[str, list[str]]:
        folded: dict[str, list[str]] = {}
        for name in self._columns:
            folded.setdefault(_fold(name), []).append(name)
        return folded

    def _find(self, name: str) -> str | None:
        """The column of that name, or else the only one that differs in case or spacing."""
        if name in self._columns:
            return name
        alike = self._folded.get(_fold(name), [])
        return alike[0] if len(alike) == 1 else None

    def _require(self, name: str) -> str:
        if (found := self._find(name)) is None:
            raise InputError(
                f"There is no column {name!r} in {self.source}{self._nearest(name)}; "
                f"choose among {_some(self._columns, 20)}."
            )
        return found

    def _nearest(self, name: str, exclude: Sequence[str | None] = ()) -> str:
        taken = set(exclude)
        free = [key for key, names in self._folded.items() if names[0] not in taken]
        close = difflib.get_close_matches(_fold(name), free, n=1)
        return f" (the nearest name is {self._folded[close[0]][0]!r})" if close else ""

    def _places(self, positions: NDArray[np.intp]) -> str:
        """The first few of these cases, as the user would look for them."""

        def place(at: int) -> str:
            return f"{self._rows[at]}" + (f" (id {self.ids[at]})" if self.id_column else "")

        return f"{self._row_word}{'s' * (len(positions) > 1)} {_some(positions, 3, place)}"

    def _refuse_words(self, column: Column) -> None:
        if not len(column.words):
            return
        first, more = column.words[:1], len(column.words) - 1
        cell = column.cells.take(first)
        others = f" and text in {_count(more, 'more cell')}" if more else ""
        remedy = "correct the cell" if not more else "correct those cells"
        if np.isnan(column.numbers).all() and not matches(cell, r"\d").all():
            remedy = "code the column as numbers"
        elif self._row_word == "line" and matches(cell, r"^\W?\d+([.,'\pZ]\d+)+$").all():
            remedy = "say which mark is the decimal with --decimal . or --decimal , (decimal=)"
        elif self._row_word == "line" and first[0] == 0 and not more:
            remedy += " (delete that line if it holds units; give --header-row if it holds names)"
        raise InputError(
            f"Column {column.name!r} of {self.source} has {cell[0].as_py()[:60]!r}, which is not a "
            f"plain number, in {self._places(first)}{others}; "
            f"{remedy}, or choose other columns with {_FEATURES}."
        )

    def _refuse_cells(self, bad: NDArray[np.bool_], kind: str, remedy: str) -> None:
        """Raise if any of (case, feature) is marked."""
        if not bad.any():
            return

        def count(at: int) -> str:
            return f"{self.features[at]!r} has {bad[:, at].sum():,}"

        rows = np.flatnonzero(bad.any(axis=1))
        raise InputError(
            f"{kind} values in {len(rows):,} of the {len(self):,} cases of {self.source} "
            f"({_some(np.flatnonzero(bad.any(axis=0)), 10, count)}), in {self._places(rows)}; "
            f"{remedy}, or choose other columns with {_FEATURES}."
        )


def make_table(
    columns: Sequence[Column],
    source: str,
    origin: Origin,
    *,
    index: str | None = None,
    lines: NDArray[np.int64] | None = None,
    id: str | None = None,
    features: Sequence[str] | None = None,
) -> Table:
    """Check columns from any format. `index` names the ids that the format itself supplies."""
    if not columns or not len(columns[0].cells):
        raise InputError(f"There are no data in {source}; give a row for each case.")
    if repeated := _repeated(column.name for column in columns):
        raise InputError(f"More than one column of {source} is named {repeated}; rename them.")
    # A person counts the rows of a file from 1, and Python those of a frame from 0.
    rows = np.arange(len(columns[0].cells)) + (origin == "file") if lines is None else lines
    table = Table(
        source, origin, {c.name: c for c in columns}, rows, "row" if lines is None else "line"
    )
    if id is not None:
        table = table._with_id(table._require(id), asked=True)
    elif index is not None:
        table = table._with_id(index, asked=False)
    return table if features is None else table._with_features(_named(table, features))


def _named(table: Table, features: Sequence[str]) -> dict[str, str]:
    """The user's list of features, in the table's own spelling."""
    names = [table._require(n) for n in ([features] if isinstance(features, str) else features)]
    if not names:
        raise InputError(f"No column is named in {_FEATURES}; omit it to use the numeric ones.")
    if repeated := _repeated(names):
        raise InputError(f"{repeated} appears twice in {_FEATURES}; list each column once.")
    if table._id_asked and table.id_column in names:
        raise InputError(f"{table.id_column!r} is the id; take it out of {_FEATURES}.")
    return {name: name for name in names}


def as_table(data: object) -> Table:
    """A Table from a Table, a data frame, a 2-D array-like or the path of a file."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        from jostle.storage.reading import read_table  # which imports this module

        return read_table(data)
    # NumPy would strip these of their names, and so turn an id into a feature.
    if isinstance(data, np.ndarray) and data.dtype.names and data.ndim == 1:
        data = pd.DataFrame(data.astype(data.dtype.newbyteorder("=")))
    elif _is_other_frame(data):
        data = pa.table(data).to_pandas(types_mapper=pd.ArrowDtype)
    if isinstance(data, pd.DataFrame):
        columns, index = frame_columns(data)
        return make_table(columns, "the table", "frame", index=index)
    return make_table(array_columns(data), "the table", "array")


def _is_other_frame(data: object) -> bool:
    """Whether this is a data frame of polars, Arrow or the like."""
    exports = hasattr(data, "columns") and hasattr(data, "__arrow_c_stream__")
    return exports and not isinstance(data, pd.DataFrame)


def _fold(name: object) -> str:
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def _repeated(names: Iterable[str]) -> str:
    return _some([name for name, count in Counter(names).items() if count > 1], 3)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _some(items: Iterable[Any], most: int, show: Any = repr) -> str:
    """The first few items, and how many more there are."""
    every = list(items)
    more = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(map(show, every[:most])) + more
