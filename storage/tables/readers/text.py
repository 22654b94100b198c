"""Delimited text: chardet tells its encoding, CleverCSV its delimiter, and Arrow parses it."""

import codecs
import io
import re
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa

from jostle.errors import InputError
from jostle.storage.tables.columns import matches
from jostle.storage.tables.content import Content
from jostle.storage.tables.options import Reading
from jostle.storage.tables.readers.delimited import Delimited
from jostle.storage.tables.readers.grid import DELIMITER, CellGrid
from jostle.storage.tables.readers.header import Row, find_header, is_number

_ENCODING = "--encoding (encoding= in Python)"
_MOST_COMMENTS = 5_000
_FIRST_CELLS = 100_000


def text_content(data: bytes, source: str, reading: Reading, quote: str = '"') -> Content:
    data = as_utf8(data, source, reading)
    between = reading.delimiter or _delimiter(data, reading)
    text = Delimited.of(data, source, between, quote, reading.mark)
    may_be_named = partial(_may_be_named, between, reading.decimal)
    header = find_header(text.rows(reading.header_row or 1), source, reading, may_be_named)
    grid = CellGrid.of(header, *text.cells(header))
    del data, text  # They are as large as the cells, and the numbers are yet to come.
    if reading.delimiter is None:
        _refuse_second_delimiter(header.names, grid.cells, source)
    mark = reading.decimal or _decimal(grid.cells, between, source)
    return grid.content(grid.columns(mark, grouped=reading.decimal is not None), "line")


def as_utf8(data: bytes, source: str, reading: Reading) -> bytes:
    """With plain line ends, and without byte-order marks or the NULs that pad some exports."""
    encoding = reading.encoding or _encoding(data, source)
    try:
        if reading.encoding or encoding != "utf-8":
            data = data.decode(encoding).encode()
    except UnicodeError:
        raise InputError(f"{source} is not {encoding} text; name another {_ENCODING}.") from None
    # A search for one byte is many times as fast as one for more.
    if b"\xef" in data:
        data = data.replace(codecs.BOM_UTF8, b"")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.replace(b"\0", b"") if b"\0" in data else data


def _encoding(data: bytes, source: str) -> str:
    from chardet import detect

    # A table has too few words to tell code pages apart, so any other must be named.
    usual = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
    telling = data[: 2**20] if data.isascii() else data
    detected = detect(telling, max_bytes=len(telling) + 1, include_encodings=usual)["encoding"]
    if detected is None:
        raise InputError(
            f"{source} holds bytes that plain text does not; save it as UTF-8 CSV, "
            f"or name its {_ENCODING}."
        )
    return detected


def _delimiter(data: bytes, reading: Reading) -> str:
    from clevercsv import Detector

    numbered = islice(enumerate(io.BytesIO(data), 1), (reading.header_row or 1) - 1, None)
    kept = (line[:2000] for at, line in numbered if at not in reading.skip_rows)
    first = [
        line.decode(errors="ignore").rstrip("\n")
        for line in islice(filter(bytes.strip, kept), _MOST_COMMENTS)
    ]
    sample = ([line for line in first if not line.lstrip().startswith(reading.mark)] or first)[:50]
    dialect = Detector().detect("\n".join([*sample, ""]), delimiters=[",", ";", "\t", "|"])
    found = (dialect and dialect.delimiter) or ","
    # Spaces count only where nothing else parts most lines, outside their quotes.
    bare = [re.sub(r'"[^"]*"', "x", line) for line in sample]
    unparted = 2 * sum(found in line for line in bare) <= len(bare)
    return " " if unparted and all(len(line.split()) > 1 for line in bare) else found


def _may_be_named(delimiter: str, decimal: str | None, body: list[Row]) -> bool:
    """Between commas, an extra cell may be the second half of 1,5, unless points mark decimals."""
    if delimiter != ",":
        return True
    if any(is_number(cells[0]) and not cells[0].isdigit() for _, cells in body):
        return False
    points = (is_number(cell) and "." in cell for _, cells in body for cell in cells)
    return decimal == "." or any(points)


def _decimal(columns: list[Any], delimiter: str, source: str) -> str:
    """The decimal mark that the first rows prove. Cells that disagree are refused later."""
    if delimiter == ",":
        return "."
    rows = max(25, _FIRST_CELLS // len(columns))
    cells = pa.chunked_array([part for column in columns for part in column[:rows].chunks])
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
