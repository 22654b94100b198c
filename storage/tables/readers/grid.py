"""From rows of text to columns: what delimited files and spreadsheets have in common."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from jostle.errors import InputError
from jostle.storage.tables.columns import NUMBER, Column
from jostle.storage.tables.content import Content
from jostle.storage.tables.options import Reading
from jostle.storage.tables.readers.frames import unused_name
from jostle.storage.tables.readers.header import Row, RowNames, filled, split_header
from jostle.storage.wording import plural

HEADER_ROW = "--header-row (header_row= in Python)"
DELIMITER = "--delimiter (delimiter= in Python)"
_BLOCK_CELLS = 100_000


@dataclass(frozen=True)
class CellGrid:
    """The cells under a header, as an Arrow text array for each column."""

    source: str
    header: int
    searched: bool
    names: list[str]
    cells: list[Any]
    lines: NDArray[np.int64]

    @classmethod
    def of(
        cls, rows: Iterator[Row], source: str, reading: Reading, row_names: RowNames
    ) -> "CellGrid":
        """`rows` are those that hold anything."""
        line, names, rows = split_header(rows, source, reading, row_names)
        # The cases that head the columns may well be numbered.
        searched = reading.header_row is None and not (
            (reading.distances or reading.transpose) and not names[0]
        )
        return cls(source, line, searched, names, *_cells(rows, names, line, source))

    def columns(self, decimal: str, *, grouped: bool) -> list[Column]:
        return [
            Column(name, cells, typed=False, decimal=decimal, grouped=grouped)
            for name, cells in zip(self.names, self.cells, strict=True)
        ]

    def content(self, columns: list[Column], row_word: str) -> Content:
        if self.searched:
            _refuse_data_as_header(columns, self.header, row_word, self.source)
        _refuse_totals(columns, self.lines, row_word, self.source)
        columns, index = _name_unnamed(columns)
        return Content(self.source, "file", columns, None, index, self.lines, row_word)


def _fit(row: Row, names: list[str], header: int, source: str) -> list[str]:
    """A row at the header's width, if the two differ only by empty cells."""
    line, cells = row
    if filled(cells[len(names) :]) or filled(names[len(cells) :]):
        raise InputError(
            f"Line {line} of {source} has {len(cells)} {plural(len(cells), 'cell')} but the "
            f"header on line {header} has {len(names)}; {_misfit_remedy(row, len(names))}."
        )
    return (cells + [""] * len(names))[: len(names)]


def _misfit_remedy(row: Row, width: int) -> str:
    line, cells = row
    mark = re.match(r"[!%*@;]|//", cells[0])
    if mark:
        return f"if such lines are notes, leave them out with --comment '{mark[0]}' (comment=)"
    others = f"correct it, leave it out with --skip-rows {line}, or set {HEADER_ROW} or {DELIMITER}"
    if len(cells) == width + 1:
        return f"if each row begins with its name, give --decimal . (decimal=), or else {others}"
    return others


def _cells(
    rows: Iterable[Row], names: list[str], header: int, source: str
) -> tuple[list[Any], NDArray[np.int64]]:
    """An Arrow text array for each column, built in blocks so that few Python strings are alive."""
    width = len(names)
    blocks = []
    lines = []
    while True:
        flat: list[str] = []
        numbers = []
        for row in islice(rows, max(25, _BLOCK_CELLS // width)):
            flat += row[1] if len(row[1]) == width else _fit(row, names, header, source)
            numbers.append(row[0])
        if not numbers:
            break
        by_column = np.arange(len(flat)).reshape(-1, width).T.ravel()
        blocks.append(pc.utf8_trim_whitespace(pa.array(flat, pa.string())).take(by_column))
        lines.append(np.array(numbers, np.int64))
    sized = [(block, len(block) // width) for block in blocks]
    columns = [pa.chunked_array([b.slice(at * n, n) for b, n in sized]) for at in range(width)]
    return columns, np.concatenate(lines)


def _refuse_data_as_header(columns: list[Column], line: int, word: str, source: str) -> None:
    """A file without a header must not lose its first case."""
    numeric = [c.name for c in columns if re.match(NUMBER, c.name.replace(",", "."))]
    if not numeric or numeric == [str(at) for at in range(max(len(numeric), 2))]:  # from pandas
        return
    for column in columns:
        name = replace(column, cells=pa.chunked_array([[column.name]]))
        if len(name.words) and not len(column.words) and not np.isnan(column.numbers).all():
            return
    raise InputError(
        f"{word.title()} {line} of {source} holds numbers such as {numeric[0]} where the column "
        f"names should be; if it is a case, give --no-header (header=False in Python), and "
        f"if it is the header, say so with {HEADER_ROW}."
    )


def _refuse_totals(columns: list[Column], lines: NDArray[np.int64], word: str, source: str) -> None:
    """A spreadsheet's last row of sums would be an outlying case."""
    first = next(column.cells for column in columns if column.cells[-1].as_py())
    label = re.fullmatch(r"(?i)((grand )?totals?|sum|mean|average):?", first[-1].as_py())
    marked = label and pc.index(first, first[-1]).as_py() == len(lines) - 1
    sums = [_ends_in_sum(c.numbers) for c in columns if np.isfinite(c.numbers[-1])]
    if marked or (len(lines) > 5 and 2 * sum(sums) > len(sums)):
        raise InputError(
            f"{word.title()} {lines[-1]} of {source} sums up the {word}s above it, so it is no "
            f"case; leave it out with --skip-rows {lines[-1]} (skip_rows= in Python)."
        )


def _ends_in_sum(numbers: NDArray[np.float64]) -> bool:
    """Whether the last number is the total of at least three others, give or take rounding."""
    above = numbers[:-1][np.isfinite(numbers[:-1])]
    several = bool(np.count_nonzero(above) > 2)
    with np.errstate(over="ignore", invalid="ignore"):
        return several and math.isclose(above.sum(), numbers[-1], rel_tol=1e-3)


def _name_unnamed(columns: list[Column]) -> tuple[list[Column], str | None]:
    """Name the columns that have no header, and say which holds R's or pandas' row names."""
    taken = [column.name for column in columns]
    named: list[Column] = []
    index = None
    for at, column in enumerate(columns, start=1):
        if column.name:
            named.append(column)
        elif len(column.blanks()) == len(column.cells):
            continue
        elif named:
            named.append(replace(column, name=unused_name(f"column {at}", taken), note="unnamed"))
        else:
            named.append(replace(column, name=unused_name("index", taken), note="the index"))
            index = named[0].name if _names_rows(column) else None
    return named, index


def _names_rows(column: Column) -> bool:
    """Whether an index tells the rows apart, and by more than their position."""
    if len(column.blanks()) or len(column.cells.unique()) < len(column.cells):
        return False
    positions = np.arange(len(column.cells))
    return not any(np.array_equal(column.numbers, positions + first) for first in (0, 1))
