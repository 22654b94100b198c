"""Columns out of delimited text, as programs and spreadsheets save it."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from jostle.errors import InputError
from jostle.storage.columns import NUMBER, Column, matches
from jostle.storage.reading_frames import unused_name

Row = tuple[int, list[str]]  # a line number and the cells that start there

_HEADER_ROW = "--header-row (header_row= in Python)"
_DELIMITER = "--delimiter (delimiter= in Python)"
_ENCODING = "--encoding (encoding= in Python)"
_SAMPLE_ROWS = 200
_BLOCK_CELLS = 100_000


def text_columns(
    data: bytes,
    source: str,
    *,
    delimiter: str | None,
    decimal: str | None,
    encoding: str | None,
    header_row: int | None,
) -> tuple[list[Column], str | None, NDArray[np.int64]]:
    """The columns, the name of the one that holds row names if any, and each case's line."""
    encoding = encoding or _encoding(data, source)
    skip = (header_row or 1) - 1
    try:
        between = delimiter or _delimiter(_lines(data, encoding, skip))
        rows = _rows(_lines(data, encoding, skip), between, skip, source)
        line, names, rows = _header(rows, between, source, search=header_row is None)
        cells, lines = _cells(rows, names, line, source)
    except UnicodeError:
        raise InputError(f"{source} is not {encoding} text; name another {_ENCODING}.") from None
    del data  # as large as the cells, and the numbers are yet to come
    if delimiter is None:
        _refuse_second_delimiter(names, cells, source)
    mark = decimal or _decimal(cells, between, source)
    columns = [
        Column(name, column, typed=False, decimal=mark, grouped=decimal is not None)
        for name, column in zip(names, cells, strict=True)
    ]
    if header_row is None:
        _refuse_data_as_header(columns, line, source)
    _refuse_totals(columns, lines, source)
    return *_name_unnamed(columns), lines


def _encoding(data: bytes, source: str) -> str:
    from chardet import detect

    # A table has too few words to tell code pages apart, so any other must be named.
    usual = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
    found = detect(data, max_bytes=len(data) + 1, include_encodings=usual)["encoding"]
    if found is None:
        raise InputError(
            f"{source} holds bytes that plain text does not; save it as UTF-8 CSV, "
            f"or name its {_ENCODING}."
        )
    return found


def _lines(data: bytes, encoding: str, skip: int) -> Iterator[str]:
    """Decoded lines, without byte-order marks or the NULs that pad fixed-width exports."""
    text = io.TextIOWrapper(io.BytesIO(data), encoding)
    return (line.lstrip("\ufeff").replace("\0", "") for line in islice(text, skip, None))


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
            if any(map(str.strip, cells)):
                yield line, cells
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Line {line} of {source} has a quote that does not enclose a whole cell ({error}); "
            f"correct it, or check {_DELIMITER}."
        ) from None


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _header(
    rows: Iterator[Row], delimiter: str, source: str, *, search: bool
) -> tuple[int, list[str], Iterator[Row]]:
    """The header's line, its names, and the rows below it."""
    sample = list(islice(rows, _SAMPLE_ROWS))
    if search and sample:
        usual = Counter(_filled(cells) for _, cells in reversed(sample)).most_common(1)[0][0]
        # A title or a note fills at most half a row. The first name may be blank, above an index.
        sizes = (1 + _filled(cells[1:]) for _, cells in sample)
        sample = sample[next(at for at, size in enumerate(sizes) if 2 * size > usual) :]
    if len(sample) < 2:
        raise InputError(f"There are no data in {source}; give a header, then a row for each case.")
    (line, header), *body = sample
    names = [name.strip() for name in header]
    # Between commas, an extra cell is more likely to be the second half of 1,5.
    if delimiter != "," and _has_row_names(body, len(names)):
        names.insert(0, "")
    return line, names, chain(body, rows)


def _has_row_names(body: list[Row], width: int) -> bool:
    """Whether each row starts with a name that has no header, as R's write.table saves it."""
    firsts = {cells[0] for _, cells in body if len(cells) == width + 1}
    return len(firsts) == len(body) and any(cells[-1].strip() for _, cells in body)


def _fit(row: Row, names: list[str], header: int, source: str) -> list[str]:
    """A row at the header's width, if the two differ only by empty cells."""
    line, cells = row
    if _filled(cells[len(names) :]) or _filled(names[len(cells) :]):
        raise InputError(
            f"Line {line} of {source} has {len(cells)} cell{'s' * (len(cells) != 1)} but the "
            f"header on line {header} has {len(names)}; correct or delete the line, "
            f"or set {_HEADER_ROW} or {_DELIMITER}."
        )
    return (cells + [""] * len(names))[: len(names)]


def _cells(
    rows: Iterable[Row], names: list[str], header: int, source: str
) -> tuple[list[Any], NDArray[np.int64]]:
    """An Arrow text array for each column, built in blocks so that few Python strings are alive."""
    width, blocks, lines = len(names), [], []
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
                f"name the character between cells with {_DELIMITER}."
            )


def _refuse_data_as_header(columns: list[Column], line: int, source: str) -> None:
    """A file without a header must not lose its first case."""
    numeric = [c.name for c in columns if re.match(NUMBER, c.name.replace(",", "."))]
    if not numeric or numeric == [str(at) for at in range(max(len(numeric), 2))]:  # from pandas
        return
    for column in columns:
        name = replace(column, cells=pa.chunked_array([[column.name]]))
        if len(name.words) and not len(column.words) and not np.isnan(column.numbers).all():
            return
    raise InputError(
        f"Line {line} of {source} holds numbers such as {numeric[0]} where the column names "
        f"should be; add a header, or give the header's line with {_HEADER_ROW}."
    )


def _refuse_totals(columns: list[Column], lines: NDArray[np.int64], source: str) -> None:
    """A spreadsheet's last row of sums would be an outlying case."""
    first = next(column.cells for column in columns if column.cells[-1].as_py())
    label = re.fullmatch(r"(?i)((grand )?totals?|sum|mean|average):?", first[-1].as_py())
    marked = label and pc.index(first, first[-1]).as_py() == len(lines) - 1
    sums = [_ends_in_sum(c.numbers) for c in columns if np.isfinite(c.numbers[-1])]
    if marked or (len(lines) > 5 and 2 * sum(sums) > len(sums)):
        raise InputError(
            f"Line {lines[-1]} of {source} sums up the lines above it, so it is no case; delete it."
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
