"""One sheet of an Excel workbook. Its cells become text, and are then read as a CSV file's are."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import datetime, time
from pathlib import Path
from typing import Any

from jostle.errors import InputError
from jostle.storage import limits
from jostle.storage.tables.content import Content, choose
from jostle.storage.tables.options import Reading
from jostle.storage.tables.readers.grid import CellGrid, fitted
from jostle.storage.tables.readers.header import Row, find_header
from jostle.storage.wording import some

_SHEET = "--sheet (sheet= in Python)"
_LAST_ROW = 2**20
# Excel keeps 15 digits. A whole number beyond 64 bits is a measurement, not an id.
_ROUNDED = (1e15, 2.0**64)


def workbook_content(file: Path, reading: Reading) -> Content:
    decimal = reading.decimal
    with zipfile.ZipFile(file) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
    limits.check_unpacked(file, size, limits.MAX_WORKBOOK_BYTES, "save the sheet as CSV")
    try:
        # openpyxl warns of every style and extension that it does not keep.
        with warnings.catch_warnings(action="ignore"):
            cells = _read(file, reading.sheet, decimal or ".", reading.header_row or 1)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # It raises whatever a part that is not a workbook's leads to.
        raise InputError(
            f"Cannot read {file.name} as a workbook ({error!r:.200}); save it again as xlsx or CSV."
        ) from None
    header = find_header(cells.padded(), cells.source, reading, lambda _: False)
    body = (row for row in cells.padded() if row[0] >= header.first)
    grid = CellGrid.of(header, *fitted(body, header, cells.padded()))
    columns = grid.columns(decimal or ".", grouped=decimal is not None)
    for at in cells.rounded:
        columns[at] = replace(columns[at], rounded=True)
    return grid.content(columns, "row")


@dataclass
class _Cells:
    """A sheet as text, and what the text does not show."""

    source: str
    decimal: str
    rows: list[Row] = field(default_factory=list)
    width: int = 0
    rounded: set[int] = field(default_factory=set)
    valueless: set[tuple[int, int]] = field(default_factory=set)  # blank, or a bare formula

    def add(self, number: int, row: tuple[Any, ...]) -> None:
        texts = [self._text(cell) for cell in row]
        while texts and not texts[-1].strip():
            texts.pop()
        if texts:
            self.rows.append((number, texts))
            self.width = max(self.width, len(texts))
            _check_cells(self.source, self.width * len(self.rows))

    def padded(self) -> Iterator[Row]:
        return ((number, texts + [""] * (self.width - len(texts))) for number, texts in self.rows)

    def _text(self, cell: Any) -> str:
        value = cell.value
        if value is None:
            if cell.data_type == "n" and hasattr(cell, "row"):  # Padding has no row.
                self.valueless.add((cell.row, cell.column))
            return ""
        if isinstance(value, datetime):
            return str(value.date() if value.time() == time() else value)
        if type(value) not in (int, float):
            return str(value)
        if abs(value) >= _ROUNDED[1] or value % 1:
            return repr(float(value)).replace(".", self.decimal)
        if abs(value) >= _ROUNDED[0]:
            self.rounded.add(cell.column - 1)
        # The format 000 shows 7 as 007, and that is the id that the user knows.
        zeros = cell.has_style and re.fullmatch("0+", cell.number_format)
        return str(int(value)).zfill(len(cell.number_format) if zeros else 0)


def _read(file: Path, wanted: str | None, decimal: str, first: int) -> _Cells:
    from openpyxl import load_workbook

    # From a stream, since openpyxl leaves a file open if it is no workbook.
    with file.open("rb") as stream:
        with closing(load_workbook(stream, read_only=True, data_only=True)) as book:
            title = _chosen(book, wanted, file.name)
            several = len(book.worksheets) > 1
            cells = _Cells(f"{file.name} ({title})" if several else file.name, decimal)
            for number, row in _rows(book[title], cells.source):
                if number >= first:
                    cells.add(number, row)
        if cells.valueless:
            with closing(load_workbook(stream, read_only=True)) as book:
                _refuse_bare_formulas(book[title], cells)
    return cells


def _rows(sheet: Any, source: str) -> Iterator[tuple[int, tuple[Any, ...]]]:
    sheet.reset_dimensions()  # Some programs declare too few, and openpyxl would stop there.
    seen = 0
    for number, row in enumerate(sheet.iter_rows(), start=1):
        _check_cells(source, seen := seen + len(row))
        limits.check_count(source, number, _LAST_ROW, "rows or more", "save it as CSV")
        yield number, row


def _check_cells(source: str, cells: int) -> None:
    remedy = "clear stray cells far from the table, or save it as CSV"
    limits.check_count(source, cells, limits.MAX_SHEET_CELLS, "cells or more", remedy)


def _chosen(book: Any, wanted: str | None, source: str) -> str:
    if wanted is not None:
        titles = [sheet.title for sheet in book.worksheets]
        name = choose(str(wanted), titles)
        if name is not None:
            return name
        raise InputError(
            f"There is no sheet {wanted!r} in {source}; with {_SHEET}, choose among "
            f"{some(titles, 20, repr)}."
        )
    shown = (sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
    titles = [sheet.title for sheet in shown if _holds_anything(sheet, source)]
    if not titles:
        raise InputError(f"There are no data in {source}; give a header, then a row for each case.")
    if len(titles) > 1:
        raise InputError(
            f"There are several sheets in {source}; with {_SHEET}, choose among "
            f"{some(titles, 20, repr)}."
        )
    return str(titles[0])


def _holds_anything(sheet: Any, source: str) -> bool:
    return any(cell.value is not None for _, row in _rows(sheet, source) for cell in row)


def _refuse_bare_formulas(sheet: Any, cells: _Cells) -> None:
    """A formula that a program wrote and no spreadsheet has computed would pass for missing."""
    for _, row in _rows(sheet, cells.source):
        for cell in row:
            if cell.data_type == "f" and (cell.row, cell.column) in cells.valueless:
                raise InputError(
                    f"Cell {cell.coordinate} of {cells.source} has a formula but not its result; "
                    "open the file in a spreadsheet program and save it."
                )
