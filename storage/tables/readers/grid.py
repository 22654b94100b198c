"""From rows of text to columns: what delimited files and spreadsheets have in common."""

import math
import re
from collections.abc import Iterable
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
from jostle.storage.tables.readers.frames import unused_name
from jostle.storage.tables.readers.header import Header, Row, filled, is_number
from jostle.storage.tables.remedies import second_table, skipping
from jostle.storage.wording import count

HEADER_ROW = "--header-row (header_row= in Python)"
DELIMITER = "--delimiter (delimiter= in Python)"
_MOST_SKIPPED = 20


@dataclass(frozen=True)
class CellGrid:
    """The cells under a header, as an Arrow text array for each column."""

    header: Header
    cells: list[Any]
    lines: NDArray[np.int64]

    @classmethod
    def of(cls, header: Header, table: Any, lines: NDArray[np.int64]) -> "CellGrid":
        """Without the rows that are empty, skipped or comments."""
        cells = list(map(_trimmed, table.columns))
        kept = ~np.isin(lines, list(header.reading.skip_rows))
        empty = np.arange(len(lines))
        for column in cells:
            empty = empty[np.asarray(pc.equal(column, ""))[empty]] if len(empty) else empty
        kept[empty] = False
        marked = np.flatnonzero(pc.starts_with(cells[0], header.reading.mark))
        if len(marked):
            rows = zip(*(column.take(marked).to_pylist() for column in cells), strict=True)
            kept[marked] &= [not header.leaves_out((0, list(row))) for row in rows]
        if not kept.any():
            raise InputError(
                f"There are only comments under the header of {header.source}; check --comment."
            )
        if kept.all():
            return cls(header, cells, lines)
        return cls(header, [column.filter(kept) for column in cells], lines[kept])

    def columns(self, decimal: str, *, grouped: bool) -> list[Column]:
        return [
            Column(name, cells, typed=False, decimal=decimal, grouped=grouped)
            for name, cells in zip(self.header.names, self.cells, strict=True)
        ]

    def content(self, columns: list[Column], row_word: str) -> Content:
        header = self.header
        reading = header.reading
        # The cases that head the columns may well be numbered.
        of_cases = (reading.distances or reading.transpose) and not header.names[0]
        if reading.header_row is None and not of_cases:
            _refuse_data_as_header(columns, header.line, row_word, header.source)
        _refuse_totals(columns, self.lines, row_word, header)
        columns, index = _name_unnamed(columns)
        return Content(header.source, "file", columns, None, index, self.lines, row_word)


def _trimmed(cells: Any) -> Any:
    """Most columns have no byte that could be part of a space, and are spared the copy."""
    texts = (np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in cells.chunks)
    plain = all(text.min(initial=127) > ord(" ") for text in texts)
    return cells if plain else pc.utf8_trim_whitespace(cells)


def fitted(rows: Iterable[Row], header: Header, every: Iterable[Row]) -> tuple[Any, Any]:
    """An Arrow table of rows that differ from the header only by empty cells, and their lines.

    `every` row is read only to explain one that does not fit.
    """
    width = len(header.names)
    names = list(map(str, range(width)))
    kept = (row for row in rows if not header.leaves_out(row))
    blocks = [pa.table(dict.fromkeys(names, pa.array([], pa.string())))]
    lines = list[int]()
    for block in iter(lambda: list(islice(kept, 10_000)), []):
        if not all(_has_width(row, header) for row in block):
            raise InputError(_misfit(every, header))
        padded = ((cells + [""] * width)[:width] for _, cells in block)
        blocks.append(pa.table(list(map(pa.array, zip(*padded, strict=True))), names))
        lines += [line for line, _ in block]
    return pa.concat_tables(blocks), np.array(lines, np.int64)


def _has_width(row: Row, header: Header) -> bool:
    cells = row[1]
    return not (filled(cells[len(header.names) :]) or filled(header.names[len(cells) :]))


def _misfit(every: Iterable[Row], header: Header) -> str:
    """What is wrong with the first row that does not fit, and an option for all such rows."""
    notes = list[int]()  # Such as units, above the first numbers.
    numeric = False
    misfits = list[int]()
    first = None
    before = header.line
    last = header.line
    for row in (row for row in every if not header.leaves_out(row)):
        last = row[0]
        if not _has_width(row, header):
            misfits.append(last)
            first = first or row
        elif first is None:
            before = last
            numeric = numeric or any(map(is_number, row[1]))
            notes += [] if numeric else [last]
    line, cells = first or (last, [])
    skipped = [*header.reading.skip_rows, *(notes if numeric else ())]
    worded = len(cells) > 1 and not any(map(is_number, cells))
    if numeric and worded and before + 1 < line < last:
        return second_table(header.source, "line", line, last, skipped)
    width = len(header.names)
    mark = re.match(r"[!%*@;]|//", cells[0])
    if mark and not header.reading.comment:
        remedy = f"if such lines are notes, leave them out with --comment '{mark[0]}' (comment=)"
    else:
        remedy = f"correct it, or set {HEADER_ROW} or {DELIMITER}"
    if not mark and numeric and len(misfits) <= _MOST_SKIPPED:
        others = " and those like it" if len(misfits) > 1 else ""
        remedy = f"correct it, or leave it{others} out with {skipping([*skipped, *misfits])}"
    if not mark and not numeric and len(cells) == width + 1 and header.reading.decimal is None:
        remedy = f"if each row begins with its name, give --decimal . (decimal=), or else {remedy}"
    return (
        f"Line {line} of {header.source} has {count(len(cells), 'cell')} but the header on line "
        f"{header.line} has {width}; {remedy}."
    )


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


def _refuse_totals(
    columns: list[Column], lines: NDArray[np.int64], word: str, header: Header
) -> None:
    """A spreadsheet's last row of sums would be an outlying case."""
    first = next(column.cells for column in columns if column.cells[-1].as_py())
    label = re.fullmatch(r"(?i)((grand )?totals?|sum|mean|average):?", first[-1].as_py())
    marked = label and pc.index(first, first[-1]).as_py() == len(lines) - 1
    sums = [_ends_in_sum(c.numbers) for c in columns if np.isfinite(c.numbers[-1])]
    if marked or (len(lines) > 5 and 2 * sum(sums) > len(sums)):
        raise InputError(
            f"{word.title()} {lines[-1]} of {header.source} sums up the {word}s above it, so it is "
            f"no case; leave it out with {skipping([*header.reading.skip_rows, lines[-1]])}."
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
