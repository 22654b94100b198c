"""Columns out of delimited text, as programs and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from jostle.errors import InputError
from jostle.storage import limits
from jostle.storage.tables.columns import matches
from jostle.storage.tables.content import Content
from jostle.storage.tables.readers.grid import DELIMITER, CellGrid, Row

_ENCODING = "--encoding (encoding= in Python)"


def text_content(
    data: bytes,
    source: str,
    *,
    delimiter: str | None,
    decimal: str | None,
    encoding: str | None,
    header_row: int | None,
) -> Content:
    ends = max(data.count(b"\n"), data.count(b"\r"))
    limits.check_count(source, ends - 1, limits.MAX_CASES, "lines of data", "keep a part of them")
    encoding = encoding or _encoding(data, source)
    skip = (header_row or 1) - 1
    try:
        between = delimiter or _delimiter(_lines(data, encoding, skip, source))
        rows = _rows(_lines(data, encoding, skip, source), between, skip, source)
        # Between commas, an extra cell is more likely to be the second half of 1,5 than a name.
        grid = CellGrid.of(rows, source, search=header_row is None, row_names=between != ",")
    except UnicodeError:
        raise InputError(f"{source} is not {encoding} text; name another {_ENCODING}.") from None
    del data  # as large as the cells, and the numbers are yet to come
    if delimiter is None:
        _refuse_second_delimiter(grid.names, grid.cells, source)
    mark = decimal or _decimal(grid.cells, between, source)
    return grid.content(grid.columns(mark, grouped=decimal is not None), "line")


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
    text, most = io.TextIOWrapper(io.BytesIO(data), encoding), limits.MAX_LINE_LENGTH
    for line in islice(iter(lambda: text.readline(most + 1), ""), skip, None):
        if len(line) > most:
            raise InputError(
                f"{source} has a line of over {most:,} characters; give a line for each case."
            )
        yield line.lstrip("\ufeff").replace("\0", "")


def _delimiter(lines: Iterator[str]) -> str:
    from clevercsv import Detector

    sample = "".join(line[:2000].rstrip("\n") + "\n" for line in islice(lines, 50))
    dialect = Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    return (dialect and dialect.delimiter) or ","


def _rows(lines: Iterator[str], delimiter: str, skip: int, source: str) -> Iterator[Row]:
    """The rows that hold anything."""
    # Strict, because a quote that is never closed would swallow the rows after it.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skip + 1
    try:
        for cells in reader:
            if len(cells) > limits.MAX_COLUMNS:
                limits.check_shape(source, 1, len(cells))
            if any(map(str.strip, cells)):
                yield line, cells
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Line {line} of {source} has a quote that does not enclose a whole cell ({error}); "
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
