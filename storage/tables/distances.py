"""A matrix of distances as a table: its features are the distances to each case, in order."""

from dataclasses import replace

import numpy as np

from jostle.errors import InputError
from jostle.storage.tables.cohort import Cohort
from jostle.storage.tables.ids import Ids
from jostle.storage.tables.matrix import is_sparse
from jostle.storage.wording import count, some

ROUNDING = 1e-6
"""Of the largest distance: by how much two that should be equal may differ."""


def as_distances(table: Cohort) -> Cohort:
    """The columns are matched to the rows by id. Without ids they go by position."""
    content = table.content
    naming = table.naming
    if not naming.columns and content.columns and len(content.columns[0].words):
        naming = Ids.of(content, [content.columns[0].name], asked=False)
    names = [str(each) for each in naming.values]
    if not naming.columns or content.positional:
        names = _by_position(table, naming)
        if not (naming.columns or content.positional):
            naming = Ids(np.array(names, dtype=object), (), asked=False)
    elif absent := [name for name in names if name not in content]:
        spare = [n for n in content.names if n not in {*names, *naming.columns}]
        raise InputError(
            f"In {table.source}, no column is named after {count(len(absent), 'row')}, such as "
            f"{some(absent, 3, repr)}"
            f"{f' (the other columns are {some(spare, 3, repr)})' if spare else ''}; a matrix of "
            "distances needs the same ids along both sides."
        )
    table = replace(table, naming=naming, distances=True).with_features({n: n for n in names})
    _check(table)
    return table


def _by_position(table: Cohort, naming: Ids) -> list[str]:
    content = table.content
    noted = {column.name for column in content.columns if column.note or len(column.words)}
    names = [n for n in content.names if n not in {*noted, *naming.columns, *table.roles}]
    if len(names) != len(table):
        raise InputError(
            f"{table.source} has {count(len(table), 'row')} and {count(len(names), 'column')} of "
            "numbers, but a matrix of distances is square; check it, or omit --distances."
        )
    return names


def _check(table: Cohort) -> None:
    """A triangle is completed in place."""
    values = table.numbers
    if is_sparse(values):
        raise InputError("A sparse matrix lacks most distances; give them all, as an array.")
    blank = np.isnan(values)
    for side in (np.tri(len(values), k=-1, dtype=bool), ~np.tri(len(values), dtype=bool)):
        if blank[side].all():
            values[side] = values.T[side]
            np.fill_diagonal(values, np.nan_to_num(values.diagonal()))

    def refuse(marked: np.ndarray, fault: str, remedy: str) -> None:
        if marked.any():
            row, column = np.unravel_index(marked.argmax(), marked.shape)
            one = table.ids[row]
            other = table.ids[column]
            back = f" (and back, {values[column, row]:g})" if row != column else ""
            raise InputError(
                f"The distances in {table.source} are {fault}: from {one} to {other} is "
                f"{values[row, column]:g}{back}; {remedy}."
            )

    refuse(~np.isfinite(values), "incomplete", "give every one, or take that case out")
    slack = ROUNDING * np.abs(values).max()
    similar = "if these are similarities or correlations, turn them into distances, such as 1 - r"
    refuse(values < -slack, "negative", similar)
    refuse(np.diag(values.diagonal() > slack), "not 0 on the diagonal", similar)
    if not table.content.as_written and _is_graph(values, slack):
        raise InputError(
            f"Most pairs in {table.source} are at 0 although their other distances differ, as in a "
            "graph of neighbours, where 0 means no link. Give the features that it was made from "
            "(--method leiden builds the graph again for each sample), or all the distances. If "
            "these are distances, give --as-written '*' (as_written=)."
        )
    refuse(np.abs(values - values.T) > slack, "not symmetric", "correct or average the two")
    values[:] = np.maximum((values + values.T) / 2, 0)
    np.fill_diagonal(values, 0)


def _is_graph(values: np.ndarray, slack: float) -> bool:
    """Cases that are truly at 0 from each other are equally far from every other case."""
    rows = np.arange(0, len(values), max(1, len(values) // 200))
    zero = values[rows] <= slack
    if zero.mean() <= 0.5 or len(values) < 8:
        return False
    zero[np.arange(len(rows)), rows] = False
    differs = (np.abs(values[rows] - values[zero.argmax(axis=1)]) > slack).any(axis=1)
    return bool(2 * (differs & zero.any(axis=1)).sum() > len(rows))
