"""The table of cases: its ids, its features, and the columns that were left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jostle.errors import InputError
from jostle.storage.tables import remedies
from jostle.storage.tables.content import Content, Origin
from jostle.storage.tables.ids import Ids, places
from jostle.storage.tables.levels import Levels
from jostle.storage.tables.matrix import cells_where, is_sparse
from jostle.storage.tables.options import as_list
from jostle.storage.wording import FEATURES, count, repeated, some

MOST_LEVELS = 20
_ROWS_AT_ONCE = 4096  # So that the rows being filled stay in the cache.
OR_OTHER_COLUMNS = f", or choose other columns with {FEATURES}"
_MISSING = (
    "leave those cases out with --missing drop, fill the cells in each sample with --missing "
    'impute (missing="drop" or "impute" in jostle.run)'
)


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """What is behind a `jostle.Table`, which documents the members that they share."""

    content: Content
    naming: Ids
    asked: Mapping[str, str] | None = None  # feature -> column; None to choose automatically
    roles: Mapping[str, str] = field(default_factory=dict)
    kept: NDArray[np.intp] | None = None  # the content's rows that are cases; None for all
    levels: Mapping[str, Levels] = field(default_factory=dict)  # of the features that are codes
    distances: bool = False  # whether the features are the distances to each training case
    typed: bool = False  # whether a pipeline picked the features, and gets them in their own types
    ordinal: Any = None  # as it was given to `read_table`
    counted: bool = False  # whether `kept` repeats each row for every case that it stands for

    def __len__(self) -> int:
        return self.content.cases if self.kept is None else len(self.kept)

    @property
    def source(self) -> str:
        return self.content.source

    @property
    def origin(self) -> Origin:
        return self.content.origin

    @property
    def id_column(self) -> str | None:
        return "/".join(self.naming.columns) or None

    @cached_property
    def ids(self) -> NDArray[Any]:
        if self.kept is None:
            return self.naming.values
        ids = self.naming.values[self.kept]
        if not self.counted:
            return ids
        places = np.arange(len(ids)) - np.searchsorted(self.kept, self.kept) + 1
        return np.array([f"{row}/{at}" for row, at in zip(ids, places, strict=True)], dtype=object)

    @cached_property
    def features(self) -> tuple[str, ...]:
        if not self.chosen:
            reasons = some((f"{name!r}: {why}" for name, why in self.left_out.items()), 6)
            columns = self.content.columns
            notes = remedies.notes_on_top(self.content, columns)
            if notes and all(np.isfinite(c.numbers[-1]) for c in columns[1:]):
                raise InputError(
                    f"The first {self.content.row_word}s under the header of {self.source} hold no "
                    f"numbers; if they are notes, leave them out with {remedies.skipping(notes)}."
                )
            text = self.content.row_word == "line"
            kinds = ", or --categorical (categorical=)" if self.unused_categories else ""
            raise InputError(
                f"Found no column of measurements in {self.source} ({reasons or 'only the id'}); "
                f"name the columns to cluster on with {FEATURES}{kinds}"
                f"{', or check --delimiter (delimiter=)' if text else ''}."
            )
        self._refuse_words()
        return tuple(self.chosen)

    @cached_property
    def values(self) -> Any:
        self.refuse_missing()
        self.refuse_infinite()
        return self.numbers

    @property
    def left_out(self) -> dict[str, str]:
        used = {*self.naming.columns, *self.chosen.values()}
        own = {name: self._reason(name) for name in self.content.names if name not in used}
        return {**(self.content.set_aside or {}), **own}

    @property
    def unused_categories(self) -> list[str]:
        """The columns that are left out only for not being numbers, and have few values."""
        kinds = ("text", "true or false", "categories")
        names = (n for n, why in self.left_out.items() if why in kinds and n in self.content)
        most = min(MOST_LEVELS, self.content.cases // 2)
        return [name for name in names if 1 < self.content[name].series().nunique() <= most]

    def column(self, name: str) -> "pd.Series[Any]":
        name = self.content.require(name)
        if name == self.id_column:
            return pd.Series(pd.array(self.ids), name=name)  # where "NA" is a name
        self.content[name].refuse_rounded(self.source)
        whole = self.content[name].series()
        return whole if self.kept is None else whole.iloc[self.kept].reset_index(drop=True)

    @cached_property
    def numbers(self) -> Any:
        """The features unchecked, with NaN for a missing cell."""
        content = self.content
        names = [self.chosen[name] for name in self.features]
        if (
            content.matrix is not None
            and content.loose.keys().isdisjoint(names)
            and not self.levels
        ):
            values = content.matrix.take(names)
        else:
            columns = [
                self.levels[feature].codes(content[name])
                if feature in self.levels
                else content[name].numbers
                for feature, name in self.chosen.items()
            ]
            values = np.empty((content.cases, len(names)))
            for top in range(0, content.cases, _ROWS_AT_ONCE):
                rows = slice(top, top + _ROWS_AT_ONCE)
                np.stack([column[rows] for column in columns], axis=1, out=values[rows])
        cells = values.data if is_sparse(values) else values
        cells[np.isnan(cells)] = np.nan  # NaN has many bit patterns, and a fingerprint sees them.
        return values if self.kept is None else values[self.kept]

    @property
    def stays_sparse(self) -> bool:
        """Features that are chosen by name are made dense, if the method needs that."""
        matrix = self.content.matrix
        return self.asked is None and matrix is not None and is_sparse(matrix.values)

    @cached_property
    def missing(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The case and the feature of each missing cell."""
        return cells_where(self.numbers, np.isnan)

    def complete_cases(self) -> "Cohort":
        """Without the cases that lack a feature. The others keep their ids, positions too."""
        lacking = self.missing[0]
        if not len(lacking):
            return self
        return self.with_cases(np.delete(np.arange(len(self)), lacking))

    @property
    def rows(self) -> NDArray[np.intp]:
        """The content's row for each case."""
        return np.arange(len(self)) if self.kept is None else self.kept

    def with_cases(self, cases: NDArray[np.intp]) -> "Cohort":
        return replace(self, kept=self.rows[cases])

    def repeated(self, times: NDArray[np.intp]) -> "Cohort":
        """With a case for each count. The ids of row 7 become 7/1, 7/2 and so on."""
        return replace(self, kept=np.repeat(self.rows, times), counted=True)

    @cached_property
    def chosen(self) -> Mapping[str, str]:
        """Feature -> column, before any check of the cells."""
        if self.asked is not None:
            return self.asked
        taken = {*self.naming.columns, *self.roles} - self.levels.keys()
        free = (name for name in self.content.names if name not in taken)
        return {n: n for n in free if n in self.levels or not self.content.objection(n)}

    def _reason(self, name: str) -> str:
        if name in self.roles:
            return self.roles[name]
        if self.typed:
            return "not used by the pipeline"
        return (self.asked is None and self.content.objection(name)) or "not asked for"

    def undoubted(self) -> "Cohort":
        """With every value as it stands, whatever its label or its letter case."""
        columns = self.content.columns
        if not (self.levels or any(column.declared for column in columns)):
            return self
        content = replace(self.content, columns=[replace(c, as_written=True) for c in columns])
        nominal = [name for name, each in self.levels.items() if not each.ordered]
        again = _levels(content, nominal, self.ordinal, spared=set())
        levels = {name: again.get(name, each) for name, each in self.levels.items()}
        return replace(self, content=content, levels=levels)

    def reserve(self, roles: Mapping[str, str]) -> "Cohort":
        """Give columns another role, so that they are features only if asked for by name."""
        reserved = {self.content.require(name): role for name, role in roles.items()}
        return replace(self, roles={**self.roles, **reserved}) if reserved else self

    def align(self, training: "Cohort", levels: Mapping[str, Levels] | None = None) -> "Cohort":
        """This table as an evaluation set: the training features, in the training order.

        `levels` are the training table's, with those that other sets have added.
        """
        table = self
        theirs = training.naming
        if (theirs.asked or training.id_column not in (None, "index")) and not self.naming.asked:
            names = [self._twin(name, training) for name in theirs.columns]
            if None not in names and tuple(names) != self.naming.columns:
                table = replace(
                    self, naming=Ids.of(self.content, list(map(str, names)), asked=True)
                )
        matched = [table._twin(name, training) for name in training.features]
        # Two arrays of one width share their names, even if a column of them has another role.
        twins = self.content.names == training.content.names
        if (self.content.positional or training.content.positional) and not twins:
            matched = list(table._by_position(training))
        absent = [name for name, col in zip(training.features, matched, strict=True) if col is None]
        if absent:
            raise InputError(
                f"The evaluation set ({self.source}) lacks {count(len(absent), 'feature')} of the "
                f"training data, {some(absent, 8, repr)}; add or rename columns to match"
                f"{self.content.nearest(absent[0], exclude=matched)}."
            )
        asked = dict(zip(training.features, map(str, matched), strict=True))
        coded = {
            name: known.covering(self.content[asked[name]], self.source)
            for name, known in (levels or training.levels).items()
        }
        return replace(table, levels=coded, distances=training.distances).with_features(asked)

    def _twin(self, name: str, training: "Cohort") -> str | None:
        """This table's column for a training one; never "e" for "E" if training has both."""
        own = self.content.find(name)
        return own if own == name or own not in training.content else None

    def _by_position(self, training: "Cohort") -> list[str]:
        """The columns that stand for the training features where one side has no names."""
        noted = {column.name for column in self.content.columns if column.note}
        every = [n for n in self.content.names if n not in self.naming.columns and n not in noted]
        for names in (list(self.chosen.values()), every if self.asked is None else []):
            if len(names) == len(training.features):
                return names
        raise InputError(
            f"The evaluation set ({self.source}) has {count(len(self.chosen), 'feature')} and "
            f"the training data have {len(training.features)}; an array is matched by position, "
            "so give both the same columns in the same order."
        )

    def with_features(self, asked: Mapping[str, str]) -> "Cohort":
        """Use exactly these columns, which may hold text only if they have levels."""
        table = replace(self, asked=asked)
        table._refuse_words()
        return table

    def _refuse_words(self) -> None:
        loose = self.content.loose
        numeric = (name for feature, name in self.chosen.items() if feature not in self.levels)
        columns = [loose[name] for name in numeric if name in loose]
        column = next((each for each in columns if len(each.words)), None)
        if column is None:
            return
        first = column.words[:1]
        more = len(column.words) - 1
        others = f" and text in {count(more, 'more cell')}" if more else ""
        raise InputError(
            remedies.another_table(self.content, columns)
            or f"Column {column.name!r} of {self.source} has "
            f"{column.cells[first[0]].as_py()[:60]!r}, which is not a plain number, in "
            f"{places(self.content, first, self.naming)}{others}; "
            f"{remedies.for_words(self.content, column, columns)}{OR_OTHER_COLUMNS}."
        )

    @property
    def unanswered(self) -> dict[str, list[str]]:
        """By feature, the labels of the codes that the file itself gives for no answer."""
        columns = (self.content.loose.get(name) for name in self.chosen.values())
        labels = {column.name: column.declared_missing for column in columns if column}
        return {name: own for name, own in labels.items() if own}

    def refuse_missing(self, remedy: str = _MISSING) -> None:
        labels = dict.fromkeys(label for own in self.unanswered.values() for label in own)
        if labels:
            remedy = f"they include the answers labelled {some(labels, 3, repr)}; {remedy}"
        self._refuse_cells(*self.missing, "Missing", remedy)

    def refuse_infinite(self) -> None:
        cells = cells_where(self.numbers, np.isinf)
        self._refuse_cells(*cells, "Infinite", "correct them, remove those rows")

    def _refuse_cells(
        self, cases: NDArray[np.intp], features: NDArray[np.intp], kind: str, remedy: str
    ) -> None:
        """Raise if there are any such cells."""
        if not len(cases):
            return
        rows = np.unique(cases)
        counts = np.bincount(features)
        by_column = some(
            np.flatnonzero(counts), 10, lambda at: f"{self.features[at]!r} has {counts[at]:,}"
        )
        where = places(self.content, rows if self.kept is None else self.kept[rows], self.naming)
        raise InputError(
            f"{kind} values in {len(rows):,} of the {len(self):,} cases of {self.source} "
            f"({by_column}), in {where}; {remedy}{OR_OTHER_COLUMNS}."
        )


def make_cohort(
    content: Content,
    id: str | Sequence[str] | None,
    features: Sequence[str] | None,
    exclude: Any = None,
    categorical: Any = None,
    ordinal: Any = None,
) -> Cohort:
    """Check the user's choice of ids and features against what a reader found."""
    if id is None:
        ids = Ids.of(content, [] if content.index is None else [content.index], asked=False)
    else:
        ids = Ids.of(content, _named(content, id, "--id (id= in Python)"), asked=True)
    roles = dict.fromkeys(matching(content, exclude), "excluded")
    levels = _levels(content, categorical, ordinal, spared={*roles, *ids.columns})
    table = Cohort(content, ids, None, roles, levels=levels, ordinal=ordinal)
    if features is None:
        return table
    names = _named(content, features, FEATURES)
    if ids.asked and (both := [name for name in ids.columns if name in names]):
        raise InputError(f"{both[0]!r} is the id; take it out of {FEATURES}.")
    asked = {name: name for name in (*names, *levels) if name not in roles}
    return table.with_features(asked)


def matching(content: Content, patterns: Any) -> list[str]:
    return [name for pattern in as_list(patterns) for name in content.matching(str(pattern))]


def _levels(
    content: Content, categorical: Any, ordinal: Any, spared: set[str]
) -> dict[str, Levels]:
    """A column that is named in both is ordinal."""
    orders = ordinal if isinstance(ordinal, Mapping) else dict.fromkeys(as_list(ordinal))
    nominal = (name for name in matching(content, categorical) if name not in spared)
    return {name: Levels.nominal(content[name]) for name in nominal} | {
        name: Levels.ordinal(content[name], as_list(order), content.source)
        for pattern, order in orders.items()
        for name in matching(content, pattern)
        if name not in spared
    }


def _named(content: Content, given: str | Sequence[str], option: str) -> list[str]:
    """The user's list of columns, in the table's own spelling."""
    names = matching(content, given)
    if not names:
        raise InputError(f"No column is named in {option}; name one, or omit it.")
    twice = repeated(names)
    if twice:
        raise InputError(f"{twice} appears twice in {option}; list each column once.")
    return names
