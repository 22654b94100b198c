"""Columns out of delimited text, as programs and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from jostle.errors import InputError
from jostle.storage import limits
from jostle.storage.tables.columns import matches
from jostle.storage.tables.content import Content
from jostle.storage.tables.options import Reading
from jostle.storage.tables.readers.grid import DELIMITER, CellGrid
from jostle.storage.tables.readers.header import Row, is_number

_ENCODING = "--encoding (encoding= in Python)"
_MOST_COMMENTS = 5_000


def text_content(data: bytes, source: str, reading: Reading) -> Content:
    ends = max(data.count(b"\n"), data.count(b"\r"))
    limits.check_count(source, ends - 1, limits.MAX_CASES, "lines of data", "keep a part of them")
    encoding = reading.encoding or _encoding(data, source)
    skip = (reading.header_row or 1) - 1
    try:
        between = reading.delimiter or _delimiter(_lines(data, encoding, skip, source), reading)
        rows = _rows(_lines(data, encoding, skip, source), between, reading, source)
        grid = CellGrid.of(rows, source, reading, partial(_may_be_named, between, reading.decimal))
    except UnicodeError:
        raise InputError(f"{source} is not {encoding} text; name another {_ENCODING}.") from None
    del data  # as large as the cells, and the numbers are yet to come
    if reading.delimiter is None:
        _refuse_second_delimiter(grid.names, grid.cells, source)
    mark = reading.decimal or _decimal(grid.cells, between, source)
    return grid.content(grid.columns(mark, grouped=reading.decimal is not None), "line")


def _may_be_named(delimiter: str, decimal: str | None, body: list[Row]) -> bool:
    """Between commas, an extra cell may be the second half of 1,5, unless points mark decimals."""
    if delimiter != ",":
        return True
    if any(is_number(cells[0]) and not cells[0].isdigit() for _, cells in body):
        return False
    points = (is_number(cell) and "." in cell for _, cells in body for cell in cells)
    return decimal == "." or any(points)


def _encoding(data: bytes, source: str) -> str:
    from chardet import detect

    # A table has too few words to tell code pages apart, so any other must be named.
    usual = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
    detected = detect(data, max_bytes=len(data) + 1, include_encodings=usual)["encoding"]
    if detected is None:
        raise InputError(
            f"{source} holds bytes that plain text does not; save it as UTF-8 CSV, "
            f"or name its {_ENCODING}."
        )
    return detected


def _lines(data: bytes, encoding: str, skip: int, source: str) -> Iterator[str]:
    """Decoded lines, without byte-order marks or the NULs that pad fixed-width exports."""
    text = io.TextIOWrapper(io.BytesIO(data), encoding)
    most = limits.MAX_LINE_LENGTH
    for line in islice(iter(lambda: text.readline(most + 1), ""), skip, None):
        if len(line) > most:
            raise InputError(
                f"{source} has a line of over {most:,} characters; give a line for each case."
            )
        yield line.lstrip("\ufeff").replace("\0", "")


def _delimiter(lines: Iterator[str], reading: Reading) -> str:
    from clevercsv import Detector

    numbered = enumerate(lines, reading.header_row or 1)
    kept = (line[:2000].rstrip("\n") for at, line in numbered if at not in reading.skip_rows)
    first = list(islice(filter(str.strip, kept), _MOST_COMMENTS))
    sample = ([line for line in first if not line.lstrip().startswith(reading.mark)] or first)[:50]
    dialect = Detector().detect("\n".join([*sample, ""]), delimiters=[",", ";", "\t", "|"])
    found = (dialect and dialect.delimiter) or ","
    # Spaces count only where nothing else parts most lines, outside their quotes.
    bare = [re.sub(r'"[^"]*"', "x", line) for line in sample]
    unparted = 2 * sum(found in line for line in bare) <= len(bare)
    return " " if unparted and all(len(line.split()) > 1 for line in bare) else found


def _rows(lines: Iterator[str], delimiter: str, reading: Reading, source: str) -> Iterator[Row]:
    """The rows that hold anything."""
    if delimiter == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    number = reading.header_row or 1
    parse = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    try:
        for line in lines:
            used = 1
            skipped = number in reading.skip_rows
            if skipped and line.count('"') % 2 == 0:
                cells = []
            elif '"' not in line and f"{delimiter} " not in line and line[:1] != " ":
                cells = line.rstrip("\n").split(delimiter)
            elif line.lstrip().startswith(reading.mark):
                cells = next(parse([line]))
            else:
                # Strict, because a quote that is never closed would swallow the rows after it.
                reader = parse(chain([line], lines), strict=True)
                cells = next(reader)
                used = reader.line_num
            if len(cells) > limits.MAX_COLUMNS:
                limits.check_shape(source, 1, len(cells))
            if any(map(str.strip, cells)):
                yield number, cells
            number += used
    except csv.Error as error:
        raise InputError(
            f"Line {number} of {source} has a quote that does not enclose a whole cell ({error}); "
            f"correct it, or check {DELIMITER}."
        ) from None


def _decimal(columns: list[Any], delimiter: str, source: str) -> str:
    """The decimal mark that the first rows prove. Cells that disagree are refused later."""
    if delimiter == ",":
        return "."
    cells = pa.chunked_array([column.chunk(0) for column in columns])
    unclear = matches(cells, r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$")  # 1.234 may be a thousand and more
    point, comma = (matches(cells, rf"^\D?\d*[{mark}]\d+([eE][-+]?\d+)?$") for mark in ".,")
    if (comma & ~unclear).sum() > (point & ~unclear).sum():
        return ","
    if delimiter == ";" and point.any() and not (point & ~unclear).any():
        raise InputError(
            f"The point in {cells.filter(point)[0].as_py()!r} in {source} could mark decimals or "
            "thousands; give the decimal mark, as --decimal . or --decimal , (decimal= in Python)."
        )
    return "."


def _refuse_second_delimiter(names: list[str], columns: list[Any], source: str) -> None:
    """The header "mass, g;length, mm" above "1,5;2,5" splits as evenly at its commas."""
    for name, cells in zip(names, columns, strict=True):
        if re.search("[;\t|]", name) and matches(cells, "[;\t|]").all():
            raise InputError(
                f"The lines of {source} can be split in two ways, as {name!r} shows; "
                f"name the character between cells with {DELIMITER}."
            )
