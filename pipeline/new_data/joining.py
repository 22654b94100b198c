"""Find a run's cases in a table, and take columns from it."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jostle.errors import InputError, JostleWarning
from jostle.pipeline.new_data.columns import Form
from jostle.pipeline.results.stored import Stored, as_column
from jostle.pipeline.study.others import MOST_COLUMNS, MOST_LEVELS, as_codes, unless_an_id
from jostle.pipeline.study.values import load_values
from jostle.storage.store import ORIGINAL, set_group
from jostle.storage.tables.cohort import Cohort, matching
from jostle.storage.tables.content import choose, matches
from jostle.storage.tables.conventions import conformed
from jostle.storage.tables.ids import Ids
from jostle.storage.tables.reading import as_cohort
from jostle.storage.wording import count, some
from jostle.tasks.arrays import Array, Floats, Ints, Values, is_dense

MOST_UNASKED = 200
"""Of more features than this, only the markers are described unasked."""
_GIVE_IT = "give a table with its ids (--table)"


def own_columns(
    run: Stored, table: Cohort | None, names: list[str] | None, markers: Sequence[str] = ()
) -> dict[str, Any]:
    """Columns of the run's table, as numbers or categories. By default all, or of many features
    the `markers`.

    Those that the store lacks come from `table`, or else from the file that the run read.
    """
    stored = run.evaluation(ORIGINAL)
    held = run.held_columns
    features = list(map(str, stored.get("feature", ())))
    left_out = list(run.root.design.left_out)
    every = list(dict.fromkeys([*features, *map(str, held), *left_out]))
    if names is None:
        wanted = every if len(features) <= MOST_UNASKED else [*markers, *every[len(features) :]]
    else:
        wanted = list(dict.fromkeys(each for name in names for each in _spelt(name, every)))
    places = {name: at for at, name in enumerate(features)}
    absent = [name for name in wanted if name not in places and name not in held]
    read = _from_own_table(run, table, absent, asked=names is not None) if absent else {}
    columns = {}
    for name in wanted:
        if name in places:
            at = places[name]
            levels = stored["level"][stored["level_feature"] == at] if "level" in stored else ()
            columns[name] = as_column(stored.feature_column(at), np.asarray(levels))
        elif name in held or name in read:
            columns[name] = held[name].array if name in held else read[name]
    if not columns:
        raise InputError(f"The run has no column to describe by default; name some, or {_GIVE_IT}.")
    return columns


def _spelt(name: str, every: list[str]) -> list[str]:
    """The column of that name, or all that fit a pattern with *."""
    spelt = choose(name, every)
    found = [spelt] if spelt else matches(name, every)
    if not found:
        among = f"choose among {some(every, 12, repr)}, or " if every else ""
        raise InputError(f"The run has no column {name!r}; {among}{_GIVE_IT}.")
    return found


def _from_own_table(
    run: Stored, table: Cohort | None, names: list[str], asked: bool
) -> dict[str, Any]:
    location = run.root.table.location
    if table is None and location is not None:
        table = unchanged_file(run, location)
    if table is None:
        cause = f"{location} is gone or has other cases now" if location else "its table is no file"
        said = f"The run does not store {some(names, 4, repr)}, and {cause}; {_GIVE_IT}."
        if asked:
            raise InputError(said)
        if location:
            warnings.warn(said, JostleWarning, stacklevel=4)
        return {}
    if asked:
        return columns_of(run, table, names)
    rows = rows_of_cases(run, table)
    loose = [name for name in names if name in table.content.loose][:MOST_COLUMNS]
    coded = {name: unless_an_id(table, name) for name in loose}
    return {name: _on_rows(each, rows) for name, each in coded.items() if each is not None}


def unchanged_file(run: Stored, location: str) -> Cohort | None:
    """The table at that place, if it still has all the run's cases, with the same values."""
    with suppress(InputError):
        table = Form.of(run).align(location, new_levels=True)
        rows = rows_of_cases(run, table)
        if (rows >= 0).all() and _agree(_own_sums(run), _sums(table.numbers)[rows]).all():
            return table
    return None


def read_beside(run: Stored, data: Any, **options: Any) -> Cohort:
    """A table of the run's cases. If it has their features, it is read as the run's table was."""
    if run.root.study is not None:
        with suppress(InputError):
            return Form.of(run).align(data, new_levels=True, **options)
    table = with_runs_ids(run, as_cohort(data, **options))
    # The run's codes for a missing value hold for the columns that its own table had too.
    codes = run.root.table.reading.get("missing_values", [])
    shared = [name for name in run.root.design.left_out if name in table.content]
    by_column = [f"{name}={code}" for code in codes if "=" not in code[1:] for name in shared]
    own = [*by_column, *(code for code in codes if "=" in code[1:])]
    return conformed(table, run.root.table.reading | {"missing_values": own}, {})


def with_runs_ids(run: Stored, table: Cohort) -> Cohort:
    """If it has no ids of its own, but has the run's column of them."""
    id = table.content.find(run.root.design.id or "")
    if id and not table.naming.asked and table.id_column is None:
        return replace(table, naming=Ids.of(table.content, [id], asked=True))
    return table


def columns_of(run: Stored, table: Cohort, names: list[str] | None) -> dict[str, Any]:
    """The columns of a table, for the run's cases. By default, all."""
    rows = rows_of_cases(run, table)
    own = [name for name in table.content.names if name not in table.naming.columns]
    columns = {}
    for name in own if names is None else matching(table.content, names):
        coded = as_codes(table, name, MOST_LEVELS)
        if coded is not None:
            columns[name] = _on_rows(coded, rows)
        elif names is not None:
            raise InputError(f"{name!r} is text with over {MOST_LEVELS} values; pool them.")
    return columns


def sources_in(run: Stored, table: Cohort) -> Sequence[str]:
    """Its columns from which the run's embedding is taken to come: a matrix, or a wide table's."""
    matrix = table.content.matrix
    if not run.root.design.chosen.embedding:
        return ()
    if matrix is not None:
        return matrix.names
    return list(table.chosen) if len(table.content.names) > MOST_UNASKED else ()


def _on_rows(coded: tuple[Floats, list[str]], rows: Ints) -> Any:
    return as_column(np.append(coded[0], np.nan)[rows], np.array(coded[1]))


def rows_of_cases(run: Stored, table: Cohort) -> Ints:
    """Where the run's cases are in a table, or -1."""
    return rows_by_id(run, table.ids, table.id_column is not None, table.source, table)


def rows_by_id(run: Stored, ids: Any, named: bool, source: str, data: Any) -> Ints:
    """Where the run's cases are among the ids of `data`, or -1."""
    ours = _row_ids(run)
    rows = pd.Index(np.asarray(ids).astype(str)).get_indexer(pd.Index(ours.astype(str)))
    whole = len(pd.unique(ours)) + len(run.evaluation(ORIGINAL).get("dropped", ()))
    cannot = f"The {count(len(ids), 'row')} of {source} cannot be joined with the run's {whole:,}"
    if run.root.design.id is not None:
        if not named or (rows < 0).all():
            raise InputError(f"{cannot}; it needs ids like {str(ours[0])!r} (--id).")
        return np.asarray(rows)
    # The run knows its cases by position. Names that are numbers may be those positions or not.
    numbered = pd.Index(np.asarray(ids).astype(str)).isin(np.arange(whole).astype(str)).all()
    joins = [ours.astype(int)] if len(ids) == whole else []
    if named and numbered and not (joins and np.array_equal(joins[0], rows)):
        joins.append(np.asarray(rows))
    sums = _sums_of(run, data) if joins else None
    if sums is not None:
        own = _own_sums(run)
        for join in joins:
            if _agree(own[join >= 0], sums[join[join >= 0]]).all():
                return join
        if len(sums) == len(own) and _agree(np.sort(own), np.sort(sums)).all():
            joins = []  # The same rows, in another order.
    if len(joins) != 1 or len(ids) != whole:
        raise InputError(f"{cannot}; the run has no ids, so give the same rows in the same order.")
    return joins[0]


def _row_ids(run: Stored) -> Array:
    """The id of each case's row. Under counts, the cases of row 7 are 7/1, 7/2 and so on."""
    cases = run.evaluation(ORIGINAL)["case"]
    if run.root.design.chosen.weights != "counts":
        return cases
    return np.array([case.rpartition("/")[0] for case in cases], dtype=object)


def _sums_of(run: Stored, data: Any) -> Floats | None:
    """None if the data lack the run's features."""
    if run.root.study is not None:
        with suppress(InputError):
            return _sums(Form.of(run).align(data, new_levels=True).numbers)
    return None


def _own_sums(run: Stored) -> Floats:
    return _sums(load_values(run.store, set_group(ORIGINAL)))


def _sums(values: Values) -> Floats:
    """One number for each row, by which it can be told from the others."""
    weights = np.random.default_rng(0).uniform(1, 2, values.shape[1])
    return np.asarray((np.nan_to_num(values) if is_dense(values) else values) @ weights)


def _agree(ours: Floats, theirs: Floats) -> Any:
    return np.isclose(ours, theirs, rtol=1e-6, atol=0, equal_nan=True)
