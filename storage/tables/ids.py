"""The ids of cases: from one column, from several together, or their positions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from jostle.errors import InputError
from jostle.storage.tables.columns import EXACT, Column
from jostle.storage.tables.content import Content
from jostle.storage.wording import count, plural, some


@dataclass(frozen=True, eq=False)
class Ids:
    values: NDArray[Any]
    columns: tuple[str, ...]
    asked: bool

    @classmethod
    def of(cls, content: Content, names: Sequence[str], *, asked: bool) -> "Ids":
        """Take the ids from columns, which must give a different one to every case."""
        if not names:
            return cls(np.arange(content.cases, dtype=np.int64), (), asked)
        remedy = "change or omit --id (id= in Python)" if asked else content.renumber
        values = _joined([_checked(content, name, remedy) for name in names])
        cells = content[names[0]].cells if len(names) == 1 else pa.array(values)
        if len(cells.unique()) < len(values):
            repeats = np.flatnonzero(pd.Index(values).duplicated())
            first = values[repeats[0]]
            raise InputError(
                f"The id column {'/'.join(names)!r} of {content.source} has "
                f"{count(len(repeats), 'repeat')}, such as {str(first)!r} in "
                f"{places(content, np.flatnonzero(values == first))}; "
                f"{_way_out(content, names, values) if asked else 'make the ids unique'}, "
                f"or {remedy}."
            )
        return cls(values, tuple(names), asked)


def places(content: Content, positions: NDArray[np.intp], ids: Ids | None = None) -> str:
    """The first few of these cases, as the user would look for them."""

    def place(at: int) -> str:
        return f"{content.row(at)}" + (f" (id {ids.values[at]})" if ids and ids.columns else "")

    return f"{plural(len(positions), content.row_word)} {some(positions, 3, place)}"


def _checked(content: Content, name: str, remedy: str) -> Column:
    column = content[name]
    where = f"The id column {name!r} of {content.source}"
    blank = column.blanks()
    if len(blank):
        raise InputError(f"{where} is empty in {places(content, blank)}; fill it in, or {remedy}.")
    if pa.types.is_floating(column.cells.type) and np.abs(column.numbers).max() > EXACT:
        raise InputError(f"{where} was rounded to floats; store it as integers or as text.")
    column.refuse_rounded(content.source)
    return column


def _joined(columns: list[Column]) -> NDArray[Any]:
    if len(columns) == 1:
        return columns[0].ids()
    parts = zip(*(column.ids() for column in columns), strict=True)
    return np.array(["/".join(map(str, each)) for each in parts], dtype=object)


def _way_out(content: Content, names: Sequence[str], values: NDArray[Any]) -> str:
    """Name the coarsest column, such as a season or a visit, that tells the repeats apart."""
    codes = pd.factorize(values)[0]
    candidates = []
    for column in content.columns[:100]:
        if column.name in names or len(column.blanks()):
            continue
        levels, distinct = pd.factorize(np.asarray(column.cells))
        if 2 * len(distinct) <= len(codes) and pd.Index(codes * len(distinct) + levels).is_unique:
            candidates.append((len(distinct), column.name))
    if not candidates:
        return "make the ids unique"
    both = ",".join([min(candidates)[1], *names])
    return (
        f'give --id "{both}" (a list in Python), which tells all cases apart, and add --groups '
        f'"{names[0]}" if the repeats are one subject'
    )
