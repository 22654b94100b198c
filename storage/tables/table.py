"""The table of cases: its ids, its features, and the columns that were left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jostle.errors import InputError
from jostle.storage.tables.columns import Column, matches
from jostle.storage.tables.content import Content, Origin
from jostle.storage.tables.ids import Ids, places
from jostle.storage.tables.matrix import cells_where, is_sparse
from jostle.storage.wording import FEATURES, count, repeated, some

_MISSING = (
    "leave those cases out with --missing drop, fill the cells in each sample with --missing "
    'impute (missing="drop" or "impute" in jostle.run)'
)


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
    values : numpy.ndarray or sparse matrix
        The features as finite float64, with shape (case, feature). Sparse if the data are.
    left_out : dict of str to str
        Each column that is neither a feature nor the id, and the reason.
    """

    _content: Content
    _ids: Ids
    _asked: Mapping[str, str] | None = None  # feature -> column; None to choose automatically
    _roles: Mapping[str, str] = field(default_factory=dict)
    _kept: NDArray[np.intp] | None = None  # the content's rows that are cases; None for all

    def __len__(self) -> int:
        return self._content.cases if self._kept is None else len(self._kept)

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} cases from {self.source}: {some(self._chosen, 8, repr)}>"

    @property
    def source(self) -> str:
        return self._content.source

    @property
    def origin(self) -> Origin:
        return self._content.origin

    @property
    def id_column(self) -> str | None:
        return "/".join(self._ids.columns) or None

    @cached_property
    def ids(self) -> NDArray[Any]:
        """An exact id for each case."""
        return self._ids.values if self._kept is None else self._ids.values[self._kept]

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The names of the columns to cluster on."""
        if not self._chosen:
            reasons = some((f"{name!r}: {why}" for name, why in self.left_out.items()), 6)
            text = self._content.row_word == "line"
            raise InputError(
                f"Found no column of measurements in {self.source} ({reasons or 'only the id'}); "
                f"name the columns to cluster on with {FEATURES}"
                f"{', or check --delimiter (delimiter=)' if text else ''}."
            )
        self._refuse_words()
        return tuple(self._chosen)

    @cached_property
    def values(self) -> Any:
        """The features as finite float64, with shape (case, feature)."""
        self._refuse_missing()
        self._refuse_infinite()
        return self._numbers

    @property
    def left_out(self) -> dict[str, str]:
        """Each column that is neither a feature nor the id, and the reason."""
        used = {*self._ids.columns, *self._chosen.values()}
        return {name: self._reason(name) for name in self._content.names if name not in used}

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
        name = self._content.require(name)
        if name == self.id_column:
            return pd.Series(pd.array(self.ids), name=name)  # where "NA" is a name
        self._content[name].refuse_rounded(self.source)
        whole = self._content[name].series()
        return whole if self._kept is None else whole.iloc[self._kept].reset_index(drop=True)

    @cached_property
    def _numbers(self) -> Any:
        """The features unchecked, with NaN for a missing cell."""
        content, names = self._content, [self._chosen[name] for name in self.features]
        if content.matrix is not None and content.loose.keys().isdisjoint(names):
            values = content.matrix.take(names)
        else:
            values = np.empty((content.cases, len(names)))
            for position, name in enumerate(names):
                values[:, position] = content[name].numbers
        cells = values.data if is_sparse(values) else values
        cells[np.isnan(cells)] = np.nan  # NaN has many bit patterns, and a fingerprint sees them.
        return values if self._kept is None else values[self._kept]

    @cached_property
    def _missing(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The case and the feature of each missing cell."""
        return cells_where(self._numbers, np.isnan)

    def _complete_cases(self) -> "Table":
        """Without the cases that lack a feature. The others keep their ids, positions too."""
        if not len(lacking := self._missing[0]):
            return self
        return replace(self, _kept=np.delete(np.arange(len(self)), lacking))

    @cached_property
    def _chosen(self) -> Mapping[str, str]:
        """Feature -> column, before any check of the cells."""
        if self._asked is not None:
            return self._asked
        taken = {*self._ids.columns, *self._roles}
        free = (name for name in self._content.names if name not in taken)
        return {name: name for name in free if not self._content.objection(name)}

    def _reason(self, name: str) -> str:
        if name in self._roles:
            return self._roles[name]
        return (self._asked is None and self._content.objection(name)) or "not asked for"

    def _reserve(self, roles: Mapping[str, str]) -> "Table":
        """Give columns another role, so that they are features only if asked for by name."""
        found = {self._content.require(name): role for name, role in roles.items()}
        return replace(self, _roles={**self._roles, **found}) if found else self

    def _align(self, training: "Table") -> "Table":
        """This table as an evaluation set: the training features, in the training order."""
        table, theirs = self, training._ids
        if (theirs.asked or training.id_column not in (None, "index")) and not self._ids.asked:
            names = [self._twin(name, training) for name in theirs.columns]
            if None not in names and tuple(names) != self._ids.columns:
                table = replace(self, _ids=Ids.of(self._content, list(map(str, names)), asked=True))
        found = [table._twin(name, training) for name in training.features]
        # Two arrays of one width share their names, even if a column of them has another role.
        twins = self._content.names == training._content.names
        if (self._content.positional or training._content.positional) and not twins:
            found = list(table._by_position(training))
        absent = [name for name, col in zip(training.features, found, strict=True) if col is None]
        if absent:
            raise InputError(
                f"The evaluation set ({self.source}) lacks {count(len(absent), 'feature')} of the "
                f"training data, {some(absent, 8, repr)}; add or rename columns to match"
                f"{self._content.nearest(absent[0], exclude=found)}."
            )
        return table._with_features(dict(zip(training.features, map(str, found), strict=True)))

    def _twin(self, name: str, training: "Table") -> str | None:
        """This table's column for a training one; never "e" for "E" if training has both."""
        found = self._content.find(name)
        return found if found == name or found not in training._content else None

    def _by_position(self, training: "Table") -> list[str]:
        """The columns that stand for the training features where one side has no names."""
        noted = {column.name for column in self._content.columns if column.note}
        every = [n for n in self._content.names if n not in self._ids.columns and n not in noted]
        for names in (list(self._chosen.values()), every if self._asked is None else []):
            if len(names) == len(training.features):
                return names
        raise InputError(
            f"The evaluation set ({self.source}) has {count(len(self._chosen), 'feature')} and "
            f"the training data have {len(training.features)}; an array is matched by position, "
            "so give both the same columns in the same order."
        )

    def _with_features(self, asked: Mapping[str, str]) -> "Table":
        """Use exactly these columns, none of which may hold text."""
        table = replace(self, _asked=asked)
        table._refuse_words()
        return table

    def _refuse_words(self) -> None:
        for name in self._chosen.values():
            if (column := self._content.loose.get(name)) is None or not len(column.words):
                continue
            first, more = column.words[:1], len(column.words) - 1
            others = f" and text in {count(more, 'more cell')}" if more else ""
            raise InputError(
                f"Column {name!r} of {self.source} has {column.cells[first[0]].as_py()[:60]!r}, "
                f"which is not a plain number, in {places(self._content, first, self._ids)}"
                f"{others}; {self._word_remedy(column)}, or choose other columns with {FEATURES}."
            )

    def _word_remedy(self, column: Column) -> str:
        cell, in_grid = column.cells.take(column.words[:1]), self._content.lines is not None
        if np.isnan(column.numbers).all() and not matches(cell, r"\d").all():
            return "code the column as numbers"
        if in_grid and matches(cell, r"^\W?\d+([.,'\pZ]\d+)+$").all():
            return "say which mark is the decimal with --decimal . or --decimal , (decimal=)"
        if in_grid and column.words[0] == 0:
            return (
                f"correct the cell (delete that {self._content.row_word} if it holds units; "
                "give --header-row if it holds names)"
            )
        return "correct the cell" if len(column.words) == 1 else "correct those cells"

    def _refuse_missing(self, remedy: str = _MISSING) -> None:
        self._refuse_cells(*self._missing, "Missing", remedy)

    def _refuse_infinite(self) -> None:
        cells = cells_where(self._numbers, np.isinf)
        self._refuse_cells(*cells, "Infinite", "correct them, remove those rows")

    def _refuse_cells(
        self, cases: NDArray[np.intp], features: NDArray[np.intp], kind: str, remedy: str
    ) -> None:
        """Raise if there are any such cells."""
        if not len(cases):
            return
        rows, counts = np.unique(cases), np.bincount(features)
        by_column = some(
            np.flatnonzero(counts), 10, lambda at: f"{self.features[at]!r} has {counts[at]:,}"
        )
        where = places(self._content, rows if self._kept is None else self._kept[rows], self._ids)
        raise InputError(
            f"{kind} values in {len(rows):,} of the {len(self):,} cases of {self.source} "
            f"({by_column}), in {where}; {remedy}, or choose other columns with {FEATURES}."
        )


def make_table(
    content: Content, id: str | Sequence[str] | None, features: Sequence[str] | None
) -> Table:
    """Check the user's choice of ids and features against what a reader found."""
    if id is None:
        ids = Ids.of(content, [] if content.index is None else [content.index], asked=False)
    else:
        ids = Ids.of(content, _named(content, id, "--id (id= in Python)"), asked=True)
    if features is None:
        return Table(content, ids)
    names = _named(content, features, FEATURES)
    if ids.asked and (both := [name for name in ids.columns if name in names]):
        raise InputError(f"{both[0]!r} is the id; take it out of {FEATURES}.")
    return Table(content, ids)._with_features({name: name for name in names})


def _named(content: Content, given: str | Sequence[str], option: str) -> list[str]:
    """The user's list of columns, in the table's own spelling."""
    listed = [given] if isinstance(given, str) or not np.iterable(given) else given
    names = [content.require(str(name)) for name in listed]
    if not names:
        raise InputError(f"No column is named in {option}; name one, or omit it.")
    if twice := repeated(names):
        raise InputError(f"{twice} appears twice in {option}; list each column once.")
    return names
